"""The models of `speed.py` in PyTorch Geometric, written to be as fast as PyG allows.

Loops are added and weights normalised once, heads see only the scored rows, and the optimiser is the fused one.
"""

import torch
from torch import nn
from torch.nn import functional
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader
from torch_geometric.nn import GATConv, GCN2Conv, global_max_pool
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import add_self_loops, to_torch_csr_tensor

import unsmooth
from unsmooth.data.splits import make_split


def drop(x, rate, training):
    if x.layout == torch.strided:
        return functional.dropout(x, rate, training)
    values = functional.dropout(x.values(), rate, training)
    return torch.sparse_csr_tensor(x.crow_indices(), x.col_indices(), values, x.shape, check_invariants=False)


class DeepGAT(nn.Module):
    def __init__(self, inputs, outputs, settings, heads):
        super().__init__()
        width, self.dropout, self.activation = (
            settings.architecture.width,
            settings.architecture.dropout,
            getattr(functional, settings.architecture.activation),
        )
        self.convs = nn.ModuleList(
            GATConv(width if layer else inputs, width // heads, heads, dropout=self.dropout, add_self_loops=False)
            for layer in range(settings.architecture.depth)
        )
        self.weight = nn.Parameter(torch.randn(settings.architecture.depth, width, outputs) / width**0.5)
        self.bias = nn.Parameter(torch.zeros(settings.architecture.depth, 1, outputs))

    def forward(self, x, edges, scored):
        states = []
        for conv in self.convs:
            x = self.activation(conv(drop(x, self.dropout, self.training), edges[0]))
            states.append(scored(x))
        return torch.baddbmm(self.bias, torch.stack(states), self.weight)


class GCNII(nn.Module):
    def __init__(self, inputs, outputs, settings):
        super().__init__()
        width, self.dropout = settings.architecture.width, settings.architecture.dropout
        self.first, self.last = nn.Linear(inputs, width), nn.Linear(width, outputs)
        self.convs = nn.ModuleList(
            GCN2Conv(width, 0.1, 0.5, i + 1, normalize=False) for i in range(settings.architecture.depth)
        )

    def forward(self, x, edges, scored):
        x = initial = self.first(drop(x, self.dropout, self.training)).relu()
        for conv in self.convs:
            x = conv(drop(x, self.dropout, self.training), initial, *edges).relu()
        return self.last(drop(scored(x), self.dropout, self.training))[None]


def node_epoch(data, settings, device, csr, sparse_features):
    graph, split = unsmooth.to_pyg(data).to(device), make_split(data, 0)
    x = functional.normalize(graph.x, p=1)
    x = x.to_sparse_csr() if sparse_features else x
    if settings.method == "gcnii":
        model, edges = (
            GCNII(x.shape[1], data.task.target.outputs, settings),
            gcn_norm(graph.edge_index, num_nodes=len(x)),
        )
    else:
        model, edges = (
            DeepGAT(x.shape[1], data.task.target.outputs, settings, 8),
            add_self_loops(graph.edge_index, num_nodes=len(x)),
        )
    edges = (to_torch_csr_tensor(*edges, size=len(x)),) if csr else edges
    optimizer = torch.optim.Adam(model.to(device).parameters(), settings.optimization.lr, weight_decay=5e-4, fused=True)
    train, val = (torch.as_tensor(rows, device=device) for rows in (split.train, split.val))

    def epoch():
        optimizer.zero_grad()
        logits = model.train()(x, edges, lambda state: state.index_select(0, train))
        functional.cross_entropy(logits.transpose(1, 2), graph.y[train].expand(len(logits), -1)).backward()
        optimizer.step()
        with torch.no_grad():
            logits = model.eval()(x, edges, lambda state: state.index_select(0, val)).mean(0)
            return (logits.argmax(1) == graph.y[val]).float().mean().item()

    return epoch


def graph_epoch(data, settings, device):
    split, x, edges = make_split(data, 0), torch.from_numpy(data.x), torch.from_numpy(data.edge_index)

    def molecule(row):
        start, stop = data.ptr[row : row + 2].tolist()
        own = add_self_loops(edges[:, (edges[0] >= start) & (edges[0] < stop)] - start, num_nodes=stop - start)[0]
        return Data(x=x[start:stop], edge_index=own, y=torch.tensor(data.y[row : row + 1], dtype=torch.float32))

    loader = DataLoader([molecule(row) for row in split.train], settings.batching.batch_size, shuffle=True)
    val_batches = [batch.to(device) for batch in DataLoader([molecule(row) for row in split.val], 256)]
    model = DeepGAT(x.shape[1], 1, settings, 4).to(device)
    optimizer = torch.optim.Adam(model.parameters(), settings.optimization.lr, fused=True)

    def forward(batch):
        return model(batch.x, (batch.edge_index,), lambda state: global_max_pool(state, batch.batch, batch.num_graphs))

    def epoch():
        model.train()
        for batch in loader:
            optimizer.zero_grad()
            (forward(batch.to(device)) - batch.y).square().mean().backward()
            optimizer.step()
        model.eval()
        with torch.no_grad():
            return sum((forward(batch).mean(0) - batch.y).square().sum().item() for batch in val_batches)

    return epoch


def dense_tgcl(edge_index, nodes, tau):
    """Equation 5 as it is written, with every n × n constant made once."""
    adjacent = torch.zeros(nodes, nodes, device=edge_index.device).index_put_(tuple(edge_index), torch.tensor(1.0))
    degree, (i, j) = adjacent.sum(1), edge_index
    hamming = (degree[:, None] + degree).sub_(adjacent.to_sparse_csr() @ adjacent, alpha=2).div_(nodes)
    sigma, shares = (1 - hamming[i, j]).clamp_min(0.5 / nodes), 1 / (degree[i] * degree.count_nonzero())
    gamma = hamming.add_(1).mul_(1 - adjacent).fill_diagonal_(0)

    def loss(z):
        u = functional.normalize(z)
        positive = sigma * ((u[i] * u[j]).sum(1) / tau).exp()
        negative = ((u / tau @ u.T).exp_() * gamma).sum(1)
        return -((positive / (positive + negative[i])).log() * shares).sum()

    return loss
