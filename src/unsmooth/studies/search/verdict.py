"""The choice is made, and only now are the test labels read: for the model, its baselines, and the matter of depth."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from unsmooth.data.dataset import Dataset
from unsmooth.records import HIGHER_IS_BETTER, Run
from unsmooth.studies.search.blend import COVERAGE
from unsmooth.studies.search.ledger import Ledger
from unsmooth.training.ensemble import Ensemble
from unsmooth.training.evidence import against_measured
from unsmooth.training.scores import score

_RESAMPLES, _MOST_RESAMPLED, _BINS = 40, 5000, 10


@dataclass(frozen=True, kw_only=True)
class Fit(Run):
    """The scores of the ensemble, and otherwise the record of its heaviest member.

    Attributes:
        members: For each, its `share` and, as for `baselines`, its recipe, model and own scores.
        baselines: With the ensemble's `gain` over each, and the standard error of that gain as `noise`.
        depth_helped: The best `deep` and `shallow` runs, the first's `gain`, its `noise`, and an `answer`.
        reliability: `calibration_error` for probabilities, or the `coverage` of the intervals beside their `level`.
        judged_on: The labels behind those three: `test`, or `val` where there are no others.
        trials: How many runs the search made. `reused` of them came from an earlier call.
        seconds: Spent by all calls, of `budget`.
    """

    members: list[dict[str, Any]] = field(repr=False)
    baselines: list[dict[str, Any]] = field(repr=False)
    depth_helped: dict[str, Any] = field(repr=False)
    reliability: dict[str, float] = field(repr=False)
    judged_on: str
    trials: int
    reused: int
    budget: float
    seconds: float
    model: Ensemble = field(repr=False, compare=False)

    def summary(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("history", "details", "model")}


def conclude(ledger: Ledger, data: Dataset, device: torch.device, **facts: Any) -> tuple[Fit, Tensor]:
    """The result, and its logits for every row. `facts` are the fields of `Fit` that only the caller knows."""
    model, members, blend = ledger.choose(device)
    logits = model.combined([ledger.candidates[run.key].logits for run in members])
    scorer, outputs = _Scorer(ledger, data.y), model.objective.decode(logits)
    rows, by_depth = scorer.rows, ledger.best_by_depth()
    depth: dict[str, Any] = {"answer": "unknown"} | {kind: scorer.entry(run) for kind, run in by_depth.items()}
    if len(by_depth) == 2:
        depth |= scorer.gain(scorer.outputs(by_depth["deep"]), by_depth["shallow"])
        if depth["gain"] is not None:
            clear = abs(depth["gain"]) > 2 * depth["noise"]
            depth["answer"] = "unclear" if not clear else "yes" if depth["gain"] > 0 else "no"
    record: dict[str, Any] = members[0].stored() | scorer.scores(outputs) | facts
    record |= {"data": data.name, "seed": ledger.problem.origin["seed"], "depth": members[0].steps}
    record["details"] = against_measured(data.task, outputs[rows], data.y[rows], scorer.part)
    return Fit(
        **record,
        members=[scorer.entry(run) | {"share": share} for run, share in zip(members, blend.shares, strict=True)],
        baselines=[scorer.entry(run) | scorer.gain(outputs, run) for run in ledger.baselines()],
        depth_helped=depth,
        reliability=_reliability(model, logits[rows], data.y[rows]),
        judged_on=scorer.part,
        trials=len(ledger.runs),
        model=model,
    ), logits


class _Scorer:
    def __init__(self, ledger: Ledger, y: np.ndarray) -> None:
        self._ledger, self._problem, self._y = ledger, ledger.problem, y
        self.part = "test" if len(ledger.problem.split.test) else "val"
        self.rows = getattr(ledger.problem.split, self.part)

    def outputs(self, run: Run) -> np.ndarray:
        """NaN for a run that left no model."""
        if (candidate := self._ledger.candidates.get(run.key)) is None:
            return np.full((len(self._y), self._problem.data.task.outputs), np.nan)
        return self._problem.objective.decode(candidate.logits)

    def scores(self, outputs: np.ndarray) -> dict[str, float | None]:
        values = {part: self._score(outputs, getattr(self._problem.split, part)) for part in ("train", "val", "test")}
        return {part: None if math.isnan(value) else value for part, value in values.items()}

    def entry(self, run: Run) -> dict[str, Any]:
        named = {"recipe": run.details["search"]["recipe"], "method": run.method, "backbone": run.backbone}
        return named | {"depth": run.steps, "status": run.status, "key": run.key} | self.scores(self.outputs(run))

    def gain(self, outputs: np.ndarray, rival: Run) -> dict[str, float | None]:
        """Positive is better. The noise comes from resampling the same rows for both."""
        theirs, sign = self.outputs(rival), 1 if HIGHER_IS_BETTER[self._problem.metric] else -1
        size = min(len(self.rows), _MOST_RESAMPLED)
        samples = np.random.default_rng(0).choice(self.rows, (_RESAMPLES, size))
        gain, *gains = (
            sign * (self._score(outputs, rows) - self._score(theirs, rows)) for rows in (self.rows, *samples)
        )
        if math.isnan(gain):
            return {"gain": None, "noise": None}
        return {"gain": gain, "noise": float(np.nanstd(gains)) * math.sqrt(size / len(self.rows))}

    def _score(self, outputs: np.ndarray, rows: np.ndarray) -> float:
        return score(self._problem.metric, self._problem.data.task, outputs[rows], self._y[rows])


def _reliability(model: Ensemble, logits: Tensor, y: np.ndarray) -> dict[str, float]:
    """The calibration error is the mean gap between confidence and accuracy, over ten equal ranges of confidence."""
    if bounds := model.bounds(logits):
        known = ~np.isnan(y + bounds[0])
        inside = ((bounds[0] <= y) & (y <= bounds[1]))[known]
        return {"level": COVERAGE, "coverage": float(inside.mean())} if known.any() else {}
    p = model.objective.decode(logits)
    if model.task.kind == "classification":
        confidence, right = p.max(1), p.argmax(1) == y[:, 0]
    else:
        confidence, right = p[~np.isnan(y)], y[~np.isnan(y)]
    gaps = np.bincount(np.minimum(confidence * _BINS, _BINS - 1).astype(int), confidence - right)
    return {"calibration_error": float(abs(gaps).sum() / len(right))}
