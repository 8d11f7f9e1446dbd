"""The models of `speed.py` in PyTorch Geometric, written to be as fast as PyG allows.

Loops are added and weights normalised once, heads see only the scored rows, and the optimiser is the fused one.
`torch.compile` takes one layer at a time, so that a deep stack compiles as quickly as a shallow one.
"""

import math

import torch
from torch import nn
from torch.nn import functional
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader
from torch_geometric.nn import (
    GATConv,
    GCN2Conv,
    GCNConv,
    GINConv,
    GINEConv,
    SAGEConv,
    SimpleConv,
    global_max_pool,
    global_mean_pool,
)
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import add_self_loops, to_torch_csr_tensor

import unsmooth
from unsmooth.data.splits import make_split


def drop(x, rate, training):
    if x.layout == torch.strided:
        return functional.dropout(x, rate, training)
    values = functional.dropout(x.values(), rate, training)
    return torch.sparse_csr_tensor(x.crow_indices(), x.col_indices(), values, x.shape, check_invariants=False)


def convolution(settings, inputs, outputs, heads, edge_features):
    if settings.backbone.name == "gat":
        return GATConv(inputs, outputs // heads, heads, dropout=settings.architecture.dropout, add_self_loops=False)
    if settings.backbone.name == "gin":
        mlp = nn.Sequential(nn.Linear(inputs, outputs), nn.ReLU(), nn.Linear(outputs, outputs))
        return GINEConv(mlp, train_eps=True, edge_dim=edge_features) if edge_features else GINConv(mlp, train_eps=True)
    return SAGEConv(inputs, outputs) if settings.backbone.name == "sage" else GCNConv(inputs, outputs, normalize=False)


class Layer(nn.Module):
    """`finish` is all that follows the convolution. It can be compiled even if the convolution cannot."""

    def __init__(self, conv, dropout, activation, norm=None):
        super().__init__()
        self.conv, self.dropout, self.activation, self.norm = conv, dropout, activation, norm

    def forward(self, x, initial, edges):
        return self.finish(self.conv(drop(x, self.dropout, self.training), *edges), x if self.norm else None)

    def finish(self, out, x):
        return self.activation(out) if self.norm is None else x + self.activation(self.norm(out))


class PreNormLayer(Layer):
    def __init__(self, conv, dropout, activation, width):
        super().__init__(conv, dropout, activation, nn.LayerNorm(width))
        self.output = nn.Linear(width, width)

    def forward(self, x, initial, edges):
        return self.finish(self.conv(self.norm(x), *edges), x)

    def finish(self, out, x):
        return x + self.output(drop(self.activation(out), self.dropout, self.training))


class GCNIILayer(Layer):
    def forward(self, x, initial, edges):
        return self.conv(drop(x, self.dropout, self.training), initial, *edges).relu()


class CompilableGCNIILayer(Layer):
    """`GCN2Conv` holds β as a constant, for which every layer would be compiled anew. Here it is a tensor."""

    def __init__(self, dropout, width, number):
        super().__init__(SimpleConv(), dropout, None)
        self.weight = nn.Parameter(torch.randn(width, width) / width**0.5)
        self.register_buffer("beta", torch.tensor(math.log(1 + 0.5 / number)))

    def forward(self, x, initial, edges):
        return self.finish(self.conv(drop(x, self.dropout, self.training), *edges), initial)

    def finish(self, out, initial):
        p = torch.lerp(out, initial, 0.1)
        return torch.lerp(p, p @ self.weight, self.beta).relu()


class Network(nn.Module):
    """The model of these settings. `way` names how it runs, with words such as `csr` and `compiled`."""

    def __init__(self, data, settings, way):
        super().__init__()
        shape, many_graphs = settings.architecture, data.ptr is not None
        inputs, outputs, width = data.x.shape[1], data.task.target.outputs, shape.width
        activation, is_prenorm = getattr(functional, shape.activation), settings.method == "prenorm"
        self.dropout, self.is_supervised = 0.0 if is_prenorm else shape.dropout, settings.method == "dsgnn"
        self.encoder = None if shape.encoder == "none" else nn.Linear(inputs, width)
        self.encoder_activation = activation if shape.encoder == "dense" else nn.Identity()

        def layer(number):
            if settings.method == "gcnii" and "compiled" in way:
                return CompilableGCNIILayer(shape.dropout, width, number)
            if settings.method == "gcnii":
                return GCNIILayer(GCN2Conv(width, 0.1, 0.5, number, normalize=False), shape.dropout, None)
            is_final = shape.head == "none" and number == shape.depth
            widths = width if self.encoder or number > 1 else inputs, outputs if is_final else width
            conv = convolution(settings, *widths, 4 if many_graphs else 8, data.edges.num_features)
            if is_prenorm:
                return PreNormLayer(conv, shape.dropout, activation, width)
            norm = nn.BatchNorm1d(width) if settings.method == "batchnorm+residual" else None
            return Layer(conv, shape.dropout, nn.Identity() if is_final else activation, norm)

        self.layers = nn.ModuleList(layer(number) for number in range(1, shape.depth + 1))
        heads = 0 if shape.head == "none" else shape.depth if self.is_supervised else 1
        self.weight = nn.Parameter(torch.randn(heads, width, outputs) / width**0.5)
        self.bias = nn.Parameter(torch.zeros(heads, 1, outputs))
        for index, part in enumerate(self.layers if "compiled" in way else ()):
            # The compiler takes no sparse tensors.
            name = "finish" if "csr" in way or ("sparse" in way and not index and not self.encoder) else "forward"
            setattr(part, name, torch.compile(getattr(part, name), dynamic=many_graphs))

    def forward(self, x, edges, scored):
        if self.encoder:
            x = self.encoder_activation(self.encoder(drop(x, self.dropout, self.training)))
        initial, states = x if self.encoder else None, []
        for layer in self.layers:
            x = layer(x, initial, edges)
            if self.is_supervised:
                states.append(scored(x))
        if not len(self.weight):
            return scored(x)[None]
        states = torch.stack(states) if states else drop(scored(x), self.dropout, self.training)[None]
        return torch.baddbmm(self.bias, states, self.weight)


def node_epoch(data, settings, device, way):
    graph, split = unsmooth.to_pyg(data).to(device), make_split(data, 0)
    x = functional.normalize(graph.x, p=1)
    x = x.to_sparse_csr() if "sparse" in way else x
    prepare = {"gcn": gcn_norm, "gat": add_self_loops}.get(settings.backbone.name)
    edges = prepare(graph.edge_index, num_nodes=len(x)) if prepare else (graph.edge_index,)
    edges = (to_torch_csr_tensor(*edges, size=len(x)),) if "csr" in way else edges
    model = Network(data, settings, way).to(device)
    optimizer = torch.optim.Adam(model.parameters(), settings.optimization.lr, weight_decay=5e-4, fused=True)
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


def graph_epoch(data, settings, device, way):
    split, x, edges = make_split(data, 0), torch.from_numpy(data.x), torch.from_numpy(data.edges.undirected.index)
    backbone, pool = settings.backbone.name, {"max": global_max_pool, "mean": global_mean_pool}

    def molecule(row):
        start, stop = data.ptr[row : row + 2].tolist()
        inside = (edges[0] >= start) & (edges[0] < stop)
        own = edges[:, inside] - start
        return Data(
            x=x[start:stop],
            edge_index=add_self_loops(own, num_nodes=stop - start)[0] if backbone == "gat" else own,
            edge_attr=torch.from_numpy(data.edges.undirected.attr)[inside] if backbone == "gin" else None,
            y=torch.tensor(data.y[row : row + 1], dtype=torch.float32),
        )

    loader = DataLoader([molecule(row) for row in split.train], settings.batching.batch_size, shuffle=True)
    val_batches = [batch.to(device) for batch in DataLoader([molecule(row) for row in split.val], 256)]
    model = Network(data, settings, way).to(device)
    optimizer = torch.optim.Adam(model.parameters(), settings.optimization.lr, fused=True)

    def forward(batch):
        edges, pooled = (batch.edge_index, batch.edge_attr), pool[settings.architecture.pooling]
        return model(batch.x, edges, lambda state: pooled(state, batch.batch, batch.num_graphs))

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
