"""Data with some columns or edges hidden, to see through `Model.logits` alone what any model makes of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from scipy import sparse

from unsmooth.data.dataset import Dataset
from unsmooth.data.schema import feature_spans
from unsmooth.models.model import Model
from unsmooth.models.reference import Points


@dataclass(frozen=True)
class ColumnRange:
    """Consecutive input columns, which give the features from `start` up to `stop`."""

    first: str
    last: str
    start: int
    stop: int

    @property
    def name(self) -> str:
        return self.first if self.first == self.last else f"{self.first} to {self.last}"


def input_columns(data: Dataset) -> list[ColumnRange]:
    """Features that come from no named column are numbered. Those of atoms are left out."""
    width = data.x.shape[1]
    spans = [(span.column, span.features.start, span.features.stop) for span in feature_spans(data.encoding, width)]
    if data.smiles is None and not spans:
        if data.encoding.structural:
            spans = [("structure", 0, width)]
        else:
            spans = [(f"feature {feature}", feature, feature + 1) for feature in range(width)]
    return [ColumnRange(name, name, start, stop) for name, start, stop in spans]


def without_columns(model: Model, data: Dataset, columns: ColumnRange) -> Dataset:
    """Every row gets the training mean of these features. Sparse features, such as words, become absent."""
    features = slice(columns.start, columns.stop)
    if isinstance(data.x, sparse.csr_array):
        x = data.x.copy()
        x.data[(columns.start <= x.indices) & (x.indices < columns.stop)] = 0
        x.eliminate_zeros()
    else:
        x = data.x.copy()
        x[:, features] = (model.reference.mean if isinstance(model.reference, Points) else data.x.mean(0))[features]
    return replace(data, x=x)


def without_edges(data: Dataset, hidden: np.ndarray) -> Dataset:
    return replace(data, edges=data.edges.take(np.flatnonzero(~hidden)))


def effects_of_columns(
    columns: Sequence[ColumnRange], effect: Callable[[ColumnRange], np.ndarray], passes: int
) -> dict[ColumnRange, np.ndarray]:
    """The `effect` of each column, in at most `passes` calls.

    If there are more columns, half the calls go to ranges of them. The others halve the range with the largest mean
    effect, again and again, so the columns that matter most tend to end up alone.
    """

    def joined(positions: range) -> ColumnRange:
        first, last = columns[positions[0]], columns[positions[-1]]
        return ColumnRange(first.first, last.last, first.start, last.stop)

    def measured(positions: range, parts: int) -> dict[range, np.ndarray]:
        cuts = [len(positions) * part // parts for part in range(parts + 1)]
        return {positions[a:b]: effect(joined(positions[a:b])) for a, b in pairwise(cuts)}

    parts = len(columns) if len(columns) <= passes else passes // 2
    effects = measured(range(len(columns)), parts) if parts else {}
    for _ in range((passes - parts) // 2):
        if ranges := [positions for positions in effects if len(positions) > 1]:
            largest = max(ranges, key=lambda positions: abs(effects[positions]).mean())
            del effects[largest]
            effects |= measured(largest, 2)
    return {joined(positions): values for positions, values in effects.items()}
