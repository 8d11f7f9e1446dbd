"""The usual scores of each target, beside those of a constant guess."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from unsmooth.tasks.metrics import METRICS, Metric
from unsmooth.tasks.targets import Target

TargetScores = dict[str, dict[str, Any]]


def scores_by_target(target: Target, predicted: np.ndarray, y: np.ndarray) -> TargetScores:
    """The JSON key `targets`, from decoded predictions [rows, outputs] and their labels.

    Each target's name maps to `rows` (how many have a label), to the score of every metric that fits it, and to
    `constant`. That holds the best score of each metric that one prediction for all these rows can reach. A score that
    is not defined is None.
    """
    metrics, found = target.metrics, {}
    for position, name in enumerate(target.names):
        known, one = ~np.isnan(y[:, position]), replace(target, names=(name,))
        labels, own = y[known][:, [position]], predicted[known][:, position : position + one.outputs]
        found[name] = {
            "rows": len(labels),
            **{metric.name: _score(one, metric, own, labels) for metric in metrics},
            "constant": {metric.name: _constant_score(one, metric, labels) for metric in metrics},
        }
    return found


def held_out_details(target: Target, predicted: np.ndarray, y: np.ndarray, part: str) -> dict[str, Any]:
    """The `details` of a chosen model's record: its predictions against the labels, and each target's scores."""
    return target.against_measured(predicted, y, part) | {"targets": scores_by_target(target, predicted, y)}


def scored_metrics(targets: Mapping[str, Mapping[str, Any]]) -> list[Metric]:
    return [METRICS[name] for name in next(iter(targets.values()))["constant"]] if targets else []


def _constant_score(target: Target, metric: Metric, y: np.ndarray) -> float | None:
    return _score(target, metric, np.tile(target.constant_guess(metric, y), (len(y), 1)), y)


def _score(target: Target, metric: Metric, predicted: np.ndarray, y: np.ndarray) -> float | None:
    score = target.score(metric, predicted, y)
    return None if math.isnan(score) else score
