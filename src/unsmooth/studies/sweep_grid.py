"""A grid of methods, backbones, depths and seeds, and what came of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

from unsmooth.data.dataset import Dataset
from unsmooth.data.splits import make_split
from unsmooth.errors import InputError
from unsmooth.models.registry import resolve, setting_names
from unsmooth.nn.backbones.adapter import Factory
from unsmooth.records import Run
from unsmooth.studies.job import Job

if TYPE_CHECKING:
    import pandas as pd

_COLUMNS = (
    *("data", "missing", "backbone", "method", "depth", "seed", "status"),
    *("metric", "train", "val", "test", "epochs", "seconds_per_epoch"),
)


@dataclass(frozen=True, kw_only=True)
class Sweep:
    """The result of a sweep.

    Attributes:
        reused: How many of the runs came from an earlier call.
        report: The path of report.html, if it was written.
    """

    runs: list[Run] = field(repr=False)
    reused: int
    report: Path | None = None

    @property
    def table(self) -> "pd.DataFrame":
        """One row for each run."""
        import pandas as pd

        table = pd.DataFrame([run.stored() for run in self.runs], columns=_COLUMNS)
        return table.astype(dict.fromkeys(("train", "val", "test", "seconds_per_epoch"), float))


def grid(
    datasets: Sequence[Dataset],
    methods: Sequence[str],
    backbones: Sequence[str | Factory],
    depths: Sequence[Any],
    seeds: Sequence[int],
    overrides: Mapping[str, Any],
    layers: bool = False,
) -> list[Job]:
    """Every combination once, checked. An override applies to the methods and backbones that have that setting.

    Args:
        layers: Look inside each method's deepest model, for the first seed.
    """
    overrides = {name.strip().lower(): value for name, value in overrides.items()}
    if "depth" in overrides:
        raise InputError("A sweep takes its depths from --depths, so leave the setting depth out.")
    models = [(method, backbone, setting_names(method, backbone)) for backbone in backbones for method in methods]
    unowned = overrides.keys() - {name for *_, names in models for name in names}  # `resolve` refuses these.
    jobs: dict[str, Job] = {}
    for data, (method, backbone, names) in product(datasets, models):
        own = {name: value for name, value in overrides.items() if name in names or name in unowned}
        learners = [resolve(data, method, backbone, own | {"depth": depth}) for depth in depths]
        deepest = max(learner.depth for learner in learners)
        for learner, seed in product(learners, seeds):
            job = Job(data, learner, seed, layers=layers and learner.depth == deepest and seed == seeds[0])
            jobs.setdefault(job.key(), job)
    for seed in seeds:
        make_split(datasets[0], seed)
    return list(jobs.values())
