import math
from dataclasses import dataclass

from torch import Tensor, nn

from unsmooth.graph import Graph, Sparse
from unsmooth.kernels.activation import Activation, activate
from unsmooth.kernels.aggregate import aggregate
from unsmooth.nn.architecture import Site
from unsmooth.nn.backbones.backbone import Backbone
from unsmooth.nn.component import Footprint
from unsmooth.nn.dense import Dense


@dataclass(frozen=True, kw_only=True)
class SAGE(Backbone):
    """GraphSAGE with the mean of all neighbours: H' = H W₁ + D⁻¹ A H W₂ + b."""

    name = "sage"
    source = "Hamilton, Ying and Leskovec 2017"

    def conv(self, site: Site) -> nn.Module:
        return MeanAndSelf(site)

    def footprint(self, site: Site) -> Footprint:
        return Footprint(node_floats=site.outputs, dense_products=2, node_passes=1, edge_passes=1)


class MeanAndSelf(nn.Module):
    def __init__(self, site: Site) -> None:
        super().__init__()
        shape = site.inputs, site.outputs, site.architecture.dropout, site.architecture.gain / math.sqrt(2)
        self.own = Dense(*shape)
        self.neighbours = Dense(*shape, bias=False)

    def forward(self, x: Tensor | Sparse, graph: Graph, activation: Activation) -> Tensor:
        return activate(self.own(x) + aggregate(graph.operator("mean"), self.neighbours(x)), None, activation)
