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
    seeds: int = 1
    only_class: str | None = None
    range: float | None = None
    influence: list[float] = dataclasses.field(default_factory=list)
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
            _range(found),
            f"{_wrapped(found.advice.sentence)}\n  {found.advice.command}",
        ]
        return "\n\n".join(filter(None, paragraphs))


def _table(found: DiagnosisFindings) -> str:
    metric = METRICS[found.metric]
    rows = [(found.metric, "training", "validation", f"over {found.seeds} seeds" if found.seeds > 1 else "")]
    for control in found.controls:
        train, val = ("-" if score is None else metric.score(score, " ") for score in (control.train, control.val))
        spread = "" if control.val_spread is None else f"± {metric.digits(control.val_spread, like=control.val)}"
        rows.append((control.name, train, val, spread))
    width = max(len(name) for name, *_ in rows)
    return "\n".join(f"{name:<{width}} {train:>11} {val:>11}  {spread}".rstrip() for name, train, val, spread in rows)


def _range(found: DiagnosisFindings) -> str:
    if found.range is None:
        return ""
    return f"The model's range, the mean distance of the features that move its outputs, is {found.range:.1f} hops."


def _wrapped(text: str, indent: str = "") -> str:
    """No line breaks between a number and its per cent sign."""
    lines = textwrap.fill(text.replace(" %", "\0%"), _COLUMNS, subsequent_indent=indent, break_on_hyphens=False)
    return lines.replace("\0", " ")
