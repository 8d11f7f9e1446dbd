"""PyG's GAT, GCN and GraphSAGE models on Cora, before and after `unsmooth.accelerate`.

    python benchmarks/accelerate.py [--check]

Each model has width 64 (GAT in 8 heads) and no dropout. A step is one forward and one backward pass on one thread.
The script fails if an output or a gradient differs by more than 1e-4. With --check it times and writes nothing.
"""

import copy
import sys
from functools import partial

import pandas as pd
import torch
from harness import hardware, median_seconds, write
from torch.nn import functional
from torch.nn.utils import parameters_to_vector
from torch_geometric.nn import GAT, GCN, GraphSAGE

import unsmooth
from unsmooth.training.process import tune

MODELS = {"GAT": partial(GAT, heads=8), "GCN": GCN, "GraphSAGE": GraphSAGE}
DEPTHS = 2, 16
TOLERANCE = 1e-4
SECONDS_EACH = 3


def step(model, data):
    """The output, and the gradients of all weights as one vector."""
    out = model(data.x, data.edge_index)
    loss = functional.cross_entropy(out[data.train_mask], data.y[data.train_mask])
    return out.detach(), parameters_to_vector(g.contiguous() for g in torch.autograd.grad(loss, model.parameters()))


def error(expected, found):
    """The largest difference. It is relative to the largest value if that is below 1, as in a deep model."""
    return ((expected - found).abs().max() / expected.abs().max().clamp(max=1)).item()


def compare(name, depth, data, timed):
    torch.manual_seed(0)
    before = MODELS[name](data.num_features, 64, depth, 7)
    after = unsmooth.accelerate(copy.deepcopy(before))
    output_error, gradient_error = map(error, step(before, data), step(after, data))
    errors = {"output_error": output_error, "gradient_error": gradient_error}
    if not all(value <= TOLERANCE for value in errors.values()):
        sys.exit(f"{name} at depth {depth} differs after accelerate: {errors}")
    row = {"model": name, "depth": depth} | {column: f"{value:.1e}" for column, value in errors.items()}
    if not timed:
        return row
    slow, fast = (1000 * median_seconds(partial(step, model, data), SECONDS_EACH) for model in (before, after))
    times = {"before_ms": round(slow, 1), "after_ms": round(fast, 1), "speedup": round(slow / fast, 1)}
    return row | times | {"hardware": hardware()}


def main():
    tune(1)
    data, timed = unsmooth.to_pyg(unsmooth.load("cora")), "--check" not in sys.argv
    rows = [compare(name, depth, data, timed) for name in MODELS for depth in DEPTHS]
    print(pd.DataFrame(rows).to_string(index=False))
    if timed:
        write("accelerate.csv", rows)


if __name__ == "__main__":
    main()
