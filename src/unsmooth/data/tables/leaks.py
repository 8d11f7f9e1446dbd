"""Warn of a feature that gives the target away."""

from collections.abc import Iterable

import numpy as np

from unsmooth.data.tables.columns import Column, Table
from unsmooth.data.tables.messages import quote
from unsmooth.errors import warn
from unsmooth.features.encoders import Encoder
from unsmooth.tasks.targets import Target

_WORDS = ("category", "text")
_FEWEST_ROWS, _MOST_ROWS = 10, 20_000


def check(table: Table, encoders: Iterable[Encoder], target: Target, y: np.ndarray) -> None:
    step = 1 + len(y) // _MOST_ROWS if (~np.isnan(y)).any(axis=1).sum() > _MOST_ROWS else 1
    for encoder in (encoder for encoder in encoders if encoder.kind != "currency"):
        column = table.get(encoder.column, "--use")
        values = _values(column, encoder.kind)[::step]
        for name, labels in zip(target.names, y[::step].T, strict=True):
            both = ~np.isnan(values) & ~np.isnan(labels)
            if both.sum() >= _FEWEST_ROWS and _gives_away(values[both], labels[both], encoder.kind, target.kind):
                warn(
                    f"{column.file}: the feature {quote(column.name)} all but copies the target {quote(name)}. "
                    "If it will not be known for new rows, the scores will flatter: leave it out with --ignore."
                )


def _gives_away(values: np.ndarray, labels: np.ndarray, feature_kind: str, target_kind: str) -> bool:
    if feature_kind in _WORDS:
        return _determines(values, labels) or (target_kind == "regression" and _are_bins(values, labels))
    if target_kind == "regression":
        return _tracks(values, labels) or _are_bins(values, labels)
    return _determines(values, labels) or _are_bins(labels, values)


def _values(column: Column, kind: str) -> np.ndarray:
    if kind == "date":
        return column.days
    if kind not in _WORDS:
        return column.numbers.values
    codes = column.spellings()[1]
    return np.where(codes < 0, np.nan, codes)


def _tracks(values: np.ndarray, labels: np.ndarray) -> bool:
    """Whether both have nearly the same order, so that a copy in other units or on a log scale counts too."""
    ranks = [np.unique(array, return_inverse=True)[1] for array in (values, labels)]
    return all(rank.any() for rank in ranks) and abs(np.corrcoef(ranks).min()) > 0.995


def _are_bins(bins: np.ndarray, numbers: np.ndarray) -> bool:
    """Whether `bins` is `numbers` cut into intervals: in their order, it changes hardly more often than it must."""
    counts = np.unique(bins, return_counts=True)[1]
    baseline = len(bins) - counts.max()
    if baseline < _FEWEST_ROWS or 5 * len(counts) > len(bins):
        return False
    # Ties are shuffled, or a file that is sorted by its label would make any constant look like a leak.
    in_order = bins[np.lexsort((np.random.default_rng(0).random(len(bins)), numbers))]
    return bool(np.count_nonzero(np.diff(in_order)) <= len(counts) - 1 + 0.04 * baseline)


def _determines(values: np.ndarray, labels: np.ndarray) -> bool:
    """Whether guessing the commonest label for each value makes at most 2 % of a constant guess's mistakes."""
    value_codes, label_codes = (np.unique(array, return_inverse=True)[1] for array in (values, labels))
    shape = value_codes.max() + 1, label_codes.max() + 1
    if shape[0] > min(len(values) / 3, 3 * shape[1], 1000) or shape[1] > 1000:
        return False
    counts = np.bincount(value_codes * shape[1] + label_codes, minlength=shape[0] * shape[1]).reshape(shape)
    mistakes, baseline = len(values) - counts.max(axis=1).sum(), len(values) - counts.sum(axis=0).max()
    return bool(baseline >= 3 and mistakes <= 0.02 * baseline)
