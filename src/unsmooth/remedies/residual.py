from dataclasses import dataclass

from torch import nn

from unsmooth.fields import setting
from unsmooth.nn.architecture import Site
from unsmooth.nn.finish import Add
from unsmooth.remedies.remedy import Remedy


@dataclass(frozen=True, kw_only=True)
class Residual(Remedy):
    """Add each layer's input to its output, after the activation.

    The first layer has no skip unless its input already has the hidden width.
    """

    name = "residual"
    source = "He et al. 2016"
    states_kept = 1
    node_defaults = {"lr": 0.005}

    damped: bool = setting(
        True, "Divide the initial weights of layers with a skip by √depth, so that the sum does not explode."
    )

    def skip_gain(self, site: Site) -> float:
        return site.architecture.depth**-0.5 if self.damped else 1.0

    def skip(self, site: Site) -> nn.Module:
        return Add()
