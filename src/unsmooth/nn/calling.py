"""Call a user's model on a PyG `Data`, and run a model without changing its state."""

import copy
import inspect
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from itertools import chain
from typing import Any

import torch
from torch import nn
from torch.nn.parameter import is_lazy
from torch_geometric.data import Data, HeteroData
from torch_geometric.nn import MessagePassing

from unsmooth.data.given_splits import PART_OF_KEY
from unsmooth.errors import InputError, warn
from unsmooth.nn.tracing import tensors_in

ArgumentsOf = Callable[[Data], Sequence[Any] | Mapping[str, Any]]
ALIASES = {
    "x": ("h", "feat", "feats", "features", "node_features"),
    "edge_index": ("edges", "edge_idx", "ei"),
    "edge_weight": ("edge_weights", "weight", "weights"),
    "edge_attr": ("edge_features", "edge_feats"),
    "batch": ("batch_index", "batch_idx", "node_batch"),
}
LABELS = {"y", *PART_OF_KEY}
NO_HETEROGENEOUS = "Heterogeneous graphs are not supported: a layer must have one state for all nodes."
_SAY_HOW = "say how the model is called, as in inputs=lambda data: (data.x, data.edge_index)"
# A matrix, a position or an encoding, for which neither `x` nor `edge_index` can stand in.
_OTHER_INPUT = re.compile(r".*(adj|lap|mat|sparse|norm|mask|type|pos).*|a|a_.*|l|pe|z|y|g|graph|data", re.IGNORECASE)


def arguments(model: nn.Module, data: Data, inputs: ArgumentsOf | None = None) -> tuple[list[Any], dict[str, Any]]:
    """The arguments with which `model` runs on `data`, on the model's device and in its precision.

    They are what `inputs` returns. Without it, a `forward` with one required parameter gets the `Data` itself, unless
    that parameter is `x`, and any other gets the data's attributes by name. Labels and masks are not passed by name.
    """
    data = _moved(data, model)
    if inputs is not None:
        given = inputs(data)
        if isinstance(given, Mapping):
            return [], dict(given)
        return list(given) if isinstance(given, tuple | list) else [given], {}
    parameters = [
        parameter
        for parameter in inspect.signature(model.forward).parameters.values()
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    ]
    if not parameters:
        warn(f"The model's forward names no parameter, and is given x and edge_index. To be sure, {_SAY_HOW}.")
        return [data.x, data.edge_index], {}
    required = [parameter for parameter in parameters if parameter.default is parameter.empty]
    if len(required) == 1 and _field(required[0].name) not in ("x", "edge_index"):
        return [data], {}
    args, kwargs, named = [], {}, {_field(parameter.name) for parameter in parameters}
    for position, parameter in enumerate(parameters):
        value = _lookup(data, parameter, position, named)
        if parameter in required and parameter.kind is not parameter.KEYWORD_ONLY:
            args.append(value)
        elif value is not None or parameter in required:
            kwargs[parameter.name] = value
    return args, kwargs


def refuse_heterogeneous(*values: Any) -> None:
    for value in values:
        by_edge_type = isinstance(value, Mapping) and any(isinstance(key, tuple) for key in value)
        if isinstance(value, HeteroData) or by_edge_type:
            raise InputError(NO_HETEROGENEOUS)


@contextmanager
def borrowed(model: nn.Module) -> Iterator[None]:
    """Put the model in evaluation mode with empty caches, then restore its modes, attributes, buffers and RNG."""
    gpus = {tensor.get_device() for tensor in chain(model.parameters(), model.buffers()) if tensor.is_cuda}
    with torch.random.fork_rng(devices=gpus), ExitStack() as undo:
        for module in model.modules():
            undo.enter_context(_restored(module))
            if isinstance(module, MessagePassing):
                vars(module).update({name: None for name in vars(module) if name.startswith("_cached_")})
        model.eval()
        yield


@contextmanager
def _restored(module: nn.Module) -> Iterator[None]:
    attributes, slots = dict(vars(module)), dict(module._buffers)
    buffers = [(buffer, buffer._version, buffer.clone()) for buffer in module.buffers(False) if not is_lazy(buffer)]
    lazy = any(map(is_lazy, chain(module.parameters(False), module.buffers(False))))
    try:
        yield
    finally:
        if lazy:  # Its first call sized its weights, and the attributes that record this must stay.
            module.training = attributes["training"]
        else:
            vars(module).clear()
            vars(module).update(attributes)
            module._buffers.update(slots)
        for buffer, version, saved in buffers:
            if buffer._version != version:
                buffer.detach().copy_(saved)


def _moved(data: Data, model: nn.Module) -> Data:
    """A shallow copy, since `Data.to` works in place and some models assign to `data.x`."""
    weight = next((p for p in chain(model.parameters(), model.buffers()) if p.is_floating_point()), None)
    if weight is None:
        return copy.copy(data)
    return copy.copy(data).apply(lambda t: t.to(weight.device, weight.dtype if t.is_floating_point() else None))


def _field(parameter: str) -> str:
    return next((name for name, aliases in ALIASES.items() if parameter in aliases), parameter)


def _lookup(data: Data, parameter: inspect.Parameter, position: int, named: set[str]) -> Any:
    name = parameter.name if parameter.name in data else _field(parameter.name)
    if name in data and name not in LABELS:
        return data[name]
    if parameter.default is not parameter.empty or name in ("x", "edge_weight", "edge_attr"):
        return None
    if name == "batch":
        return torch.zeros(data.num_nodes, dtype=torch.long, device=next(tensors_in(data)).device)
    if name in LABELS:
        raise InputError(f"The model's forward needs {name!r}, and labels and masks are not passed by name.")
    # Release 0.1 documented this for forward(atoms, bonds), so it stays, but never in silence.
    usual = ("x", "edge_index")[position] if position < 2 and not _OTHER_INPUT.fullmatch(name) else None
    if usual and usual in data and usual not in named:
        warn(f"The data has no {name!r}, so the model's forward gets {usual} in its place. To be sure, {_SAY_HOW}.")
        return data[usual]
    raise InputError(
        f"The model's forward needs {parameter.name!r}, which the data does not supply. "
        f"Set an attribute of that name on the PyG Data, or {_SAY_HOW}."
    )
