"""Run an unchanged model and collect its layer states: those that `tracing` finds, or those that the user names."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from numbers import Integral
from typing import Any

from torch import nn

from unsmooth.errors import InputError, unknown
from unsmooth.nn.tracing import NAME_THE_LAYERS, OPAQUE, State, Trace, tensors_in

Layer = int | str | nn.Module | type[nn.Module]
Layers = Layer | Iterable[Layer] | None


class StateFinder:
    """Finds the layer states of a model. It keeps no reference to the model, so it also works on any copy.

    Args:
        layers: None for every layer, or layer numbers counted from 1. Or submodules, as objects, names or a class:
            the output of each call to one of them is then a state.
    """

    def __init__(self, model: nn.Module, layers: Layers = None) -> None:
        if not isinstance(model, nn.Module):
            raise InputError(f"The model must be a torch.nn.Module, not {type(model).__name__}.")
        chosen = [] if layers is None else _listed(layers)
        self.numbers = sorted({int(layer) for layer in chosen if isinstance(layer, Integral)})
        self.names = sorted({n for layer in chosen if not isinstance(layer, Integral) for n in _names(model, layer)})
        if layers is not None and bool(self.numbers) == bool(self.names):
            raise InputError("layers= needs either layer numbers or submodules, and at least one.")

    def run(self, model: nn.Module, args: Sequence[Any], kwargs: Mapping[str, Any]) -> tuple[Any, list[State]]:
        """The output of `model(*args, **kwargs)`, and its states, shallowest first."""
        output, states = self._named(model, args, kwargs) if self.names else self._traced(model, args, kwargs)
        for number, state in enumerate(states, 1):
            if state.value.dim() != 2:
                raise InputError(
                    f"The state of layer {number} has shape {list(state.value.shape)}, not [nodes, width]. "
                    + NAME_THE_LAYERS
                )
        return output, states

    def _traced(self, model: nn.Module, args: Sequence[Any], kwargs: Mapping[str, Any]) -> tuple[Any, list[State]]:
        with ExitStack() as hooks, Trace() as trace:
            for module in model.modules():
                if isinstance(module, OPAQUE):
                    hooks.enter_context(module.register_forward_pre_hook(trace.enter, with_kwargs=True))
                    hooks.enter_context(module.register_forward_hook(trace.leave, with_kwargs=True))
            output = model(*args, **kwargs)
        states = trace.states(output)
        if outside := [number for number in self.numbers if not 1 <= number <= len(states)]:
            raise InputError(f"There is no layer {outside[0]}: the model has layers 1 to {len(states)}.")
        return output, [states[number - 1] for number in self.numbers] or states

    def _named(self, model: nn.Module, args: Sequence[Any], kwargs: Mapping[str, Any]) -> tuple[Any, list[State]]:
        states: list[State] = []
        uncalled = {model.get_submodule(name): name for name in self.names}

        def keep(module: nn.Module, _: Any, output: Any) -> None:
            if (tensor := next(tensors_in(output), None)) is not None:
                uncalled.pop(module, None)
                states.append(State.of(tensor))

        with ExitStack() as hooks:
            for module in uncalled:
                hooks.enter_context(module.register_forward_hook(keep))
            output = model(*args, **kwargs)
        if uncalled:
            raise InputError(f"{min(uncalled.values())!r} in layers= was never called, or returned no tensor.")
        return output, states


def _listed(layers: Any) -> list[Any]:
    """A `Sequential` is one block. A `ModuleList`, which cannot be called, stands for its members."""
    if isinstance(layers, nn.ModuleDict):
        return list(layers.values())
    single = isinstance(layers, str | nn.Sequential) or not isinstance(layers, Iterable)
    return [layers] if single else list(layers)


def _names(model: nn.Module, layer: Any) -> list[str]:
    modules = dict(model.named_modules())
    if isinstance(layer, str):
        aliases = dict(model.named_modules(remove_duplicate=False))
        if layer not in aliases:
            raise unknown("submodule", layer, filter(None, aliases))
        layer = aliases[layer]
    if isinstance(layer, nn.ModuleList | nn.ModuleDict):
        return [name for member in _listed(layer) for name in _names(model, member)]
    if isinstance(layer, type):
        kind, names = layer, [name for name, module in modules.items() if isinstance(module, layer)]
    else:
        kind, names = type(layer), [name for name, module in modules.items() if module is layer]
    if not names:
        raise InputError(f"The {kind.__name__} in layers= is not a submodule of the model.")
    return names
