"""Run cells: try the candidates, choose on validation, and score only the chosen one on the test labels."""

import math
import os
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from unsmooth.data.dataset import Dataset
from unsmooth.data.dispatch import load
from unsmooth.data.options import DataOptions
from unsmooth.errors import warn
from unsmooth.folder import Folder
from unsmooth.models.registry import resolve
from unsmooth.records import Run
from unsmooth.studies.job import Job
from unsmooth.studies.papers.cell import Candidate, Cell
from unsmooth.studies.pool import Pool
from unsmooth.tasks.metrics import METRICS

REDDIT = "reddit (structural features)"
_SOURCES = {"esol": "delaney_1144"}  # The paper's 1,144 molecules, and not MoleculeNet's 1,128.


@dataclass(frozen=True)
class Outcome:
    cell: Cell
    chosen: Candidate
    runs: Sequence[Run]

    def row(self) -> dict[str, Any]:
        """Scores are in the papers' units: accuracy in per cent. `runs` counts those that gave a score."""
        cell, first = self.cell, self.runs[0]
        unit, digits = (100, 2) if METRICS[first.metric].factor == 100 else (1, 3)
        tests, vals = (
            [unit * v for run in self.runs if (v := getattr(run, part)) is not None] for part in ("test", "val")
        )
        paces = [run.seconds_per_epoch for run in self.runs if run.seconds_per_epoch]
        varied = {name: value for name, value in self.chosen.items() if name != "depth" or len(cell.depths) > 1}
        return {
            "data": REDDIT if cell.data == "reddit" else cell.data,
            "method": cell.method,
            "backbone": cell.backbone,
            "variant": cell.variant,
            "missing": cell.missing or "",
            "layers": cell.depths[self.chosen["depth"]],
            "metric": first.metric,
            **dict(zip(("paper_layers", "mean", "std"), cell.published or (None, None, None), strict=True)),
            "our_mean": round(statistics.fmean(tests), digits) if tests else None,
            "our_std": round(statistics.stdev(tests), digits) if len(tests) > 1 else None,
            "runs": len(tests),
            "our_val": round(statistics.fmean(vals), digits) if vals else None,
            "ms_per_epoch": round(1000 * statistics.median(paces), 1) if paces else None,
            "kernels": first.kernels,
            "chosen": " ".join(f"{name}={value}" for name, value in varied.items()),
        }


class Reproduction:
    """Holds the data sets, so that each is read once for any number of plans."""

    def __init__(self) -> None:
        self._read = cache(_read)
        self._data = cache(lambda name, **options: load(self._read(name), DataOptions(**options)))

    def available(self, cells: Sequence[Cell]) -> list[Cell]:
        return [cell for cell in cells if self._read(cell.data) is not None]

    def jobs(self, cell: Cell, candidate: Candidate, seeds: int, test: bool = True) -> list[Job]:
        data = self._data(cell.data, split=cell.split, missing=cell.missing)
        learner = resolve(data, cell.method, cell.backbone, {**cell.settings, **candidate})
        return [Job(data, learner, seed, test) for seed in range(seeds)]

    def most_seconds(self, cell: Cell) -> float:
        """On one core, if no run stops early."""
        each = [self.jobs(cell, candidate, 1)[0].most_seconds for candidate in cell.candidates()]
        return cell.runs * statistics.fmean(each)

    def run(self, cells: Sequence[Cell], pool: Pool, folder: Folder | None) -> list[Outcome]:
        points = self._best(cells, [cell.candidates() for cell in cells], pool, folder)
        refined = [[{**point, **own} for own in cell.own] for cell, point in zip(cells, points, strict=True)]
        chosen = self._best(cells, refined, pool, folder)
        final = [
            [replace(job, layers=cell.inside and job.seed == 0) for job in self.jobs(cell, candidate, cell.repeats)]
            for cell, candidate in zip(cells, chosen, strict=True)
        ]
        runs = iter(pool.run([job for jobs in final for job in jobs], folder)[0])
        return [
            Outcome(c, pick, [next(runs) for _ in jobs]) for c, pick, jobs in zip(cells, chosen, final, strict=True)
        ]

    def _best(
        self, cells: Sequence[Cell], choices: Sequence[Sequence[Candidate]], pool: Pool, folder: Folder | None
    ) -> list[Candidate]:
        """Each cell's best choice on validation. A sole choice needs no trial."""
        trials = {
            (row, column): self.jobs(cell, candidate, cell.trials, test=False)
            for row, (cell, candidates) in enumerate(zip(cells, choices, strict=True))
            for column, candidate in enumerate(candidates)
            if len(candidates) > 1
        }
        runs = iter(pool.run([job for jobs in trials.values() for job in jobs], folder)[0])
        merits = {place: _merit([next(runs) for _ in jobs]) for place, jobs in trials.items()}
        return [
            candidates[max(range(len(candidates)), key=lambda column: merits.get((row, column), 0))]
            for row, candidates in enumerate(choices)
        ]


def _merit(runs: Sequence[Run]) -> float:
    """The mean validation score. A candidate that lost a run cannot win."""
    sign = METRICS[runs[0].metric].sign
    return statistics.fmean(-math.inf if run.val is None else sign * run.val for run in runs)


def _read(name: str) -> Dataset | None:
    if name != "reddit":
        return replace(load(_SOURCES.get(name, name)), name=name)
    folder = Path(os.environ.get("UNSMOOTH_DATA", "."), "reddit_4584").expanduser().resolve()
    if folder.is_dir():
        return replace(load(folder, DataOptions(target=("label",))), name=REDDIT)
    warn(f"The cells on Reddit are left out. They need edges.csv and labels.csv in {folder}; see docs/papers.md.")
    return None
