from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from samples import graph_data, node_data
from scipy import sparse
from torch_geometric.nn import GATv2Conv, GCNConv, SAGEConv

import unsmooth
from unsmooth.errors import InputError
from unsmooth.kernels import gpu
from unsmooth.models import model as model_module
from unsmooth.models import run
from unsmooth.tasks.metrics import METRICS
from unsmooth.training.loop import Trainer
from unsmooth.training.optimization import Optimization


def train(data, **keywords):
    return unsmooth.train(data, progress=False, **{"width": 16, "lr": 0.02, "epochs": 60, "dropout": 0} | keywords)


@pytest.mark.parametrize("make", [node_data, graph_data])
@pytest.mark.parametrize("kind", ["classification", "regression", "multilabel"])
def test_every_task_is_learned_and_scored_in_the_users_units(make, kind, device):
    data = make(kind)
    result, test = train(data, method="dsgnn", backbone="sage", depth=2, device=device), data.public_splits[0].test
    assert result.test < 0.6 * data.y.std(0).mean() if kind == "regression" else result.test > 0.85
    assert result.test == pytest.approx(
        data.task.target.score(METRICS[result.metric], result.model.outputs(data)[test], data.y[test]), 1e-3
    )
    assert result.kernels == ("fused" if device.type == "cpu" else "triton" if gpu.is_requested() else "reference")


@pytest.mark.parametrize(("select", "best"), [("score", "val"), ("loss", "val_loss")])
def test_the_chosen_epoch_is_the_best_on_validation_and_its_weights_are_kept(select, best):
    result = train(node_data("regression"), select=select, lr=0.3, dropout=0.5, patience=3)
    assert result.best_epoch == np.argmin(result.history[best]) + 1 < result.epochs
    assert result.val == pytest.approx(result.history["val"][result.best_epoch - 1])


def test_select_last_keeps_the_last_epoch_even_when_an_earlier_one_was_better():
    result = train(node_data("regression"), select="last", lr=0.3, dropout=0.5, patience=3, epochs=40)
    assert result.best_epoch == result.epochs == 40
    assert min(result.history["val"]) < result.history["val"][-1] == pytest.approx(result.val)


def test_patience():
    stopped = train(node_data("regression"), select="loss", lr=0.3, patience=5, epochs=500)
    assert stopped.epochs == stopped.best_epoch + 5
    assert (
        train(node_data("regression"), select="loss", lr=0.3, patience=0, epochs=stopped.epochs + 3).epochs
        == stopped.epochs + 3
    )


def test_schedules():
    halve, cosine = (Optimization(lr=8, schedule=s) for s in ("halve", "cosine"))
    assert [halve.learning_rate(epoch, 1000) for epoch in (0, 249, 250, 999)] == [8, 8, 4, 1]
    assert [cosine.learning_rate(epoch, 1000) for epoch in (0, 500)] == pytest.approx([8, 4])
    losses = [
        train(node_data(), epochs=3, schedule=s, halve_every=1).history["train_loss"] for s in ("constant", "halve")
    ]
    assert losses[0][:2] == losses[1][:2]
    assert losses[0][2] != losses[1][2]


def test_the_layers_have_their_own_decay():
    step = {"method": "gcnii", "depth": 2, "optimizer": "sgd", "lr": 0.1, "epochs": 1, "weight_decay": 0}
    start = train(node_data(), **step | {"lr": 1e-12}).model.stacks[0].state_dict()
    free, decayed = (train(node_data(), **step, layer_decay=d).model.stacks[0].state_dict() for d in (0, 2))
    for name, tensor in start.items():
        torch.testing.assert_close(free[name] - decayed[name], 0.2 * tensor * name.startswith("layers."))


def test_sparse_features_give_the_model_that_dense_ones_do():
    for data in (node_data(), graph_data()):
        runs = [train(replace(data, x=form(data.x)), epochs=3) for form in (np.asarray, sparse.csr_array)]
        assert runs[0].history["train_loss"] == pytest.approx(runs[1].history["train_loss"], rel=1e-4)


def test_a_run_that_diverges_has_no_score_and_no_model():
    result = train(node_data("regression"), optimizer="sgd", lr=1e6)
    assert (result.status, result.train, result.val, result.test, result.model) == ("diverged", None, None, None, None)


def test_ctrl_c_keeps_the_best_model_so_far(monkeypatch, tmp_path):
    whole, passes, train_pass = train(node_data(), epochs=7), iter(range(8)), Trainer.train_pass

    def interrupted(self):
        loss = train_pass(self)
        if next(passes) == 7:
            raise KeyboardInterrupt
        return loss

    monkeypatch.setattr(Trainer, "train_pass", interrupted)
    result = train(node_data(), out=tmp_path)
    assert (result.status, result.epochs, result.test) == ("interrupted", 7, whole.test)
    assert np.array_equal(unsmooth.load_model(tmp_path).outputs(node_data()), whole.model.outputs(node_data()))


@pytest.mark.parametrize("make", [node_data, graph_data])
def test_trimming_keeps_the_shallowest_good_prefix_and_only_its_layers(make, tmp_path):
    data = make("regression")
    whole, cut = (train(data, method="dsgnn", depth=8, trim=trim) for trim in (None, 0.5))
    depth = next(k for k, rmse in enumerate(whole.prefixes, 1) if rmse <= 1.5 * min(whole.prefixes))
    cut.model.save(tmp_path)
    assert whole.prefixes[0] == whole.heads[0]
    assert whole.prefixes[-1] == pytest.approx(whole.val, rel=1e-5)
    assert cut.depth == len(unsmooth.load_model(tmp_path).stacks[0].layers) == depth < 8
    assert cut.val == pytest.approx(whole.prefixes[depth - 1], rel=1e-5)


def test_a_model_that_rewires_replays_its_rounds_after_reloading(tmp_path):
    data = node_data(nodes=150)
    results = [train(data, method="adaedge", seed=seed, select="loss") for seed in range(4)]
    result = max(results, key=lambda result: len(result.model.stacks))
    result.model.save(tmp_path)
    test = data.public_splits[0].test
    assert len(result.model.stacks) > 1
    assert np.array_equal(outputs := unsmooth.load_model(tmp_path).outputs(data), result.model.outputs(data))
    assert data.task.target.score(METRICS["accuracy"], outputs[test], data.y[test]) == result.test


def test_a_convolution_of_ones_own(tmp_path):
    def conv(inputs, outputs):
        return GATv2Conv(inputs, outputs, heads=2, concat=False, edge_dim=2)

    data = graph_data()
    result = train(data, backbone=conv, method="dsgnn", depth=2, epochs=3, out=tmp_path)
    with pytest.raises(InputError, match="backbone="):
        unsmooth.load_model(tmp_path)
    assert np.array_equal(unsmooth.load_model(tmp_path, backbone=conv).outputs(data), result.model.outputs(data))
    with pytest.raises(InputError, match="gave 32"):
        train(data, backbone=lambda inputs, outputs: GATv2Conv(inputs, outputs, heads=2))


def test_training_leaves_the_callers_random_state_alone():
    before = torch.get_rng_state()
    train(node_data(), method="tgcl+dropedge", dropout=0.5, epochs=2)
    assert torch.equal(torch.get_rng_state(), before)


def test_the_key_changes_with_data_settings_and_seed():
    data = node_data()
    variants = [
        (data, {}),
        (replace(data, x=data.x + 1), {}),
        (data, {"seed": 1}),
        (data, {"lr": 0.1}),
        (data, {"missing": "rows:0.1"}),
    ]
    keys = [train(data, epochs=1, **keywords).key for data, keywords in variants]
    assert len(set(keys)) == len(keys)
    assert train(node_data(), epochs=1).key == keys[0]


def test_ctrl_c_after_the_last_epoch_loses_nothing(monkeypatch, tmp_path):
    def once_interrupted(function):
        calls = iter([False])

        def call(*args):
            if next(calls, True):
                return function(*args)
            raise KeyboardInterrupt

        return call

    monkeypatch.setattr(run, "with_scores", once_interrupted(run.with_scores))
    monkeypatch.setattr(model_module, "model_files", once_interrupted(model_module.model_files))
    result = train(node_data(), epochs=3, out=tmp_path)
    assert np.array_equal(unsmooth.load_model(tmp_path).outputs(node_data()), result.model.outputs(node_data()))


def test_a_lazy_convolution_trains():
    assert train(node_data(), backbone=lambda _, outputs: SAGEConv(-1, outputs)).test > 0.85


@pytest.mark.parametrize(
    ("backbone", "words"),
    [("pyg:GINConv", "two widths"), (GCNConv(6, 3), "already built"), (partial(GCNConv, cached=True), "cached=True")],
    ids=["other arguments", "instance", "cached"],
)
def test_a_convolution_that_cannot_serve_is_refused(backbone, words):
    with pytest.raises(InputError, match=words):
        train(node_data(), backbone=backbone)


def test_the_callers_default_dtype_and_inference_mode_do_not_matter():
    torch.set_default_dtype(torch.float64)
    try:
        with torch.inference_mode():
            result = train(node_data(), method="dsgnn+tgcl+dgn", backbone="gat")
    finally:
        torch.set_default_dtype(torch.float32)
    assert (result.kernels, result.test > 0.85) == ("fused", True)


def test_pyg_labels_come_back_as_numbers_and_lost_weights_are_pointed_out():
    graph = unsmooth.to_pyg(node_data())
    graph.edge_weight = torch.full((graph.num_edges,), 2.0)
    model = train(graph).model
    assert (model.predict(graph)["prediction"] == graph.y.numpy()).mean() > 0.85
    del graph.edge_weight
    with pytest.warns(unsmooth.InputWarning, match="edge weights"):
        model.predict(graph)
