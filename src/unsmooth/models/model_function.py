"""A user's own model, as the function that builds it. It takes the place of a backbone."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from torch import nn

from unsmooth.errors import InputError

if TYPE_CHECKING:
    from unsmooth.nn.calling import ArgumentsOf
    from unsmooth.nn.states import Layers

Maker = Callable[[int], nn.Module]


@dataclass(frozen=True)
class ModelFunction:
    """The arguments `model`, `layers` and `inputs` of `train`."""

    make: Maker
    layers: "Layers" = None
    inputs: "ArgumentsOf | None" = None

    def __post_init__(self) -> None:
        if not callable(self.make) or isinstance(self.make, nn.Module):
            raise InputError(
                "model= takes a function from depth to a new model, such as lambda depth: GCN(16, 64, depth, 3), "
                f"not a {type(self.make).__name__}. To measure one trained model, use unsmooth.probe."
            )
        try:
            inspect.signature(self.make).bind(1)
        except TypeError as error:
            raise InputError(f"model= is called with the depth alone, and this function is {error}.") from None

    def build(self, depth: int) -> nn.Module:
        from unsmooth.nn.supervision import DeepSupervision  # PyG takes seconds to import.

        model = self.make(depth)
        if isinstance(model, DeepSupervision):
            raise InputError("model= must return the model itself. The method dsgnn wraps it in DeepSupervision.")
        if not isinstance(model, nn.Module):
            raise InputError(f"model({depth}) returned a {type(model).__name__}, not a torch.nn.Module.")
        return model
