"""What a page says, whatever the kind of study."""

from collections.abc import Sequence
from dataclasses import dataclass

from unsmooth.records import Run
from unsmooth.report.figure import Figure
from unsmooth.report.report_table import ReportTable


@dataclass(frozen=True, kw_only=True)
class Content:
    """The parts of a page, in the order in which they are shown.

    Attributes:
        conclusion: Paragraphs. The first is the headline.
        reasons: A list under the conclusion.
        command: What to type next.
        evidence: A figure without panels, or a table without rows, is left out.
        appendix_runs: The runs whose settings and notes are listed. By default, all runs of the study.
    """

    title: str
    conclusion: Sequence[str]
    reasons: Sequence[str] = ()
    caveats: Sequence[str] = ()
    advice: str = ""
    command: str | None = None
    evidence: Sequence[Figure | ReportTable] = ()
    appendix_runs: Sequence[Run] = ()
