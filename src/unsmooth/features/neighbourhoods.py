"""Means over the neighbours of each node, as sparse matrices."""

import numpy as np
from scipy import sparse


def mean_operator(index: np.ndarray, num_nodes: int, weight: np.ndarray | None = None) -> sparse.csr_array:
    """Row v gives the weighted mean over the sources of the edges into v. It is zero if there are none."""
    source, target = index
    weights = np.ones(len(source), np.float32) if weight is None else weight
    totals = np.bincount(target, weights, num_nodes)
    shares = weights / np.where(totals > 0, totals, 1)[target]
    return sparse.csr_array((shares.astype(np.float32), (target, source)), shape=(num_nodes, num_nodes))


def has_direction(index: np.ndarray, num_nodes: int) -> bool:
    """False if the edges list an undirected graph: each in both directions, or all from the lower or the higher end."""
    source, target = index
    if (source <= target).all() or (source >= target).all():
        return False
    pattern = mean_operator(index, num_nodes) != 0
    return bool((pattern != pattern.T).nnz)


def means_by_hop(operator: sparse.csr_array, values: np.ndarray, hops: list[int]) -> list[np.ndarray]:
    """The means after each of these numbers of hops.

    After the second hop a node keeps half of its own value, or a walk on a grid would reach every other node only.
    """
    means = []
    for hop in range(1, max(hops, default=0) + 1):
        values = operator @ values if hop <= 2 else (operator @ values + values) / 2
        if hop in hops:
            means.append(values)
    return means
