"""Time every layer measure on the 32 states of an untrained GCN on Cora.

python benchmarks/measures.py
"""

import time
from pathlib import Path

import pandas as pd
import torch
from torch_geometric.nn import GCN

from unsmooth.data.dispatch import load
from unsmooth.data.pyg_objects import to_pyg
from unsmooth.data.splits import make_split
from unsmooth.measures.layers import MEASURES, measure_layers
from unsmooth.nn.states import StateFinder
from unsmooth.training.process import tune


def main() -> None:
    tune(threads=1)
    data = load("cora")
    graph, split = to_pyg(data), make_split(data, 0)
    torch.manual_seed(0)
    model = GCN(graph.num_features, 64, 32)
    states = [state.value for state in StateFinder(model).run(model, (graph.x, graph.edge_index), {})[1]]
    seconds = {}
    for name in MEASURES:
        if name != "gradient_norm":  # That is one backward pass of the model.
            start = time.process_time()
            measure_layers(states, data, split, only=[name])
            seconds[name] = time.process_time() - start
    table = pd.Series(seconds | {"all": sum(seconds.values())}, name="cpu_seconds").rename_axis("measure").round(2)
    table.to_csv(Path(__file__).parent / "results" / "measures.csv")
    print(table.to_string())


if __name__ == "__main__":
    main()
