"""What a finished run records beyond its scores."""

from typing import Any

import numpy as np
from torch import Tensor

from unsmooth.data.dataset import Task
from unsmooth.records import HIGHER_IS_BETTER
from unsmooth.training.objective import Objective
from unsmooth.training.scores import score

_MOST_POINTS = 1000


def scores_by_head(logits: Tensor, y: np.ndarray, objective: Objective, metric: str) -> tuple[list[float], list[float]]:
    """The score of each head alone, and of the mean of the heads up to each."""
    means = [total / count for count, total in enumerate(logits.cumsum(0), 1)]
    heads, prefixes = ([score(metric, objective.task, objective.decode(z), y) for z in zs] for zs in (logits, means))
    return heads, prefixes


def shallowest_within(prefixes: list[float], tolerance: float, metric: str) -> int:
    """The tolerance is a share of the best score, so that one value serves every metric and unit."""
    merits = np.array(prefixes) * (1 if HIGHER_IS_BETTER[metric] else -1)
    if np.isnan(merits).all():
        return len(prefixes)
    best = np.nanmax(merits)
    return int(np.argmax(merits >= best - tolerance * abs(best))) + 1


def against_measured(task: Task, predicted: np.ndarray, y: np.ndarray, part: str) -> dict[str, Any]:
    """A confusion matrix, or points of predicted against measured, in the form of `Run.details`."""
    if task.kind == "regression":
        targets = {}
        for name, guess, truth in zip(task.targets, predicted.T, y.T, strict=True):
            known = np.flatnonzero(~np.isnan(truth))
            shown = np.random.default_rng(0).permutation(known)[:_MOST_POINTS]
            targets[name] = {"measured": truth[shown].tolist(), "predicted": guess[shown].tolist()}
        return {"scatter": {"part": part, "targets": targets}}
    if task.kind == "classification":
        classes, truth, guess = task.classes, y[:, 0], predicted.argmax(1)
    else:
        classes, truth, guess = task.classes or ("0", "1"), y[~np.isnan(y)], predicted[~np.isnan(y)] > 0.5
    counts = np.bincount(truth.astype(int) * len(classes) + guess, minlength=len(classes) ** 2)
    return {"confusion": {"part": part, "classes": list(classes), "counts": counts.reshape(len(classes), -1).tolist()}}
