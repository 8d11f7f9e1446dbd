"""The memory estimate against the measured peak of a training. Linux only.

python benchmarks/memory.py [WORD ...]

With words, only the models whose description contains one of them are measured again.
"""

import sys
from dataclasses import replace

import numpy as np
from harness import update, watch_memory
from scale import generated

from unsmooth.models.registry import resolve
from unsmooth.models.run import run
from unsmooth.training.process import tune

NODES, SHARED = 6_000, {"depth": 8, "width": 64, "epochs": 2, "recompute": False}
BOTH = {"direction": "keep", "edge_types": "keep"}
MODELS = [
    *(("plain", backbone, {}) for backbone in ("gcn", "sage", "gat", "gin")),
    *(("plain", f"pyg:{name}Conv", {}) for name in ("GCN", "SAGE", "Graph", "GAT", "GATv2", "Transformer")),
    *(("jknet", "gcn", {"jknet.mode": mode}) for mode in ("join", "max", "lstm")),
    *((method, "gcn", {}) for method in ("gcnii", "dsgnn+tgcl", "batchnorm+residual", "layernorm", "virtualnode")),
    ("gprgnn", "gcn", {"head": "linear"}),
    ("prenorm", "sage", {}),
    ("prenorm", "sage", {"activation": "gelu"}),
    ("prenorm", "sage", {"depth": 36, "recompute": True}),
    ("prenorm+labels+dsgnn", "gat", {}),
    *(("prenorm", backbone, BOTH) for backbone in ("gcn", "sage", "gat", "gin")),
    ("plain", "sage", {"sage.edge_features": True}),
    ("plain", "gat", {"gat.edge_features": True}),
    ("plain", "gin", {"return_features": "own"}),
]


def data_for(overrides, nodes):
    """Its edges have two types, and four features if a setting is about them."""
    data, random = generated(nodes), np.random.default_rng(0)
    count, has_features = len(data.edges), any("features" in name for name in overrides)
    attr = random.normal(size=(count, 4)).astype(np.float32) if has_features else None
    return replace(
        data, edges=replace(data.edges, attr=attr, type=random.integers(2, size=count), type_names=("a", "b"))
    )


def measure(method, backbone, overrides):
    """The estimate and the peak, in megabytes. A small run first loads the code that the model needs."""
    small, data = data_for(overrides, 1_000), data_for(overrides, NODES)
    learner = resolve(data, method, backbone, SHARED | overrides)
    run(small, learner)
    estimate, peak = learner.memory(data, None), watch_memory()
    run(data, learner)
    return round(estimate / 1e6), round(peak())


if __name__ == "__main__":
    tune(1)
    for method, backbone, overrides in MODELS:
        model = " ".join(
            [method, "on", backbone, *(f"{name}={str(value).lower()}" for name, value in overrides.items())]
        )
        if any(word in model for word in sys.argv[1:] or [""]):
            estimate, peak = measure(method, backbone, overrides)
            print(row := {"model": model, "estimate_mb": estimate, "peak_mb": peak}, flush=True)
            update("memory.csv", [row], ["model"])
