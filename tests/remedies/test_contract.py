"""What holds for every remedy and backbone, on node tasks and on graph tasks."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from samples import graph_data, graph_of, node_data, with_edges

import unsmooth
from unsmooth.data.dataset import Listing
from unsmooth.graph import KnownLabels
from unsmooth.kernels.launch import reference
from unsmooth.models.registry import BACKBONE_CHOICES, assemble, is_tabular, resolve
from unsmooth.remedies import REMEDIES
from unsmooth.training.build import build_stack

DATA = {"nodes": replace(node_data(), missing="cells:0.2"), "graphs": replace(graph_data(), missing="cells:0.2")}
MODELS = [
    *((method, "gcn") for method in REMEDIES),
    *(("plain", backbone) for backbone in (*BACKBONE_CHOICES, "pyg:GraphConv") if not is_tabular(backbone)),
    ("dsgnn+tgcl+residual+pairnorm+dropedge+propagate", "gat"),
    ("prenorm+dsgnn+tgcl+virtualnode+batchnorm", "sage"),
    ("gcnii+jknet+batchnorm+madreg", "gcn"),
]
ONLY_ON_NODES = "adaedge", "consistency", "labels"
CASES = [(level, *model) for level in DATA for model in MODELS if level == "nodes" or model[0] not in ONLY_ON_NODES]
pytestmark = pytest.mark.parametrize(("level", "method", "backbone"), CASES)
SMALL = {"depth": 4, "width": 16, "epochs": 3, "batch_size": 7}  # The last batch of 15 graphs holds one.


def train(data, method, backbone, **keywords):
    return unsmooth.train(data, method=method, backbone=backbone, progress=False, **SMALL | keywords)


def weights(result):
    return torch.cat([tensor.flatten() for stack in result.model.stacks for tensor in stack.state_dict().values()])


def test_settings_round_trip_and_the_order_of_remedies_is_immaterial(level, method, backbone):
    settings = resolve(DATA[level], method, backbone)
    assert assemble(method, backbone, {name: str(value) for name, value in settings.flat().items()}) == settings
    assert resolve(DATA[level], "+".join(reversed(method.split("+"))), backbone) == settings


def test_the_same_seed_gives_the_same_weights_whatever_the_test_labels_are(level, method, backbone):
    data = DATA[level]
    y, test = data.y.copy(), data.public_splits[0].test
    y[test] = y[test] + 1 if level == "graphs" else y[test] == 0
    first, changed, other_seed = (
        train(data, method, backbone),
        train(replace(data, y=y), method, backbone),
        train(data, method, backbone, seed=1),
    )
    assert weights(first).isfinite().all()
    assert torch.equal(weights(first), weights(changed))
    assert (first.val, first.best_epoch) == (changed.val, changed.best_epoch)
    assert first.details != changed.details
    assert first.history != other_seed.history


def test_the_twins_train_as_the_kernels_do(level, method, backbone):
    ours = train(DATA[level], method, backbone, optimizer="sgd", dropout=0.2)
    with reference():
        twins = train(DATA[level], method, backbone, optimizer="sgd", dropout=0.2)
    assert twins.kernels == "reference"
    assert ours.history["train_loss"] == pytest.approx(twins.history["train_loss"], rel=2e-3)


def test_recomputing_changes_nothing(level, method, backbone):
    kept, recomputed = (train(DATA[level], method, backbone, dropout=0.3, recompute=on) for on in (False, True))
    torch.testing.assert_close(weights(kept), weights(recomputed))


def test_predictions_survive_reloading_on_the_cpu_and_relabelling(level, method, backbone, tmp_path, device):
    data = replace(DATA[level], missing=None)
    ids = np.arange(data.num_nodes).astype(str)
    result = train(data, method, backbone, device=device)
    outputs = result.model.outputs(data)
    result.model.save(tmp_path)
    model = unsmooth.load_model(tmp_path)
    np.testing.assert_allclose(
        model.outputs(data), outputs, rtol=0 if device.type == "cpu" else 1e-3, atol=1e-4 * (device.type != "cpu")
    )
    order = np.lexsort((np.random.default_rng(0).random(data.num_nodes), graph_of(data).batch))
    moved = with_edges(replace(data, x=data.x[order]), np.argsort(order)[data.edges.index], attr=data.edges.attr)
    if level == "nodes":  # Known labels follow the ids.
        moved = replace(moved, listing=Listing(id_name="id", ids=ids[order], rows=np.arange(data.num_nodes)))
    np.testing.assert_allclose(
        model.outputs(moved), outputs[order] if level == "nodes" else outputs, rtol=1e-3, atol=1e-4
    )


def test_a_row_does_not_depend_on_which_others_are_scored_with_it(level, method, backbone):
    torch.manual_seed(0)
    data = DATA[level]
    stack = build_stack(resolve(data, method, backbone, SMALL).settings, data.task, 6, 2 * (level == "graphs"))
    x, graph = torch.from_numpy(data.x), graph_of(data)
    if method == "labels":
        graph.labels = KnownLabels(torch.rand(len(x), 4), np.zeros(len(x), int))
    together = stack.eval()(x, graph).logits
    for row in range(4):
        alone = graph if level == "nodes" else graph.select(np.array([row]))
        call = (x, graph, torch.tensor([row])) if level == "nodes" else (x[alone.nodes], alone)
        torch.testing.assert_close(stack.eval()(*call).logits[:, 0], together[:, row], atol=1e-3, rtol=1e-4)
    stack.train()(*((x, graph) if level == "nodes" else (x[:1], graph.select(np.array([0]))))).logits.sum().backward()
    assert all(parameter.grad.isfinite().all() for parameter in stack.parameters())
