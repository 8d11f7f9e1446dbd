"""From the states of nodes to those of the rows that are scored."""

import torch
from torch import Tensor, nn

from unsmooth.csr import Sparse
from unsmooth.graph import Graph
from unsmooth.kernels.aggregate import aggregate
from unsmooth.kernels.linear import linear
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


class PairStates(RowStates):
    """ReLU((h_i ⊙ h_j) W + (Σ h_k) V + b), with the sum over the common neighbours k (Wang, Yang and Zhang 2024).

    For an `ordered` pair, h_j is first mapped by a matrix of its own, so that i → j can differ from j → i.
    """

    def __init__(self, width: int, ordered: bool, common_neighbours: bool) -> None:
        super().__init__()
        self.of_product = nn.Parameter(nn.init.xavier_uniform_(torch.empty(width, width)))
        self.of_common = nn.Parameter(nn.init.xavier_uniform_(torch.empty(width, width))) if common_neighbours else None
        self.of_target = nn.Parameter(torch.eye(width)) if ordered else None
        self.bias = nn.Parameter(torch.zeros(width))

    def forward(self, x: Tensor, graph: Graph) -> Tensor:
        first, second, common = graph.pair_matrices
        source, target = aggregate(first, x), aggregate(second, x)
        if self.of_target is not None:
            target = linear(target, self.of_target)
        if self.of_common is None:
            return linear(source * target, self.of_product, self.bias, "relu")
        joined = torch.cat([source * target, aggregate(common, x)], 1)
        return linear(joined, torch.cat([self.of_product, self.of_common]), self.bias, "relu")
