"""What a search needs of the data."""

import math
from dataclasses import replace

import numpy as np

from unsmooth.data.dataset import Dataset
from unsmooth.errors import InputError
from unsmooth.models.problem import Problem
from unsmooth.models.registry import resolve

LEAST_TO_VALIDATE = 10


def search_problem(data: Dataset, seed: int, metric: str | None) -> Problem:
    """The problem for a search. Its data has no name, so that no choice can depend on one."""
    problem = Problem.of(data, seed, resolve(data, overrides={} if metric is None else {"metric": metric}).metric)
    _require_validation(data, problem)
    return replace(problem, data=replace(problem.data, name="the data"))


def _require_validation(data: Dataset, problem: Problem) -> None:
    task, y, labelled = problem.task, data.y[problem.split.val], len(data.labelled)
    rows = f"{task.level.name}s"
    if len(y) < LEAST_TO_VALIDATE:
        share = math.ceil(100 * (LEAST_TO_VALIDATE + 1) / labelled)
        enough = math.ceil(labelled * (LEAST_TO_VALIDATE + 1) / max(len(y), 1))
        other_split = f", or --split {90 - share}/{share}/10" if share <= 50 else ""
        raise InputError(
            f"{data.name} has {len(y)} {task.level.name if len(y) == 1 else rows} to validate on, and fit needs "
            f"{LEAST_TO_VALIDATE} to compare models. About {enough:,} labelled {rows} would be enough{other_split}."
        )
    if math.isnan(task.score(np.zeros((len(y), task.target.outputs)), y)):
        raise InputError(
            f"The validation {rows} of {data.name} hold one class only, so they have no {task.metric}. One of each "
            "class would be enough: give --split stratified, a larger share, or --metric accuracy."
        )
