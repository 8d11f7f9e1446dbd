import math
from dataclasses import dataclass

from torch import Tensor, nn

from unsmooth.csr import Sparse
from unsmooth.fields import setting
from unsmooth.graph import Graph
from unsmooth.kernels.activation import Activation
from unsmooth.kernels.aggregate import aggregate
from unsmooth.kernels.batchnorm import Standardisation
from unsmooth.kernels.convolution import convolve
from unsmooth.nn.architecture import Site
from unsmooth.nn.backbones.backbone import Backbone
from unsmooth.nn.backbones.messages import edge_messages, messages_footprint
from unsmooth.nn.component import Footprint
from unsmooth.nn.dense import Dense
from unsmooth.nn.finish import FinishingConv


@dataclass(frozen=True, kw_only=True)
class SAGE(Backbone):
    """GraphSAGE with the mean of all neighbours: H' = H W₁ + D⁻¹ A H W₂ + b.

    With edge features, the mean is over ReLU(h_j W₂ + e_ij W₃ + b₃). With relations, each has its own mean and
    weights, and there is still one W₁.
    """

    name = "sage"
    source = "Hamilton, Ying and Leskovec 2017"

    edge_features: bool = setting(
        False, "Add each edge's features to its message. It is on by default if --use names a column of the edges."
    )

    @property
    def reads_edge_features(self) -> bool:
        return self.edge_features

    def conv(self, site: Site) -> nn.Module:
        return MessagesAndSelf(site) if self.edge_features and site.edge_features else MeanAndSelf(site)

    def relational_conv(self, site: Site) -> nn.Module:
        return MeansAndSelf(site, site.edge_features if self.edge_features else 0)

    def footprint(self, site: Site) -> Footprint:
        convolution = Footprint(node_floats=site.outputs, dense_products=2, node_passes=1, edge_passes=1)
        return convolution + messages_footprint(site.outputs) if self.edge_features else convolution

    def relational_footprint(self, site: Site) -> Footprint:
        further = site.relations - 1
        return self.footprint(site) + Footprint(dense_products=further, node_passes=further / 2)


class MeanAndSelf(FinishingConv):
    def __init__(self, site: Site) -> None:
        super().__init__()
        self.own, self.neighbours = _two_maps(site)

    def forward(
        self,
        x: Tensor | Sparse,
        graph: Graph,
        activation: Activation,
        norm: Standardisation | None = None,
        residual: bool = False,
    ) -> Tensor:
        own, weight = self.own, self.neighbours.weight
        assert own.bias is not None
        return convolve(graph.operator("mean"), x, weight, own.weight, own.bias, own.rate, activation, norm, residual)


class MessagesAndSelf(nn.Module):
    def __init__(self, site: Site) -> None:
        super().__init__()
        self.own, self.neighbours = _two_maps(site)
        self.edges = Dense(site.edge_features, site.outputs)

    def forward(self, x: Tensor | Sparse, graph: Graph, activation: Activation) -> Tensor:
        return _plus_mean(self.own(x), self.neighbours(x), graph, self.edges, activation)


class MeansAndSelf(nn.Module):
    def __init__(self, site: Site, edge_features: int) -> None:
        super().__init__()
        relations, gain = range(site.relations), site.architecture.gain / math.sqrt(1 + site.relations)
        shape = site.inputs, site.outputs, site.architecture.dropout, gain
        self.own = Dense(*shape)
        self.neighbours = nn.ModuleList(Dense(*shape, bias=False) for _ in relations)
        self.edges = nn.ModuleList(Dense(edge_features, site.outputs) for _ in relations if edge_features)

    def forward(self, x: Tensor | Sparse, graph: Graph, activation: Activation) -> Tensor:
        out, parts = self.own(x), graph.by_relation()
        for relation, (dense, part) in enumerate(zip(self.neighbours, parts, strict=True)):
            edge_map = self.edges[relation] if self.edges else None
            out = _plus_mean(out, dense(x), part, edge_map, activation if part is parts[-1] else "none")
        return out


def _two_maps(site: Site) -> tuple[Dense, Dense]:
    shape = site.inputs, site.outputs, site.architecture.dropout, site.architecture.gain / math.sqrt(2)
    return Dense(*shape), Dense(*shape, bias=False)


def _plus_mean(addend: Tensor, x: Tensor, graph: Graph, edge_map: nn.Module | None, activation: Activation) -> Tensor:
    if edge_map is None:
        return aggregate(graph.operator("mean"), x, addend, activation)
    return aggregate(*edge_messages(x, graph, edge_map, "mean"), addend, activation)
