"""Time an epoch, which is one training pass plus one evaluation, beside the same model in PyG.

    python benchmarks/speed.py [--device cuda] [WORKLOAD ...]

Each side runs in a fresh process with two threads and the same allocator settings. PyG runs on `edge_index` and on a
CSR adjacency, and the faster counts. It runs again with the features turned into a sparse tensor by hand, which its
data sets and examples do not do. Memory is the peak that training adds to the loaded data. Linux only.
"""

import argparse
import operator
import warnings

import numpy as np
import pyg_models
import torch
from harness import RESULTS, hardware, in_new_process, median_seconds, watch_memory, write

import unsmooth
from unsmooth.data.splits import make_split
from unsmooth.kernels.linear import linear
from unsmooth.models.registry import resolve
from unsmooth.training.build import build_stack
from unsmooth.training.loop import Trainer
from unsmooth.training.preparation import prepare
from unsmooth.training.process import tune

MODELS = {
    "cora-gat-24": ("cora", "dsgnn", "gat", {"depth": 24, "dropout": 0.5}),
    "cora-gat-2": ("cora", "dsgnn", "gat", {"depth": 2, "dropout": 0.5}),
    "cora-gcnii-64": ("cora", "gcnii", "gcn", {"depth": 64}),
    "pubmed-gat-8": ("pubmed", "dsgnn", "gat", {"depth": 8, "dropout": 0.5}),
    "photo-gat-8": ("photo", "dsgnn", "gat", {"depth": 8, "dropout": 0.5}),
    "esol-gat-15": ("esol", "dsgnn", "gat", {"depth": 15, "width": 128, "batch_size": 64}),
}
LOSSES = "pubmed-tgcl", "pubmed-tgcl-hub"


def our_epoch(data, settings, device):
    split = make_split(data, 0)
    inputs = prepare(data, settings.preparation.fit_scaler(data, split.train), torch.device(device))
    stack = build_stack(settings, data.task, data.x.shape[1], 0).to(device)
    trainer = Trainer(
        stack, inputs, data.y, split, data.task.fitted(data.y[split.train], data.task.metric), settings, 0
    )
    return lambda: (trainer.train_pass(), trainer.validate())


def dense_products(data, settings, device):
    """The floor: only the hidden layers' products of an epoch, forward and backward, on our kernel."""
    split, sizes = make_split(data, 0), None if data.ptr is None else np.diff(data.ptr)
    steps = 1 if sizes is None else -(-len(split.train) // settings.batching.batch_size)
    rows = [data.num_nodes] * 2 if sizes is None else [sizes[split.train].sum() // steps, sizes[split.val].sum()]
    x, val = (torch.randn(count, settings.architecture.width, device=device, requires_grad=True) for count in rows)
    weight = torch.randn(settings.architecture.width, settings.architecture.width, device=device, requires_grad=True)

    def epoch():
        for _ in range(settings.architecture.depth - (settings.architecture.encoder == "none")):
            for _ in range(steps):
                torch.autograd.grad(linear(x, weight), (x, weight), x)
            linear(val, weight)

    return epoch


def model_step(workload, side, device):
    name, method, backbone, overrides = MODELS[workload]
    data = unsmooth.load(name)
    settings = resolve(data, method, backbone, overrides).settings
    if side in ("ours", "floor"):
        return (our_epoch if side == "ours" else dense_products)(data, settings, device)
    if data.ptr is not None:
        return pyg_models.graph_epoch(data, settings, device)
    return pyg_models.node_epoch(data, settings, device, "csr" in side, "sparse" in side)


def loss_step(workload, side, device):
    graph = unsmooth.to_pyg(unsmooth.load("pubmed"))
    nodes, edges = graph.num_nodes, graph.edge_index
    if workload.endswith("hub"):
        spokes = torch.stack([torch.zeros(nodes // 2, dtype=torch.long), torch.arange(1, nodes, 2)])
        edges = torch.cat([edges, spokes, spokes.flip(0)], 1).unique(dim=1)
    z = torch.randn(nodes, 50, device=device, requires_grad=True)
    loss = unsmooth.TGCLLoss(edges, nodes) if side == "ours" else pyg_models.dense_tgcl(edges.to(device), nodes, 0.5)
    return lambda: loss(z).backward()


def measure(workload, side, device):
    """Milliseconds and megabytes."""
    tune(2)
    warnings.simplefilter("ignore")
    torch.manual_seed(0)
    if side == "ours":  # Load the compiled code first: it is no part of what a model adds.
        unsmooth.train("digits", method="dsgnn+tgcl", backbone="gat", epochs=1, device=device, progress=False)
    step = (loss_step if workload in LOSSES else model_step)(workload, side, device)
    added = watch_memory(device)
    return 1000 * median_seconds(step, 3 if device == "cpu" and side != "floor" else 1), added()


def compare(workload, device):
    def fastest(*sides):
        call = in_new_process if device == "cpu" else operator.call  # A GPU's allocator keeps its own account.
        return min((*call(measure, workload, side, device), side) for side in sides)

    on_nodes = workload in MODELS and not workload.startswith("esol")
    ours, our_mb, _ = fastest("ours")
    theirs, their_mb, best = fastest("edge_index", "csr") if on_nodes else fastest("edge_index")
    sparse = fastest(f"{best} sparse")[0] if on_nodes else None
    return {
        "workload": workload,
        "ms": round(ours, 2),
        "pyg_ms": round(theirs, 1),
        "speedup": round(theirs / ours, 1),
        "pyg_setting": "dense formula" if workload in LOSSES else best,
        "pyg_sparse_features_ms": sparse and round(sparse, 1),
        "speedup_over_sparse_features": sparse and round(sparse / ours, 1),
        "added_mb": round(our_mb),
        "pyg_added_mb": round(their_mb),
        "dense_share": round(fastest("floor")[0] / ours, 2) if workload in MODELS else None,
        "hardware": hardware(device),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", help="Without any, all are run and the results file is written.")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--out", default=RESULTS)
    arguments = parser.parse_args()
    rows = []
    for workload in arguments.workloads or (*MODELS, *LOSSES):
        rows.append(compare(workload, arguments.device))
        print(rows[-1], flush=True)
    if not arguments.workloads:
        write("speed.csv" if arguments.device == "cpu" else "speed-gpu.csv", rows, arguments.out)
