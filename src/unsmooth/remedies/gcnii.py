import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from unsmooth.fields import setting
from unsmooth.graph import Graph, Operator
from unsmooth.kernels.activation import Activation
from unsmooth.kernels.diffusion import diffuse
from unsmooth.nn.architecture import Site
from unsmooth.remedies.remedy import Remedy


@dataclass(frozen=True, kw_only=True)
class GCNII(Remedy):
    """An initial residual, and weights that stay near the identity.

    P = (1 − α) Â H + α H₀, and H' = ReLU((1 − β) P + β P W), with β = ln(1 + λ / layer). The node-level defaults are
    the published recipe for Cora, which needs its two weight decays and selection on the validation loss.
    """

    name = "gcnii"
    source = "Chen et al. 2020"
    states_kept = 1
    defaults = {"encoder": "dense", "depth": 16}
    node_defaults = {"scaling": "rows", "dropout": 0.6, "layer_decay": 0.01, "epochs": 1500, "select": "loss"}

    alpha: float = setting(0.1, "The share α of the first state in every layer.", most=1)
    strength: float = setting(0.5, "The strength λ of the weights. A smaller one keeps the layers nearer the identity.")

    def step(self, site: Site, operator: Operator) -> nn.Module:
        return IdentityMapping(site, operator, self.alpha, math.log(1 + self.strength / site.layer))


class IdentityMapping(nn.Module):
    def __init__(self, site: Site, operator: Operator, alpha: float, beta: float) -> None:
        super().__init__()
        self.operator, self.alpha, self.beta, self.dropout = operator, alpha, beta, site.architecture.dropout
        bound = site.architecture.gain / math.sqrt(site.outputs)
        self.weight = nn.Parameter(torch.empty(site.outputs, site.outputs).uniform_(-bound, bound))

    def forward(self, h: Tensor, graph: Graph, activation: Activation, initial: Tensor) -> Tensor:
        dropout = self.dropout if self.training else 0.0
        return diffuse(
            graph.operator(self.operator), h, initial, self.alpha, dropout, self.weight, self.beta, activation
        )
