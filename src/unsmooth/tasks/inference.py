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
_SMOOTHNESS = 0.4


def asks_for_links(text: str | None) -> bool:
    """Whether `--task` says link, in any usual spelling."""
    return "".join(filter(str.isalpha, (text or "").casefold())) in ("link", "links", "linkprediction")


def parse_kind(text: str, level: Level) -> str:
    """Return the kind of target that `--task` names. The text may start with the level, as `inspect` prints it."""
    kind = "".join(filter(str.isalpha, text.casefold())).removeprefix(level.name)
    if kind not in TARGETS:
        raise InputError(f"--task, for this {level.name}-level data: {unknown('task', text, [*TARGETS, 'link'])}")
    return kind


def infer_kind(values: np.ndarray, name: str | None = None) -> str:
    """Return the kind of target for numbers [rows, targets], in which NaN is unknown.

    Whole numbers may be classes or measurements. The `name` of the column and the frequencies of the values decide,
    and a guess gets a warning. Labels without a name count as a column called `y`.
    """
    known = values[~np.isnan(values)]
    if values.shape[1] > 1:
        return "multilabel" if np.isin(known, (-1, 0, 1)).all() else "regression"
    distinct, frequencies = np.unique(known, return_counts=True)
    if (distinct % 1).any():
        return "classification" if len(distinct) <= 2 < len(known) else "regression"
    if len(distinct) <= 2:
        return "classification"

    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name or "y").casefold())
    called_class = bool(_CLASS_WORDS & set(words))
    few = len(distinct) <= FEW_CLASSES
    repeated = 3 * len(distinct) <= len(known) and len(distinct) <= MAX_CLASSES
    numbered = words in _NEUTRAL_NAMES and _could_number_classes(distinct)
    like_counts = _look_like_counts(frequencies)
    if called_class:
        is_classes = few or repeated
        is_guess = is_classes and like_counts
    elif few:
        is_classes = not like_counts and (len(distinct) < len(known) if numbered else 2 * len(distinct) <= len(known))
        usual_in_arrays = name is None and is_classes and numbered and not _has_thin_tail(frequencies)
        is_guess = len(distinct) > 5 and not usual_in_arrays
    else:
        is_classes = numbered and repeated and not like_counts
        is_guess = is_classes or len(distinct) <= 5 * FEW_CLASSES or (numbered and repeated)

    kind, other = ("classification", "regression") if is_classes else ("regression", "classification")
    if is_guess:
        subject = "The target" if name is None else repr(name)
        found = f"{len(distinct)} different whole numbers" + (" that are spread like counts" if like_counts else "")
        warn(f"{subject} holds {found}. The task was taken to be {kind}. If that is wrong, give --task {other}.")
    return kind


def _could_number_classes(distinct: np.ndarray) -> bool:
    """Classes are numbered from 0 or 1, and few of them are absent. One negative value may mark unlabelled rows."""
    numbers = distinct[1:] if distinct[0] < 0 else distinct
    return bool(0 <= numbers[0] <= 1 and len(numbers) >= 0.9 * (np.ptp(numbers) + 1))


def _look_like_counts(frequencies: np.ndarray) -> bool:
    """Whether the frequencies of the sorted values rise and fall smoothly. Those of classes are level, or jump about.

    Ten values or fewer are too few to tell by, and up to twenty must also end in a thin tail.
    """
    if len(frequencies) <= 10 or frequencies.max() < 3 * frequencies.min():
        return False
    if len(frequencies) <= FEW_CLASSES and not _has_thin_tail(frequencies):
        return False
    heights = np.log(frequencies + 5)  # The 5 damps the sampling noise of rare values.
    steps = np.sort(np.diff(heights) ** 2)[:-1]  # The largest step is left out, since counts may be capped or often 0.
    step_if_shuffled = 2 * np.sort(heights)[:-1].var()
    return bool(steps.mean() < _SMOOTHNESS * step_if_shuffled)


def _has_thin_tail(frequencies: np.ndarray) -> bool:
    return bool(frequencies[-1] <= min(5, frequencies.max() / 10))


def default_metric(level: Level, kind: str, y: np.ndarray) -> str:
    """Two classes are scored by ROC AUC if the rows are graphs, or if one class has under a quarter of the labels."""
    if kind != "classification":
        return "rmse" if kind == "regression" else "roc_auc"
    if np.nanmax(y) == 1 and (level.many_graphs or abs(np.nanmean(y) - 0.5) > 0.25):
        return "roc_auc"
    return "accuracy"
