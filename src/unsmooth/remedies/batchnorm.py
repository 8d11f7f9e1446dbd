from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn
from torch.nn import functional

from unsmooth.nn.architecture import Site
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


class Standardise(nn.BatchNorm1d):
    """A single row has no variance, so it is given the running statistics, as in evaluation."""

    def forward(self, x: Tensor, graph: Any = None) -> Tensor:
        if len(x) > 1:
            return super().forward(x)
        return functional.batch_norm(x, self.running_mean, self.running_var, self.weight, self.bias, eps=self.eps)
