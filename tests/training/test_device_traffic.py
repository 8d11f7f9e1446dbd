"""What passes between the host and the device in a training step.

The meta device stands in for a GPU. It holds no values, so any operation that reads one back raises an error there.
"""

import sys
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest
import torch
from samples import graph_data, node_data, with_edges
from scipy import sparse
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from unsmooth.graph import KnownLabels
from unsmooth.kernels.launch import reference
from unsmooth.models.registry import resolve
from unsmooth.remedies import REMEDIES
from unsmooth.training.build import build_stack
from unsmooth.training.loop import Trainer
from unsmooth.training.preparation import prepare

META = torch.device("meta")
NODES, GRAPHS = node_data(), graph_data()
DATA = {
    "nodes": NODES,
    "flags": node_data("multilabel"),
    "words": replace(NODES, x=sparse.csr_array(NODES.x.clip(0))),
    "featured": with_edges(NODES, NODES.edges.index, attr=np.cos(NODES.edges.index.T).astype(np.float32)),
    "graphs": GRAPHS,
    "sparse graphs": replace(GRAPHS, x=sparse.csr_array(GRAPHS.x.clip(0))),
}
DRAWN_ON_THE_HOST = [
    ("nodes", "dropedge", "gcn", {}),
    ("nodes", "labels", "sage", {}),
    ("nodes", "tgcl", "gcn", {"tgcl.negatives": 9}),
    ("words", "consistency", "gcn", {"partitions": 4, "partitions_per_batch": 2}),
    ("graphs", "tgcl+madreg", "gcn", {}),
    ("graphs", "plain", "sage", {"direction": "keep"}),
]
RESIDENT = [
    *(("nodes", method, "gcn", {}) for method in REMEDIES if method not in ("dropedge", "labels")),
    ("words", "dsgnn", "gat", {"recompute": True}),
    ("flags", "plain", "sgc", {}),
    ("featured", "plain", "gin", {"direction": "keep"}),
    ("featured", "plain", "gat", {"gat.edge_features": True}),
    ("graphs", "batchnorm+residual", "gin", {"pooling": "attention"}),
    ("graphs", "prenorm+virtualnode", "sage", {"pooling": "max", "sage.edge_features": True}),
    ("sparse graphs", "dsgnn+pairnorm", "gcn", {}),
]


@pytest.fixture(autouse=True)
def without_autocast(monkeypatch):
    """TGCL switches it off, and the meta device has none."""
    monkeypatch.setattr(torch, "autocast", lambda *args, **keywords: nullcontext())


class Copies(TorchDispatchMode):
    """Lists the operations that take a host tensor to the device, and whether a GPU's queue would have to drain."""

    def __init__(self):
        super().__init__()
        self.waiting, self.queued = [], []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **(kwargs or {}))
        tensors = [leaf for leaf in tree_leaves((args, kwargs, result)) if isinstance(leaf, torch.Tensor)]
        if any(tensor.is_meta for tensor in tensors) and any(tensor.is_cpu and tensor.ndim for tensor in tensors):
            (self.queued if (kwargs or {}).get("non_blocking") else self.waiting).append(str(operation))
        return result


class Constructions(TorchFunctionMode):
    """The dispatcher does not see a tensor that is made on the meta device from an array or a number."""

    def __init__(self, waiting):
        super().__init__()
        self.waiting = waiting

    def __torch_function__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        is_constructor = function in (torch.tensor, torch.as_tensor, torch.Tensor.new_tensor)
        if is_constructor and result.is_meta and not isinstance(args[-1], torch.Tensor):
            self.waiting.append(function.__name__)
        return result


def copies_in(work):
    with Copies() as copies, Constructions(copies.waiting):
        work()
    return copies


def training_epoch(name, method, backbone, overrides, device):
    """A function that runs the steps of one more epoch. The first has been run, and has filled the caches."""
    data = DATA[name]
    small = {"depth": 2, "width": 8, "batch_size": 8, "dropout": 0.2, "optimizer": "adam" if device != META else "sgd"}
    settings, split = resolve(data, method, backbone, small | overrides).settings, data.public_splits[0]
    inputs = prepare(data, settings.preparation.fit_scaler(data, split.train), device, wiring=settings.wiring)
    if settings.at("labels"):
        inputs.graph.labels = KnownLabels(torch.ones(data.num_nodes, 4, device=device), np.zeros(data.num_nodes, int))
    stack = build_stack(settings, data.task, 6, data.edges.num_features).to(device)
    stack.recompute = overrides.get("recompute", False)
    trainer = Trainer(stack, inputs, data.y, split, data.task, settings, 0)

    def epoch():
        return [trainer._step(batch) for batch in next(trainer.epochs)]

    epoch()
    return epoch


@pytest.mark.parametrize("case", RESIDENT, ids=str)
def test_a_step_reads_nothing_back_and_only_the_order_of_graphs_is_sent(case):
    copies = copies_in(training_epoch(*case, META))
    assert copies.waiting == []
    assert len(copies.queued) == ("graphs" in case[0])


@pytest.mark.parametrize("case", DRAWN_ON_THE_HOST, ids=str)
def test_what_the_host_prepares_for_a_step_is_sent_without_waiting(case):
    copies = copies_in(training_epoch(*case, META))
    assert copies.waiting == []
    assert copies.queued


@pytest.mark.skipif(sys.platform != "linux", reason="Triton is for Linux only")
def test_the_same_holds_around_the_triton_kernels_which_get_no_tensor_of_the_host(monkeypatch):
    from unsmooth.kernels.gpu import operations

    def record(kernel, grid):
        def launch(*args, **constants):
            assert all(arg.is_meta if torch.is_tensor(arg) else type(arg) in (int, float) for arg in args)
            launched.add(kernel.__name__)

        return launch

    launched = set()
    monkeypatch.setattr("triton.JITFunction.__getitem__", record)
    monkeypatch.setattr("unsmooth.kernels.gpu.kernels_for", lambda *tensors: operations)
    for case, sent in ((("words", "tgcl", "gat", {}), 0), (RESIDENT[-1], 1), (("nodes", "gcnii", "gcn", {}), 0)):
        copies = copies_in(training_epoch(*case, META))
        assert (copies.waiting, len(copies.queued)) == ([], sent)
    assert len(launched) == 7


def test_the_stand_in_notices_each_kind_of_traffic():
    x, rows = torch.ones(3, device=META), np.arange(2)
    for copy in (lambda: x[torch.arange(2)], lambda: torch.ones(2).to(x), lambda: torch.tensor(rows, device=META)):
        assert copies_in(copy).waiting
    for read in (lambda: x.sum().item(), lambda: bool(x[0]), x.nonzero, lambda: x[x > 0], x.cpu):
        with pytest.raises((RuntimeError, NotImplementedError)):
            read()


@pytest.mark.parametrize("case", [*RESIDENT[-3:], DRAWN_ON_THE_HOST[0], DRAWN_ON_THE_HOST[-1]], ids=str)
def test_batches_that_a_device_cuts_and_normalises_train_as_the_hosts_do(case, monkeypatch):
    def losses():
        torch.manual_seed(0)
        with reference():  # The twins read the device's copies of the indices.
            return torch.stack(training_epoch(*case, torch.device("cpu"))())

    wanted = losses()
    monkeypatch.setattr("unsmooth.csr.is_host", lambda device: False)
    monkeypatch.setattr("unsmooth.graph.is_host", lambda device: False)
    torch.testing.assert_close(losses(), wanted, rtol=1e-4, atol=0)


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
def test_no_step_waits_for_a_real_gpu():
    for case in RESIDENT + DRAWN_ON_THE_HOST:
        epoch = training_epoch(*case, torch.device("cuda"))
        torch.cuda.set_sync_debug_mode("error")
        try:
            losses = epoch()
        finally:
            torch.cuda.set_sync_debug_mode("default")
        assert torch.stack(losses).isfinite().all(), case
