"""The settings of the stack's shape, and what a backbone or a remedy is told about the place that it builds for."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from unsmooth.fields import setting
from unsmooth.kernels.activation import Activation

Level = Literal["node", "graph"]


@dataclass(frozen=True, kw_only=True)
class Architecture:
    depth: int = setting(2, "Message-passing steps.", least=1, most=4096)
    width: int = setting(64, "The whole hidden width, over all attention heads.", least=1, most=65536)
    activation: Activation = setting("relu", "After each layer.")
    dropout: float = setting(0.5, "On the input of each linear map.", below=1)
    gain: float = setting(1.0, "Scales the layers' initial weights, which are Glorot's.", zero=False)
    encoder: Literal["none", "linear", "dense", "mlp"] = setting(
        "none", "What the features pass before the first step: a linear map, that and the activation, or two layers."
    )
    head: Literal["linear", "none"] = setting(
        "linear", "With none, the stack itself ends in the outputs, as the classical node-level GCN and GAT do."
    )
    pooling: Literal["max", "mean", "sum", "attention"] = setting("max", "From nodes to graphs.")


@dataclass(frozen=True, kw_only=True)
class Site:
    """One place in a stack.

    Attributes:
        layer: Counted from 1.
        final: Whether this layer's state is the model's output.
    """

    architecture: Architecture
    level: Level
    inputs: int
    outputs: int
    edge_features: int = 0
    layer: int = 0
    final: bool = False


@dataclass(frozen=True, kw_only=True)
class Component:
    """A backbone or a remedy. Its fields are its settings, and its docstring's first line is its summary.

    Attributes:
        weightless: Its layers only propagate: they keep their width and have no activation.
        defaults: The shared settings that it changes, unless the user sets them.
        node_defaults: Further ones for node tasks, as `graph_defaults` is for graph tasks.
    """

    name: ClassVar[str]
    source: ClassVar[str]
    weightless: ClassVar[bool] = False
    defaults: ClassVar[Mapping[str, Any]] = {}
    node_defaults: ClassVar[Mapping[str, Any]] = {}
    graph_defaults: ClassVar[Mapping[str, Any]] = {}

    @classmethod
    def defaults_at(cls, level: Level) -> dict[str, Any]:
        return {**cls.defaults, **(cls.node_defaults if level == "node" else cls.graph_defaults)}
