"""Depth and size on one machine. Linux only.

python benchmarks/scale.py [deep] [large] [partitions] [start] [predict]

Each measurement runs in a fresh process, and its peak memory is that of the whole process. Rows that are not
measured again stay in the results file.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from harness import hardware, in_new_process, resident_mb, update

import unsmooth
from unsmooth.data.dataset import Dataset
from unsmooth.data.edges import Edges
from unsmooth.tasks.task import Task
from unsmooth.training.process import tune

ENSEMBLE = Path(__file__).parents[1] / "tests" / "fixtures" / "format-2" / "molecules"
EVERY_KERNEL = """
import unsmooth
unsmooth.train("digits", method="dsgnn+tgcl", backbone="gat", epochs=1, progress=False)
unsmooth.train("digits", method="gcnii", depth=2, epochs=1, progress=False)
unsmooth.train("enzymes", method="batchnorm+residual", epochs=1, progress=False)
"""


def generated(nodes):
    """Communities of 1,000 nodes with shuffled ids, each in one of ten classes, and 16 noisy features.

    There are ten edges a node. Four in five stay within a community, and the others lead anywhere.
    """
    random = np.random.default_rng(0)
    source, ids = random.integers(nodes, size=10 * nodes), random.permutation(nodes)
    inside = source // 1000 * 1000 + random.integers(1000, size=len(source))
    target = np.where(random.random(len(source)) < 0.8, inside, random.integers(nodes, size=len(source)))
    y = np.argsort(ids) // 1000 % 10
    return Dataset(
        name="generated",
        task=Task.of(
            level="node", kind="classification", targets=("y",), classes=tuple("0123456789"), metric="accuracy"
        ),
        x=(np.eye(10, 16)[y] + random.normal(size=(nodes, 16))).astype(np.float32),
        edges=Edges(index=ids[np.stack([source, target])], num_nodes=nodes),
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


def seconds(*words, **environment):
    began = time.perf_counter()
    subprocess.run([sys.executable, *words], env=os.environ | environment, check=True, capture_output=True)
    return time.perf_counter() - began


def start():
    with tempfile.TemporaryDirectory() as cache:
        cold, warm = (seconds("-c", EVERY_KERNEL, UNSMOOTH_CACHE=cache) for _ in range(2))
    yield {"case": "compiling every kernel", "threads": 2, "seconds": round(cold - warm, 1)}
    yield {"case": "--help", "seconds": round(sorted(seconds("-m", "unsmooth", "--help") for _ in range(5))[2], 2)}


def predict():
    """The whole process, warm, for an ensemble of a network, trees and a kernel machine."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "one.csv").write_text("smiles\nCC(=O)Oc1ccccc1C(=O)O\n")
        command = "-m", "unsmooth", "predict", ENSEMBLE, Path(folder, "one.csv"), "--out", Path(folder, "out.csv")
        turns = [(seconds(*command), seconds("-c", "import torch")) for _ in range(6)]
    for case, median in zip(("predict of one molecule", "import torch"), np.median(turns[1:], 0), strict=True):
        yield {"case": case, "seconds": round(median, 2)}


if __name__ == "__main__":
    for name in sys.argv[1:] or ("deep", "large", "partitions", "start", "predict"):
        for row in globals()[name]():
            print(row, flush=True)
            update("scale.csv", [row | {"hardware": hardware()}], ["case"])
