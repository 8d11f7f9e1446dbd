from dataclasses import dataclass

from torch import Tensor, nn

from unsmooth.fields import setting
from unsmooth.graph import Graph, Operator
from unsmooth.kernels.activation import Activation
from unsmooth.kernels.diffusion import diffuse
from unsmooth.nn.architecture import Site
from unsmooth.remedies.remedy import Remedy


@dataclass(frozen=True, kw_only=True)
class APPNP(Remedy):
    """Predict, then propagate by personalised PageRank.

    Z₀ = MLP(X), and Z' = (1 − α) Â Z + α Z₀. Edges are not dropped; add `dropedge` for that.
    """

    name = "appnp"
    source = "Gasteiger, Bojchevski and Günnemann 2019"
    weightless = True
    needs_head = False
    defaults = {"encoder": "mlp", "depth": 10}
    node_defaults = {"scaling": "rows", "epochs": 1500, "select": "loss"}

    alpha: float = setting(0.1, "The teleport probability α of personalised PageRank.", most=1)

    def step(self, site: Site, operator: Operator) -> nn.Module:
        return Restart(operator, self.alpha)


class Restart(nn.Module):
    def __init__(self, operator: Operator, alpha: float) -> None:
        super().__init__()
        self.operator, self.alpha = operator, alpha

    def forward(self, z: Tensor, graph: Graph, activation: Activation, initial: Tensor) -> Tensor:
        return diffuse(graph.operator(self.operator), z, initial, self.alpha)
