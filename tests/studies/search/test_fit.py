import json
import signal
import subprocess
import sys
import time
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from promises.surface import fit_keys
from samples import graph_data, node_data, with_edges
from scipy import sparse
from sklearn import metrics, preprocessing
from sklearn.linear_model import LogisticRegression

import unsmooth
from unsmooth.data.dataset import Split
from unsmooth.errors import InputError, InputWarning
from unsmooth.folder import Folder
from unsmooth.studies.search.budget import Budget
from unsmooth.studies.search.history import SearchHistory
from unsmooth.studies.search.planner import Planner
from unsmooth.studies.search.requirements import search_problem
from unsmooth.training.cost import Estimate
from unsmooth.training.process import CPU

EXAMPLES = Path(__file__).parents[3] / "examples"
NODES = node_data(nodes=120)
KINDS = "classification", "regression", "multilabel"
ORACLES = {
    "classification": lambda y, p: metrics.accuracy_score(y[:, 0], p.argmax(1)),
    "regression": metrics.root_mean_squared_error,
    "multilabel": lambda y, p: np.mean(
        [metrics.roc_auc_score(a[~np.isnan(a)], b[~np.isnan(a)]) for a, b in zip(y.T, p.T, strict=True)]
    ),
}


def fit(data=NODES, **keywords):
    return unsmooth.fit(data, **{"budget": "1h", "progress": False} | keywords)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("level", ["node", "graph"])
def test_every_task_gives_a_model_that_reloads_and_earns_its_score(level, kind, inline, tmp_path, device):
    data = node_data(kind, 120) if level == "node" else graph_data(kind, 60)
    inline.trials = 30 if level == "node" else 12
    result, test = fit(data, out=tmp_path, device=device), data.public_splits[0].test
    outputs = unsmooth.load_model(tmp_path).outputs(data)
    assert result.test == pytest.approx(ORACLES[kind](data.y[test], outputs[test]), rel=1e-3)
    assert [b["backbone"] for b in result.baselines] == ["ppr", "mlp", "gcn", "trees"][level == "graph" :]
    assert [b["learner"] for b in result.baselines] == ["linear", "network", "network", "trees"][level == "graph" :]
    assert set(result.summary()["targets"]) == set(data.task.target.names)
    assert all(b["test"] is not None for b in result.baselines)
    assert sum(member["share"] for member in result.members) == pytest.approx(1)
    assert set(pd.read_csv(tmp_path / "tables/scores.csv")["role"]) >= {"baseline", "portfolio", "refinement"}
    assert ("lower_large" in pd.read_csv(tmp_path / "predictions.csv")) == (kind == "regression")


def test_the_linear_baseline_is_as_good_as_a_logistic_regression_tuned_on_validation(shared_data):
    data = unsmooth.load("cora")
    problem, y = search_problem(data, 0, None), data.y[:, 0]
    history, train, val = SearchHistory(problem, "", None), problem.split.train, problem.split.val
    planner = Planner(history, Budget.of("1h"), None)
    for key, trial in islice(iter(planner.ask, None), 4):
        if trial.learner.kind == "linear":
            history.add(trial.perform(CPU), planner.running.pop(key), 0)
    ((ours, _),) = history.baselines()

    adjacency = sparse.coo_array((np.ones(len(data.edges.undirected)), data.edges.undirected.index)) + sparse.eye_array(
        len(y)
    )
    scale, z = sparse.diags_array(adjacency.sum(1) ** -0.5), (x := data.x.toarray())
    for _ in range(16):
        z = 0.9 * (scale @ adjacency @ scale @ z) + 0.1 * x
    z = preprocessing.normalize(z)
    models = (LogisticRegression(C=c, class_weight="balanced").fit(z[train], y[train]) for c in (1, 10, 100))
    assert ours.val == max(run.val for run in history.runs)
    assert ours.val == pytest.approx(max(model.score(z[val], y[val]) for model in models), abs=0.007)


def test_neither_the_test_labels_nor_the_name_change_the_model(inline):
    inline.trials, y, test = 23, NODES.y.copy(), NODES.public_splits[0].test
    y[test] = (y[test] + 1) % 3
    first, second = fit(), fit(replace(NODES, y=y, name="cora"))
    assert np.array_equal(first.model.outputs(NODES), second.model.outputs(NODES))
    assert first.test > 0.8 > 0.2 > second.test
    assert all(np.isnan(trial.data.y[test]).all() and trial.data.name != "cora" for trial in inline.seen)


def test_all_candidates_share_the_split_and_the_blanked_cells_of_train(inline, tmp_path):
    options = {"split": "40/30/30", "missing": "cells:0.3", "seed": 4}
    inline.trials = 9
    result = fit(out=tmp_path / "fit", **options)
    same = unsmooth.train(NODES, epochs=12, out=tmp_path / "train", progress=False, **options)
    assert (result.baselines[2]["val"], result.baselines[2]["test"]) == (same.val, same.test)
    assert (result.split, result.missing, result.seed) == (same.split, same.missing, 4)
    assert len({trial.data.digest for trial in inline.seen}) == 1 < len({trial.seed for trial in inline.seen})
    assert len(unsmooth.probe(result, NODES)) == result.model.network.learner.depth


def test_a_resumed_search_is_the_one_that_was_never_stopped(inline, tmp_path):
    inline.trials = 24
    whole = fit()
    inline.trials = 12
    fit(out=tmp_path)
    resumed = fit(out=tmp_path)
    assert (resumed.reused, resumed.trials) == (12, 24)
    assert np.array_equal(resumed.model.outputs(NODES), whole.model.outputs(NODES))
    assert fit(out=tmp_path, seed=1).reused == 0
    assert len(list(tmp_path.glob("candidates/*"))) <= 12


def test_a_refused_command_leaves_an_earlier_search_whole(inline, tmp_path):
    def files():
        return {file: file.read_bytes() for file in tmp_path.rglob("*.*") if file.is_file()}

    fit(out=tmp_path)
    before = files()
    with pytest.raises(InputError, match="too small"):
        fit(out=tmp_path, seed=1, budget="2s")
    assert files() == before
    Folder(tmp_path).write("study.json", json.dumps({"format": 99}))
    before = files()
    with pytest.raises(InputError, match="Upgrade unsmooth"):
        fit(out=tmp_path)
    assert files() == before


def test_an_earlier_result_stays_whole_until_a_new_search_ends_and_is_then_kept(inline, tmp_path):
    def result(folder):
        return [(folder / name).read_bytes() for name in ("model.json", "predictions.csv", "study.json", "report.html")]

    fit(out=tmp_path)
    assert not (tmp_path / "previous").exists()
    earlier, seen = result(tmp_path), []
    inline.after_each = staticmethod(lambda: seen.append(result(tmp_path)))
    fit(out=tmp_path, seed=1)
    assert seen == [earlier] * inline.trials
    assert result(tmp_path / "previous") == earlier != result(tmp_path)


def test_the_result_keeps_its_released_keys(inline):
    released = (Path(__file__).parents[2] / "promises" / "released.txt").read_text("utf-8").splitlines()
    promised = {line for line in released if line.startswith("key fit")}
    assert len(promised) > 50
    assert promised - set(fit_keys(fit().summary())) == set()


def test_a_damaged_candidate_is_trained_again(inline, tmp_path):
    key = fit(out=tmp_path).baselines[0]["key"]
    (tmp_path / f"candidates/{key}.safetensors").write_bytes(b"torn")
    with pytest.warns(InputWarning, match="missing or damaged"):
        assert fit(out=tmp_path).baselines[0]["test"] is not None


def test_a_model_is_usable_after_the_first_run_and_ctrl_c_keeps_the_best(inline, tmp_path):
    def interrupt():
        assert unsmooth.load_model(tmp_path).outputs(NODES).shape == (120, 3)
        raise KeyboardInterrupt

    inline.after_each = staticmethod(interrupt)
    result = fit(out=tmp_path)
    assert (result.status, result.trials, result.depth_helped["answer"]) == ("interrupted", 1, "unknown")
    assert "interrupted" in (tmp_path / "report.html").read_text()


def test_where_edges_are_noise_it_does_not_say_that_depth_helped(inline):
    data = node_data(nodes=300)
    inline.trials = 12
    result = fit(with_edges(data, np.random.default_rng(0).permutation(300)[data.edges.index]))
    assert result.depth_helped["answer"] in ("no", "unclear")
    assert result.baselines[2]["gain"] > 2 * result.baselines[2]["noise"] > 0


def test_without_test_labels_the_report_says_that_the_score_is_optimistic(inline, tmp_path):
    split = NODES.public_splits[0]
    result = fit(replace(NODES, public_splits=(Split(split.train, split.val, split.test[:0]),)), out=tmp_path)
    assert (result.test, result.judged_on) == (None, "val")
    assert "the same labels chose it" in (tmp_path / "report.html").read_text()


def test_molecules_from_the_command_to_new_predictions_with_intervals(inline, command, tmp_path):
    inline.trials, model = 8, tmp_path / "model"
    words = "fit", EXAMPLES / "molecules.csv", "--target", "logp", "--split", "60/20/20", "--out", model
    status, out, err = command(*words, "--json")
    assert status == 0, err
    found = json.loads(out)
    assert found.keys() >= {"method", "backbone", "depth", "seed", "train", "val", "test", "epochs", "kernels"}
    assert [b["learner"] for b in found["baselines"]] == ["network", "network", "kernel", "trees"]
    assert any(member["out_of_fold"] for member in found["members"])
    assert "molecule_descriptors" in inline.seen[1].features  # The first run computed them for all the others.
    assert any(trial.learner.flat().get("atom_descriptors") for trial in inline.seen)
    assert command("predict", model, EXAMPLES / "new-molecules.csv", "--out", tmp_path / "new.csv")[0] == 0
    new = pd.read_csv(tmp_path / "new.csv").dropna(subset="prediction")
    assert len(new) == 3
    assert ((new["lower"] < new["prediction"]) & (new["prediction"] < new["upper"])).all()
    assert (new["upper"] - new["lower"]).round(5).nunique() == 3
    assert len(unsmooth.load_model(model).embed(EXAMPLES / "new-molecules.csv").columns) > 30
    page = (model / "report.html").read_text()
    assert command("report", model)[0] == 0
    assert (model / "report.html").read_text() == page


def test_after_kill_9_the_same_command_resumes_and_no_worker_is_left(tmp_path):
    words = [sys.executable, "-m", "unsmooth", "fit", EXAMPLES / "customers", "--target", "segment", "--out", tmp_path]

    def stopped(by, runs):
        with subprocess.Popen([*words, "--json"], stdout=subprocess.PIPE) as process:
            while len(list(tmp_path.glob("runs/*.json"))) < runs:
                assert process.poll() is None
                time.sleep(0.05)
            workers = psutil.Process(process.pid).children()
            process.send_signal(by)
            out = process.stdout.read()
        assert all(worker.status() == psutil.STATUS_ZOMBIE for worker in psutil.wait_procs(workers, 3)[1])
        return out

    stopped(signal.SIGKILL, 2)
    assert unsmooth.load_model(tmp_path).predict(EXAMPLES / "customers")["prediction"].notna().all()
    found = json.loads(stopped(signal.SIGINT, 6))
    assert 1 <= found["reused"] < found["trials"]
    assert found["status"] == "interrupted"


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"budget": "2s"}, r"too small.*--budget \d+s would be enough"),
        ({"budget": "soon"}, "such as 90s"),
        ({"split": "90/5/5"}, r"6 nodes to validate on.*About 220 labelled nodes.*--split 80/10/10"),
        ({"metric": "rmse"}, "does not fit"),
        ({"seed": -1}, "seed must be"),
        ({"depth": 4}, "depth"),
    ],
)
def test_bad_input_is_refused_before_any_run(keywords, words, inline):
    with pytest.raises(InputError, match=words):
        fit(**keywords)
    assert not inline.seen


def test_a_folder_in_use_is_refused(inline, tmp_path):
    with Folder(tmp_path).lock(), pytest.raises(InputError, match="Another command"):
        fit(out=tmp_path)


def test_a_baseline_that_does_not_fit_in_memory_is_shown_without_a_score(inline, monkeypatch, tmp_path):
    monkeypatch.setattr(Estimate, "bytes", lambda self, recompute: 1e15 if self.settings.backbone.rowwise else 0)
    with pytest.warns(InputWarning, match="propagated features” cannot run.*needs about"):
        result = fit(out=tmp_path)
    assert [baseline["status"] for baseline in result.baselines] == ["failed", "done", "done", "done"]
    assert "has no score" in (tmp_path / "report.html").read_text()
