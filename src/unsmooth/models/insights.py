"""Evidence for a report: what a model relies on, and the molecules that it gets most wrong."""

import math
import time

import numpy as np

from unsmooth.data.dataset import Dataset
from unsmooth.models.model import Model
from unsmooth.models.occlusion import ColumnRange, effects_of_columns, input_columns, without_columns, without_edges
from unsmooth.models.row_keys import compound_ids
from unsmooth.tasks.insights import Insights, Mistake, Reliance
from unsmooth.tasks.metrics import METRICS
from unsmooth.tasks.targets import Numbers, Target

MOST_COLUMN_PASSES, MOST_MISTAKES = 64, 9


def insights(
    model: Model, data: Dataset, rows: np.ndarray, logits: np.ndarray, y: np.ndarray, seconds: float
) -> Insights:
    """From the `logits` and the labels `y` of these held-out rows. `data` is as the model saw it in training."""
    return Insights(
        reliance=reliance(model, data, rows, y, seconds),
        mistakes=worst_molecules(model.task.target, data, rows, logits, y),
    )


def reliance(model: Model, data: Dataset, rows: np.ndarray, y: np.ndarray, seconds: float) -> list[Reliance]:
    """How much the score of these rows suffers without the edges, without all features, and without each column.

    The first prediction is timed, and shows how many more fit into `seconds`. Bonds and atoms are never hidden.
    """
    if not (columns := input_columns(data)) or seconds <= 0:
        return []
    model, sign = model.pinned_to(data), METRICS[model.task.metric].sign
    start = time.monotonic()
    whole = model.task.score(model.logits(data)[rows], y)
    passes = int(seconds / max(time.monotonic() - start, 1e-3)) - 1

    def loss(occluded: Dataset) -> float:
        return sign * (whole - model.task.score(model.logits(occluded)[rows], y))

    found = []
    if data.smiles is None and passes >= 2:
        edgeless = without_edges(data, np.ones(len(data.edges), bool))
        featureless = without_columns(model, data, ColumnRange("", "", 0, data.x.shape[1]))
        found.append(Reliance(kind="edges", name="all edges", loss=loss(edgeless)))
        found.append(Reliance(kind="features", name="all features", loss=loss(featureless)))
    passes = min(max(passes - len(found), 0), MOST_COLUMN_PASSES)
    if passes >= min(len(columns), 4):
        losses = effects_of_columns(columns, lambda some: np.array(loss(without_columns(model, data, some))), passes)
        ranked = sorted(losses, key=lambda some: -float(losses[some]))
        found += [Reliance(kind="column", name=some.name, loss=float(losses[some])) for some in ranked]
    return [each for each in found if math.isfinite(each.loss)]


def worst_molecules(
    target: Target, data: Dataset, rows: np.ndarray, logits: np.ndarray, y: np.ndarray
) -> list[Mistake]:
    """The largest errors in standard deviations, or the wrong answers that were given with the most confidence."""
    if data.smiles is None:
        return []
    predicted, measured = target.decode(logits), target.label_values(y)
    if isinstance(target, Numbers):
        answers, errors = predicted, abs(logits - target.scaled(y))
    else:
        answers = target.label_values(target.decisions(predicted))
        confidence = predicted.max(1, keepdims=True) if target.kind == "classification" else abs(predicted - 0.5) + 0.5
        errors = np.where((answers != measured) & ~np.isnan(y), confidence, 0)
    errors, ids = np.nan_to_num(errors, nan=0), compound_ids(data)
    worst = np.argsort(-errors.max(1), kind="stable")[:MOST_MISTAKES]
    return [
        Mistake(
            smiles=data.smiles[rows[at]],
            id=ids[rows[at]],
            target=target.names[column],
            measured=_plain(measured[at, column]),
            predicted=_plain(answers[at, column]),
            probability=None if isinstance(target, Numbers) else float(errors[at, column]),
        )
        for at, column in zip(worst, errors[worst].argmax(1), strict=True)
        if errors[at, column] > 0
    ]


def _plain(value: object) -> float | str:
    """A measurement is a number, and a class is its name."""
    return float(value) if isinstance(value, float) else str(value)
