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
    for encoder in encoders:
        column = table.get(encoder.column, "--use")
        values = _values(column, encoder.kind)[::step]
        for name, labels in zip(target.names, y[::step].T, strict=True):
            both = ~np.isnan(values) & ~np.isnan(labels)
            copies = _tracks if target.kind == "regression" and encoder.kind not in _WORDS else _determines
            if both.sum() >= _FEWEST_ROWS and copies(values[both], labels[both]):
                warn(
                    f"{column.file}: the feature {quote(column.name)} all but copies the target {quote(name)}. "
                    "If it will not be known for new rows, the scores will flatter: leave it out with --ignore."
                )


def _values(column: Column, kind: str) -> np.ndarray:
    if kind not in _WORDS:
        return column.numbers.values
    codes = column.spellings()[1]
    return np.where(codes < 0, np.nan, codes)


def _tracks(values: np.ndarray, labels: np.ndarray) -> bool:
    """Whether both have nearly the same order, so that a copy in other units or on a log scale counts too."""
    ranks = [np.unique(array, return_inverse=True)[1] for array in (values, labels)]
    return all(rank.any() for rank in ranks) and abs(np.corrcoef(ranks).min()) > 0.995


def _determines(values: np.ndarray, labels: np.ndarray) -> bool:
    """Whether guessing the commonest label for each value makes at most 2 % of a constant guess's mistakes."""
    value_codes, label_codes = (np.unique(array, return_inverse=True)[1] for array in (values, labels))
    shape = value_codes.max() + 1, label_codes.max() + 1
    if shape[0] > min(len(values) / 3, 3 * shape[1], 1000) or shape[1] > 1000:
        return False
    counts = np.bincount(value_codes * shape[1] + label_codes, minlength=shape[0] * shape[1]).reshape(shape)
    mistakes, baseline = len(values) - counts.max(axis=1).sum(), len(values) - counts.sum(axis=0).max()
    return bool(baseline >= 3 and mistakes <= 0.02 * baseline)
