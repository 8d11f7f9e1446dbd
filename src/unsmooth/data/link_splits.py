"""Splits of links that follow a value of each edge. A link that several edges give goes with the earliest of them."""

from dataclasses import replace

import numpy as np

from unsmooth.data import column_splits
from unsmooth.data.dataset import Dataset
from unsmooth.data.given_splits import NO_PART, SET_ASIDE, complete, mention_left_out
from unsmooth.data.link_tasks import row_of_each_edge
from unsmooth.data.splits import TRAIN, VAL, merged_groups
from unsmooth.errors import warn


def by_parts(data: Dataset, parts: np.ndarray) -> Dataset:
    """`parts` has the part of each edge, as in `complete`."""
    assert data.links is not None and data.groups is not None
    rows = row_of_each_edge(data)
    ranks = np.where(parts == NO_PART, TRAIN + 0.5, np.where(parts == SET_ASIDE, np.nan, parts))
    first = _earliest(data, ranks)
    if repeated := len(np.unique(rows[(rows >= 0) & (parts >= VAL) & (parts > first[rows])])):
        warn(f"{repeated:,} held-out links are also in an earlier part, in one direction or the other, and stay there.")
    of_links = np.select([np.isnan(first), first == TRAIN + 0.5], [SET_ASIDE, NO_PART], np.nan_to_num(first))
    split = complete(of_links.astype(int), data.y, data.groups, range(data.groups.max() + 1))
    mention_left_out(split, data.y)
    withheld = ~(ranks < VAL)
    return replace(data, public_splits=(split,), links=replace(data.links, withheld=withheld))


def by_time(data: Dataset, times: np.ndarray, column: str) -> Dataset:
    """An edge that is later than every training link is hidden, even if it repeats one of them."""
    assert data.links is not None
    first = _earliest(data, times)
    timed = column_splits.by_time(data, first, column)
    withheld = ~(times <= first[timed.public_splits[0].train].max())
    return replace(timed, links=replace(data.links, withheld=withheld))


def by_group(data: Dataset, groups: np.ndarray, column: str) -> Dataset:
    """`groups` numbers each edge's group, with −1 for none. Groups that share a link are one."""
    rows = row_of_each_edge(data)
    known = (rows >= 0) & (groups >= 0)
    of_links = np.full(len(data.y), -1)
    if known.any():
        of_links[rows[known]] = merged_groups(rows[known], groups[known])
    return column_splits.by_group(data, of_links, column)


def _earliest(data: Dataset, values: np.ndarray) -> np.ndarray:
    """For each link, the least value of the edges between its nodes, in either direction. NaN is unknown."""
    assert data.groups is not None
    rows, least = row_of_each_edge(data), np.full(data.groups.max() + 1, np.nan)
    np.fmin.at(least, data.groups[rows[rows >= 0]], values[rows >= 0])
    return least[data.groups]
