"""The choice is made, and only now are the test labels read: for the model, its baselines, and the matter of depth."""

import math
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import torch
from msgspec.structs import asdict

from unsmooth.data.dataset import Dataset
from unsmooth.findings import Baseline, DepthComparison, Member, Reliability, ScoredRun, encode
from unsmooth.models.ensemble import Ensemble
from unsmooth.models.insights import insights
from unsmooth.models.registry import learner_kind
from unsmooth.records import Run
from unsmooth.studies.search.blend import COVERAGE
from unsmooth.studies.search.budget import SHARE_FOR_INSIGHTS
from unsmooth.studies.search.history import Finished, SearchHistory
from unsmooth.tasks.metrics import METRICS
from unsmooth.tasks.scores import held_out_details
from unsmooth.tasks.targets import Classes

_RESAMPLES, _MOST_RESAMPLED_ROWS, _CONFIDENCE_BINS = 40, 5000, 10


@dataclass(frozen=True, kw_only=True)
class Fit(Run):
    """The scores of the ensemble, and otherwise the record of its heaviest member.

    The further attributes are the keys of `--json`, and hold the JSON of the fields of `FitFindings`.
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
    better_budget: float | None
    model: Ensemble = field(repr=False, compare=False)

    def summary(self) -> dict[str, Any]:
        shown = {name: value for name, value in vars(self).items() if name not in ("history", "details", "model")}
        return shown | {"targets": self.targets}


def conclude(history: SearchHistory, data: Dataset, device: torch.device, **facts: Any) -> tuple[Fit, list[np.ndarray]]:
    """The result, and its members' logits for every row. `facts` are the fields of `Fit` that only the caller knows."""
    model, members, blend = history.choose(device)
    model = model.remembering(data, history.problem.split)
    packed = [history.models[run.key] for run, _ in members]
    held_out = [each.held_out for each in packed]
    logits = model.combined(held_out)
    scorer, target, heaviest = _Scorer(history, data.y), model.task.target, members[0].run
    rows = scorer.rows
    record = heaviest.stored() | scorer.scores(logits) | facts
    record |= {"data": data.name, "seed": history.problem.origin.seed, "depth": heaviest.steps}
    record["details"] = held_out_details(target, target.decode(logits[rows]), data.y[rows], scorer.part)
    seconds = SHARE_FOR_INSIGHTS * facts["budget"]
    found = insights(model, history.problem.data, rows, logits[rows], data.y[rows], seconds)
    record["details"]["insights"] = encode(found)
    shares = zip(members, blend.shares, strict=True)
    baselines = [Baseline(**asdict(scorer.scored(each)), **scorer.gain(logits, each)) for each in history.baselines()]
    return Fit(
        **record,
        members=encode([Member(**asdict(scorer.scored(member)), share=share) for member, share in shares]),
        baselines=encode(baselines),
        depth_helped=encode(scorer.depth_comparison()),
        reliability=encode(_reliability(model, [each[rows] for each in held_out], data.y[rows])),
        judged_on=scorer.part,
        trials=len(history.finished),
        model=model,
    ), [each.logits for each in packed]


class _Scorer:
    def __init__(self, history: SearchHistory, y: np.ndarray) -> None:
        self._history, self._task, self._split, self._y = history, history.problem.task, history.problem.split, y
        self.part = "test" if len(self._split.test) else "val"
        self.rows = getattr(self._split, self.part)

    def scores(self, logits: np.ndarray) -> dict[str, Any]:
        values = {part: self._score(logits, getattr(self._split, part)) for part in ("train", "val", "test")}
        return {part: None if math.isnan(value) else value for part, value in values.items()}

    def scored(self, finished: Finished) -> ScoredRun:
        run, entry = finished
        return ScoredRun(
            recipe=entry.recipe,
            method=run.method,
            backbone=run.backbone,
            depth=run.steps,
            status=run.status,
            key=run.key,
            learner=learner_kind(run.backbone),
            out_of_fold=entry.fold_error is not None,
            **self.scores(self._logits(finished)),
        )

    def gain(self, logits: np.ndarray, rival: Finished) -> dict[str, Any]:
        """The `gain` over the rival, positive if better. Its `noise` comes from resampling the same rows for both."""
        theirs, sign = self._logits(rival), METRICS[self._task.metric].sign
        size = min(len(self.rows), _MOST_RESAMPLED_ROWS)
        samples = np.random.default_rng(0).choice(self.rows, (_RESAMPLES, size))
        gain, *gains = (
            sign * (self._score(logits, rows) - self._score(theirs, rows)) for rows in (self.rows, *samples)
        )
        if math.isnan(gain):
            return {"gain": None, "noise": None}
        return {"gain": gain, "noise": float(np.nanstd(gains)) * math.sqrt(size / len(self.rows))}

    def depth_comparison(self) -> DepthComparison:
        best = self._history.depth_pair()
        runs: dict[str, Any] = {kind: self.scored(finished) for kind, finished in best.items()}
        if len(best) < 2:
            return DepthComparison(answer="unknown", **runs)
        difference = self.gain(self._logits(best["deep"]), best["shallow"])
        return DepthComparison(answer=_answer(**difference), **runs, **difference)

    def _logits(self, finished: Finished) -> np.ndarray:
        """NaN for a run that left no model."""
        if (packed := self._history.models.get(finished.run.key)) is None:
            return np.full((len(self._y), self._task.target.outputs), np.nan)
        return packed.held_out

    def _score(self, logits: np.ndarray, rows: np.ndarray) -> float:
        return self._task.score(logits[rows], self._y[rows])


def _answer(gain: float | None, noise: float) -> Literal["yes", "no", "unclear", "unknown"]:
    if gain is None:
        return "unknown"
    if abs(gain) <= 2 * noise:
        return "unclear"
    return "yes" if gain > 0 else "no"


def _reliability(model: Ensemble, logits: list[np.ndarray], y: np.ndarray) -> Reliability:
    """The calibration error is the mean gap between confidence and accuracy, over ten equal ranges of confidence."""
    if bounds := model.bounds(logits):
        known = ~np.isnan(y + bounds["lower"])
        inside = ((bounds["lower"] <= y) & (y <= bounds["upper"]))[known]
        return Reliability(level=COVERAGE, coverage=float(inside.mean())) if known.any() else Reliability()
    p = model.task.target.decode(model.combined(logits))
    if isinstance(model.task.target, Classes):
        confidence, right = p.max(1), p.argmax(1) == y[:, 0]
    else:
        confidence, right = p[~np.isnan(y)], y[~np.isnan(y)]
    bins = np.minimum(confidence * _CONFIDENCE_BINS, _CONFIDENCE_BINS - 1).astype(int)
    return Reliability(calibration_error=float(abs(np.bincount(bins, confidence - right)).sum() / len(right)))
