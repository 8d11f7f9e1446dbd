"""The layer measures of a user's own, unchanged PyG model."""

import math

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch_geometric.data import Data

from unsmooth.data.dataset import Dataset, Split
from unsmooth.data.edges import Edges
from unsmooth.data.pyg_objects import from_pyg, to_pyg
from unsmooth.data.splits import make_split
from unsmooth.errors import InputError, warn
from unsmooth.measures.energy import Energy
from unsmooth.measures.flow import gradient_norm
from unsmooth.measures.influence import Influence, influence_by_hop
from unsmooth.measures.layers import measure_layers
from unsmooth.measures.matrix import as_numpy, check_rows
from unsmooth.nn.backbones.adapter import normalises_symmetrically
from unsmooth.nn.calling import arguments, borrowed
from unsmooth.nn.states import Layers, StateFinder
from unsmooth.nn.supervision import DeepSupervision
from unsmooth.nn.tracing import State, tensors_in
from unsmooth.tasks.task import Task

LABELLED_GRAPH = ("edge_index", "edge_weight", "batch", "y", "train_mask", "val_mask", "test_mask")


def probe_module(model: nn.Module, data: Data | Dataset, layers: Layers = None) -> pd.DataFrame:
    """The table of `measure_layers` for any PyG model, or a `DeepSupervision`, which is left as it was found.

    Args:
        data: Labels and masks are optional. Labels without masks are split as `unsmooth.train` splits them for seed 0.
        layers: As for `DeepSupervision`.
    """
    if not isinstance(data, Data | Dataset):
        raise InputError(
            f"probe takes a PyG Data or Batch, or what unsmooth.load returns, not a {type(data).__name__}."
        )
    graph, dataset = (to_pyg(data), data) if isinstance(data, Dataset) else (data, _as_dataset(data))
    split = _split(dataset)
    if isinstance(model, DeepSupervision) and layers is not None:
        raise InputError("A DeepSupervision is probed at its heads. To choose other layers, probe its .model.")
    finder = model.finder if isinstance(model, DeepSupervision) else StateFinder(model, layers)
    with torch.inference_mode(False), torch.enable_grad(), borrowed(model):
        x = _differentiable_features(graph)
        predictions, states = _run(model, finder, graph, x)
        influence = Influence() if x is None else _influence(predictions, states, x, dataset)
        norms = None if split is None else _gradient_norms(_loss(predictions, graph, dataset, split.train), states)
    energy: Energy = "symmetric" if normalises_symmetrically(model) else "plain"
    table = measure_layers([state.value for state in states], dataset, split, gradient_norms=norms, energy=energy)
    table = table.assign(layer=finder.numbers or table["layer"])
    table.attrs = influence.attrs()
    return table


def _as_dataset(graph: Data) -> Dataset:
    """The edges, labels and masks. The features are the model's business, and may be of any type or absent."""
    if graph.edge_index is None:
        raise InputError("This PyG Data has no edge_index, which the measures need.")
    x = np.zeros((graph.num_nodes, 1), np.float32)
    if graph.y is not None:
        try:
            return from_pyg(Data(**{key: graph[key] for key in LABELLED_GRAPH if key in graph}, x=torch.from_numpy(x)))
        except InputError as error:
            warn(f"The measures that need labels are left out. {error}")
    ptr = None if graph.batch is None else np.append(0, np.bincount(as_numpy(graph.batch)).cumsum())
    weight = None if graph.edge_weight is None else as_numpy(graph.edge_weight)
    return Dataset(
        name="PyG data",
        task=Task.of(level="node" if ptr is None else "graph", kind="regression", targets=(), metric="rmse"),
        x=x,
        edges=Edges(index=as_numpy(graph.edge_index), num_nodes=len(x), weight=weight),
        ptr=ptr,
        y=np.empty((0, 0)),
    )


def _split(data: Dataset) -> Split | None:
    if not len(rows := data.labelled):
        return None
    try:
        return make_split(data, seed=0)
    except InputError:
        if data.split is not None:
            raise
        return Split(rows, rows[:0], rows[:0])  # A few graphs are too few to split, but they do have a gradient.


def _differentiable_features(graph: Data) -> Tensor | None:
    """With these, a frozen model has gradients too. None for features that are absent, sparse or whole numbers."""
    if graph.x is None or not graph.x.is_floating_point() or graph.x.layout != torch.strided:
        return None
    return graph.x.detach().clone().requires_grad_()


def _influence(predictions: Tensor | None, states: list[State], x: Tensor, data: Dataset) -> Influence:
    """The influence on the model's outputs, or on its last state if the outputs are not those of nodes."""
    if predictions is not None and data.ptr is None and predictions.shape[1:2] == (data.num_nodes,):
        outputs = predictions.reshape(len(predictions), data.num_nodes, -1)
        return influence_by_hop(outputs.mean(0), x, data) if outputs.requires_grad else Influence()
    check_rows(states[-1].value, data.num_nodes, "nodes")
    return influence_by_hop(states[-1].value, x, data)


def _run(model: nn.Module, finder: StateFinder, graph: Data, x: Tensor | None) -> tuple[Tensor | None, list[State]]:
    """The predictions [heads, rows, ...] and the states of one pass."""
    graph = graph.clone()
    if x is not None:
        graph.x = x.clone()  # The model may change its features in place.
    inner = model.model if isinstance(model, DeepSupervision) else model
    args, kwargs = arguments(inner, graph)
    output, states = finder.run(inner, args, kwargs)
    if not isinstance(model, DeepSupervision):
        return next((tensor[None] for tensor in tensors_in(output)), None), states
    return model.read_out([state.value for state in states], args, kwargs), states


def _loss(predictions: Tensor | None, graph: Data, data: Dataset, train: np.ndarray) -> Tensor | None:
    """The task's usual loss on the training rows, averaged over heads. None if the output does not fit the labels."""
    if predictions is None or not predictions.requires_grad or predictions.shape[1:2] != (len(data.y),):
        return None
    logits = predictions.reshape(len(predictions), len(data.y), -1)[:, train]
    y = torch.from_numpy(data.y[train]).to(logits).expand(len(logits), -1, -1)
    if data.task.target.kind == "classification" and logits.size(2) > 1:
        # The model's outputs follow the user's class numbers, which the data set renumbers if some are absent.
        classes = (y[0] if graph.y.is_floating_point() else graph.y[train]).flatten().long().to(logits.device)
        if len(classes) != len(train) or not 0 <= classes.min() <= classes.max() < logits.size(2):
            return None
        return F.cross_entropy(logits.flatten(0, 1), classes.repeat(len(logits)))
    if logits.shape != y.shape or len(data.task.target.classes) > 2:
        return None
    known = ~y.isnan()
    loss = F.mse_loss if data.task.target.kind == "regression" else F.binary_cross_entropy_with_logits
    return loss(logits[known], y[known])


def _gradient_norms(loss: Tensor | None, states: list[State]) -> list[float] | None:
    edges = [state.edge for state in states if state.edge is not None]
    if loss is None or not edges:
        return None
    norms = iter(gradient_norm(loss, edges))
    return [math.nan if state.edge is None else next(norms) for state in states]
