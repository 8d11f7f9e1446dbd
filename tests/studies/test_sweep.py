import os
import signal
import subprocess
import sys
from dataclasses import replace

import psutil
import pytest

import unsmooth
from unsmooth.errors import InputError
from unsmooth.models.run import describe
from unsmooth.studies.pool import Pool
from unsmooth.studies.sweep_grid import grid

# It has no main guard. Its worker hangs in the run that begins with HANG_AFTER records stored.
SCRIPT = """
import glob, os, time
import torch, unsmooth

class Layer(torch.nn.Linear):
    def forward(self, x, edge_index):
        return super().forward(x)

def hang(parent=os.getpid()):
    if os.getpid() != parent and len(glob.glob("out/runs/*.json")) == int(os.environ.get("HANG_AFTER", -1)):
        print("hanging")
        time.sleep(600)

backbone = lambda inputs, outputs: hang() or Layer(inputs, outputs)
try:
    result = unsmooth.sweep(
        "digits", methods="plain", depths=2, seeds=3, epochs=2, backbone=backbone, workers=1, out="out", progress=False
    )
    print(result.reused, *result.table.status)
except KeyboardInterrupt:
    print("stopped")
"""


@pytest.fixture(scope="module")
def digits():
    return unsmooth.load("digits")


def test_the_grid_has_each_combination_once(digits):
    jobs = grid([digits], ["tgcl+residual", "plain", "residual+tgcl"], ["gcn"], ["8", 2, 8], [5, 1], {}, layers=True)
    assert [(job.learner.method, job.learner.depth, job.seed, job.layers) for job in jobs] == [
        (method, depth, seed, (depth, seed) == (8, 5))
        for method in ("tgcl+residual", "plain")
        for depth in (8, 2)
        for seed in (5, 1)
    ]


def test_a_setting_applies_to_the_methods_that_have_it(digits):
    jobs = grid([digits], ["plain", "tgcl"], ["gcn"], [2], [0], {"TGCL.alpha": 0.25, "lr": 0.5})
    assert [(job.learner.flat()["lr"], job.learner.flat().get("tgcl.alpha")) for job in jobs] == [
        (0.5, None),
        (0.5, 0.25),
    ]


def test_a_list_of_values_multiplies_the_runs_of_the_methods_that_have_the_setting(digits):
    jobs = grid([digits], ["plain", "tgcl"], ["gcn"], [2], [0], {"tgcl.alpha": "0.25, 2", "lr": [0.5, 0.1]})
    found = [(job.learner.flat().get("tgcl.alpha"), job.learner.flat()["lr"]) for job in jobs]
    assert found == [(None, 0.5), (None, 0.1), (0.25, 0.5), (0.25, 0.1), (2, 0.5), (2, 0.1)]


def test_the_best_settings_are_those_of_validation_and_not_of_the_test(digits, monkeypatch):
    def scored(self, jobs, folder):
        runs = [describe(job.data, job.learner, job.seed) for job in jobs]
        return [replace(run, val=run.settings["lr"] + run.seed / 10, test=1 - run.settings["lr"]) for run in runs], 0

    monkeypatch.setattr(Pool, "run", scored)
    result = unsmooth.sweep(digits, methods="plain", depths=2, seeds=2, lr=[0.1, 0.5, 0.2])
    assert result.table.lr.tolist() == [0.1, 0.1, 0.5, 0.5, 0.2, 0.2]
    assert result.best[["lr", "val", "test"]].to_numpy().tolist() == [[0.5, pytest.approx(0.55), 0.5]]


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"methods": "plain,dsgn"}, "Did you mean 'dsgnn'"),
        ({"methods": " , "}, "--methods is empty"),
        ({"method": "plain"}, "takes methods, not method"),
        ({"depths": "2,0"}, "depth must be a whole number from 1"),
        ({"depths": [2.5]}, "depth must be a whole number"),
        ({"settings": {"depth": 4}}, "depths from --depths"),
        ({"seeds": 0}, "--seeds is how many"),
        ({"seeds": [0, -1]}, "The seed must be"),
        ({"backbone": "gcn,gta"}, "Unknown backbone 'gta'"),
        ({"split": "scaffold"}, "needs molecules"),
        ({"split": "5000-fold"}, "5000"),
        ({"missing": "rows:0.5,rows:2"}, "share from 0 to 1"),
        ({"methods": "plain,dsgnn", "settings": {"tgcl.alpha": 1}}, "tgcl.alpha is a setting of tgcl"),
        ({"lr": []}, "--lr is empty"),
        ({"lr": [0.1, -1]}, "lr must be"),
        ({"callbacks": [print]}, "callbacks= is for train"),
        ({"layers": "convs"}, "a model= of your own"),
        ({"workers": 0}, "--workers must be"),
        ({"workers": 2, "cluster": "tcp://127.0.0.1:0"}, "not both"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(digits, tmp_path, keywords, message):
    with pytest.raises(InputError, match=message):
        unsmooth.sweep(digits, out=tmp_path / "out", **keywords)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("name", ["report.html", "study.json", "runs"])
def test_a_foreign_file_is_refused_and_kept(digits, tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match=name):
        unsmooth.sweep(digits, out=tmp_path)
    assert (tmp_path / name).read_text() == "mine"


def test_two_workers_give_the_scores_of_one_and_write_nothing(digits, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    one, two = (
        unsmooth.sweep(digits, methods="plain", depths=[2, 3], seeds=[7, 3], epochs=20, workers=n) for n in (1, 2)
    )
    assert [(run.test, run.history) for run in one.runs] == [(run.test, run.history) for run in two.runs]
    assert two.table[["depth", "seed"]].to_numpy().tolist() == [[2, 7], [2, 3], [3, 7], [3, 3]]
    assert two.table.test.min() > 0.7
    assert (two.reused, two.report, list(tmp_path.iterdir())) == (0, None, [])


def test_a_script_survives_a_kill_and_ctrl_c_and_repeats_no_finished_run(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    command, pipe, stored = [sys.executable, "script.py"], subprocess.PIPE, {}
    for stop, printed in ((signal.SIGKILL, ""), (signal.SIGINT, "stopped\n")):
        env = os.environ | {"HANG_AFTER": str(len(stored) + 1)}
        with subprocess.Popen(
            command, cwd=tmp_path, env=env, stdout=pipe, stderr=pipe, text=True, process_group=0
        ) as p:
            assert "hanging\n" in iter(p.stderr.readline, "")
            (worker,) = psutil.Process(p.pid).children()
            (os.kill if stop == signal.SIGKILL else os.killpg)(p.pid, stop)
            assert p.communicate(timeout=120) == (printed, "")  # The worker holds these pipes for as long as it lives.
        assert stop == signal.SIGKILL or not worker.is_running()
        now = {file: file.read_bytes() for file in (tmp_path / "out" / "runs").glob("*.json")}
        assert len(now) == len(stored) + 1
        assert now.items() > stored.items()
        stored = now
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout == "2 done done done\n", done.stderr
