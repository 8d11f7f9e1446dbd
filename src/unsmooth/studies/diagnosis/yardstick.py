"""What a score on one set of rows is worth: its sampling noise, and its lead over a constant guess."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from unsmooth.data.dataset import Dataset, Task
from unsmooth.records import HIGHER_IS_BETTER
from unsmooth.training.scores import score

STANDARD_ERRORS = 2
_NAMES = {"accuracy": "accuracy", "roc_auc": "ROC AUC", "rmse": "RMSE", "mae": "MAE"}
_RELATIVE_VARIANCE = {"rmse": 1 / 2, "mae": math.pi / 2 - 1}  # Times the number of rows, for normal errors.


@dataclass(frozen=True, eq=False)
class Yardstick:
    """A score that is missing is NaN, of which no comparison holds.

    Attributes:
        y: The rows' labels, with one column for each score that the metric averages.
        guess: The best score that one prediction for all rows can have. A dead model reaches it, by choice of epoch.
    """

    metric: str
    y: np.ndarray
    guess: float

    @classmethod
    def of(cls, data: Dataset, metric: str, rows: np.ndarray) -> Self:
        y = data.y[rows]
        known = np.ma.masked_invalid(_columns(data.task, y))
        constant = (np.ma.median if metric == "mae" else np.ma.mean)(known, axis=0).filled(0)
        guess = score(metric, data.task, np.tile(constant, (len(y), 1)), y)
        if metric == "roc_auc" and data.task.kind == "classification" and data.task.outputs > 2:
            y = _columns(data.task, y)
        return cls(metric, y, guess)

    @property
    def name(self) -> str:
        return _NAMES[self.metric]

    def gain(self, a: float, b: float) -> float:
        """How much better `a` is than `b`."""
        return a - b if HIGHER_IS_BETTER[self.metric] else b - a

    def lead(self, value: float) -> float:
        return self.gain(value, self.guess)

    def best(self, *values: float) -> float:
        return max((v for v in values if not math.isnan(v)), key=lambda v: self.gain(v, 0), default=math.nan)

    def noise(self, a: float, b: float) -> float:
        """Two standard errors of their difference, as if they had been measured on different rows."""
        return STANDARD_ERRORS * math.sqrt(self._variance(a) + self._variance(b))

    def beats(self, a: float, b: float) -> bool:
        return self.gain(a, b) > self.noise(a, b)

    def learns(self, value: float) -> bool:
        return self.beats(value, self.guess)

    def matches(self, a: float, b: float) -> bool:
        """`b` does not beat `a`, and that is not for want of rows: the noise could not hide half the better's lead."""
        return not self.beats(b, a) and self.gain(b, a) + self.noise(a, b) < self.lead(self.best(a, b)) / 2

    def say(self, value: float) -> str:
        return say(self.metric, value)

    def say_gap(self, gap: float) -> str:
        return f"{100 * abs(gap):.1f} points" if self.metric == "accuracy" else _digits(abs(gap))

    def _variance(self, value: float) -> float:
        each = [_variance(self.metric, value, column[~np.isnan(column)]) for column in self.y.T]
        defined = [variance for variance in each if not math.isnan(variance)]
        return sum(defined) / len(defined) ** 2 if defined else math.nan


def say(metric: str, value: float) -> str:
    if math.isnan(value):
        return "no score"
    return f"{100 * value:.1f} %" if metric == "accuracy" else _digits(value)


def _variance(metric: str, value: float, labels: np.ndarray) -> float:
    """For a share, two successes and two failures are added, or a perfect score on few rows would seem certain."""
    count = len(labels)
    if metric in _RELATIVE_VARIANCE:
        return _RELATIVE_VARIANCE[metric] * value * value / count if count else math.nan
    p = (value * count + 2) / (count + 4)
    if metric == "accuracy":
        return p * (1 - p) / (count + 4) if count else math.nan
    yes, no = int(labels.sum()), int(count - labels.sum())  # Hanley and McNeil's formula for an area under the curve.
    spread = p * (1 - p) + (yes - 1) * (p / (2 - p) - p * p) + (no - 1) * (2 * p * p / (1 + p) - p * p)
    return spread / (yes * no) if yes and no else math.nan


def _columns(task: Task, y: np.ndarray) -> np.ndarray:
    return (y == np.arange(task.outputs)).astype(float) if task.kind == "classification" else y


def _digits(value: float) -> str:
    return f"{value:,.0f}" if 100 <= abs(value) < 1e9 else f"{value:#.3g}"
