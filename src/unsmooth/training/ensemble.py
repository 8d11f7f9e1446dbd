"""Several trained models that predict as one, with calibrated probabilities or an interval."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from unsmooth.data.dataset import Dataset
from unsmooth.training.model import Model
from unsmooth.training.predictor import Predictor


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Ensemble(Predictor):
    """Its logits are Σ scale · a member's logits + bias. Its embeddings are those of its first member.

    Attributes:
        members: Trained on one split, so that their outputs are in the same units. The heaviest comes first.
        margin: For regression, half of each target's interval, in the units of the logits. None where it is unknown.
    """

    members: tuple[Model, ...]
    scales: list[float]
    bias: list[float]
    margin: list[float | None]

    @classmethod
    def of(cls, members: Sequence[Model], scales: list[float], bias: list[float], margin: list[float | None]) -> Self:
        encoding, objective = members[0].encoding, members[0].objective
        return cls(
            encoding=encoding, objective=objective, members=tuple(members), scales=scales, bias=bias, margin=margin
        )

    def __repr__(self) -> str:
        return f"Ensemble({', '.join(map(repr, self.members))})"

    def logits(self, data: Dataset) -> Tensor:
        return self.combined([member.logits(data) for member in self.members])

    def combined(self, logits: Sequence[Tensor]) -> Tensor:
        return sum((scale * z for scale, z in zip(self.scales, logits, strict=True)), torch.tensor(self.bias))

    def bounds(self, logits: Tensor) -> list[np.ndarray]:
        margin = torch.from_numpy(np.array(self.margin, float))
        return [self.objective.decode(logits + sign * margin) for sign in (-1, 1)] if self.margin else []

    def embeddings(self, data: Dataset) -> np.ndarray:
        return self.members[0].embeddings(data)
