"""Layers. The drop-in convolutions are public; the rest is the stack that `unsmooth.train` builds."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from unsmooth.nn.conv import GATConv, GCN2Conv, GCNConv, GINConv, SAGEConv

__all__ = ["GATConv", "GCN2Conv", "GCNConv", "GINConv", "SAGEConv"]


def __getattr__(name: str) -> Any:
    """PyG takes seconds to import, and our own stack does without it."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("unsmooth.nn.conv"), name)
