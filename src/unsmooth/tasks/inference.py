"""Infer the task from the target's values. Every reader asks here, so the same data gives the same task."""

import re

import numpy as np

from unsmooth.errors import InputError, unknown, warn
from unsmooth.tasks.levels import Level
from unsmooth.tasks.targets import TARGETS

MAX_CLASSES = 1000
FEW_CLASSES = 20
_CLASS_WORDS = {"label", "class", "category", "community", "cluster", "type", "group"}
_NEUTRAL_NAMES = (["y"], ["target"])


def parse_kind(text: str, level: Level) -> str:
    """Return the kind of target that `--task` names. The text may start with the level, as `inspect` prints it."""
    kind = "".join(filter(str.isalpha, text.casefold())).removeprefix(level.name)
    if kind not in TARGETS:
        raise InputError(f"--task, for this {level.name}-level data: {unknown('task', text, TARGETS)}")
    return kind


def infer_kind(values: np.ndarray, name: str | None = None) -> str:
    """Return the kind of target for numbers [rows, targets], in which NaN is unknown.

    One column holds classes if it has at most two values, or at most 20 whole numbers that repeat. It may have more
    if its `name` is like `label`, or if the name says nothing and the values are 0, 1, ..., k without a gap.
    """
    known = values[~np.isnan(values)]
    if values.shape[1] > 1:
        return "multilabel" if np.isin(known, (-1, 0, 1)).all() else "regression"
    distinct = np.unique(known)
    if len(distinct) <= 2:
        return "classification"
    if (distinct % 1).any():
        return "regression"

    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name or "y").casefold())
    few = len(distinct) <= FEW_CLASSES
    repeated = 3 * len(distinct) <= len(known) and len(distinct) <= MAX_CLASSES
    if _CLASS_WORDS & set(words):
        return "classification" if few or repeated else "regression"
    numbered = words in _NEUTRAL_NAMES and _count_from_zero(distinct)
    is_classes = (few and 2 * len(distinct) <= len(known)) or (numbered and repeated)
    kind, other = ("classification", "regression") if is_classes else ("regression", "classification")
    usual_in_arrays = name is None and is_classes and numbered and few
    if 5 < len(distinct) <= 5 * FEW_CLASSES and not usual_in_arrays:
        subject = "The target" if name is None else repr(name)
        warn(f"{subject} holds {len(distinct)} different whole numbers, so the task is {kind}. See --task {other}.")
    return kind


def _count_from_zero(distinct: np.ndarray) -> bool:
    """Class numbers have no gaps, and the tail of a count has some. One negative value may mark unlabelled rows."""
    numbers = distinct[1:] if distinct[0] < 0 else distinct
    return np.array_equal(numbers, np.arange(len(numbers)))


def default_metric(level: Level, kind: str, y: np.ndarray) -> str:
    """Two classes are scored by ROC AUC if the rows are graphs, or if one class has under a quarter of the labels."""
    if kind != "classification":
        return "rmse" if kind == "regression" else "roc_auc"
    if np.nanmax(y) == 1 and (level.many_graphs or abs(np.nanmean(y) - 0.5) > 0.25):
        return "roc_auc"
    return "accuracy"
