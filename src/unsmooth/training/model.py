"""A trained model: all that it takes to go from new input to predictions."""

import os
from collections import deque
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from unsmooth.data.dataset import Dataset, Task
from unsmooth.data.load import load_like
from unsmooth.data.options import DataOptions
from unsmooth.nn.pooling import Pooling
from unsmooth.nn.stack import Stack
from unsmooth.training.batches import for_inference
from unsmooth.training.inputs import Inputs, Scaler, prepare
from unsmooth.training.loop import infer
from unsmooth.training.objective import Objective
from unsmooth.training.settings import Settings

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Model:
    """Its public part is `predict`, `embed` and `save`.

    Attributes:
        encoding: How the reader makes its features.
        origin: The `split`, `missing` and `seed` of its training.
        stacks: The last one predicts. Under a remedy that rewires, each earlier one rewires the graph for the next.
    """

    settings: Settings
    encoding: dict[str, Any]
    origin: dict[str, Any]
    edge_features: int
    scaler: Scaler
    objective: Objective
    stacks: tuple[Stack, ...]

    def __repr__(self) -> str:
        settings = self.settings
        return f"Model({settings.method} on {settings.backbone_name}, depth {settings.depth}, {self.task})"

    @property
    def task(self) -> Task:
        return self.objective.task

    def predict(self, data: Any = None, **options: Any) -> "pd.DataFrame":
        """One row for each input row, in the user's ids, class names and units. `options` are those of `load`."""
        from unsmooth.training.predictions import prediction_table

        dataset = self.read(data, DataOptions.of(**options))
        return prediction_table(dataset, self.outputs(dataset))

    def embed(self, data: Any = None, **options: Any) -> "pd.DataFrame":
        """Each input row's last hidden state, pooled for a graph. A stack that has none gives its outputs."""
        from unsmooth.training.predictions import embedding_table

        dataset = self.read(data, DataOptions.of(**options))
        return embedding_table(dataset, self.embeddings(dataset))

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write what `unsmooth.load_model` opens."""
        from unsmooth.training.saving import save_model

        save_model(self, folder)

    def read(self, data: Any, options: DataOptions = DataOptions()) -> Dataset:
        return load_like(data, self.task, self.encoding, options)

    def inputs(self, data: Dataset) -> Inputs:
        inputs = prepare(data, self.settings, self.scaler, next(self.stacks[-1].parameters()).device)
        for stack in self.stacks[:-1]:
            inputs = rewired(inputs, stack, self.settings)
        return inputs

    def outputs(self, data: Dataset) -> np.ndarray:
        """[rows, outputs]: probabilities or values."""
        batches = for_inference(self.inputs(data), np.arange(len(data.y)), self.task.level)
        return self.objective.decode(infer(self.stacks[-1], batches).mean(0))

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
