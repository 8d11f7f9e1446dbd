from dataclasses import dataclass
from typing import Literal

from torch import nn

from unsmooth.fields import setting
from unsmooth.graph import Operator
from unsmooth.nn.architecture import Site
from unsmooth.nn.backbones.backbone import Backbone
from unsmooth.nn.backbones.gcn import Propagation
from unsmooth.nn.component import Footprint


@dataclass(frozen=True, kw_only=True)
class SGC(Backbone):
    """Simplified graph convolution: Â^K (X W + b), with no activation.

    The linear map comes first, so that remedies find a hidden state after every hop.
    """

    name = "sgc"
    source = "Wu et al. 2019"
    weightless = True
    defaults = {"encoder": "linear"}

    normalization: Literal["symmetric", "row"] = setting(
        "symmetric", "The normalisation of Â, as for gcn.normalization."
    )

    @property
    def aggregation(self) -> Operator:
        return self.normalization

    def conv(self, site: Site) -> nn.Module:
        return Propagation(self.normalization)

    def footprint(self, site: Site) -> Footprint:
        return Footprint(node_passes=1, edge_passes=1)
