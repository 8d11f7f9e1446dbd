"""The layer measures of a user's own, unchanged PyG model."""

import math
from dataclasses import replace
from itertools import groupby

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch_geometric.data import Data
from torch_geometric.nn import DeepGCNLayer
from torch_geometric.nn.models.rev_gnn import InvertibleModule

from unsmooth.data.dataset import Dataset, Split
from unsmooth.data.edges import Edges
from unsmooth.data.pyg_objects import from_pyg, to_pyg
from unsmooth.data.splits import make_split
from unsmooth.errors import InputError, warn
from unsmooth.measures.energy import Energy
from unsmooth.measures.flow import gradient_norm
from unsmooth.measures.influence import Influence, influence_by_hop
from unsmooth.measures.layers import MEASURES, measure_layers
from unsmooth.measures.matrix import as_numpy
from unsmooth.nn.backbones.adapter import normalises_symmetrically
from unsmooth.nn.calling import ArgumentsOf, arguments, borrowed, refuse_heterogeneous
from unsmooth.nn.pyg_graphs import with_edge_index
from unsmooth.nn.states import Layers, Pass, StateFinder
from unsmooth.nn.supervision import DeepSupervision
from unsmooth.nn.tracing import State, tensors_in
from unsmooth.tasks.task import Task

LABELLED_GRAPH = ("edge_index", "edge_weight", "batch", "y", "train_mask", "val_mask", "test_mask")


def probe_module(
    model: nn.Module, data: Data | Dataset, layers: Layers = None, inputs: ArgumentsOf | None = None
) -> pd.DataFrame:
    """The table of `measure_layers` for any PyG model, or a `DeepSupervision`, which is left as it was found.

    Args:
        data: Labels and masks are optional. Labels without masks are split as `unsmooth.train` splits them for seed 0.
        layers: As for `DeepSupervision`.
        inputs: A function from the `Data` to the model's arguments.
    """
    refuse_heterogeneous(data)
    if not isinstance(data, Data | Dataset):
        raise InputError(
            f"probe takes a PyG Data or Batch, or what unsmooth.load returns, not a {type(data).__name__}."
        )
    graph, dataset = (to_pyg(data), data) if isinstance(data, Dataset) else (data, _as_dataset(with_edge_index(data)))
    return probe_on(model, graph, dataset, _split(dataset), layers, inputs)


def probe_on(
    model: nn.Module, graph: Data, data: Dataset, split: Split | None, layers: Layers, inputs: ArgumentsOf | None
) -> pd.DataFrame:
    """The model runs on `graph`, and the measures read the edges and the labels of `data`."""
    if isinstance(model, DeepSupervision) and layers is not None:
        raise InputError("A DeepSupervision is probed at its heads. To choose other layers, probe its .model.")
    finder = model.finder if isinstance(model, DeepSupervision) else StateFinder(model, layers)
    with torch.inference_mode(False), torch.enable_grad(), borrowed(model):
        _keep_all_activations(model)
        x = _differentiable_features(graph)
        predictions, found = _run(model, finder, graph, x, inputs)
        if _has_reentrant_checkpoint(predictions, found.states):
            warn("The measures of gradients are left out, because of a reentrant checkpoint. Use use_reentrant=False.")
            influence, norms = Influence(), None
        else:
            influence = Influence() if x is None else _influence(predictions, found.states, x, data)
            loss = None if split is None else _loss(predictions, found, graph, data, split.train)
            norms = _gradient_norms(loss, found.states)
    table = _measures(found, data, split, "symmetric" if normalises_symmetrically(model) else "plain")
    table = table.assign(layer=finder.numbers or range(1, len(table) + 1), gradient_norm=norms or math.nan)
    table.attrs = influence.attrs()
    return table


def _measures(found: Pass, data: Dataset, split: Split | None, energy: Energy) -> pd.DataFrame:
    """A layer after pooling or trimming is measured on the smaller graph that it works on."""
    tables = []
    for nodes, group in groupby(found.states, lambda state: len(state.value)):
        states = list(group)
        values, only = [state.value for state in states], None
        if nodes == data.num_nodes:
            tables.append(measure_layers(values, data, split, energy=energy))
            continue
        batch = as_numpy(found.rows.batch(values[0]) if data.ptr is not None else torch.zeros(nodes)).astype(int)
        order = np.argsort(batch, kind="stable")
        index = np.empty((2, 0), int) if states[0].edge_index is None else states[0].edge_index.cpu().numpy()
        if states[0].edge_index is None or index.max(initial=0) >= nodes:
            index, only = index[:, :0], set(MEASURES) - {"mad_gap", "dirichlet_energy"}
        smaller = replace(
            data,
            x=np.zeros((nodes, 1), np.float32),
            edges=Edges(index=np.argsort(order)[index], num_nodes=nodes),
            ptr=None if data.ptr is None else np.append(0, np.bincount(batch).cumsum()),
        )
        labels = None if data.ptr is None else split  # The labels of nodes cannot be followed through a pooling.
        tables.append(measure_layers([value[order] for value in values], smaller, labels, energy=energy, only=only))
    return pd.concat(tables, ignore_index=True)


def _keep_all_activations(model: nn.Module) -> None:
    """PyG's ways to save memory allow one backward pass only, and no gradient by a state. `borrowed` undoes this."""
    for module in model.modules():
        if isinstance(module, DeepGCNLayer):
            module.ckpt_grad = False
        if isinstance(module, InvertibleModule):
            module.disable = True


def _has_reentrant_checkpoint(predictions: Tensor | None, states: list[State]) -> bool:
    waiting = [tensor.grad_fn for tensor in tensors_in([predictions, states[-1].value]) if tensor.grad_fn]
    seen = set(waiting)
    while waiting:
        if (node := waiting.pop()).name() == "CheckpointFunctionBackward":
            return True
        earlier = {parent for parent, _ in node.next_functions if parent is not None} - seen
        seen |= earlier
        waiting += earlier
    return False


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
    last = states[-1].value
    return influence_by_hop(last, x, data) if len(last) == data.num_nodes else Influence()


def _run(
    model: nn.Module, finder: StateFinder, graph: Data, x: Tensor | None, inputs: ArgumentsOf | None
) -> tuple[Tensor | None, Pass]:
    """One pass, and its predictions [heads, rows, ...]."""
    graph = graph.clone()
    if x is not None:
        graph.x = x.clone()  # The model may change its features in place.
    inner = model.model if isinstance(model, DeepSupervision) else model
    found = finder.run(inner, *arguments(inner, graph, inputs))
    if isinstance(model, DeepSupervision):
        return model.read_out(found), found
    return next((tensor[None] for tensor in tensors_in(found.output)), None), found


def _loss(predictions: Tensor | None, found: Pass, graph: Data, data: Dataset, train: np.ndarray) -> Tensor | None:
    """The task's usual loss on the training rows, averaged over heads. None if the output does not fit the labels."""
    if predictions is None or not predictions.requires_grad or predictions.dim() < 2:
        return None
    rows = predictions.size(1)
    train = train[train < rows]  # A model for sampled batches scores only the seed nodes, which come first.
    if not found.rows.starts_with(len(data.y), rows) or not len(train):
        return None
    logits = predictions.reshape(len(predictions), rows, -1)[:, train]
    y = torch.from_numpy(data.y[train]).to(logits).expand(len(logits), -1, -1)
    if data.task.target.kind == "classification" and logits.size(2) > 1:
        # The model's outputs follow the user's class numbers, which the data set renumbers if some are absent.
        classes = y[0] if graph.y is None or graph.y.is_floating_point() else graph.y[train]
        classes = classes.flatten().long().to(logits.device)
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
