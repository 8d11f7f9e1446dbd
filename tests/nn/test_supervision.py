import copy
import pickle

import pytest
import torch
from torch import nn
from torch_geometric.data import Batch, Data
from torch_geometric.nn import GCN, GCNConv, GraphUNet, global_max_pool

from unsmooth.errors import InputError
from unsmooth.nn.supervision import DeepSupervision


@pytest.fixture
def graphs():
    torch.manual_seed(0)
    return [Data(x=torch.randn(n, 5), edge_index=torch.randint(n, (2, 3 * (n - 1)))) for n in (9, 1, 6)]


@pytest.fixture
def example(graphs):
    return graphs[0].x, graphs[0].edge_index


class Pooled(nn.Module):
    def __init__(self):
        super().__init__()
        self.body, self.head = GCN(5, 8, 2), nn.Linear(8, 1)

    def forward(self, x, edge_index, batch=None):
        return self.head(global_max_pool(self.body(x, edge_index).relu(), batch)).squeeze()


class PooledFromData(Pooled):
    def forward(self, data):
        return super().forward(data.x, data.edge_index, data.batch)


def test_it_follows_the_model_to_a_device(device):
    x, edges = torch.randn(9, 4, device=device), torch.randint(9, (2, 20), device=device)
    deep = DeepSupervision(GCN(4, 8, 3, 2), 2, (x.cpu(), edges.cpu())).eval()
    wanted = deep(x.cpu(), edges.cpu())
    torch.testing.assert_close(deep.to(device)(x, edges).cpu(), wanted, atol=1e-4, rtol=1e-4)


def test_each_head_is_a_linear_map_of_its_layer_and_trains_it(example):
    x, edge_index = example
    model = GCN(5, 8, 3, 2)
    deep = DeepSupervision(model, 2, example)
    first = model.convs[0](x, edge_index).relu()
    states = first, model.convs[1](first, edge_index).relu(), model(x, edge_index)
    scaled = [state / state.detach().square().mean().sqrt() for state in states]
    expected = torch.stack([head.linear(state) for head, state in zip(deep.heads, scaled, strict=True)])
    logits = deep(x, edge_index=edge_index)
    torch.testing.assert_close(logits, expected)
    gradients = (torch.autograd.grad(out.square().sum(), list(deep.parameters())) for out in (logits, expected))
    torch.testing.assert_close(*gradients, rtol=1e-4, atol=1e-4)


def test_the_gain_is_set_once_in_training_and_is_bounded(example):
    x, edge_index = example
    deep = DeepSupervision(GCN(5, 8, 2, act=None).eval(), 2, example)
    deep(x, edge_index)
    assert [head.gain for head in deep.heads] == [1, 1]
    faint = deep.train()(x * 1e-6, edge_index)
    assert [head.gain for head in deep.heads] == [50, 50]
    torch.testing.assert_close(deep(x, edge_index), faint * 1e6, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(("pool", "reduce"), [(None, torch.mean), ("max", torch.amax), ("sum", torch.sum)])
def test_heads_pool_each_graph_by_itself(graphs, pool, reduce):
    batch = Batch.from_data_list(graphs)
    deep = DeepSupervision(Pooled(), 3, (graphs[0].x, graphs[0].edge_index), pool=pool)
    logits = deep(batch.x, batch.edge_index, batch.batch)
    last = [deep.heads[1](reduce(deep.model.body(g.x, g.edge_index).relu(), 0)) for g in graphs]
    torch.testing.assert_close(logits[1], torch.stack(last))
    torch.testing.assert_close(logits, torch.cat([deep(g.x, g.edge_index) for g in graphs], dim=1))


def test_a_model_that_takes_the_batch_itself(graphs):
    batch = Batch.from_data_list(graphs)
    deep = DeepSupervision(PooledFromData(), 3, batch)
    torch.testing.assert_close(deep(batch), torch.cat([deep(graph) for graph in graphs], dim=1))


def test_a_node_model_is_not_pooled_for_having_a_batch(graphs):
    batch = Batch.from_data_list(graphs)
    example = {"x": batch.x, "edge_index": batch.edge_index, "batch": batch.batch}
    assert DeepSupervision(GCN(5, 8, 4, 2), 2, example, layers=[2, 4])(**example).shape == (2, 16, 2)


@pytest.mark.parametrize("layers", [None, "convs"])
def test_copies_are_equal_and_independent(example, layers):
    def wrapped():
        return DeepSupervision(GCN(5, 8, 3, norm="batch"), 2, example, layers)

    deep, loaded = wrapped(), wrapped()
    expected = deep(*example)
    loaded.load_state_dict(deep.state_dict())
    copies = [loaded, copy.deepcopy(deep), pickle.loads(pickle.dumps(deep))]
    nn.init.zeros_(deep.model.convs[0].lin.weight)
    for other in copies:
        torch.testing.assert_close(other(*example), expected)
    torch.testing.assert_close(
        loaded.to(torch.float64)(example[0].double(), example[1]).float(), expected, rtol=0, atol=1e-4
    )


def test_wrapping_leaves_the_model_as_it_was(example, graphs):
    model = GCN(5, 8, 3, 2, norm="batch", cached=True)
    model.norms[1].eval()
    before, modes = copy.deepcopy(model), [module.training for module in model.modules()]
    DeepSupervision(model, 2, example)
    assert [module.training for module in model.modules()] == modes
    torch.testing.assert_close(model.state_dict(), before.state_dict())
    other = graphs[2].x, graphs[2].edge_index
    torch.testing.assert_close(model(*other), before(*other))


def test_a_lazy_model_is_sized_by_the_example(example):
    deep = DeepSupervision(GCN(-1, 8, 2, 2), 2, example)
    assert deep.model.convs[0].lin.weight.shape == (8, 5)
    torch.testing.assert_close(copy.deepcopy(deep)(*example), deep(*example))


class Odd(nn.Module):
    def __init__(self, quirk):
        super().__init__()
        self.quirk, self.conv = quirk, GCNConv(5, 5)

    def forward(self, x, edge_index):
        for _ in range(4 if self.training else 3):
            x = self.conv(x, edge_index)
        return (x[edge_index[0]] * x[edge_index[1]]).sum(1) if self.quirk == "scores edges" else x


def test_what_cannot_be_wrapped_says_why(example):
    with pytest.raises(InputError, match="as after pooling between layers"):
        DeepSupervision(GraphUNet(5, 4, 2, depth=1), 2, example, layers=[1, 3])
    with pytest.raises(InputError, match="scores links"):
        DeepSupervision(Odd("scores edges"), 2, example)
    with pytest.raises(InputError, match="ran 4 layers on this input and 3 on the example"):
        DeepSupervision(Odd("none"), 2, example)(*example)
    with pytest.raises(InputError, match="missing a required argument: 'edge_index'"):
        DeepSupervision(Odd("none"), 2, example[:1])
    with pytest.raises(InputError, match="not a Tensor"):
        DeepSupervision(Odd("none"), 2, example[0])
    with pytest.raises(InputError, match="Unknown pool 'men'"):
        DeepSupervision(Odd("none"), 2, example, pool="men")
