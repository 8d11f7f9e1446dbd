"""Which candidate to train next: baselines, a probe of depth, the portfolio, and then refinements."""

import statistics
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import torch

from unsmooth import memory
from unsmooth.durations import as_typed
from unsmooth.errors import InputError, warn
from unsmooth.findings import SearchEntry
from unsmooth.models.learner import Cost, Learner
from unsmooth.models.registry import assemble, learner_kind
from unsmooth.records import Run
from unsmooth.studies.search.budget import Budget
from unsmooth.studies.search.history import SHALLOW, SearchHistory
from unsmooth.studies.search.portfolio import portfolio
from unsmooth.studies.search.recipe import Recipe
from unsmooth.studies.search.refine import suggest
from unsmooth.studies.search.trial import Trial, known_features
from unsmooth.tasks.metrics import METRICS
from unsmooth.training.process import CPU

_SECONDS_TO_START = 8  # The workers need this long to import PyTorch and load the kernels.
_SHARE_OF_PROBE = 0.1
_SHARE_OF_PORTFOLIO = 0.5  # No new recipe starts after so much of the budget.
_SHARE_OF_SLOW_BASELINE, _QUICK_SECONDS = 0.1, 5  # A plain network that needs more than both is left out.
_LEAST_ROUNDS = 12
_MOST_REFINEMENTS_OF_TABULAR = 3  # They gain little from their settings, and nothing from another seed.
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
        self._portfolio = portfolio(history.problem, budget.seconds)
        self.running: dict[str, SearchEntry] = {}

    def check_budget(self) -> None:
        """Refuse a budget in which the trees and the kernel machine cannot run."""
        needed = self._unstarted("baseline", [recipe for recipe in self._portfolio.baselines if recipe.is_tabular])
        if costs := [(candidate, self._learner(candidate).cost(self._data)) for candidate in needed]:
            seconds = max(self._least_seconds(candidate, cost) for candidate, cost in costs)
            if (short := _SECONDS_TO_START + seconds - self._budget.left) > 0:
                raise InputError(
                    f"A budget of {self._budget.seconds:g} s is too small to start the workers and train the baselines "
                    f"on this data. About --budget {as_typed(1.2 * (self._budget.seconds + short))} would be enough."
                )

    def has_baselines(self) -> bool:
        is_running = any(entry.role == "baseline" for entry in self.running.values())
        return not is_running and not any(self._unstarted("baseline", self._portfolio.baselines))

    def better_budget(self) -> float | None:
        """If time held the networks back, the seconds in which the best of them, or the first, would train in full."""
        planned = [each for each in self._history.ranked() if each.entry.role in ("deep", "portfolio")]
        if networks := [each for each in planned if learner_kind(each.run.backbone) == "network"]:
            run = networks[0].run
            if run.status != "timed-out" or run.epochs > run.settings["epochs"] / 2:
                return None
            return self._budget.seconds * run.settings["epochs"] / run.epochs
        cost = self._portfolio.recipes[0].learner(self._data, {}).cost(self._data)
        return max(2 * self._budget.seconds, 2 * (cost.seconds_to_prepare + cost.epochs * cost.seconds_per_epoch))

    def ask(self) -> tuple[str, Trial] | None:
        slowness = self._slowness()
        for candidate in self._candidates():
            learner, is_comparison = self._learner(candidate), candidate.role in ("baseline", "control")
            cost = learner.cost(self._data)
            if self._waits_for_descriptors(learner):
                continue
            if (seconds := self._seconds_for(candidate, cost, slowness)) is None:
                continue
            number, seed = self._next_number(), self._problem.origin.seed
            entry = SearchEntry(
                number=number, role=candidate.role, recipe=candidate.recipe.name, variant=candidate.variant
            )
            # A worker's start and compiling fall to its first runs, and must not weaken a baseline or the probe.
            is_assured = is_comparison and not self.has_baselines()
            trial = Trial(
                self._data,
                learner,
                seed if is_comparison else (seed + number) % 2**32,
                test=False,
                seconds=seconds,
                hurdles=self._hurdles(candidate, cost),
                assured_seconds=seconds - cost.seconds_to_prepare if is_assured else 0,
                features=known_features(self._data),
            )
            if not (obstacle := self._memory_shortage(cost) or self._slowness_of_baseline(candidate, cost)):
                self.running[key := trial.key()] = entry
                return key, trial
            if candidate.role == "baseline":  # The report shows it all the same.
                if not candidate.variant:
                    warn(f"The baseline “{candidate.recipe.name}” cannot run. {obstacle}")
                self._history.add(trial.failed(obstacle, CPU), entry, self._budget.spent)
        return None

    def _waits_for_descriptors(self, learner: Learner) -> bool:
        """The first run on molecules computes their descriptors. Others that need them wait, and take them over."""
        values = (value for name, value in learner.flat().items() if name.rpartition(".")[2] == "descriptors")
        is_first_running = any(entry.number == 0 for entry in self.running.values())
        return self._data.smiles is not None and is_first_running and any(v not in (False, "none") for v in values)

    def _next_number(self) -> int:
        return 1 + max((entry.number for entry in self._entries()), default=-1)

    def _candidates(self) -> Iterator[Candidate]:
        """The candidates in the order in which they should start. The first that fits the time and the memory does."""
        chosen, is_early = self._portfolio, self._budget.spent < _SHARE_OF_PORTFOLIO * self._budget.seconds
        yield from self._unstarted("baseline", chosen.baselines[:1])
        if chosen.deep:  # Its answer decides how the rest of the time is spent.
            yield from self._probes()
        yield from self._unstarted("baseline", chosen.baselines[1:])
        if not self._history.networks_lead():
            yield from self._unstarted("portfolio", chosen.tabular)
        if self._history.depth_pays():
            yield from self._unstarted("deep", chosen.deep)
        yield from self._unstarted("portfolio", chosen.recipes[:2])
        yield from self._probes()
        if is_early:
            yield from self._unstarted("portfolio", [*chosen.recipes, *chosen.tabular])
        random = np.random.default_rng([self._problem.origin.seed, self._next_number()])
        leaders = self._leaders()
        for _ in range(_ATTEMPTS):
            yield self._refinement(leaders[min(random.geometric(0.45), len(leaders)) - 1], random)

    def _probes(self) -> Iterator[Candidate]:
        """First the deep run, and then one at depth 2 with as many epochs as that had time for."""
        probe = self._portfolio.probe
        started = self._started_variants("control", probe)
        if 0 not in started:
            yield Candidate("control", probe, {})
        elif 1 not in started and (deep := self._history.depth_pair().get("deep")):
            yield Candidate("control", probe, {"depth": SHALLOW, "epochs": deep.run.epochs}, variant=1)

    def _leaders(self) -> list[Recipe]:
        """The recipes that are worth refining, the best first. Many workers may be free before any run has ended."""
        recipes, refined = self._portfolio.by_name, [e.recipe for e in self._entries() if e.role == "refinement"]
        ranked = (recipes.get(name) for name in dict.fromkeys(entry.recipe for _, entry in self._history.ranked()))
        leaders = [
            recipe
            for recipe in ranked
            if recipe
            and not (recipe.is_tabular and refined.count(recipe.name) >= _MOST_REFINEMENTS_OF_TABULAR)
            and recipe.backbone != "overlap"  # It has nothing to refine.
        ]
        return leaders or self._portfolio.recipes

    def _refinement(self, recipe: Recipe, random: np.random.Generator) -> Candidate:
        ranked = self._history.ranked(recipe.name)
        changes = _searched_settings(ranked[0].run, recipe) if ranked else {}
        if recipe.is_tabular or random.random() > _CHANCE_OF_ANOTHER_SEED:
            suggested = suggest(recipe.space, ranked, int(random.integers(2**31)))
            # Only some settings move from the best run's: few trials fit in a budget, and most leaps are bad.
            changes |= {name: value for name, value in suggested.items() if recipe.is_tabular or random.random() < 0.5}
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
        """How long it may run, or None if that is too short for it."""
        role, recipe, whole, left = candidate.role, candidate.recipe, self._budget.seconds, self._budget.left
        least, share = self._least_seconds(candidate, cost), recipe.share * whole / len(recipe.variants)
        if recipe.is_tabular:
            share += cost.seconds_to_prepare
        if role == "baseline":
            return max(min(share, left), least)
        if recipe.is_tabular:
            seconds, least = min(share, left), 2 * least
        elif role == "control":
            seconds, least = min(_SHARE_OF_PROBE * whole, left), least * slowness / 2
        else:
            least *= slowness
            share = max(share, 3 * least)  # On large data, a few long runs beat many that have barely begun.
            seconds = left if role == "deep" or left < 1.5 * share else share
        return seconds if seconds > max(least, 1) else None

    def _slowness_of_baseline(self, candidate: Candidate, cost: Cost) -> str | None:
        seconds = self._least_seconds(candidate, cost) * len(candidate.recipe.variants)
        limit = max(_SHARE_OF_SLOW_BASELINE * self._budget.seconds, _QUICK_SECONDS)
        if candidate.role != "baseline" or candidate.recipe.is_tabular or seconds <= limit:
            return None
        enough = as_typed(seconds / _SHARE_OF_SLOW_BASELINE)
        return f"It needs about {as_typed(seconds)}, and is left out of a budget under {enough}."

    def _memory_shortage(self, cost: Cost) -> str | None:
        if cost.least_bytes <= (free := memory.available(self._device)):
            return None
        return f"It needs about {memory.size(cost.least_bytes)}, and {memory.size(free)} is free."

    def _least_seconds(self, candidate: Candidate, cost: Cost) -> float:
        epochs = _LEAST_ROUNDS if candidate.recipe.is_tabular else self._portfolio.least_epochs
        return cost.seconds_to_prepare + min(epochs, cost.epochs) * cost.seconds_per_epoch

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
        if candidate.recipe.is_tabular:
            return {}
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
