"""Depth and size on one machine. Linux only.

python benchmarks/scale.py [--resume] [CASE ...]

Each measurement runs in a fresh process, and its peak memory is that of the whole process. Each row is written at
once. A run of all cases starts the results file afresh, unless it has --resume.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from harness import hardware, in_new_process, resident_mb, still_to_measure, update

import unsmooth
from unsmooth.data.dataset import Dataset
from unsmooth.data.edges import Edges
from unsmooth.machine import cpu_count
from unsmooth.tasks.task import Task
from unsmooth.training.process import tune

ENSEMBLE = Path(__file__).parents[1] / "tests" / "fixtures" / "format-2" / "molecules"
THREE_MODELS = """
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


def trained(source, threads, method, overrides):
    tune(threads)
    data = generated(source) if isinstance(source, int) else unsmooth.load(source)
    result = unsmooth.train(data, method=method, settings=overrides)
    return {
        "threads": threads,
        "seconds": round(result.seconds_per_epoch, 3),
        "epochs": result.epochs,
        "peak_mb": round(resident_mb("VmHWM")),
        "recomputed": any("recomputed" in note for note in result.notes),
        "test": round(result.test, 4),
    }


def training(source, threads, method, **overrides):
    """A small graph compiles the same kernels first, or that would count as part of the first epoch.

    It is large enough for TGCL to sample its negatives.
    """
    in_new_process(trained, 5000, threads, method, overrides | {"depth": 4, "epochs": 1})
    return in_new_process(trained, source, threads, method, overrides)


def seconds(*words, **environment):
    """Python may keep its bytecode, as it has that of an installed package."""
    began, environment = time.perf_counter(), os.environ | {"PYTHONDONTWRITEBYTECODE": ""} | environment
    subprocess.run([sys.executable, *words], env=environment, check=True, capture_output=True)
    return time.perf_counter() - began


def compiling():
    with tempfile.TemporaryDirectory() as cache:
        cold, warm = (seconds("-c", THREE_MODELS, UNSMOOTH_CACHE=cache) for _ in range(2))
    return {"threads": cpu_count(), "seconds": round(cold - warm, 1)}


def warm_process(*words):
    return {"seconds": round(statistics.median([seconds(*words) for _ in range(6)][1:]), 2)}


def predict():
    """The model is an ensemble of a network, trees and a kernel machine."""
    with tempfile.TemporaryDirectory() as folder:
        one, out = Path(folder, "one.csv"), Path(folder, "out.csv")
        one.write_text("smiles\nCC(=O)Oc1ccccc1C(=O)O\n")
        return warm_process("-m", "unsmooth", "predict", ENSEMBLE, one, "--out", out)


LARGE = {"threads": 2, "method": "dsgnn+tgcl+residual", "depth": 32, "width": 64, "epochs": 2}
PHYSICS = {"source": "physics", "threads": 1, "method": "dsgnn", "depth": 4, "epochs": 100}
CASES = {
    "help": partial(warm_process, "-m", "unsmooth", "--help"),
    "torch": partial(warm_process, "-c", "import torch"),
    "predict": predict,
    "compiling": compiling,
    "deep": partial(training, "cora", 1, "gcnii", depth=1024, epochs=10),
    "physics": partial(training, **PHYSICS),
    "partitions": partial(training, **PHYSICS, partitions=32),
    "large": partial(training, 100_000, **LARGE, recompute=True),  # The larger graph has no choice but to recompute.
    "million": partial(training, 1_000_000, **LARGE),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help="Without any, all are run.")
    parser.add_argument("--resume", action="store_true", help="Skip the cases that the results file has.")
    arguments = parser.parse_args()
    for case in still_to_measure("scale.csv", "case", CASES, arguments.cases, arguments.resume):
        row = {"case": case, **CASES[case](), "hardware": hardware()}
        print(row, flush=True)
        update("scale.csv", [row], ["case"])
