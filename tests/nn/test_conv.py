import copy

import pytest
import torch
import torch_geometric.nn as pyg
from torch_geometric.utils import to_torch_csr_tensor

import unsmooth
from unsmooth.errors import InputError

NODES = 40


@pytest.fixture
def edges():
    """Directed, with repeats, loops and isolated nodes."""
    torch.manual_seed(0)
    return torch.cat([torch.randint(NODES - 3, (2, 120)), torch.tensor([[1, 2, 2], [1, 5, 5]])], 1)


def pair(name, *args, **keywords):
    theirs, ours = getattr(pyg, name)(*args, **keywords), getattr(unsmooth.nn, name)(*args, **keywords)
    for parameter in theirs.parameters():
        torch.nn.init.normal_(parameter, std=0.3)
    ours.load_state_dict(theirs.state_dict())
    return ours, theirs


def assert_same(ours, theirs, *args, fused=True):
    x = torch.randn(NODES, 10, device=args[0].device, requires_grad=True)
    learned = [arg for arg in args if arg.requires_grad]
    results = []
    for conv in (ours, theirs):
        out = conv(x, *args)
        results.append([out, *torch.autograd.grad(out.sin().sum(), [x, *learned, *conv.parameters()])])
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)
    steps, pending = set(), [results[0][0].grad_fn]
    while pending:
        steps.add((step := pending.pop()).name())
        pending += [earlier for earlier, _ in step.next_functions if earlier]
    assert bool(steps & {"_AggregateBackward", "_AttendBackward"}) == fused


@pytest.mark.parametrize("weights", ["none", "fixed", "learned"])
@pytest.mark.parametrize(
    "keywords", [{}, {"improved": True}, {"add_self_loops": False}, {"normalize": False}, {"bias": False}]
)
def test_gcn_matches_pyg(edges, keywords, weights, device):
    weight = [torch.rand(edges.shape[1], device=device).requires_grad_(weights == "learned")] * (weights != "none")
    convs = (conv.to(device) for conv in pair("GCNConv", 10, 13, **keywords))
    assert_same(*convs, edges.to(device), *weight, fused=device.type == "cpu")


@pytest.mark.parametrize(("channels", "heads"), [(8, 8), (5, 3), (32, 1)])
@pytest.mark.parametrize(
    "keywords",
    [{}, {"concat": False}, {"add_self_loops": False}, {"negative_slope": 0.05, "bias": False}, {"residual": True}],
)
def test_gat_matches_pyg(edges, channels, heads, keywords, device):
    convs = (conv.to(device) for conv in pair("GATConv", 10, channels, heads=heads, **keywords))
    assert_same(*convs, edges.to(device), fused=device.type == "cpu")


@pytest.mark.parametrize("channels", [4, 13])
@pytest.mark.parametrize(
    "keywords", [{}, {"aggr": "sum", "bias": False}, {"normalize": True, "project": True}, {"root_weight": False}]
)
def test_sage_matches_pyg(edges, channels, keywords):
    assert_same(*pair("SAGEConv", 10, channels, **keywords), edges)


@pytest.mark.parametrize("keywords", [{}, {"eps": 0.3}, {"train_eps": True, "aggr": "mean"}])
def test_gin_matches_pyg(edges, keywords):
    assert_same(*pair("GINConv", pyg.MLP([10, 7, 5], norm=None), **keywords), edges)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    "keywords", [{}, {"theta": 0.5, "layer": 3}, {"theta": 1, "layer": 2, "shared_weights": False}, {"cached": True}]
)
def test_gcnii_matches_pyg(edges, keywords, weighted):
    initial, weight = torch.randn(NODES, 10, requires_grad=True), torch.rand(edges.shape[1])
    assert_same(*pair("GCN2Conv", 10, 0.2, **keywords), initial, edges, *[weight] * weighted)


@pytest.mark.filterwarnings("ignore:Sparse")
def test_what_is_not_fused_still_works(edges):
    assert_same(*pair("SAGEConv", 10, 4, aggr="max"), edges, fused=False)
    assert_same(*pair("SAGEConv", 10, 4, aggr=["mean", "sum"]), edges, fused=False)
    assert_same(*pair("GCNConv", 10, 4, aggr="max"), edges, fused=False)
    assert_same(*pair("GCNConv", 10, 4, flow="target_to_source"), edges, fused=False)
    assert_same(*pair("GCNConv", 10, 4), to_torch_csr_tensor(edges, size=NODES), fused=False)
    assert_same(*pair("GATConv", 10, 4, edge_dim=3), edges, torch.randn(edges.shape[1], 3), fused=False)
    ours, theirs = pair("GATConv", (10, 6), 4, heads=2)
    call = (torch.randn(NODES, 10), torch.randn(NODES, 6)), edges, None, None, True
    torch.testing.assert_close(ours(*call), theirs(*call))


@pytest.mark.parametrize("name", ["GCNConv", "GATConv"])
def test_the_prepared_graph_is_never_stale(edges, name):
    convs = pair(name, 10, 8)
    with torch.inference_mode():
        convs[0](torch.randn(NODES, 10), edges)
    assert_same(*convs, edges)
    edges.numpy()[0, :50] = 0  # PyTorch's version counter does not see this.
    assert_same(*convs, edges)


def test_cached_keeps_the_first_graph_as_in_pyg(edges):
    ours, theirs = pair("GCNConv", 10, 8, cached=True)
    assert_same(ours, theirs, edges)
    assert_same(copy.deepcopy(ours), theirs, edges[:, :9])


@pytest.mark.parametrize("name", ["GCNConv", "GATConv"])
def test_lazy_width_no_edges_and_bad_indices(edges, name):
    conv, x = getattr(unsmooth.nn, name)(-1, 8), torch.randn(NODES, 10)
    torch.testing.assert_close(conv(x, edges[:, :0]), x @ conv.lin.weight.T)
    with pytest.raises(InputError, match="nodes are 0 to 4"):
        conv(x[:5], edges)


def test_attention_dropout_is_unbiased_and_off_in_evaluation(edges):
    ours, theirs = pair("GATConv", 10, 8, heads=2, dropout=0.4)
    x = torch.randn(NODES, 10)
    draws, wanted = torch.stack([ours(x, edges) for _ in range(2000)]), theirs.eval()(x, edges)
    assert draws.std(0).mean() > 0.1
    assert (draws.mean(0) - wanted).abs().mean() < 0.02
    torch.testing.assert_close(ours.eval()(x, edges), wanted)


def test_a_model_of_our_convolutions_can_be_supervised_deeply(edges):
    layers = [(unsmooth.nn.GCNConv(10, 8), "x, e -> x"), torch.nn.ReLU(), (unsmooth.nn.GATConv(8, 3), "x, e -> x")]
    x = torch.randn(NODES, 10)
    assert unsmooth.DeepSupervision(pyg.Sequential("x, e", layers), 3, (x, edges))(x, edges).shape == (2, NODES, 3)
