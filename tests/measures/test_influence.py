import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import sparse
from torch import nn
from torch_geometric.data import Batch, Data
from torch_geometric.nn import GAT, GCN, GraphSAGE, global_add_pool
from torch_geometric.utils import to_undirected, total_influence

import unsmooth
from unsmooth.graph import Graph
from unsmooth.measures import influence


def random_graph(nodes=14, seed=0):
    """A path with a few more edges. It is small enough for every node to be sampled."""
    torch.manual_seed(seed)
    path = torch.stack([torch.arange(nodes - 1), torch.arange(1, nodes)])
    edges = to_undirected(torch.cat([path, torch.tensor([[0, 2, 5], [4, 6, 7]])], 1))
    return Data(x=torch.randn(nodes, 4), edge_index=edges)


def assert_as_in_pyg(table, model, graph, depth):
    """PyG cuts out each node's neighbourhood. One more hop keeps the degrees at its rim."""
    by_node, reach = total_influence(model.eval(), graph, depth + 1, average=False, vectorize=False)
    shares = (by_node / by_node.sum(1, keepdim=True)).mean(0)
    assert table.attrs["range"] == pytest.approx(reach, rel=1e-4)
    assert table.attrs["influence"] == pytest.approx(shares[: depth + 1].tolist(), abs=1e-5)


class OursAsPyG(nn.Module):
    def __init__(self, stack):
        super().__init__()
        self.stack = stack

    def forward(self, x, edge_index):
        return self.stack(x, Graph.from_edges(edge_index, len(x))).logits.mean(0)


class Pooled(nn.Module):
    def __init__(self):
        super().__init__()
        self.gnn = GCN(4, 8, 2, act="tanh")

    def forward(self, x, edge_index, batch):
        return global_add_pool(self.gnn(x, edge_index), batch)


@pytest.mark.parametrize("kind", [GCN, GAT, GraphSAGE])
def test_a_users_model(kind):
    graph, model = random_graph(), kind(4, 8, 3, 2, dropout=0.5)
    assert_as_in_pyg(unsmooth.probe(model, graph), model, graph, 3)


@pytest.mark.parametrize("method", ["plain", "dsgnn"])
def test_our_model(method):
    graph = random_graph()
    graph.y = torch.arange(14) % 2
    result = unsmooth.train(graph, method=method, depth=3, epochs=2, progress=False)
    assert_as_in_pyg(unsmooth.probe(result, graph), OursAsPyG(result.model.stacks[-1]), graph, 3)


def test_sparse_features_count_the_same_as_dense_ones(monkeypatch):
    graph = random_graph()
    graph.y = torch.arange(14) % 2
    data = unsmooth.load(graph)
    result, stored = unsmooth.train(data, epochs=2, progress=False), replace(data, x=sparse.csr_array(data.x))
    expected = unsmooth.probe(result, data).attrs["influence"]
    assert unsmooth.probe(result, stored).attrs["influence"] == pytest.approx(expected, abs=1e-6)
    monkeypatch.setattr(influence, "MOST_DENSE_CELLS", 0)
    assert unsmooth.probe(result, stored).attrs["influence"] == pytest.approx(expected, abs=1e-6)


def test_the_graphs_of_a_set_share_backward_passes_and_stay_apart():
    """In a ring of equal features every node is like the others, so the sample does not matter."""
    torch.manual_seed(0)
    ends = torch.arange(9)
    edges = to_undirected(torch.stack([ends, ends.roll(1)]))
    rings, model = [Data(x=torch.randn(4).repeat(9, 1), edge_index=edges) for _ in range(3)], Pooled()
    whole = Batch.from_data_list(rings)
    assert_as_in_pyg(unsmooth.probe(model, whole), model.gnn, Data(whole.x, whole.edge_index), 2)


def test_a_large_graph_takes_a_bounded_number_of_backward_passes():
    graph, model, passes = random_graph(2000), GCN(4, 8, 2, 40), []
    model.convs[0].lin.register_full_backward_hook(lambda *_: passes.append(1))
    assert np.sum(unsmooth.probe(model, graph).attrs["influence"]) == pytest.approx(1)
    assert 0 < len(passes) <= influence.MOST_BACKWARD_PASSES


def test_a_model_that_ignores_its_features_has_no_range():
    model = GCN(4, 8, 2, 2)
    nn.init.zeros_(model.convs[0].lin.weight)
    table = unsmooth.probe(model, random_graph())
    assert math.isnan(table.attrs["range"]) and table.attrs["influence"] == []
