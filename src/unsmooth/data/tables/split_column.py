"""The user's own split: a column of train, valid and test, three columns of flags, or a column of times or groups."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from unsmooth.data import column_splits
from unsmooth.data.dataset import Dataset, Split
from unsmooth.data.given_splits import NO_PART, PART_OF_WORD, PART_WORDS, SET_ASIDE, complete, mention_left_out
from unsmooth.data.options import DataOptions
from unsmooth.data.splits import split_column
from unsmooth.data.tables import names, part_files, strings
from unsmooth.data.tables.categories import fold
from unsmooth.data.tables.columns import Column, Table
from unsmooth.data.tables.kinds import kind_of
from unsmooth.data.tables.messages import quote, some
from unsmooth.errors import InputError, warn

_PARTS = PART_OF_WORD | dict.fromkeys(("none", "unlabelled", "unlabeled", "unused", "predict", "-"), SET_ASIDE)
_FLAGS = ("{} mask", "{} flag", "is {}")


@dataclass(frozen=True, eq=False)
class GivenSplit:
    """The split that a table states.

    Attributes:
        parts: Each row's part: 0 for training, 1 for validation, 2 for test, or below 0 for none. None is no split.
        used: The columns that state it.
        unused: Further columns that look like a split, and so must not become features.
    """

    parts: np.ndarray | None = None
    used: tuple[Column, ...] = ()
    unused: tuple[Column, ...] = ()


def find_split(table: Table, options: DataOptions) -> GivenSplit:
    free = table.without(*table.named(*options.target, *options.use, *options.ignore, *options.categorical))
    by_file = table.find(part_files.COLUMN)
    found = [column for column in free.without(by_file) if _names_parts(column)]
    flags = [free.find(*(flag.format(word) for word in words for flag in _FLAGS)) for words in PART_WORDS]
    if by_file is not None:
        return _split_by_file(by_file, (*found, *filter(None, flags)), options)
    preferred = [column for column in found if names.key(column.name) in names.SPLIT] or found
    if options.split_column is None and len(preferred) > 1:
        raise InputError(f"{table.file} has several columns of train and test. Choose one with --split-column.")
    column = table.choose(options.split_column, "--split-column", *(column.name for column in preferred))
    others = tuple(other for other in (*found, *flags) if other is not None and other is not column)
    if column is not None:
        return GivenSplit(_parts(column), (column,), others)
    if flags[0] is None or options.split_column is not None:
        return GivenSplit(unused=others)
    parts = np.full(table.rows, NO_PART)
    for part, flag in enumerate(flags):
        if flag is not None:
            marked = flag.strict_numbers("") == 1
            flag.refuse(marked & (parts >= 0), "puts a row in a second part of the split. See --split-column none.")
            parts[marked] = part
    return GivenSplit(parts, tuple(filter(None, flags)))


def _split_by_file(by_file: Column, others: tuple[Column, ...], options: DataOptions) -> GivenSplit:
    if (options.split_column or "none").casefold() != "none":
        raise InputError("The split is given as files, so leave out --split-column.")
    if others:
        warn(f"The split is given as files, so it was not read from {some(quote(column.name) for column in others)}.")
    return GivenSplit(_parts(by_file), (by_file,), others)


def _names_parts(column: Column) -> bool:
    """A column with a usual name needs only one `train`, so that a misspelt part is refused and not made a feature."""
    if column.values.type != strings.TEXT or not column.numbers.other.any():
        return False
    if not strings.among(column.text, PART_WORDS[0]).true_count:
        return False
    parts = strings.among(column.text, _PARTS).true_count
    return names.key(column.name) in names.SPLIT or parts == column.filled.sum()


def _parts(column: Column) -> np.ndarray:
    spellings, codes = column.spellings()
    misspelt = [at for at, text in enumerate(spellings) if fold(text) not in _PARTS]
    column.refuse(np.isin(codes, misspelt), "is not train, valid or test. Correct it, or give --split-column none.")
    return np.array([*(_PARTS[fold(text)] for text in spellings), NO_PART])[codes]


def public_splits(parts: np.ndarray | None, y: np.ndarray, keys: pa.Array) -> tuple[Split, ...]:
    """`keys` identify the rows whatever their order. Rows with one key end in one part."""
    if parts is None:
        return ()
    distinct, units = strings.factorise(keys)
    split = complete(parts, y, units, distinct.to_pylist())
    mention_left_out(split, y)
    return (split,)


def followed_column(table: Table, graph: Column | None, options: DataOptions) -> Column | None:
    """The column of `--split time:COLUMN` or `group:COLUMN`. It may be the `graph` id, which `table` lacks."""
    if (by_column := split_column(options.split)) is None:
        return None
    if graph is not None and names.key(graph.name) == names.key(by_column[1]):
        return graph
    if (column := table.get(by_column[1], "--split")) in table.named(*options.target):
        raise InputError(f"--split {options.split} names the target. Choose another column.")
    return column


def following(data: Dataset, column: Column, split: str) -> Dataset:
    if split.startswith("group:"):
        return column_splits.by_group(data, column.categories[1].astype(np.int64), column.name)
    return column_splits.by_time(data, times_of(column), column.name)


def times_of(column: Column) -> np.ndarray:
    are_numbers = kind_of(column) != "date" and column.numbers.other.sum() <= column.filled.sum() / 2
    return column.strict_numbers("") if are_numbers else column.times
