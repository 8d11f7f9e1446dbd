import os
from datetime import timedelta
from typing import Any

import torch

from unsmooth.api.arguments import device_of_workers
from unsmooth.api.load import load
from unsmooth.api.output import model_with_predictions, publish_study, reserved
from unsmooth.data.dataset import Dataset
from unsmooth.data.link_tasks import hold_out
from unsmooth.errors import InputError
from unsmooth.findings import encode
from unsmooth.folder import Folder
from unsmooth.progress import say, shown
from unsmooth.records import STUDY_FILE, Study
from unsmooth.results import has_result, publish, stored_study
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
    clock = budget if isinstance(budget, Budget) else Budget.of(budget)
    with shown(progress):
        worker_device, dataset = device_of_workers(device, cluster), hold_out(load(data, **options), seed)
        problem = search_problem(dataset, seed, metric)
        with reserved(out, with_model=True) as folder:
            history = SearchHistory(problem, dataset.name, folder)
            start = clock.start - history.earlier_seconds
            clock = Budget(clock.seconds, start, len(problem.data.y), problem.task.target.outputs)
            reused = len(history.runs)
            planner = Planner(history, clock, None if cluster else worker_device)
            planner.check_budget()
            if reused:
                say(f"Resuming with {reused} runs, which took {clock.spent:.0f} s of the {clock.seconds:.0f} s.")
            output = _Output(history, folder)
            with Pool(workers=workers, cluster=cluster, device=worker_device) as pool:
                interrupted = search(history, planner, clock, pool, lambda: output.save_so_far(clock.spent))
            if not history.models:
                raise InputError(f"No run gave a model. {' '.join(history.runs[0].notes)}")
            spent = clock.spent if len(history.runs) > reused else history.earlier_seconds
            facts = {
                "status": "interrupted" if interrupted else "done",
                "reused": reused,
                "budget": clock.seconds,
                "seconds": spent,
                "better_budget": None if interrupted else planner.better_budget(),
            }
            result, _ = finish(lambda: output.conclude(dataset, CPU if cluster else worker_device, **facts))
            return result


class _Output:
    """A folder without a result gets the best model so far. One with an earlier result keeps that until the end."""

    def __init__(self, history: SearchHistory, folder: Folder | None) -> None:
        self._history, self._folder = history, folder
        self._has_earlier_result = folder is not None and has_result(folder) and not self._is_our_draft(folder)

    def save_so_far(self, seconds: float) -> None:
        if self._folder and not self._has_earlier_result:
            files = self._history.choose(CPU)[0].files()
            publish(self._folder, {**files, STUDY_FILE: self._history.to_json(seconds)}, keep_earlier=False)

    def conclude(self, data: Dataset, device: torch.device, **facts: Any) -> Fit:
        history, (result, logits) = self._history, conclude(self._history, data, device, **facts)
        if self._folder:
            history.store_progress(result.seconds)
            findings = result.summary() | {"details": result.details} | encode(history.progress(result.seconds))
            files = model_with_predictions(result.model, data, result.model.columns_of(logits), history.problem.split)
            study = Study(kind="fit", runs=history.runs, findings=findings)
            publish_study(self._folder, study, files, keep_earlier=self._has_earlier_result)
        return result

    def _is_our_draft(self, folder: Folder) -> bool:
        """Whether the folder's model is one that this same search saved before it was stopped."""
        study = stored_study(folder)
        return study is not None and study.findings == encode(self._history.progress(study.findings.get("seconds", 0)))
