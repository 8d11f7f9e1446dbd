from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import sparse
from torch_geometric.data import Data
from torch_geometric.nn import GCN, GraphConv, global_mean_pool

import unsmooth
from unsmooth.data.splits import make_split
from unsmooth.models.problem import Problem
from unsmooth.models.registry import resolve
from unsmooth.remedies import REMEDIES
from unsmooth.studies.diagnosis.weightless import scores_by_hops

QUICK = {"epochs": 40, "progress": False}


def blocks(within=0.3, across=0.1, strength=0.3, nodes=240):
    rng = np.random.default_rng(0)
    y = np.arange(nodes) % 3
    x = strength * rng.normal(size=(3, 16))[y] + rng.normal(size=(nodes, 16))
    linked = np.triu(rng.random((nodes, nodes)) < np.where(y[:, None] == y, within, across), 1)
    edges = np.stack((linked | linked.T).nonzero())
    return Data(x=torch.tensor(x).float(), edge_index=torch.tensor(edges), y=torch.tensor(y))


def rings(label):
    """Sixty rings, whose nodes' features are shifted by the ring's class."""
    generator, ends = torch.Generator().manual_seed(0), torch.arange(6)
    edges = torch.stack([ends, ends.roll(1)])
    edges = torch.cat([edges, edges.flip(0)], 1)
    return [
        Data(x=torch.randn(6, 4, generator=generator) + 2 * (g % 2), edge_index=edges, y=label(g)) for g in range(60)
    ]


def scores(found, part="val"):
    return {control["name"]: control[part] for control in found.controls}


def make(depth):
    return GCN(16, 16, depth, 3)


@pytest.fixture(scope="module")
def dense():
    return unsmooth.load(blocks(), split="0.4/0.4/0.2")


@pytest.fixture(scope="module")
def smoothed(dense):
    return unsmooth.diagnose(dense, depth=24, width=16, **QUICK)


def test_dense_blocks_are_over_smoothed(smoothed):
    val = scores(smoothed)
    assert "over-smoothing" in smoothed.causes
    assert val["shallow"] > 0.9 and val["deep"] < 0.55 and val["weightless"] < 0.55
    assert [point["hops"] for point in smoothed.hops] == [0, 1, 2, 4, 8, 16, 24, 32, 48]
    assert list(smoothed.layers["layer"]) == list(range(1, 25))
    assert all(run.test is None for run in smoothed.runs)


def test_the_advised_call_gives_the_promised_score(dense, smoothed):
    advice = smoothed.advice
    result = eval(advice["command"], {"unsmooth": unsmooth, "data": dense})
    assert (result.method, result.depth, result.val) == ("dsgnn", 24, advice["val"])
    assert advice["gain"] == pytest.approx(result.val - scores(smoothed)["deep"])
    assert "Depth does not help on this data" in advice["sentence"]


def test_test_labels_change_nothing(dense, smoothed):
    y, test = dense.y.copy(), make_split(dense, 0).test
    y[test] = (y[test] + 1) % 3
    assert unsmooth.diagnose(replace(dense, y=y), depth=24, width=16, **QUICK).findings() == smoothed.findings()


def test_separate_classes_are_not_over_smoothed():
    found = unsmooth.diagnose(blocks(0.1, 0), backbone="sgc", depth=16, split="0.4/0.5/0.1", **QUICK)
    assert found.causes == ["none"]
    assert scores(found)["weightless"] == 1


def test_random_edges_are_unhelpful():
    found = unsmooth.diagnose(blocks(0.05, 0.05, strength=1), depth=4, **QUICK)
    assert "graph-unhelpful" in found.causes
    assert "backbone='mlp', depth=2" in found.advice["command"]
    assert found.advice["val"] > 0.9


def test_data_without_edges_needs_no_control_without_them():
    found = unsmooth.diagnose(blocks(0, 0, strength=1), depth=3, **QUICK)
    assert found.causes == ["graph-unhelpful"]
    assert list(scores(found)) == ["deep", "shallow", "constant guess", "remedy"]


def test_divergence_is_evidence(dense):
    found = unsmooth.diagnose(dense, backbone="gin", depth=24, gain=8, width=16, **QUICK)
    assert "untrainable" in found.causes and found.runs[0].status == "diverged"
    assert found.layers.empty and found.advice["gain"] is None and found.advice["val"] > 0.5
    assert "the model diverges" in str(found)


def test_divergence_at_any_depth_gets_a_lower_rate(dense, tmp_path):
    found = unsmooth.diagnose(dense, depth=3, lr=1e30, out=tmp_path, **QUICK)
    assert found.causes == ["untrainable"]
    assert "'lr': 0.001" in found.advice["command"]
    assert "at depth 2 too" in (tmp_path / "report.html").read_text()


def test_few_or_lopsided_labels_are_inconclusive():
    few = unsmooth.diagnose(blocks(nodes=20), depth=3, **QUICK)
    assert few.causes == ["inconclusive"] and "split='0.5/0.4/0.1'" in few.advice["command"]
    data = blocks()
    data.y = (torch.arange(240) < 15).long()
    lopsided = unsmooth.diagnose(data, depth=3, metric="accuracy", **QUICK)
    assert lopsided.causes == ["inconclusive"] and "metric='roc_auc'" in lopsided.advice["command"]


@pytest.mark.parametrize(("depth", "trained", "cause"), [(1, [1, 1, 2], "too-shallow"), (2, [2, 1, 2, 1], "none")])
def test_the_shallowest_depths(dense, depth, trained, cause):
    found = unsmooth.diagnose(dense, depth=depth, **QUICK)
    assert [run.depth for run in found.runs][: len(trained)] == trained
    assert found.causes == [cause]


@pytest.mark.parametrize(
    "model",
    [{"method": name} for name in REMEDIES]
    + [{"backbone": name} for name in ("gat", "sage", "gin", "pyg:GraphConv", GraphConv)],
    ids=str,
)
def test_every_model_has_its_controls(dense, model):
    found = unsmooth.diagnose(dense, **model, depth=3, width=8, epochs=2, missing="rows:0.1", progress=False)
    assert all(0.1 < value <= 1 for value in scores(found).values())
    assert {"deep without edges", "shallow without edges", "weightless"} < scores(found).keys()


@pytest.mark.parametrize(
    ("label", "metric"),
    [
        (lambda g: torch.tensor([g % 2]), "roc_auc"),
        (lambda g: torch.tensor([g % 2 + g / 600]), "rmse"),
        (lambda g: torch.tensor([[g % 2, 1 - g % 2 if g % 7 else torch.nan]]).float(), "roc_auc"),
    ],
)
def test_graph_tasks(label, metric):
    found = unsmooth.diagnose(rings(label), depth=3, width=16, lr=0.02, split="0.4/0.5/0.1", **QUICK)
    assert (found.metric, len(found.layers)) == (metric, 3)
    assert found.causes in (["none"], ["graph-unhelpful"])
    assert all(abs(scores(found)[name] - (metric != "rmse")) < 0.25 for name in ("deep", "shallow", "weightless"))


def test_wide_sparse_features_keep_their_signal(dense):
    words = np.random.default_rng(0).random((240, 600)) < np.where(np.arange(600) % 3 == dense.y, 0.06, 0.01)
    data = replace(dense, x=sparse.csr_array(words.astype(np.float32)))
    found = scores_by_hops(
        Problem.of(data, 0, data.task.metric), resolve(data, overrides={"depth": 32}).settings, "symmetric"
    )
    assert found[2] > 0.95 and found[32] < 0.5


@pytest.mark.parametrize(("operator", "depth"), [("loops", 300), ("row", 20)])
def test_sums_do_not_overflow_and_rounding_is_no_signal(dense, operator, depth):
    found = scores_by_hops(
        Problem.of(dense, 0, dense.task.metric), resolve(dense, overrides={"depth": depth}).settings, operator
    )
    assert found[2] > 0.9 and 0.2 < found[depth] < 0.5


def test_own_model(dense, tmp_path):
    state = torch.get_rng_state()
    found = unsmooth.diagnose(dense, make, depth=12, out=tmp_path, **QUICK)
    assert torch.equal(state, torch.get_rng_state())
    assert (found.backbone, len(found.layers)) == ("custom:GCN", 12)
    assert {"over-smoothing", "untrainable"} & set(found.causes)
    assert found.advice["gain"] > 0.3
    assert len(eval(found.advice["command"], {"unsmooth": unsmooth, "data": dense, "make": make}).heads) == 12
    assert len(list((tmp_path / "runs").iterdir())) == 5


def test_own_graph_model_with_one_logit():
    class Pooled(torch.nn.Module):
        def __init__(self, depth):
            super().__init__()
            self.gnn = GCN(-1, 8, depth, 1)

        def forward(self, data):
            return global_mean_pool(self.gnn(data.x, data.edge_index), data.batch).squeeze(1)

    data = rings(lambda g: torch.tensor([g % 2]))
    found = unsmooth.diagnose(data, model=Pooled, depth=3, lr=0.05, split="0.4/0.5/0.1", **QUICK)
    assert scores(found)["deep"] > 0.9


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"model": make(2)}, "a function from depth to a new model"),
        ({"model": lambda depth: None}, "returned a NoneType"),
        ({"model": lambda depth: GCN(16, 8, depth)}, r"returns \[240, 8\].*needs \[240, 3\]"),
        ({"model": make, "width": 8}, "width is a setting of our models"),
        ({"model": make, "method": "dsgnn"}, "takes the place of method="),
        ({"layers": 4}, "use depth="),
        ({"method": "dsgnn", "trim": 0.01}, "trim would change the depth"),
        ({"depth": 0}, "depth must be"),
        ({"seed": -1}, "seed must be"),
        ({"seeds": 0}, "how many seeds"),
    ],
)
def test_bad_input(dense, keywords, message):
    with pytest.raises(unsmooth.InputError, match=message):
        unsmooth.diagnose(dense, **keywords, **QUICK)
