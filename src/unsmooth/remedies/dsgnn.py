import math
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn

from unsmooth.fields import setting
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

    layers: Literal["all", "deeper_half"] = setting(
        "all", "Which layers have a head. On a task that needs depth, the heads of shallow layers cannot do well."
    )

    def readout(self, site: Site) -> Readout:
        return HeadPerLayer(site, self.layers_without_head(site.architecture.depth))

    def layers_without_head(self, depth: int) -> int:
        return 0 if self.layers == "all" else depth // 2


class HeadPerLayer(Readout):
    def __init__(self, site: Site, skipped: int) -> None:
        super().__init__(site)
        self.skipped = skipped
        heads, bound = site.architecture.depth - skipped, math.sqrt(6 / (site.inputs + site.outputs))
        self.weight = nn.Parameter(torch.empty(heads, site.inputs, site.outputs).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.zeros(heads, 1, site.outputs))

    def keep(self, state: Tensor, scope: Scope) -> Tensor:
        return self.scored(state, scope)

    def read(self, first: int, kept: Tensor) -> Tensor:
        if first < self.skipped:
            first, kept = self.skipped, kept[self.skipped - first :]
        heads = slice(first - self.skipped, first - self.skipped + len(kept))
        return torch.baddbmm(self.bias[heads], kept, self.weight[heads])

    def forward(self, parts: list[Tensor], initial: Tensor, last: Tensor, scope: Scope) -> Tensor:
        return torch.cat(parts)
