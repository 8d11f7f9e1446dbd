"""PyG's GCN(1433, 32, 24, 7) on Cora's public split, as it is and wrapped in DeepSupervision.

    python benchmarks/wrapped.py

Adam at 0.01 for 200 epochs, without weight decay or dropout. The epoch is chosen on validation accuracy.
"""

import statistics
import time
from pathlib import Path

import pandas as pd
import torch
from torch.nn import functional as F
from torch_geometric.data import Data
from torch_geometric.nn import GCN

from unsmooth.data.dispatch import load
from unsmooth.data.pyg_objects import to_pyg
from unsmooth.nn.supervision import DeepSupervision
from unsmooth.training.process import tune

EPOCHS = 200
SEEDS = range(3)


def train(data: Data, wrapped: bool, seed: int) -> dict[str, float]:
    torch.manual_seed(seed)
    inputs, model = (data.x, data.edge_index), GCN(1433, 32, 24, 7)
    model = DeepSupervision(model, 7, inputs) if wrapped else model
    optimiser = torch.optim.Adam(model.parameters(), lr=0.01)

    def logits() -> torch.Tensor:
        return model(*inputs).view(-1, data.num_nodes, 7)

    def accuracy(predicted: torch.Tensor, mask: torch.Tensor) -> float:
        return (predicted[mask] == data.y[mask]).double().mean().item()

    predictions, seconds = [], []
    for _ in range(EPOCHS):
        start = time.process_time()
        model.train().zero_grad()
        heads = logits()[:, data.train_mask]
        F.cross_entropy(heads.flatten(0, 1), data.y[data.train_mask].repeat(len(heads))).backward()
        optimiser.step()
        model.eval()
        with torch.no_grad():
            predictions.append(logits().mean(0).argmax(1))
        seconds.append(time.process_time() - start)
    best = max(range(EPOCHS), key=lambda epoch: accuracy(predictions[epoch], data.val_mask))
    return {
        "heads": len(heads),
        "best_epoch": best + 1,
        "val": accuracy(predictions[best], data.val_mask),
        "test": accuracy(predictions[best], data.test_mask),
        "cpu_seconds_per_epoch": statistics.median(seconds),
    }


def main() -> None:
    tune(threads=1)
    data = to_pyg(load("cora"))
    table = pd.DataFrame(
        {"wrapped": wrapped, "seed": seed, **train(data, wrapped, seed)} for wrapped in (False, True) for seed in SEEDS
    )
    table.round(4).to_csv(Path(__file__).parent / "results" / "wrapped.csv", index=False)
    print(table.drop(columns="seed").groupby("wrapped").mean().round(4).to_string())


if __name__ == "__main__":
    main()
