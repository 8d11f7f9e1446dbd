"""Several trained models that predict as one, with calibrated probabilities or an interval."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from torch import Tensor

from unsmooth.data.dataset import Dataset
from unsmooth.models.model import Model


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Ensemble(Model):
    """Its logits are Σ scale · a member's logits + bias. Its embeddings are those of its first member.

    Attributes:
        members: They were trained on one split, so their outputs are in the same units. The heaviest comes first.
        margin: For regression, half of each target's interval, in the units of the logits. None where it is unknown.
    """

    members: tuple[Model, ...]
    scales: list[float]
    bias: list[float]
    margin: list[float | None]

    @classmethod
    def of(cls, members: Sequence[Model], scales: list[float], bias: list[float], margin: list[float | None]) -> Self:
        first = members[0]
        return cls(
            task=first.task,
            encoding=first.encoding,
            origin=first.origin,
            members=tuple(members),
            scales=scales,
            bias=bias,
            margin=margin,
        )

    def __repr__(self) -> str:
        return f"Ensemble({', '.join(map(repr, self.members))})"

    @property
    def libraries_of_features(self) -> set[str]:
        return {library for member in self.members for library in member.libraries_of_features}

    def logits(self, data: Dataset) -> np.ndarray:
        return self.combined([member.logits(data) for member in self.members])

    def combined(self, logits: Sequence[np.ndarray]) -> np.ndarray:
        return np.tensordot(self.scales, np.array(logits), 1) + self.bias

    def bounds(self, logits: np.ndarray) -> dict[str, np.ndarray]:
        """The `lower` and `upper` ends of each prediction's interval, if it has one."""
        if not self.margin:
            return {}
        margin, decode = np.array(self.margin, float), self.task.target.decode
        return {"lower": decode(logits - margin), "upper": decode(logits + margin)}

    def columns(self, data: Dataset) -> dict[str, np.ndarray]:
        return self.columns_of(self.logits(data))

    def columns_of(self, logits: np.ndarray) -> dict[str, np.ndarray]:
        columns = self.task.target.columns(self.task.target.decode(logits))
        for end, values in self.bounds(logits).items():
            columns |= self.task.target.by_target(end, values)
        return columns

    def embeddings(self, data: Dataset) -> np.ndarray:
        return self.members[0].embeddings(data)

    def tensors(self) -> dict[str, Tensor]:
        members = enumerate(self.members)
        return {f"{number}.{name}": tensor for number, member in members for name, tensor in member.tensors().items()}

    def description(self) -> dict[str, Any]:
        members = [member.description() for member in self.members]
        return {"members": members, "scales": self.scales, "bias": self.bias, "margin": self.margin}
