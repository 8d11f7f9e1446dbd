"""What the benchmarks share: a fresh process for each measurement, its time and peak memory, and the results file."""

import csv
import ctypes
import multiprocessing
import platform
import re
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import torch

RESULTS = Path(__file__).parent / "results"


def in_new_process(function, *args):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *args).result()


def median_seconds(step, least_seconds, least_steps=3, warm_up=1):
    seconds = []
    while len(seconds) < least_steps + warm_up or sum(seconds[warm_up:]) < least_seconds:
        start = time.perf_counter()
        step()
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds[warm_up:])


def resident_mb(field="VmRSS"):
    """Linux only. `VmHWM` is the peak."""
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e6


def watch_memory(device="cpu"):
    """A function that gives the peak megabytes added since this call."""
    if device != "cpu":
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        return lambda: (torch.cuda.max_memory_allocated() - before) / 1e6
    ctypes.CDLL(None).malloc_trim(0)  # Or memory that loading has freed would be used again, and go uncounted.
    Path("/proc/self/clear_refs").write_text("5")
    before = resident_mb()
    return lambda: resident_mb("VmHWM") - before


def hardware(device="cpu"):
    if device != "cpu":
        return torch.cuda.get_device_name()
    name = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{name[1] if name else platform.machine()} ({torch.backends.cpu.get_cpu_capability()})"


def write(name, rows, folder=RESULTS):
    with (Path(folder) / name).open("w", newline="", encoding="utf-8") as stream:
        writer = csv.DictWriter(stream, list({column: None for row in rows for column in row}), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


def read(name):
    if not (RESULTS / name).exists():
        return []
    with (RESULTS / name).open(newline="", encoding="utf-8") as stream:
        return list(csv.DictReader(stream))


def update(name, rows, key):
    """Replace the rows that agree with these in the `key` columns, and keep the others."""
    write(name, list({tuple(str(row[column]) for column in key): row for row in [*read(name), *rows]}.values()))


def still_to_measure(name, column, every, chosen, resume):
    """The chosen values of `column`, or else every one. With `resume`, those that the results file has are left out.

    A run of every one starts the file afresh, so that it never mixes old rows with new ones.
    """
    if unknown := set(chosen) - set(every):
        raise SystemExit(f"There is no {column} called {min(unknown)}. Choose from {', '.join(every)}.")
    if not (chosen or resume):
        (RESULTS / name).unlink(missing_ok=True)
    done = {row.get(column) for row in read(name)} if resume else set()
    return [value for value in chosen or every if value not in done]
