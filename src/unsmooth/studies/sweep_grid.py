"""A grid of methods, backbones, depths and seeds, and what came of it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

from unsmooth.data.dataset import Dataset
from unsmooth.data.link_tasks import hold_out
from unsmooth.data.splits import make_split
from unsmooth.errors import InputError
from unsmooth.models.customising import resolve_with_functions
from unsmooth.models.registry import BackboneChoice, setting_names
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
        best: For each method, the depth and settings with the best mean validation score, and their mean scores.
        varied: The settings that were given several values.
    """

    runs: list[Run] = field(repr=False)
    reused: int
    report: Path | None = None
    best: "pd.DataFrame" = field(repr=False, compare=False)
    varied: tuple[str, ...] = ()

    @property
    def table(self) -> "pd.DataFrame":
        """One row for each run, with a column for each setting that was given several values."""
        import pandas as pd

        rows = [run.stored() | {name: run.settings.get(name) for name in self.varied} for run in self.runs]
        table = pd.DataFrame(rows, columns=list(dict.fromkeys((*_COLUMNS, *self.varied))))
        return table.astype(dict.fromkeys(("train", "val", "test", "seconds_per_epoch"), float))


def grid(
    datasets: Sequence[Dataset],
    methods: Sequence[str],
    backbones: Sequence[BackboneChoice],
    depths: Sequence[Any],
    seeds: Sequence[int],
    overrides: Mapping[str, Any],
    layers: bool = False,
) -> list[Job]:
    """Every combination once, checked. An override applies to the methods and backbones that have that setting.

    An override may have several values, as a list or as text with commas.

    Args:
        layers: Look inside each method's deepest model, for the first seed.
    """
    choices = choices_of(overrides)
    if "depth" in choices:
        raise InputError("A sweep takes its depths from --depths, so leave the setting depth out.")
    models = [(method, backbone, setting_names(method, backbone)) for backbone in backbones for method in methods]
    unowned = choices.keys() - {name for *_, names in models for name in names}  # `resolve` refuses these.
    jobs: dict[str, Job] = {}
    for data, (method, backbone, names) in product(datasets, models):
        own = {name: values for name, values in choices.items() if name in names or name in unowned} | {"depth": depths}
        variants = [dict(zip(own, values, strict=True)) for values in product(*own.values())]
        learners = [resolve_with_functions(data, method, backbone, variant) for variant in variants]
        deepest = max(learner.depth for learner in learners)
        for learner, seed in product(learners, seeds):
            job = Job(data, learner, seed, layers=layers and learner.depth == deepest and seed == seeds[0])
            jobs.setdefault(job.key(), job)
    for seed in seeds:
        make_split(hold_out(datasets[0], seed), seed)
    return list(jobs.values())


def choices_of(overrides: Mapping[str, Any]) -> dict[str, Sequence[Any]]:
    """The values to try for each setting."""
    return {name.strip().lower(): listed(name, values) for name, values in overrides.items()}


def listed(name: str, values: Any) -> list[Any]:
    """One value, a list, or text with commas, as a list."""
    if isinstance(values, str):
        values = [word.strip() for word in values.split(",") if word.strip()]
    if found := list(values) if isinstance(values, Iterable) else [values]:
        return found
    raise InputError(f"--{name} is empty. Give one value, or several with commas between them.")
