"""What one forward pass sees: the whole graph, some graphs of a set, or some parts of a large graph."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from unsmooth.errors import InputError
from unsmooth.graph import Graph, Sparse
from unsmooth.remedies.base import Penalty
from unsmooth.training import ranks
from unsmooth.training.inputs import Inputs
from unsmooth.training.settings import Settings

_NODES_IN_INFERENCE = 4096  # In one batch of graphs. Its states then stay in cache.


@dataclass(eq=False)
class Batch:
    """
    Attributes:
        rows: The nodes or graphs that are scored, numbered as in the data set.
        scored: At node level, the same nodes numbered as in `graph`.
        counts: False for a stand-in, which only keeps a process in step with the others.
        penalties: Prepared on first use, and so only once for a batch that returns.
    """

    x: Tensor | Sparse
    graph: Graph
    rows: np.ndarray
    scored: Tensor | None = None
    counts: bool = True
    penalties: list[Penalty] = field(default_factory=list)


def for_inference(inputs: Inputs, rows: np.ndarray, level: str) -> Iterator[Batch]:
    """A node task runs layer by layer over the whole graph, however it was trained."""
    if level == "node":
        yield _nodes(inputs.x, inputs.graph, rows, rows)
        return
    nodes = np.cumsum(np.diff(inputs.graph.ptr)[rows])
    for graphs in np.split(rows, np.flatnonzero(np.diff(nodes // _NODES_IN_INFERENCE)) + 1):
        yield _graphs(inputs, graphs)


def for_training(
    inputs: Inputs, rows: np.ndarray, level: str, settings: Settings, seed: int
) -> Iterator[Iterator[Batch]]:
    """The batches of each epoch in turn. Processes share the random order, and each takes its part of every step."""
    random = np.random.default_rng(seed)
    if level == "graph":
        while True:
            yield _graph_batches(inputs, random.permutation(rows), settings.batch_size)
    if settings.partitions:
        part = partition(inputs.graph, settings.partitions)
        while True:
            yield _part_batches(inputs, rows, part, random.permutation(np.unique(part)), settings.partitions_per_batch)
    whole = _nodes(inputs.x, inputs.graph, rows, rows)
    while True:
        yield iter([whole])


def partition(graph: Graph, parts: int) -> np.ndarray:
    """Each node's part, in a METIS cut."""
    try:
        import pymetis
    except ImportError as error:
        raise InputError("partitions needs METIS. Install the package with its extra [partitions].") from error
    if parts > graph.num_nodes:
        raise InputError(f"partitions={parts} is more than the graph's {graph.num_nodes:,} nodes.")
    pattern, index = graph.adjacency.pattern, pymetis.zero_copy_dtype()
    adjacency = pymetis.CSRAdjacency(pattern.indptr.astype(index), pattern.indices.astype(index))
    return np.asarray(pymetis.part_graph(parts, adjacency, options=pymetis.Options(seed=0)).vertex_part)


def _graph_batches(inputs: Inputs, order: np.ndarray, size: int) -> Iterator[Batch]:
    for first in range(0, len(order), size):
        mine = order[first : first + size][ranks.rank() :: ranks.count()]
        batch = _graphs(inputs, mine if len(mine) else order[:1])
        batch.counts = len(mine) > 0
        yield batch


def _part_batches(inputs: Inputs, rows: np.ndarray, part: np.ndarray, order: np.ndarray, size: int) -> Iterator[Batch]:
    """Cluster-GCN (Chiang et al. 2019): the edges between the parts of one batch are kept."""
    labelled = set(part[rows].tolist())
    groups = [group for group in np.split(order, range(size, len(order), size)) if labelled & set(group.tolist())]
    for first in range(0, len(groups), ranks.count()):
        mine = first + ranks.rank()
        nodes = np.flatnonzero(np.isin(part, groups[min(mine, len(groups) - 1)]))
        scored = np.flatnonzero(np.isin(nodes, rows))
        batch = _nodes(inputs.features_of(nodes), inputs.graph.induced(nodes), nodes[scored], scored)
        batch.counts = mine < len(groups)
        yield batch


def _nodes(x: Tensor | Sparse, graph: Graph, rows: np.ndarray, scored: np.ndarray) -> Batch:
    return Batch(x, graph, rows, torch.tensor(scored, dtype=torch.long, device=graph.device))


def _graphs(inputs: Inputs, graphs: np.ndarray) -> Batch:
    selection = inputs.graph.select(graphs)
    return Batch(inputs.features_of(selection.nodes), selection, graphs)
