"""Metrics in the user's units. With several targets, each is the mean over those that it is defined for."""

import math

import numpy as np

from unsmooth.data.dataset import Task


def score(metric: str, task: Task, predicted: np.ndarray, y: np.ndarray) -> float:
    """`predicted` is [rows, outputs], as probabilities or values. NaN where the metric is not defined."""
    if not len(y) or not np.isfinite(predicted).all():
        return math.nan
    if task.kind == "classification":
        if metric == "accuracy":
            return float(np.mean(predicted.argmax(1) == y[:, 0]))
        y = (y == np.arange(task.outputs)).astype(float)
        if task.outputs == 2:
            y, predicted = y[:, 1:], predicted[:, 1:]
    known = ~np.isnan(y)
    scores = [_METRICS[metric](y[rows, j], predicted[rows, j]) for j, rows in enumerate(known.T) if rows.any()]
    defined = [value for value in scores if not math.isnan(value)]
    return float(np.mean(defined)) if defined else math.nan


def _roc_auc(y: np.ndarray, predicted: np.ndarray) -> float:
    from sklearn.metrics import roc_auc_score  # A second to import, which most runs need not pay.

    return roc_auc_score(y, predicted) if y.min() < y.max() else math.nan


_METRICS = {
    "accuracy": lambda y, predicted: np.mean((predicted > 0.5) == y),
    "roc_auc": _roc_auc,
    "rmse": lambda y, predicted: np.sqrt(np.mean((predicted - y) ** 2)),
    "mae": lambda y, predicted: np.mean(np.abs(predicted - y)),
}
