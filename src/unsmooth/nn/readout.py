"""From the layers' states to predictions, which always carry a head axis."""

from typing import NamedTuple

from torch import Tensor, nn

from unsmooth.graph import Graph
from unsmooth.nn.architecture import Site
from unsmooth.nn.dense import Dense


class Scope(NamedTuple):
    """What a forward pass is about: its graph and, at node level, the rows that are scored (None for all)."""

    graph: Graph
    rows: Tensor | None


class Readout(nn.Module):
    """The stack hands over its states a few layers at a time, so that it never has to hold them all."""

    def __init__(self, site: Site, pooled_width: int | None = None) -> None:
        super().__init__()
        self.width = site.architecture.width
        self.pooling = site.level.row_states(site.architecture, pooled_width or site.inputs)

    def scored(self, state: Tensor, scope: Scope) -> Tensor:
        """The state of each scored row."""
        return self.pooling(self.pooling.select(state, scope.rows), scope.graph)

    def keep(self, state: Tensor, scope: Scope) -> Tensor | None:
        """What it needs of a layer's state, if anything."""
        return None

    def read(self, first: int, kept: Tensor) -> Tensor:
        """Condense what was kept of the layers `first`, `first + 1`, ..., counted from 0 and stacked."""
        return kept

    def forward(self, parts: list[Tensor], initial: Tensor, last: Tensor, scope: Scope) -> Tensor:
        """[heads, rows, outputs], from all that `read` gave, the encoder's output and the last state."""
        raise NotImplementedError


class LastState(Readout):
    def __init__(self, site: Site) -> None:
        super().__init__(site)
        self.head = output_map(site)

    def forward(self, parts: list[Tensor], initial: Tensor, last: Tensor, scope: Scope) -> Tensor:
        return self.head(self.scored(last, scope))[None]


def output_map(site: Site) -> nn.Module:
    shape = site.architecture
    return nn.Identity() if shape.head == "none" else Dense(site.inputs, site.outputs, shape.dropout)
