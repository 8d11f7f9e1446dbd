import os
import subprocess
import sys
from types import SimpleNamespace

import psutil
import pytest
import torch

from unsmooth import machine, memory
from unsmooth.api.arguments import device_of_workers
from unsmooth.errors import InputError
from unsmooth.training.process import within_cpu_quota

VERSION_2 = {
    "self": "0::/slurm/job_7/step_0\n",
    "slurm/job_7/step_0/memory.max": "max\n",
    "slurm/job_7/step_0/memory.stat": "anon 1000\nfile 5\n",
    "slurm/job_7/step_0/cpu.max": "max 100000\n",
    "slurm/job_7/memory.max": "9000\n",
    "slurm/job_7/memory.stat": "anon 2000\nfile 6000\n",
    "slurm/job_7/cpu.max": "250000 100000\n",
}
VERSION_1 = {
    "self": "4:cpu,cpuacct:/job_7\n3:memory:/job_7/step_0\n1:name=systemd:/\n",
    "memory/memory.limit_in_bytes": "9223372036854771712\n",
    "memory/memory.stat": "total_rss 500000\n",
    "memory/job_7/memory.limit_in_bytes": "9000\n",
    "memory/job_7/memory.stat": "rss 0\ntotal_rss 2000\n",
    "cpu,cpuacct/cpu.cfs_quota_us": "-1\n",
    "cpu,cpuacct/cpu.cfs_period_us": "100000\n",
    "cpu,cpuacct/job_7/cpu.cfs_quota_us": "300000\n",
    "cpu,cpuacct/job_7/cpu.cfs_period_us": "100000\n",
}
# Inside a container, the path is the host's, and the container's own group is mounted as the root.
CONTAINER = {"self": "0::/docker/ab\n", "memory.max": "7000", "memory.stat": "anon 0", "cpu.max": "300000 100000"}


@pytest.fixture
def control_groups(tmp_path, monkeypatch):
    def lay_out(files):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(content)

    monkeypatch.setattr(machine, "CGROUPS", tmp_path)
    monkeypatch.setattr(machine, "MEMBERSHIP", tmp_path / "self")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    return lay_out


@pytest.mark.parametrize("files", [VERSION_2, VERSION_1, CONTAINER])
def test_the_limits_of_a_control_group_or_of_one_above_it_count(files, control_groups):
    control_groups(files)
    assert (memory.available(), machine.cpu_count()) == (7000, 3)


def test_the_memory_of_a_slurm_job_counts_without_a_control_group(control_groups, monkeypatch):
    used = psutil.Process().memory_info().rss >> 20
    monkeypatch.setenv("SLURM_MEM_PER_CPU", str(used // 2 + 50))
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "2")
    assert memory.available() == pytest.approx(100 * 2**20, rel=0.1)
    assert machine.cpu_count() == 64


def test_training_takes_no_more_threads_than_the_quota_and_gives_them_back(control_groups):
    control_groups({"self": "0::/\n", "cpu.max": "50000 100000"})
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    with within_cpu_quota():
        inside = torch.get_num_threads()
    after = torch.get_num_threads()
    torch.set_num_threads(before)
    assert (inside, after) == (1, 2)


def test_the_parent_of_workers_asks_a_child_about_the_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: False)
    monkeypatch.setattr(torch.cuda, "_lazy_init", lambda: pytest.fail("The parent opened a CUDA context."))
    monkeypatch.setattr(subprocess, "run", lambda *_, **__: SimpleNamespace(returncode=0, stdout="123\n"))
    assert memory.available(device_of_workers("cuda:70", None)) == 123


def test_a_gpu_that_is_not_there_is_refused_with_the_cause():
    with pytest.raises(InputError, match=r"'cuda:99' cannot be used \(\w+Error"):
        device_of_workers("cuda:99", None)


def test_methods_print_on_a_console_without_greek_letters():
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    printed = subprocess.run([sys.executable, "-m", "unsmooth", "methods"], capture_output=True, env=environment)
    assert printed.returncode == 0, printed.stderr
    assert b"tgcl.alpha" in printed.stdout
