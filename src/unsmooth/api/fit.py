import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

import torch
from filelock import Timeout

from unsmooth.api.arguments import sweep_device
from unsmooth.api.load import load
from unsmooth.api.train import PREDICTIONS_FILE, claim_for_a_model
from unsmooth.data.dataset import Dataset
from unsmooth.errors import InputError
from unsmooth.folder import Folder
from unsmooth.models.storage import MODEL_FILE
from unsmooth.progress import say, shown
from unsmooth.records import Study
from unsmooth.studies.pool import Pool
from unsmooth.studies.search.budget import Budget
from unsmooth.studies.search.conclusion import Fit, conclude
from unsmooth.studies.search.history import SearchHistory
from unsmooth.studies.search.planner import Planner
from unsmooth.studies.search.requirements import search_problem
from unsmooth.studies.search.runner import search
from unsmooth.training.interrupts import finish
from unsmooth.training.process import CPU


def fit(
    data: Any = None,
    *,
    budget: str | float | timedelta | Budget = "5m",
    seed: int = 0,
    metric: str | None = None,
    workers: int | None = None,
    cluster: str | None = None,
    out: str | os.PathLike[str] | None = None,
    device: str | torch.device = "cpu",
    progress: bool = True,
    **options: Any,
) -> Fit:
    """Search for the best model within a budget. The result has its scores, its `baselines`, and `model`.

    Ctrl-C ends the search and returns the best model so far.

    Args:
        data: Anything that `load` takes or returns.
        budget: Seconds, or a time such as `90s`, `5m` or `1h30m`. Earlier calls with the same `out` count towards it.
        seed: The seed for any random split, and for the search.
        workers: The largest number of worker processes. By default one for each core, as far as memory allows.
        cluster: The address of a Dask scheduler, to run there instead.
        out: A folder for the model, its predictions and its report. A search that it holds is resumed.
        progress: Show a bar and notes on standard error.
        options: The options of `load`, such as `target` or `split`.
    """
    clock, own_device = budget if isinstance(budget, Budget) else Budget.of(budget), sweep_device(device, cluster)
    home, folder = CPU if cluster else own_device, None if out is None else Folder(out)
    with shown(progress):
        dataset = load(data, **options)
        problem = search_problem(dataset, seed, metric)
        with _alone_in(folder):
            history = SearchHistory(problem, dataset.name, folder)
            clock, reused = Budget(clock.seconds, clock.start - history.earlier_seconds), len(history.runs)
            planner = Planner(history, clock, None if cluster else own_device)
            planner.check_budget()
            if reused:
                say(f"Resuming with {reused} runs, which took {clock.spent:.0f} s of the {clock.seconds:.0f} s.")
            elif folder and (folder.path / MODEL_FILE).exists():
                say(f"{folder.path} holds a model from another command. The first finished run will replace it.")
            with Pool(workers=workers, cluster=cluster, device=own_device) as pool:
                interrupted = search(history, planner, clock, pool, lambda: _save_early(history, folder))
            if not history.models:
                raise InputError(f"No run gave a model. {' '.join(history.runs[0].notes)}")
            spent = clock.spent if len(history.runs) > reused else history.earlier_seconds
            facts = {"status": "interrupted" if interrupted else "done", "reused": reused, "budget": clock.seconds}
            return finish(lambda: _finish(history, dataset, folder, home, seconds=spent, **facts))[0]


@contextmanager
def _alone_in(folder: Folder | None) -> Iterator[None]:
    if folder is None:
        yield
        return
    claim_for_a_model(folder)
    folder.claim("candidates/KEY.safetensors")
    try:
        lock = folder.lock().acquire(timeout=1)
    except Timeout:
        raise InputError(
            f"Another command is at work in {folder.path}. Wait for it, or choose another --out."
        ) from None
    with lock:
        yield


def _save_early(history: SearchHistory, folder: Folder | None) -> None:
    """Predictions and a report that are there would describe another model."""
    if folder:
        from unsmooth.report.page import PAGE

        history.choose(CPU)[0].save(folder.path)
        for name in (PREDICTIONS_FILE, PAGE):
            folder.remove(name)


def _finish(history: SearchHistory, data: Dataset, folder: Folder | None, device: torch.device, **facts: Any) -> Fit:
    result, logits = conclude(history, data, device, **facts)
    if folder:
        from unsmooth.models.predictions import to_csv
        from unsmooth.report.page import write_report

        result.model.save(folder.path)
        folder.write(PREDICTIONS_FILE, to_csv(result.model.tabulate(data, logits, history.problem.split)))
        findings = history.write_study(result.seconds, result.summary() | {"details": result.details})
        write_report(Study(kind="fit", runs=history.runs, findings=findings), folder)
    return result
