import math
import os
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from unsmooth.data.options import DataOptions
from unsmooth.errors import InputError, warn
from unsmooth.models.loading import load_model
from unsmooth.models.model import Model
from unsmooth.models.row_keys import row_keys
from unsmooth.tasks.scores import TargetScores, scores_by_target


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    """A model's scores on labelled data. A score that is not defined is None.

    Attributes:
        rows: How many rows have a label, and were scored.
        targets: For each target, its scores beside those of a constant guess.
        seen: How many of the rows were training or validation rows. None if the model does not remember those.
        unseen_score: The score of the other rows alone.
    """

    data: str
    metric: str
    score: float | None
    rows: int
    seen: int | None
    unseen_score: float | None
    targets: TargetScores = field(repr=False)

    def summary(self) -> dict[str, Any]:
        """The object that `--json` prints."""
        return asdict(self)


def evaluate(
    model: Model | str | os.PathLike[str], data: Any = None, *, metric: str | None = None, **options: Any
) -> Evaluation:
    """Score a trained model on every labelled row of new data.

    Args:
        model: A model, or the folder that holds one.
        data: Anything that `load` takes or returns, with the model's columns and targets.
        metric: The metric of `score`. By default, the one that the model was chosen by.
        options: The options of `load` that say how to read files.
    """
    model = model if isinstance(model, Model) else load_model(model)
    task = replace(model.task, metric=metric or model.task.metric)
    task.require_metric(task.metric)
    if task.level.name == "link":
        raise InputError(
            "evaluate scores labelled nodes or graphs, and this model predicts links. To score new links, give them "
            "to train or fit as --test FILE, or to predict as --pairs FILE."
        )
    dataset = model.read(data, DataOptions.of(**options), labelled=True)
    if not len(rows := dataset.labelled):
        names = ", ".join(map(repr, task.target.names))
        raise InputError(f"{dataset.name} has no labels to score against. The model's targets are called {names}.")
    unlabelled = replace(dataset, y=np.full_like(dataset.y, np.nan))
    logits, y = model.logits(unlabelled)[rows], dataset.y[rows]

    def score(chosen: np.ndarray | slice) -> float | None:
        value = task.score(logits[chosen], y[chosen])
        return None if math.isnan(value) else value

    seen = None
    if reference := model.reference:
        seen = np.isin(row_keys(dataset)[rows], np.append(reference.train_keys, reference.val_keys))
        if seen.any():
            warn(
                f"{seen.sum():,} of the {len(rows):,} labelled rows of {dataset.name} were training or validation rows "
                "of this model, so its scores here are optimistic."
            )
    return Evaluation(
        data=dataset.name,
        metric=task.metric,
        score=score(slice(None)),
        rows=len(rows),
        seen=None if seen is None else int(seen.sum()),
        unseen_score=None if seen is None else score(~seen),
        targets=scores_by_target(task.target, task.target.decode(logits), y),
    )
