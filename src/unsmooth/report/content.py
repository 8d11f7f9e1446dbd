"""What a page says, whatever the kind of study."""

from collections.abc import Sequence
from dataclasses import dataclass

from unsmooth.report.figure import Figure
from unsmooth.report.table import Table


@dataclass(frozen=True, kw_only=True)
class Content:
    """In the order in which it is shown.

    Attributes:
        conclusion: Paragraphs. The first is the headline.
        reasons: A list under the conclusion.
        command: What to type next.
        evidence: A figure without panels, or a table without rows, is left out.
    """

    title: str
    conclusion: Sequence[str]
    reasons: Sequence[str] = ()
    caveats: Sequence[str] = ()
    advice: str = ""
    command: str | None = None
    evidence: Sequence[Figure | Table] = ()
