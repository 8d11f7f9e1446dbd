"""Edges as every model here wants them: undirected, unique and without loops."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, kw_only=True, eq=False)
class Edges:
    """Each pair in both directions, sorted by source and then target.

    Attributes:
        edge_index: int64 [2, edges].
        weight: float32 [edges], the mean over the rows that list the pair.
        attr: float32 [edges, edge features], likewise.
        loops: How many rows joined a node to itself, and were dropped.
        repeats: How many rows listed a pair again, in either direction, and were merged.
    """

    edge_index: np.ndarray
    weight: np.ndarray | None
    attr: np.ndarray | None
    loops: int
    repeats: int


def undirected(
    source: np.ndarray,
    target: np.ndarray,
    num_nodes: int,
    weight: np.ndarray | None = None,
    attr: np.ndarray | None = None,
) -> Edges:
    """The result does not depend on the order or the direction in which the edges are listed."""
    source, target = np.asarray(source, dtype=np.int64), np.asarray(target, dtype=np.int64)
    kept = source != target
    source, target = source[kept], target[kept]
    keys = np.concatenate([source * num_nodes + target, target * num_nodes + source])
    listed = len(source)
    del source, target

    rows = np.empty(0, dtype=np.int64)
    if weight is not None or attr is not None:
        rows = np.tile(np.flatnonzero(kept), 2)[np.argsort(keys)]
    keys.sort()
    first = np.ones(len(keys), dtype=bool)
    first[1:] = keys[1:] != keys[:-1]
    keys = keys[first]

    edge_index = np.empty((2, len(keys)), dtype=np.int64)
    np.divmod(keys, max(num_nodes, 1), out=(edge_index[0], edge_index[1]))
    return Edges(
        edge_index=edge_index,
        weight=None if weight is None else _mean_of_runs(np.asarray(weight)[rows], first),
        attr=None if attr is None else _mean_of_runs(np.asarray(attr)[rows], first),
        loops=len(kept) - listed,
        repeats=listed - len(keys) // 2,
    )


def _mean_of_runs(values: np.ndarray, first: np.ndarray) -> np.ndarray:
    if first.all():
        return values.astype(np.float32)
    starts = np.flatnonzero(first)
    sums = np.add.reduceat(values, starts, axis=0, dtype=np.float64)
    return (sums.T / np.diff(starts, append=len(first))).T.astype(np.float32)
