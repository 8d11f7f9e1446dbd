import inspect
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parameter import is_lazy

from unsmooth.csr import Sparse
from unsmooth.errors import InputError, unknown
from unsmooth.graph import Graph, Operator
from unsmooth.kernels.activation import Activation, activate
from unsmooth.nn.architecture import Site
from unsmooth.nn.backbones.backbone import Backbone
from unsmooth.nn.component import Footprint

PREFIX = "pyg:"
_ANY_WIDTH, _WIDEST_MEASURED, _RING_NODES = 120, 1024, 32
Factory = Callable[[int, int], nn.Module]
SYMMETRIC_CONVOLUTIONS = {"GCNConv", "GCN2Conv", "SGConv", "SSGConv", "APPNP", "TAGConv", "ARMAConv", "LGConv"}


@dataclass(frozen=True, kw_only=True)
class PyG(Backbone):
    """Any PyG convolution, built by `factory(in_channels, out_channels)` and called as `conv(x, edge_index)`.

    Edge weights and edge features are passed to a convolution that asks for them (the latter by its `edge_dim`).
    """

    name = "pyg"
    source = "Fey and Lenssen 2019"
    dense_features = True
    fused = False

    factory: Factory

    @classmethod
    def named(cls, name: str) -> Self:
        """The backbone with a name such as `pyg:SAGEConv`."""
        from torch_geometric.nn import conv

        if (wanted := name.removeprefix(PREFIX)) not in conv.__all__:
            raise unknown("PyG convolution", wanted, conv.__all__)
        return cls.of(getattr(conv, wanted))

    @classmethod
    def of(cls, factory: Factory) -> Self:
        how = "From Python, pass a function of (in_channels, out_channels) that returns a new convolution."
        if isinstance(factory, nn.Module):
            raise InputError(f"Each layer needs its own convolution, and this is one that is already built. {how}")
        backbone, widths = cls(factory=factory), ["in_channels", "out_channels"]
        if backbone.label.startswith(PREFIX) and list(inspect.signature(factory).parameters)[:2] != widths:
            raise InputError(f"{backbone.label} is not built from two widths. {how}")
        return backbone

    @property
    def label(self) -> str:
        """A name that `named` can open again if this is one of PyG's classes, else one that only describes it."""
        factory: Any = self.factory
        if inspect.isclass(factory) and factory.__module__.startswith("torch_geometric.nn.conv"):
            return PREFIX + factory.__name__
        return "custom:" + getattr(getattr(factory, "func", factory), "__name__", type(factory).__name__)

    @property
    def aggregation(self) -> Operator:
        return "symmetric" if self.label.removeprefix(PREFIX) in SYMMETRIC_CONVOLUTIONS else "row"

    @property
    def reads_edge_features(self) -> bool:
        with torch.random.fork_rng(devices=[]), suppress(TypeError):  # `conv` explains a factory that cannot be called.
            return bool(getattr(self.factory(_ANY_WIDTH, _ANY_WIDTH), "edge_dim", None))
        return False

    def identity(self, width: int) -> list[str]:
        """A user's own convolution is known by its code and by what it builds."""
        if self.label.startswith(PREFIX):
            return []
        with torch.random.fork_rng(devices=[]):
            conv = self.factory(width, width)
        attributes = {name: value for name, value in vars(conv).items() if isinstance(value, bool | int | float | str)}
        texts = [repr(conv), repr(attributes)]
        for code in (self.factory, type(conv)):
            with suppress(OSError, TypeError):
                texts.append(inspect.getsource(code))
        return texts

    def conv(self, site: Site) -> nn.Module:
        try:
            return Adapter(self.factory(site.inputs, site.outputs), site)
        except TypeError as error:
            raise InputError(
                f"The backbone {self.label} cannot be built from (in_channels, out_channels): {error}. "
                "From Python, pass a function of those two that returns the convolution."
            ) from error

    def footprint(self, site: Site) -> Footprint:
        """Convolutions differ too much for one figure, so this measures what one keeps on two small graphs."""
        width = site.outputs if site.outputs <= _WIDEST_MEASURED else _ANY_WIDTH
        with torch.random.fork_rng(devices=[]), torch.inference_mode(False), torch.enable_grad():
            conv = self.conv(replace(site, inputs=width, outputs=width)).float()
            few, many = (_floats_kept(conv, width, site.edge_features, degree) for degree in (1, 3))
        per_edge, scale = (many - few) / 2, site.outputs / width
        return replace(
            super().footprint(site),
            node_floats=scale * (few - per_edge),
            edge_floats=scale * per_edge,
            working_edge_floats=3 * site.outputs,
        )


def _floats_kept(conv: nn.Module, width: int, edge_features: int, degree: int) -> float:
    """The numbers for each node that the convolution keeps for the backward pass, on a ring of this in-degree."""
    target = np.repeat(np.arange(_RING_NODES), degree)
    source = (target + 1 + np.arange(len(target)) % degree) % _RING_NODES
    attr = np.ones((len(target), edge_features)) if edge_features else None
    graph, kept = Graph.from_edges(np.stack([source, target]), _RING_NODES, attr=attr), {}

    def keep(tensor: Tensor) -> Tensor:
        if tensor.layout == torch.strided:
            kept[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage()
        return tensor.detach()

    with torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor):
        conv(torch.ones(_RING_NODES, width, dtype=torch.float32, requires_grad=True), graph, "relu")
    weights = {parameter.untyped_storage().data_ptr() for parameter in conv.parameters() if not is_lazy(parameter)}
    return sum(storage.nbytes() for address, storage in kept.items() if address not in weights) / 4 / _RING_NODES


def normalises_symmetrically(model: nn.Module) -> bool:
    """Whether a PyG model has a convolution that multiplies by D̃^-1/2 (A + I) D̃^-1/2, or a subclass of one."""
    return any(kind.__name__ in SYMMETRIC_CONVOLUTIONS for module in model.modules() for kind in type(module).__mro__)


class Adapter(nn.Module):
    def __init__(self, conv: nn.Module, site: Site) -> None:
        super().__init__()
        self.conv, self.dropout, self.outputs = conv, site.architecture.dropout, site.outputs
        for module in conv.modules():
            if getattr(module, "cached", False):
                raise InputError("A backbone with cached=True would ignore every graph but its first. Leave that out.")
        self.takes_weights = "edge_weight" in inspect.signature(conv.forward).parameters

    def forward(self, x: Tensor | Sparse, graph: Graph, activation: Activation) -> Tensor:
        x = activate(x.to_dense() if isinstance(x, Sparse) else x, dropout=self.dropout if self.training else 0.0)
        extra: dict[str, Any] = {"edge_weight": graph.adjacency.values} if self.takes_weights else {}
        if getattr(self.conv, "edge_dim", None):
            extra["edge_attr"] = graph.edge_attr
        out = self.conv(x, graph.edge_index, **extra)
        if out.shape[1] != self.outputs:
            raise InputError(
                f"The backbone was asked for {self.outputs} channels and gave {out.shape[1]}. "
                "With several heads, divide out_channels among them or pass concat=False."
            )
        return activate(out, None, activation)
