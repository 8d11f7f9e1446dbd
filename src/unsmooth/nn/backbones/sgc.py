from dataclasses import dataclass
from typing import Literal

from torch import nn

from unsmooth.fields import setting
from unsmooth.nn.architecture import Site
from unsmooth.nn.backbones.base import Backbone
from unsmooth.nn.backbones.gcn import Propagation


@dataclass(frozen=True, kw_only=True)
class SGC(Backbone):
    """Simplified graph convolution: Â^K (X W + b), with no activation.

    The linear map comes first, so that remedies find a hidden state after every hop.
    """

    name = "sgc"
    source = "Wu et al. 2019"
    weightless = True
    defaults = {"encoder": "linear"}

    normalization: Literal["symmetric", "row"] = setting("symmetric", "As for gcn.")

    def conv(self, site: Site) -> nn.Module:
        return Propagation(self.normalization)

    def floats_per_node(self, width: int) -> float:
        return 0
