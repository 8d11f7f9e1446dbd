"""`train`, `diagnose` and `load_model` with the models of the zoo."""

import copy
import pickle
import sys

import numpy as np
import pytest
import torch
import zoo
from samples import graph_data, node_data
from torch.nn import functional as F
from torch_geometric import nn as pyg
from torch_geometric.data import Batch, Data, HeteroData

import unsmooth
from unsmooth import InputError
from unsmooth.api.arguments import data_and_overrides
from unsmooth.cli.own_code import named_function
from unsmooth.models.model_function import ModelFunction
from unsmooth.models.pickling import dumps, loads
from unsmooth.models.registry import resolve
from unsmooth.models.run import describe
from unsmooth.nn.pyg_graphs import with_pairs

pytestmark = pytest.mark.filterwarnings("ignore:Sparse", "error:For the undirected graph")


def train(data, model, **keywords):
    return unsmooth.train(data, model=model, progress=False, **{"depth": 2, "epochs": 3} | keywords)


def watching(seen):
    class Watching(zoo.Stacked):
        def forward(self, data):
            seen.append((self.training, copy.copy(data)))
            out = super().forward(data.x.float(), data.edge_index)
            return out if data.batch is None else pyg.global_mean_pool(out, data.batch)

    return Watching


@pytest.mark.parametrize("method", ["plain", "tgcl", "dsgnn+tgcl"])
def test_training_is_the_loop_that_the_user_would_write(method):
    graph = zoo.nodes()
    result = train(graph, zoo.Stacked, method=method, lr=0.02, weight_decay=0, seed=5)
    torch.manual_seed(5)
    model, contrast, losses = zoo.Stacked(2), unsmooth.TGCLLoss(graph.edge_index, 60), []
    module = unsmooth.DeepSupervision(model, 3, graph) if "dsgnn" in method else model
    optimiser = torch.optim.Adam(module.parameters(), 0.02)
    for _ in range(3):
        optimiser.zero_grad()
        heads = module(graph.x, graph.edge_index).view(-1, 60, 3)[:, :30]
        loss = torch.stack([F.cross_entropy(head, graph.y[:30]) for head in heads]).mean()
        if "tgcl" in method:
            loss = loss + 0.1 * contrast(model.encode(graph.x, graph.edge_index))
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
    assert result.history["train_loss"] == pytest.approx(losses, rel=1e-4)
    assert (result.backbone, len(result.heads)) == ("custom:Stacked", 2 * ("dsgnn" in method))


@pytest.mark.parametrize(
    ("data", "model", "method"),
    [
        (zoo.nodes, zoo.Reversible, "dsgnn+tgcl+dropedge"),
        (zoo.nodes, zoo.Deeper, "dsgnn"),
        (zoo.nodes_with_matrix, zoo.GCNII, "dropedge"),
        (zoo.nodes_with_codes, zoo.Embedded, "plain"),
        (zoo.graphs, zoo.Hierarchical, "dsgnn+dropedge"),
    ],
)
def test_each_pattern_learns_and_predicts_the_same_after_reloading(data, model, method, tmp_path):
    result = train(data(), model, method=method, epochs=25, lr=0.03)
    assert result.train > 0.85
    result.model.save(tmp_path)
    loaded = unsmooth.load_model(tmp_path, model=model)
    assert loaded.predict(data()).equals(result.model.predict(data()))
    assert loaded.embed(data()).shape[1] == 1 + zoo.WIDTH
    assert (unsmooth.probe(loaded, data()).gradient_norm > 0).tolist() == [True, True]


def test_the_model_gets_the_users_data_but_no_label():
    seen, graph = [], zoo.nodes()
    graph.x, graph.pe, graph.title = graph.x.long(), torch.randn(60, 2), "mine"
    graph.edge_index = torch.tensor([[0, 0, 3, 5], [1, 1, 3, 2]])
    before = graph.clone()
    train(graph, watching(seen))
    for _, given in seen:
        assert (set(given.keys()), given.title) == ({"x", "edge_index", "pe", "title"}, "mine")
        torch.testing.assert_close(
            dict(given.items("x", "edge_index", "pe")), dict(before.items("x", "edge_index", "pe"))
        )
    assert set(graph.keys()) == set(before.keys())


@pytest.mark.parametrize("form", ["list", "batch", "vector", "ours"])
def test_a_batch_of_graphs_holds_the_graphs_of_its_rows(form):
    data = graph_data("classification")
    forms = {"list": zoo.graphs(), "batch": Batch.from_data_list(zoo.graphs()), "vector": unsmooth.to_pyg(data)}
    source = forms.get(form, data)
    model = train(source, watching([]), batch_size=4).model
    alone = torch.cat([model.module(Batch.from_data_list([graph])) for graph in zoo.graphs()])
    np.testing.assert_allclose(model.logits(model.read(source)), alone.detach(), atol=1e-5)


def test_dropedge_drops_both_directions_with_their_attributes_in_training_only():
    seen, graph = [], zoo.nodes()
    graph.edge_attr = graph.edge_index.T.float()
    train(graph, watching(seen), method="dropedge", settings={"dropedge.rate": 0.5})
    for training, given in seen:
        assert Data(edge_index=given.edge_index, num_nodes=60).is_undirected()
        assert torch.equal(given.edge_attr, given.edge_index.T.float())
        assert given.num_edges / graph.num_edges == (pytest.approx(0.5, abs=0.2) if training else 1)
    assert sum(training for training, _ in seen) == 3


def test_a_normalised_matrix_keeps_its_row_sums_on_other_edges():
    graph = zoo.nodes_with_matrix()
    changed = with_pairs(graph, torch.tensor([[0, 59], [59, 0]])).adj_t.to_dense()
    assert (changed - changed.diag().diag()).nonzero().tolist() == [[0, 59], [59, 0]]
    torch.testing.assert_close(changed.sum(1), graph.adj_t.to_dense().sum(1))


def test_missing_features_are_blanked_in_the_users_data():
    seen = []
    train(zoo.nodes(), watching(seen), missing="rows:0.5")
    assert (seen[-1][1].x == 0).all(1).sum() == 30


@pytest.mark.parametrize(("data", "model"), [(zoo.nodes_with_matrix, zoo.GCNII), (zoo.nodes_with_codes, zoo.Embedded)])
def test_a_diagnosis_trains_on_the_users_data(data, model):
    found = unsmooth.diagnose(data(), model, depth=2, epochs=40, lr=0.05, progress=False)
    assert "untrainable" not in found.causes
    assert found.runs[0].val > 0.85


def test_inputs_say_how_the_model_is_called(tmp_path):
    graph, matrix = zoo.nodes(), zoo.nodes_with_matrix()

    def inputs(data):
        return {"x": data.x, "adj_t": matrix.adj_t}

    with pytest.raises(InputError, match="needs 'adj_t'"):
        unsmooth.diagnose(graph, zoo.GCNII, progress=False)
    result = train(graph, zoo.GCNII, inputs=inputs, method="dsgnn")
    assert result.history == train(matrix, zoo.GCNII, method="dsgnn").history
    result.model.save(tmp_path)
    with pytest.raises(InputError, match="trained with inputs="):
        unsmooth.load_model(tmp_path, model=zoo.GCNII)
    assert (
        unsmooth.load_model(tmp_path, model=zoo.GCNII, inputs=inputs).predict(graph).equals(result.model.predict(graph))
    )


def test_a_cached_layer_predicts_on_the_new_graph():
    graph, other = zoo.nodes(), unsmooth.to_pyg(node_data(seed=1))
    cached, fresh = (train(graph, lambda depth, on=on: pyg.GCN(6, 8, depth, 3, cached=on)) for on in (True, False))
    assert cached.model.predict(other).equals(fresh.model.predict(other))


def test_the_key_changes_with_the_code_and_the_data_and_with_nothing_else():
    def key(body="x", constant=1, pe=0.0, lines=""):
        names = {"zoo": zoo, "CONSTANT": constant, "__name__": "mine"}
        code = (
            f"class Net(zoo.Stacked):\n{lines}  def step(self, layer, x, edges): return layer({body}, edges) * CONSTANT"
        )
        exec(code, names)
        graph = zoo.nodes()
        graph.pe = torch.full((60,), pe)
        data, _ = data_and_overrides(graph, None, {}, keep_graphs=True)
        return describe(data, resolve(data, "plain", ModelFunction(names["Net"])), 0).key

    assert key() == key(lines="  # A comment.\n\n")
    assert len({key(), key(body="x.relu()"), key(constant=2), key(pe=1.0)}) == 4


def test_a_lazy_model_has_one_key():
    data, function = node_data(), ModelFunction(lambda depth: pyg.GraphSAGE(-1, 32, depth, 3))
    keys = set()
    for value in range(4):
        torch.full((32,), value / 3)  # A lazy bias would be given this memory.
        keys.add(describe(data, resolve(data, "plain", function), 0).key)
    assert len(keys) == 1


CONVOLUTION = """
import torch, torch_geometric
class Sum(torch_geometric.nn.MessagePassing):
    def forward(self, x, edge_index):
        return self.propagate(edge_index, x=x)
"""


def test_a_convolution_runs_where_its_module_and_those_that_pyg_generates_are_absent(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    (file := tmp_path / "my_layers.py").write_text(CONVOLUTION)
    kind = named_function(f"{file}:Sum")
    assert kind().propagate.__module__ == "my_layers_Sum_propagate"
    sent = dumps(kind)
    file.unlink()
    del sys.modules["my_layers"], sys.modules["my_layers_Sum_propagate"]
    forwarded = dumps(pickle.loads(sent))  # As a Dask worker does.
    assert loads(forwarded)()(torch.tensor([[1.0], [2.0]]), torch.tensor([[0, 1], [1, 1]])).tolist() == [[0], [3]]


def test_evaluating_and_explaining_use_the_users_data():
    graph = zoo.nodes_with_codes()
    model = train(graph, zoo.Embedded).model
    expected = (model.module(graph).argmax(1) == graph.y).double().mean().item()
    with pytest.warns(unsmooth.InputWarning, match="optimistic"):
        assert unsmooth.evaluate(model, graph).score == pytest.approx(expected)
    explained = train(zoo.nodes(), zoo.Stacked).model.predict(zoo.nodes(), explain=True, progress=False)
    assert explained[["column_1_effect", "neighbour_1_effect"]][:50].notna().mean().min() > 0.8


def test_held_out_graphs_reach_the_model():
    graphs = zoo.graphs()
    result = train(graphs[:20], watching([]), val=graphs[20:24], test=graphs[24:])
    test = Batch.from_data_list(graphs[24:])
    assert result.test == pytest.approx((result.model.module(test).argmax(1) == test.y).double().mean().item())


SHARED = zoo.Stacked(2)


@pytest.mark.parametrize(
    ("data", "model", "keywords", "message"),
    [
        (zoo.nodes, lambda depth: SHARED, {}, "a new model at each call"),
        (zoo.nodes, pyg.GCN, {}, "called with the depth alone"),
        (zoo.nodes, zoo.Stacked, {"method": "pairnorm"}, "pairnorm changes the inside of a model"),
        (zoo.nodes, zoo.Stacked, {"backbone": "gat"}, "takes the place of backbone="),
        (zoo.nodes, zoo.Stacked, {"dropout": 0.1}, "dropout is a setting of our models"),
        (zoo.nodes, zoo.Detached, {"method": "dsgnn"}, "carries no gradient"),
        (zoo.nodes, lambda depth: pyg.GCN(6, 8, depth, 3, cached=True), {"method": "dropedge"}, "cached=True"),
        (zoo.graphs, zoo.Stacked, {}, "one row for each graph"),
        (zoo.graphs, zoo.Hierarchical, {"method": "tgcl"}, "before the nodes are pooled"),
        (HeteroData, zoo.Stacked, {}, "Heterogeneous graphs are not supported"),
        (zoo.nodes, None, {"inputs": print}, "there is none"),
    ],
)
def test_what_does_not_fit_is_refused(data, model, keywords, message):
    with pytest.raises(InputError, match=message):
        train(data(), model, **keywords)


def test_the_commands_run_only_the_code_that_they_are_given(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    (tmp_path / "my_nets.py").write_text(
        "from torch_geometric.nn import GCN\nmake = lambda depth: GCN(-1, 8, depth, 10)"
    )
    assert (
        command("train", "digits", "--model", "my_nets:make", "--method", "dsgnn", "--epochs", 2, "--out", "m")[0] == 0
    )
    del sys.modules["my_nets"]
    status, _, error = command("predict", "m", "digits", "--out", "p.csv")
    assert (status, "--model module:function" in error, "my_nets" in sys.modules) == (2, True, False)
    assert command("predict", "m", "digits", "--out", "p.csv", "--model", "my_nets.py:make")[0] == 0
    with pytest.raises(InputError, match="does not build the custom:GCN that was saved"):
        unsmooth.load_model("m", model=zoo.Stacked)
    for text, message in [("my_nets", "takes module:function"), ("absent:f", "No module"), ("my_nets:mak", "'make'")]:
        status, _, error = command("train", "digits", "--model", text)
        assert (status, message in error) == (2, True)
