"""Depth and size on one machine. Linux only.

python benchmarks/scale.py [deep] [large] [partitions] [start]

Each measurement runs in a fresh process, and its peak memory is that of the whole process. Rows that are not
measured again stay in the results file.
"""

import os
import subprocess
import sys
import tempfile
import time

import numpy as np
from harness import in_new_process, resident_mb, update

import unsmooth
from unsmooth.data.dataset import Dataset
from unsmooth.data.edges import Edges
from unsmooth.tasks.task import Task
from unsmooth.training.process import tune

EVERY_KERNEL = """
import unsmooth
unsmooth.train("digits", method="dsgnn+tgcl", backbone="gat", epochs=1, progress=False)
unsmooth.train("enzymes", epochs=1, progress=False)
"""


def generated(nodes):
    """Ten classes, 16 noisy features, and ten edges a node, of which most stay within a class."""
    random = np.random.default_rng(0)
    source, y = random.integers(nodes, size=10 * nodes), np.arange(nodes) % 10
    target = random.integers(nodes // 10, size=len(source)) * 10
    target += np.where(random.random(len(source)) < 0.7, source % 10, random.integers(10, size=len(source)))
    return Dataset(
        name="generated",
        task=Task.of(
            level="node", kind="classification", targets=("y",), classes=tuple("0123456789"), metric="accuracy"
        ),
        x=(np.eye(10, 16)[y] + random.normal(size=(nodes, 16))).astype(np.float32),
        edges=Edges(index=np.stack([source, target]), num_nodes=nodes),
        y=y[:, None].astype(float),
    )


def trained(case, source, threads, method, overrides):
    tune(threads)
    data = generated(source) if isinstance(source, int) else unsmooth.load(source)
    result = unsmooth.train(data, method=method, settings=overrides)
    return {
        "case": case,
        "threads": threads,
        "seconds": round(result.seconds_per_epoch, 2),
        "epochs": result.epochs,
        "peak_mb": round(resident_mb("VmHWM")),
        "recomputed": any("recomputed" in note for note in result.notes),
        "test": round(result.test, 4),
    }


def deep():
    yield in_new_process(trained, "gcnii, 1,024 layers, Cora", "cora", 1, "gcnii", {"depth": 1024, "epochs": 500})


def large():
    subprocess.run([sys.executable, "-c", EVERY_KERNEL], check=True)  # Or compiling would count as the first epoch.
    for nodes in (100_000, 1_000_000):
        overrides = {"depth": 32, "width": 64, "epochs": 2, "recompute": True if nodes < 1e6 else "auto"}
        yield in_new_process(trained, f"{nodes:,} nodes", nodes, 2, "dsgnn+tgcl+residual", overrides)


def partitions():
    for case, parts in (("Physics, full batch", 0), ("Physics, 32 partitions", 32)):
        yield in_new_process(trained, case, "physics", 1, "dsgnn", {"depth": 4, "partitions": parts})


def start():
    def seconds(*words, **environment):
        began = time.perf_counter()
        subprocess.run([sys.executable, *words], env=os.environ | environment, check=True, capture_output=True)
        return time.perf_counter() - began

    with tempfile.TemporaryDirectory() as cache:
        cold, warm = (seconds("-c", EVERY_KERNEL, UNSMOOTH_CACHE=cache) for _ in range(2))
    yield {"case": "compiling every kernel", "threads": 2, "seconds": round(cold - warm, 1)}
    yield {"case": "--help", "seconds": round(sorted(seconds("-m", "unsmooth", "--help") for _ in range(5))[2], 2)}


if __name__ == "__main__":
    for name in sys.argv[1:] or ("deep", "large", "partitions", "start"):
        for row in globals()[name]():
            print(row, flush=True)
            update("scale.csv", [row], ["case"])
