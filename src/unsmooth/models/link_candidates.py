"""Which pairs are worth scoring when links are suggested. Their number grows with the nodes, not with their square."""

import numpy as np
from scipy import sparse

from unsmooth.data.dataset import Dataset
from unsmooth.features.blocks import to_dense
from unsmooth.features.closeness import adjacency_of, degrees, random_walks
from unsmooth.links import SOURCE_SIDE, TARGET_SIDE, blocks
from unsmooth.models.tabular.wide import tf_idf_scale, unit_rows

MOST_FOR_ALL_PAIRS = 500_000
MOST_NODES_TO_COMPARE = 50_000  # Comparing all nodes' features takes quadratic time, though not memory.
_LEAST_CANDIDATES, _CANDIDATES_PER_LINK = 50, 3
_WALK_STEPS, _WALK_ENTRIES = 5, 5000


class Candidates:
    """For each source, the nodes that it has no link to yet and that are the likeliest to get one.

    In a small graph those are all of them. Otherwise they are the nodes that short random walks from it visit most,
    those with the most similar features, and those with the most links.

    Attributes:
        sources: The nodes that get suggestions.
        most: The most candidates that one of them has.
    """

    def __init__(self, data: Dataset, top: int) -> None:
        assert data.links is not None
        sides, nodes = data.links.space.sides, data.num_nodes
        self.sources = np.arange(nodes) if sides is None else np.flatnonzero(sides == SOURCE_SIDE)
        self._is_target = np.ones(nodes, bool) if sides is None else sides == TARGET_SIDE
        self._adjacency = adjacency_of(data.edges.undirected.index, nodes)
        linked = adjacency_of(data.edges.index, nodes) if data.links.space.kind == "directed" else self._adjacency
        self._barred = sparse.csr_array(linked + sparse.eye_array(nodes, dtype=np.float32))
        targets = np.flatnonzero(self._is_target)
        self._by_degree = targets[np.argsort(-degrees(self._adjacency)[targets], kind="stable")]
        self._takes_all = len(self.sources) * len(targets) <= MOST_FOR_ALL_PAIRS
        self._count, self._top = max(_LEAST_CANDIDATES, _CANDIDATES_PER_LINK * top), top
        self.most = len(targets) if self._takes_all else 2 * self._count
        has_features = not data.encoding.structural and nodes <= MOST_NODES_TO_COMPARE and sides is None
        self._unit = unit_rows(data.x, tf_idf_scale(data.x)) if has_features else None

    def of(self, sources: np.ndarray) -> np.ndarray:
        """[2, pairs], sorted by source. `sources` are sorted too."""
        width = len(self._is_target) if self._takes_all or self._unit is not None else _WALK_STEPS * _WALK_ENTRIES
        return np.hstack([self._of_few(sources[block]) for block in blocks(np.full(len(sources), width))])

    def _of_few(self, sources: np.ndarray) -> np.ndarray:
        if self._takes_all:
            chosen = self._best(sources, self._most_linked(sources, self.most), self.most)
        else:
            first, *walks = random_walks(self._adjacency, sources, _WALK_STEPS, _WALK_ENTRIES)
            chosen = self._best(sources, sum(walks, first), self._count)
            popular = max(self._count // 5, self._top)
            chosen += self._best(sources, self._most_linked(sources, popular), popular)
            if self._unit is not None:
                chosen += self._best(sources, self._most_alike(sources), self._count // 2)
        rows, targets = chosen.nonzero()
        return np.stack([sources[rows], targets])

    def _most_linked(self, sources: np.ndarray, count: int) -> sparse.csr_array:
        """Each source gets so many of the nodes with the most links that `count` are left beside its own."""
        counts = np.minimum(count + np.diff(self._barred.indptr)[sources], len(self._by_degree))
        starts = np.append(0, np.cumsum(counts))
        places = np.arange(starts[-1]) - np.repeat(starts[:-1], counts)
        return sparse.csr_array(
            (1 / (1 + places), self._by_degree[places], starts), (len(sources), len(self._is_target))
        )

    def _most_alike(self, sources: np.ndarray) -> sparse.csr_array:
        assert self._unit is not None
        cosines = to_dense(self._unit[sources] @ self._unit.T)
        place = max(cosines.shape[1] - self._count, 0)
        return sparse.csr_array(np.where(cosines >= np.partition(cosines, place)[:, place, None], cosines, 0).clip(0))

    def _best(self, sources: np.ndarray, merits: sparse.csr_array, count: int) -> sparse.csr_array:
        """Of each row's entries that could be a new link, the `count` with the highest merit."""
        free = sparse.coo_array(merits - merits.multiply(self._barred[sources] > 0))
        kept = np.flatnonzero((free.data > 0) & self._is_target[free.col])
        kept = kept[best_of_each(free.row[kept], free.data[kept], count)[0]]
        return sparse.csr_array((np.ones(len(kept), bool), (free.row[kept], free.col[kept])), merits.shape)


def best_of_each(groups: np.ndarray, merits: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The positions of the `count` highest merits of each group, by group and the best first, and their ranks."""
    order = np.lexsort((-merits, groups))
    ranks = 1 + np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    return order[ranks <= count], ranks[ranks <= count]
