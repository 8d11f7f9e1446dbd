"""The graph with shortcuts: every node is also joined to each node within a few hops of it."""

from collections import deque
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from unsmooth.data.edges import Edges
from unsmooth.measures.adjacency import adjacency

MOST_GROWTH = 16  # The shortcuts may multiply the number of edges by this, which bounds the time to train.
MOST_EDGES = 2**24  # This bounds the memory.
_PRODUCTS_AT_A_TIME = 2**22


class Shortcuts(NamedTuple):
    """`edges` join all nodes up to `span` hops apart, so `depth / span` layers on them reach as far as `depth` did."""

    span: int
    edges: Edges


def shortcuts(edges: Edges, depth: int) -> list[Shortcuts]:
    """The shortcuts of the two longest spans that divide the depth and are not too many, the longest first.

    The longest leave the fewest layers. If that is one layer, only the next can learn a signal that is not linear.
    """
    neighbours = adjacency(edges.index, edges.num_nodes).astype(bool)
    one_hop = neighbours + sparse.eye_array(edges.num_nodes, dtype=bool, format="csr")
    reached, longest = one_hop, deque[tuple[int, sparse.csr_array]](maxlen=2)
    for span in range(2, depth + 1):
        reached = _bounded_product(reached, one_hop, min(MOST_GROWTH * one_hop.nnz, MOST_EDGES))
        if reached is None or reached.nnz == one_hop.nnz:
            break
        if depth % span == 0:
            longest.appendleft((span, reached != one_hop))
    return [Shortcuts(span, _extended(edges, np.stack(added.nonzero()))) for span, added in longest]


def _bounded_product(left: sparse.csr_array, right: sparse.csr_array, most: int) -> sparse.csr_array | None:
    """The product, or None as soon as it has more than `most` entries. It is computed a few rows at a time."""
    block_of_row = np.cumsum(left @ np.diff(right.indptr).astype(np.int64)) // _PRODUCTS_AT_A_TIME
    blocks, entries = [], 0
    for rows in np.split(np.arange(left.shape[0]), np.flatnonzero(np.diff(block_of_row)) + 1):
        blocks.append(left[rows] @ right)
        entries += blocks[-1].nnz
        if entries > most:
            return None
    return sparse.vstack(blocks, format="csr")


def _extended(edges: Edges, added: np.ndarray) -> Edges:
    """A new edge has the mean weight, attributes of zero and, among typed edges, a type of its own."""
    count = added.shape[1]
    extended = replace(edges, index=np.hstack([edges.index, added]))
    if edges.weight is not None:
        extended = replace(extended, weight=np.pad(edges.weight, (0, count), constant_values=edges.weight.mean()))
    if edges.attr is not None:
        extended = replace(extended, attr=np.pad(edges.attr, ((0, count), (0, 0))))
    if edges.type is not None:
        types = np.pad(edges.type, (0, count), constant_values=len(edges.type_names))
        extended = replace(extended, type=types, type_names=(*edges.type_names, "shortcut"))
    return extended
