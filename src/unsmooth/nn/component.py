"""What backbones and remedies have in common: a name, settings, defaults and a cost."""

from collections.abc import Mapping
from dataclasses import astuple, dataclass
from typing import Any, ClassVar

from unsmooth.fields import values_of, with_values
from unsmooth.nn.architecture import Site
from unsmooth.tasks.levels import Level


@dataclass(frozen=True)
class Footprint:
    """What a component adds to the memory and the time of training. The footprints of a model's components add up.

    Attributes:
        node_floats: The numbers that each layer keeps for the backward pass, for each node.
        edge_floats: The same for each edge.
        row_floats: The same for each scored row.
        working_edge_floats: The numbers for each edge that a layer needs only while it runs, also in inference.
        lasting_row_floats: Further numbers for each layer and scored row, which recomputing does not free.
        extra_heads: The predictions that it makes beside the stack's one.
        dense_products: The products of a state with a square weight matrix, in each layer.
        node_passes: The passes over a whole state, in each layer.
        edge_passes: The work on the edges in each layer, counted in products of the adjacency with a state.
        extra_layers: The work that it does once in each step, counted in layers.
        feature_hops: The products of the adjacency with the features, before training starts.
    """

    node_floats: float = 0
    edge_floats: float = 0
    row_floats: float = 0
    working_edge_floats: float = 0
    lasting_row_floats: float = 0
    extra_heads: int = 0
    dense_products: float = 0
    node_passes: float = 0
    edge_passes: float = 0
    extra_layers: float = 0
    feature_hops: int = 0

    def __add__(self, other: "Footprint") -> "Footprint":
        return Footprint(*(own + theirs for own, theirs in zip(astuple(self), astuple(other), strict=True)))


@dataclass(frozen=True, kw_only=True)
class Component:
    """A part of a model that users choose by name. Its fields are its settings, and its docstring is its summary.

    Attributes:
        source: The publication that it comes from.
        weightless: Its layers only propagate: they keep their width and have no activation.
        dense_features: It needs sparse features as a dense matrix.
        defaults: The shared settings that it changes, unless the user sets them.
        node_defaults: Further defaults on one large graph.
        graph_defaults: Further defaults on a set of small graphs.
    """

    name: ClassVar[str]
    source: ClassVar[str]
    weightless: ClassVar[bool] = False
    dense_features: ClassVar[bool] = False
    defaults: ClassVar[Mapping[str, Any]] = {}
    node_defaults: ClassVar[Mapping[str, Any]] = {}
    graph_defaults: ClassVar[Mapping[str, Any]] = {}

    @classmethod
    def defaults_at(cls, level: Level) -> dict[str, Any]:
        return {**cls.defaults, **(cls.graph_defaults if level.many_graphs else cls.node_defaults)}

    def flat(self) -> dict[str, Any]:
        """Its settings, under the names that `--set` takes."""
        return values_of(self, f"{self.name}.")

    def changed(self, values: Mapping[str, Any]) -> Any:
        """A copy with those of `values` that are its settings."""
        return with_values(self, values, f"{self.name}.")

    def footprint(self, site: Site) -> Footprint:
        """Its cost, given a hidden layer."""
        return Footprint()
