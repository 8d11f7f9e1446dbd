"""Splits that follow a column: `time:COLUMN`, in which the oldest rows train, and `group:COLUMN`."""

from dataclasses import replace

import numpy as np

from unsmooth.data.dataset import Dataset, Split
from unsmooth.data.splits import TEST, TRAIN, VAL, cut, merged_groups
from unsmooth.errors import InputError, warn


def by_time(data: Dataset, times: np.ndarray, column: str) -> Dataset:
    """Rows of one time share a part, and copies of a molecule have the time of the first. NaN is an unknown time."""
    times = times.astype(np.float64)
    if data.groups is not None:
        earliest = np.full(data.groups.max() + 1, np.nan)
        np.fmin.at(earliest, data.groups, times)
        times = earliest[data.groups]
    rows = data.labelled[~np.isnan(times[data.labelled])]
    if undated := len(data.labelled) - len(rows):
        warn(f"{column!r} gives no time for {undated:,} of the labelled rows, which will not be used.")
    _, moments, sizes = np.unique(times[rows], return_inverse=True, return_counts=True)
    if len(sizes) < 3:
        raise InputError(
            f"--split time:{column} needs 3 different times among the labelled rows, and there are {len(sizes)}."
        )
    parts = cut(sizes, np.arange(len(sizes)), data.task.level.split_shares)[moments]
    return replace(data, public_splits=(Split(*(rows[parts == part] for part in (TRAIN, VAL, TEST))),))


def by_group(data: Dataset, groups: np.ndarray, column: str) -> Dataset:
    """`groups` numbers each row's group, with -1 for a row that has none."""
    if alone := np.count_nonzero(groups[data.labelled] < 0):
        warn(f"{column!r} gives no group for {alone:,} of the labelled rows, so each of them is a group of its own.")
    rows = np.arange(len(groups))
    groups = np.where(groups < 0, groups.max() + 1 + rows, groups)
    return replace(data, groups=merged_groups(rows if data.groups is None else data.groups, groups))


def checked_array(data: Dataset, kind: str, column: str, values: np.ndarray | None) -> np.ndarray:
    """The times or the groups in a member of an npz file or an attribute of a PyG object. Links have them by edge."""
    rows, row = (len(data.y), data.task.level.name) if data.links is None else (len(data.edges), "edge")
    option = f"--split {kind}:{column}"
    if values is None:
        raise InputError(f"{option}: {data.name} has no array called {column!r}.")
    if values.shape not in ((rows,), (rows, 1)) or values.dtype.kind not in "biufUSM":
        raise InputError(
            f"{option} needs one value for each of the {rows:,} {row}s, "
            f"and {column!r} is {values.dtype} {list(values.shape)}."
        )
    if kind == "time" and values.dtype.kind in "US":
        raise InputError(f"{option} needs numbers or NumPy dates, and {column!r} holds text.")
    values = values.ravel()
    ranks = np.unique(values, return_inverse=True)[1]
    unknown = values != values  # NaN and NaT.
    return np.where(unknown, np.nan if kind == "time" else -1, ranks)
