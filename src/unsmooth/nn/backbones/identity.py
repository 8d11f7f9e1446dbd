from dataclasses import dataclass

from torch import Tensor, nn

from unsmooth.graph import Graph
from unsmooth.kernels.activation import Activation
from unsmooth.nn.architecture import Site
from unsmooth.nn.backbones.backbone import Backbone
from unsmooth.nn.component import Footprint


@dataclass(frozen=True, kw_only=True)
class Identity(Backbone):
    """Layers that hand their input on, for a learner that has passed its messages before training."""

    name = "identity"
    weightless = True
    rowwise = True

    @property
    def aggregation(self) -> None:
        return None

    def conv(self, site: Site) -> nn.Module:
        return Unchanged()

    def footprint(self, site: Site) -> Footprint:
        return Footprint()


class Unchanged(nn.Module):
    def forward(self, x: Tensor, graph: Graph, activation: Activation) -> Tensor:
        return x
