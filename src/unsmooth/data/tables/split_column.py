"""The user's own split: a column of train, valid and test, or three columns of flags."""

import zlib
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from unsmooth.data.dataset import Split
from unsmooth.data.options import DataOptions
from unsmooth.data.tables import names, strings
from unsmooth.data.tables.columns import Column, Table, fold
from unsmooth.data.tables.messages import count
from unsmooth.errors import InputError, warn

_WORDS = (
    ("train", "training", "trn"),
    ("val", "valid", "validation", "validate", "dev"),
    ("test", "testing", "holdout"),
)
_PART = {word: part for part, words in enumerate(_WORDS) for word in words}
_NO_PART = ("none", "unlabelled", "unlabeled", "unused", "predict", "-")


@dataclass(frozen=True, eq=False)
class GivenSplit:
    """The split that a table states.

    Attributes:
        parts: Each row's part: 0 for training, 1 for validation, 2 for test or -1 for none. None if there is no split.
        used: The columns that state it.
        unused: Further columns that look like a split, and so must not become features.
    """

    parts: np.ndarray | None = None
    used: tuple[Column, ...] = ()
    unused: tuple[Column, ...] = ()


def find_split(table: Table, options: DataOptions) -> GivenSplit:
    free = table.without(*table.named(*options.target, *options.use, *options.ignore, *options.categorical))
    found = [column for column in free if _names_parts(column)]
    preferred = [column for column in found if names.key(column.name) in names.SPLIT] or found
    if options.split_column is None and len(preferred) > 1:
        raise InputError(f"{table.file} has several columns of train and test. Choose one with --split-column.")
    column = table.choose(options.split_column, "--split-column", *(column.name for column in preferred))
    flags = [free.find(*(word + suffix for word in words for suffix in ("mask", "flag"))) for words in _WORDS]
    others = tuple(other for other in (*found, *flags) if other is not None and other is not column)
    if column is not None:
        return GivenSplit(_parts(column), (column,), others)
    if flags[0] is None or options.split_column is not None:
        return GivenSplit(unused=others)
    parts = np.full(table.rows, -1)
    for part, flag in enumerate(flags):
        if flag is not None:
            marked = flag.strict_numbers("") == 1
            flag.refuse(marked & (parts >= 0), "puts a row in a second part of the split. See --split-column none.")
            parts[marked] = part
    return GivenSplit(parts, tuple(filter(None, flags)))


def _names_parts(column: Column) -> bool:
    """A column with a usual name needs only one `train`, so that a misspelt part is refused and not made a feature."""
    if column.values.type != strings.TEXT or not column.numbers.other.any():
        return False
    if not strings.among(column.text, _WORDS[0]).true_count:
        return False
    parts = strings.among(column.text, (*_PART, *_NO_PART)).true_count
    return names.key(column.name) in names.SPLIT or parts == column.filled.sum()


def _parts(column: Column) -> np.ndarray:
    spellings, codes = column.spellings()
    parts = np.array([*(_PART.get(fold(text), -1 if fold(text) in _NO_PART else -2) for text in spellings), -1])[codes]
    column.refuse(parts == -2, "is not train, valid or test. Correct it, or give --split-column none.")
    return parts


def public_splits(parts: np.ndarray | None, y: np.ndarray, keys: pa.Array) -> tuple[Split, ...]:
    """`keys` identify the rows whatever their order. Rows with one key end in one part."""
    if parts is None:
        return ()
    labelled = ~np.isnan(y).all(axis=1)
    if unplaced := int((labelled & (parts < 0)).sum()):
        warn(f"The split column leaves out {count(unplaced, 'labelled row')}, which will not be used.")
    parts = np.where(labelled, parts, -1)
    if not (parts == 0).any():
        raise InputError("The split column has no labelled row for training. Correct it, or give --split-column none.")

    distinct, groups = strings.factorise(keys)
    earliest = np.full(len(distinct), 3)
    np.minimum.at(earliest, groups[parts >= 0], parts[parts >= 0])
    if moved := int(((parts >= 0) & (parts != earliest[groups])).sum()):
        warn(
            f"The split column separates copies of a molecule. Moved {count(moved, 'row')} to the earlier copy's part."
        )
    for part, name in ((1, "validation"), (2, "test")):
        if not (earliest == part).any():
            warn(f"The split column has no labelled {name} rows, so every sixth training row became one.")
            earliest[_every_sixth(np.flatnonzero(earliest == 0), distinct.to_pylist(), groups, y)] = part
    parts = np.where(parts >= 0, earliest[groups], -1)
    return (Split(*(np.flatnonzero(parts == part) for part in range(3))),)


def _every_sixth(candidates: np.ndarray, keys: list[str], groups: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Choose every sixth candidate. They are sorted by the first target, to stratify the choice, and then by a hash."""
    target = np.full(len(keys), np.inf)
    np.fmin.at(target, groups, y[:, 0])
    hashes = [zlib.crc32(keys[candidate].encode()) for candidate in candidates]
    return candidates[np.lexsort((hashes, target[candidates]))][min(3, max(len(candidates) - 1, 1)) :: 6]
