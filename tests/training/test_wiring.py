"""Directions, types, repeats and features of edges, against dense matrices that are filled edge by edge."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from samples import graph_data, node_data, with_edges
from torch.nn import functional
from torch_geometric.nn import GATConv

import unsmooth
from unsmooth.errors import InputError
from unsmooth.models.registry import resolve
from unsmooth.training.build import build_stack
from unsmooth.training.wiring import Wiring

CPU, NODES, RANDOM = torch.device("cpu"), 24, np.random.default_rng(0)
NAMES = "rare", "common", "usual"
DATA = with_edges(
    node_data(nodes=NODES),
    RANDOM.integers(0, NODES - 1, (2, 200)),  # It has repeats and loops.
    weight=RANDOM.random(200, np.float32) + 0.5,
    attr=RANDOM.normal(size=(200, 2)).astype(np.float32),
    type=RANDOM.choice(3, 200, p=[0.1, 0.6, 0.3]),
    type_names=NAMES,
)
PLAIN = with_edges(DATA, DATA.edges.index, type=DATA.edges.type, type_names=NAMES)
BOTH = {"direction": "keep", "edge_types": "keep"}


def train(data, **keywords):
    return unsmooth.train(data, progress=False, **{"width": 8, "epochs": 2} | keywords)


def graph_for(data, **settings):
    wiring = Wiring(**settings)
    return wiring.graph(data, wiring.ranked_types(data.edges), CPU)


def matrices(data, groups, directed, repeats="mean"):
    """A matrix for each group of type names, or two: along the edges and against them."""
    edges, found = data.edges, []
    weights = np.ones(len(edges)) if edges.weight is None else edges.weight
    for group in groups:
        total, count = torch.zeros(2, NODES, NODES, dtype=torch.float64)
        for (source, target), weight, kind in zip(edges.index.T, weights, edges.type, strict=True):
            if source != target and NAMES[kind] in group:
                total[target, source] += weight
                count[target, source] += 1
        for t, c in [(total, count), (total.T, count.T)] if directed else [(total + total.T, count + count.T)]:
            found.append({"mean": t / c.clamp_min(1), "sum": t, "count": c}[repeats])
    return torch.stack(found)


def relations(graph):
    return torch.stack([part.adjacency.to_dense() for part in graph.by_relation()]).double()


def one_layer(data, backbone, method="plain", **overrides):
    """The first layer's weights, its input and its output."""
    overrides = {"depth": 1, "width": 8, "dropout": 0, "head": "linear", "encoder": "linear", **overrides}
    settings = resolve(data, method, backbone, overrides | {"activation": "relu"}).settings
    types = settings.wiring.ranked_types(data.edges)
    torch.manual_seed(0)
    layer = build_stack(settings, data.task, 6, data.edges.num_features, len(types)).layers[0]
    for parameter in layer.parameters():
        torch.nn.init.normal_(parameter, std=0.4)
    x = torch.randn(NODES, 8)
    weights = {name.removeprefix("conv."): parameter.detach().double() for name, parameter in layer.named_parameters()}
    return weights, x.double(), layer(x, x, settings.wiring.graph(data, types, CPU)).double()


@pytest.mark.parametrize("repeats", ["mean", "sum", "count"])
@pytest.mark.parametrize(
    ("settings", "groups"),
    [
        ({"direction": "keep"}, [NAMES]),
        ({"edge_types": "keep"}, [["common"], ["usual"], ["rare"]]),
        (BOTH | {"max_edge_types": 2}, [["common"], ["usual", "rare"]]),
    ],
)
def test_each_relation_has_its_own_edges_and_rare_types_share_one(settings, groups, repeats):
    graph = graph_for(DATA, repeated_edges=repeats, **settings)
    torch.testing.assert_close(
        relations(graph).float(), matrices(DATA, groups, "direction" in settings, repeats).float()
    )
    torch.testing.assert_close(graph.adjacency.to_dense(), matrices(DATA, [NAMES], False, repeats)[0].float())


def test_an_undirected_graph_counts_the_same_whether_it_lists_an_edge_once_or_both_ways():
    once, twice = (
        graph_for(data, repeated_edges="count") for data in (DATA, replace(DATA, edges=DATA.edges.with_reverses()))
    )
    assert once.adjacency.values.max() > 1
    assert torch.equal(once.adjacency.to_dense(), twice.adjacency.to_dense())


def test_features_that_differ_by_direction_are_kept_apart():
    data = with_edges(DATA, np.array([[0, 1, 1], [1, 0, 2]]), attr=np.array([[1], [-1], [5]], np.float32))
    graph = resolve(data, backbone="gin").settings.wiring.graph(data, (), CPU)
    found = dict(zip(map(tuple, graph.edge_index.T.tolist()), graph.edge_attr[:, 0].tolist(), strict=True))
    assert found == {(0, 1): 1, (1, 0): -1, (1, 2): 5, (2, 1): 5}
    assert graph_for(data, return_features="mean").edge_attr[:, 0].tolist() == [0, 0, 5, 5]


def test_dropped_edges_and_subgraphs_keep_their_relations_and_features():
    def features(graph):
        parts = graph.by_relation()
        return torch.stack([replace(part.adjacency, values=part.edge_attr[:, 0]).to_dense() for part in parts])

    graph, nodes = graph_for(DATA, **BOTH), np.arange(3, 17)
    kept = graph.keep_edges(RANDOM.random(len(graph.adjacency.values)) < 0.5)
    for view in (relations, features):
        assert torch.equal(view(kept), view(graph) * (kept.adjacency.to_dense() > 0))
        assert torch.equal(view(graph.induced(nodes)), view(graph)[:, nodes][:, :, nodes])


def test_a_batch_of_graphs_keeps_its_relations():
    data = graph_data()
    graph = graph_for(replace(data, edges=data.edges.take(slice(0, None, 3))), direction="keep")
    batch = graph.select(np.array([9, 2, 20]))
    assert torch.equal(relations(batch), relations(graph)[:, batch.nodes][:, :, batch.nodes])


@pytest.mark.parametrize("backbone", ["gcn", "sage", "gat", "gin"])
def test_a_layer_sums_a_convolution_for_each_relation(backbone):
    w, x, got = one_layer(PLAIN, backbone, **BOTH, **({"gat.heads": 1} if backbone == "gat" else {}))
    total = x @ w["own.weight"] + w["own.bias"] if backbone == "sage" else 0
    for r, a in enumerate(matrices(PLAIN, [["common"], ["usual"], ["rare"]], directed=True)):
        looped, own = a + torch.eye(NODES), {name.removeprefix(f"convs.{r}."): value for name, value in w.items()}
        if backbone == "sage":
            total += functional.normalize(a, p=1) @ x @ w[f"neighbours.{r}.weight"]
        elif backbone == "gcn":
            total += looped / (looped.sum(1)[:, None] * looped.sum(1)).sqrt() @ x @ own["dense.weight"] + own["bias"]
        elif backbone == "gat":
            z = x @ own["dense.weight"]
            as_source, as_target = own["attention"][:, 0] @ z.T
            total += (functional.leaky_relu(as_source + as_target[:, None], 0.2) + looped.log()).softmax(1) @ z
            total += own["bias"]
        else:
            hidden = (((1 + own["epsilon"]) * x + a @ x) @ own["first.weight"] + own["first.bias"]).relu()
            total += hidden @ own["second.weight"] + own["second.bias"]
    torch.testing.assert_close(got, total.relu(), atol=1e-4, rtol=1e-4)


def test_sage_adds_edge_features_to_its_messages():
    w, x, got = one_layer(DATA, "sage", **{"sage.edge_features": True})
    graph = graph_for(DATA, return_features="own")
    e = torch.zeros(NODES, NODES, 2, dtype=torch.float64)
    e[graph.edge_index[1], graph.edge_index[0]] = graph.edge_attr.double()
    messages = (x @ w["neighbours.weight"] + e @ w["edges.weight"] + w["edges.bias"]).relu()
    mean = (functional.normalize(matrices(DATA, [NAMES], False)[0], p=1)[..., None] * messages).sum(1)
    torch.testing.assert_close(got, (x @ w["own.weight"] + w["own.bias"] + mean).relu(), atol=1e-4, rtol=1e-4)


def test_gat_reads_edge_features_as_pyg_does():
    data = with_edges(DATA, DATA.edges.index, attr=DATA.edges.attr)
    w, x, got = one_layer(data, "gat", **{"gat.edge_features": True, "gat.heads": 2})
    graph, theirs = graph_for(data, return_features="own"), GATConv(8, 4, 2, edge_dim=2, fill_value=0.0).double()
    theirs.load_state_dict(
        {
            "lin.weight": w["dense.weight"].T,
            "att_src": w["attention"][:1],
            "att_dst": w["attention"][1:],
            "bias": w["bias"],
            "lin_edge.weight": w["edges.weight"].T.repeat_interleave(4, 0),
            "att_edge": torch.full((1, 2, 4), 0.25),
        }
    )
    torch.testing.assert_close(got, theirs(x, graph.edge_index, graph.edge_attr.double()).relu(), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("backbone", ["gcn", "sage", "gat", "gin"])
@pytest.mark.parametrize("method", ["dropedge", "prenorm+dsgnn+tgcl+labels+dropedge"])
def test_types_are_matched_by_name_after_reloading(method, backbone, tmp_path):
    reading = {f"{backbone}.edge_features": True} if backbone in ("sage", "gat") else {}
    model = train(DATA, method=method, backbone=backbone, depth=2, partitions=6, settings=BOTH | reading).model
    model.save(tmp_path)
    loaded = unsmooth.load_model(tmp_path)
    renumbered = replace(DATA.edges, type=2 - DATA.edges.type, type_names=NAMES[::-1])
    np.testing.assert_allclose(loaded.outputs(replace(DATA, edges=renumbered)), model.outputs(DATA), atol=1e-6)
    for changed in (replace(renumbered, type_names=NAMES), replace(DATA.edges, index=DATA.edges.index[::-1])):
        assert not np.allclose(loaded.outputs(replace(DATA, edges=changed)), model.outputs(DATA), atol=1e-4)


def test_new_types_are_named_and_missing_types_are_refused():
    model = train(PLAIN, edge_types="keep").model
    with pytest.warns(unsmooth.InputWarning, match="weights of 'rare': novel"):
        renamed = model.outputs(replace(PLAIN, edges=replace(PLAIN.edges, type_names=("novel", *NAMES[1:]))))
    assert np.array_equal(renamed, model.outputs(PLAIN))
    with pytest.raises(InputError, match="no types"):
        model.outputs(with_edges(PLAIN, PLAIN.edges.index))


@pytest.mark.parametrize(
    ("method", "backbone", "overrides", "words"),
    [
        ("plain", "mlp", {"direction": "keep"}, "no weights on the edges"),
        ("plain", "ppr", {"direction": "keep"}, "no weights on the edges"),
        ("gcnii", "gcn", {"direction": "keep"}, "all edges alike"),
        ("adaedge", "gcn", {"direction": "keep"}, "adds edges"),
        ("plain", "gcn", {"edge_types": "keep"}, "--type-column"),
        ("plain", "sage", {"sage.edge_features": True}, "--use"),
    ],
)
def test_what_a_model_cannot_read_is_refused(method, backbone, overrides, words):
    with pytest.raises(InputError, match=words):
        resolve(node_data(), method, backbone, overrides)


@pytest.mark.parametrize("backbone", ["sage", "gat", "gin", "gcn", "pyg:GraphConv"])
def test_an_edge_column_that_the_user_names_is_read_or_said_not_to_be(backbone, tmp_path):
    def write(amount):
        rows = "".join(f"n{i},n{(i + 1) % 30},{amount(i)}\n" for i in range(30))
        (tmp_path / "edges.csv").write_text("source,target,amount\n" + rows)

    (tmp_path / "nodes.csv").write_text(
        "id,size,label\n" + "".join(f"n{i},{i % 7}.5,{'ab'[i % 2]}\n" for i in range(30))
    )
    write(lambda i: i + 0.5)
    result = train(tmp_path, backbone=backbone, use="amount", target="label")
    before = result.model.predict(tmp_path)
    write(lambda i: 29.5 - i)
    is_read = not before.equals(result.model.predict(tmp_path))
    assert is_read == (backbone in ("sage", "gat", "gin"))
    assert is_read != any("does not read the edge columns amount" in note for note in result.notes)
