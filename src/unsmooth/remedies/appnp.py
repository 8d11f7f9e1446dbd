from dataclasses import dataclass

from unsmooth.fields import setting
from unsmooth.nn.architecture import Site
from unsmooth.remedies.base import Remedy


@dataclass(frozen=True, kw_only=True)
class APPNP(Remedy):
    """Predict, then propagate by personalised PageRank.

    Z₀ = MLP(X), and Z' = (1 − α) Â Z + α Z₀. Edges are not dropped; add `dropedge` for that.
    """

    name = "appnp"
    source = "Gasteiger, Bojchevski and Günnemann 2019"
    needs_head = False
    defaults = {"encoder": "mlp", "depth": 10}
    node_defaults = {"scaling": "rows", "epochs": 1500, "select": "loss"}

    alpha: float = setting(0.1, "α, the chance of a return to the start.", most=1)

    def mix(self, site: Site) -> float:
        return self.alpha

    def transform(self, site: Site) -> None:
        return None
