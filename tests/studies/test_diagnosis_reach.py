"""Signals that lie beyond a model's reach or behind a bottleneck, and the controls that find them."""

import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.sparse.csgraph import shortest_path
from torch_geometric.data import Data
from torch_geometric.nn import GCN
from torch_geometric.utils import to_undirected

import unsmooth
from unsmooth.data.edges import Edges
from unsmooth.data.splits import make_split
from unsmooth.measures import group_distance_ratio
from unsmooth.models.probing import layer_states
from unsmooth.studies.diagnosis.shortcuts import shortcuts

PLANTED = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "planted.py"))
QUICK = {"epochs": 30, "progress": False}


def own_model(depth):
    return GCN(-1, 16, depth, 3)


def val(found):
    return {control["name"]: control["val"] for control in found.controls}


@pytest.mark.parametrize(("hint", "model"), [(0, {"width": 16}), (0.6, {"width": 16}), (0.6, {"model": own_model})])
def test_a_signal_beyond_the_reach_is_found_and_the_advice_goes_deeper(hint, model):
    data = PLANTED["ring_transfer"](0, radius=3, copies=200, hint=hint)
    found = unsmooth.diagnose(data, depth=2, lr=0.02, **model, **QUICK)
    assert found.causes == ["too-shallow"]
    assert val(found)["deep"] < 0.85 and val(found)["more hops"] == 1
    assert found.advice["depth"] >= 3 and found.advice["val"] > 0.9
    assert 0 < found.range <= 2 and len(found.influence) == 3


def test_a_bottleneck_within_the_reach_is_over_squashing():
    found = unsmooth.diagnose(PLANTED["barbell"](0, clique=8, shift=2, copies=100), depth=3, lr=0.05, width=16, **QUICK)
    assert "over-squashing" in found.causes and not {"graph-unhelpful", "untrainable"} & set(found.causes)
    assert val(found)["shortcuts"] > 0.9 and val(found)["deep"] < 0.6
    assert "Consider adding edges" in found.advice["sentence"]


def test_a_state_too_narrow_to_carry_the_signal_is_over_squashing():
    found = unsmooth.diagnose(PLANTED["ring_transfer"](0, radius=3, copies=100), depth=3, width=1, lr=0.02, **QUICK)
    assert "over-squashing" in found.causes and val(found)["wider and shallow"] < 0.6
    assert found.advice["val"] > 0.9 and "width=128" in found.advice["command"]


def test_the_advice_keeps_the_direction_and_the_types_that_hold_the_signal():
    """Each scored node has four neighbours, and must name the class on the one whose edge is incoming and of type 0."""
    rng, centres = np.random.default_rng(0), np.arange(0, 1000, 5)
    classes, y = rng.integers(3, size=1000), np.full((1000, 1), np.nan)
    y[centres, 0] = classes[centres + 1]
    index = np.hstack([[centres + 1, centres], [centres + 2, centres], [centres, centres + 3], [centres, centres + 4]])
    edges = Edges(index=index, num_nodes=1000, type=np.repeat([0, 1, 0, 1], 200), type_names=("a", "b"))
    graph = Data(x=torch.eye(3)[classes], edge_index=to_undirected(torch.tensor(index)), y=torch.tensor(classes))
    data = replace(unsmooth.load(graph, split="0.5/0.4/0.1"), edges=edges, y=y)

    found = unsmooth.diagnose(data, depth=1, width=16, lr=0.05, **QUICK)
    assert not {"graph-unhelpful", "none", "too-shallow"} & set(found.causes)
    assert "'direction': 'keep', 'edge_types': 'keep'" in found.advice["command"]
    assert eval(found.advice["command"]).val == found.advice["val"] > 0.9

    kept = unsmooth.diagnose(data, depth=2, width=16, lr=0.05, direction="keep", edge_types="keep", **QUICK)
    assert kept.causes == ["none"]


def test_no_state_that_is_measured_holds_its_nodes_own_label():
    """Labels, features and edges are unrelated, so only a node's own label could set the classes apart."""
    data = unsmooth.load(PLANTED["blocks"](0, 0.02, 0.02, 0, nodes=300, features=2))
    model = unsmooth.train(data, method="prenorm+labels", depth=2, width=8, epochs=1, progress=False).model
    with torch.no_grad():
        model.stacks[-1].labels.weight.mul_(100)
    train = make_split(data, 0).train
    assert unsmooth.probe(model, data)["group_distance_ratio"].max() < 1.05
    assert group_distance_ratio(layer_states(model, data)[0][train], data.y[train, 0]) < 1.05


@pytest.mark.parametrize("model", [{"width": 8}, {"model": own_model}])
def test_seeds_repeat_every_control_on_one_split(model):
    data = unsmooth.load(PLANTED["blocks"](0, 0.1, 0.05, 0.2, nodes=120))
    keywords = {"depth": 2, "seed": 5, "epochs": 3, "progress": False, **model}
    found = unsmooth.diagnose(data, seeds=3, **keywords)
    assert [run.seed for run in found.runs] == [5, 6, 7] * (len(found.runs) // 3)
    assert len({run.key for run in found.runs}) == len(found.runs)
    scores, deep = [run.val for run in found.runs[:3]], found.controls[0]
    assert deep["val"] == pytest.approx(np.mean(scores))
    assert deep["val_spread"] == pytest.approx(np.std(scores, ddof=1)) and deep["val_spread"] > 0
    assert "over 3 seeds" in str(found)

    y, split = data.y.copy(), make_split(data, 5)
    y[split.test] = (y[split.test] + 1) % 3
    other_test_labels = unsmooth.diagnose(replace(data, y=y, public_splits=(split,)), seeds=3, **keywords)
    assert other_test_labels.controls == found.controls


def test_a_model_that_predicts_only_the_majority_class_is_named():
    data = PLANTED["blocks"](0, 0.05, 0.05, 0, nodes=240)
    data.y = (torch.arange(240) >= 15).long()
    found = unsmooth.diagnose(data, depth=2, width=8, metric="accuracy", **QUICK)
    assert found.only_class == "1" and "only the majority class, '1'" in found.summary


@pytest.mark.parametrize(("depth", "spans"), [(1, []), (3, [3]), (4, [4, 2]), (6, [6, 3])])
def test_shortcuts_join_exactly_the_nodes_within_their_span(depth, spans):
    index = np.random.default_rng(0).integers(20, size=(2, 22))
    edges = Edges(index=index, num_nodes=20, weight=np.full(22, 2, np.float32), attr=np.ones((22, 1), np.float32))
    linked = np.zeros((20, 20))
    linked[tuple(index)] = 1
    hops, found = shortest_path(linked, directed=False), shortcuts(edges, depth)
    assert [span for span, _ in found] == spans
    for span, extended in found:
        merged = extended.undirected
        assert np.array_equal(merged.index, np.nonzero((hops > 0) & (hops <= span)))
        assert (merged.weight == 2).all() and np.array_equal(merged.attr[:, 0], hops[tuple(merged.index)] == 1)


def test_the_shortcuts_around_a_hub_are_too_many():
    leaves = np.arange(1, 50_000)
    assert shortcuts(Edges(index=np.stack([0 * leaves, leaves]), num_nodes=50_000), 2) == []
