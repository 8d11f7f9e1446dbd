import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch_geometric import nn as pyg
from torch_geometric.data import Data

from unsmooth.errors import InputError
from unsmooth.nn.states import StateFinder

NODES, WIDTH = 12, 4
BATCH = torch.arange(NODES) // 4


@pytest.fixture
def graph():
    torch.manual_seed(0)
    return torch.randn(NODES, WIDTH), torch.randint(NODES, (2, 40))


class Written(nn.Module):
    """A model made of a layer and a readout. It notes its own states, which makes it its own oracle."""

    def __init__(self, layer, readout, depth=3):
        super().__init__()
        self.layer, self.readout = layer, readout
        self.convs = nn.ModuleList(pyg.GCNConv(WIDTH, WIDTH) for _ in range(depth))
        self.other, self.gcnii = pyg.SAGEConv(WIDTH, WIDTH), pyg.GCN2Conv(WIDTH, alpha=0.1)
        self.norm, self.graph_norm, self.gru = nn.BatchNorm1d(WIDTH), pyg.GraphNorm(WIDTH), nn.GRUCell(WIDTH, WIDTH)
        self.inner, self.head, self.gate = nn.Linear(WIDTH, WIDTH), nn.Linear(WIDTH, WIDTH), nn.Linear(WIDTH, 1)
        self.attention = pyg.AttentionalAggregation(nn.Linear(WIDTH, 1))

    def forward(self, x, edge_index):
        self.first = x = self.inner(x)
        self.truth, states = [], []
        for conv in self.convs:
            x = self.layer(self, conv, x, edge_index)
            states.append(x)
            self.truth.append(x.detach().clone())
        return self.readout(self, states)


LAYERS = {
    "plain": lambda m, conv, x, e: conv(x, e).relu(),
    "residual": lambda m, conv, x, e: x + F.relu(m.norm(conv(x, e))),
    "in place": lambda m, conv, x, e: x.add_(F.relu(conv(x, e), inplace=True)),
    "shared": lambda m, conv, x, e: m.convs[0](x, e).tanh(),
    "keywords": lambda m, conv, x, e: m.other(edge_index=e, x=(x, x)).relu(),
    "initial residual": lambda m, conv, x, e: m.gcnii(x, m.first, e).relu(),
    "dropout": lambda m, conv, x, e: F.dropout(conv(x, e).relu(), 0.5, m.training),
    "parallel": lambda m, conv, x, e: F.elu(conv(x, e) + m.other(x, e)),
    "linear skip": lambda m, conv, x, e: F.elu(conv(x, e) + m.inner(x)),
    "feed forward": lambda m, conv, x, e: m.inner(conv(x, e).relu()).relu() + x,
    "graph norm": lambda m, conv, x, e: m.graph_norm(conv(x, e), BATCH).relu(),
    "sigmoid": lambda m, conv, x, e: conv(x, e).sigmoid(),
    "gru": lambda m, conv, x, e: m.gru(conv(x, e), x),
}
READOUTS = {
    "none": lambda m, xs: xs[-1],
    "linear": lambda m, xs: m.head(xs[-1]),
    "mlp": lambda m, xs: m.gate(m.head(xs[-1]).relu()).squeeze(1),
    "log softmax": lambda m, xs: xs[-1].log_softmax(1),
    "mean pool": lambda m, xs: m.head(pyg.global_mean_pool(xs[-1], BATCH)),
    "max pool": lambda m, xs: pyg.global_max_pool(xs[-1], BATCH).relu(),
    "one node per graph": lambda m, xs: pyg.global_add_pool(xs[-1], torch.arange(NODES)).exp(),
    "whole graph": lambda m, xs: m.head(xs[-1].mean(0)),
    "attention": lambda m, xs: m.attention(xs[-1], BATCH),
    "gated sum": lambda m, xs: pyg.global_add_pool(m.gate(xs[-1]).sigmoid() * xs[-1], BATCH),
    "join": lambda m, xs: torch.cat(xs, 1),
    "stack": lambda m, xs: torch.stack(xs).amax(0),
    "dictionary": lambda m, xs: {"logits": m.head(xs[-1]), "embedding": xs[-1]},
    "data": lambda m, xs: Data(x=m.head(xs[-1])),
}


def values(model, *args, layers=None):
    return [state.value for state in StateFinder(model, layers).run(model, args, {})[1]]


def hooks(model):
    return sum(len(module._forward_hooks) + len(module._forward_pre_hooks) for module in model.modules())


@pytest.mark.parametrize("layer", LAYERS)
def test_hand_written_models_give_their_real_states_whatever_the_readout(graph, layer):
    model = Written(LAYERS[layer], None)
    for name, model.readout in READOUTS.items():
        torch.testing.assert_close(values(model, *graph), model.truth, msg=name)


@pytest.mark.parametrize("depth", [1, 2])
@pytest.mark.parametrize("layer", ["plain", "residual", "graph norm"])
def test_shallow_models_without_gradients(graph, layer, depth):
    model = Written(LAYERS[layer], READOUTS["mean pool"], depth)
    with torch.inference_mode():
        torch.testing.assert_close(values(model, *graph), model.truth)


def test_a_sum_of_all_layers_is_a_readout_and_not_a_residual(graph):
    model = Written(LAYERS["residual"], lambda m, xs: m.head(sum(xs)))
    torch.testing.assert_close(values(model, *graph), model.truth)


@pytest.mark.parametrize("kind", [pyg.GCN, pyg.GAT, pyg.GraphSAGE, pyg.GIN])
@pytest.mark.parametrize(
    ("norm", "jk", "act_first"),
    [
        (None, None, False),
        ("batch", "cat", False),
        ("layer", "max", True),
        ("graph", "lstm", False),
        ("pair", "last", True),
    ],
)
def test_pyg_models(graph, kind, norm, jk, act_first):
    x, edge_index = graph
    if norm == "pair":
        norm = pyg.PairNorm()
    model = kind(WIDTH, 6, 3, 6, norm=norm, jk=jk, act_first=act_first)
    expected = []
    for conv, normalise in zip(model.convs, model.norms, strict=True):
        x = conv(x, edge_index)
        if jk or len(expected) < 2:
            x = normalise(x.relu()) if act_first else normalise(x).relu()
        expected.append(x)
    torch.testing.assert_close(values(model, *graph), expected)


def test_checkpointed_blocks_keep_their_gradients(graph):
    blocks = [pyg.DeepGCNLayer(pyg.GCNConv(WIDTH, WIDTH), act=nn.Tanh(), block="res", ckpt_grad=True) for _ in range(2)]
    model = pyg.Sequential("x, edge_index", [(block, "x, edge_index -> x") for block in blocks])
    x, edge_index = graph[0].requires_grad_(), graph[1]
    values(model, x, edge_index)[0].sum().backward()
    (expected,) = torch.autograd.grad((x + blocks[0].conv(x, edge_index).tanh()).sum(), x)
    torch.testing.assert_close(x.grad, expected)


def test_layers_by_number_object_name_or_class(graph):
    model = Written(LAYERS["in place"], READOUTS["linear"])
    torch.testing.assert_close(values(model, *graph, layers=[3, 1]), model.truth[::2])
    inputs = [model.inner(graph[0]), *model.truth[:2]]
    raw = [conv(x, graph[1]) for conv, x in zip(model.convs, inputs, strict=True)]
    for layers in (model.convs, "convs", ["convs.2", "convs.0", model.convs[1]], pyg.GCNConv):
        torch.testing.assert_close(values(model, *graph, layers=layers), raw)


@pytest.mark.parametrize(
    ("layers", "message"),
    [
        ([4], "no layer 4: the model has layers 1 to 3"),
        ([0], "no layer 0"),
        ([], "at least one"),
        ([1, "head"], "either layer numbers or submodules"),
        (["conv"], "Did you mean 'convs'"),
        ([nn.ReLU()], "ReLU in layers= is not a submodule"),
        (["gate"], "'gate' in layers= was never called"),
    ],
)
def test_bad_layers(graph, layers, message):
    with pytest.raises(InputError, match=message):
        values(Written(LAYERS["plain"], READOUTS["linear"]), *graph, layers=layers)


def test_models_that_cannot_be_followed_say_why(graph):
    with pytest.raises(InputError, match="no PyG convolution"):
        values(nn.Linear(WIDTH, 2), graph[0])
    through_numpy = Written(lambda m, conv, x, e: torch.from_numpy(conv(x, e).detach().numpy()), READOUTS["linear"])
    with pytest.raises(InputError, match="cannot be followed"):
        values(through_numpy, *graph)


@pytest.mark.parametrize("layers", [None, "convs"])
def test_nothing_is_left_behind_after_an_exception(graph, layers):
    model = Written(LAYERS["plain"], READOUTS["linear"])
    with pytest.raises((IndexError, RuntimeError)):
        values(model, graph[0], graph[1] + NODES, layers=layers)
    assert hooks(model) == 0
    assert not torch.overrides.has_torch_function(graph)
    assert len(values(model, *graph, layers=layers)) == 3
    assert hooks(model) == 0
