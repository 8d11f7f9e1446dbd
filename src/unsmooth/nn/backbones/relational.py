"""One set of weights for each direction and type of edge, as in Dir-GNN (Rossi et al. 2023) and R-GCN."""

from collections.abc import Iterable

from torch import Tensor, nn

from unsmooth.csr import Sparse
from unsmooth.graph import Graph
from unsmooth.kernels.activation import Activation, activate


class SumOverRelations(nn.Module):
    """activation(Σ_r conv_r(H, A_r)), where A_r holds the edges of relation r."""

    def __init__(self, convs: Iterable[nn.Module]) -> None:
        super().__init__()
        self.convs = nn.ModuleList(convs)

    def forward(self, x: Tensor | Sparse, graph: Graph, activation: Activation) -> Tensor:
        first, *others = (conv(x, part, "none") for conv, part in zip(self.convs, graph.by_relation(), strict=True))
        return activate(sum(others, first), None, activation)
