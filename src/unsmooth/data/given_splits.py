"""Splits that come with the data. Every source ends in `complete`, so they all treat a lacking part alike."""

import re
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from unsmooth.data.dataset import Dataset, Split
from unsmooth.data.splits import TEST, TRAIN, VAL
from unsmooth.errors import InputError, warn

PARTS = ("train", "val", "test")
PART_WORDS = (
    ("train", "training", "trn"),
    ("val", "valid", "validation", "validate", "dev"),
    ("test", "testing", "holdout"),
)
PART_OF_WORD = {word: part for part, words in enumerate(PART_WORDS) for word in words}
# The names under which an npz file or a PyG object holds a part, such as train_mask, valid_idx and idx_test.
PART_OF_KEY = {
    pattern.format(word): PARTS[part]
    for pattern in ("{}_mask", "{}_masks", "{}_idx", "{}_index", "{}_indices", "{}_ids", "{}_nodes", "idx_{}")
    for word, part in PART_OF_WORD.items()
}
# A row that is in no part may fill a part that the split lacks, unless the user has set it aside.
NO_PART, SET_ASIDE = -1, -2
_FULL_NAMES = ("training", "validation", "test")


def complete(parts: np.ndarray, y: np.ndarray, units: np.ndarray, keys: Sequence[object]) -> Split:
    """Make a split of each row's part, and draw any part that has no labelled row.

    Rows with one number in `units` are copies, and end in one part. `keys` identify the units whatever their order.
    """
    usable = ~np.isnan(y).all(axis=1) & (parts != SET_ASIDE)
    of_unit = np.full(len(keys), NO_PART)
    for deciding in (~usable, usable):  # A copy with a label has the last word, and then the earlier part.
        for part in (TEST, VAL, TRAIN):
            of_unit[units[deciding & (parts == part)]] = part
    of_unit[np.setdiff1d(units, units[usable])] = NO_PART
    if moved := np.count_nonzero(usable & (parts != of_unit[units])):
        warn(f"The given split separates copies of a molecule. Moved {moved:,} of them to another copy's part.")

    spare = np.unique(units[usable & (of_unit[units] == NO_PART)])
    if not (of_unit == TRAIN).any():
        of_unit[spare], spare = TRAIN, spare[:0]
    lacking = [part for part in (VAL, TEST) if not (of_unit == part).any()]
    use_spare = len(spare) >= len(lacking) * max(np.count_nonzero(of_unit == TRAIN) / 6, 1)
    for turn, part in enumerate(lacking):
        candidates = _stratified_order(spare if use_spare else np.flatnonzero(of_unit == TRAIN), y, units, keys)
        first, step = (turn, len(lacking)) if use_spare else (min(3, max(len(candidates) - 1, 1)), 6)
        of_unit[candidates[first::step]] = part
        drawn = "they were drawn from the rows in no part" if use_spare else "every sixth training row became one"
        warn(f"The given split has no labelled {_FULL_NAMES[part]} rows, so {drawn}.")

    rows = [np.flatnonzero(usable & (of_unit[units] == part)) for part in (TRAIN, VAL, TEST)]
    if empty := [name for name, members in zip(_FULL_NAMES, rows, strict=True) if not len(members)]:
        raise InputError(f"The given split leaves no labelled row for {empty[0]}. Correct it, or leave it out.")
    return Split(*rows)


def _stratified_order(candidates: np.ndarray, y: np.ndarray, units: np.ndarray, keys: Sequence[object]) -> np.ndarray:
    """Sort units by their first target and then by a hash of their key, so that every nth is a fair sample."""
    target = np.full(len(keys), np.inf)
    np.fmin.at(target, units, y[:, 0])
    hashes = [zlib.crc32(str(keys[candidate]).encode()) for candidate in candidates]
    return candidates[np.lexsort((hashes, target[candidates]))]


def mention_left_out(split: Split, y: np.ndarray) -> None:
    if left_out := np.count_nonzero(~np.isnan(y).all(axis=1)) - len(split.train) - len(split.val) - len(split.test):
        warn(f"The given split leaves out {left_out:,} of the labelled rows, which will not be used.")


def named_masks(held: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Pick the parts of a split from named arrays. If a part has several names, its mask wins."""
    found = [key for key in reversed(PART_OF_KEY) if key in held]
    return {PART_OF_KEY[key]: held[key].T if key.endswith("masks") else held[key] for key in found}


def from_masks(given: Mapping[str, np.ndarray], y: np.ndarray) -> tuple[Split, ...]:
    """`given` has, for any of `PARTS`, bool [rows] or [rows, splits], or the indices of the rows."""
    masks = {part: as_mask(f"{part}_mask", mask, len(y)) for part, mask in given.items()}
    count = max((mask.shape[1] for mask in masks.values()), default=0)
    if any(mask.shape[1] not in (1, count) for mask in masks.values()):
        raise InputError("its masks do not hold the same number of splits.")
    labelled = ~np.isnan(y).all(axis=1)
    splits = [{part: mask[:, at % mask.shape[1]] & labelled for part, mask in masks.items()} for at in range(count)]
    return tuple(complete(_parts(split), y, np.arange(len(y)), range(len(y))) for split in splits)


def as_mask(what: str, mask: np.ndarray, rows: int) -> np.ndarray:
    """bool [rows, splits]"""
    is_column = mask.ndim in (1, 2) and len(mask) == rows and mask.size > 0
    if is_column and mask.dtype.kind in "biuf" and np.isin(mask, (0, 1)).all():
        return mask.reshape(rows, -1).astype(bool)
    is_list = mask.ndim == 1 or mask.shape[1:] == (1,)
    if is_list and (not mask.size or (mask.dtype.kind in "iu" and mask.min() >= 0 and mask.max() < rows)):
        return np.isin(np.arange(rows), mask)[:, None]
    raise InputError(
        f"{what} is {mask.dtype} {list(mask.shape)}, and must be true or false for each of {rows:,} rows, "
        f"or list rows from 0 to {rows - 1:,}."
    )


def _parts(masks: Mapping[str, np.ndarray]) -> np.ndarray:
    uses = np.sum(list(masks.values()), axis=0)
    if uses.max() > 1:
        raise InputError(f"row {uses.argmax()} is in more than one of the training, validation and test parts.")
    return np.select(list(masks.values()), [PARTS.index(part) for part in masks], NO_PART)


def part_named(key: object) -> str | None:
    """The part that a key of a dictionary stands for."""
    name = re.sub(r"\W+", "_", str(key).casefold())
    return PART_OF_KEY.get(name) or PART_OF_KEY.get(f"{name}_mask")


def with_dictionary(data: Dataset, given: Mapping[Any, Any], source: Any) -> Dataset:
    """Give the data the split of a dictionary such as `{"train": rows, "valid": rows, "test": rows}`."""
    masks = {}
    for key, members in given.items():
        if (part := part_named(key)) is None or part in masks:
            raise InputError(f"split= takes the keys train, val and test, each once, and was given {key!r}.")
        masks[part] = _members(data, f"split[{key!r}]", _plain(members, source))
    if not masks:
        raise InputError("split= is an empty dictionary. Give it the keys train, val and test.")
    try:
        parts = _parts(masks)
    except InputError as error:
        raise InputError(f"Cannot use split=: {error}") from None
    keys, units = np.unique(_keys(data), return_inverse=True)
    split = complete(parts, data.y, units, keys.tolist())
    mention_left_out(split, data.y)
    return replace(data, public_splits=(split,))


def _keys(data: Dataset) -> np.ndarray:
    """What identifies each row, as the table reader has it: a canonical SMILES, an id, or else the row's number."""
    if data.smiles is not None:
        from unsmooth.features.molecules import featurise  # Only molecules need RDKit.

        return np.array(featurise(data.smiles).smiles, dtype=object)
    keys = np.arange(len(data.y)).astype(object)
    if data.listing is not None:
        kept = data.listing.rows >= 0
        keys[data.listing.rows[kept]] = data.listing.ids[kept]
    return keys


def _plain(members: Any, source: Any) -> np.ndarray:
    """An array of what may be a list, a set, a tensor, a PyTorch `Subset`, or a part of a DataFrame's index."""
    if hasattr(members, "get_indexer") and hasattr(source, "iloc") and source.index.is_unique:
        return source.index.get_indexer(members)
    members = members.indices if hasattr(members, "dataset") else members
    members = members.tolist() if hasattr(members, "tolist") else members
    return np.array(list(members) if isinstance(members, set | frozenset) else members)


def _members(data: Dataset, what: str, members: np.ndarray) -> np.ndarray:
    """bool [rows]. Where the rows have ids, the members are ids. Otherwise they are positions, or a mask."""
    listing = data.listing
    rows = np.arange(len(data.y)) if listing is None else listing.rows
    is_mask = members.dtype.kind == "b" or (len(members) == len(rows) and np.isin(members, (0, 1)).all())
    if listing is not None and not is_mask:
        texts, known = members.astype(str).ravel().tolist(), set(listing.ids.tolist())
        are_ids = members.dtype.kind not in "iu" or any(name.isdecimal() for name in known)
        if are_ids and (absent := [text for text in texts if text not in known]):
            raise InputError(f"{what} names {absent[0]!r}, which is no id of {data.name}. Give ids, or a mask.")
        if are_ids:
            wanted = set(texts)
            members = np.array([name in wanted for name in listing.ids])
    mask = as_mask(what, members, len(rows))
    if mask.shape[1] > 1:
        raise InputError(f"{what} holds {mask.shape[1]} splits. Give one.")
    return np.isin(np.arange(len(data.y)), rows[mask[:, 0]])
