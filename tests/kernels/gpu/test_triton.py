"""The Triton kernels and their switch. Triton reads TRITON_INTERPRET on import, so each mode needs its own process."""

import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from samples import node_data

import unsmooth
from unsmooth.errors import InputError
from unsmooth.kernels import gpu
from unsmooth.models.registry import resolve
from unsmooth.studies.executors.worker import Worker
from unsmooth.studies.job import Job

HERE = Path(__file__).parent
KERNELS = "_aggregate", "_attend", "_edge_dot", "_mark", "_sources_backward", "_targets_backward", "_weigh"
needs_triton = pytest.mark.skipif(sys.platform != "linux", reason="Triton is for Linux only")


def python(*arguments, interpreted):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "TRITON_INTERPRET": str(int(interpreted))}
    done = subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@needs_triton
def test_the_kernels_agree_with_their_twins(device):
    """On the CPU they run in Triton's interpreter."""
    python("-m", "pytest", "-q", "-p", "no:cacheprovider", HERE / "on_a_device.py", interpreted=device.type == "cpu")


@needs_triton
def test_every_kernel_compiles_for_ampere_and_hopper_without_an_atomic_instruction():
    built = json.loads(python(HERE / "compile_for.py", "80", "90", interpreted=False))
    assert built == [[kernel, architecture, False] for kernel in KERNELS for architecture in (80, 90)]


def test_on_the_cpu_the_switch_changes_nothing_and_says_so_once(monkeypatch, capsys):
    def train():
        return unsmooth.train(node_data(), epochs=1, width=8, progress=False)

    monkeypatch.delenv(gpu.SWITCH, raising=False)
    assert not gpu.applies_to(torch.device("cuda"))
    without = train()
    gpu._say.cache_clear()
    capsys.readouterr()
    monkeypatch.setenv(gpu.SWITCH, "1")
    assert gpu.applies_to(torch.device("cuda"))
    for result in (train(), train()):
        assert (result.kernels, result.key, result.history) == ("fused", without.key, without.history)
    (message,) = capsys.readouterr().err.splitlines()
    assert "--device cuda" in message
    monkeypatch.setenv(gpu.SWITCH, "triton")
    with pytest.raises(InputError, match="UNSMOOTH_TRITON must be 1 or 0"):
        train()


def test_a_job_takes_the_switch_to_a_worker_that_did_not_inherit_it(monkeypatch):
    class Question(Job):
        def perform(self, device):
            return gpu.is_requested()

    monkeypatch.setenv(gpu.SWITCH, "1")
    job = Question(data := node_data(), resolve(data, "plain", "gcn"), 0)
    monkeypatch.delenv(gpu.SWITCH)
    monkeypatch.setenv("TRITON_INTERPRET", "1")  # So the worker's CPU counts as a device for the kernels.
    worker = Worker(print)
    try:
        answers = [worker.perform(asked, torch.device("cpu")) for asked in (job, replace(job, triton=False))]
    finally:
        worker.close()
    assert answers == [True, False]
