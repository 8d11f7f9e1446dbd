"""The result of a diagnosis, as an object, as JSON and as text."""

import dataclasses
import json
import textwrap
from dataclasses import dataclass
from typing import Any

import pandas as pd

from unsmooth.records import Run, to_json
from unsmooth.studies.diagnosis.yardstick import say

_COLUMNS = 100


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Diagnosis:
    """It prints as the command does: the conclusion, the evidence, the controls and the advice.

    Attributes:
        causes: Any of `over-smoothing`, `untrainable`, `overfitting` and `graph-unhelpful`. Or else `none` or
            `inconclusive`, alone.
        evidence: For each cause: `cause`, `sentence`, and the numbers in that sentence.
        controls: `name`, `description`, `train` and `val`. A score that was not taken is None.
        hops: `hops` and `val`: the score of a linear model after aggregation without weights.
        advice: `sentence` and `command`, and the `method`, `depth`, `val` and `gain` of the command's model.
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
        return json.loads(to_json(found | {"layers": self.layers.to_dict("records")}))

    def __repr__(self) -> str:
        paragraphs = [
            f"{self.data}, {self.method} on {self.backbone}: {', '.join(self.causes)}\n{_wrapped(self.summary)}",
            "\n".join(_wrapped(f"- {item['cause']}: {item['sentence']}", "  ") for item in self.evidence),
            self._table(),
            f"{_wrapped(self.advice['sentence'])}\n  {self.advice['command']}",
        ]
        return "\n\n".join(paragraphs)

    def _table(self) -> str:
        rows = [(self.metric, "training", "validation")]
        for control in self.controls:
            train, val = (
                "-" if control[part] is None else say(self.metric, control[part]) for part in ("train", "val")
            )
            rows.append((control["name"], train, val))
        width = max(len(name) for name, *_ in rows)
        return "\n".join(f"{name:<{width}} {train:>11} {val:>11}" for name, train, val in rows)


def _wrapped(text: str, indent: str = "") -> str:
    """A number keeps its per cent sign."""
    lines = textwrap.fill(text.replace(" %", "\0%"), _COLUMNS, subsequent_indent=indent, break_on_hyphens=False)
    return lines.replace("\0", " ")
