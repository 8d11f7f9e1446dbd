import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from unsmooth.fields import setting
from unsmooth.kernels.activation import Activation
from unsmooth.kernels.linear import linear
from unsmooth.nn.architecture import Site
from unsmooth.remedies.base import Remedy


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

    alpha: float = setting(0.1, "α, the share of the first state in every layer.", most=1)
    strength: float = setting(0.5, "λ. Smaller keeps the layers nearer the identity.")

    def mix(self, site: Site) -> float:
        return self.alpha

    def transform(self, site: Site) -> nn.Module:
        return IdentityMapping(site.outputs, math.log(1 + self.strength / site.layer))


class IdentityMapping(nn.Module):
    identity: Tensor

    def __init__(self, width: int, beta: float) -> None:
        super().__init__()
        self.beta = beta
        self.weight = nn.Parameter(torch.empty(width, width).uniform_(-(width**-0.5), width**-0.5))
        self.register_buffer("identity", torch.eye(width), persistent=False)

    def forward(self, x: Tensor, activation: Activation) -> Tensor:
        return linear(x, torch.lerp(self.identity, self.weight, self.beta), None, activation)
