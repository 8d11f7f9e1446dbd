"""A model that a search may train, and the ranges in which it may be refined."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution

from unsmooth.data.dataset import Dataset
from unsmooth.errors import InputError
from unsmooth.models.learner import Learner
from unsmooth.models.registry import is_tabular, resolve


@dataclass(frozen=True)
class Recipe:
    """A model that works well on some data, and the settings in which it may be refined.

    Attributes:
        variants: Each changes the settings, and is run once. The best on validation stands for a baseline.
        share: The share of the budget that all its variants together may take.
    """

    name: str
    method: str
    backbone: str
    settings: Mapping[str, Any] = field(default_factory=dict)
    space: Mapping[str, BaseDistribution] = field(default_factory=dict)
    variants: Sequence[Mapping[str, Any]] = ({},)
    share: float = 0.3

    @property
    def is_tabular(self) -> bool:
        return is_tabular(self.backbone)

    def changed(self, name: str, settings: Mapping[str, Any], **fields: Any) -> Self:
        return replace(self, name=name, settings={**self.settings, **settings}, **fields)

    def learner(self, data: Dataset, changes: Mapping[str, Any]) -> Learner:
        return resolve(data, self.method, self.backbone, {**self.settings, **changes})

    def fits(self, data: Dataset) -> bool:
        try:
            self.learner(data, {})
        except InputError:  # One of its remedies objects to the task.
            return False
        return True


def among(*values: Any) -> BaseDistribution:
    return CategoricalDistribution(values)


def log_range(low: float, high: float) -> BaseDistribution:
    return FloatDistribution(low, high, log=True)
