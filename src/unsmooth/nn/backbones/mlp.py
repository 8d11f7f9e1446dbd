from dataclasses import dataclass

from torch import Tensor, nn

from unsmooth.csr import Sparse
from unsmooth.graph import Graph
from unsmooth.kernels.activation import Activation
from unsmooth.nn.architecture import Site
from unsmooth.nn.backbones.backbone import Backbone
from unsmooth.nn.component import Footprint
from unsmooth.nn.dense import Dense


@dataclass(frozen=True, kw_only=True)
class MLP(Backbone):
    """No edges: H' = H W + b. It is the control that shows what the graph adds."""

    name = "mlp"
    source = "Rumelhart, Hinton and Williams 1986"

    @property
    def aggregation(self) -> None:
        return None

    def conv(self, site: Site) -> nn.Module:
        return WithoutEdges(site)

    def footprint(self, site: Site) -> Footprint:
        return Footprint(node_floats=site.outputs, dense_products=1, node_passes=1)


class WithoutEdges(nn.Module):
    def __init__(self, site: Site) -> None:
        super().__init__()
        self.dense = Dense(site.inputs, site.outputs, site.architecture.dropout, site.architecture.gain)

    def forward(self, x: Tensor | Sparse, graph: Graph, activation: Activation) -> Tensor:
        return self.dense(x, activation)
