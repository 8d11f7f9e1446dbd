"""A trained model: all that it takes to go from new input to predictions."""

from collections import deque
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from unsmooth.data.dataset import Dataset
from unsmooth.nn.pooling import Pooling
from unsmooth.nn.stack import Stack
from unsmooth.training.batches import for_inference
from unsmooth.training.inputs import Inputs, Scaler, featured, prepare
from unsmooth.training.loop import infer
from unsmooth.training.predictor import Predictor
from unsmooth.training.settings import Settings


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Model(Predictor):
    """
    Attributes:
        origin: The `split`, `missing` and `seed` of its training.
        stacks: The last one predicts. Under a remedy that rewires, each earlier one rewires the graph for the next.
    """

    settings: Settings
    origin: dict[str, Any]
    edge_features: int
    scaler: Scaler
    stacks: tuple[Stack, ...]

    def __repr__(self) -> str:
        settings = self.settings
        return f"Model({settings.method} on {settings.backbone_name}, depth {settings.depth}, {self.task})"

    def inputs(self, data: Dataset) -> Inputs:
        device = next(self.stacks[-1].parameters()).device
        inputs = prepare(featured(data, self.settings), self.settings, self.scaler, device)
        for stack in self.stacks[:-1]:
            inputs = rewired(inputs, stack, self.settings)
        return inputs

    def logits(self, data: Dataset) -> Tensor:
        batches = for_inference(self.inputs(data), np.arange(len(data.y)), self.task.level)
        return infer(self.stacks[-1], batches).mean(0).cpu()

    @torch.no_grad()
    def embeddings(self, data: Dataset) -> np.ndarray:
        stack, parts = self.stacks[-1].eval(), []
        pooling = Pooling("mean" if self.settings.pooling == "attention" else self.settings.pooling, 0)
        for batch in for_inference(self.inputs(data), np.arange(len(data.y)), self.task.level):
            # Without a head the last state is the output itself, so take the one before.
            states = deque(stack.states(stack.encoder(batch.x), batch.graph), 2 if self.settings.head == "none" else 1)
            hidden = states[0]
            parts.append(hidden if self.task.level == "node" else pooling(hidden, batch.graph))
        return torch.cat(parts).cpu().numpy()


def rewired(inputs: Inputs, stack: Stack, settings: Settings) -> Inputs:
    logits = infer(stack, for_inference(inputs, np.arange(inputs.graph.num_nodes), "node")).mean(0)
    return Inputs(inputs.x, settings.at("rewire")[0].rewire(inputs.graph, logits.softmax(1)))
