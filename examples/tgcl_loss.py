"""Add the TGCL loss to PyG's own 10-layer GCN, in an ordinary loop.

python examples/tgcl_loss.py [DATA] [EPOCHS]
"""

import sys

import torch
from torch.nn import functional as F
from torch_geometric.nn import GCN

import unsmooth

data = unsmooth.to_pyg(unsmooth.load(sys.argv[1] if len(sys.argv) > 1 else "digits"))
epochs = int(sys.argv[2]) if len(sys.argv) > 2 else 200

torch.manual_seed(0)
encoder, head = GCN(data.num_features, 64, num_layers=10), torch.nn.Linear(64, int(data.y.max()) + 1)
optimiser = torch.optim.Adam([*encoder.parameters(), *head.parameters()], lr=0.005)
tgcl = unsmooth.TGCLLoss(data.edge_index, data.num_nodes, tau=0.5)  # For a batch of graphs, add batch=data.batch.

contrast = []
for _ in range(epochs):
    optimiser.zero_grad()
    z = encoder(data.x, data.edge_index)
    contrast.append(tgcl(z))
    (F.cross_entropy(head(z[data.train_mask]), data.y[data.train_mask]) + 0.1 * contrast[-1]).backward()
    optimiser.step()

correct = head(encoder(data.x, data.edge_index)).argmax(1) == data.y
print(f"TGCL loss from {contrast[0]:.2f} to {contrast[-1]:.2f}, test {correct[data.test_mask].float().mean():.3f}")
