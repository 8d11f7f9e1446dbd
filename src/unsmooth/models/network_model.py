"""A trained stack, with the way from a data set to its inputs."""

from collections import deque
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from unsmooth.batches import Batch, Inputs
from unsmooth.data.dataset import Dataset
from unsmooth.models.model import Model
from unsmooth.models.saved_labels import SavedLabels
from unsmooth.nn.stack import Stack
from unsmooth.training.build import build_stack
from unsmooth.training.loop import infer
from unsmooth.training.scaler import Scaler

if TYPE_CHECKING:
    from unsmooth.models.network import Network


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class NetworkModel(Model):
    """What a `Network` fits.

    Attributes:
        edge_types: The types of edge that it tells apart, the commonest first.
        labels: The training labels, if it takes them as inputs.
        stacks: The last one predicts. Under a remedy that rewires, each earlier one rewires the graph for the next.
    """

    learner: "Network"
    edge_features: int
    edge_types: tuple[str, ...] = ()
    labels: SavedLabels | None = None
    scaler: Scaler
    stacks: tuple[Stack, ...]

    def __repr__(self) -> str:
        return f"Model({self.learner}, {self.task})"

    @property
    def device(self) -> torch.device:
        return next(self.stacks[-1].parameters()).device

    @property
    def libraries_of_features(self) -> set[str]:
        return {"rdkit"} if self.learner.settings.preparation.added_features else set()

    @property
    def takes_labels(self) -> bool:
        return self.labels is not None

    def new_stack(self, device: torch.device) -> Stack:
        sizes = len(self.scaler.scale), self.edge_features, len(self.edge_types)
        return build_stack(self.learner.settings, self.task, *sizes).to(device)

    def first_inputs(self, data: Dataset, device: torch.device) -> Inputs:
        """What the first stack takes. `data` already has the features that the settings add."""
        inputs = self.learner.inputs(data, self.scaler, device, self.edge_types)
        if self.labels is not None:
            inputs.graph.labels = self.labels.on(data, self.task.target, device)
        return inputs

    def inputs(self, data: Dataset) -> Inputs:
        data = self.learner.settings.preparation.with_added_features(data)
        inputs = self.first_inputs(data, self.device)
        for stack in self.stacks[:-1]:
            inputs = self.rewired(inputs, stack)
        return inputs

    def rewired(self, inputs: Inputs, stack: Stack) -> Inputs:
        (remedy,) = self.learner.settings.at("rewire")
        logits = infer(stack, [inputs.whole_graph(np.arange(inputs.graph.num_nodes))]).mean(0)
        return Inputs(inputs.x, remedy.rewire(inputs.graph, logits.softmax(1)))

    def head_logits(self, inputs: Inputs, rows: np.ndarray) -> Tensor:
        """[heads, rows, outputs], on the CPU."""
        return infer(self.stacks[-1], self.task.level.inference_batches(inputs, rows)).cpu()

    def logits(self, data: Dataset) -> np.ndarray:
        return self.head_logits(self.inputs(data), np.arange(len(data.y))).mean(0).numpy()

    @torch.no_grad()
    def embeddings(self, data: Dataset) -> np.ndarray:
        stack, shape, level = self.stacks[-1].eval(), self.learner.settings.architecture, self.task.level
        if data.links is not None:  # A link model embeds the nodes.
            x, graph = self.inputs(data)
            return deque(stack.states(stack.encoder(x), graph), 1)[0].cpu().numpy()
        row_states = level.row_states(replace(shape, pooling="mean") if shape.pooling == "attention" else shape, 0)

        def embed(batch: Batch) -> Tensor:
            # Without a head the last state is the output itself, so take the one before.
            states = deque(stack.states(stack.encoder(batch.x), batch.graph), 2 if shape.head == "none" else 1)
            return row_states(row_states.select(states[0], batch.scored), batch.graph)

        batches = level.inference_batches(self.inputs(data), np.arange(len(data.y)))
        return torch.cat([batch.without_own_labels(embed) for batch in batches]).cpu().numpy()

    def pinned_to(self, data: Dataset) -> Self:
        """The model that takes the known labels of this data, also from altered copies of it."""
        return self if self.labels is None else replace(self, labels=self.labels.pinned_to(data))

    def trimmed(self, depth: int) -> Self:
        """The model of its first layers, which need a head each."""
        shallower = replace(self, learner=self.learner.changed({"depth": depth}))
        stack, trained = shallower.new_stack(self.device), self.stacks[-1].state_dict()
        # A shallower stack has a subset of the tensors, and the first rows of those that hold one row per head.
        shapes = {name: tuple(map(slice, tensor.shape)) for name, tensor in stack.state_dict().items()}
        stack.load_state_dict({name: trained[name][shape] for name, shape in shapes.items()})
        return replace(shallower, stacks=(stack.eval(),))

    def tensors(self) -> dict[str, Tensor]:
        weights = {name: tensor.cpu().contiguous() for name, tensor in nn.ModuleList(self.stacks).state_dict().items()}
        return weights if self.labels is None else weights | self.labels.tensors()

    def description(self) -> dict[str, Any]:
        return super().description() | {
            "method": self.learner.method,
            "backbone": self.learner.backbone,
            "settings": self.learner.flat(),
            "edge_features": self.edge_features,
            "edge_types": list(self.edge_types),
            "stacks": len(self.stacks),
            "feature_scaler": {"centre": self.scaler.centre.tolist(), "scale": self.scaler.scale.tolist()},
        }
