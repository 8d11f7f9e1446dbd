"""Each backbone and remedy against its formula, written out densely with the stack's own weights."""

import math

import numpy as np
import pytest
import torch
import torch_geometric.nn as pyg
from samples import dense, graph_data, graph_of, node_data, normalised, random_edges, with_edges
from scipy.sparse.csgraph import shortest_path
from torch.nn import functional

from unsmooth.graph import Graph, KnownLabels
from unsmooth.models.registry import resolve
from unsmooth.remedies import REMEDIES
from unsmooth.training.build import build_stack
from unsmooth.training.scaler import Scaler

NODES, GRAPHS, DEPTH = node_data(), graph_data(), 3


class Case:
    """A stack with random weights, and the dense pieces of its formula."""

    def __init__(self, method="plain", backbone="gcn", data=NODES, **overrides):
        overrides = {name.replace("__", "."): value for name, value in overrides.items()}
        settings = resolve(data, method, backbone, {"depth": DEPTH, "width": 8, "dropout": 0, **overrides}).settings
        torch.manual_seed(0)
        self.data, self.stack = data, build_stack(settings, data.task, 6, data.edges.num_features)
        for parameter in self.stack.parameters():
            torch.nn.init.normal_(parameter, std=0.4)
        self.w = {name: parameter.detach().double() for name, parameter in self.stack.named_parameters()}
        self.x, self.a = torch.from_numpy(data.x).double(), dense(data.edges.index, data.num_nodes)
        self.hat = normalised(self.a)

    def affine(self, h, name):
        return h @ self.w[f"{name}.weight"] + self.w.get(f"{name}.bias", 0)

    def conv(self, h, k):
        return self.hat @ self.affine(h, f"layers.{k}.conv.dense") + self.w[f"layers.{k}.conv.bias"]

    def states(self, layer=None):
        states = [self.x]
        for k in range(DEPTH):
            states.append(layer(states[-1], k) if layer else self.conv(states[-1], k).relu())
        return states[1:]

    def mlp(self):
        return self.affine(self.affine(self.x, "encoder.maps.0").relu(), "encoder.maps.1")

    def head(self, h):
        return self.affine(h, "readout.head")

    def by_graph(self, h):
        return h.split(np.diff(self.data.ptr).tolist())

    def max_pool(self, h):
        return torch.stack([part.amax(0) for part in self.by_graph(h)])

    def check(self, *heads):
        got = self.stack(torch.from_numpy(self.data.x), graph_of(self.data)).logits
        torch.testing.assert_close(got.double(), torch.stack(heads), atol=2e-4, rtol=1e-4)


@pytest.mark.parametrize("normalization", ["symmetric", "row"])
def test_a_plain_gcn_ends_in_a_convolution(normalization):
    c = Case(gcn__normalization=normalization)
    if normalization == "row":
        c.hat = functional.normalize(c.a + torch.eye(len(c.a)), p=1)
    c.check(c.conv(c.conv(c.conv(c.x, 0).relu(), 1).relu(), 2))


@pytest.mark.parametrize("combine", ["join", "mean"])
def test_gat(combine):
    c = Case(backbone="gat", head="linear", gat__heads=2, gat__combine=combine)

    def layer(h, k):
        z = c.affine(h, f"layers.{k}.conv.dense").unflatten(1, (2, -1))
        source, target = torch.einsum("nhc,shc->shn", z, c.w[f"layers.{k}.conv.attention"])
        logits = functional.leaky_relu(target[:, :, None] + source[:, None], 0.2).masked_fill(c.hat == 0, -math.inf)
        out = torch.einsum("hij,jhc->ihc", logits.softmax(2), z)
        return functional.elu((out.flatten(1) if combine == "join" else out.mean(1)) + c.w[f"layers.{k}.conv.bias"])

    c.check(c.head(c.states(layer)[-1]))


def test_sgc():
    c = Case(backbone="sgc")
    c.check(c.hat.matrix_power(DEPTH) @ c.affine(c.x, "encoder.maps.0"))


def test_sage():
    c = Case(backbone="sage", head="linear")

    def layer(h, k):
        mean = functional.normalize(c.a, p=1) @ h
        return (c.affine(h, f"layers.{k}.conv.own") + c.affine(mean, f"layers.{k}.conv.neighbours")).relu()

    c.check(c.head(c.states(layer)[-1]))


def test_mlp():
    c = Case(backbone="mlp", head="linear")
    c.check(c.head(c.states(lambda h, k: c.affine(h, f"layers.{k}.conv.dense").relu())[-1]))


@pytest.mark.parametrize("bonds", [False, True])
def test_gin(bonds):
    c = Case(backbone="gin", data=GRAPHS if bonds else with_edges(GRAPHS, GRAPHS.edges.index))
    attr = torch.zeros(*c.a.shape, 2, dtype=torch.float64)
    attr[GRAPHS.edges.index[1], GRAPHS.edges.index[0]] = torch.from_numpy(GRAPHS.edges.attr).double()

    def layer(h, k):
        name = f"layers.{k}.conv"
        messages = (h + c.affine(attr, f"{name}.edges")).relu() if bonds else h
        total = (1 + c.w[f"{name}.epsilon"]) * h + (c.a[..., None] * messages).sum(1)
        return c.affine(c.affine(total, f"{name}.first").relu(), f"{name}.second").relu()

    c.x = c.affine(c.x, "encoder.maps.0")
    c.check(c.head(c.max_pool(c.states(layer)[-1])))


def test_a_pyg_convolution_as_backbone():
    c = Case(backbone=pyg.GCNConv, head="linear")
    weights = [(c.w[f"layers.{k}.conv.conv.lin.weight"], c.w[f"layers.{k}.conv.conv.bias"]) for k in range(DEPTH)]
    c.check(c.head(c.states(lambda h, k: (c.hat @ h @ weights[k][0].T + weights[k][1]).relu())[-1]))


@pytest.mark.parametrize("pooling", ["max", "mean", "sum", "attention"])
def test_pooling(pooling):
    c = Case(data=GRAPHS, pooling=pooling)
    pool = {"max": lambda h: h.amax(0), "mean": lambda h: h.mean(0), "sum": lambda h: h.sum(0)}.get(
        pooling, lambda h: ((h @ c.w["readout.pooling.gate"]).softmax(0) * h).sum(0)
    )
    c.check(c.head(torch.stack([pool(part) for part in c.by_graph(c.states()[-1])])))


def test_residual():
    c = Case("residual")
    c.check(c.head(c.states(lambda h, k: c.conv(h, k).relu() + (h if k else 0))[-1]))


@pytest.mark.parametrize("data", [NODES, GRAPHS], ids=["nodes", "graphs"])
def test_dsgnn(data):
    c = Case("dsgnn", data=data)
    states = [c.max_pool(h) if data is GRAPHS else h for h in c.states()]
    c.check(*(h @ c.w["readout.weight"][k] + c.w["readout.bias"][k] for k, h in enumerate(states)))


@pytest.mark.parametrize("mode", ["join", "max", "lstm"])
@pytest.mark.parametrize("place", ["nodes", "before pooling", "after pooling"])
def test_jknet(mode, place):
    data = NODES if place == "nodes" else GRAPHS
    c = Case("jknet", data=data, jknet__mode=mode, jknet__after_pooling=place == "after pooling")
    states = [c.max_pool(h) if place == "after pooling" else h for h in c.states()]
    if mode == "lstm":
        stacked = torch.stack(states)
        scores = c.stack.readout.lstm(stacked.float())[0].double() @ c.w["readout.attention.weight"].T
        joint = (scores.softmax(0) * stacked).sum(0)
    else:
        joint = pyg.JumpingKnowledge({"join": "cat", "max": "max"}[mode])(states)
    c.check(c.head(c.max_pool(joint) if place == "before pooling" else joint))


@pytest.mark.parametrize("mode", ["pn", "si", "scs"])
@pytest.mark.parametrize("data", [NODES, GRAPHS], ids=["nodes", "graphs"])
def test_pairnorm(mode, data):
    c = Case("pairnorm", data=data, pairnorm__mode=mode, pairnorm__scale=2, gcn__normalization="symmetric")

    def norm(x):
        centred = x - x.mean(0)
        squares = (x if mode == "scs" else centred).square().sum(1, keepdim=True)
        if mode == "scs":
            return 2 * x / (1e-6 + squares).sqrt() - x.mean(0)
        return 2 * centred / (1e-6 + (squares.mean() if mode == "pn" else squares)).sqrt()

    got = c.stack.layers[0].norm(c.x.float(), graph_of(data))
    wanted = torch.cat([norm(part) for part in c.by_graph(c.x)]) if data is GRAPHS else norm(c.x)
    torch.testing.assert_close(got, wanted.float())
    if data is NODES:
        c.check(c.conv(norm(c.conv(norm(c.conv(c.x, 0)).relu(), 1)).relu(), 2))


def test_batchnorm():
    c = Case("batchnorm")

    def layer(h, k):
        h = c.conv(h, k)
        standard = (h - h.mean(0)) / (h.var(0, correction=0) + 1e-5).sqrt()
        return (standard * c.w[f"layers.{k}.norm.weight"] + c.w[f"layers.{k}.norm.bias"]).relu()

    c.check(c.head(c.states(layer)[-1]))


def test_dgn_is_a_batch_norm_for_each_group_in_training_and_in_evaluation():
    ours = Case("dgn", dgn__groups=4, dgn__strength=0.5).stack.layers[0].norm
    norms = [torch.nn.BatchNorm1d(8) for _ in range(4)]
    for norm, weight, bias in zip(norms, ours.weight, ours.bias, strict=True):
        norm.weight.data, norm.bias.data = weight.data, bias.data
    for training in (True, True, False):
        h = torch.randn(30, 8) + 1
        shares = (h @ ours.assign.weight.T).softmax(1)
        wanted = h + 0.5 * sum(norm.train(training)(shares[:, [g]] * h) for g, norm in enumerate(norms))
        torch.testing.assert_close(ours.train(training)(h, None), wanted, atol=1e-4, rtol=1e-4)


def test_gcnii():
    c = Case("gcnii", gcnii__alpha=0.2, gcnii__strength=0.7)
    c.x = initial = c.affine(c.x, "encoder.maps.0").relu()

    def layer(h, k):
        p, beta = 0.8 * c.hat @ h + 0.2 * initial, math.log(1 + 0.7 / (k + 1))
        return ((1 - beta) * p + beta * p @ c.w[f"layers.{k}.conv.weight"]).relu()

    c.check(c.head(c.states(layer)[-1]))


def test_appnp():
    c = Case("appnp", appnp__alpha=0.2)
    c.x = c.mlp()
    c.check(c.states(lambda z, _: 0.8 * c.hat @ z + 0.2 * c.x)[-1])


def test_dagnn():
    c = Case("dagnn")
    hops = [c.hat.matrix_power(k) @ c.mlp() for k in range(DEPTH + 1)]
    c.check(sum((h @ c.w["readout.gate.weight"].T + c.w["readout.gate.bias"]).sigmoid() * h for h in hops))


def test_dropedge_drops_both_directions_and_normalises_again():
    torch.manual_seed(0)
    graph = Graph.from_edges(random_edges(100, 0.3), 100)
    whole = graph.adjacency.to_dense()
    graph.operator("symmetric")
    first, second = (REMEDIES["dropedge"](rate=0.4).graph(graph) for _ in range(2))
    kept = first.adjacency.to_dense()
    assert torch.equal(kept, kept.T * whole)
    assert kept.sum() / whole.sum() == pytest.approx(0.6, abs=0.04)
    assert not torch.equal(kept, second.adjacency.to_dense())
    torch.testing.assert_close(first.operator("symmetric").to_dense(), normalised(kept))


def test_propagate():
    c, unknown = Case(), torch.from_numpy(np.random.default_rng(0).random(NODES.x.shape) < 0.5)
    scale = (c.a.sum(1) ** -0.5).nan_to_num(posinf=0)
    wanted = known = c.x * ~unknown
    for _ in range(40):
        wanted = torch.where(unknown, scale[:, None] * c.a * scale @ wanted, known)
    torch.testing.assert_close(
        REMEDIES["propagate"]().features(known.float(), unknown, graph_of(NODES)), wanted.float()
    )


@pytest.mark.parametrize("data", [NODES, GRAPHS], ids=["nodes", "graphs"])
def test_madreg_subtracts_the_gap_within_each_graph(data):
    c, graph = Case(data=data), graph_of(data)
    hops = torch.from_numpy(shortest_path(c.a.numpy()))
    distance = 1 - functional.normalize(c.x) @ functional.normalize(c.x).T
    gap = (
        distance[(hops >= 4) & (graph.batch[:, None] == graph.batch)].mean() - distance[(hops > 0) & (hops <= 2)].mean()
    )
    got = REMEDIES["madreg"](strength=0.3, near=2, far=4).penalty(graph)(c.x.float())
    assert got.item() == pytest.approx(-0.3 * gap.item(), abs=1e-5)


def test_adaedge_cuts_and_joins_confident_nodes_only():
    a = dense(edges := random_edges(40, 0.15), 40)
    torch.manual_seed(0)
    top, classes = (probabilities := (4 * torch.randn(40, 3)).softmax(1)).max(1)
    sure, same = (top >= 0.9)[:, None] & (top >= 0.9), classes[:, None] == classes
    near = (a * (a.sum(1) <= 6)) @ a > 0
    wanted = (((a > 0) & ~(sure & ~same)) | (near & sure & same)).fill_diagonal_(False)
    got = REMEDIES["adaedge"](degree=6).rewire(Graph.from_edges(edges, 40), probabilities).adjacency.to_dense()
    assert torch.equal(got, wanted.float())
    assert (got > a).any()
    assert (got < a).any()


def test_ppr_is_a_linear_map_of_propagated_unit_rows():
    c, learner = Case(backbone="ppr"), resolve(NODES, "plain", "ppr", {"depth": DEPTH})
    operator = 0.9**DEPTH * c.hat.matrix_power(DEPTH) + sum(0.1 * 0.9**k * c.hat.matrix_power(k) for k in range(DEPTH))
    x, graph = learner.inputs(NODES, Scaler.without_statistics("none", 6), torch.device("cpu"))
    wanted, rows = c.affine(functional.normalize(operator @ c.x), "encoder.maps.0").float(), torch.tensor([7, 2])
    torch.testing.assert_close(c.stack(x, graph).logits[0], wanted)
    torch.testing.assert_close(c.stack(x, graph, rows).logits[0], wanted[rows])


@pytest.mark.parametrize("relative", [False, True])
def test_consistency_pulls_towards_the_sharpened_running_mean(relative):
    torch.manual_seed(0)
    first, second = torch.randn(60, 3), torch.randn(60, 3, requires_grad=True)
    penalty = REMEDIES["consistency"](weight=2, temperature=0.25, memory=0.7, relative=relative).penalty(
        graph_of(NODES)
    )
    penalty(first)
    mean = 0.7 * first.softmax(1) + 0.3 * second.detach().softmax(1)
    sharp = mean**4 / mean.mean(0) ** (3 * relative)
    got, wanted = penalty(second), 2 * (second.softmax(1) - sharp / sharp.sum(1, keepdim=True)).square().sum(1).mean()
    torch.testing.assert_close(got, wanted)
    torch.testing.assert_close(*(torch.autograd.grad(loss, second) for loss in (got, wanted)))


def test_consistency_remembers_each_node_across_batches_of_other_nodes():
    torch.manual_seed(0)
    graph, first, second = graph_of(NODES), torch.randn(40, 3), torch.randn(40, 3)
    penalty_on = REMEDIES["consistency"](temperature=1, memory=0.7).penalties(graph)
    assert penalty_on(graph.induced(np.arange(40)))(first) < 1e-10
    wanted = (0.7 * (first[20:].softmax(1) - second[:20].softmax(1))).square().sum() / 40
    torch.testing.assert_close(penalty_on(graph.induced(np.arange(20, 60)))(second), wanted)


def standard_rows(c, h, name):
    standard = (h - h.mean(1, keepdim=True)) / (h.var(1, correction=0, keepdim=True) + 1e-5).sqrt()
    return standard * c.w[f"{name}.weight"] + c.w[f"{name}.bias"]


def test_layernorm():
    c = Case("layernorm")
    c.check(c.head(c.states(lambda h, k: standard_rows(c, c.conv(h, k), f"layers.{k}.norm").relu())[-1]))


@pytest.mark.parametrize(("backbone", "activation"), [("sage", "relu"), ("gcn", "gelu")])
def test_prenorm(backbone, activation):
    c = Case("prenorm", backbone, activation=activation)
    h = c.affine(c.x, "encoder.maps.0")
    for k in range(DEPTH):
        z = standard_rows(c, h, f"layers.{k}.norm")
        if backbone == "sage":
            first = torch.cat([c.w[f"layers.{k}.conv.{part}.weight"] for part in ("own", "neighbours")])
            inner = torch.hstack([z, functional.normalize(c.a, p=1) @ z]) @ first + c.w[f"layers.{k}.conv.own.bias"]
        else:
            inner = c.conv(z, k)
        h = h + c.affine(getattr(functional, activation)(inner), f"layers.{k}.output")
    c.check(c.head(h))


def test_prenorm_drops_nothing_outside_its_blocks_and_starts_them_small():
    settings = resolve(NODES, "prenorm", "sage", {"depth": 16, "dropout": 0.9}).settings
    stack, x, graph = build_stack(settings, NODES.task, 6, 0), torch.from_numpy(NODES.x), graph_of(NODES)
    assert stack.layers[0].output.weight.std().item() == pytest.approx(64**-0.5 / 4, rel=0.1)
    assert not torch.equal(stack.train()(x, graph).logits, stack.eval()(x, graph).logits)
    for layer in stack.layers:
        torch.nn.init.zeros_(layer.output.weight)
    assert torch.equal(stack.train()(x, graph).logits, stack.eval()(x, graph).logits)


def test_gprgnn_weighs_each_hop_and_starts_as_pagerank():
    def gamma(stack):
        return torch.cat([layer.conv.gamma.detach() for layer in reversed(stack.layers)]).double()

    c = Case("gprgnn")
    c.check(sum(weight * c.hat.matrix_power(k) @ c.mlp() for k, weight in enumerate(gamma(c.stack))))
    fresh = build_stack(resolve(NODES, "gprgnn", overrides={"depth": 3}).settings, NODES.task, 6, 0)
    assert gamma(fresh).tolist() == pytest.approx([0.1, 0.09, 0.081, 0.729])


def test_virtualnode_has_a_state_for_each_graph():
    c = Case("virtualnode", data=GRAPHS)
    h, virtual, owner = c.affine(c.x, "encoder.maps.0"), 0, torch.from_numpy(GRAPHS.graph_of_node)
    for k in range(DEPTH):
        pooled = torch.stack([part.mean(0) for part in c.by_graph(h)])
        virtual = c.affine(c.affine(virtual + pooled, f"relays.{k}.first").relu(), f"relays.{k}.second")
        h = c.conv(h + virtual[owner], k).relu()
    c.check(c.head(c.max_pool(h)))


def test_labels_are_added_to_the_first_state():
    c, graph, shown = Case("labels"), graph_of(NODES), torch.rand(60, 4)
    graph.labels = KnownLabels(shown, np.zeros(60, int))
    c.x = c.affine(c.x, "encoder.maps.0") + c.affine(shown.double(), "labels")
    got = c.stack(torch.from_numpy(NODES.x), graph).logits[0]
    torch.testing.assert_close(got.double(), c.head(c.states()[-1]), atol=2e-4, rtol=1e-4)


@pytest.mark.parametrize("recompute", [False, True])
def test_dsgnn_with_heads_on_the_deeper_half(recompute):
    c, h, states = Case("dsgnn", depth=9, dsgnn__layers="deeper_half"), torch.from_numpy(NODES.x).double(), []
    c.stack.recompute = recompute
    for k in range(9):
        states.append(h := c.conv(h, k).relu())
    c.check(*(torch.stack(states[4:]) @ c.w["readout.weight"] + c.w["readout.bias"]))
