"""Compare your own 24-layer PyG model with and without the two papers' remedies."""

import torch
from torch_geometric.nn import SAGEConv

import unsmooth


class Net(torch.nn.Module):
    def __init__(self, depth, width=32, classes=10):
        super().__init__()
        self.convs = torch.nn.ModuleList(SAGEConv(-1, width) for _ in range(depth))
        self.head = torch.nn.Linear(width, classes)

    def forward(self, x, edge_index):
        for conv in self.convs:
            x = conv(x, edge_index).relu()
        return self.head(x)


result = unsmooth.sweep("digits", model=Net, methods=["plain", "dsgnn+tgcl"], depths=24, epochs=100, out="out/net")
print(result.best[["method", "depth", "val", "test"]])
print(f"The report is {result.report}.")
