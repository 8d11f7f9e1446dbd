import itertools
from pathlib import Path

import numpy as np
import pytest

from unsmooth.folder import Folder
from unsmooth.records import Run, Study, read_study
from unsmooth.report.page import write_report

AWKWARD = ["<script>alert(1)</script>", "$x$", "=1+1", "神经网络与深度学习", "a_b & 100%\x07", "Wide name " * 12]


def make_run(**fields):
    usual = {"data": "cora", "task": "node-classification", "split": "public", "method": "plain", "backbone": "gcn"}
    return Run(**{"key": "k", **usual, "depth": 2, "seed": 0, "metric": "accuracy", **fields})


def layer_rows(depth, decay):
    return [
        {
            "layer": layer,
            "row_diff": 3 * decay**layer,
            "col_diff": 0.1 * decay ** (layer / 4),
            "mad": 0.6 * decay ** (layer / 2),
            "mad_gap": None,
            "effective_rank": 1 + 30 * decay**layer,
            "dead_units": 0.4 * (layer - 1) / depth,
            "gradient_norm": 0.1 * decay ** (depth - layer) if layer > 1 else None,
        }
        for layer in range(1, depth + 1)
    ]


def tsne(classes, layers, blur, points=200):
    rng = np.random.default_rng(0)
    labels = rng.integers(len(classes), size=points)
    centres = 10 * rng.normal(size=(len(classes), 2))
    maps = {str(layer): centres[labels] + (1 + blur * layer) * rng.normal(size=(points, 2)) for layer in layers}
    return {
        "classes": classes,
        "labels": [None, *labels[1:].tolist()],
        "layers": {layer: xy.tolist() for layer, xy in maps.items()},
    }


def make_sweep(methods, depths, backbones=("gcn",), missing=(None,), data="cora", classes=None):
    """The first method loses most with depth, and its deepest run of seed 2 diverges."""
    rng, runs = np.random.default_rng(0), []
    for backbone, gaps, method, depth, seed in itertools.product(backbones, missing, methods, depths, range(3)):
        frailty = 0.5 / (1 + 6 * methods.index(method))
        share = float(gaps.split(":")[1]) if gaps else 0
        test = 0.8 + 0.01 * methods.index(method) - frailty * depth / max(depths) - 0.2 * share + rng.normal(0, 0.01)
        fields = {"val": test + 0.01, "test": test, "train": 0.99, "seconds_per_epoch": 0.002 * depth * (2 - frailty)}
        if (method, depth, seed) == (methods[0], max(depths), 2):
            fields = {"status": "diverged", "notes": ["The loss was not finite at epoch 12."]}
        if classes and (backbone, gaps, depth, seed) == (backbones[0], missing[0], max(depths), 0):
            maps = tsne(classes, [1, depth // 2, depth], frailty)
            fields["details"] = {"layers": layer_rows(depth, 1 - frailty / 2), "tsne": maps}
        place = {"data": data, "backbone": backbone, "missing": gaps, "method": method, "depth": depth, "seed": seed}
        settings = {"lr": 0.01, "width": 64} | ({"tgcl.alpha": 1.0} if "tgcl" in method else {})
        runs.append(make_run(key=f"run{len(runs)}", settings=settings, **place, **fields))
    return Study(kind="sweep", runs=runs)


def make_model(classes=(), targets=(), **fields):
    rng, epochs = np.random.default_rng(0), np.arange(1, 121)
    details = {}
    if classes:
        counts = rng.integers(3, size=(len(classes),) * 2) + 40 * np.eye(len(classes), dtype=int)
        counts[0, 1] = 9
        details["confusion"] = {"part": "test", "classes": list(classes), "counts": counts.tolist()}
    if targets:
        measured = rng.normal(-3, 2, 100)
        points = {"measured": measured.tolist(), "predicted": (0.9 * measured + rng.normal(0, 0.6, 100)).tolist()}
        details["scatter"] = {"part": "test", "targets": dict.fromkeys(targets, points)}
    history = {
        "train_loss": (2 * np.exp(-epochs / 30)).tolist(),
        "val_loss": (0.7 + 1.3 * np.exp(-epochs / 20) + epochs / 900).tolist(),
        "val": (0.8 - 0.6 * np.exp(-epochs / 15)).tolist(),
    }
    usual = {"method": "dsgnn", "depth": 4, "train": 0.99, "val": 0.8, "test": 0.815, "epochs": 120, "best_epoch": 90}
    heads = {"heads": [0.7, 0.79, 0.78, 0.74], "prefixes": [0.7, 0.78, 0.81, 0.8]}
    return Study(kind="train", runs=[make_run(**{**usual, **heads, "history": history, "details": details, **fields})])


def make_diagnosis(depth=32):
    findings = {
        "data": "cora",
        "method": "plain",
        "backbone": "gcn",
        "depth": depth,
        "metric": "accuracy",
        "causes": ["untrainable"],
        "summary": "The deep model fails because it does not train.",
        "evidence": [{"cause": "untrainable", "sentence": "It fits only 31 % of its training labels.", "train": 0.31}],
        "controls": [
            {"name": "deep", "description": "The model as given.", "train": 0.31, "val": 0.29},
            {"name": "shallow", "description": "The same model at depth 2.", "train": 1.0, "val": 0.8},
            {"name": "deep without edges", "description": "The same depth, no edges.", "train": None, "val": None},
            {"name": "weightless", "description": "The same hops without weights.", "train": None, "val": 0.78},
        ],
        "hops": [{"hops": k, "val": v} for k, v in [(0, 0.55), (1, 0.74), (2, 0.79), (4, 0.8), (8, 0.8), (32, 0.78)]],
        "advice": {
            "sentence": "Add deep supervision.",
            "command": "unsmooth train cora --method dsgnn --depth 32",
            "method": "dsgnn",
            "depth": 32,
        },
        "layers": layer_rows(depth, 0.7),
    }
    deep = make_run(depth=depth, train=0.31, val=0.29, details={"tsne": tsne(list("abc"), [1, 8, depth], 0.4)})
    return Study(kind="diagnose", runs=[deep, make_run(train=1.0, val=0.8)], findings=findings)


STUDIES = {
    "sweep": lambda: make_sweep(["plain", "dsgnn", "tgcl+residual"], [2, 4, 8, 16, 32], classes=list("abcdefg")),
    "grid": lambda: make_sweep(["plain", "tgcl"], [2, 10], ["gcn", "gat"], [None, "cells:0.5"]),
    "crowded": lambda: make_sweep(
        [f"method{i}" for i in range(13)] + AWKWARD[::5], [2**i for i in range(1, 11)], data="".join(AWKWARD)
    ),
    "one-depth": lambda: make_sweep(["plain", *AWKWARD[::5]], [8], classes=AWKWARD),
    "classifier": lambda: make_model(AWKWARD),
    "many-classes": lambda: make_model([f"class {i}" for i in range(40)], history={}, heads=[], prefixes=[]),
    "regressor": lambda: make_model(
        targets=AWKWARD + list("uvwxyz"), metric="rmse", test=None, history={}, heads=[], prefixes=[]
    ),
    "diagnosis": make_diagnosis,
    "search": lambda: read_study(Folder(Path(__file__).parents[1] / "fixtures" / "format-1" / "fit")),
}


@pytest.fixture
def run():
    """Make a run from the fields that matter to a test."""
    return make_run


@pytest.fixture(scope="session")
def studies():
    return {name: make() for name, make in STUDIES.items()}


@pytest.fixture(scope="session")
def reports(studies, tmp_path_factory):
    """The folder of each study's report, drawn once."""
    return {name: write_report(study, Folder(tmp_path_factory.mktemp(name))).parent for name, study in studies.items()}
