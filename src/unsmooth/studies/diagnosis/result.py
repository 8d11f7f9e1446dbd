"""The result of a diagnosis, as an object, as JSON and as text."""

import dataclasses
import textwrap
from dataclasses import dataclass
from typing import Any

import pandas as pd

from unsmooth.findings import DiagnosisFindings, decode, encode
from unsmooth.records import Run
from unsmooth.tasks.metrics import METRICS

_COLUMNS = 100


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Diagnosis:
    """It prints as the command does: the conclusion, the evidence, the controls and the advice.

    Its attributes hold the JSON of the fields of `DiagnosisFindings`, which are the keys of `--json`.

    Attributes:
        layers: What `probe` gives for the deep model. Empty if it diverged.
        runs: The record of every model trained, the deep one first.
    """

    data: str
    method: str
    backbone: str
    depth: int
    metric: str
    causes: list[str]
    summary: str
    evidence: list[dict[str, Any]]
    controls: list[dict[str, Any]]
    hops: list[dict[str, Any]]
    advice: dict[str, Any]
    layers: pd.DataFrame
    runs: list[Run]

    def findings(self) -> dict[str, Any]:
        """The object that `--json` prints."""
        found = {field.name: getattr(self, field.name) for field in dataclasses.fields(self) if field.name != "runs"}
        return encode(found | {"layers": self.layers.to_dict("records")})

    def __repr__(self) -> str:
        found = decode(self.findings(), DiagnosisFindings)
        paragraphs = [
            f"{found.data}, {found.method} on {found.backbone}: {', '.join(found.causes)}\n{_wrapped(found.summary)}",
            "\n".join(_wrapped(f"- {item.cause}: {item.sentence}", "  ") for item in found.evidence),
            _table(found),
            f"{_wrapped(found.advice.sentence)}\n  {found.advice.command}",
        ]
        return "\n\n".join(paragraphs)


def _table(found: DiagnosisFindings) -> str:
    rows = [(found.metric, "training", "validation")]
    for control in found.controls:
        train, val = (
            "-" if score is None else METRICS[found.metric].score(score, " ") for score in (control.train, control.val)
        )
        rows.append((control.name, train, val))
    width = max(len(name) for name, *_ in rows)
    return "\n".join(f"{name:<{width}} {train:>11} {val:>11}" for name, train, val in rows)


def _wrapped(text: str, indent: str = "") -> str:
    """No line breaks between a number and its per cent sign."""
    lines = textwrap.fill(text.replace(" %", "\0%"), _COLUMNS, subsequent_indent=indent, break_on_hyphens=False)
    return lines.replace("\0", " ")
