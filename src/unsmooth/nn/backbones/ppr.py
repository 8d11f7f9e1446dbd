from dataclasses import dataclass

from torch import Tensor, nn
from torch.nn import functional

from unsmooth.fields import setting
from unsmooth.graph import Graph
from unsmooth.kernels.activation import Activation
from unsmooth.kernels.diffusion import diffuse
from unsmooth.nn.architecture import Site
from unsmooth.nn.backbones.base import Backbone


@dataclass(frozen=True, kw_only=True)
class PPR(Backbone):
    """Propagate the features by personalised PageRank before training, and fit a linear model on the result.

    Z₀ = X and Z' = (1 − α) Â Z + α X, for `depth` steps. Each row of Z is then scaled to length 1. With `encoder=mlp`
    the model has a hidden layer. The steps are done once, so the stack's layers only hand their input on.
    """

    name = "ppr"
    source = "Wu et al. 2019, with the propagation of Gasteiger, Bojchevski and Günnemann 2019"
    weightless = True
    defaults = {"encoder": "linear", "depth": 16, "dropout": 0.0}
    node_defaults = {"lr": 0.1}

    alpha: float = setting(0.1, "α, the chance of a return to the start.", most=1)

    def propagated(self, x: Tensor, graph: Graph, steps: int) -> Tensor:
        z = x
        for _ in range(steps):
            z = diffuse(graph.operator("symmetric"), z, x, self.alpha)
        return functional.normalize(z)

    def conv(self, site: Site) -> nn.Module:
        return Unchanged()

    def floats_per_node(self, width: int) -> float:
        return 0


class Unchanged(nn.Module):
    def forward(self, x: Tensor, graph: Graph, activation: Activation) -> Tensor:
        return x
