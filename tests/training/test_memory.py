import re
import weakref

import numpy as np
import pytest
import torch
from samples import graph_data, graph_of, node_data

import unsmooth
from unsmooth.batches import Inputs
from unsmooth.errors import InputError
from unsmooth.models.registry import resolve
from unsmooth.nn.stack import Layer
from unsmooth.tasks.levels import NODE, Batching, Process
from unsmooth.training.build import build_stack

DATA = node_data(nodes=900)


def step(method, backbone, depth, recompute, device="cpu"):
    """The gradients and running statistics after one step with dropout."""
    torch.manual_seed(0)
    stack = build_stack(resolve(DATA, method, backbone, {"depth": depth, "dropout": 0.3}).settings, DATA.task, 6, 0).to(
        device
    )
    stack.recompute = recompute
    stack(torch.from_numpy(DATA.x).to(device), graph_of(DATA, device)).logits.square().mean().backward()
    return [parameter.grad for parameter in stack.parameters()] + list(stack.buffers())


@pytest.mark.parametrize(
    ("method", "backbone"),
    [("gcnii", "gcn"), ("dsgnn+residual+batchnorm", "gat"), ("dgn", "sage"), ("prenorm+virtualnode+batchnorm", "sage")],
)
def test_recomputing_gives_identical_gradients_and_running_statistics(method, backbone, device):
    tolerance = 0 if device.type == "cpu" else 1e-3  # A GPU adds in no fixed order.
    torch.testing.assert_close(
        *(step(method, backbone, 10, on, device) for on in (False, True)), rtol=tolerance, atol=tolerance
    )


def test_the_states_alive_grow_with_the_root_of_the_depth(monkeypatch):
    storages, most, forward = [], [0], Layer.forward

    def counted(*args):
        out = forward(*args)
        storages.append(weakref.ref(out.untyped_storage()))
        most[0] = max(most[0], sum(storage() is not None for storage in storages))
        return out

    monkeypatch.setattr(Layer, "forward", counted)
    step("gcnii", "gcn", 100, recompute=True)
    assert most[0] <= 22
    step("gcnii", "gcn", 100, recompute=False)
    assert most[0] >= 100


def test_it_switches_on_by_itself_when_memory_is_short(monkeypatch):
    learner = resolve(DATA, "gcnii", overrides={"depth": 64})
    assert not learner.estimate(DATA).plan().recompute
    monkeypatch.setenv("UNSMOOTH_MEMORY", "30 MB")
    assert "recomputed" in unsmooth.train(DATA, method="gcnii", depth=64, epochs=1, progress=False).notes[0]


@pytest.mark.parametrize(
    ("data", "overrides", "limit", "option"),
    [
        (DATA, {"recompute": False}, "30MB", "recompute"),
        (DATA, {}, "9MB", "partitions"),
        (graph_data(graphs=600), {"batch_size": 600, "width": 64}, "12MB", "batch_size"),
    ],
)
def test_a_job_that_cannot_fit_is_refused_with_an_option_that_makes_it_fit(data, overrides, limit, option, monkeypatch):
    monkeypatch.setenv("UNSMOOTH_MEMORY", limit)
    keywords = {"method": "gcnii", "depth": 64, "epochs": 1, "progress": False, **overrides}
    with pytest.raises(InputError, match=rf"needs about \d+ MB.*--set {option}=") as refusal:
        unsmooth.train(data, **keywords)
    advice = dict([re.search(r"--set (\w+)=(\w+)", str(refusal.value)).groups()])
    assert unsmooth.train(data, **keywords | advice).status == "done"


@pytest.mark.parametrize(
    ("method", "backbone", "overrides"),
    [
        ("jknet", "gcn", {"jknet.mode": "lstm"}),
        ("plain", "pyg:GATv2Conv", {}),
        ("plain", "pyg:TransformerConv", {}),
        ("prenorm+virtualnode", "sage", {"activation": "gelu"}),
        ("prenorm", "gat", {"direction": "keep"}),
    ],
)
def test_the_estimate_covers_what_a_step_keeps_for_its_backward_pass(method, backbone, overrides):
    """benchmarks/memory.py compares it with the peak of a whole process, which is too noisy for a test."""
    learner, kept = resolve(DATA, method, backbone, {"depth": 16, "width": 32, **overrides}), {}

    def keep(tensor):
        kept[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor

    stack, graph = build_stack(learner.settings, DATA.task, 6, 0), learner.settings.wiring.graph(DATA, (), "cpu")
    with torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor):
        stack(torch.from_numpy(DATA.x), graph)
    assert 1 <= learner.estimate(DATA).bytes(recompute=False) / sum(kept.values()) <= 2


def test_an_epoch_of_partitions_sees_each_training_node_once():
    pytest.importorskip("pymetis")
    batching, train = Batching(partitions=9, partitions_per_batch=2), DATA.public_splits[0].train
    inputs = Inputs(torch.from_numpy(DATA.x), graph_of(DATA))
    batches = list(next(NODE.training_epochs(inputs, train, batching, np.random.default_rng(0), Process())))
    assert len(batches) == 5
    assert np.array_equal(np.sort(np.concatenate([batch.rows for batch in batches])), train)
    assert all(np.array_equal(batch.x[batch.scored], DATA.x[batch.rows]) for batch in batches)
    assert sum(batch.graph.edge_index.shape[1] for batch in batches) > 0.45 * len(DATA.edges)


def test_one_batch_of_all_partitions_is_full_batch_training():
    pytest.importorskip("pymetis")
    keywords = {"method": "dsgnn+tgcl", "epochs": 3, "progress": False}
    whole, parted = (unsmooth.train(DATA, partitions=parts, **keywords) for parts in (0, 4))
    assert parted.history == whole.history
