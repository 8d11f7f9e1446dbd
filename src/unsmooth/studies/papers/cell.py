"""One number of a table, or one point of a figure."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

Profile = Literal["reduced", "full"]
Candidate = Mapping[str, Any]


@dataclass(frozen=True, kw_only=True)
class Cell:
    """The best of its candidates on validation, repeated.

    Attributes:
        layers: The depths to choose from, as the paper counts them.
        uncounted: How many of those layers pass no message.
        grid: For each setting, the values to choose from. A value that is a mapping sets several together.
        own: Choices of the method's own settings. The grid is searched with the first, and they at its best point.
        trials: The seeds on which every candidate is tried. The chosen one is then run on `repeats` seeds.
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
    own: Sequence[Candidate] = ({},)
    trials: int
    repeats: int
    inside: bool = False
    published: Sequence[float] | None = None

    @property
    def depths(self) -> dict[int, int]:
        """The paper's count of layers, by the number of layers that pass messages.

        Counted strictly, a 2-layer model with a linear output passes messages once, and has a single layer to join or
        supervise. The paper may have meant two such layers, so both readings are tried.
        """
        depths = {layers - self.uncounted: layers for layers in self.layers}
        return depths | {2: 2} if 2 in self.layers and 2 not in depths else depths

    def candidates(self) -> list[Candidate]:
        """Each combination of a depth and the grid's values, as the settings that vary."""
        axes = [
            [value if isinstance(value, Mapping) else {name: value} for value in values]
            for name, values in self.grid.items()
        ]
        return [
            {"depth": depth, **{name: value for choice in point for name, value in choice.items()}, **self.own[0]}
            for depth in self.depths
            for point in itertools.product(*axes)
        ]

    @property
    def runs(self) -> int:
        tried = len(self.candidates()) + len(self.own) - 1
        return self.repeats + (tried * self.trials if tried > 1 else 0)
