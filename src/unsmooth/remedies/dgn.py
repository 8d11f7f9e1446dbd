from dataclasses import dataclass

import torch
from torch import Tensor, nn

from unsmooth.fields import setting
from unsmooth.graph import Graph
from unsmooth.nn.architecture import Site
from unsmooth.remedies.remedy import Remedy

EPSILON, MOMENTUM = 1e-5, 0.1


@dataclass(frozen=True, kw_only=True)
class DGN(Remedy):
    """Differentiable group normalisation: normalise soft clusters of nodes apart from each other.

    H' = H + λ Σ_g BatchNorm_g(S_g ⊙ H), with S = softmax(H U).
    """

    name = "dgn"
    source = "Zhou et al. 2020"
    needs_head = False
    states_kept = 3

    groups: int = setting(10, "The number of soft clusters.", least=1)
    strength: float = setting(
        0.01, "The weight λ of the normalised clusters. Its authors use 0.001 when shallow and 0.03 when deep."
    )

    def norm(self, site: Site) -> nn.Module:
        return GroupNorm(site.outputs, self.groups, self.strength)


class GroupNorm(nn.Module):
    """The moments of S_g ⊙ H are matrix products, so no [nodes, groups, width] tensor is made."""

    running_mean: Tensor
    running_var: Tensor

    def __init__(self, width: int, groups: int, strength: float) -> None:
        super().__init__()
        self.strength = strength
        self.assign = nn.Linear(width, groups, bias=False)
        self.weight, self.bias = nn.Parameter(torch.ones(groups, width)), nn.Parameter(torch.zeros(groups, width))
        self.register_buffer("running_mean", torch.zeros(groups, width))
        self.register_buffer("running_var", torch.ones(groups, width))

    def forward(self, x: Tensor, graph: Graph) -> Tensor:
        shares = (self.assign.weight @ x.T).softmax(0)
        mean, variance, rows = self.running_mean, self.running_var, len(x)
        if self.training and rows > 1:
            mean = shares @ x / rows
            variance = (shares.square() @ (x * x) / rows - mean.square()).clamp_min(0)
            self.running_mean.lerp_(mean.detach(), MOMENTUM)
            self.running_var.lerp_(variance.detach() * rows / (rows - 1), MOMENTUM)
        scale = self.weight * torch.rsqrt(variance + EPSILON)
        shift = (self.bias - mean * scale).sum(0)
        # The shares of a node sum to 1, so H itself can join the product.
        return torch.addcmul(self.strength * shift, x, shares.T @ (1 + self.strength * scale))
