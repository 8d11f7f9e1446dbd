"""Short seeded runs across tasks, backbones and remedies, which use the public functions alone.

`python tests/promises/losses.py > tests/promises/losses.json` records their losses. A change that only moves code must
reproduce them.
"""

import json
import warnings
from pathlib import Path

import numpy as np
import torch
from torch_geometric.data import Data

import unsmooth

EXAMPLES = Path(__file__).parents[2] / "examples"


def random_graph(nodes, seed):
    """Its edges are one-way and weighted, with repeats and loops."""
    random = np.random.RandomState(seed)
    arrays = {
        "x": random.normal(size=(nodes, 5)).astype("f4"),
        "edge_index": random.randint(nodes, size=(2, 3 * nodes)),
        "edge_weight": random.uniform(0.5, 2, 3 * nodes).astype("f4"),
    }
    return Data(**{name: torch.from_numpy(array) for name, array in arrays.items()})


def flags_of_nodes():
    graph = random_graph(80, seed=0)
    graph.y = (graph.x[:, :3] > 0).float()
    graph.y[::7, 0] = torch.nan
    return graph


def numbers_of_nodes():
    graph = random_graph(80, seed=1)
    graph.y = 20 * graph.x[:, :2] + 100
    return graph


def classes_of_graphs():
    graphs = [random_graph(4 + seed % 5, seed) for seed in range(45)]
    for seed, graph in enumerate(graphs):
        graph.y = torch.tensor([seed % 3])
    return graphs


def customers():
    return unsmooth.load(EXAMPLES / "customers", target="segment")


def molecules():
    return unsmooth.load(EXAMPLES / "molecules.csv", target="logp")


def digits():
    return unsmooth.load("digits")


# A bias before a batch norm has a gradient of zero, whose rounding errors Adam would scale up to whole steps.
SGD = {"optimizer": "sgd"}
RUNS = {
    "gcn": (digits, "plain", "gcn", {}),
    "dsgnn on gat": (digits, "dsgnn", "gat", {"depth": 5, "trim": 0.01}),
    "tgcl": (digits, "tgcl+residual", "gcn", {"depth": 4, "tgcl.negatives": 32, "tgcl.alpha": 1.0}),
    "gcnii without features": (digits, "gcnii+propagate+dropedge", "gcn", {"depth": 4, "missing": "rows:0.5"}),
    "consistent appnp": (digits, "appnp+consistency", "gcn", {"label_smoothing": 0.1}),
    "linear": (digits, "plain", "ppr", {"class_weights": "balanced", "schedule": "cosine", "select": "last"}),
    "mlp on ppr": (customers, "dsgnn+pairnorm", "ppr", {"encoder": "mlp", "depth": 3}),
    "rewiring": (customers, "adaedge+dgn", "gcn", {"adaedge.confidence": 0.4}),
    "partitions": (customers, "batchnorm+residual", "sage", {"partitions": 4, "partitions_per_batch": 2} | SGD),
    "flags": (flags_of_nodes, "jknet+madreg", "sgc", {"depth": 3, "madreg.far": 3, "madreg.near": 1}),
    "logarithms": (numbers_of_nodes, "dagnn", "gcn", {"log_target": True, "loss": "rmse", "optimizer": "sgd"}),
    "pyg convolution": (numbers_of_nodes, "residual", "pyg:GraphConv", {"depth": 3, "recompute": True}),
    "graphs": (classes_of_graphs, "jknet+pairnorm", "gcn", {"batch_size": 8, "missing": "held-out:0.5"}),
    "graphs on ppr": (classes_of_graphs, "plain", "ppr", {"pooling": "sum", "split": "5-fold"}),
    "bonds": (molecules, "dsgnn+tgcl", "gin", {"pooling": "attention", "batch_size": 32}),
    "descriptors": (
        molecules,
        "batchnorm",
        "sage",
        {"descriptors": True, "atom_descriptors": True, "split": "scaffold"} | SGD,
    ),
}


def losses(name):
    data, method, backbone, keywords = RUNS[name]
    with warnings.catch_warnings(action="ignore", category=unsmooth.InputWarning):
        result = unsmooth.train(
            data(), method=method, backbone=backbone, seed=3, epochs=4, width=16, progress=False, **keywords
        )
    return {loss: result.history[loss] for loss in ("train_loss", "val_loss")}


if __name__ == "__main__":
    print("{\n" + ",\n".join(f" {json.dumps(name)}: {json.dumps(losses(name))}" for name in RUNS) + "\n}")
