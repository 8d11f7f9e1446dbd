"""The one stack of layers that every method shares."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from itertools import pairwise
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from unsmooth.csr import Sparse
from unsmooth.graph import Graph
from unsmooth.kernels.activation import Activation, activate
from unsmooth.kernels.batchnorm import batch_norm
from unsmooth.nn.architecture import Site
from unsmooth.nn.dense import Dense
from unsmooth.nn.finish import Add, FinishingConv, Standardise
from unsmooth.nn.readout import Readout, Scope

_INFERENCE_FLOATS = 2**23  # Without gradients, the readout gets as many states at a time as fit in this.


class Output(NamedTuple):
    logits: Tensor  # [heads, rows, outputs]
    last: Tensor  # The last layer's state, for all nodes.


class Encoder(nn.Module):
    def __init__(self, site: Site) -> None:
        super().__init__()
        shape = site.architecture
        widths = [site.inputs, *{"none": [], "mlp": [shape.width, site.outputs]}.get(shape.encoder, [site.outputs])]
        self.maps = nn.ModuleList(Dense(inputs, outputs, shape.dropout) for inputs, outputs in pairwise(widths))
        self.activations = "none" if shape.encoder == "linear" else shape.activation, "none"
        self.outputs = widths[-1]

    def forward(self, x: Tensor | Sparse) -> Any:
        for dense, activation in zip(self.maps, self.activations, strict=False):
            x = dense(x, activation)
        return x


class Layer(nn.Module):
    """skip(activation(norm(conv(h))), h). The usual norm and skip, and the activation, join the kernel before them.

    Attributes:
        restarts: The convolution also takes the encoder's output.
    """

    def __init__(
        self, conv: nn.Module, activation: Activation, norm: nn.Module | None, skip: nn.Module | None, restarts: bool
    ) -> None:
        super().__init__()
        self.conv, self.activation, self.norm, self.skip, self.restarts = conv, activation, norm, skip, restarts
        self._is_usual = (norm is None or type(norm) is Standardise) and (skip is None or type(skip) is Add)

    def forward(self, h: Any, initial: Any, graph: Graph) -> Tensor:
        conv, norm, skip = self.conv, self.norm, self.skip
        statistics = norm.for_batch(h.shape[0]) if self._is_usual and isinstance(norm, Standardise) else None
        if self._is_usual and isinstance(conv, FinishingConv):
            return conv(h, graph, self.activation, statistics, skip is not None)
        early = self.activation if norm is None else "none"
        out = conv(h, graph, early, initial) if self.restarts else conv(h, graph, early)
        before = None if skip is None else h.to_dense() if isinstance(h, Sparse) else h
        if statistics:
            return batch_norm(out, statistics, self.activation, before)
        if norm is not None:
            out = activate(norm(out, graph), None, self.activation)
        return out if skip is None else skip(out, before)


class Stack(nn.Module):
    """Encoder, layers and readout.

    Attributes:
        recompute: Keep only every √depth-th state, and compute the rest again in the backward pass.
        rowwise: Nothing in it looks beyond a node's own row, so only the scored rows are computed.
        labels: The map from the graph's known labels to what is added to the first state.
        relays: A module to run before each layer, which hands a state of its own on to the next. There may be none.
    """

    def __init__(
        self,
        encoder: Encoder,
        layers: Sequence[nn.Module],
        readout: Readout,
        rowwise: bool = False,
        labels: nn.Module | None = None,
        relays: Sequence[nn.Module] = (),
    ) -> None:
        super().__init__()
        self.encoder, self.layers, self.readout = encoder, nn.ModuleList(layers), readout
        self.labels, self.relays = labels, nn.ModuleList(relays)
        self.recompute, self.rowwise = False, rowwise
        self._parts = [module for module in self.modules() if module is not self]

    def train(self, mode: bool = True) -> Self:
        """PyTorch's own walk over the modules would take a twentieth of a deep stack's epoch."""
        for module in (self, *self._parts):
            vars(module)["training"] = mode
        return self

    def forward(self, x: Tensor | Sparse, graph: Graph, rows: Tensor | None = None) -> Output:
        if self.rowwise and rows is not None and isinstance(x, Tensor):
            x, rows = x.index_select(0, rows), None
        layers, scope, parts = list(self.layers), Scope(graph, rows), []
        state = initial = self.first_state(self.encoder(x), graph)
        relayed = None
        depth, recompute = len(layers), self.recompute and torch.is_grad_enabled()
        segments = math.isqrt(depth) if recompute else 1
        if not torch.is_grad_enabled():
            segments = min(depth, math.ceil(depth * graph.num_nodes * self.readout.width / _INFERENCE_FLOATS))
        for first, stop in pairwise(depth * index // segments for index in range(segments + 1)):
            segment = layers[first:stop]
            if recompute:
                state, relayed, part = _recomputed(self._run, segment, first, state, relayed, initial, scope)
            else:
                state, relayed, part = self._run(segment, first, state, relayed, initial, scope)
            if part is not None:
                parts.append(part)
        return Output(self.readout(parts, initial, state, scope), state)

    def first_state(self, encoded: Any, graph: Graph) -> Any:
        """The encoder's output, with the embedding of the known labels if the stack takes them."""
        if self.labels is None or graph.labels is None:
            return encoded
        return encoded + self.labels(graph.labels.values)

    def states(self, encoded: Tensor | Sparse, graph: Graph) -> Iterator[Tensor]:
        """Each layer's state in turn, from the encoder's output."""
        state = initial = self.first_state(encoded, graph)
        relayed = None
        for index, layer in enumerate(self.layers):
            if self.relays:
                state, relayed = self.relays[index](state, relayed, graph)
            yield (state := layer(state, initial, graph))

    def _run(
        self, layers: list[Any], first: int, state: Any, relayed: Tensor | None, initial: Any, scope: Scope
    ) -> tuple[Any, Tensor | None, Tensor | None]:
        kept, readout, relays = [], self.readout, list(self.relays)
        for index, layer in enumerate(layers, first):
            if relays:
                state, relayed = relays[index](state, relayed, scope.graph)
            state = layer(state, initial, scope.graph)
            if (part := readout.keep(state, scope)) is not None:
                # A view is a step of autograd, so a state's gradients add up in one order however layers are grouped.
                kept.append(part.view_as(part) if part is state else part)
        return state, relayed, readout.read(first, torch.stack(kept)) if kept else None


def _recomputed(run: Any, layers: list[Any], *args: Any) -> Any:
    """`checkpoint` restores the random generator, and with it every dropout mask."""
    return checkpoint(
        run, layers, *args, use_reentrant=False, context_fn=lambda: (nullcontext(), _buffers_kept(layers))
    )


@contextmanager
def _buffers_kept(layers: list[nn.Module]) -> Iterator[None]:
    """Running statistics must not count a batch twice."""
    before = [(buffer, buffer.clone()) for layer in layers for buffer in layer.buffers()]
    try:
        yield
    finally:
        for buffer, value in before:
            buffer.data.copy_(value)
