"""The layer measures of our own models."""

from dataclasses import replace

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from unsmooth.batches import Batch
from unsmooth.data.dataset import Dataset, Split
from unsmooth.measures import gradient_norm, measure_layers
from unsmooth.measures.energy import Energy
from unsmooth.measures.influence import influence_by_hop, with_gradient
from unsmooth.models.network_model import NetworkModel
from unsmooth.nn.calling import borrowed
from unsmooth.nn.readout import Scope
from unsmooth.tasks.targets import LossSettings
from unsmooth.training.loss import Loss


def probe_model(model: NetworkModel, data: Dataset, split: Split) -> pd.DataFrame:
    with torch.inference_mode(False), torch.enable_grad(), borrowed(stack := model.stacks[-1]):
        x, graph = model.inputs(data)
        if graph.labels is not None:  # As in a training step, some training labels are shown and the others are scored.
            split, shown = replace(split, train=split.train[::4]), np.delete(split.train, slice(None, None, 4))
            graph = graph.hiding_labels(np.delete(np.arange(graph.num_nodes), shown))
        x = with_gradient(x)
        encoded, scope = stack.encoder(x), Scope(graph, None)
        states = list(stack.states(encoded, graph))
        kept = [part for state in states if (part := stack.readout.keep(state, scope)) is not None]
        parts = [stack.readout.read(0, torch.stack(kept))] if kept else []
        logits = stack.readout(parts, stack.first_state(encoded, graph), states[-1], scope)
        loss = Loss(model.task.target, data.y, LossSettings(), split.train, graph.device)
        norms = gradient_norm(loss(logits[:, split.train], split.train), states)
        influence = influence_by_hop(logits.mean(0) if data.task.level.rows_are_nodes else states[-1], x, data)
    energy: Energy = "symmetric" if model.learner.aggregation == "symmetric" else "plain"
    table = measure_layers(states, data, split, gradient_norms=norms, energy=energy)
    table.attrs = influence.attrs()
    return table


@torch.no_grad()
def layer_states(model: NetworkModel, data: Dataset) -> list[Tensor]:
    """If the model takes labels as inputs, no node's states come from a pass that shows its own label."""
    inputs, stack = model.inputs(data), model.stacks[-1].eval()
    states = list(stack.states(stack.encoder(inputs.x), inputs.graph))
    if inputs.graph.labels is None:
        return states

    def side_by_side(batch: Batch) -> Tensor:
        return torch.cat([state[batch.scored] for state in stack.states(stack.encoder(batch.x), batch.graph)], 1)

    joined = inputs.whole_graph(np.arange(data.num_nodes)).without_own_labels(side_by_side)
    return list(joined.split([state.size(1) for state in states], 1))
