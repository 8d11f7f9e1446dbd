from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn

from unsmooth.csr import Sparse
from unsmooth.fields import setting
from unsmooth.graph import Graph, Operator
from unsmooth.kernels.activation import Activation
from unsmooth.kernels.aggregate import aggregate
from unsmooth.kernels.batchnorm import Standardisation
from unsmooth.kernels.convolution import convolve
from unsmooth.nn.architecture import Site
from unsmooth.nn.backbones.backbone import Backbone
from unsmooth.nn.dense import Dense
from unsmooth.nn.finish import FinishingConv


@dataclass(frozen=True, kw_only=True)
class GCN(Backbone):
    """Graph convolution: H' = Â H W + b."""

    name = "gcn"
    source = "Kipf and Welling 2017"

    normalization: Literal["symmetric", "row"] = setting(
        "symmetric", "The normalisation of Â: symmetric is D̃^-1/2 (A + I) D̃^-1/2, and row is D̃⁻¹ (A + I)."
    )

    @property
    def aggregation(self) -> Operator:
        return self.normalization

    def conv(self, site: Site) -> nn.Module:
        return Convolution(site, self.normalization)


class Convolution(FinishingConv):
    def __init__(self, site: Site, operator: Operator) -> None:
        super().__init__()
        self.operator = operator
        self.dense = Dense(site.inputs, site.outputs, site.architecture.dropout, site.architecture.gain, bias=False)
        self.bias = nn.Parameter(torch.zeros(site.outputs))

    def forward(
        self,
        x: Tensor | Sparse,
        graph: Graph,
        activation: Activation,
        norm: Standardisation | None = None,
        residual: bool = False,
    ) -> Tensor:
        matrix, dense = graph.operator(self.operator), self.dense
        return convolve(matrix, x, dense.weight, None, self.bias, dense.rate, activation, norm, residual)


class Propagation(nn.Module):
    """H' = Â H."""

    def __init__(self, operator: Operator) -> None:
        super().__init__()
        self.operator = operator

    def forward(self, x: Tensor, graph: Graph, activation: Activation, initial: Tensor | None = None) -> Tensor:
        return aggregate(graph.operator(self.operator), x, None, activation)
