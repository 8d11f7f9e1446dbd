"""Train PyG's own 24-layer GCN, unchanged, with a head on every layer.

python examples/deep_supervision.py [DATA] [EPOCHS]
"""

import sys

import torch
from torch.nn import functional as F
from torch_geometric.nn import GCN

import unsmooth

name = sys.argv[1] if len(sys.argv) > 1 else "digits"
epochs = int(sys.argv[2]) if len(sys.argv) > 2 else 200
data = unsmooth.to_pyg(unsmooth.load(name))
classes = int(data.y.max()) + 1

torch.manual_seed(0)
model = GCN(data.num_features, 32, num_layers=24, out_channels=classes)
deep = unsmooth.DeepSupervision(model, out_channels=classes, example=(data.x, data.edge_index))
optimiser = torch.optim.Adam(deep.parameters(), lr=0.01)

best_val, chosen = -1.0, None
for _ in range(epochs):
    deep.train()
    optimiser.zero_grad()
    logits = deep(data.x, data.edge_index)  # [heads, nodes, classes]
    losses = [F.cross_entropy(head, data.y[data.train_mask]) for head in logits[:, data.train_mask]]
    torch.stack(losses).mean().backward()
    optimiser.step()

    deep.eval()
    with torch.no_grad():
        predicted = deep(data.x, data.edge_index).mean(0).argmax(1)
    val = (predicted[data.val_mask] == data.y[data.val_mask]).float().mean().item()
    if val > best_val:
        best_val, chosen = val, predicted

test = (chosen[data.test_mask] == data.y[data.test_mask]).float().mean().item()
print(f"{len(deep.heads)} heads, validation {best_val:.3f}, test {test:.3f}")
