"""The level whose rows are pairs of nodes."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from unsmooth.links import LinkKind
from unsmooth.tasks.levels import Batching, Level, Process

if TYPE_CHECKING:
    from unsmooth.batches import Batch, Inputs
    from unsmooth.data.dataset import Dataset
    from unsmooth.nn.architecture import Architecture
    from unsmooth.tasks.pooling import RowStates

_LEAST_PAIRS_IN_AN_INFERENCE_BATCH = 2**15


@dataclass(frozen=True)
class LinkLevel(Level):
    """A row is a pair of nodes of one graph, in `data.links`. A model sees only the edges of the training links."""

    name = "link"
    many_graphs = False
    split_shares = 0.85, 0.05, 0.1
    defaults = {
        "common_neighbours": True,
        "dropout": 0.5,
        "lr": 0.005,
        "weight_decay": 0.0,
        "epochs": 150,
        "patience": 30,
    }
    row_floats = 6

    kind: LinkKind = "undirected"

    def objection(self, settings: Mapping[str, Any]) -> str | None:
        if settings["partitions"]:
            return "partitions is for node tasks. A link task trains on the whole graph; see link_batches."
        if settings["batch_size"] != Batching.batch_size or settings["pooling"] != "max":
            return "batch_size and pooling are for graph tasks. A link task has link_batches and common_neighbours."
        if settings["head"] == "none":
            return "head=none is for node tasks. A link task needs a head on each pair."
        return None

    def nodes_of(self, data: "Dataset", rows: np.ndarray) -> np.ndarray:
        assert data.links is not None
        return np.unique(data.links.pairs[:, rows])

    def nodes_seen(self, data: "Dataset", train: np.ndarray) -> slice:
        return slice(None)

    def mean_by_row(self, data: "Dataset", states: np.ndarray) -> np.ndarray:
        """A mean says nothing about a pair, so this is the product of its nodes' deviations from the mean."""
        assert data.links is not None
        deviations, (source, target) = states - states.mean(0), data.links.pairs
        return deviations[source] * deviations[target]

    def summary_by_row(self, data: "Dataset", states: np.ndarray) -> np.ndarray:
        return self.mean_by_row(data, states)

    def row_states(self, architecture: "Architecture", width: int) -> "RowStates":
        from unsmooth.tasks.pooling import PairStates

        return PairStates(width, self.kind != "undirected", architecture.common_neighbours)

    def is_batched(self, batching: Batching) -> bool:
        return False

    def passes_per_epoch(self, batching: Batching) -> int:
        return batching.link_batches

    def batch_share(self, data: "Dataset", batching: Batching) -> float:
        return 1.0

    def smaller_batches(self, data: "Dataset", batching: Batching) -> Iterator[tuple[str, int]]:
        return (("link_batches", batching.link_batches << power) for power in range(1, 6))

    def inference_batches(self, inputs: "Inputs", rows: np.ndarray) -> Iterator["Batch"]:
        """Each batch runs the stack on the whole graph, so a larger graph gets larger batches."""
        assert inputs.graph.links is not None
        size = max(inputs.graph.num_nodes, _LEAST_PAIRS_IN_AN_INFERENCE_BATCH)
        for some in np.split(rows, range(size, len(rows), size)):
            yield inputs.pairs(inputs.graph.links.take(some), some)

    def training_epochs(
        self, inputs: "Inputs", rows: np.ndarray, batching: Batching, random: np.random.Generator, process: Process
    ) -> Iterator[Iterator["Batch"]]:
        while True:
            yield _link_batches(inputs, rows, batching.link_batches, random)


def _link_batches(inputs: "Inputs", rows: np.ndarray, count: int, random: np.random.Generator) -> Iterator["Batch"]:
    """Each step scores a share of the visible links and as many new negatives, on the graph without their edges.

    The training rows hold the links first and the negatives last, so two of them lend the labels.
    """
    links = inputs.graph.links
    assert links is not None and links.visible is not None
    for numbers in np.array_split(random.permutation(links.visible), min(count, len(links.visible))):
        pairs = np.hstack([links.space.pairs(numbers), links.space.sample(len(numbers), links.visible, random)])
        yield inputs.hidden_pairs(replace(links, pairs=pairs, folds=None), rows[[0, -1]].repeat(len(numbers)))
