from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn

from unsmooth.data.dataset import Dataset
from unsmooth.fields import setting
from unsmooth.graph import Graph
from unsmooth.nn.architecture import Site
from unsmooth.remedies.remedy import Remedy
from unsmooth.tasks.pooling import Pooling

EPSILON = 1e-6


@dataclass(frozen=True, kw_only=True)
class PairNorm(Remedy):
    """Keep the total distance between a graph's nodes constant from layer to layer.

    With c = x − the column mean, each over the node's own graph:
    pn is s c / √(ε + mean ‖c‖²), si is s c_i / √(ε + ‖c_i‖²), and scs is s x_i / √(ε + ‖x_i‖²) − the column mean.
    On a GCN it averages over neighbours, as its authors do.
    """

    name = "pairnorm"
    source = "Zhao and Akoglu 2020"
    needs_head = False
    states_kept = 2
    defaults = {"gcn.normalization": "row"}

    mode: Literal["pn", "si", "scs"] = setting(
        "si", "What is scaled: the whole graph (pn), each node after centring (si), or each node before it (scs)."
    )
    scale: float = setting(1.0, "The scale s of the normalised states.", zero=False)

    def notes(self, data: Dataset, graph: Graph) -> list[str]:
        erases = "pairnorm centres each graph, which erases one whose nodes are all alike, such as benzene or one atom."
        return [erases] if graph.num_graphs > 1 and self.mode != "scs" else []

    def norm(self, site: Site) -> nn.Module:
        return CentreAndScale(self, site)


class CentreAndScale(nn.Module):
    def __init__(self, settings: PairNorm, site: Site) -> None:
        super().__init__()
        self.mode, self.scale, self.pooling = settings.mode, settings.scale, Pooling("mean", site.outputs)

    def forward(self, x: Tensor, graph: Graph) -> Tensor:
        if self.mode == "scs":
            return x * self._factor(_squared_norms(x)) - self._mean(x, graph)
        centred = x - self._mean(x, graph)
        squares = _squared_norms(centred)
        return centred * self._factor(squares if self.mode == "si" else self._mean(squares, graph))

    def _mean(self, x: Tensor, graph: Graph) -> Tensor:
        if graph.num_graphs == 1:
            return x.sum(0) / len(x)
        return self.pooling(x, graph).index_select(0, graph.batch)

    def _factor(self, squares: Tensor) -> Tensor:
        return self.scale * torch.rsqrt(EPSILON + squares)


def _squared_norms(x: Tensor) -> Tensor:
    return (x * x).sum(1, keepdim=True)
