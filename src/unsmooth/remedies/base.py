from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

from torch import Tensor, nn

from unsmooth.data.dataset import Dataset, Task
from unsmooth.graph import Graph, Operator
from unsmooth.nn.architecture import Component, Site
from unsmooth.nn.backbones.base import Backbone
from unsmooth.nn.readout import Readout

EXCLUSIVE_STAGES = "step", "norm", "skip", "readout", "rewire"
STAGES = "features", "graph", *EXCLUSIVE_STAGES, "penalty"
Penalty = Callable[[Tensor], Tensor]


@dataclass(frozen=True, kw_only=True)
class Remedy(Component):
    """Settings that build parts for some stages of the stack. A remedy takes part in the stages that it overrides.

    Attributes:
        needs_head: It works on hidden states, so the stack cannot end in the outputs by default.
        needs_edges: It does nothing on the `mlp` and `ppr` backbones.
        states_kept: How many more states of the hidden width a layer keeps with it, for the memory estimate.
    """

    needs_head: ClassVar[bool] = True
    needs_edges: ClassVar[bool] = False
    states_kept: ClassVar[float] = 0

    @classmethod
    def stages(cls) -> list[str]:
        return [stage for stage in STAGES if getattr(cls, stage) is not getattr(Remedy, stage)]

    def objection(self, task: Task, backbone: Backbone) -> str | None:
        """Why it does not fit, if it does not."""
        if "step" in self.stages() and backbone.name != "gcn":
            return "it is a form of the gcn backbone's step, and replaces no other"
        edgeless = self.needs_edges and backbone.name in ("mlp", "ppr")
        return f"the {backbone.name} backbone reads no edges in training" if edgeless else None

    def notes(self, data: Dataset, graph: Graph) -> list[str]:
        """What the user should know about it on this data."""
        return []

    def features(self, x: Tensor, unknown: Tensor, graph: Graph) -> Tensor:
        """Once, before training, and only if some cells are unknown."""
        return x

    def graph(self, graph: Graph) -> Graph:
        """Before each training step."""
        return graph

    def step(self, site: Site, operator: Operator) -> nn.Module:
        """A module `(state, graph, activation, encoder's output) -> state` in place of a GCN's convolution."""
        raise NotImplementedError

    def norm(self, site: Site) -> nn.Module:
        """A module `(state, graph) -> state`, which runs before the activation."""
        raise NotImplementedError

    def skip(self, site: Site) -> nn.Module:
        """A module `(output, input) -> state`, for the layers whose two widths agree."""
        raise NotImplementedError

    def skip_gain(self, site: Site) -> float:
        """A factor for the initial weights of a layer that has the skip."""
        return 1.0

    def readout(self, site: Site) -> Readout:
        raise NotImplementedError

    def rewire(self, graph: Graph, probabilities: Tensor) -> Graph:
        """Between two trainings, which repeat while validation improves, at most `rounds()` times."""
        raise NotImplementedError

    def rounds(self) -> int:
        return 0

    def penalty(self, graph: Graph) -> Penalty:
        """A function of the last state, which is added to the loss."""
        raise NotImplementedError
