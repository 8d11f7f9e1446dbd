"""Diagnose graphs whose trouble is known by construction, and Cora.

python benchmarks/diagnosis.py [--resume]

Seed 0 of each case is a whole diagnosis. Further seeds stop at the verdict, on which the remedy has no bearing.
"""

import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch_geometric.data import Data

import unsmooth
from unsmooth.api.arguments import data_and_overrides
from unsmooth.studies.diagnosis.controls import train_controls
from unsmooth.studies.diagnosis.experiments import Experimenter
from unsmooth.studies.diagnosis.model_spec import ModelSpec
from unsmooth.studies.diagnosis.rules import judge
from unsmooth.training.process import CPU, tune

RESULTS = Path(__file__).parent / "results" / "diagnosis.csv"
WEAK, STRONG = 0.2, 1.0


def blocks(
    seed: int,
    within: float,
    across: float,
    strength: float,
    nodes: int = 900,
    features: int = 16,
    numeric: bool = False,
) -> Data:
    """Three blocks with these edge chances. Features are unit noise around class centres of spread `strength`."""
    rng = np.random.default_rng(seed)
    block = np.arange(nodes) % 3
    x = strength * rng.normal(size=(3, features))[block] + rng.normal(size=(nodes, features))
    linked = np.triu(rng.random((nodes, nodes)) < np.where(block[:, None] == block, within, across), 1)
    y = block + 0.2 * rng.normal(size=nodes) if numeric else block
    edges = np.stack((linked | linked.T).nonzero())
    return Data(x=torch.tensor(x, dtype=torch.float32), edge_index=torch.tensor(edges), y=torch.tensor(y))


@dataclass(frozen=True)
class Case:
    """`expected` must be among the causes, and none of `excluded`."""

    data: Callable[[int], Any]
    keywords: dict[str, Any] = field(default_factory=lambda: {"depth": 64})
    seeds: int = 1
    expected: str | None = None
    excluded: tuple[str, ...] = ()


dense = partial(blocks, within=0.12, across=0.04, strength=WEAK)
separate = partial(blocks, within=0.02, across=0.0, strength=WEAK)
random_edges = partial(blocks, within=0.01, across=0.01, strength=STRONG)
CASES = {
    "dense": Case(dense, seeds=5, expected="over-smoothing"),
    "separate": Case(separate, seeds=5, excluded=("over-smoothing", "inconclusive")),
    "random": Case(random_edges, seeds=5, expected="graph-unhelpful"),
    "cora": Case(lambda _: "cora", {"depth": 32}, expected="untrainable"),
    "cora-gcnii": Case(lambda _: "cora", {"depth": 32, "method": "gcnii"}, expected="none"),
    "dense-small": Case(partial(dense, within=0.3, across=0.1, nodes=300), {"depth": 16}, expected="over-smoothing"),
    "dense-gat": Case(
        partial(dense, nodes=600), {"depth": 24, "backbone": "gat", "width": 16}, expected="over-smoothing"
    ),
    "dense-sgc": Case(dense, {"depth": 16, "backbone": "sgc"}, expected="over-smoothing", excluded=("untrainable",)),
    "dense-regression": Case(partial(dense, numeric=True), {"depth": 16}, expected="over-smoothing"),
    "separate-sgc": Case(separate, {"depth": 64, "backbone": "sgc"}, expected="none"),
    "random-sparse": Case(
        partial(random_edges, within=0.001, across=0.001, nodes=2000), {"depth": 8}, expected="graph-unhelpful"
    ),
    "few-labels": Case(
        partial(blocks, within=0.01, across=0.003, strength=0.3, features=64),
        {"depth": 8, "split": "0.05/0.5/0.45", "dropout": 0, "weight_decay": 0},
        expected="overfitting",
    ),
    "noise": Case(partial(random_edges, strength=0), {"depth": 8}, expected="inconclusive"),
}


def measure(name: str, case: Case, seed: int) -> dict[str, Any]:
    data, start = case.data(seed), time.process_time()
    if seed == 0:
        found = unsmooth.diagnose(data, progress=False, **case.keywords)
        causes, scores, advice = found.causes, found.controls, found.advice["command"]
    else:
        dataset, overrides = data_and_overrides(data, None, case.keywords)
        controls, _ = train_controls(
            Experimenter(dataset, seed, dataset.task.metric, CPU), ModelSpec(overrides=overrides)
        )
        causes, scores, advice = [item.cause for item in judge(controls)], controls.rows(), None
    seconds = round(time.process_time() - start, 1)
    holds = case.expected in (None, *causes) and not set(case.excluded) & set(causes)
    row = {"case": name, "seed": seed, "depth": case.keywords["depth"], "causes": " ".join(causes)}
    row |= {"as_expected": holds, "cpu_seconds": seconds, "deep_train": scores[0]["train"]}
    return row | {control["name"].replace(" ", "_"): control["val"] for control in scores} | {"advice": advice}


def main() -> None:
    tune(threads=1)
    rows = pd.read_csv(RESULTS).to_dict("records") if "--resume" in sys.argv and RESULTS.exists() else []
    wanted = [(name, seed) for name, case in CASES.items() for seed in range(case.seeds)]
    for name, seed in sorted(wanted, key=lambda pair: pair[1]):
        if not any((row["case"], row["seed"]) == (name, seed) for row in rows):
            rows.append(measure(name, CASES[name], seed))
            print(*list(rows[-1].values())[:6], flush=True)
            rows.sort(key=lambda row: wanted.index((row["case"], row["seed"])))
            pd.DataFrame(rows).round(4).to_csv(RESULTS, index=False)


if __name__ == "__main__":
    main()
