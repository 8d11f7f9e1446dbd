"""The settings of the stack's shape, and what a backbone or a remedy is told about the place that it builds for."""

from dataclasses import dataclass, replace
from typing import Literal, Self

from unsmooth.fields import setting
from unsmooth.kernels.activation import Activation
from unsmooth.tasks.levels import Level


@dataclass(frozen=True, kw_only=True)
class Architecture:
    depth: int = setting(2, "The number of message-passing layers.", least=1, most=4096)
    width: int = setting(64, "The width of a hidden state, over all attention heads.", least=1, most=65536)
    activation: Activation = setting("relu", "The activation after each layer.")
    dropout: float = setting(0.5, "The dropout rate on the input of each linear map.", below=1)
    gain: float = setting(1.0, "A factor on the layers' initial weights, which are Glorot's.", zero=False)
    encoder: Literal["none", "linear", "dense", "mlp"] = setting(
        "none",
        "The map from the features to the first state: a linear map, one with the activation (dense), or two layers.",
    )
    head: Literal["linear", "none"] = setting(
        "linear",
        "The map from the last state to the outputs. With none, the last layer gives them, as in the classical GCN.",
    )
    pooling: Literal["max", "mean", "sum", "attention"] = setting(
        "max", "For graph tasks: how the states of a graph's nodes are combined."
    )
    common_neighbours: bool = setting(
        False, "For link tasks: a pair is scored from the states of its common neighbours too, as in NCN."
    )


@dataclass(frozen=True, kw_only=True)
class Site:
    """One place in a stack.

    Attributes:
        inputs: The width of the state that arrives there.
        outputs: The width of the state that leaves.
        relations: How many directions and types of edge have their own weights. It is 0 if none are told apart.
        layer: The layer's number, counted from 1.
        final: Whether this layer's state is the model's output.
    """

    architecture: Architecture
    level: Level
    inputs: int
    outputs: int
    edge_features: int = 0
    relations: int = 0
    layer: int = 0
    final: bool = False

    def with_dropout(self, rate: float) -> Self:
        return replace(self, architecture=replace(self.architecture, dropout=rate))

    def with_gain(self, factor: float) -> Self:
        """The same place, with initial weights that are larger by this factor."""
        return replace(self, architecture=replace(self.architecture, gain=self.architecture.gain * factor))
