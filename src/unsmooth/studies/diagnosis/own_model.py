"""Train a user's own PyG model in our loop."""

import hashlib
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from torch import Tensor, nn
from torch.nn import functional
from torch_geometric.data import Data

from unsmooth.data.dataset import Dataset
from unsmooth.data.pyg_objects import to_pyg
from unsmooth.errors import InputError
from unsmooth.graph import Graph
from unsmooth.measures.module_probe import probe_module
from unsmooth.models.problem import Problem
from unsmooth.models.run import describe, with_history, with_scores
from unsmooth.nn.calling import arguments, borrowed
from unsmooth.nn.stack import Output
from unsmooth.nn.states import StateFinder
from unsmooth.nn.supervision import DeepSupervision
from unsmooth.nn.tracing import tensors_in
from unsmooth.records import Run
from unsmooth.studies.diagnosis.model_spec import LOOP_SETTINGS, ModelSpec
from unsmooth.training.loop import Trainer, infer
from unsmooth.training.preparation import prepare
from unsmooth.training.process import seeded
from unsmooth.training.scaler import Scaler


class OwnModel(nn.Module):
    """A user's model, called like a `Stack`. It is run once at the start, which sizes any lazy weights."""

    def __init__(self, spec: ModelSpec, depth: int, data: Dataset, device: torch.device) -> None:
        super().__init__()
        self.model, self.data, self.chosen_layers = build(spec, depth).to(device), data, spec.layers
        self.supervised: DeepSupervision | None = None
        example = to_pyg(data)
        self._check(self._trace(example)[0])
        if spec.method != "plain":
            self.supervised = DeepSupervision(self.model, data.task.target.outputs, example, spec.layers)

    def forward(self, x: Tensor, graph: Graph, rows: Tensor | None = None) -> Output:
        given = Data(x=x, edge_index=graph.edge_index, edge_attr=graph.edge_attr)
        if self.data.edges.weight is not None:
            given.edge_weight = graph.adjacency.values
        if self.data.task.level.many_graphs:
            given.batch = graph.batch
        args, kwargs = arguments(self.model, given)
        if self.supervised is not None:
            logits = self.supervised(*args, **kwargs)
        else:
            scored = graph.num_graphs if "batch" in given else len(x)
            logits = next(tensors_in(self.model(*args, **kwargs))).reshape(1, scored, -1)
            # A model may give one logit for two classes. The first class then has the logit 0.
            logits = functional.pad(logits, (self.data.task.target.outputs - logits.size(2), 0))
        return Output((logits if rows is None else logits[:, rows]).float(), x)

    def probe(self) -> pd.DataFrame:
        return probe_module(self.model, self.data, self.chosen_layers)

    def states(self) -> list[Tensor]:
        return self._trace(to_pyg(self.data))[1]

    def _trace(self, example: Data) -> tuple[Any, list[Tensor]]:
        with borrowed(self.model), torch.no_grad():
            finder = StateFinder(self.model, self.chosen_layers)
            output, states, *_ = finder.run(self.model, *arguments(self.model, example))
        return output, [state.value for state in states]

    def _check(self, output: Any) -> None:
        task, rows = self.data.task, len(self.data.y)
        shape = next((list(tensor.shape) for tensor in tensors_in(output)), "no tensor")
        single = task.target.outputs == 1 or (task.target.kind == "classification" and task.target.outputs == 2)
        if shape != [rows, task.target.outputs] and not (single and shape in ([rows], [rows, 1])):
            raise InputError(
                f"The model returns {shape} on {self.data.name}, and this {task} task needs "
                f"[{rows}, {task.target.outputs}]: one row for each {task.level.name}, and one column for each "
                f"{'class' if task.target.classes else 'target'}."
            )


def build(spec: ModelSpec, depth: int) -> nn.Module:
    if not callable(spec.model) or isinstance(spec.model, nn.Module):
        raise InputError(
            "model= takes a function from depth to a new model, such as lambda depth: GCN(16, 64, depth, 3), "
            f"not a {type(spec.model).__name__}. To measure one trained model, use unsmooth.probe."
        )
    model = spec.model(depth)
    if isinstance(model, DeepSupervision):
        raise InputError("model= must return the model itself. The diagnosis tries DeepSupervision as its remedy.")
    if not isinstance(model, nn.Module):
        raise InputError(f"model({depth}) returned a {type(model).__name__}, not a torch.nn.Module.")
    return model


def train_own(problem: Problem, spec: ModelSpec, device: torch.device) -> tuple[Run, OwnModel | None]:
    """The record, and the model unless it diverged."""
    data, task, seed, learner = problem.data, problem.task, problem.origin.seed, spec.learner(problem.data)
    record = describe(data, learner, seed, device, test=False)
    data = replace(data, x=data.x.toarray()) if isinstance(data.x, sparse.csr_array) else data
    inputs = prepare(data, Scaler.without_statistics("none", data.x.shape[1]), device)
    with seeded(seed, device):
        own = OwnModel(spec, learner.depth, data, device)
        history = Trainer(own, inputs, data.y, problem.split, task, learner.settings, seed).fit()
    record = replace(
        with_history(record, history),
        key=hashlib.sha256(f"{record.key} {spec.method} {own.model!r}".encode()).hexdigest()[:24],
        method=spec.method,
        backbone=f"custom:{type(own.model).__name__}",
        kernels="reference",
        settings={name: record.settings[name] for name in LOOP_SETTINGS},
    )
    if history.status == "diverged":
        return record, None

    def logits_of(rows: np.ndarray) -> np.ndarray:
        return infer(own, task.level.inference_batches(inputs, rows)).mean(0).cpu().numpy()

    return with_scores(record, problem, logits_of, None), own
