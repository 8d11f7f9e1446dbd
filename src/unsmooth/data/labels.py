"""The task that an array of labels implies, and the labels in the form that `Dataset.y` wants."""

from typing import Literal

import numpy as np

from unsmooth.errors import InputError, unknown, warn
from unsmooth.tasks.task import Task

Level = Literal["node", "graph"]
KINDS = ("classification", "regression", "multilabel")
_MOST_CLASSES_IN_FLOATS = 100


def parse_kind(text: str, level: str) -> str:
    """The kind that `--task` names. It may start with the level, as `inspect` prints it."""
    kind = "".join(filter(str.isalpha, text.casefold())).removeprefix(level)
    if kind not in KINDS:
        raise unknown(f"task for {level}s", text, KINDS)
    return kind


def encode(labels: np.ndarray, level: Level, kind: str | None, names: tuple[str, ...]) -> tuple[Task, np.ndarray]:
    """`labels` is [rows, columns]. `kind` None infers it, and `names` are those of the classes 0, 1, 2, ..."""
    if labels.dtype.kind == "U" and labels.shape[1] == 1 and kind in (None, "classification"):
        found = np.unique(labels[labels != ""])
        names, labels = tuple(found.tolist()), np.where(labels == "", np.nan, np.searchsorted(found, labels))
        kind = "classification"
    if labels.dtype.kind not in "biuf":
        raise InputError(f"the labels are of type {labels.dtype}, and must be numbers.")
    y = labels.astype(np.float64)
    if np.isinf(y).any():
        raise InputError(f"the label of {level} {np.argwhere(np.isinf(y))[0, 0]} is infinite. Use NaN for unknown.")
    if np.isnan(y).all():
        raise InputError(f"no {level} has a label, so there is nothing to learn.")
    kind = kind or _infer(y, integers=labels.dtype.kind != "f")
    if kind == "classification":
        return _classes(y, level, names)
    targets = ("y",) if y.shape[1] == 1 else tuple(f"y{column}" for column in range(y.shape[1]))
    if kind == "regression":
        return Task.of(level=level, kind="regression", targets=targets, metric="rmse"), y
    if not _is_yes_or_no(y):
        raise InputError("a multi-label task needs labels that are 0, 1 or NaN.")
    y = np.maximum(_without_placeholder(y), 0)
    return Task.of(level=level, kind="multilabel", targets=targets, metric="roc_auc"), y


def _infer(y: np.ndarray, integers: bool) -> str:
    if y.shape[1] > 1:
        return "classification" if _is_one_hot(y) else "multilabel" if _is_yes_or_no(y) else "regression"
    if integers or _is_yes_or_no(y):
        return "classification"
    known = y[~np.isnan(y)]
    values = np.unique(known[known != -1])
    if len(values) > min(_MOST_CLASSES_IN_FLOATS, len(known) // 2) or (values != np.arange(len(values))).any():
        return "regression"
    warn(f"The labels are the whole numbers 0 to {len(values) - 1}, and are read as classes. Else give --task.")
    return "classification"


def _is_yes_or_no(y: np.ndarray) -> bool:
    return bool((np.isin(y, (-1, 0, 1)) | np.isnan(y)).all())


def _is_one_hot(y: np.ndarray) -> bool:
    return bool(np.isin(y, (0, 1)).all() and (y.sum(axis=1) == 1).all())


def _without_placeholder(y: np.ndarray) -> np.ndarray:
    """One negative value beside a class 0 stands for unknown, as -1 and -100 do in PyTorch. Beside 1 it is a class."""
    negatives = np.unique(y[y < 0])
    if len(negatives) != 1 or not (y == 0).any():
        return y
    warn(f"{(y < 0).sum():,} labels are {negatives[0]:g}, and are read as unknown.")
    return np.where(y < 0, np.nan, y)


def _classes(y: np.ndarray, level: Level, names: tuple[str, ...]) -> tuple[Task, np.ndarray]:
    if y.shape[1] > 1:
        if not _is_one_hot(y):
            raise InputError(f"classification needs one label for each {level}, and there are {y.shape[1]}.")
        y = y.argmax(axis=1, keepdims=True).astype(np.float64)
    y = _without_placeholder(y)
    values = np.unique(y[~np.isnan(y)])
    if len(fractions := values[values % 1 != 0]):
        raise InputError(f"the label {fractions[0]:g} is not a class. For measurements, give --task regression.")
    if len(values) < 2:
        raise InputError(f"every labelled {level} is of class {values[0]:.0f}, and classification needs two classes.")
    classes = tuple(names[value] if 0 <= value < len(names) else str(value) for value in map(int, values))
    task = Task.of(level=level, kind="classification", targets=("y",), classes=classes, metric="accuracy")
    return task, np.where(np.isnan(y), np.nan, np.searchsorted(values, y))
