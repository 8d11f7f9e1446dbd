import math
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn

from unsmooth.errors import InputError
from unsmooth.fields import setting
from unsmooth.graph import Graph, Sparse
from unsmooth.kernels.activation import Activation, activate
from unsmooth.kernels.attention import attend
from unsmooth.nn.architecture import Site
from unsmooth.nn.backbones.backbone import Backbone
from unsmooth.nn.component import Footprint
from unsmooth.nn.dense import Dense
from unsmooth.tasks.levels import Level


@dataclass(frozen=True, kw_only=True)
class GAT(Backbone):
    """Graph attention: each head averages W h_j over a node and its neighbours, with learned weights.

    The weights are the softmax over j of LeakyReLU(a · W h_j + a' · W h_i), times the edge's weight if it has one.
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

    def conv(self, site: Site) -> nn.Module:
        heads = 1 if site.final else self.count_heads(site.outputs, site.level)
        channels = site.outputs // heads if self.combine == "join" else site.outputs
        return Attention(site, heads, channels, site.architecture.dropout if self.dropout == "same" else self.dropout)

    def check(self, site: Site) -> None:
        self.count_heads(site.outputs, site.level)

    def count_heads(self, width: int, level: Level) -> int:
        if self.heads == "auto":
            return next(heads for heads in range(4 if level.many_graphs else 8, 0, -1) if width % heads == 0)
        if self.combine == "join" and width % self.heads:
            raise InputError(f"gat.heads={self.heads} does not divide the width {width}. Change either.")
        return self.heads

    def footprint(self, site: Site) -> Footprint:
        projected = site.outputs * (1 if self.combine == "join" else self.count_heads(site.outputs, site.level))
        return Footprint(node_floats=site.outputs + 1.5 * projected, dense_products=1.5, node_passes=1, edge_passes=2.7)


class Attention(nn.Module):
    def __init__(self, site: Site, heads: int, channels: int, dropout: float) -> None:
        super().__init__()
        gain = site.architecture.gain
        self.dropout = dropout
        self.dense = Dense(site.inputs, heads * channels, site.architecture.dropout, gain, bias=False)
        self.attention = nn.Parameter(torch.randn(2, heads, channels) * gain * math.sqrt(2 / ((heads + 1) * channels)))
        self.bias = nn.Parameter(torch.zeros(site.outputs))
        self.joined = heads * channels == site.outputs

    def forward(self, x: Tensor | Sparse, graph: Graph, activation: Activation) -> Tensor:
        loops, dropout = graph.operator("loops"), self.dropout if self.training else 0.0
        if self.joined:
            return attend(loops, self.dense(x), self.attention, self.bias, activation, dropout)
        heads = attend(loops, self.dense(x), self.attention, dropout=dropout).unflatten(1, self.attention.shape[1:])
        return activate(heads.mean(1), self.bias, activation)
