"""Call a user's model on a PyG `Data`, and run a model without changing its state."""

import copy
import inspect
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.parameter import is_lazy
from torch_geometric.data import Data
from torch_geometric.nn import MessagePassing

from unsmooth.errors import InputError

ALIASES = {
    "x": ("h", "feat", "feats", "features", "node_features"),
    "edge_index": ("edges", "edge_idx", "ei"),
    "edge_weight": ("edge_weights", "weight", "weights"),
    "edge_attr": ("edge_features", "edge_feats"),
    "batch": ("batch_index", "batch_idx", "node_batch"),
}
NEVER_PASSED = {"y", "train_mask", "val_mask", "test_mask"}


def arguments(model: nn.Module, data: Data) -> tuple[list[Any], dict[str, Any]]:
    """The arguments with which `model` runs on `data`, on the model's device and in its precision.

    A `forward` with one required parameter gets the `Data` itself, unless that parameter is `x`. Otherwise parameters
    are filled by name from the data's attributes, and the first two default to `x` and `edge_index`. Labels and
    masks are not passed by name.
    """
    data = _moved(data, model)
    parameters = [
        parameter
        for parameter in inspect.signature(model.forward).parameters.values()
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    ]
    if not parameters:
        return [data.x, data.edge_index], {}
    required = [parameter for parameter in parameters if parameter.default is parameter.empty]
    if len(required) == 1 and _field(required[0].name) not in ("x", "edge_index"):
        return [data], {}
    args, kwargs = [], {}
    for position, parameter in enumerate(parameters):
        value = _lookup(data, parameter, position)
        if parameter in required and parameter.kind is not parameter.KEYWORD_ONLY:
            args.append(value)
        elif value is not None or parameter in required:
            kwargs[parameter.name] = value
    return args, kwargs


def call(model: nn.Module, data: Data) -> Any:
    """The output of `model` on `data`, whatever the signature of its `forward`."""
    args, kwargs = arguments(model, data)
    return model(*args, **kwargs)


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


def _lookup(data: Data, parameter: inspect.Parameter, position: int) -> Tensor | None:
    name = parameter.name if parameter.name in data else _field(parameter.name)
    if name in data and name not in NEVER_PASSED:
        return data[name]
    if parameter.default is not parameter.empty or name in ("x", "edge_weight", "edge_attr"):
        return None
    if name == "batch":
        return data.edge_index.new_zeros(data.num_nodes)
    if position < 2:
        return (data.x, data.edge_index)[position]
    raise InputError(
        f"The model's forward needs {parameter.name!r}, which the data does not supply. "
        "Set an attribute of that name on the PyG Data, or give the parameter a default."
    )
