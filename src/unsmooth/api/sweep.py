import os
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from pathlib import Path
from typing import Any

import torch

from unsmooth.api.arguments import data_and_overrides, device_of_workers
from unsmooth.api.load import load
from unsmooth.api.output import claim, publish_study
from unsmooth.errors import InputError, warn
from unsmooth.folder import Folder
from unsmooth.nn.backbones.adapter import Factory
from unsmooth.progress import shown
from unsmooth.records import STUDY_FILE, Run, Study, read_run, study_json
from unsmooth.results import REPORT_FILE, stored_study
from unsmooth.studies.pool import Pool
from unsmooth.studies.sweep_grid import Sweep, grid


def sweep(
    data: Any = None,
    *,
    methods: str | Iterable[str] = ("plain", "dsgnn", "tgcl+residual"),
    depths: int | str | Iterable[int] = (2, 8, 32),
    seeds: int | Iterable[int] = 3,
    backbone: str | Factory | Iterable[str | Factory] = "gcn",
    missing: str | Iterable[str | None] | None = None,
    layers: bool = False,
    settings: Mapping[str, Any] | None = None,
    workers: int | None = None,
    cluster: str | None = None,
    out: str | os.PathLike[str] | None = None,
    device: str | torch.device = "cpu",
    progress: bool = True,
    **keywords: Any,
) -> Sweep:
    """Train every method at every depth, for several seeds. The result has `runs`, `reused` and a pandas `table`.

    `methods`, `depths`, `backbone` and `missing` each take one value, a list, or text with commas.

    Args:
        data: Anything that `load` takes or returns.
        seeds: The number of seeds, counted from 0, or the seeds themselves.
        missing: The ways to blank features, such as `"none,rows:0.5,rows:0.9"`.
        layers: Record row-diff, col-diff and t-SNE maps of each method's deepest model, for the first seed.
        settings: Settings by the names that `--set` takes. Each applies to the methods that have it.
        workers: The largest number of worker processes. By default one for each core, as far as memory allows.
        cluster: The address of a Dask scheduler, to run there and not on local workers.
        out: A folder for the records and the report. The runs that it already holds are not repeated.
        progress: Show a bar and notes on standard error.
        keywords: Settings such as `width`, `epochs` or `lr`, and data options such as `split`.
    """
    for name in keywords.keys() & {"method", "depth", "seed"}:
        raise InputError(f"A sweep takes {name}s, not {name}.")
    own_device = device_of_workers(device, cluster)
    with shown(progress), Pool(workers=workers, cluster=cluster, device=own_device) as pool:
        axes = _listed("methods", methods), _listed("backbone", backbone), _listed("depths", depths), _seeds(seeds)
        dataset, overrides = data_and_overrides(data, settings, keywords)
        modes = [None if str(mode).lower() == "none" else mode for mode in _listed("missing", missing)]
        jobs = grid([load(dataset, missing=mode) for mode in modes], *axes, overrides, layers)
        if out is None:
            runs, reused = pool.run(jobs, None)
            return Sweep(runs=runs, reused=reused)
        folder = Folder(out)
        _begin(folder, [job.key(own_device) for job in jobs])
        runs, reused = pool.run(jobs, folder)
    return Sweep(runs=runs, reused=reused, report=_finish(folder, runs))


def _listed(name: str, values: Any) -> list[Any]:
    if isinstance(values, str):
        values = [word.strip() for word in values.split(",") if word.strip()]
    if listed := list(values) if isinstance(values, Iterable) else [values]:
        return listed
    raise InputError(f"--{name} is empty. Give one value, or several with commas between them.")


def _seeds(seeds: Any) -> list[int]:
    if isinstance(seeds, Integral) and int(seeds) >= 1:
        return list(range(int(seeds)))
    if isinstance(seeds, Iterable) and not isinstance(seeds, str):
        return _listed("seeds", seeds)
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
