"""`DeepSupervision` and `probe` on the models of the zoo."""

import pytest
import torch
import zoo
from torch.nn import functional as F
from torch_geometric import nn as pyg
from torch_geometric.data import Batch, HeteroData

from unsmooth import DeepSupervision, InputError, InputWarning, TGCLLoss
from unsmooth import measures as m
from unsmooth.measures.module_probe import probe_module

pytestmark = pytest.mark.filterwarnings("ignore:Sparse", "ignore:None of the inputs")


@pytest.fixture
def graph():
    torch.manual_seed(0)
    return zoo.nodes()


def twins(kind, **ordinary):
    saving, keeping = kind(3), kind(3, **ordinary)
    keeping.load_state_dict(saving.state_dict())
    return saving, keeping


SAVING_MEMORY = pytest.mark.parametrize(
    ("kind", "ordinary"), [(zoo.Reversible, {"disable": True}), (zoo.Deeper, {"ckpt_grad": False})]
)


@SAVING_MEMORY
@pytest.mark.parametrize("layers", [None, [1, 2], "layers"])
def test_a_model_that_saves_memory_trains_like_one_that_does_not(graph, kind, ordinary, layers):
    gradients = []
    for model in twins(kind, **ordinary):
        torch.manual_seed(1)
        deep = DeepSupervision(model, 3, graph, layers)
        logits, states = deep(graph.x, graph.edge_index, return_states=True)
        torch.testing.assert_close(states, model.states[: len(states)])
        assert logits.shape == (2 if layers == [1, 2] else 3, 60, 3)
        logits.square().mean().backward()
        gradients.append([weight.grad for weight in (model.first.weight, *model.layers[:2].parameters())])
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)
    assert all(gradient.any() for gradient in gradients[0])


@SAVING_MEMORY
def test_a_model_that_saves_memory_is_probed_like_one_that_does_not(graph, kind, ordinary):
    saving, keeping = twins(kind, **ordinary)
    table = probe_module(saving, graph)
    assert table.equals(probe_module(keeping, graph))
    assert (table.gradient_norm > 0).tolist() == [True] * 3
    assert all(getattr(saving.layers[0], name) != value for name, value in ordinary.items())


@pytest.mark.parametrize(
    ("kind", "layers"), [(zoo.Checkpointed, None), (zoo.Detached, None), (zoo.Deeper, pyg.GCNConv)]
)
def test_a_state_without_a_gradient_is_refused_in_training(graph, kind, layers):
    deep = DeepSupervision(kind(3), 3, graph, layers)
    with pytest.raises(InputError, match="state of layer 1 carries no gradient"):
        deep(graph.x, graph.edge_index)
    assert deep.eval()(graph.x, graph.edge_index).shape == (3, 60, 3)


def test_the_heads_of_a_frozen_model_still_train(graph):
    deep = DeepSupervision(zoo.Stacked(2).requires_grad_(False), 3, graph)
    deep(graph.x, graph.edge_index).sum().backward()
    assert deep.heads[0].linear.weight.grad.any()


def test_a_reentrant_checkpoint_is_probed_without_gradients(graph):
    with pytest.warns(InputWarning, match="reentrant checkpoint"):
        table = probe_module(zoo.Checkpointed(2), graph)
    assert table.gradient_norm.isna().all() and (table.signal > 0).all()


def test_the_returned_states_carry_the_contrastive_loss_to_the_weights(graph):
    model, contrast = zoo.Stacked(2), TGCLLoss(graph.edge_index, 60)
    _, states = DeepSupervision(model, 3, graph)(graph.x, graph.edge_index, return_states=True)
    lasts = states[-1], model.encode(graph.x, graph.edge_index)
    torch.testing.assert_close(*(torch.autograd.grad(contrast(last), model.first.weight) for last in lasts))


@pytest.mark.parametrize("pool", [None, "mean"])
@pytest.mark.parametrize("pooling", [pyg.TopKPooling, pyg.SAGPooling, pyg.ASAPooling, pyg.EdgePooling])
def test_after_pooling_between_layers_each_graph_keeps_its_row(pooling, pool):
    torch.manual_seed(0)
    batch, model = Batch.from_data_list(zoo.graphs()[2:12]), zoo.Hierarchical(3, pooling)
    deep = DeepSupervision(model, 3, zoo.graphs()[2], pool=pool).eval()
    logits = deep(batch.x, batch.edge_index, batch.batch)
    pooled = map(pyg.global_mean_pool, model.states, model.batches)
    torch.testing.assert_close(logits, torch.stack([head(h) for head, h in zip(deep.heads, pooled, strict=True)]))
    assert logits.shape == (3, 10, 3)


def test_pooled_layers_are_probed_on_their_own_graph():
    torch.manual_seed(0)
    batch, model = Batch.from_data_list(zoo.graphs()), zoo.Hierarchical(2)
    x = model.step(model.layers[0], model.first(batch.x), batch.edge_index)
    state, edge_index, *_ = model.pools[0](x, batch.edge_index, batch=batch.batch)
    table = probe_module(model, batch)
    assert table.dirichlet_energy[0] == pytest.approx(m.dirichlet_energy(state, edge_index, kind="plain"))
    assert table[["gradient_norm", "linear_probe"]].notna().all(axis=None)


def test_a_u_net_gets_heads_on_the_layers_that_have_all_nodes(graph):
    with pytest.warns(InputWarning, match=r"only \[4, 5\] have a state for every node"):
        deep = DeepSupervision(pyg.GraphUNet(6, 8, 3, depth=2), 3, (graph.x, graph.edge_index))
    assert deep(graph.x, graph.edge_index).shape == (2, 60, 3)


@pytest.mark.parametrize("layers", [None, "layers"])
def test_heads_score_the_seed_nodes(graph, layers):
    graph.batch_size, model = 7, zoo.Seeds(2)
    deep = DeepSupervision(model, 3, graph, layers)
    for graph.batch_size in (7, 1, 60):
        logits, states = deep(graph, return_states=True)
        torch.testing.assert_close(logits[0], deep.heads[0](states[0])[: graph.batch_size])
    graph.batch_size = 7
    with pytest.raises(InputError, match="first 7 nodes, the seeds"):
        DeepSupervision(model, 3, graph, pool="mean")
    (gradient,) = torch.autograd.grad(F.cross_entropy(model.head(last := states[1][:7]), graph.y[:7]), last)
    if layers is None:
        assert probe_module(model, graph).gradient_norm[1] == pytest.approx(gradient.norm().item(), rel=1e-4)


def test_layers_that_are_trimmed_hop_by_hop():
    torch.manual_seed(0)
    x, edge_index = torch.randn(7, 6), torch.tensor([[1, 2, 3, 4, 5, 6], [0, 0, 1, 2, 3, 4]])
    hops = {"num_sampled_nodes_per_hop": [1, 2, 2, 2], "num_sampled_edges_per_hop": [2, 2, 2]}
    deep = DeepSupervision(pyg.GraphSAGE(6, 8, 3, 3), 3, {"x": x, "edge_index": edge_index, **hops}).eval()
    torch.testing.assert_close(deep(x, edge_index, **hops)[:, 0], deep(x, edge_index)[:, 0])


@pytest.mark.parametrize("pool", [None, "mean"])
@pytest.mark.parametrize("links", [11, 60])
def test_a_link_model_is_refused_as_one_also_with_as_many_links_as_nodes(graph, links, pool):
    with pytest.raises(InputError, match="scores links"):
        DeepSupervision(zoo.Links(2), 1, (graph.x, graph.edge_index, graph.edge_index[:, :links]), pool=pool)


def test_heterogeneous_and_dense_graphs_are_refused_by_name(graph):
    typed = HeteroData({"a": {"x": graph.x}, ("a", "to", "a"): {"edge_index": graph.edge_index}})
    model = pyg.to_hetero(pyg.GraphSAGE(6, 8, 2), typed.metadata())
    for example in (typed, (typed.x_dict, typed.edge_index_dict)):
        with pytest.raises(InputError, match="Heterogeneous graphs are not supported"):
            DeepSupervision(model, 3, example)
    with pytest.raises(InputError, match="Heterogeneous graphs are not supported"):
        probe_module(model, typed)
    with pytest.raises(InputError, match="Dense convolutions"):
        DeepSupervision(pyg.DenseGCNConv(6, 3), 3, (graph.x, torch.eye(60)))


def test_a_matrix_is_passed_if_the_data_has_one_and_is_never_guessed(graph):
    model, with_matrix = zoo.GCNII(2), zoo.nodes_with_matrix()
    with pytest.raises(InputError, match=r"needs 'adj_t'.*inputs="):
        probe_module(model, graph)
    told = probe_module(model, graph, inputs=lambda data: (data.x, with_matrix.adj_t))
    assert told.equals(probe_module(model, with_matrix))


def test_the_released_rule_for_unknown_names_says_what_it_does(graph):
    class Renamed(zoo.Stacked):
        def forward(self, atoms, bonds):
            return super().forward(atoms, bonds)

    with pytest.warns(InputWarning, match="no 'atoms'"), pytest.warns(InputWarning, match="gets edge_index"):
        assert len(probe_module(Renamed(2), graph)) == 2
