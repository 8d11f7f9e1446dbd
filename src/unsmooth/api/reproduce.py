import csv
import io
import os
from collections.abc import Sequence
from typing import Any

import torch

from unsmooth.api.arguments import device_of_workers
from unsmooth.api.output import claim, publish_study
from unsmooth.errors import InputError, unknown
from unsmooth.folder import Folder
from unsmooth.machine import cpu_count
from unsmooth.progress import say
from unsmooth.records import Study, write_run
from unsmooth.report.wording import counted
from unsmooth.studies.papers.cell import Cell, Profile
from unsmooth.studies.papers.plans import plans
from unsmooth.studies.papers.reproduction import Outcome, Reproduction
from unsmooth.studies.pool import Pool

CELLS_FILE = "cells.csv"


def reproduce(
    name: str,
    *,
    profile: Profile,
    data: Sequence[str],
    layers: int | None,
    dry_run: bool,
    workers: int | None,
    cluster: str | None,
    device: str | torch.device,
    out: str | os.PathLike[str],
) -> dict[str, Any]:
    """The object that the command's `--json` prints. All plans share the records in `out`, and each has a subfolder."""
    study = Reproduction()
    wanted = {plan: study.available(cells) for plan, cells in _chosen(name, profile, data, layers).items()}
    cells = [cell for plan in wanted.values() for cell in plan]
    runs, seconds = sum(cell.runs for cell in cells), sum(map(study.most_seconds, cells))
    cores = workers or cpu_count()
    say(
        f"This takes {runs:,} runs for {counted(len(cells), 'cell')}, less those that are shared or stored. "
        f"On {counted(cores, 'CPU core')} that is about {_duration(seconds / cores)}"
        + (" if none stops early; most do." if profile == "reduced" else ".")
    )
    result: dict[str, Any] = {
        "profile": profile,
        "runs": runs,
        "estimated_core_seconds": round(seconds),
        "failed": 0,
        "plans": {},
    }
    if dry_run:
        return result
    store = Folder(out)
    store.claim("runs/KEY.json")
    for plan in wanted:
        Folder(store.path / plan).claim(CELLS_FILE)
        claim(Folder(store.path / plan), with_model=False)
    with Pool(workers=workers, cluster=cluster, device=device_of_workers(device, cluster)) as pool:
        for plan, cells in wanted.items():
            say(f"Running {plan}.")
            if outcomes := study.run(cells, pool, store):
                result["plans"][plan] = _write(Folder(store.path / plan), outcomes)
                result["failed"] += sum(run.status == "failed" for outcome in outcomes for run in outcome.runs)
    return result


def _chosen(name: str, profile: Profile, data: Sequence[str], layers: int | None) -> dict[str, list[Cell]]:
    """A name may be the start of several, as `dsgnn-table` and `tgcl-figure-2` are."""
    every, chosen = plans(profile), dict[str, list[Cell]]()
    for start in filter(None, name.lower().replace("_", "-").replace(" ", "").split(",")):
        if not (matches := {plan: cells for plan, cells in every.items() if start == "all" or plan.startswith(start)}):
            raise unknown("table or figure", start, ["all", *every])
        chosen |= matches
    if not chosen:
        raise unknown("table or figure", name, ["all", *every])
    sets = dict.fromkeys(cell.data for cells in chosen.values() for cell in cells)
    if absent := [word for word in data if word not in sets]:
        raise InputError(f"{name} does not use {absent[0]!r} in the {profile} profile. It uses {', '.join(sets)}.")
    kept = {plan: [cell for cell in cells if cell.data in (data or sets)] for plan, cells in chosen.items()}
    if layers is not None:
        kept = {plan: [cell for cell in cells if list(cell.layers) == [layers]] for plan, cells in kept.items()}
        if not any(kept.values()):
            raise InputError(f"None of these cells has exactly {layers} layers in the {profile} profile.")
    return {plan: cells for plan, cells in kept.items() if cells}


def _write(folder: Folder, outcomes: Sequence[Outcome]) -> list[dict[str, Any]]:
    rows, runs = [outcome.row() for outcome in outcomes], [run for outcome in outcomes for run in outcome.runs]
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    with folder.lock():
        folder.write(CELLS_FILE, text.getvalue())
        for run in runs:
            write_run(folder, run)
        publish_study(folder, Study(kind="sweep", runs=runs), keep_earlier=False)
    return rows


def _duration(seconds: float) -> str:
    unit, size = next(
        (u, s)
        for u, s in (("days", 86400), ("hours", 3600), ("minutes", 60), ("seconds", 1))
        if seconds >= 2 * s or s == 1
    )
    return f"{seconds / size:,.0f} {unit}"
