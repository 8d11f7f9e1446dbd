"""Encoders are fitted on training values, saved with the model, and then turn any values into features.

Saved models depend on `encode` never changing its result. No `fit` depends on the order of the rows.
A new kind of column needs one class with `fit` and `encode`, added to the union `Encoder`.
"""

from typing import Protocol, Self, get_args

import msgspec
import numpy as np
from scipy import sparse

from unsmooth.errors import warn
from unsmooth.features import ngrams
from unsmooth.features.blocks import Block

COMMON_CATEGORIES, MAX_CATEGORIES = 100, 2000
_FEW_WORDS = 2.5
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

    def texts(self, verbatim: bool) -> tuple[list[str], np.ndarray]:
        """The distinct texts, and each row's position among them or -1. `NA` is missing unless it is `verbatim`."""

    def mention(self, where: np.ndarray, what: str) -> None:
        """Warn the user about the marked rows."""


class _ColumnEncoder(msgspec.Struct, frozen=True, tag_field="kind"):
    column: str

    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)

    @property
    def width(self) -> int:
        return 1

    @property
    def wide(self) -> bool:
        """Whether the features are many and nearly all zero."""
        return False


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
    """One-hot features for the 100 commonest categories, and for further ones that repeat. Any other gets zeros."""

    levels: tuple[str, ...]

    @property
    def width(self) -> int:
        return len(self.levels)

    @property
    def wide(self) -> bool:
        return self.width > COMMON_CATEGORIES

    @classmethod
    def fit(cls, values: Values) -> Self:
        names, codes = values.categories
        counts = dict(zip(names, np.bincount(codes[codes >= 0]).tolist(), strict=True))
        ranked = sorted(names, key=lambda name: (-counts[name], name))
        repeated = sum(count > 1 for count in counts.values())
        if repeated > MAX_CATEGORIES:
            warn(f"{values.name!r} has {len(names):,} categories. The {MAX_CATEGORIES:,} commonest are features.")
        common = set(ranked[: np.clip(repeated, COMMON_CATEGORIES, MAX_CATEGORIES)])
        return cls(values.name, tuple(name for name in names if name in common))

    def encode(self, values: Values) -> Block:
        names, codes = values.categories
        position = {level: at for at, level in enumerate(self.levels)}
        columns = np.array([*(position.get(name, -1) for name in names), -1])[codes]
        if len(self.levels) < COMMON_CATEGORIES:
            values.mention((columns < 0) & (codes >= 0), "with a category that the model has not seen")
        rows = np.flatnonzero(columns >= 0)
        entries = np.ones(len(rows), dtype=np.float32), (rows, columns[rows])
        return Block(sparse.csr_array(entries, shape=(len(codes), len(self.levels))), codes < 0, self.wide)


class TextEncoder(_ColumnEncoder, frozen=True, tag="text"):
    """TF-IDF of the commonest n-grams. Each row has length 1, so a text weighs as much as one number.

    Attributes:
        characters: Whether the texts are a word or two. Those get character n-grams too, and `NA` is a word there.
    """

    characters: bool
    vocabulary: tuple[str, ...]
    idf: tuple[float, ...]

    @property
    def width(self) -> int:
        return len(self.vocabulary)

    @property
    def wide(self) -> bool:
        return True

    @classmethod
    def fit(cls, values: Values) -> Self:
        lengths = [ngrams.count_words(text) for text in values.texts(verbatim=False)[0]]
        characters = sum(lengths) <= _FEW_WORDS * len(lengths)
        texts, codes = values.texts(verbatim=characters)
        idf = ngrams.choose_terms(texts, np.bincount(codes[codes >= 0]), characters)
        return cls(values.name, characters, tuple(idf), tuple(idf.values()))

    def encode(self, values: Values) -> Block:
        texts, codes = values.texts(verbatim=self.characters)
        x = ngrams.tf_idf([*texts, ""], self.vocabulary, self.idf, self.characters)[codes]
        return Block(x, codes < 0, self.wide)


Encoder = NumberEncoder | DateEncoder | CategoryEncoder | TextEncoder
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
