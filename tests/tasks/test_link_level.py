"""Training on links: what a model may see, and what it computes."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from samples import dense, edge_list, purchases, random_edges

import unsmooth
from unsmooth.data.link_tasks import hold_out
from unsmooth.graph import Graph
from unsmooth.links import Links, PairSpace
from unsmooth.remedies import REMEDIES
from unsmooth.tasks.pooling import PairStates

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
NETWORK = {"epochs": 4, "width": 16, "progress": False}
TREES = {"backbone": "trees", "settings": {"trees.rounds": 20, "trees.folds": 0}, "progress": False}
FOR_NODES_ONLY = {"adaedge", "consistency", "labels"}


def load(table, folder, **options):
    table.to_csv(folder / "links.csv", index=False)
    return unsmooth.load(folder / "links.csv", **options)


@pytest.fixture(scope="module")
def ring(tmp_path_factory):
    return load(edge_list(), tmp_path_factory.mktemp("ring"))


def with_held_out(folder, seed, rewired):
    """The same training links for every seed, and random links in the `rewired` parts."""
    table = edge_list()
    table["split"] = np.resize(["train"] * 8 + ["valid", "test"], len(table))
    rows = table["split"].isin(rewired)
    source = np.random.default_rng(seed).integers(90, size=rows.sum())
    table.loc[rows, "source"], table.loc[rows, "target"] = (
        [f"n{node}" for node in nodes] for nodes in (source, (source + 20 + seed) % 90)
    )
    folder.mkdir()
    table.to_csv(folder / "edges.csv", index=False)
    pd.DataFrame({"id": [f"n{node}" for node in range(90)]}).to_csv(folder / "nodes.csv", index=False)
    return unsmooth.load(folder, task="link", directed="no")


@pytest.mark.parametrize(
    ("keywords", "rewired"),
    [
        (NETWORK | {"method": "plain", "epochs": 1}, ["valid", "test"]),
        (NETWORK | {"method": "dsgnn+tgcl", "epochs": 1}, ["valid", "test"]),
        (NETWORK | {"method": "madreg+dropedge", "backbone": "gat"}, ["test"]),
        (TREES, ["test"]),
    ],
)
def test_changing_the_held_out_links_changes_no_weight(tmp_path, keywords, rewired):
    """Validation links choose the epoch, so they are changed only where there is one epoch to choose."""
    results = [unsmooth.train(with_held_out(tmp_path / str(seed), seed, rewired), **keywords) for seed in (1, 2)]
    first, second = (result.model.tensors() for result in results)
    assert results[0].test != results[1].test
    assert first.keys() == second.keys() != set()
    assert all(np.array_equal(first[name], second[name], equal_nan=True) for name in first)


@pytest.mark.parametrize("keywords", [NETWORK | {"epochs": 25}, TREES, {"backbone": "overlap", "progress": False}])
def test_a_random_graph_scores_at_chance(tmp_path, keywords):
    """With 700 test links, one standard error is 0.015. A model that saw them would be near 1."""
    table = pd.DataFrame(random_edges(300, 0.04).T, columns=["source", "target"])
    result = unsmooth.train(load(table, tmp_path, split="0.5/0.1/0.4"), **keywords)
    assert result.test == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("keywords", [NETWORK, TREES, {"backbone": "overlap", "progress": False}])
def test_a_training_link_is_scored_without_its_own_edge(ring, keywords):
    model, seen = unsmooth.train(ring, **keywords).model, hold_out(ring, 0)
    is_own = (np.sort(seen.edges.index, axis=0) == seen.links.pairs[:, :1]).all(0)
    without = replace(seen, edges=seen.edges.take(np.flatnonzero(~is_own)))
    with_edge, without_edge = model.logits(seen), model.logits(without)
    assert is_own.any()
    assert with_edge[0] == pytest.approx(without_edge[0], abs=1e-6)
    assert not np.allclose(with_edge, without_edge)


@pytest.mark.parametrize("ordered", [False, True])
def test_pair_states_follow_their_formula(ordered):
    torch.manual_seed(0)
    edges, pairs = random_edges(12, 0.4), np.random.default_rng(0).integers(12, size=(2, 20))
    graph = Graph.from_edges(edges, 12).scoring(Links(space=PairSpace("directed", 12), pairs=pairs))
    states, h, adjacency = PairStates(5, ordered, True), torch.randn(12, 5), dense(edges, 12).float()
    for parameter in states.parameters():
        torch.nn.init.normal_(parameter)
    target = h[pairs[1]] @ states.of_target if ordered else h[pairs[1]]
    common = (adjacency[pairs[0]] * adjacency[pairs[1]]) @ h
    expected = ((h[pairs[0]] * target) @ states.of_product + common @ states.of_common + states.bias).relu()
    torch.testing.assert_close(states(h, graph), expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("method", sorted(REMEDIES))
def test_every_remedy_trains_on_links_or_says_why_not(ring, tmp_path, method):
    keywords = NETWORK | {"method": method, "depth": 3, "epochs": 2}
    if method in FOR_NODES_ONLY:
        with pytest.raises(unsmooth.InputError, match="does not fit link-prediction"):
            unsmooth.train(ring, **keywords)
        return
    model = unsmooth.train(ring, **keywords).model
    model.save(tmp_path)
    logits = model.logits(hold_out(ring, 0))
    assert logits.std() > 0
    assert unsmooth.load_model(tmp_path).logits(hold_out(ring, 0)) == pytest.approx(logits)


@pytest.mark.parametrize("keywords", [{"method": "dsgnn", "epochs": 30, "progress": False}, TREES])
@pytest.mark.parametrize("table", [edge_list(), purchases()], ids=["ring", "two-sided"])
def test_planted_links_are_found(tmp_path, table, keywords):
    assert unsmooth.train(load(table, tmp_path, split="0.75/0.1/0.15"), **keywords).test > 0.8


@pytest.mark.parametrize("keywords", [{"epochs": 40, "progress": False}, TREES])
def test_a_directed_model_learns_which_way_links_point(tmp_path, keywords):
    """Links lead from the lower half of the nodes to the upper half, but for one."""
    source, target = np.nonzero(np.random.default_rng(0).random((30, 30)) < 0.4)
    table = pd.DataFrame({"source": [*source, 30], "target": [*target + 30, 1]})
    model = unsmooth.train(data := load(table, tmp_path, directed="yes"), **keywords).model
    forward, backward = (
        model.predict(data, pairs=pairs)["score"] for pairs in ([(2, 40), (3, 50)], [(40, 2), (50, 3)])
    )
    assert (forward > backward + 0.3).all()


@pytest.mark.parametrize(
    "keywords", [{"pooling": "sum"}, {"batch_size": 7}, {"partitions": 2}, {"head": "none"}, {"metric": "accuracy"}]
)
def test_settings_of_other_levels_are_refused(ring, keywords):
    with pytest.raises(unsmooth.InputError, match=next(iter(keywords))):
        unsmooth.train(ring, **NETWORK, **keywords)


@pytest.mark.parametrize("keywords", [{"link_batches": 2}, {"common_neighbours": True}, {"backbone": "overlap"}])
def test_settings_of_links_are_refused_on_nodes(keywords):
    with pytest.raises(unsmooth.InputError, match="--task link"):
        unsmooth.train("digits", **keywords)
