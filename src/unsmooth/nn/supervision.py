"""Deep supervision (Elinas and Bonilla 2022) around a model that was written without it."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self, get_args

import torch
from torch import Tensor, nn
from torch_geometric.data import Data
from torch_geometric.utils import scatter

from unsmooth.errors import InputError, unknown, warn
from unsmooth.nn.calling import arguments, borrowed, refuse_heterogeneous
from unsmooth.nn.states import Layers, Pass, StateFinder, require_gradients
from unsmooth.nn.tracing import tensors_in

PoolName = Literal["mean", "max", "sum"]
LARGEST_GAIN = 50


class Head(nn.Module):
    """W (g h) + b, where the constant g = min(1 / rms(h), 50) is fixed by the first pass in training mode.

    The signal of a plain deep model fades from layer to layer. Without g the deep heads get almost no gradient,
    and weight decay erases the model before they learn. The example cannot set g: batch norm has no statistics yet.
    """

    gain: Tensor
    calibrated: Tensor

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.linear = nn.Linear(in_channels, out_channels)
        nn.init.zeros_(self.linear.bias)
        self.register_buffer("gain", torch.ones(()))
        self.register_buffer("calibrated", torch.tensor(False))

    def forward(self, h: Tensor) -> Tensor:
        gain = self.gain
        if self.training and not (h.is_cpu and self.calibrated):  # Reading the flag would make the host wait for a GPU.
            measured = h.detach().float().square().mean().rsqrt().clamp(max=LARGEST_GAIN)
            gain = torch.where(self.calibrated, gain, measured.to(gain))
            self.gain.copy_(gain)
            self.calibrated.fill_(True)
        return self.linear(gain * h)


class DeepSupervision(nn.Module):
    """Give every layer of an unchanged model its own linear head.

    It is called like the model, and returns logits [heads, rows, out_channels]. Train on the mean of the heads'
    losses, and predict with `logits.mean(0)`. The heads take the place of the model's own classifier.
    The rows are those of the model's own output: nodes, the seed nodes of a sampled batch, or graphs.

    Args:
        example: One input, on which the layers are found: a tuple of arguments, a dictionary of them, or a PyG `Data`.
            It is run once in evaluation mode, leaves the model as it was, and is not kept.
        layers: Layer numbers, counted from 1, to supervise only those. Or the submodules whose outputs are the layer
            states, as objects, names or a class.
        pool: How a head pools the nodes of each graph. None is `mean` if the model's output has one row per graph,
            and no pooling if it has one per node.
    """

    def __init__(
        self,
        model: nn.Module,
        out_channels: int,
        example: Sequence[Any] | Mapping[str, Any] | Data,
        layers: Layers = None,
        *,
        pool: PoolName | None = None,
    ) -> None:
        super().__init__()
        if isinstance(model, DeepSupervision):
            raise InputError("This model is already deeply supervised. Wrap its .model instead.")
        if out_channels < 1:
            raise InputError(f"out_channels must be 1 or more, not {out_channels}.")
        if pool not in (None, *get_args(PoolName)):
            raise unknown("pool", str(pool), get_args(PoolName))
        self.model, self.finder = model, StateFinder(model, layers)
        args, kwargs = _example_arguments(model, example)
        with borrowed(model), torch.no_grad():
            found = self.finder.run(model, args, kwargs)
        self.pool = _pooling(found, pool)
        if not self.pool and layers is None:
            found = self._without_coarsened_layers(found)
        states = self._of_scored_rows(found)
        self.heads = nn.ModuleList(Head(h.size(1), out_channels).to(h).train(model.training) for h in states)
        self.training = self.heads.training = model.training

    def layout(self) -> dict[str, Any]:
        """What it has found on the example, as JSON."""
        shapes = [[head.linear.in_features, head.linear.out_features] for head in self.heads]  # type: ignore[union-attr]
        return {"layers": self.finder.numbers or self.finder.names or None, "pool": self.pool, "heads": shapes}

    @classmethod
    def with_layout(cls, model: nn.Module, layout: Mapping[str, Any]) -> Self:
        """The wrapper that gave this layout, around a new model. It needs no example."""
        deep = cls.__new__(cls)
        nn.Module.__init__(deep)
        deep.model, deep.finder, deep.pool = model, StateFinder(model, layout["layers"]), layout["pool"]
        deep.heads = nn.ModuleList(Head(*shape) for shape in layout["heads"])
        return deep

    def forward(self, *args: Any, return_states: bool = False, **kwargs: Any) -> Any:
        """The logits. With `return_states`, also the list of the supervised layers' states, each [nodes, width]."""
        found = self.finder.run(self.model, args, kwargs)
        if self.training and torch.is_grad_enabled():
            require_gradients(found.states, self.finder.numbers)
        logits = self.read_out(found)
        return (logits, [state.value for state in found.states]) if return_states else logits

    def read_out(self, found: Pass) -> Tensor:
        """The heads' logits, given a pass of the model."""
        if len(found.states) != len(self.heads):
            raise InputError(
                f"The model ran {len(found.states)} layers on this input and {len(self.heads)} on the example. "
                "Deep supervision needs the same layers on every call."
            )
        return torch.stack([head(state) for head, state in zip(self.heads, self._of_scored_rows(found), strict=True)])

    def _of_scored_rows(self, found: Pass) -> list[Tensor]:
        """Each state with one row for each graph, or else with the rows that the model's own output has."""
        states, rows = [state.value for state in found.states], found.rows
        if self.pool:
            _pooling(found, self.pool)
            return [scatter(state, rows.batch(state), 0, rows.graphs, self.pool) for state in states]
        if (scored := _scored_nodes(found)) is None:
            raise _unsupported_output(found)
        if other := next((len(state) for state in states if not rows.starts_with(len(state), scored)), None):
            raise InputError(
                f"A layer state has {other:,} rows and the output has {scored:,}, as after pooling between layers, so "
                "a head on it cannot score the nodes. Pass layers=[...] with layers that have all nodes."
            )
        return [state[:scored] for state in states]

    def _without_coarsened_layers(self, found: Pass) -> Pass:
        """In a U-Net, the inner layers lack most of the nodes that a head has to score."""
        scored, states = _scored_nodes(found) or 0, found.states
        numbers = [number for number, state in enumerate(states, 1) if found.rows.starts_with(len(state.value), scored)]
        if len(numbers) == len(states):
            return found
        warn(
            f"Of the model's {len(states)} layers, only {numbers} have a state for every node, and only they get a "
            f"head. Pass layers={numbers} to confirm that."
        )
        self.finder.numbers = numbers
        return found._replace(states=[states[number - 1] for number in numbers])

    def extra_repr(self) -> str:
        return f"pool={self.pool!r}"


def _example_arguments(model: nn.Module, example: Any) -> tuple[Sequence[Any], Mapping[str, Any]]:
    refuse_heterogeneous(example)
    if isinstance(example, Data):
        return arguments(model, example)
    if not isinstance(example, tuple | list | Mapping):
        raise InputError(
            f"example= takes the model's arguments, as in (x, edge_index), not a {type(example).__name__}."
        )
    args, kwargs = ((), example) if isinstance(example, Mapping) else (example, {})
    try:
        inspect.signature(model.forward).bind(*args, **kwargs)
    except TypeError as error:
        raise InputError(f"example= does not fit {type(model).__name__}.forward: {error}.") from None
    # Copies, because a forward pass may assign to `data.x` or work in place.
    return [_copied(value) for value in args], {name: _copied(value) for name, value in kwargs.items()}


def _copied(value: Any) -> Any:
    return value.clone() if isinstance(value, Tensor | Data) else value


def _scored_nodes(found: Pass) -> int | None:
    """How many nodes the model's output is about: all, or the seeds at their start. None if it is not about nodes."""
    for tensor in tensors_in(found.output):
        in_order = tensor.dim() and not any(tensor is picked for picked in found.picked)
        if in_order and any(found.rows.starts_with(len(state.value), len(tensor)) for state in found.states):
            return len(tensor)
        if _has_row_per_graph(tensor, found.rows.graphs):
            return None
    return None


def _has_row_per_graph(tensor: Tensor, graphs: int) -> bool:
    return tensor.shape[:1] == (graphs,) or (graphs == 1 and not tensor.dim())


def _pooling(found: Pass, wanted: PoolName | None) -> PoolName | None:
    """How the heads pool. A model that returns the states of all nodes may leave the pooling to them."""
    scored, rows, outputs = _scored_nodes(found), found.rows, list(tensors_in(found.output))
    per_graph = any(_has_row_per_graph(tensor, rows.graphs) for tensor in outputs)
    is_cut = any(after == scored for _, after in rows.cuts)
    if scored is not None and is_cut and wanted:
        raise InputError(f"The model scores its first {scored:,} nodes, the seeds, and not graphs. Leave out pool=.")
    if scored is not None:
        # Pooling between the layers can leave one node for each graph.
        is_coarsened = any(len(state.value) > scored for state in found.states)
        return wanted or ("mean" if per_graph and is_coarsened and not is_cut else None)
    is_squeezed = rows.graphs == 1 and not found.picked and all(tensor.dim() <= 1 for tensor in outputs)
    if per_graph or (wanted and is_squeezed):
        return wanted or "mean"
    raise _unsupported_output(found)


def _unsupported_output(found: Pass) -> InputError:
    if found.picked:
        return InputError(
            "The model scores links, or other rows that it picks by an index, and a head can only score nodes or "
            "graphs. Wrap its encoder instead, and score the links from each head's output."
        )
    shapes = [list(tensor.shape) for tensor in tensors_in(found.output)]
    return InputError(
        f"The model's output has shape {shapes}: neither one row per node ({len(found.states[-1].value):,}) nor one "
        f"per graph ({found.rows.graphs:,}). If it scores graphs, give it their batch vector as an argument named "
        "batch. If it scores links, wrap its encoder instead."
    )
