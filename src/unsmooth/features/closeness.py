"""How close two nodes are in a graph, by measures that take time and memory linear in the edges and the pairs.

`adjacency` is symmetric and holds ones, and `pairs` is [2, pairs].
"""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, dijkstra

from unsmooth.links import blocks, row_products

_WALK_ENTRIES = 400  # A walk's distribution keeps at most so many nodes.
_PAIRS_AT_A_TIME = 8192
_EIGENVECTORS, _ITERATIONS, _LANDMARKS = 32, 8, 16


def adjacency_of(index: np.ndarray, num_nodes: int) -> sparse.csr_array:
    """Row i has a 1 for the target of each edge from i."""
    return sparse.csr_array((np.ones(index.shape[1], bool), tuple(index)), (num_nodes,) * 2).astype(np.float32)


def degrees(adjacency: sparse.csr_array) -> np.ndarray:
    return np.diff(adjacency.indptr).astype(np.float32)


def dots(left: sparse.csr_array, right: sparse.csr_array, pairs: np.ndarray) -> np.ndarray:
    """For each pair (i, j), the dot product of row i of `left` with row j of `right`."""
    return row_products(left, right, pairs).sum(1)


def overlap(adjacency: sparse.csr_array, pairs: np.ndarray, weights: np.ndarray, hops: int) -> np.ndarray:
    """The sum over the paths of 2 or 3 `hops` between each pair, of the product of the inner nodes' weights."""
    weighted = sparse.csr_array(adjacency * weights)
    if hops == 2:
        return dots(weighted, adjacency, pairs)
    found, order = np.zeros(pairs.shape[1]), np.argsort(pairs[0], kind="stable")
    reach = np.minimum(adjacency @ degrees(adjacency), adjacency.shape[0])
    is_new_source = np.diff(pairs[0, order], prepend=-1) > 0
    for block in blocks(reach[pairs[0, order]] * is_new_source):
        sources, row = np.unique(pairs[0, order[block]], return_inverse=True)
        found[order[block]] = dots(weighted[sources] @ adjacency, weighted, np.stack([row, pairs[1, order[block]]]))
    return found


def random_walks(adjacency: sparse.csr_array, starts: np.ndarray, steps: int, entries: int) -> list[sparse.csr_array]:
    """[starts, nodes] for each step: where a random walk is. The first step is exact.

    As in Andersen, Chung and Lang (2006), a node passes its share on only if each neighbour gets 1 / `entries` or more.
    """
    per_edge = 1 / np.maximum(degrees(adjacency), 1)
    walks = [sparse.csr_array(adjacency[starts] * per_edge[starts, None])]
    for _ in range(steps - 1):
        shares = walks[-1].copy()
        shares.data *= per_edge[shares.indices]
        shares.data[shares.data < 1 / entries] = 0
        shares.eliminate_zeros()
        walks.append(shares @ adjacency)
    return walks


def walk_meetings(adjacency: sparse.csr_array, pairs: np.ndarray) -> np.ndarray:
    """[pairs, 7]: how likely it is that walks from the two nodes meet, for walks of several lengths."""
    parts = np.split(pairs, range(_PAIRS_AT_A_TIME, pairs.shape[1], _PAIRS_AT_A_TIME), axis=1)
    return np.vstack([_walk_meetings(adjacency, part) for part in parts])


def _walk_meetings(adjacency: sparse.csr_array, pairs: np.ndarray) -> np.ndarray:
    nodes, rows = np.unique(pairs, return_inverse=True)
    scale = 1 / np.sqrt(np.maximum(degrees(adjacency), 1))  # With it, the two directions of a walk weigh the same.
    walks = [sparse.csr_array(walk * scale) for walk in random_walks(adjacency, nodes, 6, _WALK_ENTRIES)]
    rows = rows.reshape(pairs.shape)
    columns = [dots(walks[0], walks[1], rows) + dots(walks[1], walks[0], rows)]
    near = walks[0] + walks[1] + walks[2]
    for visits in (walks[1], near, near + walks[3] + walks[4] + walks[5]):
        meetings, lengths = dots(visits, visits, rows), np.sqrt((visits * visits).sum(1))
        columns += meetings, meetings / np.maximum(lengths[rows].prod(0), 1e-12)
    return np.column_stack(columns)


def spectral_closeness(adjacency: sparse.csr_array, pairs: np.ndarray) -> np.ndarray:
    """[pairs, 6]: paths of 2 and of 3 hops in low-rank versions of the graph. They serve where walks thin out at once.

    The degrees are raised by their mean, or the leading eigenvectors would each lie on one small component.
    """
    degree, (source, target) = degrees(adjacency), pairs
    scale = sparse.diags_array(1 / np.sqrt(degree + degree.mean() + 1e-6))
    matrix = scale @ adjacency @ scale
    vectors = np.random.default_rng(0).standard_normal((len(degree), min(_EIGENVECTORS, len(degree))), np.float32)
    for _ in range(_ITERATIONS // 2):
        vectors = np.linalg.qr(matrix @ (matrix @ vectors))[0]
    values, rotation = np.linalg.eigh(vectors.T @ (matrix @ vectors))
    order = np.argsort(-abs(values))
    columns: list[np.ndarray] = []
    for rank in (_EIGENVECTORS // 4, _EIGENVECTORS):
        kept = values[order[:rank]]
        points = vectors @ rotation[:, order[:rank]] * kept
        products, lengths = points[source] * points[target], np.linalg.norm(points, axis=1)
        odd = products @ kept
        columns += products.sum(1), odd, odd / np.maximum(lengths[source] * lengths[target], 1e-12)
    return np.column_stack(columns)


def distance_bounds(adjacency: sparse.csr_array, pairs: np.ndarray) -> np.ndarray:
    """[pairs, 4]: the size of the smaller component, whether they share one, and two bounds of the hops between them.

    The bounds come from the distances to a few landmarks, and are NaN where none reaches both nodes.
    """
    component, (source, target) = connected_components(adjacency, directed=False)[1], pairs
    sizes = np.bincount(component)[component]
    lower, upper = np.full((2, len(source)), np.nan)
    for landmark in np.argsort(-degrees(adjacency), kind="stable")[:_LANDMARKS]:
        hops = dijkstra(adjacency, indices=landmark, unweighted=True)
        hops[np.isinf(hops)] = np.nan
        lower, upper = np.fmax(lower, abs(hops[source] - hops[target])), np.fmin(upper, hops[source] + hops[target])
    return np.column_stack([sizes[pairs].min(0), component[source] == component[target], lower, upper])
