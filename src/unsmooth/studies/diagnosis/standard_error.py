"""Compare scores on one set of rows in the light of their standard error, and of what a constant guess scores."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from unsmooth.tasks.metrics import METRICS, Metric
from unsmooth.tasks.task import Task

STANDARD_ERRORS = 2


@dataclass(frozen=True)
class Score:
    """The mean score of one or more seeds. A missing score has the mean NaN, of which no comparison holds.

    Attributes:
        spread: The standard deviation over the seeds.
    """

    mean: float = math.nan
    spread: float = 0.0
    seeds: int = 1

    @classmethod
    def of(cls, scores: Sequence[float]) -> Self:
        spread = float(np.std(scores, ddof=1)) if len(scores) > 1 else 0.0
        return cls(statistics.fmean(scores), spread, len(scores))

    @property
    def is_missing(self) -> bool:
        return math.isnan(self.mean)


@dataclass(frozen=True, eq=False)
class StandardError:
    """The comparisons between scores on these rows.

    Attributes:
        y: The rows' labels, with one column for each score that the metric averages.
        guess: The best score that one prediction for all rows can have. A dead model reaches it, by choice of epoch.
    """

    metric: Metric
    y: np.ndarray
    guess: Score

    @classmethod
    def of(cls, task: Task, y: np.ndarray) -> Self:
        metric, target = METRICS[task.metric], task.target
        guesses = np.tile(target.constant_guess(metric, y), (len(y), 1))
        return cls(metric, target.scored_columns(metric, y, guesses)[0], Score(target.score(metric, guesses, y)))

    @property
    def perfect(self) -> Score:
        return Score(1.0 if self.metric.higher_is_better else 0.0)

    def gain(self, a: Score, b: Score) -> float:
        """How much better `a` is than `b`."""
        return self.metric.sign * (a.mean - b.mean)

    def lead(self, score: Score) -> float:
        """How much better the score is than a constant guess."""
        return self.gain(score, self.guess)

    def merit(self, score: Score) -> float:
        """A key that sorts scores from the worst to the best, with the missing ones first."""
        return -math.inf if score.is_missing else self.metric.sign * score.mean

    def best(self, *scores: Score) -> Score:
        return max(scores, key=self.merit, default=Score())

    def noise(self, a: Score, b: Score) -> float:
        """Two standard errors of their difference, from the choice of rows and from the spread over seeds.

        The two scores are treated as if they had been measured on different rows.
        """
        from_rows = [self.metric.standard_error(score.mean, self.y) for score in (a, b)]
        from_seeds = [score.spread / math.sqrt(score.seeds) for score in (a, b)]
        return STANDARD_ERRORS * math.hypot(*from_rows, *from_seeds)

    def beats(self, a: Score, *others: Score) -> bool:
        """`a` is better than each of the others by more than the noise."""
        return all(self.gain(a, other) > self.noise(a, other) for other in others)

    def learns(self, score: Score) -> bool:
        return self.beats(score, self.guess)

    def can_be_beaten(self, score: Score) -> bool:
        return self.beats(self.perfect, score)

    def matches(self, a: Score, b: Score) -> bool:
        """`b` does not beat `a`, and that is not for want of rows: the noise could not hide half the better's lead."""
        return not self.beats(b, a) and self.gain(b, a) + self.noise(a, b) < self.lead(self.best(a, b)) / 2

    def say(self, score: Score) -> str:
        return "no score" if score.is_missing else self.metric.score(score.mean, space=" ")

    def say_gap(self, gap: float) -> str:
        return self.metric.gap(gap, 0)

    def say_noise(self, a: Score, b: Score) -> str:
        seeds = max(a.seeds, b.seeds)
        sample = f"{len(self.y):,} validation rows" + (f" and {seeds} seeds" if seeds > 1 else "")
        return f"With {sample}, a gap of up to {self.say_gap(self.noise(a, b))} is noise."
