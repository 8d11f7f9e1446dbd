"""Which candidate to train next: the baselines, the portfolio, a control for depth, and then refinements."""

import statistics
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import torch

from unsmooth.errors import InputError, warn
from unsmooth.records import HIGHER_IS_BETTER, Run
from unsmooth.studies.search.budget import Budget, as_typed
from unsmooth.studies.search.ledger import SHALLOW, Ledger
from unsmooth.studies.search.portfolio import Recipe, baselines, portfolio
from unsmooth.studies.search.refine import suggest
from unsmooth.studies.search.trial import Trial
from unsmooth.training import memory
from unsmooth.training.pace import seconds_per_epoch, seconds_to_prepare
from unsmooth.training.run import CPU
from unsmooth.training.settings import Settings, assemble, resolve

_SECONDS_TO_START = 8  # For the workers to import PyTorch and load the kernels.
_LEAST_EPOCHS = {"node": 100, "graph": 20}  # A candidate that has no time for so many is not started.
_BASELINE = {"node": 0.2, "graph": 0.1}  # The most of the budget for one. On graphs it seldom stops by itself.
_CANDIDATE, _PORTFOLIO = 0.3, 0.5  # Likewise for any other run, and for starting recipes.
_ANOTHER_SEED = 0.25  # The chance that a refinement only repeats a recipe's best settings, for the ensemble.
_ATTEMPTS = 20


class Idea(NamedTuple):
    role: str
    recipe: Recipe
    changes: Mapping[str, Any]
    variant: int = 0


class Planner:
    """Its only state is the ledger and the trials that are running, so a search resumes where it was.

    Args:
        device: Whose memory a candidate must fit in. None is this machine's main memory.
    """

    def __init__(self, ledger: Ledger, budget: Budget, device: torch.device | None) -> None:
        self._ledger, self._budget, self._device = ledger, budget, device
        self._problem, self._data = ledger.problem, ledger.problem.data
        train = ledger.problem.split.train
        self._baselines, self._portfolio = baselines(self._data, train), portfolio(self._data, train)
        self._least_epochs = _LEAST_EPOCHS[self._data.task.level]
        self.running: dict[str, dict[str, Any]] = {}

    def check_budget(self) -> None:
        """Refuse a budget in which the baselines cannot run."""
        if ideas := list(self._unstarted("baseline", self._baselines)):
            seconds = sum(self._least_seconds(each) for each in map(self._settings, ideas) if not self._too_large(each))
            if (short := _SECONDS_TO_START + seconds - self._budget.left) > 0:
                raise InputError(
                    f"A budget of {self._budget.seconds:g} s is too small to start the workers and train the baselines "
                    f"on this data. About --budget {as_typed(1.2 * (self._budget.seconds + short))} would be enough."
                )

    def has_baselines(self) -> bool:
        ended = sum(run.details["search"]["role"] == "baseline" for run in self._ledger.runs)
        return ended == sum(len(recipe.variants) for recipe in self._baselines)

    def ask(self) -> tuple[str, Trial] | None:
        slowness = self._slowness()
        for idea in self._ideas():
            if (seconds := self._seconds_for(idea, settings := self._settings(idea), slowness)) is None:
                continue
            number = self._next_number()
            labels = {"number": number, "role": idea.role, "recipe": idea.recipe.name, "variant": idea.variant}
            seed = (self._problem.origin["seed"] + number * (idea.role != "baseline")) % 2**32
            # A worker's start and compiling fall to its first runs, and must not weaken a baseline.
            assured = seconds - seconds_to_prepare(self._data, settings) if idea.role == "baseline" else 0
            hurdles = self._hurdles(idea, settings)
            trial = Trial(self._data, settings, seed, False, seconds=seconds, hurdles=hurdles, assured=assured)
            if not (reason := self._too_large(settings)):
                self.running[key := trial.key()] = labels
                return key, trial
            if idea.role == "baseline":  # It is shown all the same.
                if not idea.variant:
                    warn(f"The baseline “{idea.recipe.name}” cannot run. {reason}")
                self._ledger.add(trial.failed(reason, CPU), labels, self._budget.spent)
        return None

    def _next_number(self) -> int:
        return 1 + max((labels["number"] for labels in self._started()), default=-1)

    def _ideas(self) -> Iterator[Idea]:
        yield from self._unstarted("baseline", self._baselines)
        if self._budget.spent < _PORTFOLIO * self._budget.seconds:
            yield from self._unstarted("portfolio", self._portfolio)
        recipes = {recipe.name: recipe for recipe in (*self._baselines, *self._portfolio)}
        ranked = self._ledger.ranked()
        # Many workers may be free before any run has ended.
        leaders = list({run.details["search"]["recipe"]: None for run in ranked})
        leaders = leaders or [recipe.name for recipe in self._portfolio]
        if ranked and ranked[0].steps > SHALLOW and not self._started("control", recipe := recipes[leaders[0]]):
            yield Idea("control", recipe, _own(ranked[0], recipe) | {"depth": SHALLOW})
        random = np.random.default_rng([self._problem.origin["seed"], self._next_number()])
        for _ in range(_ATTEMPTS):
            recipe = recipes[leaders[min(random.geometric(0.45), len(leaders)) - 1]]
            ranked = self._ledger.ranked(recipe=recipe.name)
            changes = _own(ranked[0], recipe) if ranked else {}
            if random.random() > _ANOTHER_SEED:
                suggested = suggest(recipe.space, ranked, int(random.integers(2**31)))
                # Only some settings move from the best run's: few trials fit in a budget, and most leaps are bad.
                changes |= {name: value for name, value in suggested.items() if random.random() < 0.5}
            yield Idea("refinement", recipe, changes)

    def _unstarted(self, role: str, recipes: list[Recipe]) -> Iterator[Idea]:
        for recipe in recipes:
            started = {labels.get("variant", 0) for labels in self._started(role, recipe)}
            yield from (Idea(role, recipe, each, n) for n, each in enumerate(recipe.variants) if n not in started)

    def _started(self, role: str | None = None, recipe: Recipe | None = None) -> list[dict[str, Any]]:
        every = [*(run.details["search"] for run in self._ledger.runs), *self.running.values()]
        return [
            labels for labels in every if recipe is None or (labels["role"], labels["recipe"]) == (role, recipe.name)
        ]

    def _settings(self, idea: Idea) -> Settings:
        recipe = idea.recipe
        overrides = {**recipe.settings, **idea.changes, "metric": self._problem.metric}
        return resolve(self._data, recipe.method, recipe.backbone, overrides)

    def _seconds_for(self, idea: Idea, settings: Settings, slowness: float) -> float | None:
        """How long it may run, or None if the time that is left is too short."""
        whole, left, least = self._budget.seconds, self._budget.left, self._least_seconds(settings)
        if idea.role == "baseline":
            return max(_BASELINE[self._data.task.level] * whole / len(idea.recipe.variants), least)
        seconds = left if left < 1.5 * _CANDIDATE * whole else _CANDIDATE * whole
        return seconds if seconds > max(least * slowness, 1) else None

    def _too_large(self, settings: Settings) -> str | None:
        return memory.shortage(self._data, settings, self._device)

    def _least_seconds(self, settings: Settings) -> float:
        return seconds_to_prepare(self._data, settings) + self._least_epochs * seconds_per_epoch(self._data, settings)

    def _slowness(self) -> float:
        """How much longer than their estimates the latest runs took."""
        ratios = [
            run.seconds_per_epoch / seconds_per_epoch(self._data, assemble(run.method, run.backbone, run.settings))
            for run in self._ledger.runs[-8:]
            if run.seconds_per_epoch and run.backbone != "ppr"
        ]
        return statistics.median(ratios or [1])

    def _hurdles(self, idea: Idea, settings: Settings) -> dict[int, float]:
        """Halfway, a new recipe must match the worst baseline, and a refinement the median of its recipe's runs."""
        best = max if HIGHER_IS_BETTER[self._problem.metric] else min
        if idea.role == "portfolio" and self.has_baselines():
            scores = [run.val for run in self._ledger.baselines() if run.val is not None]
            return {settings.epochs // 2: (min if best is max else max)(scores)} if scores else {}
        peers = [run for run in self._ledger.ranked(recipe=idea.recipe.name) if run.status == "done"]
        if idea.role != "refinement" or len(peers) < 2:
            return {}
        epoch = max(int(statistics.median(run.epochs for run in peers)) // 2, 1)
        return {epoch: statistics.median(best(filter(None, run.history["val"][:epoch]), default=0) for run in peers)}


def _own(run: Run, recipe: Recipe) -> dict[str, Any]:
    return {name: run.settings[name] for name in recipe.space}
