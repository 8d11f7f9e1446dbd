from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

from torch import Tensor, nn

from unsmooth.batches import Batch, Penalty
from unsmooth.data.dataset import Dataset
from unsmooth.graph import Graph, Operator
from unsmooth.nn.architecture import Architecture, Site
from unsmooth.nn.backbones import GCN, Backbone
from unsmooth.nn.component import Component, Footprint
from unsmooth.nn.readout import Readout
from unsmooth.tasks.task import Task

EXCLUSIVE_STAGES = "labels", "relay", "block", "step", "norm", "skip", "readout", "rewire"
STAGES = "features", "batch", "graph", *EXCLUSIVE_STAGES, "penalty"


@dataclass(frozen=True, kw_only=True)
class Remedy(Component):
    """Settings that build parts for some stages of the stack. A remedy takes part in the stages that it overrides.

    Attributes:
        needs_head: It works on hidden states, so the stack cannot end in the outputs by default.
        needs_edges: It does nothing on a backbone that reads no edges.
        head_per_layer: It gives every layer a head, so a trained model can be trimmed to fewer layers.
        states_kept: How many more states of the hidden width a layer keeps with it for the backward pass.
    """

    needs_head: ClassVar[bool] = True
    needs_edges: ClassVar[bool] = False
    head_per_layer: ClassVar[bool] = False
    states_kept: ClassVar[float] = 0

    @classmethod
    def stages(cls) -> list[str]:
        return [stage for stage in STAGES if getattr(cls, stage) is not getattr(Remedy, stage)]

    def objection(self, task: Task, backbone: Backbone, architecture: Architecture) -> str | None:
        """Why it does not fit this model, if it does not."""
        if "step" in self.stages() and not isinstance(backbone, GCN):
            return "it replaces the convolution of the gcn backbone, and no other"
        if self.needs_edges and backbone.aggregation is None:
            return "this backbone reads no edges in training"
        if "readout" in self.stages() and self.needs_head and architecture.head == "none":
            return "it puts heads on hidden states, and head=none leaves none"
        return None

    def footprint(self, site: Site) -> Footprint:
        """A typical cost for its stages."""
        stages, depth = self.stages(), site.architecture.depth
        return Footprint(
            node_floats=self.states_kept * site.outputs,
            row_floats=site.outputs / 2 if "readout" in stages else 0,
            extra_heads=depth - self.layers_without_head(depth) - 1 if self.head_per_layer else 0,
            node_passes=1 if "norm" in stages else 0,
            extra_layers=3 if "penalty" in stages else 0,
        )

    def layers_without_head(self, depth: int) -> int:
        """With `head_per_layer`, how many of the first layers have none after all."""
        return 0

    def notes(self, data: Dataset, graph: Graph) -> list[str]:
        """What the user should know about it on this data."""
        return []

    def features(self, x: Tensor, unknown: Tensor, graph: Graph) -> Tensor:
        """New features. This runs once before training, and only if some cells are unknown."""
        return x

    def batch(self, batch: Batch) -> Batch:
        """The batch for one training step."""
        return batch

    def graph(self, graph: Graph) -> Graph:
        """The graph for one training step."""
        return graph

    def labels(self, site: Site) -> nn.Module:
        """A module from the known labels [nodes, site.inputs] to what is added to the first state."""
        raise NotImplementedError

    def relay(self, site: Site) -> nn.Module:
        """A module `(state, own, graph) -> (state, own)` that runs before a layer. The first is given None as `own`."""
        raise NotImplementedError

    def block(self, site: Site, conv: Callable[[Site], nn.Module], norm: nn.Module | None) -> nn.Module:
        """A module `(state, encoder's output, graph) -> state` in place of a whole layer, which keeps the width.

        `conv` builds the backbone's convolution, and `norm` is another remedy's. Dropout is left to the blocks: the
        readout has none, and the encoder has `encoder_dropout()`.
        """
        raise NotImplementedError

    def encoder_dropout(self) -> float:
        return 0.0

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
        """The module that turns the layers' states into logits."""
        raise NotImplementedError

    def rewire(self, graph: Graph, probabilities: Tensor) -> Graph:
        """The graph for the next training. Training repeats while validation improves, at most `rounds()` times."""
        raise NotImplementedError

    def rounds(self) -> int:
        return 0

    def penalty(self, graph: Graph) -> Penalty:
        """A function of the last state, which is added to the loss."""
        raise NotImplementedError

    def penalties(self, whole: Graph) -> Callable[[Graph], Penalty]:
        """What gives each batch of one training its `penalty`. Override it to remember something across batches."""
        return self.penalty
