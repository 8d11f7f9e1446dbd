"""Several trained models that predict as one, with calibrated probabilities or an interval."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from torch import Tensor

from unsmooth.data.dataset import Dataset
from unsmooth.models.model import Model
from unsmooth.models.network_model import NetworkModel


def widening(logits: np.ndarray, weights: np.ndarray, spread: np.ndarray | float) -> np.ndarray:
    """√(1 + variance / spread²), with the weighted variance over the members, which are the first axis."""
    variance = (weights * np.square(logits - (weights * logits).sum(0))).sum(0)
    return np.sqrt(1 + variance / np.square(spread))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Ensemble(Model):
    """Its logits are Σ scale · a member's logits + bias. Its embeddings are those of its first network.

    Attributes:
        members: They were trained on one split, so their outputs are in the same units. The heaviest comes first.
        scales: One for each member that has a say. A further member is only there for its embeddings.
        margin: For regression, half of each target's interval where the members agree, in the units of the logits.
            None where it is unknown.
        spread: For each target, how the margin grows as they disagree: see `widening`. If it is empty, it does not.
    """

    members: tuple[Model, ...]
    scales: list[float]
    bias: list[float]
    margin: list[float | None]
    spread: list[float]

    @classmethod
    def of(
        cls,
        members: Sequence[Model],
        scales: list[float],
        bias: list[float],
        margin: list[float | None],
        spread: list[float],
    ) -> Self:
        first = members[0]
        return cls(
            task=first.task,
            encoding=first.encoding,
            origin=first.origin,
            members=tuple(members),
            scales=scales,
            bias=bias,
            margin=margin,
            spread=spread,
        )

    def __repr__(self) -> str:
        return f"Ensemble({', '.join(map(repr, self.members))})"

    @property
    def network(self) -> NetworkModel | None:
        return next((member for member in self.members if isinstance(member, NetworkModel)), None)

    @property
    def libraries_of_features(self) -> set[str]:
        return {library for member in self.members for library in member.libraries_of_features}

    @property
    def takes_labels(self) -> bool:
        return any(member.takes_labels for member in self.members)

    def pinned_to(self, data: Dataset) -> Self:
        return replace(self, members=tuple(member.pinned_to(data) for member in self.members))

    def member_logits(self, data: Dataset) -> list[np.ndarray]:
        return [member.logits(data) for member in self.members[: len(self.scales)]]

    def logits(self, data: Dataset) -> np.ndarray:
        return self.combined(self.member_logits(data))

    def combined(self, member_logits: Sequence[np.ndarray]) -> np.ndarray:
        return np.tensordot(self.scales, np.array(member_logits), 1) + self.bias

    def bounds(self, member_logits: Sequence[np.ndarray]) -> dict[str, np.ndarray]:
        """The `lower` and `upper` ends of each prediction's interval, if it has one."""
        if not self.margin:
            return {}
        logits, margin, decode = self.combined(member_logits), np.array(self.margin, float), self.task.target.decode
        if self.spread:
            weights = np.array(self.scales)[:, None, None]
            margin = margin * widening(np.array(member_logits), weights, np.array(self.spread))
        return {"lower": decode(logits - margin), "upper": decode(logits + margin)}

    def columns(self, data: Dataset) -> dict[str, np.ndarray]:
        return self.columns_of(self.member_logits(data))

    def columns_of(self, member_logits: Sequence[np.ndarray]) -> dict[str, np.ndarray]:
        target = self.task.target
        columns = target.columns(target.decode(self.combined(member_logits)))
        for end, values in self.bounds(member_logits).items():
            columns |= target.by_target(end, values)
        return columns

    def embeddings(self, data: Dataset) -> np.ndarray:
        return (self.network or self.members[0]).embeddings(data)

    def tensors(self) -> dict[str, Tensor]:
        members = enumerate(self.members)
        return {f"{number}.{name}": tensor for number, member in members for name, tensor in member.tensors().items()}

    def description(self) -> dict[str, Any]:
        numbers = {name: getattr(self, name) for name in ("scales", "bias", "margin", "spread")}
        return {"members": [member.description() for member in self.members], **numbers}
