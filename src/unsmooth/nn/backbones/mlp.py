from dataclasses import dataclass

from torch import Tensor, nn

from unsmooth.graph import Graph, Sparse
from unsmooth.kernels.activation import Activation
from unsmooth.nn.architecture import Site
from unsmooth.nn.backbones.base import Backbone
from unsmooth.nn.dense import Dense


@dataclass(frozen=True, kw_only=True)
class MLP(Backbone):
    """No edges: H' = H W + b. The control that shows what the graph adds."""

    name = "mlp"
    source = "Rumelhart, Hinton and Williams 1986"

    def conv(self, site: Site) -> nn.Module:
        return WithoutEdges(site)


class WithoutEdges(nn.Module):
    def __init__(self, site: Site) -> None:
        super().__init__()
        self.dense = Dense(site.inputs, site.outputs, site.architecture.dropout, site.architecture.gain)

    def forward(self, x: Tensor | Sparse, graph: Graph, activation: Activation) -> Tensor:
        return self.dense(x, activation)
