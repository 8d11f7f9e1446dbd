import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from unsmooth.nn.architecture import Site
from unsmooth.nn.readout import Readout, Scope
from unsmooth.remedies.remedy import Remedy


@dataclass(frozen=True, kw_only=True)
class DSGNN(Remedy):
    """Deep supervision: every layer has its own linear head, and the loss is the mean of the heads' losses.

    Head k gives Z_k = H_k W_k + b_k, after pooling for graph tasks. Prediction averages the Z_k before the softmax.
    The paper counts the heads as a layer, so its K-layer model has depth K − 1 here.
    """

    name = "dsgnn"
    source = "Elinas and Bonilla, Addressing Over-Smoothing in Graph Neural Networks via Deep Supervision"
    head_per_layer = True
    node_defaults = {"dropout": 0.2}

    def readout(self, site: Site) -> Readout:
        return HeadPerLayer(site)


class HeadPerLayer(Readout):
    def __init__(self, site: Site) -> None:
        super().__init__(site)
        depth, bound = site.architecture.depth, math.sqrt(6 / (site.inputs + site.outputs))
        self.weight = nn.Parameter(torch.empty(depth, site.inputs, site.outputs).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.zeros(depth, 1, site.outputs))

    def keep(self, state: Tensor, scope: Scope) -> Tensor:
        return self.scored(state, scope)

    def read(self, first: int, kept: Tensor) -> Tensor:
        heads = slice(first, first + len(kept))
        return torch.baddbmm(self.bias[heads], kept, self.weight[heads])

    def forward(self, parts: list[Tensor], initial: Tensor, last: Tensor, scope: Scope) -> Tensor:
        return torch.cat(parts)
