"""Run an unchanged model and collect its layer states: those that `tracing` finds, or those that the user names."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from numbers import Integral
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch_geometric.nn import HANConv, HeteroConv, HGTConv
from torch_geometric.nn.models.rev_gnn import InvertibleModule

from unsmooth.errors import InputError, unknown
from unsmooth.nn.calling import NO_HETEROGENEOUS, refuse_heterogeneous
from unsmooth.nn.rows import Rows
from unsmooth.nn.tracing import NAME_THE_LAYERS, OPAQUE, State, Trace, is_trainable, tensors_in

Layer = int | str | nn.Module | type[nn.Module]
Layers = Layer | Iterable[Layer] | None


class Pass(NamedTuple):
    """One forward pass.

    Attributes:
        states: The layer states, shallowest first.
        picked: The tensors of the output whose rows were picked by an index, as the scores of links are.
    """

    output: Any
    states: list[State]
    rows: Rows
    picked: list[Tensor]


class StateFinder:
    """Finds the layer states of a model. It keeps no reference to the model, so it also works on any copy.

    Args:
        layers: None for every layer, or layer numbers counted from 1. Or submodules, as objects, names or a class:
            the output of each call to one of them is then a state.
    """

    def __init__(self, model: nn.Module, layers: Layers = None) -> None:
        _refuse_unsupported(model)
        chosen = [] if layers is None else _listed(layers)
        self.numbers = sorted({int(layer) for layer in chosen if isinstance(layer, Integral)})
        self.names = sorted({n for layer in chosen if not isinstance(layer, Integral) for n in _names(model, layer)})
        if layers is not None and bool(self.numbers) == bool(self.names):
            raise InputError("layers= needs either layer numbers or submodules, and at least one.")

    def run(self, model: nn.Module, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Pass:
        """Call `model(*args, **kwargs)`."""
        refuse_heterogeneous(*args, *kwargs.values())
        with ExitStack() as hooks, Rows(model, args, kwargs) as rows:
            for module in model.modules():
                if isinstance(module, InvertibleModule):
                    hooks.enter_context(module.register_forward_pre_hook(_spare_input))
            found = self._named(model, args, kwargs, rows) if self.names else self._traced(model, args, kwargs, rows)
        for number, state in enumerate(found.states, 1):
            if state.value.dim() != 2:
                raise InputError(
                    f"The state of layer {number} has shape {list(state.value.shape)}, not [nodes, width]. "
                    + NAME_THE_LAYERS
                )
        return found

    def _traced(self, model: nn.Module, args: Sequence[Any], kwargs: Mapping[str, Any], rows: Rows) -> Pass:
        with ExitStack() as hooks, Trace() as trace:
            for module in model.modules():
                if isinstance(module, OPAQUE):
                    hooks.enter_context(module.register_forward_pre_hook(trace.enter, with_kwargs=True))
                    hooks.enter_context(module.register_forward_hook(trace.leave, with_kwargs=True))
            output = model(*args, **kwargs)
        if not trace.convolutions and any(".nn.dense.dense_" in type(module).__module__ for module in model.modules()):
            raise InputError("Dense convolutions, whose states are [graphs, nodes, width], are not supported.")
        states = trace.states(output)
        if outside := [number for number in self.numbers if not 1 <= number <= len(states)]:
            raise InputError(f"There is no layer {outside[0]}: the model has layers 1 to {len(states)}.")
        picked = [tensor for tensor in tensors_in(output) if trace.is_picked(tensor)]
        return Pass(output, [states[number - 1] for number in self.numbers] or states, rows, picked)

    def _named(self, model: nn.Module, args: Sequence[Any], kwargs: Mapping[str, Any], rows: Rows) -> Pass:
        states: list[State] = []
        uncalled = {model.get_submodule(name): name for name in self.names}

        def keep(module: nn.Module, inputs: Any, output: Any) -> None:
            if (tensor := next(tensors_in(output), None)) is not None:
                uncalled.pop(module, None)
                states.append(State.of(tensor, is_trainable(module, inputs)))

        with ExitStack() as hooks:
            for module in uncalled:
                hooks.enter_context(module.register_forward_hook(keep))
            output = model(*args, **kwargs)
        if uncalled:
            raise InputError(f"{min(uncalled.values())!r} in layers= was never called, or returned no tensor.")
        return Pass(output, states, rows, [])


def require_gradients(states: Sequence[State], numbers: Sequence[int]) -> None:
    """Refuse a state through which a loss could not train the weights before it. Frozen weights are no fault."""
    for number, state in zip(numbers or range(1, len(states) + 1), states, strict=True):
        if state.trainable and not state.value.requires_grad:
            raise InputError(
                f"The state of layer {number} carries no gradient, so a loss on it would not train the model. It is "
                "detached, or computed under torch.no_grad() or inside a reentrant checkpoint. Use "
                "use_reentrant=False, or pass layers=[...] with submodules whose outputs have gradients."
            )


def _spare_input(block: nn.Module, args: tuple[Any, ...]) -> tuple[Any, ...]:
    """A reversible block frees its input until its own backward pass, which a loss on an earlier layer never runs."""
    return args[0].clone(), *args[1:]


def _refuse_unsupported(model: nn.Module) -> None:
    if not isinstance(model, nn.Module):
        raise InputError(f"The model must be a torch.nn.Module, not {type(model).__name__}.")
    if isinstance(model, torch.jit.ScriptModule):
        raise InputError("TorchScript models are not supported. Pass the model as it was before torch.jit.")
    for module in model.modules():
        if isinstance(module, HeteroConv | HGTConv | HANConv):
            raise InputError(f"The model has a {type(module).__name__}. {NO_HETEROGENEOUS}")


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
