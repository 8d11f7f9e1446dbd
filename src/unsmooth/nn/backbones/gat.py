import math
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn

from unsmooth.csr import Sparse
from unsmooth.errors import InputError
from unsmooth.fields import setting
from unsmooth.graph import Graph
from unsmooth.kernels.activation import Activation, activate
from unsmooth.kernels.attention import attend, attend_reference
from unsmooth.kernels.simd import GROUP
from unsmooth.nn.architecture import Site
from unsmooth.nn.backbones.backbone import Backbone
from unsmooth.nn.component import Footprint
from unsmooth.nn.dense import Dense
from unsmooth.tasks.levels import Level


@dataclass(frozen=True, kw_only=True)
class GAT(Backbone):
    """Graph attention: each head averages W h_j over a node and its neighbours, with learned weights.

    The weights are the softmax over j of LeakyReLU(a · W h_j + a' · W h_i), times the edge's weight if it has one.
    With edge features the LeakyReLU also takes e_ij · a'', as in PyG, and a node's own loop has zeros for them.
    The initial gain is √2, as in DGL, which the DSGNN paper used. With PyG's gain of 1, deep stacks train far slower.
    """

    name = "gat"
    source = "Veličković et al. 2018"
    defaults = {"gain": math.sqrt(2)}
    node_defaults = {"activation": "elu", "lr": 0.005, "scaling": "rows"}

    heads: int | Literal["auto"] = setting(
        "auto",
        "The number of heads. auto is 8 for node tasks and 4 for graph tasks, or the next that divides the width.",
        least=1,
    )
    combine: Literal["join", "mean"] = setting(
        "join", "Joined heads share the width, and averaged heads each have all of it."
    )
    dropout: float | Literal["same"] = setting(
        "same", "The dropout rate on the attention weights. By default, the same as `dropout`.", below=1
    )
    edge_features: bool = setting(
        False,
        "Let an edge's features change its attention. It is on by default if --use names a column of the edges.",
    )

    @property
    def reads_edge_features(self) -> bool:
        return self.edge_features

    def conv(self, site: Site) -> nn.Module:
        heads = 1 if site.final else self.count_heads(site.outputs, site.level)
        channels = site.outputs // heads if self.combine == "join" else site.outputs
        dropout = site.architecture.dropout if self.dropout == "same" else self.dropout
        return Attention(site, heads, channels, dropout, site.edge_features if self.edge_features else 0)

    def check(self, site: Site) -> None:
        self.count_heads(site.outputs, site.level)

    def count_heads(self, width: int, level: Level) -> int:
        if self.heads == "auto":
            return next(heads for heads in range(4 if level.many_graphs else 8, 0, -1) if width % heads == 0)
        if self.combine == "join" and width % self.heads:
            raise InputError(f"gat.heads={self.heads} does not divide the width {width}. Change either.")
        return self.heads

    def footprint(self, site: Site) -> Footprint:
        heads = self.count_heads(site.outputs, site.level)
        channels = site.outputs // heads if self.combine == "join" else site.outputs
        projected = heads * (channels + -channels % GROUP)  # The kernel pads each head to whole groups of channels.
        fused = Footprint(
            node_floats=site.outputs + 1.5 * projected, dense_products=1.5, node_passes=1, edge_passes=2.7
        )
        if not self.edge_features:
            return fused
        return fused + Footprint(
            node_floats=3 * projected, edge_floats=3 * projected, working_edge_floats=3 * projected, edge_passes=25
        )


class Attention(nn.Module):
    def __init__(self, site: Site, heads: int, channels: int, dropout: float, edge_features: int) -> None:
        super().__init__()
        gain = site.architecture.gain
        self.dropout = dropout
        self.dense = Dense(site.inputs, heads * channels, site.architecture.dropout, gain, bias=False)
        self.attention = nn.Parameter(torch.randn(2, heads, channels) * gain * math.sqrt(2 / ((heads + 1) * channels)))
        self.bias = nn.Parameter(torch.zeros(site.outputs))
        self.joined = heads * channels == site.outputs
        self.edges = Dense(edge_features, heads, bias=False) if edge_features else None

    def forward(self, x: Tensor | Sparse, graph: Graph, activation: Activation) -> Tensor:
        if self.joined:
            return self._attend(self.dense(x), graph, self.bias, activation)
        heads = self._attend(self.dense(x), graph, None, "none").unflatten(1, self.attention.shape[1:])
        return activate(heads.mean(1), self.bias, activation)

    def _attend(self, z: Tensor, graph: Graph, bias: Tensor | None, activation: Activation) -> Tensor:
        loops, dropout = graph.operator("loops"), self.dropout if self.training else 0.0
        if self.edges is None:
            return attend(loops, z, self.attention, bias, activation, dropout)
        scores, target = self.edges(graph.edge_attr), graph.edge_index[1]
        places = torch.arange(len(target), device=z.device) + target  # Each row of `loops` ends with the node's loop.
        scores = scores.new_zeros(len(loops.values), scores.shape[1]).index_copy(0, places, scores)
        return attend_reference(loops, z, self.attention, bias, activation, dropout, edge_scores=scores)
