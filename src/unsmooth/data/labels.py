"""Turn an array of labels into a task and `Dataset.y`."""

import numpy as np

from unsmooth.errors import InputError, warn
from unsmooth.tasks.inference import default_metric, infer_kind
from unsmooth.tasks.levels import Level
from unsmooth.tasks.task import Task


def encode(labels: np.ndarray, level: Level, kind: str | None, names: tuple[str, ...]) -> tuple[Task, np.ndarray]:
    """`labels` is [rows, columns]. A `kind` of None is inferred, and `names` are those of the classes 0, 1, 2, ..."""
    if labels.dtype.kind == "U" and labels.shape[1] == 1 and kind in (None, "classification"):
        found = np.unique(labels[labels != ""])
        names, labels = tuple(found.tolist()), np.where(labels == "", np.nan, np.searchsorted(found, labels))
    if labels.dtype.kind not in "biuf":
        raise InputError(f"the labels are of type {labels.dtype}, and must be numbers.")
    y = labels.astype(np.float64)
    if np.isinf(y).any():
        row = np.argwhere(np.isinf(y))[0, 0]
        raise InputError(f"the label of {level.name} {row} is infinite. Use NaN for unknown.")
    if np.isnan(y).all():
        raise InputError(f"no {level.name} has a label, so there is nothing to learn.")
    if kind is None:
        is_classes = bool(names) if y.shape[1] == 1 else _is_one_hot(y)
        kind = "classification" if is_classes else infer_kind(y)

    classes: tuple[str, ...] = ()
    if kind == "classification":
        classes, y = _classes(y, level, names)
    elif kind == "multilabel":
        if not np.isin(y[~np.isnan(y)], (-1, 0, 1)).all():
            raise InputError("a multi-label task needs labels that are 0, 1 or NaN.")
        y = np.maximum(_without_placeholder(y), 0)
    targets = ["y"] if y.shape[1] == 1 else [f"y{column}" for column in range(y.shape[1])]
    metric = default_metric(level, kind, y)
    return Task.of(level=level.name, kind=kind, targets=targets, classes=classes, metric=metric), y


def _is_one_hot(y: np.ndarray) -> bool:
    return bool(np.isin(y, (0, 1)).all() and (y.sum(axis=1) == 1).all())


def _without_placeholder(y: np.ndarray) -> np.ndarray:
    """One negative value beside a class 0 stands for unknown, as -1 and -100 do in PyTorch. Beside 1 it is a class."""
    negatives = np.unique(y[y < 0])
    if len(negatives) != 1 or not (y == 0).any():
        return y
    warn(f"{(y < 0).sum():,} labels are {negatives[0]:g}, and are read as unknown.")
    return np.where(y < 0, np.nan, y)


def _classes(y: np.ndarray, level: Level, names: tuple[str, ...]) -> tuple[tuple[str, ...], np.ndarray]:
    if y.shape[1] > 1:
        if not _is_one_hot(y):
            raise InputError(f"classification needs one label for each {level.name}, and there are {y.shape[1]}.")
        y = y.argmax(axis=1, keepdims=True).astype(np.float64)
    y = _without_placeholder(y)
    values = np.unique(y[~np.isnan(y)])
    if len(values) > 2 and len(fractions := values[values % 1 != 0]):
        raise InputError(f"the label {fractions[0]:g} is not a class. For measurements, give --task regression.")
    if len(values) < 2:
        raise InputError(
            f"every labelled {level.name} is of class {values[0]:g}, and classification needs two classes."
        )
    named = dict(enumerate(names))
    classes = tuple(f"{value:g}" if value % 1 else named.get(int(value), str(int(value))) for value in values)
    return classes, np.where(np.isnan(y), np.nan, np.searchsorted(values, y))
