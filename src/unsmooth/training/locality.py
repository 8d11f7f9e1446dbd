"""Number the nodes of a large graph anew for training, so that a node's neighbours are in the cache when it is."""

import numpy as np
from scipy.sparse.csgraph import reverse_cuthill_mckee

from unsmooth.batches import Batch, Inputs
from unsmooth.csr import Pattern, Sparse
from unsmooth.graph import Graph
from unsmooth.index import take
from unsmooth.kernels.communities import communities
from unsmooth.remedies.registration import BUILT_IN
from unsmooth.tasks.task import Task
from unsmooth.training.settings import Settings

LEAST_NODES = 50_000  # The state of a smaller graph fits in the cache as it is.
_NEAR = 2048  # The rows of so many nodes fit in a core's own cache.
_LEAST_GAIN = 0.1  # The share of the edges that a new order must bring near.


class _Renumbered(Inputs):
    """Rows keep their numbers from the data set, so labels, splits and scores know nothing of the new order."""

    def whole_graph(self, scored: np.ndarray) -> Batch:
        return Batch(self.x, self.graph, scored, self._indices(_inverse(self.graph.nodes)[scored]))


def may_renumber(settings: Settings, task: Task) -> bool:
    """Only a node task on the whole graph is renumbered. Pairs, and code from outside, rely on the nodes' numbers."""
    is_ours = settings.backbone.fused and all(remedy.name in BUILT_IN for remedy in settings.remedies)
    is_whole = task.level.rows_are_nodes and not settings.batching.partitions
    return is_ours and is_whole and bool(settings.backbone.aggregation)


def localised(inputs: Inputs) -> Inputs:
    """Inputs that give the same batches of the whole graph, with its nodes in a better order if there is one."""
    x, graph = inputs
    if graph.num_nodes < LEAST_NODES or graph.device.type != "cpu":
        return inputs
    pattern = graph.adjacency.pattern
    order = _by_community(pattern)
    rows, places = pattern.rows, _inverse(order)
    moved_rows, moved_columns = places[rows], places[pattern.indices]
    if _count_near(moved_rows, moved_columns) - _count_near(rows, pattern.indices) <= _LEAST_GAIN * len(rows):
        return inputs
    moved, entries = Pattern.of(moved_rows, moved_columns, pattern.shape)
    attr = None if graph.edge_attr is None else take(graph.edge_attr, entries)
    renumbered = Graph(Sparse(moved, take(graph.adjacency.values, entries)), attr)
    renumbered.nodes = order
    renumbered.relations = None if graph.relations is None else graph.relations.take(entries)
    renumbered.labels = None if graph.labels is None else graph.labels.take(order)
    return _Renumbered(x.take_rows(order) if isinstance(x, Sparse) else take(x, order), renumbered)


def _by_community(pattern: Pattern) -> np.ndarray:
    """The communities follow each other breadth first, which keeps the small ones of a mesh or of roads together."""
    links = pattern.scipy(np.ones(len(pattern.indices), bool))
    breadth_first = reverse_cuthill_mckee(links, symmetric_mode=True)
    return np.argsort(communities(pattern, _inverse(breadth_first)), kind="stable")


def _inverse(order: np.ndarray) -> np.ndarray:
    places = np.empty(len(order), np.int32)
    places[order] = np.arange(len(order))
    return places


def _count_near(rows: np.ndarray, columns: np.ndarray) -> int:
    return int(np.count_nonzero(np.abs(rows - columns) < _NEAR))
