"""Encoders are fitted on training values, saved with the model, and then turn any values into features.

Saved models depend on `encode` never changing its result. No `fit` depends on the order of the rows.
A new kind of column needs one class with `fit` and `encode`, added to the union `Encoder`.
"""

from typing import Protocol, Self, get_args

import msgspec
import numpy as np
from scipy import sparse

from unsmooth.errors import warn
from unsmooth.features.blocks import Block

MAX_CATEGORIES = 100
_LARGEST_FEATURE = 1e4


class Values(Protocol):
    """One named value for each row, in the forms that encoders ask for. A missing number is NaN."""

    @property
    def name(self) -> str: ...

    @property
    def measurements(self) -> np.ndarray: ...

    @property
    def days(self) -> np.ndarray: ...

    @property
    def categories(self) -> tuple[list[str], np.ndarray]:
        """The sorted names of the categories, and each row's position among them, or -1 if it is missing."""

    def mention(self, where: np.ndarray, what: str) -> None:
        """Warn the user about the marked rows."""


class _ColumnEncoder(msgspec.Struct, frozen=True, tag_field="kind"):
    column: str

    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)


class NumberEncoder(_ColumnEncoder, frozen=True, tag="number"):
    """(value − centre) / scale, after log(1 + value) if the values have a long tail."""

    log: bool
    centre: float
    scale: float

    @staticmethod
    def numbers(values: Values) -> np.ndarray:
        return values.measurements

    @classmethod
    def fit(cls, values: Values) -> Self:
        """Flags and columns that are mostly zero are only scaled, so that they keep their zeros."""
        numbers = cls.numbers(values)
        known = np.sort(numbers[~np.isnan(numbers)])
        largest = float(np.abs(known).max(initial=0))
        if largest == 0 or known[0] == known[-1] or np.isin(known, (0, 1)).all() or np.mean(known == 0) >= 0.9:
            return cls(values.name, log=False, centre=0.0, scale=largest or 1.0)
        log = bool(known[0] >= 0 and largest > 10 and is_skewed(known))
        known = np.log1p(known) if log else known
        return cls(values.name, log=log, centre=float(known.mean()), scale=float(known.std()) or 1.0)

    def encode(self, values: Values) -> Block:
        numbers = self.numbers(values)
        if self.log:
            numbers = np.sign(numbers) * np.log1p(np.abs(numbers))
        limit = _LARGEST_FEATURE * self.scale
        scaled = np.clip(numbers - self.centre, -limit, limit) / self.scale
        return Block(np.nan_to_num(scaled).astype(np.float32)[:, None], np.isnan(numbers))


class DateEncoder(NumberEncoder, frozen=True, tag="date"):
    """The days since 1970, encoded like any other number."""

    @staticmethod
    def numbers(values: Values) -> np.ndarray:
        return values.days


class CategoryEncoder(_ColumnEncoder, frozen=True, tag="category"):
    """One-hot features for the commonest categories. Any other category gets zeros."""

    levels: tuple[str, ...]

    @classmethod
    def fit(cls, values: Values) -> Self:
        names, codes = values.categories
        counts = dict(zip(names, np.bincount(codes[codes >= 0]).tolist(), strict=True))
        common = set(sorted(names, key=lambda name: (-counts[name], name))[:MAX_CATEGORIES])
        if len(names) > len(common):
            warn(f"{values.name!r} has {len(names):,} categories. The {len(common)} commonest are features.")
        return cls(values.name, tuple(name for name in names if name in common))

    def encode(self, values: Values) -> Block:
        names, codes = values.categories
        position = {level: at for at, level in enumerate(self.levels)}
        columns = np.array([*(position.get(name, -1) for name in names), -1])[codes]
        if len(self.levels) < MAX_CATEGORIES:
            values.mention((columns < 0) & (codes >= 0), "with a category that the model has not seen")
        rows = np.flatnonzero(columns >= 0)
        entries = np.ones(len(rows), dtype=np.float32), (rows, columns[rows])
        return Block(sparse.csr_array(entries, shape=(len(codes), len(self.levels))), codes < 0)


Encoder = NumberEncoder | DateEncoder | CategoryEncoder
ENCODERS: dict[str, type[Encoder]] = {encoder.__struct_config__.tag: encoder for encoder in get_args(Encoder)}


class SparseEncoder(msgspec.Struct, frozen=True):
    """Named sparse features. Each is divided by its largest absolute value in training, which keeps the zeros."""

    vocabulary: tuple[str, ...]
    scales: tuple[float, ...]

    @classmethod
    def fit(cls, names: tuple[str, ...], entries: sparse.coo_array) -> Self:
        """`entries` has one column for each of `names`."""
        largest = np.zeros(len(names))
        np.maximum.at(largest, entries.col, np.abs(entries.data))
        return cls(names, tuple(np.where(largest > 1e-30, largest, 1).tolist()))

    def encode(self, names: tuple[str, ...], entries: sparse.coo_array) -> sparse.csr_array:
        """Features that are not in the vocabulary are left out."""
        position = {name: at for at, name in enumerate(self.vocabulary)}
        columns = np.array([position.get(name, -1) for name in names], dtype=np.int64)[entries.col]
        known = columns >= 0
        scaled = entries.data[known] / np.array(self.scales)[columns[known]]
        scaled = np.clip(scaled, -_LARGEST_FEATURE, _LARGEST_FEATURE).astype(np.float32)
        return sparse.csr_array((scaled, (entries.row[known], columns[known])), shape=(entries.shape[0], len(position)))


def is_skewed(values: np.ndarray) -> bool:
    return bool(values.std() > 1e-30 and np.mean(((values - values.mean()) / values.std()) ** 3) > 3)
