from dataclasses import dataclass
from typing import Literal

from torch import Tensor, nn

from unsmooth.fields import setting
from unsmooth.graph import Graph
from unsmooth.nn.architecture import Site
from unsmooth.nn.dense import Dense
from unsmooth.remedies.remedy import Remedy
from unsmooth.tasks.pooling import Pooling


@dataclass(frozen=True, kw_only=True)
class VirtualNode(Remedy):
    """Give each graph one more node, joined to all the others, so that any two nodes are one layer apart.

    Before each layer, v' = MLP(v + pool(H)), and v' is added to every node of its graph. v starts at 0, and the MLP's
    last weights start at 1/√depth of their usual size. Under `partitions`, training pools the nodes of the batch.
    """

    name = "virtualnode"
    source = "Gilmer et al. 2017; Hu et al. 2020 (OGB)"
    states_kept = 1
    defaults = {"encoder": "linear"}

    pooling: Literal["mean", "max", "sum"] = setting(
        "mean",
        "How the virtual node combines its graph's nodes. With max, one node can be heard in a large graph.",
    )

    def relay(self, site: Site) -> nn.Module:
        return Exchange(site, self.pooling)


class Exchange(nn.Module):
    def __init__(self, site: Site, pooling: str) -> None:
        super().__init__()
        self.pool = Pooling(pooling, site.inputs)
        self.first = Dense(site.inputs, site.inputs)
        self.second = Dense(site.inputs, site.inputs, gain=site.architecture.depth**-0.5)

    def forward(self, h: Tensor, virtual: Tensor | None, graph: Graph) -> tuple[Tensor, Tensor]:
        pooled = self.pool(h, graph)
        virtual = self.second(self.first(pooled if virtual is None else virtual + pooled, "relu"))
        return h + (virtual if graph.num_graphs == 1 else virtual.index_select(0, graph.batch)), virtual
