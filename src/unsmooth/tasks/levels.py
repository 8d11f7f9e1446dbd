"""What a row of the labels is: a node, a graph or a link. What depends on that is a member of its `Level`."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import repeat
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

import numpy as np

from unsmooth.fields import setting

if TYPE_CHECKING:
    from unsmooth.batches import Batch, Inputs
    from unsmooth.data.dataset import Dataset
    from unsmooth.index import Index
    from unsmooth.nn.architecture import Architecture
    from unsmooth.tasks.pooling import RowStates

_NODES_IN_AN_INFERENCE_BATCH = 4096  # The states of so many nodes stay in the processor's cache.


@dataclass(frozen=True, kw_only=True)
class Batching:
    batch_size: int = setting(64, "The number of graphs in a mini-batch, over all processes.", least=1)
    partitions: int = setting(0, "For node tasks: cut the graph into this many parts, and train on a few at a time.")
    partitions_per_batch: int = setting(4, "The number of parts in a mini-batch.", least=1)
    link_batches: int = setting(
        4, "For link tasks: the steps of an epoch. Each scores its share of the links, and hides their edges.", least=2
    )
    recompute: bool | Literal["auto"] = setting(
        "auto", "Save memory by keeping only √depth states, and computing the others again in the backward pass."
    )


class Process(NamedTuple):
    """This process's number among the processes that train together. Each takes its own part of every step."""

    rank: int = 0
    total: int = 1


@dataclass(frozen=True)
class Level(ABC):
    """The rows of a task: how they relate to the nodes, how they are batched, and how states become rows.

    Attributes:
        many_graphs: The data is a set of small graphs, and not one large graph. Models have other defaults for those.
        split_shares: The default shares of the training, validation and test rows.
        defaults: The settings that it changes.
        rows_are_nodes: Row r is node r.
        row_floats: The states of the hidden width that `row_states` keeps for each row, if it has weights.
    """

    name: ClassVar[str]
    many_graphs: ClassVar[bool]
    split_shares: ClassVar[tuple[float, float, float]]
    defaults: ClassVar[Mapping[str, Any]]
    rows_are_nodes: ClassVar[bool] = False
    row_floats: ClassVar[float] = 0

    @abstractmethod
    def objection(self, settings: Mapping[str, Any]) -> str | None:
        """Why these settings, under their flat names, do not fit this level, if they do not."""

    @abstractmethod
    def nodes_of(self, data: "Dataset", rows: np.ndarray) -> np.ndarray:
        """The nodes that belong to these rows."""

    @abstractmethod
    def nodes_seen(self, data: "Dataset", train: np.ndarray) -> np.ndarray | slice:
        """The nodes whose features a model sees while it trains on these rows."""

    @abstractmethod
    def mean_by_row(self, data: "Dataset", states: np.ndarray) -> np.ndarray:
        """For each row, the mean of its nodes' states."""

    @abstractmethod
    def summary_by_row(self, data: "Dataset", states: np.ndarray) -> np.ndarray:
        """For each row, what a linear model needs of its nodes' states to tell how much signal they hold."""

    @abstractmethod
    def row_states(self, architecture: "Architecture", width: int) -> "RowStates":
        """The part of a network that turns the states of nodes into those of rows."""

    @abstractmethod
    def is_batched(self, batching: Batching) -> bool:
        """Whether an epoch has several steps, which several processes could share."""

    def passes_per_epoch(self, batching: Batching) -> int:
        """How often an epoch of training runs the stack on each node."""
        return 1

    @abstractmethod
    def batch_share(self, data: "Dataset", batching: Batching) -> float:
        """About the largest share of the nodes that one training step holds."""

    @abstractmethod
    def smaller_batches(self, data: "Dataset", batching: Batching) -> Iterator[tuple[str, int]]:
        """Changes to one setting that make a step need less and less memory."""

    @abstractmethod
    def inference_batches(self, inputs: "Inputs", rows: np.ndarray) -> Iterator["Batch"]:
        """Batches that score these rows, in their order."""

    @abstractmethod
    def training_epochs(
        self, inputs: "Inputs", rows: np.ndarray, batching: Batching, random: np.random.Generator, process: Process
    ) -> Iterator[Iterator["Batch"]]:
        """The batches of each epoch in turn, without end. All processes draw the same random order."""


@dataclass(frozen=True)
class NodeLevel(Level):
    """A row is a node of one graph. A model sees every edge and every node's features."""

    name = "node"
    many_graphs = False
    split_shares = 0.6, 0.2, 0.2
    defaults = {"head": "none"}
    rows_are_nodes = True

    def objection(self, settings: Mapping[str, Any]) -> str | None:
        return _objection_to_link_settings(settings)

    def nodes_of(self, data: "Dataset", rows: np.ndarray) -> np.ndarray:
        return rows

    def nodes_seen(self, data: "Dataset", train: np.ndarray) -> slice:
        return slice(None)

    def mean_by_row(self, data: "Dataset", states: np.ndarray) -> np.ndarray:
        return states

    def summary_by_row(self, data: "Dataset", states: np.ndarray) -> np.ndarray:
        return states

    def row_states(self, architecture: "Architecture", width: int) -> "RowStates":
        from unsmooth.tasks.pooling import ScoredNodes

        return ScoredNodes()

    def is_batched(self, batching: Batching) -> bool:
        return batching.partitions > 0

    def batch_share(self, data: "Dataset", batching: Batching) -> float:
        return min(1.0, 1.1 * batching.partitions_per_batch / batching.partitions) if batching.partitions else 1.0

    def smaller_batches(self, data: "Dataset", batching: Batching) -> Iterator[tuple[str, int]]:
        return (("partitions", 2**power) for power in range(3, 13) if 2**power <= data.num_nodes)

    def inference_batches(self, inputs: "Inputs", rows: np.ndarray) -> Iterator["Batch"]:
        """The model runs layer by layer over the whole graph, however it was trained."""
        yield inputs.whole_graph(rows)

    def training_epochs(
        self, inputs: "Inputs", rows: np.ndarray, batching: Batching, random: np.random.Generator, process: Process
    ) -> Iterator[Iterator["Batch"]]:
        if not batching.partitions:
            yield from map(iter, repeat([inputs.whole_graph(rows)]))
        part_of_node = inputs.graph.partition(batching.partitions)
        while True:
            order, size = random.permutation(np.unique(part_of_node)), batching.partitions_per_batch
            yield _cluster_batches(inputs, rows, part_of_node, np.split(order, range(size, len(order), size)), process)


@dataclass(frozen=True)
class GraphLevel(Level):
    """A row is one graph of a set. Graph g has the nodes from `data.ptr[g]` up to `data.ptr[g + 1]`."""

    name = "graph"
    many_graphs = True
    split_shares = 0.8, 0.1, 0.1
    defaults = {
        "depth": 4,
        "width": 128,
        "dropout": 0.0,
        "lr": 0.001,
        "weight_decay": 0.0,
        "epochs": 200,
        "patience": 60,
        "schedule": "cosine",
    }

    def objection(self, settings: Mapping[str, Any]) -> str | None:
        if settings["partitions"]:
            return "partitions is for node tasks. A graph task already trains in batches; see batch_size."
        if settings["head"] == "none":
            return "head=none is for node tasks. A graph task needs a head after its pooling."
        return _objection_to_link_settings(settings)

    def nodes_of(self, data: "Dataset", rows: np.ndarray) -> np.ndarray:
        return np.flatnonzero(np.isin(data.graph_of_node, rows))

    def nodes_seen(self, data: "Dataset", train: np.ndarray) -> np.ndarray:
        return self.nodes_of(data, train)

    def mean_by_row(self, data: "Dataset", states: np.ndarray) -> np.ndarray:
        return np.add.reduceat(states, data.offsets[:-1]) / np.diff(data.offsets)[:, None]

    def summary_by_row(self, data: "Dataset", states: np.ndarray) -> np.ndarray:
        """Averaging over neighbours barely moves a graph's mean. What it erases shows in the maximum."""
        return np.hstack([self.mean_by_row(data, states), np.maximum.reduceat(states, data.offsets[:-1])])

    def row_states(self, architecture: "Architecture", width: int) -> "RowStates":
        from unsmooth.tasks.pooling import Pooling

        return Pooling(architecture.pooling, width)

    def is_batched(self, batching: Batching) -> bool:
        return True

    def batch_share(self, data: "Dataset", batching: Batching) -> float:
        sizes = np.diff(data.offsets)
        return min(1.0, (1.2 * batching.batch_size * sizes.mean() + sizes.max()) / data.num_nodes)

    def smaller_batches(self, data: "Dataset", batching: Batching) -> Iterator[tuple[str, int]]:
        return (("batch_size", batching.batch_size >> power) for power in range(1, batching.batch_size.bit_length()))

    def inference_batches(self, inputs: "Inputs", rows: np.ndarray) -> Iterator["Batch"]:
        batch_of_row = np.cumsum(np.diff(inputs.graph.ptr)[rows]) // _NODES_IN_AN_INFERENCE_BATCH
        return map(inputs.graphs, np.split(rows, np.flatnonzero(np.diff(batch_of_row)) + 1))

    def training_epochs(
        self, inputs: "Inputs", rows: np.ndarray, batching: Batching, random: np.random.Generator, process: Process
    ) -> Iterator[Iterator["Batch"]]:
        while True:
            yield _graph_batches(inputs, inputs.locate(random.permutation(rows)), batching.batch_size, process)


NODE, GRAPH = NodeLevel(), GraphLevel()


def _objection_to_link_settings(settings: Mapping[str, Any]) -> str | None:
    if settings["common_neighbours"] or settings["link_batches"] != Batching.link_batches:
        return "common_neighbours and link_batches are for link tasks. See --task link."
    return None


def _graph_batches(inputs: "Inputs", order: "Index", size: int, process: Process) -> Iterator["Batch"]:
    for first in range(0, len(order), size):
        own_graphs = order[first : first + size][process.rank :: process.total]
        batch = inputs.graphs(own_graphs if len(own_graphs) else order[:1])
        batch.is_padding = not len(own_graphs)
        yield batch


def _cluster_batches(
    inputs: "Inputs", rows: np.ndarray, part_of_node: np.ndarray, groups: list[np.ndarray], process: Process
) -> Iterator["Batch"]:
    """As in Cluster-GCN (Chiang et al. 2019), a batch is a group of parts with the edges between them."""
    labelled_parts = set(part_of_node[rows].tolist())
    groups = [group for group in groups if labelled_parts & set(group.tolist())]
    for first in range(0, len(groups), process.total):
        own = first + process.rank
        batch = inputs.subgraph(np.flatnonzero(np.isin(part_of_node, groups[min(own, len(groups) - 1)])), rows)
        batch.is_padding = own >= len(groups)
        yield batch
