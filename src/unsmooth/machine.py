"""The cores and the memory that this process may use, within the limits of its container or its batch job."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

CGROUPS, MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
# For versions 2 and 1: the file with the limit, and the entry of memory.stat that counts what cannot be reclaimed.
_MEMORY_FILES = {"memory.max": "anon", "memory.limit_in_bytes": "total_rss"}


def cpu_count() -> int:
    """The cores that this process may run on, or its CPU quota, rounded up, if that is less."""
    counts = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    for group in _control_groups("cpu"):
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            with suppress(OSError, ValueError):  # Without a quota, the file is absent or says `max`.
                quota, period = (int(word) for name in names for word in (group / name).read_text().split())
                if quota > 0:
                    counts.append(math.ceil(quota / period))
    return min(counts)


def free_memory() -> int:
    """The bytes of main memory that this process can still take."""
    limits = [psutil.virtual_memory().available]
    for group in _control_groups("memory"):
        for limit_file, used in _MEMORY_FILES.items():
            with suppress(OSError, ValueError, KeyError):  # Without a limit, the file is absent or says `max`.
                statistics = dict(line.split() for line in (group / "memory.stat").read_text().splitlines())
                limits.append(int((group / limit_file).read_text()) - int(statistics[used]))
    if megabytes := _slurm_megabytes():  # A site may enforce this by watching the job, and not by a control group.
        limits.append(megabytes * 2**20 - psutil.Process().memory_info().rss)
    return max(min(limits), 0)


def _control_groups(controller: str) -> Iterator[Path]:
    """This process's groups and all above them. Under SLURM or systemd, the limit is often on one that is above."""
    lines = MEMBERSHIP.read_text().splitlines() if MEMBERSHIP.exists() else []
    for _, controllers, path in (line.split(":", 2) for line in lines):
        if not controllers or controller in controllers.split(","):  # Version 2 lists no controllers.
            own = Path(path.lstrip("/"))
            yield from (CGROUPS / controllers / group for group in (own, *own.parents))


def _slurm_megabytes() -> int:
    names = "SLURM_MEM_PER_NODE", "SLURM_MEM_PER_CPU", "SLURM_CPUS_ON_NODE"
    per_node, per_cpu, cpus = (int(value) if (value := os.environ.get(name, "")).isdigit() else 0 for name in names)
    return per_node or per_cpu * cpus
