"""The graph as the measures see it: undirected, and without loops."""

import numpy as np
from scipy import sparse

from unsmooth.errors import InputError
from unsmooth.measures.matrix import Array, as_numpy


def adjacency(edge_index: Array, num_nodes: int, edge_weight: Array | None = None) -> sparse.csr_array:
    """A [nodes, nodes]. Repeated edges count once, or add their weights. Of two directions the heavier one counts."""
    edges = as_numpy(edge_index)
    if edges.ndim != 2 or len(edges) != 2:
        raise InputError(f"edge_index has the shape [2, edges], not {list(edges.shape)}.")
    if (outside := edges[(edges < 0) | (edges >= num_nodes)]).size:
        raise InputError(f"edge_index names node {outside[0]}, but the state has {num_nodes:,} rows.")
    weights = np.ones(edges.shape[1], bool) if edge_weight is None else as_numpy(edge_weight)
    if weights.shape != edges.shape[1:] or not (weights >= 0).all():
        raise InputError(f"edge_weight needs {edges.shape[1]:,} numbers, one per edge, none negative or NaN.")
    keep = edges[0] != edges[1]
    directed = sparse.csr_array((weights[keep], tuple(edges[:, keep])), shape=(num_nodes, num_nodes))
    return directed.maximum(directed.T).astype(np.float64)
