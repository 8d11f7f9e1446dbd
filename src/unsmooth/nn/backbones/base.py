from dataclasses import dataclass

from torch import nn

from unsmooth.nn.architecture import Component, Site


@dataclass(frozen=True, kw_only=True)
class Backbone(Component):
    """Builds each layer's convolution."""

    def conv(self, site: Site) -> nn.Module:
        """A module `(x, graph, activation) -> state` that applies its own dropout. The first x may be `Sparse`."""
        raise NotImplementedError

    def floats_per_node(self, width: int) -> float:
        """How many numbers one layer keeps for the backward pass, for the memory estimate."""
        return width

    def floats_per_edge(self, width: int, edge_features: int) -> float:
        return 0
