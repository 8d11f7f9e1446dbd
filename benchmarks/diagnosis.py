"""Diagnose graphs whose trouble is known by construction, and three real ones.

python benchmarks/diagnosis.py [CASE ...] [--resume] [--tasks FOLDER]

With names of cases, only their rows are measured again.
The folder holds `minesweeper` and `pasadena` as tables. By default it is `tasks`, beside the folder `UNSMOOTH_DATA`.
Seed 0 of each case is a whole diagnosis. Further seeds stop at the verdict, on which the remedy has no bearing.
"""

import argparse
import os
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from planted import barbell, blocks, ring_transfer

import unsmooth
from unsmooth.api.arguments import data_and_overrides
from unsmooth.findings import encode
from unsmooth.studies.diagnosis.control_plan import ControlPlan
from unsmooth.studies.diagnosis.experiments import Experimenter
from unsmooth.studies.diagnosis.model_spec import ModelSpec
from unsmooth.studies.diagnosis.rules import judge
from unsmooth.training.process import CPU, tune

RESULTS = Path(__file__).parent / "results" / "diagnosis.csv"
WEAK, STRONG = 0.2, 1.0
FAR_SIGNAL = "too-shallow", "over-squashing"


@dataclass(frozen=True)
class Case:
    """A graph and a model. `expected` must be among the causes, and none of `excluded`.

    Attributes:
        data: A function of the seed, or a path in the folder of tasks.
    """

    data: Callable[[int], Any] | Path
    keywords: dict[str, Any] = field(default_factory=lambda: {"depth": 64})
    seeds: int = 1
    expected: str | None = None
    excluded: tuple[str, ...] = FAR_SIGNAL


dense = partial(blocks, within=0.12, across=0.04, strength=WEAK)
separate = partial(blocks, within=0.02, across=0.0, strength=WEAK)
random_edges = partial(blocks, within=0.01, across=0.01, strength=STRONG)
too_shallow = partial(Case, expected="too-shallow", excluded=("graph-unhelpful", "over-squashing"))
CASES = {
    "dense": Case(dense, seeds=5, expected="over-smoothing"),
    "separate": Case(separate, seeds=5, excluded=("over-smoothing", "inconclusive", *FAR_SIGNAL)),
    "random": Case(random_edges, seeds=5, expected="graph-unhelpful"),
    "cora": Case(lambda _: "cora", {"depth": 32}, expected="untrainable"),
    "cora-gcnii": Case(lambda _: "cora", {"depth": 32, "method": "gcnii"}, expected="none"),
    "dense-small": Case(partial(dense, within=0.3, across=0.1, nodes=300), {"depth": 16}, expected="over-smoothing"),
    "dense-gat": Case(
        partial(dense, nodes=600), {"depth": 24, "backbone": "gat", "width": 16}, expected="over-smoothing"
    ),
    "dense-sgc": Case(
        dense, {"depth": 16, "backbone": "sgc"}, expected="over-smoothing", excluded=("untrainable", *FAR_SIGNAL)
    ),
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
    "ring": too_shallow(partial(ring_transfer, radius=5), {"depth": 4}),
    "ring-hint": too_shallow(partial(ring_transfer, radius=5, hint=2 / 3), {"depth": 4}),
    "barbell": Case(
        partial(barbell, clique=20, shift=1, copies=200),
        {"depth": 3, "width": 32},
        expected="over-squashing",
        excluded=("graph-unhelpful",),
    ),
    "minesweeper": too_shallow(Path("minesweeper"), {"depth": 2}),
    "pasadena": too_shallow(Path("pasadena"), {"depth": 2}),
}


def measure(name: str, case: Case, seed: int, tasks: Path) -> dict[str, Any]:
    data = tasks / case.data if isinstance(case.data, Path) else case.data(seed)
    start = time.process_time()
    if seed == 0:
        found = unsmooth.diagnose(data, progress=False, **case.keywords)
        causes, scores, reach = found.causes, found.controls, found.range
        advice = found.advice["command"].replace(str(tasks), "tasks")
    else:
        dataset, overrides = data_and_overrides(data, None, case.keywords)
        experimenter = Experimenter(dataset, seed, 1, dataset.task.metric, CPU)
        controls = ControlPlan(experimenter, ModelSpec(overrides=overrides)).run()
        causes, scores = [item.cause for item in judge(controls)], encode(controls.rows())
        reach, advice = controls.layers.attrs.get("range"), None
    seconds = round(time.process_time() - start, 1)
    holds = case.expected in (None, *causes) and not set(case.excluded) & set(causes)
    row = {"case": name, "seed": seed, "depth": case.keywords["depth"], "causes": " ".join(causes)}
    row |= {
        "as_expected": holds,
        "cpu_seconds": seconds,
        "advice": advice,
        "range": reach,
        "deep_train": scores[0]["train"],
    }
    return row | {control["name"].replace(" ", "_"): control["val"] for control in scores}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE")
    parser.add_argument("--resume", action="store_true")
    parser.add_argument("--tasks", type=Path, default=Path(os.environ.get("UNSMOOTH_DATA", "data")).parent / "tasks")
    arguments = parser.parse_args()
    chosen = {name: CASES[name] for name in arguments.cases} or CASES
    tune(threads=1)
    rows = pd.read_csv(RESULTS).to_dict("records") if RESULTS.exists() else []
    rows = [row for row in rows if arguments.resume or row["case"] not in chosen]
    wanted = [(name, seed) for name, case in CASES.items() for seed in range(case.seeds)]
    for name, seed in sorted(wanted, key=lambda pair: pair[1]):
        if name in chosen and not any((row["case"], row["seed"]) == (name, seed) for row in rows):
            rows.append(measure(name, chosen[name], seed, arguments.tasks))
            print(*list(rows[-1].values())[:6], flush=True)
            rows.sort(key=lambda row: wanted.index((row["case"], row["seed"])))
            pd.DataFrame(rows).round(4).to_csv(RESULTS, index=False)


if __name__ == "__main__":
    main()
