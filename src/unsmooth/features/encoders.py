"""Encoders are fitted on training values, saved with the model, and then turn any values into features.

Saved models depend on `encode` never changing its result. No `fit` depends on the order of the rows.
A new kind of column needs one class with `fit` and `encode`, added to the union `Encoder`.
"""

from collections.abc import Collection
from typing import Literal, Protocol, Self, get_args

import msgspec
import numpy as np
from scipy import sparse

from unsmooth.errors import warn
from unsmooth.features import ngrams
from unsmooth.features.blocks import Block

DateOrder = Literal["dmy", "mdy"]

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
    def date_order(self) -> DateOrder | None:
        """Whether the day or the month comes first, if the values or the user tell."""

    def days_in(self, order: DateOrder | None) -> np.ndarray:
        """The days since 1970. `order` decides where `date_order` does not."""

    def categories_with(self, verbatim: Collection[str]) -> tuple[list[str], np.ndarray]:
        """The sorted categories, and each row's position among them or -1. A `verbatim` spelling is one of its own."""

    @property
    def currencies(self) -> tuple[list[str], np.ndarray]:
        """The sorted currency signs, and each row's position among them or -1."""

    def texts(self, verbatim: bool) -> tuple[list[str], np.ndarray]:
        """The distinct texts, and each row's position among them or -1. `NA` is missing unless it is `verbatim`."""

    def mention(self, where: np.ndarray, what: str) -> None:
        """Warn the user about the marked rows."""

    def caution(self, what: str) -> None:
        """Warn the user about the whole column."""


class _ColumnEncoder(msgspec.Struct, frozen=True, tag_field="kind", omit_defaults=True):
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
    """(value − centre) / scale, after log(1 + value) if the values have a long tail.

    Attributes:
        extent: The smallest and the largest value in training. Models of version 0.1.0 saved none.
        vector_length: If the column is an element of a vector, the length of that.
    """

    log: bool
    centre: float
    scale: float
    extent: tuple[float, float] | None = None
    vector_length: int | None = None

    def numbers(self, values: Values) -> np.ndarray:
        return values.measurements

    @classmethod
    def fit(cls, values: Values) -> Self:
        return cls.of_numbers(values.name, values.measurements)

    @classmethod
    def of_numbers(cls, name: str, numbers: np.ndarray) -> Self:
        """Flags and columns that are mostly zero are only scaled, so that they keep their zeros."""
        known = np.sort(numbers[~np.isnan(numbers)])
        largest = float(np.abs(known).max(initial=0))
        extent = (float(known[0]), float(known[-1])) if len(known) and known[0] < known[-1] else None
        if extent is None or np.isin(known, (0, 1)).all() or np.mean(known == 0) >= 0.9:
            return cls(name, log=False, centre=0.0, scale=largest or 1.0, extent=extent)
        log = bool(known[0] >= 0 and largest > 10 and is_skewed(known))
        known = np.log1p(known) if log else known
        return cls(name, log=log, centre=float(known.mean()), scale=float(known.std()) or 1.0, extent=extent)

    def encode(self, values: Values) -> Block:
        numbers = self.numbers(values)
        if self.log:
            numbers = np.sign(numbers) * np.log1p(np.abs(numbers))
        limit = _LARGEST_FEATURE * self.scale
        scaled = np.clip(numbers - self.centre, -limit, limit) / self.scale
        return Block(np.nan_to_num(scaled).astype(np.float32)[:, None], np.isnan(numbers))

    def far_outside(self, values: Values) -> np.ndarray:
        """The rows that are further from the training range than that range is wide."""
        numbers, (low, high) = self.numbers(values), self.extent or (-np.inf, np.inf)
        return (numbers < low - (high - low)) | (numbers > high + (high - low))

    def range_in_words(self) -> str:
        return " to ".join(f"{limit:g}" for limit in self.extent or ())


class DateEncoder(NumberEncoder, frozen=True, tag="date"):
    """The days since 1970, encoded like any other number. `order` is that of day and month in training."""

    order: DateOrder | None = None

    def numbers(self, values: Values) -> np.ndarray:
        return values.days_in(self.order)

    @classmethod
    def fit(cls, values: Values) -> Self:
        return msgspec.structs.replace(cls.of_numbers(values.name, values.days_in(None)), order=values.date_order)

    def range_in_words(self) -> str:
        return " to ".join(str(np.datetime64(int(day), "D")) for day in self.extent or ())


class CategoryEncoder(_ColumnEncoder, frozen=True, tag="category"):
    """One-hot features for the 100 commonest categories, and for further ones that repeat. Any other gets zeros.

    Attributes:
        verbatim: The spellings that are categories as they stand, and neither missing nor another's spelling.
        coverage: The share of the filled training rows that are in `levels`. Models of version 0.1.0 saved none.
    """

    levels: tuple[str, ...]
    verbatim: tuple[str, ...] = ()
    coverage: float | None = None

    @property
    def width(self) -> int:
        return len(self.levels)

    @property
    def wide(self) -> bool:
        return self.width > COMMON_CATEGORIES

    @classmethod
    def fit(cls, values: Values, verbatim: Collection[str] = ()) -> Self:
        names, codes = values.categories_with(verbatim)
        counts = dict(zip(names, np.bincount(codes[codes >= 0]).tolist(), strict=True))
        ranked = sorted(names, key=lambda name: (-counts[name], name))
        repeated = sum(count > 1 for count in counts.values())
        if repeated > MAX_CATEGORIES:
            warn(f"{values.name!r} has {len(names):,} categories. The {MAX_CATEGORIES:,} commonest are features.")
        common = set(ranked[: np.clip(repeated, COMMON_CATEGORIES, MAX_CATEGORIES)])
        coverage = sum(counts[name] for name in common) / max(sum(counts.values()), 1)
        return cls(values.name, tuple(name for name in names if name in common), tuple(sorted(verbatim)), coverage)

    def encode(self, values: Values) -> Block:
        names, codes = values.categories_with(self.verbatim)
        columns = _positions(names, codes, self.levels)
        unseen = (columns < 0) & (codes >= 0)
        complete = self.coverage == 1 or self.width < COMMON_CATEGORIES
        if _far_fewer(columns >= 0, codes >= 0, 1 if complete else self.coverage):
            values.caution(
                f"the model knows {_how_many(columns >= 0, codes >= 0)} values. It has not seen "
                f"{names[codes[unseen.argmax()]][:60]!r}, and knows values such as {self.levels[0][:60]!r}. "
                "If they are written differently now, the predictions will be poor."
            )
        elif complete:
            values.mention(unseen, "with a category that the model has not seen")
        return Block(_one_hot(columns, self.width), codes < 0, self.wide)


class CurrencyEncoder(_ColumnEncoder, frozen=True, tag="currency"):
    """One-hot features for the signs of a column that mixes currencies. A `NumberEncoder` has the amounts."""

    signs: tuple[str, ...]

    @property
    def width(self) -> int:
        return len(self.signs)

    @classmethod
    def fit(cls, values: Values) -> Self:
        return cls(values.name, tuple(values.currencies[0]))

    def encode(self, values: Values) -> Block:
        signs, codes = values.currencies
        columns = _positions(signs, codes, self.signs)
        values.mention((columns < 0) & (codes >= 0), "with a currency that the model has not seen")
        return Block(_one_hot(columns, self.width), codes < 0)


def _positions(names: list[str], codes: np.ndarray, levels: tuple[str, ...]) -> np.ndarray:
    """Where the name of each row is among `levels`, or -1."""
    position = {level: at for at, level in enumerate(levels)}
    return np.array([*(position.get(name, -1) for name in names), -1])[codes]


def _one_hot(columns: np.ndarray, width: int) -> sparse.csr_array:
    rows = np.flatnonzero(columns >= 0)
    return sparse.csr_array((np.ones(len(rows), dtype=np.float32), (rows, columns[rows])), shape=(len(columns), width))


def _far_fewer(known: np.ndarray, filled: np.ndarray, coverage: float | None) -> bool:
    """Whether under half as many rows are known as in training. Without that share, whether none is."""
    return bool(known.sum() < filled.sum() * coverage / 2) if coverage else bool(filled.any() and not known.any())


def _how_many(known: np.ndarray, filled: np.ndarray) -> str:
    return f"only {known.sum():,} of the {filled.sum():,}" if known.any() else "none of the"


class TextEncoder(_ColumnEncoder, frozen=True, tag="text"):
    """TF-IDF of the commonest n-grams. Each row has length 1, so a text weighs as much as one number.

    Attributes:
        characters: Whether the texts are a word or two. Those get character n-grams too, and `NA` is a word there.
        coverage: The share of the filled training rows that have a term of the vocabulary.
    """

    characters: bool
    vocabulary: tuple[str, ...]
    idf: tuple[float, ...]
    coverage: float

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
        known = np.array([any(term in idf for term in ngrams.terms(text, characters)) for text in texts], dtype=bool)
        coverage = float(known[codes[codes >= 0]].mean()) if texts else 0.0
        return cls(values.name, characters, tuple(idf), tuple(idf.values()), coverage)

    def encode(self, values: Values) -> Block:
        texts, codes = values.texts(verbatim=self.characters)
        x = ngrams.tf_idf([*texts, ""], self.vocabulary, self.idf, self.characters)[codes]
        known = np.diff(x.indptr) > 0
        if _far_fewer(known, codes >= 0, self.coverage):
            values.caution(f"the model knows words in {_how_many(known, codes >= 0)} texts. It may predict poorly.")
        return Block(x, codes < 0, self.wide)


Encoder = NumberEncoder | DateEncoder | CategoryEncoder | CurrencyEncoder | TextEncoder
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
