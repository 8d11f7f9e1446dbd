"""From the states of nodes to those of their graphs."""

import torch
from torch import Tensor, nn

from unsmooth.graph import Graph, Sparse
from unsmooth.kernels.aggregate import aggregate
from unsmooth.kernels.maximum import segment_max


class Pooling(nn.Module):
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
