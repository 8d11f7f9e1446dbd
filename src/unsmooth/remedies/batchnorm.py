from dataclasses import dataclass

from torch import nn

from unsmooth.nn.architecture import Site
from unsmooth.nn.finish import Standardise
from unsmooth.remedies.remedy import Remedy


@dataclass(frozen=True, kw_only=True)
class BatchNorm(Remedy):
    """Standardise each channel over the nodes, then scale and shift it by learned amounts.

    With `residual` it is the strongest simple recipe on heterophilous graphs (Luo et al. 2024).
    """

    name = "batchnorm"
    source = "Ioffe and Szegedy 2015"
    states_kept = 1

    def norm(self, site: Site) -> nn.Module:
        return Standardise(site.outputs)
