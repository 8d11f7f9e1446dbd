"""Features for a graph that has none: what each node's surroundings look like, and where in the graph it lies."""

import hashlib
from collections.abc import Iterable

import numpy as np
from scipy import sparse

_DEGREE_BINS = np.array([1, 2, 3, 4, 6, 9, 17, 65])
_POSITIONS = 48
_WALK_STEPS = 8


def structural_features(edge_index: np.ndarray, num_nodes: int, names: Iterable[str] | None = None) -> np.ndarray:
    """float32 [nodes, 64]: 16 `role_features`, then 48 of position. The order of the nodes changes nothing.

    Position is a random vector for each node, averaged along short random walks, so that the members of a community
    come to resemble each other. The vector is a hash of the node's name, and so stays the same as the graph grows.
    Without `names` it is a hash of the node's Weisfeiler-Lehman colour.
    """
    adjacency = _adjacency(edge_index, num_nodes)
    keys = _colours(adjacency) if names is None else _hashes(names)
    return np.hstack([role_features(edge_index, num_nodes), _positions(adjacency, keys)])


def identity_features(names: Iterable[str]) -> np.ndarray:
    """float32 [nodes, 65]: a 1, and 64 random signs that are a hash of the node's name.

    They are for predicting links, where a feature made from the edges would give the training links away. The signs of
    two nodes are nearly orthogonal, so the product of their propagated features estimates the paths between them.
    """
    bits = np.unpackbits(_hashes(names).view(np.uint8).reshape(-1, 8), axis=1)
    return np.pad(bits.astype(np.float32) * 2 - 1, ((0, 0), (1, 0)), constant_values=1)


def role_features(edge_index: np.ndarray, num_nodes: int) -> np.ndarray:
    """float32 [nodes, 16] from degrees within three steps. The scales are fixed, so they mean the same on any graph."""
    adjacency = _adjacency(edge_index, num_nodes)
    degree = np.diff(adjacency.indptr)
    size = np.log1p(degree) / 2

    def around(values: np.ndarray) -> np.ndarray:
        return adjacency @ values / np.maximum(degree, 1)

    mean = around(size)
    spread = np.sqrt(np.maximum(around(size**2) - mean**2, 0).round(10))
    extremes = np.zeros((2, num_nodes))
    for extreme, reduction in zip(extremes, (np.minimum, np.maximum), strict=True):
        extreme[degree > 0] = reduction.reduceat(size[adjacency.indices], adjacency.indptr[:-1][degree > 0])
    inflow = np.log1p(adjacency @ (1 / np.maximum(degree, 1)))
    bins = np.eye(len(_DEGREE_BINS) + 1)[np.digitize(degree, _DEGREE_BINS)]
    return np.column_stack([size, mean, spread, *extremes, around(mean), inflow, bins]).astype(np.float32)


def _adjacency(edge_index: np.ndarray, num_nodes: int) -> sparse.csr_array:
    ones = np.ones(edge_index.shape[1], dtype=np.float32)
    return sparse.csr_array((ones, (edge_index[1], edge_index[0])), shape=(num_nodes, num_nodes))


def _positions(adjacency: sparse.csr_array, keys: np.ndarray) -> np.ndarray:
    bits = np.unpackbits(keys.astype("<u8").view(np.uint8).reshape(-1, 8), axis=1)[:, :_POSITIONS]
    vectors = bits.astype(np.float32) * 2 - 1
    closed_degree = np.diff(adjacency.indptr).astype(np.float32)[:, None] + 1
    for _ in range(_WALK_STEPS):
        vectors = (adjacency @ vectors + vectors) / closed_degree
    return vectors / np.maximum(np.sqrt(np.mean(vectors**2, axis=1, keepdims=True)), 1e-3)


def _hashes(names: Iterable[str]) -> np.ndarray:
    digests = (hashlib.blake2b(name.encode(errors="replace"), digest_size=8).digest() for name in names)
    return np.frombuffer(b"".join(digests), dtype="<u8")


def _colours(adjacency: sparse.csr_array) -> np.ndarray:
    """Two rounds of refinement from the degree. Sums wrap around exactly, so their order does not matter."""
    integers = adjacency.astype(np.uint64)
    colours = _mix(np.diff(adjacency.indptr).astype(np.uint64))
    for _ in range(2):
        colours = _mix(_mix(colours) + integers @ colours)
    return colours


def _mix(values: np.ndarray) -> np.ndarray:
    """One step of the SplitMix64 generator."""
    values = values + np.uint64(0x9E3779B97F4A7C15)
    values = (values ^ (values >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ (values >> 27)) * np.uint64(0x94D049BB133111EB)
    return values ^ (values >> 31)
