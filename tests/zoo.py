"""One small model for each pattern of PyG's deep examples. Each notes its true layer states in `states`."""

import torch
from samples import graph_data, node_data
from torch import nn
from torch.utils.checkpoint import checkpoint
from torch_geometric import nn as pyg
from torch_geometric import transforms
from torch_geometric.data import Data

import unsmooth

FEATURES, WIDTH, CLASSES = 6, 8, 3


def nodes():
    return unsmooth.to_pyg(node_data())


def nodes_with_matrix():
    """As in PyG's GCNII example: a normalised `adj_t`, and no `edge_index`."""
    return transforms.ToSparseTensor(layout=torch.sparse_csr)(transforms.GCNNorm()(nodes()))


def nodes_with_codes():
    """The features are whole numbers that say nothing. Only the attribute `pe` tells the classes apart."""
    graph = nodes()
    graph.pe, graph.x = graph.x, torch.arange(graph.num_nodes)[:, None] % 2
    return graph


def graphs():
    whole = unsmooth.to_pyg(graph_data("classification"))
    parts = [Data(whole.x, whole.edge_index).subgraph(whole.batch == g) for g in range(len(whole.y))]
    return [Data(part.x, part.edge_index, y=y[None]) for part, y in zip(parts, whole.y, strict=True)]


class Stacked(nn.Module):
    def __init__(self, depth, layer=lambda: pyg.GraphConv(WIDTH, WIDTH, "mean")):
        super().__init__()
        self.first, self.head = nn.Linear(FEATURES, WIDTH), nn.Linear(WIDTH, CLASSES)
        self.layers = nn.ModuleList(layer() for _ in range(depth))

    def step(self, layer, x, edge_index):
        return layer(x, edge_index).tanh()

    def encode(self, x, edge_index):
        x, self.states = self.first(x), []
        for layer in self.layers:
            x = self.step(layer, x, edge_index)
            self.states.append(x.detach().clone())
        return x

    def forward(self, x, edge_index):
        return self.head(self.encode(x, edge_index))


class Reversible(Stacked):
    def __init__(self, depth, disable=False):
        half = WIDTH // 2
        super().__init__(depth, lambda: pyg.GroupAddRev(pyg.SAGEConv(half, half), num_groups=2, disable=disable))

    def step(self, layer, x, edge_index):
        return layer(x, edge_index)


class Deeper(Stacked):
    def __init__(self, depth, ckpt_grad=True):
        def layer():
            return pyg.DeepGCNLayer(pyg.GCNConv(WIDTH, WIDTH), nn.LayerNorm(WIDTH), nn.Tanh(), "res", 0, ckpt_grad)

        super().__init__(depth, layer)

    def step(self, layer, x, edge_index):
        return layer(x, edge_index)


class Checkpointed(Stacked):
    """What its convolutions consume is computed inside a reentrant checkpoint, without gradients."""

    def step(self, layer, x, edge_index):
        return checkpoint(lambda h: layer(h.tanh(), edge_index), x, use_reentrant=True)


class Detached(Stacked):
    def step(self, layer, x, edge_index):
        return layer(x.detach(), edge_index).tanh()


class GCNII(Stacked):
    def __init__(self, depth):
        super().__init__(depth, lambda: pyg.GCN2Conv(WIDTH, 0.1, 0.5, 2, normalize=False))

    def forward(self, x, adj_t):
        assert adj_t.layout == torch.sparse_csr
        x = initial = self.first(x).relu()
        for layer in self.layers:
            x = layer(x, initial, adj_t).relu()
        return self.head(x).log_softmax(1)


class Embedded(Stacked):
    def __init__(self, depth):
        super().__init__(depth)
        self.embedding = nn.Embedding(2, FEATURES)

    def forward(self, data):
        return super().forward(0.1 * self.embedding(data.x[:, 0]) + data.pe, data.edge_index)


class Hierarchical(Stacked):
    def __init__(self, depth, pooling=pyg.TopKPooling):
        super().__init__(depth)
        self.pools = nn.ModuleList(pooling(WIDTH) for _ in range(depth - 1))

    def forward(self, x, edge_index, batch):
        x, self.states, self.batches = self.first(x), [], []
        for layer, pool in zip(self.layers, [*self.pools, None], strict=True):
            x = self.step(layer, x, edge_index)
            if isinstance(pool, pyg.EdgePooling):
                x, edge_index, batch, _ = pool(x, edge_index, batch)
            elif pool is not None:
                x, edge_index, _, batch, *_ = pool(x, edge_index, batch=batch)
            self.states.append(x.detach().clone())
            self.batches.append(batch)
        return self.head(pyg.global_max_pool(x, batch))


class Seeds(Stacked):
    """For the batches of `NeighborLoader`, whose first `batch_size` nodes are the seeds."""

    def forward(self, data):
        return self.head(self.encode(data.x, data.edge_index)[: data.batch_size])


class Links(Stacked):
    def forward(self, x, edge_index, pairs):
        z = self.encode(x, edge_index)
        return (z[pairs[0]] * z[pairs[1]]).sum(1)
