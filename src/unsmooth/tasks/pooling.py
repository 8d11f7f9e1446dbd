"""From the states of nodes to those of the rows that are scored."""

import torch
from torch import Tensor, nn

from unsmooth.graph import Graph, Sparse
from unsmooth.kernels.aggregate import aggregate
from unsmooth.kernels.maximum import segment_max


class RowStates(nn.Module):
    """The way from nodes to rows, in two steps. A map that treats each node alone can run between them."""

    def select(self, state: Tensor, scored: Tensor | None) -> Tensor:
        """Leave out the nodes that no scored row needs."""
        return state

    def forward(self, selected: Tensor, graph: Graph) -> Tensor:
        """Combine the selected nodes into rows."""
        return selected


class ScoredNodes(RowStates):
    def select(self, state: Tensor, scored: Tensor | None) -> Tensor:
        return state if scored is None else state.index_select(0, scored)


class Pooling(RowStates):
    """The maximum, mean or sum over each graph's nodes, or their sum weighted by softmax(w · h)."""

    def __init__(self, kind: str, width: int) -> None:
        super().__init__()
        self.kind = kind
        self.gate = nn.Parameter(torch.zeros(width, 1)) if kind == "attention" else None

    def forward(self, x: Tensor, graph: Graph) -> Tensor:
        if self.kind == "max":
            return segment_max(graph.members, x)
        shares = x.new_ones(len(x), 1)
        if self.gate is not None:
            logits = x @ self.gate
            shares = (logits - segment_max(graph.members, logits.detach())[graph.batch]).exp()
        matrix = Sparse(graph.members, shares[:, 0])
        pooled = aggregate(matrix, x)
        return pooled if self.kind == "sum" else pooled / aggregate(matrix, torch.ones_like(shares))
