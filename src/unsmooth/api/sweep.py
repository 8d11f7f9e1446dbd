import math
import os
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch

from unsmooth.api.arguments import backbone_or_model, data_and_overrides, device_of_workers
from unsmooth.api.load import load
from unsmooth.api.output import claim, publish_study
from unsmooth.errors import InputError, warn
from unsmooth.folder import Folder
from unsmooth.models.model_function import Maker
from unsmooth.nn.backbones.adapter import Factory
from unsmooth.progress import shown
from unsmooth.records import STUDY_FILE, Run, Study, read_run, study_json
from unsmooth.results import REPORT_FILE, stored_study
from unsmooth.studies.pool import Pool
from unsmooth.studies.sweep_grid import Sweep, choices_of, grid, listed

if TYPE_CHECKING:
    import pandas as pd

    from unsmooth.nn.calling import ArgumentsOf
    from unsmooth.nn.states import Layers

_METHODS = "plain", "dsgnn", "tgcl+residual"
_METHODS_FOR_OWN_MODEL = ["plain", "dsgnn", "tgcl"]  # Its own code decides about skip connections.


def sweep(
    data: Any = None,
    *,
    methods: str | Iterable[str] = _METHODS,
    depths: int | str | Iterable[int] = (2, 8, 32),
    seeds: int | Iterable[int] = 3,
    backbone: str | Factory | Iterable[str | Factory] = "gcn",
    missing: str | Iterable[str | None] | None = None,
    model: Maker | None = None,
    inputs: "ArgumentsOf | None" = None,
    layers: "bool | Layers" = False,
    settings: Mapping[str, Any] | None = None,
    workers: int | None = None,
    cluster: str | None = None,
    out: str | os.PathLike[str] | None = None,
    device: str | torch.device = "cpu",
    progress: bool = True,
    **keywords: Any,
) -> Sweep:
    """Train every method at every depth, for several seeds. The result has `runs`, `reused`, `table` and `best`.

    `methods`, `depths`, `backbone`, `missing` and every setting each take one value, a list, or text with commas.
    All combinations are trained, and each method's depth and settings are chosen by the mean validation score.

    Args:
        data: Anything that `load` takes or returns.
        seeds: The number of seeds, counted from 0, or the seeds themselves.
        missing: The ways to blank features, such as `"none,rows:0.5,rows:0.9"`.
        model: A function from depth to a new PyG model of your own, in place of `backbone`.
        inputs: For that model, a function from the PyG `Data` to its arguments.
        layers: True records row-diff, col-diff and t-SNE maps of each method's deepest model, for the first seed.
            Any other value chooses the layers of your own model, as for `DeepSupervision`.
        settings: Settings by the names that `--set` takes. Each applies to the methods that have it.
        workers: The largest number of worker processes. By default one for each core, as far as memory allows.
        cluster: The address of a Dask scheduler, to run there and not on local workers.
        out: A folder for the records and the report. The runs that it already holds are not repeated.
        progress: Show a bar and notes on standard error.
        keywords: Settings such as `width`, `epochs` or `lr`, and data options such as `split`.
    """
    for name in keywords.keys() & {"method", "depth", "seed"}:
        raise InputError(f"A sweep takes {name}s, not {name}.")
    if keywords.pop("callbacks", None):
        raise InputError("callbacks= is for train. A sweep's runs are in other processes: read each run's history.")
    named_layers = None if isinstance(layers, bool) else layers
    backbones = backbone_or_model(backbone, model, named_layers, inputs)
    if model is not None and methods is _METHODS:
        methods = _METHODS_FOR_OWN_MODEL
    own_device = device_of_workers(device, cluster)
    with shown(progress), Pool(workers=workers, cluster=cluster, device=own_device) as pool:
        axes = listed("methods", methods), listed("backbone", backbones), listed("depths", depths), _seeds(seeds)
        dataset, overrides = data_and_overrides(data, settings, keywords, keep_graphs=model is not None)
        modes = [None if str(mode).lower() == "none" else mode for mode in listed("missing", missing)]
        jobs = grid([load(dataset, missing=mode) for mode in modes], *axes, overrides, layers is True)
        folder = None if out is None else Folder(out)
        if folder:
            _begin(folder, [job.key(own_device) for job in jobs])
        runs, reused = pool.run(jobs, folder)
    varied = tuple(name for name, values in choices_of(overrides).items() if len(values) > 1)
    report = _finish(folder, runs) if folder else None
    return Sweep(runs=runs, reused=reused, report=report, best=_best(runs, varied), varied=varied)


def _best(runs: Sequence[Run], varied: Sequence[str]) -> "pd.DataFrame":
    """A row for each method under each condition, at the depth and settings that validation chooses."""
    import pandas as pd

    from unsmooth.report.mean_scores import best_per_method, scores_by_condition

    rows = []
    for condition, scores in scores_by_condition(runs).items():
        for score in best_per_method(scores):
            settings = {name: score.runs[0].settings.get(name) for name in varied}
            means = {part: score.mean(part) if score.values(part) else math.nan for part in ("val", "test")}
            rows.append(condition._asdict() | {"method": score.method, "depth": score.depth} | settings | means)
    return pd.DataFrame(rows)


def _seeds(seeds: Any) -> list[int]:
    if isinstance(seeds, Integral) and int(seeds) >= 1:
        return list(range(int(seeds)))
    if isinstance(seeds, Iterable) and not isinstance(seeds, str):
        return listed("seeds", seeds)
    raise InputError(f"--seeds is how many seeds to run: a whole number from 1, not {seeds!r}.")


def _begin(folder: Folder, keys: list[str]) -> None:
    """Name the runs, so that `report` can show those that have finished. Another command's result stays for now."""
    with folder.lock():
        claim(folder, with_model=False)
        if not _holds_other_result(folder):
            folder.write(STUDY_FILE, study_json("sweep", keys))


def _finish(folder: Folder, runs: Sequence[Run]) -> Path | None:
    """Write the report, if the disk allows. The scores must reach the caller either way."""
    if not all(read_run(folder, run.key) for run in runs):
        return None  # The user has been told why.
    try:
        with folder.lock():
            publish_study(folder, Study(kind="sweep", runs=list(runs)), keep_earlier=_holds_other_result(folder))
    except OSError as error:
        warn(f"Cannot write the report into {folder.path}: {error.strerror}. The runs are stored; repeat the command.")
        return None
    return folder.path / REPORT_FILE


def _holds_other_result(folder: Folder) -> bool:
    """An earlier sweep is not lost by being replaced, since its runs stay."""
    return (study := stored_study(folder)) is not None and study.kind != "sweep"
