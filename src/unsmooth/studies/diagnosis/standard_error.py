"""Compare scores on one set of rows in the light of their standard error, and of what a constant guess scores."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from unsmooth.tasks.metrics import METRICS, Metric
from unsmooth.tasks.task import Task

STANDARD_ERRORS = 2


@dataclass(frozen=True, eq=False)
class StandardError:
    """A score that is missing is NaN, of which no comparison holds.

    Attributes:
        y: The rows' labels, with one column for each score that the metric averages.
        guess: The best score that one prediction for all rows can have. A dead model reaches it, by choice of epoch.
    """

    metric: Metric
    y: np.ndarray
    guess: float

    @classmethod
    def of(cls, task: Task, y: np.ndarray) -> Self:
        metric, target = METRICS[task.metric], task.target
        guesses = np.tile(target.constant_guess(metric, y), (len(y), 1))
        return cls(metric, target.scored_columns(metric, y, guesses)[0], target.score(metric, guesses, y))

    def gain(self, a: float, b: float) -> float:
        """How much better `a` is than `b`."""
        return self.metric.sign * (a - b)

    def lead(self, score: float) -> float:
        """How much better the score is than a constant guess."""
        return self.gain(score, self.guess)

    def best(self, *scores: float) -> float:
        return max((s for s in scores if not math.isnan(s)), key=lambda s: self.metric.sign * s, default=math.nan)

    def noise(self, a: float, b: float) -> float:
        """Two standard errors of their difference, as if they had been measured on different rows."""
        return STANDARD_ERRORS * math.hypot(*(self.metric.standard_error(score, self.y) for score in (a, b)))

    def beats(self, a: float, b: float) -> bool:
        return self.gain(a, b) > self.noise(a, b)

    def learns(self, score: float) -> bool:
        return self.beats(score, self.guess)

    def matches(self, a: float, b: float) -> bool:
        """`b` does not beat `a`, and that is not for want of rows: the noise could not hide half the better's lead."""
        return not self.beats(b, a) and self.gain(b, a) + self.noise(a, b) < self.lead(self.best(a, b)) / 2

    def say(self, score: float) -> str:
        return "no score" if math.isnan(score) else self.metric.score(score, space=" ")

    def say_gap(self, gap: float) -> str:
        return self.metric.gap(gap, 0)
