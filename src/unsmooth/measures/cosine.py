"""Cosine distances: MAD and MADGap (Chen et al. 2020).

Unlike the paper, the means are over pairs and keep zero distances, so that a collapsed state measures 0.
Two zero rows are at distance 0 from each other, and at distance 1 from any other row.
"""

import math

import numpy as np

from unsmooth.errors import InputError
from unsmooth.measures.adjacency import adjacency
from unsmooth.measures.matrix import Array, as_numpy, centred, divided, measure, sample

MOST_PAIRS = 2**23
FEWEST_SOURCES = 16
TILE = 2**19


@measure
def mad(h: np.ndarray) -> float:
    """The mean of 1 − cos(h_i, h_j) over all i ≠ j. Exact at any size: it is the variance of the unit rows."""
    return np.square(centred(_unit_rows(h))).sum() / max(len(h) - 1, 1)


@measure
def mad_gap(h: np.ndarray, edge_index: Array, batch: Array | None = None, *, near: int = 3, far: int = 8) -> float:
    """The mean cosine distance of pairs `far` or more hops apart, less that of pairs within `near` hops.

    Nodes with no path between them are far, but pairs across the graphs of a `batch` are left out. NaN without a pair
    of each kind. Sampled above 2,896 nodes.
    """
    return HopPairs(edge_index, len(h), batch, near=near, far=far).gap(h)


class HopPairs:
    """The near and the far pairs of a graph, found once for all its states."""

    def __init__(
        self, edge_index: Array, num_nodes: int, batch: Array | None = None, *, near: int = 3, far: int = 8
    ) -> None:
        if not 1 <= near < far:
            raise InputError(f"MADGap needs 1 <= near < far, not near={near} and far={far}.")
        graph = np.zeros(num_nodes, np.int64) if batch is None else as_numpy(batch)
        if graph.shape != (num_nodes,):
            raise InputError(f"batch needs one entry for each of the {num_nodes:,} nodes, not {list(graph.shape)}.")
        graph = np.unique(graph, return_inverse=True)[1]
        graphs = graph.max() + 1
        self.nodes = np.flatnonzero(
            np.isin(graph, sample(graphs, max(graphs * math.isqrt(MOST_PAIRS) // num_nodes, 1)))
        )
        self.sources = self.nodes[sample(len(self.nodes), max(MOST_PAIRS // len(self.nodes), FEWEST_SOURCES))]

        neighbours = adjacency(edge_index, num_nodes)[self.nodes][:, self.nodes].astype(bool)
        itself = reached = self.nodes[:, None] == self.sources
        for hops in range(1, far):
            reached = reached | neighbours @ reached
            if hops == near:
                self.near = reached & ~itself
        self.far = ~reached & (graph[self.nodes, None] == graph[self.sources])
        self.counts = np.count_nonzero(self.near), np.count_nonzero(self.far)

    def gap(self, h: np.ndarray) -> float:
        near_count, far_count = self.counts
        if not near_count or not far_count:
            return math.nan
        targets, sources = _unit_rows(h[self.nodes]), _unit_rows(h[self.sources])
        step, gap = max(TILE // len(sources), 1), 0.0
        for start in range(0, len(targets), step):
            rows = slice(start, start + step)
            cosines = targets[rows] @ sources.T
            gap += np.einsum("ij,ij", cosines, self.near[rows]) / near_count
            gap -= np.einsum("ij,ij", cosines, self.far[rows]) / far_count
        return gap


def _unit_rows(h: np.ndarray) -> np.ndarray:
    """One more column gives the zero rows a direction of their own."""
    norms = np.linalg.norm(h, axis=1, keepdims=True)
    return np.hstack([divided(h, norms), norms == 0])
