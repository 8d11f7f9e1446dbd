"""A level, a target and a metric together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from unsmooth.tasks.levels import LEVELS, Level
from unsmooth.tasks.metrics import METRICS
from unsmooth.tasks.targets import TARGETS, Target


@dataclass(frozen=True)
class Task:
    """What is predicted. `metric` names the customary metric for this data, which a run may override."""

    level: Level
    target: Target
    metric: str

    @classmethod
    def of(
        cls,
        *,
        level: str,
        kind: str,
        targets: Sequence[str],
        classes: Sequence[str] = (),
        metric: str,
        log_scale: bool = False,
    ) -> Self:
        """The task with these names. They are the keys of `to_json`."""
        target = TARGETS[kind](names=tuple(targets), classes=tuple(classes), log_scale=log_scale)
        return cls(LEVELS[level], target, metric)

    def to_json(self) -> dict[str, Any]:
        return {
            "level": self.level.name,
            "kind": self.target.kind,
            "targets": list(self.target.names),
            "classes": list(self.target.classes),
            "metric": self.metric,
            "log_scale": self.target.log_scale,
        }

    def __str__(self) -> str:
        return f"{self.level.name}-{self.target.kind}"

    def fitted(self, y: np.ndarray, metric: str) -> Self:
        """The task of one run, which has these training labels and this metric."""
        return replace(self, target=self.target.fitted(y), metric=metric)

    def score(self, logits: np.ndarray, y: np.ndarray) -> float:
        """The metric of a model's logits [rows, outputs]. It is NaN where the metric is not defined."""
        return self.target.score(METRICS[self.metric], self.target.decode(logits), y)
