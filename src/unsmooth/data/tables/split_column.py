"""The user's own split: a column of train, valid and test, or three columns of flags."""

import zlib
from collections.abc import Sequence

import numpy as np

from unsmooth.data.dataset import Split
from unsmooth.data.tables import cells, names
from unsmooth.data.tables.column import Column, fold
from unsmooth.data.tables.messages import count
from unsmooth.data.tables.reading import Reading
from unsmooth.data.tables.table import Table
from unsmooth.errors import InputError, warn

_WORDS = (
    ("train", "training", "trn"),
    ("val", "valid", "validation", "validate", "dev"),
    ("test", "testing", "holdout"),
)
_PART = {word: part for part, words in enumerate(_WORDS) for word in words}
_NO_PART = ("none", "unlabelled", "unlabeled", "unused", "predict", "-")


def find(table: Table, reading: Reading) -> tuple[np.ndarray | None, Table]:
    """Each row's part (0, 1, 2, or -1 for none), and the table without the columns that say so."""
    if reading.saved is not None:
        return None, table
    options = reading.options
    free = table.without(*reading.named(table, (*options.target, *options.use, *options.ignore, *options.categorical)))
    found = [column for column in free if _names_parts(column)]
    named = [column for column in found if names.key(column.name) in names.SPLIT]
    if options.split_column is None and len(named or found) > 1:
        raise InputError(f"{table.file} has several columns of train and test. Choose one with --split-column.")
    column = table.choose(options.split_column, "--split-column", *(column.name for column in named or found))
    flags = [free.find(*(word + suffix for word in words for suffix in ("mask", "flag"))) for words in _WORDS]
    for other in (*found, *filter(None, flags)):
        reading.note(other, "unused")
    rest = table.without(column, *found, *flags)
    if column is not None:
        reading.note(column, "split")
        return _parts(column), rest
    if flags[0] is None or options.split_column is not None:
        return None, rest
    parts = np.full(table.rows, -1)
    for part, flag in enumerate(flags):
        if flag is not None:
            reading.note(flag, "split")
            marked = flag.strict_numbers("") == 1
            flag.refuse(marked & (parts >= 0), "puts a row in a second part of the split. See --split-column none.")
            parts[marked] = part
    return parts, rest


def _names_parts(column: Column) -> bool:
    """Under a usual name one train is enough, so that a misspelt part is refused and not made a feature."""
    if column.values.type != cells.TEXT or not column.numbers.other.any():
        return False
    if not cells.among(column.text, _WORDS[0]).true_count:
        return False
    parts = cells.among(column.text, (*_PART, *_NO_PART)).true_count
    return names.key(column.name) in names.SPLIT or parts == column.filled.sum()


def _parts(column: Column) -> np.ndarray:
    spellings, codes = column.spellings()
    parts = np.array([*(_PART.get(fold(text), -1 if fold(text) in _NO_PART else -2) for text in spellings), -1])[codes]
    column.refuse(parts == -2, "is not train, valid or test. Correct it, or give --split-column none.")
    return parts


def splits(parts: np.ndarray | None, y: np.ndarray, keys: Sequence[str]) -> tuple[Split, ...]:
    """`keys` identify the rows whatever their order. Rows with one key end in one part."""
    if parts is None:
        return ()
    labelled = ~np.isnan(y).all(axis=1)
    if unplaced := int((labelled & (parts < 0)).sum()):
        warn(f"The split column leaves out {count(unplaced, 'labelled row')}, which will not be used.")
    parts = np.where(labelled, parts, -1)
    if not (parts == 0).any():
        raise InputError("The split column has no labelled row for training. Correct it, or give --split-column none.")

    distinct, groups = cells.factorise(cells.texts(list(keys)))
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
    """In order of the first target, which stratifies the choice, and then of a hash."""
    target = np.full(len(keys), np.inf)
    np.fmin.at(target, groups, y[:, 0])
    hashes = [zlib.crc32(keys[candidate].encode()) for candidate in candidates]
    return candidates[np.lexsort((hashes, target[candidates]))][min(3, max(len(candidates) - 1, 1)) :: 6]
