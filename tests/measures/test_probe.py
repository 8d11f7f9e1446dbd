import copy

import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch_geometric.data import Batch, Data
from torch_geometric.nn import GCN, GCNConv, GINEConv, GraphSAGE, global_add_pool

from unsmooth import measures as m
from unsmooth.data.pyg_objects import to_pyg
from unsmooth.errors import InputError, InputWarning
from unsmooth.measures.module_probe import probe_module
from unsmooth.nn.supervision import DeepSupervision


@pytest.fixture
def graph(chain):
    torch.manual_seed(0)
    return to_pyg(chain)


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.head = GCNConv(4, 4), nn.Linear(4, 3)

    def forward(self, data):
        self.states = []
        for _ in range(3):
            data.x = data.x + self.conv(data.x, data.edge_index).relu_()
            self.states.append(data.x)
        return self.head(data.x).log_softmax(1)


class Molecular(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.conv, self.head = nn.Embedding(5, 4), GINEConv(nn.Linear(4, 4), edge_dim=2), nn.Linear(4, 1)

    def forward(self, x, edge_index, edge_attr, batch):
        self.state = self.conv(self.embed(x), edge_index, edge_attr).relu()
        return self.head(global_add_pool(self.state, batch)).squeeze(1)


def molecules(count):
    torch.manual_seed(0)
    path = torch.tensor([[0, 1, 1, 2], [1, 0, 2, 1]])
    return [Data(torch.randint(5, (3,)), path, torch.ones(4, 2), torch.randn(1)) for _ in range(count)]


def test_measures_and_gradients_are_those_of_the_real_states(graph, chain):
    model = Residual()
    loss = F.nll_loss(model(graph.clone())[:30], graph.y[:30])
    states = model.states
    gradients = [gradient.norm().item() for gradient in torch.autograd.grad(loss, states)]
    table = probe_module(model.requires_grad_(False), graph)
    assert list(table.gradient_norm) == pytest.approx(gradients, rel=1e-5)
    assert list(table.dirichlet_energy) == pytest.approx([m.dirichlet_energy(h, graph.edge_index) for h in states])
    assert table.equals(probe_module(model, chain))
    with torch.inference_mode():
        assert table.equals(probe_module(model, graph))
    assert probe_module(model, graph, layers=[2]).iloc[0].equals(table.iloc[1])


def test_the_model_is_left_as_it_was_found(graph):
    model = GCN(4, 8, 3, 3, norm="batch", dropout=0.5, cached=True)
    model(graph.x[:2], graph.edge_index[:, :1]).sum().backward()
    model.convs[0].bias.grad = None
    model.norms[0].eval()

    def snapshot():
        caches = [conv._cached_edge_index for conv in model.convs]
        modes, gradients = [module.training for module in model.modules()], [p.grad for p in model.parameters()]
        return copy.deepcopy([model.state_dict(), caches, modes, gradients, torch.get_rng_state(), graph.to_dict()])

    fresh = GCN(4, 8, 3, 3, norm="batch")
    fresh.load_state_dict(model.state_dict())
    before = snapshot()
    table = probe_module(model, graph)
    with pytest.raises(RuntimeError):
        probe_module(model, Data(graph.x[:, :2], graph.edge_index))
    torch.testing.assert_close(snapshot(), before, rtol=0, atol=0)
    assert table.equals(probe_module(fresh, graph))


def test_test_labels_change_nothing(graph):
    model, other = GCN(4, 8, 2, 3), graph.clone()
    other.y[other.test_mask] = 0
    assert probe_module(model, graph).equals(probe_module(model, other))


def test_without_labels_and_with_mean_aggregation(graph):
    model = GraphSAGE(4, 8, 2).double()
    last = probe_module(model, Data(graph.x, graph.edge_index)).iloc[-1]
    state = model(graph.x.double(), graph.edge_index)
    assert last.dirichlet_energy == pytest.approx(m.dirichlet_energy(state, graph.edge_index, kind="plain"))
    assert list(last[last.isna()].index) == ["group_distance_ratio", "gradient_norm", "linear_probe"]


def test_edge_weights_reach_the_model(graph):
    model, graph.edge_weight = GCN(4, 8, 1, 3), graph.edge_index.sum(0).float()
    assert probe_module(model, graph).signal[0] == m.signal(model(graph.x, graph.edge_index, graph.edge_weight))


def test_deep_supervision_is_probed_under_the_mean_loss_of_its_heads(graph):
    deep = DeepSupervision(GCN(4, 8, 2), 3, graph)
    last = deep.model(graph.x, graph.edge_index)
    (gradient,) = torch.autograd.grad(F.cross_entropy(deep.heads[1](last)[:30], graph.y[:30]) / 2, last)
    assert probe_module(deep, graph).gradient_norm[1] == pytest.approx(gradient.norm().item(), rel=1e-5)


def test_batches_of_graphs():
    few, model = Batch.from_data_list(molecules(2)), Molecular()
    loss = F.mse_loss(model(few.x, few.edge_index, few.edge_attr, few.batch), few.y)
    (gradient,) = torch.autograd.grad(loss, model.state)
    assert probe_module(model, few).gradient_norm[0] == pytest.approx(gradient.norm().item(), rel=1e-5)
    assert 0 < probe_module(model, Batch.from_data_list(molecules(40))).linear_probe[0] < 3
    with pytest.warns(InputWarning, match="measures that need labels are left out"):
        assert probe_module(model, molecules(1)[0]).signal[0] > 0


def test_bad_input(graph):
    class Placed(Residual):
        def forward(self, x, edge_index, pos): ...

    with pytest.raises(InputError, match="needs 'pos'"):
        probe_module(Placed(), graph)
    with pytest.raises(InputError, match="not a tuple"):
        probe_module(Residual(), (graph.x, graph.edge_index))
    with pytest.raises(InputError, match="no edge_index"):
        probe_module(Residual(), Data(graph.x))
