from dataclasses import dataclass

import torch
from torch import Tensor, nn

from unsmooth.fields import setting
from unsmooth.graph import Graph, Operator
from unsmooth.kernels.activation import Activation
from unsmooth.kernels.aggregate import aggregate
from unsmooth.nn.architecture import Site
from unsmooth.remedies.remedy import Remedy


@dataclass(frozen=True, kw_only=True)
class GPRGNN(Remedy):
    """Generalised PageRank: a learned weight for each hop, which may be negative.

    The output is Σ γ_k Â^k Z over k = 0 ... K, where Z = MLP(X). γ starts as personalised PageRank, with
    γ_k = α (1 − α)^k and γ_K = (1 − α)^K, and has no weight decay. The sum is taken by Horner's rule: H_0 = γ_K Z and
    H_k = Â H_(k−1) + γ_(K−k) Z. So the last state is the output, and any readout can follow.
    """

    name = "gprgnn"
    source = "Chien et al. 2021"
    weightless = True
    needs_head = False
    states_kept = 1
    defaults = {"encoder": "mlp", "depth": 10}
    node_defaults = {"scaling": "rows", "epochs": 1000, "select": "loss"}

    alpha: float = setting(0.1, "The teleport probability α of the PageRank weights that γ starts from.", most=1)

    def step(self, site: Site, operator: Operator) -> nn.Module:
        depth, kept = site.architecture.depth, 1 - self.alpha
        own = self.alpha * kept ** (depth - site.layer)
        return HornerStep(operator, [own, kept**depth] if site.layer == 1 else [own])


class HornerStep(nn.Module):
    """`gamma` holds the weight of Z. In the first layer it also holds γ_K, the weight of the state that arrives."""

    has_weight_decay = False

    def __init__(self, operator: Operator, gamma: list[float]) -> None:
        super().__init__()
        self.operator, self.gamma = operator, nn.Parameter(torch.tensor(gamma))

    def forward(self, h: Tensor, graph: Graph, activation: Activation, initial: Tensor) -> Tensor:
        h = self.gamma[1] * h if len(self.gamma) > 1 else h
        return aggregate(graph.operator(self.operator), h, self.gamma[0] * initial)
