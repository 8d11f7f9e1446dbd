"""A level, a target and a metric together."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from unsmooth.errors import InputError
from unsmooth.links import LinkKind
from unsmooth.tasks.levels import GRAPH, NODE, Level
from unsmooth.tasks.link_level import LinkLevel
from unsmooth.tasks.metrics import METRICS
from unsmooth.tasks.targets import TARGETS, Presence, Target

LEVELS: dict[str, Level] = {level.name: level for level in (NODE, GRAPH, LinkLevel())}


@dataclass(frozen=True)
class Task:
    """What is predicted. `metric` names the customary metric for this data, which a run may override.

    Attributes:
        own_metric: A user's function of labels and predictions, which `metric` then names. One column comes as a
            vector, and classes as indices with a matrix of probabilities.
    """

    level: Level
    target: Target
    metric: str
    own_metric: Callable[[np.ndarray, np.ndarray], float] | None = field(default=None, repr=False)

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
        links: LinkKind | None = None,
    ) -> Self:
        """The task with these names. They are the keys of `to_json`."""
        if links is not None:
            return cls(LinkLevel(links), Presence(names=tuple(targets)), metric)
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
            **({"links": self.level.kind} if isinstance(self.level, LinkLevel) else {}),
        }

    def __str__(self) -> str:
        return "link-prediction" if isinstance(self.level, LinkLevel) else f"{self.level.name}-{self.target.kind}"

    def require_metric(self, name: str) -> None:
        if name not in (fitting := [metric.name for metric in self.target.metrics]):
            raise InputError(f"The metric {name} does not fit {self}. Use {' or '.join(fitting)}.")

    def fitted(self, y: np.ndarray, metric: str) -> Self:
        """The task of one run, which has these training labels and this metric."""
        return replace(self, target=self.target.fitted(y), metric=metric)

    def score(self, logits: np.ndarray, y: np.ndarray) -> float:
        """The metric of a model's logits [rows, outputs]. It is NaN where the metric is not defined."""
        return self.score_predictions(self.target.decode(logits), y)

    def score_predictions(self, predicted: np.ndarray, y: np.ndarray) -> float:
        if self.own_metric is None:
            return self.target.score(METRICS[self.metric], predicted, y)
        if not len(y) or not np.isfinite(predicted).all():
            return math.nan
        y = y.astype(np.int64 if self.target.kind == "classification" else np.float64)
        return float(self.own_metric(*(array[:, 0] if array.shape[1] == 1 else array for array in (y, predicted))))
