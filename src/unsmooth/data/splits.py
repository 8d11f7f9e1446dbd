"""Which labelled rows train, validate and test.

Every drawn split deals out units, not rows. A unit is a group of rows that must stay together, or else a single row.
"""

import math
import re
from functools import lru_cache

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from unsmooth.data.dataset import Dataset, Split
from unsmooth.errors import InputError, unknown, warn

TRAIN, VAL, TEST = range(3)
_NAMED = ("public", "stratified", "scaffold")
_BY_COLUMN = ("time", "group")
_SCAFFOLD_SHARES = (0.8, 0.1, 0.1)
_INNER_FOLDS = 10


def parse_split(text: str) -> str:
    """One spelling for each split, so that `60/20/20` and `0.6, 0.2, 0.2` are the same run."""
    if not isinstance(text, str):
        raise InputError(f"--split takes text, such as 'public' or '0.6/0.2/0.2', not {text!r}.")
    spec = text.strip().casefold()
    if spec in _NAMED:
        return spec
    if by_column := split_column(text):
        return ":".join(by_column)
    if spec.rstrip(": ") in _BY_COLUMN:
        raise InputError(f"--split {text} needs a column, as in time:date or group:patient.")
    if folds := re.fullmatch(r"(\d{1,9})[-_ ]*folds?", spec):
        if int(folds[1]) < 2:
            raise InputError(f"--split {text}: cross-validation needs 2 folds or more, as in 10-fold.")
        return f"{int(folds[1])}-fold"
    if re.match(r"[-(\[.,\d]", spec):
        return "/".join(f"{share:.6g}" for share in _parse_shares(text))
    raise unknown("split", text, (*_NAMED, "0.6/0.2/0.2", "10-fold", "time:COLUMN", "group:COLUMN"))


def split_column(spec: str | None) -> tuple[str, str] | None:
    """The two halves of `time:COLUMN` or `group:COLUMN`, and None for any other split."""
    kind, _, column = (part.strip() for part in (spec or "").partition(":"))
    return (kind.casefold(), column) if kind.casefold() in _BY_COLUMN and column else None


def split_name(data: Dataset) -> str:
    """The split of `data` as a user would type it. Refuses one that this kind of data cannot have."""
    if data.split is None:
        return "public" if data.public_splits else "stratified"
    spec = parse_split(data.split)
    if spec == "public" and not data.public_splits:
        raise InputError(f"{data.name} has no public split. Leave --split out, or give shares such as 0.6/0.2/0.2.")
    if spec == "scaffold" and data.smiles is None:
        raise InputError(f"--split scaffold needs molecules, and {data.name} has none. Give shares such as 80/10/10.")
    return spec


def make_split(data: Dataset, seed: int) -> Split:
    """The split that `data.split` names. No part is empty, and the same seed gives the same split."""
    spec = split_name(data)
    is_held_out = data.links is not None and data.links.visible is not None
    if spec == "public" or spec.startswith("time:") or is_held_out:  # These were made before.
        return data.public_splits[seed % len(data.public_splits)]
    rows = data.labelled
    units = _units(data, rows, by_scaffold=spec == "scaffold")
    sizes, rng = np.bincount(units), _generator(seed)
    _require_enough(data, spec, len(rows), len(sizes))
    if spec == "stratified":
        parts = _stratified(sizes, _classes(data, rows, units), data.task.level.split_shares, rng)
    elif spec == "scaffold":
        parts = cut(sizes, _large_first(sizes, _SCAFFOLD_SHARES[TEST] / 2, rng), _SCAFFOLD_SHARES)
    elif spec.startswith("group:"):
        shares = data.task.level.split_shares
        parts = cut(sizes, _large_first(sizes, 2 * shares[TEST], rng), shares)
    elif spec.endswith("-fold"):
        parts = _fold(_classes(data, rows, units), int(spec.removesuffix("-fold")), seed)
    else:
        parts = cut(sizes, rng.permutation(len(sizes)), _parse_shares(spec))
    train, val, test = (rows[parts[units] == part] for part in (TRAIN, VAL, TEST))
    if not (len(val) and len(test)):
        raise InputError(
            f"{data.name} has too few labels of each class to split: 3 of one class would be enough. "
            "If the target is a measurement, give --task regression."
        )
    return Split(train, val, test)


def mention_rare_classes(data: Dataset) -> None:
    """Warn of a class that has one member, and of one that a split leaves out of training."""
    if data.task.target.kind != "classification":
        return
    names, labels = np.array(data.task.target.classes, dtype=object), data.y[:, 0]

    def members(rows: np.ndarray) -> np.ndarray:
        return np.bincount(labels[rows].astype(np.int64), minlength=len(names))

    def listed(which: np.ndarray) -> str:
        return ", ".join(map(repr, names[which][:10])) + (", ..." if which.sum() > 10 else "")

    row = data.task.level.name
    if (single := members(data.labelled) == 1).any():
        warn(f"These classes have one labelled {row}, too few to learn and to test them: {listed(single)}.")
    spec = split_name(data)
    try:
        splits = data.public_splits if spec == "public" else [make_split(data, 0)]
    except InputError:  # Data that cannot be split can still be inspected.
        return
    if (untrained := np.any([members(split.train) == 0 for split in splits], axis=0) & ~single).any():
        which = (
            f"The split {spec}" if spec == "public" or spec.startswith("time:") else f"With seed 0, the split {spec}"
        )
        warn(f"{which} has no training {row} of these classes, so a model cannot learn them: {listed(untrained)}.")


def _parse_shares(text: str) -> tuple[float, ...]:
    body = text.strip().strip("()[]").replace("%", " ").strip()
    for separator in (r"[/:;]", r"(?<![eE])-", r"\s*,\s+", r"\s+", ","):
        if len(words := re.split(separator, body)) == 3:
            break
    try:
        train, val, test = shares = [float(word.replace(",", ".")) for word in words]
    except ValueError:
        raise InputError(
            f"--split {text}: give three shares, for training, validation and test, as in 0.6/0.2/0.2 or 60/20/20."
        ) from None
    if not all(share > 0 for share in shares):
        raise InputError(f"--split {text}: training, validation and test each need a share above 0.")
    total = train + val + test
    if not any(abs(total - whole) <= 0.0101 * whole for whole in (1, 10, 100)):  # 33/33/33 is close enough.
        raise InputError(f"--split {text}: the shares add up to {total:g}, and must add up to 1 or 100.")
    return tuple(share / total for share in shares)


def _require_enough(data: Dataset, spec: str, rows: int, units: int) -> None:
    drawn = "" if split_column(spec) else spec
    rows_needed = math.ceil(1 / min(_parse_shares(spec)) - 1e-3) if "/" in drawn else 0
    units_needed = max(int(spec.removesuffix("-fold")), 4) if drawn.endswith("-fold") else 3
    if rows < (needed := max(rows_needed, units_needed)):
        if data.links is not None:
            raise InputError(f"{data.name} has {rows:,} links, and the split {spec} needs at least {needed:,}.")
        raise InputError(
            f"{data.name} has {rows:,} labelled {data.task.level.name}s, and the split {spec} needs at least "
            f"{needed:,}. Label more, or choose another --split."
        )
    if units < units_needed:
        what = "scaffolds" if spec == "scaffold" else "groups that must each stay in one part"
        raise InputError(
            f"The labelled {data.task.level.name}s of {data.name} fall into {units:,} {what}, "
            f"and the split {spec} needs at least {units_needed:,}. Add data, or choose another --split."
        )


def _generator(seed: int, stream: int = 0) -> np.random.Generator:
    return np.random.default_rng([seed % 2**64, stream])


def _units(data: Dataset, rows: np.ndarray, by_scaffold: bool) -> np.ndarray:
    """The unit of each of `rows`, numbered from 0 without gaps."""
    units = np.arange(len(rows)) if data.groups is None else np.unique(data.groups[rows], return_inverse=True)[1]
    if not (by_scaffold and data.smiles and len(rows)):
        return units
    return merged_groups(units, _scaffold_numbers(data.smiles)[rows])


def merged_groups(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Number the smallest groups of rows that keep the groups of both numberings whole, from 0 without gaps."""
    second = first.max() + 1 + second
    links = sparse.coo_array((np.ones(len(first)), (first, second)), shape=(second.max() + 1,) * 2)
    return np.unique(connected_components(links, directed=False)[1][first], return_inverse=True)[1]


@lru_cache(maxsize=1)  # A sweep asks again for every seed.
def _scaffold_numbers(smiles: tuple[str, ...]) -> np.ndarray:
    from unsmooth.features.molecules import scaffold

    numbers: dict[str, int] = {}
    return np.array([numbers.setdefault(scaffold(molecule), len(numbers)) for molecule in smiles])


def _classes(data: Dataset, rows: np.ndarray, units: np.ndarray) -> np.ndarray:
    """The class of each unit: the highest among its rows. All units are alike where there are no classes."""
    classes = np.zeros(units.max() + 1, np.int64)
    if data.task.target.kind == "classification":
        np.maximum.at(classes, units, data.y[rows, 0].astype(np.int64))
    return classes


def _shuffled_by_class(classes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    order = rng.permutation(len(classes))
    return order[np.argsort(classes[order], kind="stable")]


def _large_first(sizes: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """A random order, except that units with more than this share of the rows come first, and so go to training."""
    large = sizes > max(sizes.sum() * share, 1)
    return _shuffled_by_class(np.where(large, -sizes, 0), rng)


def cut(sizes: np.ndarray, order: np.ndarray, shares: tuple[float, ...]) -> np.ndarray:
    """The part of each of three or more units, when they are laid out in `order` and cut nearest to the shares."""
    middles = np.cumsum(sizes[order]) - sizes[order] / 2
    first, second = np.searchsorted(middles, np.cumsum(shares[:2]) * sizes.sum())
    first = np.clip(first, 1, len(order) - 2)
    second = np.clip(second, first + 1, len(order) - 1)
    parts = np.full(len(order), TRAIN)
    parts[order[first:second]], parts[order[second:]] = VAL, TEST
    return parts


def _stratified(
    sizes: np.ndarray, classes: np.ndarray, shares: tuple[float, ...], rng: np.random.Generator
) -> np.ndarray:
    """Each class is cut by itself. A class of one trains, and classes of two take turns to validate and to test."""
    order = _shuffled_by_class(classes, rng)
    parts, pairs = np.full(len(sizes), TRAIN), 0
    for members in np.split(order, np.flatnonzero(np.diff(classes[order])) + 1):
        if len(members) > 2:
            parts[members] = cut(sizes[members], np.arange(len(members)), shares)
        elif len(members) == 2:
            parts[members[1]] = (VAL, TEST)[pairs % 2]
            pairs += 1
    return parts


def _fold(classes: np.ndarray, folds: int, seed: int) -> np.ndarray:
    """Units are dealt like cards, class by class, so that the folds match in size and in classes."""
    repeat, fold = divmod(seed, folds)
    parts = np.full(len(classes), TRAIN)
    parts[_shuffled_by_class(classes, _generator(repeat))[fold::folds]] = TEST
    rest, rng = np.flatnonzero(parts == TRAIN), _generator(seed, stream=1)
    start = rng.integers(min(_INNER_FOLDS, len(rest)))
    parts[rest[_shuffled_by_class(classes[rest], rng)[start::_INNER_FOLDS]]] = VAL
    return parts
