"""Run a search until its budget is spent, and keep a usable model on disk all the while."""

import math
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace

from unsmooth import progress
from unsmooth.studies.job import Job
from unsmooth.studies.pool import Pool
from unsmooth.studies.search.budget import Budget
from unsmooth.studies.search.history import SearchHistory
from unsmooth.studies.search.planner import Planner

_SAVES = 10  # The model is saved after the first run, and then at most this often over the whole budget.


def search(history: SearchHistory, planner: Planner, budget: Budget, pool: Pool, save: Callable[[], None]) -> bool:
    """Fill the history. Returns whether Ctrl-C ended it, which is raised instead if no run has finished."""
    saved = -math.inf
    try:
        with (
            progress.bar("Seconds", math.ceil(budget.seconds)) as advance,
            closing(pool.stream(_PlannedTrials(history, planner, budget, advance))) as finished,
        ):
            for key, run in finished:
                history.add(replace(run, key=key), entry := planner.running.pop(key), budget.spent)
                if run.status == "failed":
                    progress.say(f"Failed: {entry.recipe}. {run.notes[-1]}")
                if history.models and budget.spent > saved + budget.seconds / _SAVES and budget.left > 2:
                    save()
                    saved = budget.spent
    except KeyboardInterrupt:
        if not history.models:
            raise
        progress.say("Interrupted. Choosing among the runs that have finished.")
        return True
    return False


class _PlannedTrials:
    def __init__(
        self, history: SearchHistory, planner: Planner, budget: Budget, advance: Callable[[str], None]
    ) -> None:
        self._history, self._planner, self._budget, self._advance, self._shown = history, planner, budget, advance, 0
        self._refused_at = -1

    def ask(self) -> tuple[str, Job] | None:
        """When nothing fits, only a further result can change that."""
        if self._refused_at != len(self._history.finished) and (offer := self._planner.ask()):
            return offer
        self._refused_at = len(self._history.finished)
        return None

    def tick(self) -> bool:
        """Trials end in time by themselves. One that does not is abandoned, unless it is a baseline."""
        while self._shown < min(self._budget.spent, self._budget.seconds):
            best = next((each for each in self._history.ranked() if each.run.val is not None), None)
            leader = f", led by {best.entry.recipe} at {best.run.val:.4f}" if best else ""
            self._advance(f"{len(self._history.finished)} runs{leader}")
            self._shown += 1
        return self._budget.left > -0.03 * self._budget.seconds or not self._planner.has_baselines()
