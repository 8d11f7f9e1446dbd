"""Train a user's own PyG model in our loop."""

import hashlib
import math
import statistics
from dataclasses import replace
from typing import Any

import pandas as pd
import torch
from scipy import sparse
from torch import Tensor, nn
from torch.nn import functional
from torch_geometric.data import Data

from unsmooth.data.dataset import Dataset
from unsmooth.data.pyg import to_pyg
from unsmooth.errors import InputError
from unsmooth.graph import Graph
from unsmooth.measures.probe import probe_module
from unsmooth.nn.calling import arguments, borrowed
from unsmooth.nn.stack import Output
from unsmooth.nn.states import StateFinder
from unsmooth.nn.supervision import DeepSupervision
from unsmooth.nn.tracing import tensors_in
from unsmooth.records import Run
from unsmooth.studies.diagnosis.recipe import LOOP_SETTINGS, Recipe
from unsmooth.training.batches import for_inference
from unsmooth.training.inputs import Scaler, prepare
from unsmooth.training.loop import Trainer, infer
from unsmooth.training.objective import Objective
from unsmooth.training.run import describe, seeded
from unsmooth.training.scores import score


class OwnModel(nn.Module):
    """A user's model, called like a `Stack`. It is run once at the start, which sizes any lazy weights."""

    def __init__(self, recipe: Recipe, depth: int, data: Dataset, device: torch.device) -> None:
        super().__init__()
        self.model, self.data, self.chosen_layers = build(recipe, depth).to(device), data, recipe.layers
        self.supervised: DeepSupervision | None = None
        example = to_pyg(data)
        self._check(self._trace(example)[0])
        if recipe.method == "dsgnn":
            self.supervised = DeepSupervision(self.model, data.task.outputs, example, recipe.layers)

    def forward(self, x: Tensor, graph: Graph, rows: Tensor | None = None) -> Output:
        given = Data(x=x, edge_index=graph.edge_index, edge_attr=graph.edge_attr)
        if self.data.edge_weight is not None:
            given.edge_weight = graph.adjacency.values
        if self.data.task.level == "graph":
            given.batch = graph.batch
        args, kwargs = arguments(self.model, given)
        if self.supervised is not None:
            logits = self.supervised(*args, **kwargs)
        else:
            scored = len(x) if self.data.task.level == "node" else len(graph.ptr) - 1
            logits = next(tensors_in(self.model(*args, **kwargs))).reshape(1, scored, -1)
            logits = functional.pad(logits, (self.data.task.outputs - logits.size(2), 0))  # One logit for two classes.
        return Output((logits if rows is None else logits[:, rows]).float(), x)

    def probe(self) -> pd.DataFrame:
        return probe_module(self.model, self.data, self.chosen_layers)

    def states(self) -> list[Tensor]:
        return self._trace(to_pyg(self.data))[1]

    def _trace(self, example: Data) -> tuple[Any, list[Tensor]]:
        with borrowed(self.model), torch.no_grad():
            finder = StateFinder(self.model, self.chosen_layers)
            output, states = finder.run(self.model, *arguments(self.model, example))
        return output, [state.value for state in states]

    def _check(self, output: Any) -> None:
        task, rows = self.data.task, len(self.data.y)
        shape = next((list(tensor.shape) for tensor in tensors_in(output)), "no tensor")
        single = task.outputs == 1 or (task.kind == "classification" and task.outputs == 2)
        if shape != [rows, task.outputs] and not (single and shape in ([rows], [rows, 1])):
            raise InputError(
                f"The model returns {shape} on {self.data.name}, and this {task} task needs [{rows}, {task.outputs}]: "
                f"one row for each {task.level}, and one column for each {'class' if task.classes else 'target'}."
            )


def build(recipe: Recipe, depth: int) -> nn.Module:
    if not callable(recipe.model) or isinstance(recipe.model, nn.Module):
        raise InputError(
            "model= takes a function from depth to a new model, such as lambda depth: GCN(16, 64, depth, 3), "
            f"not a {type(recipe.model).__name__}. To measure one trained model, use unsmooth.probe."
        )
    model = recipe.model(depth)
    if isinstance(model, DeepSupervision):
        raise InputError("model= must return the model itself. The diagnosis tries DeepSupervision as its remedy.")
    if not isinstance(model, nn.Module):
        raise InputError(f"model({depth}) returned a {type(model).__name__}, not a torch.nn.Module.")
    return model


def train_own(data: Dataset, recipe: Recipe, seed: int, device: torch.device) -> tuple[Run, OwnModel | None]:
    """The record, and the model unless it diverged. `data` has its one split as its public split."""
    (split,), settings = data.public_splits, recipe.settings(data)
    record, objective = (
        describe(data, settings, seed, device, test=False),
        Objective.fit(data.task, data.y[split.train]),
    )
    data = replace(data, x=data.x.toarray()) if isinstance(data.x, sparse.csr_array) else data
    inputs = prepare(data, settings, Scaler.fit("none", data, split.train), device)
    with seeded(seed, device):
        own = OwnModel(recipe, settings.depth, data, device)
        history = Trainer(own, inputs, data.y, split, objective, settings, seed).fit()

    def scored(part: str) -> float | None:
        rows = getattr(split, part)
        predicted = objective.decode(infer(own, for_inference(inputs, rows, data.task.level)).mean(0))
        value = score(settings.metric, data.task, predicted, data.y[rows])
        return None if history.status == "diverged" or math.isnan(value) else value

    return replace(
        record,
        key=hashlib.sha256(f"{record.key} {recipe.method} {own.model!r}".encode()).hexdigest()[:24],
        method=recipe.method,
        backbone=f"custom:{type(own.model).__name__}",
        status=history.status,
        train=scored("train"),
        val=scored("val"),
        epochs=len(history.val),
        best_epoch=history.best_epoch,
        seconds_per_epoch=statistics.median(history.seconds),
        kernels="reference",
        settings={name: record.settings[name] for name in LOOP_SETTINGS},
        history={name: getattr(history, name) for name in ("train_loss", "val_loss", "val")},
    ), None if history.status == "diverged" else own
