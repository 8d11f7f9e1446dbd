"""One row of features for each pair of nodes: how close they are in the graph, and how alike."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse

from unsmooth.data.dataset import Dataset
from unsmooth.data.edges import Edges
from unsmooth.features import closeness
from unsmooth.features.blocks import Features, to_dense
from unsmooth.features.closeness import adjacency_of, degrees, dots
from unsmooth.features.neighbourhoods import mean_operator, means_by_hop
from unsmooth.links import FOLDS, blocks, fold_of, row_products
from unsmooth.models.tabular.wide import tf_idf_scale, unit_rows

_MOST_OWN_COLUMNS, _MOST_COMPONENTS = 32, 128
_STRUCTURAL_COLUMNS = 30
# The trees of an ensemble, and those of a search, all ask for the same columns of the same data.
_structure_of: "WeakKeyDictionary[Dataset, np.ndarray]" = WeakKeyDictionary()


def by_fold(data: Dataset, function: Callable[[Edges, np.ndarray], np.ndarray]) -> np.ndarray:
    """`function` of the edges and some pairs, for all the rows. No row's edges include its own."""
    links = data.links
    assert links is not None and links.folds is not None
    fold_of_edge, parts = fold_of(data.edges.index), []
    for fold in np.unique(links.folds):
        edges = data.edges.take(np.flatnonzero(fold_of_edge != fold))
        parts.append(function(edges, links.pairs[:, links.folds == fold]))
    return np.concatenate(parts)[np.argsort(np.argsort(links.folds, kind="stable"))].astype(np.float32)


@dataclass(frozen=True, kw_only=True, eq=False)
class PairTable:
    """No label is read: a training pair differs from the others only in that its fold of the edges is hidden.

    Attributes:
        scale: The factor of each feature. It is empty if the nodes have no features of their own.
        components: [features, components]: wide features are compared in their leading singular vectors.
    """

    hops: int
    scale: np.ndarray
    components: np.ndarray

    @classmethod
    def fitter(cls, data: Dataset, hops: int) -> Callable[[np.ndarray], tuple[Self, np.ndarray]]:
        from sklearn.utils.extmath import randomized_svd

        scale = np.zeros(0, np.float32) if data.encoding.structural else tf_idf_scale(data.x)
        components = np.eye(len(scale) if len(scale) <= _MOST_COMPONENTS else 0, dtype=np.float32)
        if len(scale) > _MOST_COMPONENTS:
            components = randomized_svd(unit_rows(data.x, scale), _MOST_COMPONENTS, n_iter=3, random_state=0)[2].T
        table = cls(hops=hops, scale=scale, components=components.astype(np.float32))
        values = table.values(data)
        return lambda rows: (table, values)

    @staticmethod
    def estimate(data: Dataset, hops: int) -> tuple[int, float, float]:
        """The number of columns, the seconds that all folds share, and those of each fold."""
        width, graph = _STRUCTURAL_COLUMNS, len(data.edges) + data.num_nodes
        seconds = 0.0 if data in _structure_of else (1 + FOLDS) * 6e-6 * graph + 1e-4 * len(data.y)
        if not data.encoding.structural:
            width += 2 + 2 * hops.bit_length() + (3 * data.x.shape[1] if data.x.shape[1] <= _MOST_OWN_COLUMNS else 0)
            seconds += 2e-6 * data.x.size + (1 + FOLDS) * 3e-9 * graph * hops * min(data.x.shape[1], _MOST_COMPONENTS)
        return width, seconds, 0

    @property
    def libraries(self) -> set[str]:
        return set()

    def values(self, data: Dataset) -> np.ndarray:
        assert data.links is not None
        kind = data.links.space.kind
        if data not in _structure_of:
            _structure_of[data] = by_fold(data, lambda edges, pairs: _structure(edges, pairs, kind))
        if not len(self.scale):
            return _structure_of[data]
        unit, pairs = unit_rows(data.x, self.scale), data.links.pairs
        points = unit @ self.components
        columns = [_cosines(unit, pairs), by_fold(data, lambda edges, some: self._likeness(points, edges, some))]
        if len(self.scale) <= _MOST_OWN_COLUMNS:
            x = to_dense(data.x)
            columns += _of_both_ends(x, pairs, kind), abs(x[pairs[0]] - x[pairs[1]])
        return np.column_stack([_structure_of[data], *columns]).astype(np.float32)

    def arrays(self) -> dict[str, np.ndarray]:
        return {"scale": self.scale, "components": self.components}

    def description(self) -> dict[str, Any]:
        return {"hops": self.hops}

    def _likeness(self, points: np.ndarray, edges: Edges, pairs: np.ndarray) -> np.ndarray:
        """The cosine of the two nodes' features, of their means over 1, 2, 4, ... hops, and of one with the other."""
        loops = np.tile(np.arange(edges.num_nodes), (2, 1))
        operator = mean_operator(np.hstack([edges.undirected.index, loops]), edges.num_nodes)
        hops = sorted({2**power for power in range(self.hops.bit_length())} | {self.hops})
        points = points - points.mean(0)
        own = _unit(points)
        columns = [_cosines(own, pairs)]
        for means in map(_unit, means_by_hop(operator, points, hops)):
            across = _cosines(own, pairs, means) + _cosines(means, pairs, own)
            columns += _cosines(means, pairs), across
        return np.column_stack(columns)


def _structure(edges: Edges, pairs: np.ndarray, kind: str) -> np.ndarray:
    adjacency = adjacency_of(edges.undirected.index, edges.num_nodes)
    degree, common = degrees(adjacency), row_products(adjacency, adjacency, pairs)
    count, inverse = common.sum(1), 1 / np.maximum(degree, 1)
    of_nodes = np.column_stack([degree, adjacency @ degree * inverse, adjacency @ inverse])
    columns = [
        count,
        common @ inverse,  # Resource allocation.
        common @ (1 / np.log(np.maximum(degree, 2))),  # Adamic and Adar's measure.
        count / np.maximum(degree[pairs].sum(0) - count, 1),
        count / np.maximum(degree[pairs].min(0), 1),
        degree[pairs].prod(0),
        _of_both_ends(of_nodes, pairs, kind),
        closeness.walk_meetings(adjacency, pairs),
        closeness.spectral_closeness(adjacency, pairs),
        closeness.distance_bounds(adjacency, pairs),
    ]
    if kind == "directed":
        ways = adjacency_of(edges.index, edges.num_nodes), adjacency_of(edges.index[::-1], edges.num_nodes)
        columns += (dots(first, second, pairs) for first in ways for second in ways)
        columns += (degrees(way)[pairs].T for way in ways)
    return np.column_stack(columns)


def _of_both_ends(values: np.ndarray, pairs: np.ndarray, kind: str) -> np.ndarray:
    """The two nodes' values side by side. In an undirected pair, the lower value of each column comes first."""
    first, second = np.sort(values[pairs], axis=0) if kind == "undirected" else values[pairs]
    return np.hstack([first, second])


def _unit(points: np.ndarray) -> np.ndarray:
    return points / np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 1e-12)


def _cosines(unit: Features, pairs: np.ndarray, other: np.ndarray | None = None) -> np.ndarray:
    """The product of each pair's first row of `unit` with its second row of `other`, or of `unit` again."""
    if sparse.issparse(unit):
        return dots(sparse.csr_array(unit), sparse.csr_array(unit), pairs)
    second = unit if other is None else other
    some = (pairs[:, block] for block in blocks(np.full(pairs.shape[1], unit.shape[1])))
    return np.concatenate([np.einsum("ij,ij->i", unit[source], second[target]) for source, target in some])
