"""Time an epoch, which is one training pass plus one evaluation, beside the same model in PyG. Linux only.

    python benchmarks/speed.py [--device cuda] [--resume] [WORKLOAD ...]

PyG is tried on `edge_index` and on a CSR adjacency, each with and without `torch.compile`, and its fastest way counts.
Where the features are sparse, that way runs again with them turned into a sparse tensor by hand, which PyG's data
sets and examples do not do. The sides then take turns in one process, and a ratio is the median over the turns.
Each row is written at once. A run of all workloads starts the results file afresh, unless it has --resume.
"""

import argparse
import statistics
import warnings
from functools import partial

import numpy as np
import pyg_models
import torch
from harness import hardware, median_seconds, still_to_measure, update, watch_memory
from scipy import sparse

import unsmooth
from unsmooth.data.splits import make_split
from unsmooth.kernels.activation import NONE
from unsmooth.kernels.launch import aligned
from unsmooth.kernels.linear import linear_backward, linear_forward
from unsmooth.models.registry import resolve
from unsmooth.training.build import build_stack
from unsmooth.training.loop import Trainer
from unsmooth.training.preparation import prepare
from unsmooth.training.process import tune

DEEP = {"encoder": "dense", "depth": 12, "dropout": 0.2}
MOLECULES = {"encoder": "dense", "depth": 3, "width": 128, "batch_size": 32, "pooling": "mean"}
# `fit` gives each of its models one thread, so these are timed on one.
ON_ONE_THREAD = {
    "cora-gcn-2": ("cora", "plain", "gcn", {}),
    "minesweeper-gcn": ("minesweeper", "batchnorm+residual", "gcn", DEEP),
    "minesweeper-sage": ("minesweeper", "batchnorm+residual", "sage", DEEP),
    "minesweeper-gin": ("minesweeper", "batchnorm+residual", "gin", DEEP),
    "minesweeper-prenorm-gcn": ("minesweeper", "prenorm", "gcn", {"depth": 12}),
    "minesweeper-prenorm-sage": ("minesweeper", "prenorm", "sage", {"depth": 12}),
    "esol-sage": ("esol", "batchnorm+residual", "sage", MOLECULES),
    "esol-gin": ("esol", "batchnorm+residual", "gin", MOLECULES),
}
MODELS = ON_ONE_THREAD | {
    "cora-gcnii-64": ("cora", "gcnii", "gcn", {"depth": 64}),
    "cora-gat-24": ("cora", "dsgnn", "gat", {"depth": 24, "dropout": 0.5}),
    "cora-gat-2": ("cora", "dsgnn", "gat", {"depth": 2, "dropout": 0.5}),
    "pubmed-gat-8": ("pubmed", "dsgnn", "gat", {"depth": 8, "dropout": 0.5}),
    "photo-gat-8": ("photo", "dsgnn", "gat", {"depth": 8, "dropout": 0.5}),
    "esol-gat-15": ("esol", "dsgnn", "gat", {"depth": 15, "width": 128, "batch_size": 64}),
}
LOSSES = "pubmed-tgcl", "pubmed-tgcl-hub"
TURNS = 5
CLOSE = 1.25  # Each of PyG's ways that a first timing finds this close to the fastest takes part in the turns.
SECONDS_A_TURN = 0.15  # A side repeats its epoch for at least this long.


def our_stack(data, settings):
    return build_stack(settings, data.task, data.x.shape[1], data.edges.num_features)


def our_epoch(data, settings, device):
    split = make_split(data, 0)
    inputs = prepare(data, settings.preparation.fit_scaler(data, split.train), torch.device(device))
    task = data.task.fitted(data.y[split.train], data.task.metric)
    trainer = Trainer(our_stack(data, settings).to(device), inputs, data.y, split, task, settings, 0)
    return lambda: (trainer.train_pass(), trainer.validate())


def dense_products(data, settings, with_mkl):
    """The floor: only an epoch's products with the layers' square weights, on our kernel or on MKL's."""
    split, sizes, width = make_split(data, 0), np.diff(data.offsets), settings.architecture.width
    steps = 1 if data.ptr is None else -(-len(split.train) // settings.batching.batch_size)
    rows = [data.num_nodes] * 2 if data.ptr is None else [sizes[split.train].sum() // steps, sizes[split.val].sum()]
    x, grad, val = (torch.randn(count, width) for count in (rows[0], *rows))
    weights = [weight for weight in our_stack(data, settings).layers.parameters() if weight.shape == (width, width)]
    weights = [weight.detach() if with_mkl else aligned(weight.detach().numpy()) for weight in weights]

    def forward(x, weight):
        return x @ weight if with_mkl else linear_forward(x, weight, None, NONE)

    def backward(weight):
        return (grad @ weight.T, x.T @ grad) if with_mkl else linear_backward(grad, x, aligned(weight.T), True)

    def epoch():
        for weight in weights:
            for _ in range(steps):
                forward(x, weight)
                backward(weight)
            forward(val, weight)

    return epoch if weights else None


def model_sides(workload, device):
    """An epoch in each of PyG's ways that may be its fastest, and an epoch of each other side."""
    name, method, backbone, overrides = MODELS[workload]
    data = unsmooth.load(name)
    settings = resolve(data, method, backbone, overrides).settings
    pyg = partial(pyg_models.node_epoch if data.ptr is None else pyg_models.graph_epoch, data, settings, device)
    formats = ("edge_index", "csr") if data.ptr is None else ("edge_index",)
    ways = {way: pyg(way) for form in formats for way in (form, f"{form} compiled")}
    seconds = {way: median_seconds(epoch, SECONDS_A_TURN, least_steps=2) for way, epoch in ways.items()}
    print(workload, {way: round(1000 * value, 1) for way, value in seconds.items()}, flush=True)
    best = min(seconds, key=seconds.get)
    ways = {way: epoch for way, epoch in ways.items() if seconds[way] < CLOSE * seconds[best]}
    sides = {"ours": our_epoch(data, settings, device)}
    if sparse.issparse(data.x):
        sides["by hand"] = pyg(f"{best} sparse")
    if device == "cpu":
        sides |= {"products": dense_products(data, settings, False), "mkl": dense_products(data, settings, True)}
    return ways, {side: epoch for side, epoch in sides.items() if epoch}


def loss_step(workload, side, device):
    graph = unsmooth.to_pyg(unsmooth.load("pubmed"))
    nodes, edges = graph.num_nodes, graph.edge_index
    if workload.endswith("hub"):
        spokes = torch.stack([torch.zeros(nodes // 2, dtype=torch.long), torch.arange(1, nodes, 2)])
        edges = torch.cat([edges, spokes, spokes.flip(0)], 1).unique(dim=1)
    z = torch.randn(nodes, 50, device=device, requires_grad=True)
    loss = unsmooth.TGCLLoss(edges, nodes) if side == "ours" else pyg_models.dense_tgcl(edges.to(device), nodes, 0.5)
    return lambda: loss(z).backward()


def added_mb(step, device):
    added = watch_memory(device)
    step()
    return round(added())


def compare(workload, device):
    threads = 1 if workload in ON_ONE_THREAD else 2
    tune(threads)
    torch.manual_seed(0)
    torch.compiler.reset()
    if workload in LOSSES:
        ways, sides = (
            {"dense formula": loss_step(workload, "pyg", device)},
            {"ours": loss_step(workload, "ours", device)},
        )
    else:
        ways, sides = model_sides(workload, device)
    sides |= ways
    for side in sides.keys() - ways.keys():
        sides[side]()  # This compiles, which is no part of an epoch.
    turns = [
        {side: median_seconds(step, SECONDS_A_TURN, least_steps=1, warm_up=0) for side, step in sides.items()}
        for _ in range(3 if workload in LOSSES else TURNS)
    ]

    def ms(side):
        return round(1000 * statistics.median(turn[side] for turn in turns), 1) if side in sides else None

    def ratio(side, other):
        return round(statistics.median(turn[side] / turn[other] for turn in turns), 2) if side in sides else None

    way = min(ways, key=lambda way: ratio(way, "ours"))
    return {
        "workload": workload,
        "threads": threads,
        "ms": ms("ours"),
        "pyg_ms": ms(way),
        "speedup": ratio(way, "ours"),
        "pyg_setting": way,
        "pyg_sparse_features_ms": ms("by hand"),
        "speedup_over_sparse_features": ratio("by hand", "ours"),
        "added_mb": added_mb(sides["ours"], device),
        "pyg_added_mb": added_mb(sides[way], device),
        "dense_share": ratio("products", "ours"),
        "speedup_over_mkl": ratio("mkl", "products"),
        "hardware": hardware(device),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", help="Without any, all are run.")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--resume", action="store_true", help="Skip the workloads that the results file has.")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    torch.compiler.config.recompile_limit = 64  # At its limit, the compiler would silently leave PyG's layers eager.
    file = "speed.csv" if arguments.device == "cpu" else "speed-gpu.csv"
    for workload in still_to_measure(file, "workload", (*MODELS, *LOSSES), arguments.workloads, arguments.resume):
        row = compare(workload, arguments.device)
        print(row, flush=True)
        update(file, [row], ["workload"])
