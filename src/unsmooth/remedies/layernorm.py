from dataclasses import dataclass

import torch
from torch import Tensor, nn

from unsmooth.graph import Graph
from unsmooth.kernels.norm import layer_norm
from unsmooth.nn.architecture import Site
from unsmooth.remedies.remedy import Remedy


@dataclass(frozen=True, kw_only=True)
class LayerNorm(Remedy):
    """Standardise each node over its channels, then scale and shift each channel by learned amounts.

    Unlike `batchnorm`, it does the same in training and in evaluation, whatever the batch holds.
    """

    name = "layernorm"
    source = "Ba, Kiros and Hinton 2016"
    states_kept = 1

    def norm(self, site: Site) -> nn.Module:
        return StandardiseRows(site.outputs)


class StandardiseRows(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.weight, self.bias = nn.Parameter(torch.ones(width)), nn.Parameter(torch.zeros(width))

    def forward(self, x: Tensor, graph: Graph) -> Tensor:
        return layer_norm(x, self.weight, self.bias)
