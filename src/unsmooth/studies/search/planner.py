"""Which candidate to train next: the baselines, the portfolio, a control for depth, and then refinements."""

import statistics
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import torch

from unsmooth import memory
from unsmooth.errors import InputError, warn
from unsmooth.findings import SearchEntry
from unsmooth.models.learner import Cost, Learner
from unsmooth.models.registry import assemble
from unsmooth.records import Run
from unsmooth.studies.search.budget import Budget, as_typed
from unsmooth.studies.search.history import SHALLOW, SearchHistory
from unsmooth.studies.search.portfolio import Recipe, portfolio
from unsmooth.studies.search.refine import suggest
from unsmooth.studies.search.trial import Trial
from unsmooth.tasks.metrics import METRICS
from unsmooth.training.process import CPU

_SECONDS_TO_START = 8  # The workers need this long to import PyTorch and load the kernels.
_SHARE_OF_ONE_RUN = 0.3  # No run but the last ones may take more of the budget.
_SHARE_OF_PORTFOLIO = 0.5  # No new recipe starts after so much of the budget.
_CHANCE_OF_ANOTHER_SEED = 0.25  # Such a refinement only repeats a recipe's best settings, for the ensemble.
_ATTEMPTS = 20


class Candidate(NamedTuple):
    """A recipe with some settings changed, which the search may train."""

    role: str
    recipe: Recipe
    changes: Mapping[str, Any]
    variant: int = 0


class Planner:
    """Its only state is the history and the trials that are running, so a search resumes where it was.

    Args:
        device: The device whose memory a candidate must fit in. None is this machine's main memory.
    """

    def __init__(self, history: SearchHistory, budget: Budget, device: torch.device | None) -> None:
        self._history, self._budget, self._device = history, budget, device
        self._problem, self._data = history.problem, history.problem.data
        self._portfolio = portfolio(self._data, history.problem.split.train)
        self.running: dict[str, SearchEntry] = {}

    def check_budget(self) -> None:
        """Refuse a budget in which the baselines cannot run."""
        baselines = self._unstarted("baseline", self._portfolio.baselines)
        if costs := [self._learner(candidate).cost(self._data) for candidate in baselines]:
            seconds = sum(self._least_seconds(cost) for cost in costs if not self._memory_shortage(cost))
            if (short := _SECONDS_TO_START + seconds - self._budget.left) > 0:
                raise InputError(
                    f"A budget of {self._budget.seconds:g} s is too small to start the workers and train the baselines "
                    f"on this data. About --budget {as_typed(1.2 * (self._budget.seconds + short))} would be enough."
                )

    def has_baselines(self) -> bool:
        ended = sum(entry.role == "baseline" for _, entry in self._history.finished)
        return ended == sum(len(recipe.variants) for recipe in self._portfolio.baselines)

    def ask(self) -> tuple[str, Trial] | None:
        slowness = self._slowness()
        for candidate in self._candidates():
            learner, is_baseline = self._learner(candidate), candidate.role == "baseline"
            cost = learner.cost(self._data)
            if (seconds := self._seconds_for(candidate, cost, slowness)) is None:
                continue
            number, seed = self._next_number(), self._problem.origin.seed
            entry = SearchEntry(
                number=number, role=candidate.role, recipe=candidate.recipe.name, variant=candidate.variant
            )
            trial = Trial(
                self._data,
                learner,
                seed if is_baseline else (seed + number) % 2**32,
                test=False,
                seconds=seconds,
                hurdles=self._hurdles(candidate, cost),
                # A worker's start and compiling fall to its first runs, and must not weaken a baseline.
                assured_seconds=seconds - cost.seconds_to_prepare if is_baseline else 0,
            )
            if not (shortage := self._memory_shortage(cost)):
                self.running[key := trial.key()] = entry
                return key, trial
            if is_baseline:  # The report shows it all the same.
                if not candidate.variant:
                    warn(f"The baseline “{candidate.recipe.name}” cannot run. {shortage}")
                self._history.add(trial.failed(shortage, CPU), entry, self._budget.spent)
        return None

    def _next_number(self) -> int:
        return 1 + max((entry.number for entry in self._entries()), default=-1)

    def _candidates(self) -> Iterator[Candidate]:
        """The candidates in the order in which they should start. The first that fits the time and the memory does."""
        yield from self._unstarted("baseline", self._portfolio.baselines)
        if self._budget.spent < _SHARE_OF_PORTFOLIO * self._budget.seconds:
            yield from self._unstarted("portfolio", self._portfolio.recipes)
        by_name = {recipe.name: recipe for recipe in (*self._portfolio.baselines, *self._portfolio.recipes)}
        ranked = self._history.ranked()
        # Many workers may be free before any run has ended.
        leaders = [
            by_name[name] for name in dict.fromkeys(entry.recipe for _, entry in ranked)
        ] or self._portfolio.recipes
        if ranked and ranked[0].run.steps > SHALLOW and not self._started_variants("control", leaders[0]):
            yield Candidate("control", leaders[0], _searched_settings(ranked[0].run, leaders[0]) | {"depth": SHALLOW})
        random = np.random.default_rng([self._problem.origin.seed, self._next_number()])
        for _ in range(_ATTEMPTS):
            yield self._refinement(leaders[min(random.geometric(0.45), len(leaders)) - 1], random)

    def _refinement(self, recipe: Recipe, random: np.random.Generator) -> Candidate:
        ranked = self._history.ranked(recipe.name)
        changes = _searched_settings(ranked[0].run, recipe) if ranked else {}
        if random.random() > _CHANCE_OF_ANOTHER_SEED:
            suggested = suggest(recipe.space, ranked, int(random.integers(2**31)))
            # Only some settings move from the best run's: few trials fit in a budget, and most leaps are bad.
            changes |= {name: value for name, value in suggested.items() if random.random() < 0.5}
        return Candidate("refinement", recipe, changes)

    def _unstarted(self, role: str, recipes: list[Recipe]) -> Iterator[Candidate]:
        for recipe in recipes:
            started = self._started_variants(role, recipe)
            for variant, changes in enumerate(recipe.variants):
                if variant not in started:
                    yield Candidate(role, recipe, changes, variant)

    def _entries(self) -> list[SearchEntry]:
        return [*(entry for _, entry in self._history.finished), *self.running.values()]

    def _started_variants(self, role: str, recipe: Recipe) -> set[int]:
        return {entry.variant for entry in self._entries() if (entry.role, entry.recipe) == (role, recipe.name)}

    def _learner(self, candidate: Candidate) -> Learner:
        return candidate.recipe.learner(self._data, {**candidate.changes, "metric": self._problem.task.metric})

    def _seconds_for(self, candidate: Candidate, cost: Cost, slowness: float) -> float | None:
        """How long it may run, or None if the time that is left is too short."""
        whole, left, least = self._budget.seconds, self._budget.left, self._least_seconds(cost)
        if candidate.role == "baseline":
            return max(self._portfolio.share_of_a_baseline * whole / len(candidate.recipe.variants), least)
        seconds = left if left < 1.5 * _SHARE_OF_ONE_RUN * whole else _SHARE_OF_ONE_RUN * whole
        return seconds if seconds > max(least * slowness, 1) else None

    def _memory_shortage(self, cost: Cost) -> str | None:
        if cost.least_bytes <= (free := memory.available(self._device)):
            return None
        return f"It needs about {memory.size(cost.least_bytes)}, and {memory.size(free)} is free."

    def _least_seconds(self, cost: Cost) -> float:
        return cost.seconds_to_prepare + self._portfolio.least_epochs * cost.seconds_per_epoch

    def _slowness(self) -> float:
        """How much longer than their estimates the epochs of the latest networks took."""
        ratios = []
        for run in self._history.runs[-8:]:
            learner = assemble(run.method, run.backbone, run.settings)
            if run.seconds_per_epoch and learner.kind == "network":
                ratios.append(run.seconds_per_epoch / learner.cost(self._data).seconds_per_epoch)
        return statistics.median(ratios or [1])

    def _hurdles(self, candidate: Candidate, cost: Cost) -> dict[int, float]:
        """Halfway, a new recipe must match the worst baseline, and a refinement the median of its recipe's runs."""
        best, worst = (max, min) if METRICS[self._problem.task.metric].higher_is_better else (min, max)
        if candidate.role == "portfolio" and self.has_baselines():
            scores = [run.val for run, _ in self._history.baselines() if run.val is not None]
            return {cost.epochs // 2: worst(scores)} if scores else {}
        peers = [run for run, _ in self._history.ranked(candidate.recipe.name) if run.status == "done"]
        if candidate.role != "refinement" or len(peers) < 2:
            return {}
        epoch = max(int(statistics.median(run.epochs for run in peers)) // 2, 1)
        return {epoch: statistics.median(best(filter(None, run.history["val"][:epoch]), default=0) for run in peers)}


def _searched_settings(run: Run, recipe: Recipe) -> dict[str, Any]:
    return {name: run.settings[name] for name in recipe.space}
