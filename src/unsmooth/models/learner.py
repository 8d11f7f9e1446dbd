"""What every way of fitting a model offers, so that runs, sweeps and the search can treat them alike."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor

from unsmooth.data.dataset import Dataset
from unsmooth.models.model import Model
from unsmooth.models.problem import Problem
from unsmooth.training.selection import History, Limits


@dataclass(frozen=True, kw_only=True)
class Cost:
    """An estimate for one fit on one core.

    Attributes:
        epochs: The most that it runs.
        least_bytes: The memory that it needs when it saves all that it can.
    """

    seconds_to_prepare: float
    seconds_per_epoch: float
    epochs: int
    least_bytes: int


@dataclass(frozen=True, kw_only=True)
class Fitted:
    """What a fit leaves behind. `heads`, `prefixes` and `notes` are as in `Run`.

    Attributes:
        model: It is of no use if the status in `history` is `diverged`.
        logits: The model's logits for some rows of the problem. It reuses the features that the fit prepared.
        is_out_of_fold: The model has learned from the validation rows too. For those and the training rows, `logits`
            then come from models that did not see them.
    """

    model: Model
    depth: int
    history: History
    logits: Callable[[np.ndarray], np.ndarray]
    heads: list[float] = field(default_factory=list)
    prefixes: list[float] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    is_out_of_fold: bool = False


@dataclass(frozen=True)
class Learner(ABC):
    """A kind of model with all its settings. `registry.assemble(method, backbone, flat())` gives it again.

    Attributes:
        kind: Its name in the output of `fit`.
    """

    kind: ClassVar[str]

    @property
    @abstractmethod
    def method(self) -> str: ...

    @property
    @abstractmethod
    def backbone(self) -> str: ...

    @property
    @abstractmethod
    def depth(self) -> int: ...

    @property
    @abstractmethod
    def metric(self) -> str: ...

    def __str__(self) -> str:
        return f"{self.method} on {self.backbone}, depth {self.depth}"

    @abstractmethod
    def flat(self) -> dict[str, Any]:
        """Every setting, under the name that `--set` takes."""

    @abstractmethod
    def changed(self, values: Mapping[str, Any]) -> Self:
        """A copy with those of `values` that are its settings."""

    @abstractmethod
    def defaults(self, data: Dataset) -> dict[str, Any]:
        """The settings that it takes on this data, unless the user sets them."""

    @abstractmethod
    def check(self, data: Dataset) -> None:
        """Raise an `InputError` if it does not fit the data."""

    def description(self) -> dict[str, Any]:
        """What a saved model holds of it."""
        return {"method": self.method, "backbone": self.backbone, "settings": self.flat()}

    def identity(self) -> list[str]:
        """Whatever decides its result beside its method and settings, as text for a run's key."""
        return [self.backbone]

    def is_fused(self, device: torch.device) -> bool:
        """Whether it runs on our fused kernels there."""
        return False

    @abstractmethod
    def cost(self, data: Dataset) -> Cost: ...

    @abstractmethod
    def memory(self, data: Dataset, device: torch.device | None) -> int:
        """The bytes that a fit would take now. If that is more than is free, it raises an `InputError` with advice."""

    @abstractmethod
    def fit(self, problem: Problem, device: torch.device, limits: Limits) -> Fitted:
        """Fit a model. PyTorch is already seeded."""

    @abstractmethod
    def load(self, description: Mapping[str, Any], tensors: dict[str, Tensor], device: torch.device) -> Model:
        """The model that gave this description and these tensors."""
