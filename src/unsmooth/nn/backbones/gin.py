from dataclasses import dataclass

import torch
from torch import Tensor, nn

from unsmooth.csr import Sparse
from unsmooth.graph import Graph, Operator
from unsmooth.kernels.activation import Activation
from unsmooth.kernels.aggregate import aggregate_with_own
from unsmooth.nn.architecture import Site
from unsmooth.nn.backbones.backbone import Backbone
from unsmooth.nn.backbones.messages import edge_messages, messages_footprint
from unsmooth.nn.component import Footprint
from unsmooth.nn.dense import Dense


@dataclass(frozen=True, kw_only=True)
class GIN(Backbone):
    """Graph isomorphism network: h_i' = MLP((1 + ε) h_i + Σ_j m_ij), with bond features where there are any.

    m_ij is h_j, or ReLU(h_j + W e_ij + b) with edge features (Hu et al. 2020). An encoder runs first, so that the
    sum is over hidden states.
    """

    name = "gin"
    source = "Xu et al. 2019"
    defaults = {"encoder": "linear"}

    @property
    def aggregation(self) -> Operator:
        return "loops"

    @property
    def reads_edge_features(self) -> bool:
        return True

    def conv(self, site: Site) -> nn.Module:
        return SumThenMLP(site)

    def footprint(self, site: Site) -> Footprint:
        convolution = Footprint(node_floats=3.5 * site.outputs, dense_products=2, node_passes=1, edge_passes=1)
        return convolution + messages_footprint(site.outputs) if site.edge_features else convolution


class SumThenMLP(nn.Module):
    def __init__(self, site: Site) -> None:
        super().__init__()
        shape = site.architecture
        self.epsilon = nn.Parameter(torch.zeros(()))
        self.edges = Dense(site.edge_features, site.inputs) if site.edge_features else None
        self.first = Dense(site.inputs, shape.width, shape.dropout, shape.gain)
        self.second = Dense(shape.width, site.outputs, 0.0, shape.gain)

    def forward(self, x: Tensor | Sparse, graph: Graph, activation: Activation) -> Tensor:
        x = x.to_dense() if isinstance(x, Sparse) else x
        matrix, messages = graph.operator("sum"), x
        if self.edges is not None:
            matrix, messages = edge_messages(x, graph, self.edges, "sum")
        total = aggregate_with_own(matrix, messages, x, self.epsilon)
        return self.second(self.first(total, "relu"), activation)
