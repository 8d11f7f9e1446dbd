"""Move the convolutions of an existing PyG model onto the fused kernels."""

from collections import defaultdict
from typing import TypeVar

import torch
from torch import nn
from torch_geometric.nn import MessagePassing

from unsmooth.errors import InputError, warn
from unsmooth.nn.conv import GATConv, GCN2Conv, GCNConv, GINConv, SAGEConv, obstacle

Module = TypeVar("Module", bound=nn.Module)
_FUSED = {fused.__base__: fused for fused in (GCNConv, GATConv, SAGEConv, GINConv, GCN2Conv)}
_MOST_NAMES = 4


def accelerate(model: Module) -> Module:
    """Make PyG's `GCNConv`, `GATConv`, `SAGEConv`, `GINConv` and `GCN2Conv` run on our kernels, and return the model.

    It works in place. Each layer stays the same object with the same weights, so the `state_dict`, hooks and an
    existing optimiser are unaffected. An `InputWarning` names the layers that stay as slow as they were, and why.
    """
    if not isinstance(model, nn.Module):
        raise InputError(f"accelerate takes a torch.nn.Module, not a {type(model).__name__}.")
    convolutions = {name: module for name, module in model.named_modules() if isinstance(module, MessagePassing)}
    left = defaultdict[str, list[str]](list)
    for name, conv in convolutions.items():
        conv.__class__ = _FUSED.get(type(conv), type(conv))
        if reason := _reason_to_stay(conv):
            left[reason].append(name or type(conv).__name__)
    if not convolutions:
        warn(f"accelerate found no PyG convolution in this {type(model).__name__}, and changed nothing.")
    elif left:
        reasons = "; ".join(f"{_some_of(names)} ({reason})" for reason, names in left.items())
        count = sum(map(len, left.values()))
        warn(f"accelerate could not speed up {count} of {len(convolutions)} convolutions: {reasons}.")
    return model


def _reason_to_stay(conv: MessagePassing) -> str | None:
    if type(conv) not in _FUSED.values():
        is_subclass = isinstance(conv, tuple(_FUSED))
        return f"{type(conv).__name__} " + ("is a subclass, which may compute more" if is_subclass else "has no kernel")
    if any(not weight.is_cpu or weight.dtype != torch.float32 for weight in conv.parameters()):
        return "the kernels need float32 on the CPU"
    if isinstance(conv, GATConv) and conv.lin_edge is not None:
        return "its attention reads edge features"
    if isinstance(getattr(conv, "in_channels", None), tuple | list) and len(set(conv.in_channels)) > 1:
        return "it is bipartite"
    return obstacle(conv)


def _some_of(names: list[str]) -> str:
    more = len(names) - _MOST_NAMES
    return ", ".join(names[:_MOST_NAMES]) + (f" and {more} more" if more > 0 else "")
