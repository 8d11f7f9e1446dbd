from dataclasses import dataclass, replace
from typing import ClassVar

from torch import nn

from unsmooth.graph import Operator
from unsmooth.nn.architecture import Site
from unsmooth.nn.backbones.relational import SumOverRelations
from unsmooth.nn.component import Component, Footprint


@dataclass(frozen=True, kw_only=True)
class Backbone(Component):
    """The kind of convolution that each layer has.

    Attributes:
        fused: Its convolution runs on our fused kernels.
        rowwise: Its layers never look beyond a node's own row, so only the scored rows need be computed.
    """

    fused: ClassVar[bool] = True
    rowwise: ClassVar[bool] = False

    @property
    def label(self) -> str:
        """Its name in records and saved models."""
        return self.name

    @property
    def aggregation(self) -> Operator | None:
        """What is left of its convolution without the weights. None if it reads no edges."""
        return "row"

    @property
    def reads_edge_features(self) -> bool:
        return False

    def identity(self, width: int) -> list[str]:
        """Whatever decides how it trains beside its label and its settings, as text."""
        return []

    def check(self, site: Site) -> None:
        """Raise an `InputError` if it cannot build a hidden layer like this."""

    def conv(self, site: Site) -> nn.Module:
        """A module `(x, graph, activation) -> state` that applies its own dropout. The first x may be `Sparse`."""
        raise NotImplementedError

    def relational_conv(self, site: Site) -> nn.Module:
        """Like `conv`, with separate weights for each of the site's relations."""
        return SumOverRelations(self.conv(site.with_gain(site.relations**-0.5)) for _ in range(site.relations))

    def relational_footprint(self, site: Site) -> Footprint:
        """Each relation repeats the work on the nodes, and the relations share the edges among them."""
        one = self.footprint(site)
        further = replace(one, edge_floats=0, working_edge_floats=0, edge_passes=0)
        return sum([further] * (site.relations - 1), one)

    def footprint(self, site: Site) -> Footprint:
        return Footprint(node_floats=site.outputs, dense_products=1, node_passes=1, edge_passes=1)
