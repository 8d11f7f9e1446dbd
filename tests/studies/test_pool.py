import errno
import os
import threading
import time
from dataclasses import replace

import numpy as np
import psutil
import pytest
import torch

from unsmooth import memory
from unsmooth.data.dataset import Dataset
from unsmooth.data.edges import Edges
from unsmooth.errors import InputError, InputWarning
from unsmooth.folder import Folder
from unsmooth.models.registry import resolve
from unsmooth.models.run import CPU, Result, describe
from unsmooth.records import read_run, write_run
from unsmooth.studies import job as job_module
from unsmooth.studies import pool as pool_module
from unsmooth.studies.executors import local, worker
from unsmooth.studies.job import Job
from unsmooth.studies.pool import Pool
from unsmooth.tasks.task import Task
from unsmooth.training.cost import Estimate


def ring(name="ring", noise=0):
    nodes = np.arange(40)
    y = (nodes // 20).astype(float)[:, None]
    edges = np.stack([nodes, np.roll(nodes, 1)])
    return Dataset(
        name=name,
        task=Task.of(level="node", kind="classification", targets=("half",), classes=("a", "b"), metric="accuracy"),
        x=(np.random.default_rng(noise).normal(size=(40, 4)) + y).astype(np.float32),
        edges=Edges(index=edges, num_nodes=edges.max() + 1),
        y=y,
    )


RING = ring()


def job(seed=0, data=RING, backbone="gcn", **overrides):
    return Job(data, resolve(data, "plain", backbone, {"epochs": 3, "width": 8} | overrides), seed)


def backbone_that(act):
    """A linear layer, whose factory calls `act` in a worker."""
    parent = os.getpid()

    class Layer(torch.nn.Linear):
        def forward(self, x, edge_index):
            return super().forward(x)

    def factory(inputs, outputs):
        if os.getpid() != parent:
            act()
        return Layer(inputs, outputs)

    return factory


def run_jobs(jobs, folder, workers=None):
    with Pool(workers=workers) as pool:
        return pool.run(jobs, folder)


@pytest.fixture(scope="module")
def pool():
    with Pool(workers=1) as pool:
        yield pool


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)


def test_records_come_in_order_and_are_reused(pool, folder):
    jobs = [job(1, depth=2), job(0, depth=5), job(0, ring("other", 1)), job(1, depth=2)]
    runs, reused = pool.run(jobs, folder)
    assert [(run.data, run.seed, run.depth) for run in runs] == [(j.data.name, j.seed, j.learner.depth) for j in jobs]
    assert reused == 0
    assert runs[0] == runs[3]  # Timings too, so it ran once.
    assert sorted(file.stem for file in (folder.path / "runs").iterdir()) == sorted({j.key() for j in jobs})
    assert pool.run(jobs, folder) == (runs, 4)


def test_only_the_same_content_and_settings_are_reused(pool, folder):
    pool.run([job()], folder)
    changed = [job(data=ring(noise=2)), job(lr=0.02), job(data=replace(RING, missing="rows:0.5"))]
    assert pool.run([*changed, replace(job(), test=False)], folder)[1] == 0
    (renamed,), reused = pool.run([job(data=ring("renamed"))], folder)
    assert (reused, renamed.data, read_run(folder, renamed.key).data) == (1, "renamed", "renamed")


@pytest.mark.parametrize(("status", "reused"), [("diverged", 1), ("failed", 0), ("interrupted", 0)])
def test_which_statuses_are_reused(pool, folder, status, reused):
    write_run(folder, replace(describe(RING, job().learner, 0), status=status))
    (run,), count = pool.run([job()], folder)
    assert (count, run.status) == (reused, status if reused else "done")


def test_an_interrupted_run_gives_no_record(monkeypatch):
    stopped = Result(**describe(RING, job().learner, 0).stored() | {"status": "interrupted", "test": 0.5})
    monkeypatch.setattr(job_module, "run", lambda *_: stopped)
    with pytest.raises(KeyboardInterrupt):
        job().perform(CPU)


def test_layers_are_added_only_when_wanted(pool, folder):
    plain = job(depth=16, data=replace(RING, missing="rows:0.5"))
    (before,), _ = pool.run([plain], folder)
    (_, after), reused = pool.run([replace(plain, layers=True), plain], folder)
    assert (reused, after.key, after.history) == (0, before.key, before.history)
    assert [row["layer"] for row in after.details["layers"]] == list(range(1, 17))
    assert after.details["layers"][0]["row_diff"] > after.details["layers"][14]["row_diff"] > 0
    assert list(after.details["tsne"]["layers"]) == ["1", "5", "10", "15", "16"]
    assert pool.run([plain, replace(plain, layers=True)], folder) == ([after, after], 2)


def test_a_diverged_or_broken_run_does_not_stop_the_others(pool, folder):
    jobs = [job(lr=1e30, optimizer="sgd"), job(backbone=backbone_that(lambda: 1 / 0)), job()]
    runs, _ = pool.run(jobs, folder)
    assert [run.status for run in runs] == ["diverged", "failed", "done"]
    assert runs[1].notes[0].startswith("ZeroDivisionError in <lambda>")
    assert pool.run(jobs, folder)[1] == 2


def test_what_workers_print_is_shown_once(pool, capsys):
    talker = backbone_that(lambda: print("Building a layer."))
    pool.run([job(seed, backbone=talker) for seed in range(2)], None)
    assert capsys.readouterr() == ("", "Building a layer.\n")


def test_data_reaches_a_worker_once(pool, monkeypatch):
    sent, send, data = [], worker._send, ring(noise=3)
    monkeypatch.setattr(worker, "_send", lambda pipe, message: (sent.append(message[1]), send(pipe, message)))
    for seed in range(3):
        pool.run([job(seed, data)], None)
    assert sent == [data, None, None]


def test_a_full_disk_gives_one_warning_and_loses_nothing(pool, folder, monkeypatch):
    refusals = iter(range(2))

    def full_at_first(folder, run):
        if next(refusals, None) is not None:
            raise OSError(errno.ENOSPC, "No space left on device")
        write_run(folder, run)

    monkeypatch.setattr(pool_module, "write_run", full_at_first)
    with pytest.warns(InputWarning, match="No space left on device") as warnings:
        runs, _ = pool.run([job(seed) for seed in range(3)], folder)
    assert len(warnings) == 1
    assert [read_run(folder, run.key) for run in runs] == runs


def test_a_run_is_repeated_when_its_worker_dies_and_fails_in_the_end(pool, folder, monkeypatch):
    monkeypatch.setattr(worker, "ATTEMPTS", 2)
    died = folder.path / "died"
    once = backbone_that(lambda: died.exists() or (died.touch(), os._exit(3)))
    always = backbone_that(lambda: os._exit(4))
    (lost, survivor), _ = pool.run([job(backbone=always, depth=9), job(backbone=once)], folder)
    assert (lost.status, survivor.status, died.exists()) == ("failed", "done", True)
    assert "died 2 times, last with status 4" in lost.notes[0]


def test_bad_input_in_a_worker_is_raised_and_leaves_no_process(pool):
    def refuse():
        raise InputError("Not like this.")

    with pytest.raises(InputError, match="Not like this"):
        pool.run([job(backbone=backbone_that(refuse))], None)
    assert not any("executors.worker" in " ".join(child.cmdline()) for child in psutil.Process().children())


def test_a_backbone_that_cannot_travel_is_refused():
    with pytest.raises(InputError, match="custom:factory cannot be sent to a worker"):
        worker.serialize_job(job(backbone=backbone_that(threading.Lock().locked)))


@pytest.fixture
def started(monkeypatch):
    """In place of real workers: each job's depth as it starts, with the depths that are running then."""
    log, running = [], []

    def perform(self, job, device):
        running.append(job.learner.depth)
        log.append(tuple(running))
        time.sleep(0.02)
        running.remove(job.learner.depth)
        return describe(job.data, job.learner, job.seed)

    monkeypatch.setattr(worker.Worker, "perform", perform)
    return log


def test_the_longest_runs_start_first(started):
    run_jobs([job(depth=depth) for depth in (2, 32, 8)], None, workers=1)
    assert started == [(32,), (8,), (2,)]


def test_runs_share_the_memory_that_there_is(started, monkeypatch):
    monkeypatch.setattr(Estimate, "bytes", lambda self, recompute: self.depth * 10**8)
    monkeypatch.setattr(memory, "available", lambda device: 3 * local._IDLE_BYTES + 11 * 10**8)
    run_jobs([job(seed, depth=depth) for depth in (2, 8) for seed in range(3)], None, workers=3)
    assert len(started) == 6
    assert max(map(sum, started)) <= 10


def test_a_job_that_cannot_fit_is_refused_before_any_starts(started, monkeypatch):
    monkeypatch.setenv("UNSMOOTH_MEMORY", "50MB")
    with pytest.raises(InputError, match="width 4096 needs about"):
        run_jobs([job(epochs=10**9), job(width=4096)], None)
    assert started == []
