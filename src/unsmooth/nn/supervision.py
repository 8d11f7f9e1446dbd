"""Deep supervision (Elinas and Bonilla 2022) around a model that was written without it."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any, Literal, get_args

import torch
from torch import Tensor, nn
from torch_geometric.data import Data
from torch_geometric.utils import scatter

from unsmooth.errors import InputError, unknown
from unsmooth.nn.calling import arguments, borrowed
from unsmooth.nn.states import Layers, StateFinder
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
        if self.training and not self.calibrated:
            self.gain.copy_(h.detach().float().square().mean().rsqrt().clamp(max=LARGEST_GAIN))
            self.calibrated.fill_(True)
        return self.linear(self.gain * h)


class DeepSupervision(nn.Module):
    """Give every layer of an unchanged model its own linear head.

    It is called like the model, and returns logits [heads, rows, out_channels]. Train on the mean of the heads'
    losses, and predict with `logits.mean(0)`. The heads take the place of the model's own classifier.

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
            output, states = self.finder.run(model, args, kwargs)
        values = [state.value for state in states]
        batch = _batch(model, args, kwargs, values)
        self.pool = pool or ("mean" if _is_graph_level(output, batch) else None)
        self.heads = nn.ModuleList(Head(h.size(1), out_channels).to(h).train(model.training) for h in values)
        self.training = self.heads.training = model.training

    def forward(self, *args: Any, **kwargs: Any) -> Tensor:
        return self.read_out([state.value for state in self.finder.run(self.model, args, kwargs)[1]], args, kwargs)

    def read_out(self, states: list[Tensor], args: Sequence[Any], kwargs: Mapping[str, Any]) -> Tensor:
        """The heads' logits, given the states that the model reached on these arguments."""
        if len(states) != len(self.heads):
            raise InputError(
                f"The model ran {len(states)} layers on this input and {len(self.heads)} on the example. "
                "Deep supervision needs the same layers on every call."
            )
        if self.pool:
            batch = _batch(self.model, args, kwargs, states)
            states = [scatter(state, batch, dim=0, reduce=self.pool) for state in states]
        return torch.stack([head(state) for head, state in zip(self.heads, states, strict=True)])

    def extra_repr(self) -> str:
        return f"pool={self.pool!r}"


def _example_arguments(model: nn.Module, example: Any) -> tuple[Sequence[Any], Mapping[str, Any]]:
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


def _batch(model: nn.Module, args: Sequence[Any], kwargs: Mapping[str, Any], states: list[Tensor]) -> Tensor:
    """The graph of each node, taken from the model's arguments. Without a batch vector there is one graph."""
    nodes = len(states[0])
    if other := next((len(state) for state in states if len(state) != nodes), None):
        raise InputError(
            f"The layer states have different numbers of rows ({nodes:,} and {other:,}), as after pooling or sampling "
            "between layers. Pass layers=[...] with layers that share their nodes."
        )
    named = {**dict(zip(inspect.signature(model.forward).parameters, args, strict=False)), **kwargs}
    given = [value.batch if isinstance(value, Data) else value for value in (*args, *kwargs.values())]
    # Node types and labels have the same shape as a batch vector. Take the argument named `batch`, or else the last.
    is_named = "batch" in named and not isinstance(named["batch"], Data)
    for candidate in [named["batch"]] if is_named else reversed(given):
        if isinstance(candidate, Tensor) and candidate.shape == (nodes,) and candidate.dtype == torch.long:
            return candidate
    return torch.zeros(nodes, dtype=torch.long, device=states[0].device)


def _is_graph_level(output: Any, batch: Tensor) -> bool:
    """Whether the model's own output has one row per graph rather than one per node."""
    graphs = int(batch.max()) + 1
    shapes = [tensor.shape for tensor in tensors_in(output)]
    for shape in shapes:
        if shape[:1] == batch.shape:
            return False
        if shape[:1] == (graphs,) or (graphs == 1 and not shape):
            return True
    raise InputError(
        f"The model's output has shape {[list(shape) for shape in shapes]}: neither one row per node ({len(batch):,}) "
        f"nor one per graph ({graphs:,}). If it is graph-level, pass pool='mean' and give the model a batch argument."
    )
