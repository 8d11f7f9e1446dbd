"""One number of a table, or one point of a figure."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

Profile = Literal["reduced", "full"]


@dataclass(frozen=True, kw_only=True)
class Cell:
    """The best of its candidates on validation, repeated.

    Attributes:
        layers: The depths to choose from, as the paper counts them.
        uncounted: How many of those layers pass no message.
        grid: For each setting, the values to choose from. A value that is a mapping sets several together.
        trials: The seeds on which every candidate is tried. The chosen one gets `repeats` in all.
        inside: Also measure the layers of the first seed's model.
        published: The paper's layers, mean and standard deviation.
    """

    data: str
    split: str
    missing: str | None = None
    method: str
    backbone: str
    variant: str = ""
    layers: Sequence[int]
    uncounted: int = 0
    settings: Mapping[str, Any]
    grid: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    trials: int
    repeats: int
    inside: bool = False
    published: Sequence[float] | None = None

    def candidates(self) -> list[dict[str, Any]]:
        """Each combination of a depth and the grid's values, as the settings that vary."""
        axes = [
            [value if isinstance(value, Mapping) else {name: value} for value in values]
            for name, values in self.grid.items()
        ]
        return [
            {"depth": layers - self.uncounted, **{name: value for choice in point for name, value in choice.items()}}
            for layers in self.layers
            for point in itertools.product(*axes)
        ]

    @property
    def runs(self) -> int:
        return len(self.candidates()) * self.trials + self.repeats - self.trials
