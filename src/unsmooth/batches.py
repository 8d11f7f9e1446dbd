"""What one forward pass sees: the whole graph, a part of it, some graphs of a set, or some pairs of nodes."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from unsmooth.csr import Sparse
from unsmooth.graph import Graph
from unsmooth.index import Index, take, upload
from unsmooth.links import Links, fold_of, pair_keys

Penalty = Callable[[Tensor], Tensor]


@dataclass(eq=False)
class Batch:
    """The features and the graph of one forward pass, and the rows that it scores.

    Attributes:
        rows: The scored rows, numbered as in the data set.
        scored: The scored nodes, numbered as in `graph`. It is None if the rows are its graphs or its links.
        is_padding: The batch adds nothing to the loss. It only keeps a process in step with the others.
        penalties: They are prepared on first use, and so only once for a batch that every epoch uses.
    """

    x: Tensor | Sparse
    graph: Graph
    rows: np.ndarray
    scored: Tensor | None = None
    is_padding: bool = False
    penalties: list[Penalty] = field(default_factory=list)

    @cached_property
    def rows_on_device(self) -> Tensor:
        return upload(self.rows, self.graph.device, torch.long)

    def hiding_labels(self, positions: np.ndarray) -> "Batch":
        """The batch that scores only the rows at these positions, and is not shown their labels."""
        assert self.scored is not None
        scored = take(self.scored, positions)
        return replace(self, graph=self.graph.hiding_labels(scored), rows=self.rows[positions], scored=scored)

    def without_own_labels(self, function: Callable[["Batch"], Tensor]) -> Tensor:
        """`function` of the batch, as [..., rows, columns], such that no row is computed from its own label.

        The rows that have a known label take one more pass for each fold, which hides the whole fold. So a row's
        result does not depend on which others are scored. The label of a pair is its own edge.
        """
        if (fold_of_row := self._folds()) is None or not len(self.rows):
            return function(self)
        parts = [
            function(self._hiding_fold(fold, np.flatnonzero(fold_of_row == fold))) for fold in np.unique(fold_of_row)
        ]
        places = np.argsort(np.argsort(fold_of_row, kind="stable"))
        return torch.cat(parts, -2).index_select(-2, torch.as_tensor(places, device=self.graph.device))

    def _folds(self) -> np.ndarray | None:
        """The fold that is hidden from each row, or −1. None if no row needs that."""
        if (links := self.graph.links) is not None:
            return links.folds if links.folds is not None and (links.folds >= 0).any() else None
        if self.graph.labels is None or self.scored is None:
            return None
        return self.graph.labels.folds[self.scored.cpu().numpy()]

    def _hiding_fold(self, fold: int, positions: np.ndarray) -> "Batch":
        graph, rows = self.graph, self.rows[positions]
        if graph.links is not None:
            visible = graph if fold < 0 else graph.keep_edges(fold_of(_ends(graph)) != fold)
            return Batch(self.x, visible.scoring(graph.links.take(positions)), rows)
        assert graph.labels is not None and self.scored is not None
        hidden = graph.hiding_labels(np.flatnonzero(graph.labels.folds == fold))
        return Batch(self.x, hidden, rows, take(self.scored, positions))


class Inputs(NamedTuple):
    """The features and the graph of a whole data set, on the device."""

    x: Tensor | Sparse
    graph: Graph

    def whole_graph(self, scored: np.ndarray) -> Batch:
        return Batch(self.x, self.graph, scored, self._indices(scored))

    def subgraph(self, nodes: np.ndarray, labelled: np.ndarray) -> Batch:
        """The graph on these sorted nodes. It scores those of them that are among `labelled`."""
        scored = np.flatnonzero(np.isin(nodes, labelled))
        return Batch(self._features(nodes), self.graph.induced(nodes), nodes[scored], self._indices(scored))

    def graphs(self, graphs: np.ndarray | Index) -> Batch:
        index = self.locate(graphs)
        selection = self.graph.select(index)
        batch = Batch(self._features(selection.index), selection, index.array)
        batch.rows_on_device = index.tensor
        return batch

    def pairs(self, links: Links, rows: np.ndarray) -> Batch:
        return Batch(self.x, self.graph.scoring(links), rows)

    def hidden_pairs(self, links: Links, rows: np.ndarray) -> Batch:
        """The batch that scores these pairs on the graph without any edge between their nodes."""
        nodes = self.graph.num_nodes
        graph = self.graph.keep_edges(~np.isin(pair_keys(_ends(self.graph), nodes), pair_keys(links.pairs, nodes)))
        return Batch(self.x, graph.scoring(links), rows)

    def locate(self, rows: np.ndarray | Index) -> Index:
        """The rows, with a copy on the device. Slices of it need no further copy."""
        return Index.of(rows, self.graph.device)

    def _features(self, nodes: np.ndarray | Index) -> Tensor | Sparse:
        return take(self.x, nodes) if isinstance(self.x, Tensor) else self.x.take_rows(nodes)

    def _indices(self, nodes: np.ndarray) -> Tensor:
        return upload(nodes, self.graph.device, torch.long)


def _ends(graph: Graph) -> np.ndarray:
    return np.stack([graph.adjacency.pattern.rows, graph.adjacency.pattern.indices])
