"""Follow the data flow of one forward pass, to tell which tensors are the states of a model's layers.

A convolution whose input has passed through k convolutions belongs to layer k + 1, and that input is the state of
layer k. So a shared convolution counts once per use, and parallel ones count once together. No convolution consumes
the last state: it is the latest tensor on the way to the output that no head, pooling or readout has touched.

A reversible block counts as one convolution, and a convolution that only scores nodes for a pooling layer as none.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields, is_dataclass
from itertools import chain
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.graph import GradientEdge, get_gradient_edge
from torch.overrides import TorchFunctionMode
from torch.utils.weak import WeakIdKeyDictionary
from torch_geometric.data import Data
from torch_geometric.nn import JumpingKnowledge, MessagePassing, pool
from torch_geometric.nn.aggr import Aggregation
from torch_geometric.nn.models.rev_gnn import InvertibleModule

from unsmooth.errors import InputError

CONVOLUTIONS = (MessagePassing, InvertibleModule)
COARSENINGS = (pool.TopKPooling, pool.SAGPooling, pool.ASAPooling, pool.EdgePooling, pool.PANPooling)
OPAQUE = (*CONVOLUTIONS, *COARSENINGS, Aggregation, JumpingKnowledge)
HEAD_OPERATIONS = {"linear", "matmul", "mm", "addmm", "einsum", "stack", "softmax", "log_softmax", "sigmoid", "readout"}
POOLING_OPERATIONS = {"scatter_add", "scatter_reduce", "index_add", "index_reduce"}
NAME_THE_LAYERS = "Pass layers=[...] with the submodules whose outputs are the layer states."


@dataclass(frozen=True, eq=False)
class State:
    """A layer's state, safe from the in-place operations that follow it.

    Attributes:
        value: A differentiable copy, [nodes, width].
        edge: Where the original sat in the autograd graph, if it did.
        trainable: Whether it was computed from something that needs a gradient.
        edge_index: The edges among its rows, if a convolution was given them.
    """

    value: Tensor
    edge: GradientEdge | None
    trainable: bool
    edge_index: Tensor | None

    @classmethod
    def of(cls, tensor: Tensor, trainable: bool, edge_index: Tensor | None = None) -> "State":
        with torch.set_grad_enabled(tensor.requires_grad):  # A checkpointed convolution runs with gradients off.
            return cls(tensor.clone(), get_gradient_edge(tensor) if tensor.grad_fn else None, trainable, edge_index)


@dataclass(frozen=True, eq=False, repr=False)
class Step:
    """One value computed from a convolution's output.

    Attributes:
        layer: The most convolutions on any path that leads here.
        head_operations: The `HEAD_OPERATIONS` between the last of these convolutions and this value.
        pooled: Whether it was pooled, and not broadcast back to the nodes afterwards as it is in a norm.
        picked: Whether its rows were picked by an index, as the two ends of links are.
        trainable: As in `State`.
    """

    layer: int
    parents: list["Step"]
    head_operations: Counter[str] = field(default_factory=Counter)
    pooled: bool = False
    picked: bool = False
    trainable: bool = False


class Trace(TorchFunctionMode):
    """Active during one forward pass, with `enter` and `leave` hooked on every `OPAQUE` submodule."""

    def __init__(self) -> None:
        super().__init__()
        self.steps = WeakIdKeyDictionary()
        self.consumed: dict[Step, State] = {}
        self.convolutions: list[Step] = []
        self.tail: list[tuple[Step, Tensor]] = []  # The deepest convolution's output, and all that follows from it.
        self.edge_index: Tensor | None = None  # That of the latest convolution.
        self.nesting = 0

    def __torch_function__(self, func: Callable, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if not self.nesting:
            name = getattr(func, "__name__", "").strip("_")
            if not name.startswith("new_") and not name.endswith("_like"):  # These copy a shape, and no values.
                name = "pick" if _picks_rows(name, [*args, *(kwargs or {}).values()]) else name
                self._derive(name, (args, kwargs), args[0] if name == "setitem" else result)
        return result

    def enter(self, module: nn.Module, args: Any, kwargs: Any) -> None:
        self.nesting += 1
        if self.nesting == 1 and isinstance(module, CONVOLUTIONS):
            given = list(tensors_in((args, kwargs)))
            self.edge_index = next((t for t in given if t.dtype == torch.long and t.shape[:-1] == (2,)), None)
            for tensor in given:
                if (step := self.steps.get(tensor)) and step.layer > len(self.consumed):
                    self.consumed[step] = State.of(tensor, step.trainable, self.edge_index)

    def leave(self, module: nn.Module, args: Any, kwargs: Any, output: Any) -> None:
        if self.nesting == 1 and isinstance(module, CONVOLUTIONS):
            parents = self._steps_of((args, kwargs))
            trainable = is_trainable(module, (args, kwargs)) or any(parent.trainable for parent in parents)
            step = Step(max((parent.layer for parent in parents), default=0) + 1, parents, trainable=trainable)
            self.convolutions.append(step)
            if self.tail and step.layer > self.tail[0][0].layer:
                self.tail.clear()
            self._mark(step, output)
        elif self.nesting == 1:
            self._derive("coarsen" if isinstance(module, COARSENINGS) else "readout", (args, kwargs), output)
        self.nesting -= 1

    def states(self, output: Any) -> list[State]:
        """Every layer's state, once the pass has returned `output`."""
        if not self.convolutions:
            raise InputError(f"The model called no PyG convolution (MessagePassing). {NAME_THE_LAYERS}")
        used = _ancestors(self._steps_of(output))
        if not used.issuperset(self.convolutions):
            raise InputError(
                "A convolution's result cannot be followed to the model's output: it is unused, or passes through "
                f"code other than PyTorch operations. {NAME_THE_LAYERS}"
            )
        last = State.of(self._last_state(used), self.tail[0][0].trainable, self.edge_index)
        return [*self.consumed.values(), last]

    def is_picked(self, tensor: Tensor) -> bool:
        return (step := self.steps.get(tensor)) is not None and step.picked

    def _last_state(self, used: set[Step]) -> Tensor:
        """Find the last state by analogy with the layer before: the same width, linear maps and skip connections."""
        convolved = self.tail[0][1]
        shapes, allowed, skips = {convolved.shape}, Counter[str](), 1
        if self.consumed:
            before, state = next(reversed(self.consumed.items()))
            shapes.add(convolved.shape[:1] + state.value.shape[1:])
            allowed, skips = before.head_operations, max(skips, self._skips(before))
        return next(
            tensor
            for step, tensor in reversed(self.tail)
            if step in used
            and not (step.pooled or step.picked)
            and tensor.shape in shapes
            and step.head_operations <= allowed
            and self._skips(step) <= skips
        )

    def _skips(self, step: Step) -> int:
        """How many earlier states reach `step` without passing through a convolution."""
        if step in self.convolutions:
            return 0
        return len(_ancestors(step.parents, stop={*self.consumed, *self.convolutions}).intersection(self.consumed))

    def _derive(self, operation: str, inputs: Any, outputs: Any) -> None:
        if not (parents := self._steps_of(inputs)):
            return
        layer = max(parent.layer for parent in parents)
        deepest = [parent for parent in parents if parent.layer == layer]
        head_operations = Counter[str]()
        for parent in deepest:
            head_operations |= parent.head_operations
        if operation in HEAD_OPERATIONS:
            head_operations[operation] += 1
        pooled = operation in POOLING_OPERATIONS or all(parent.pooled for parent in deepest)
        picked = not pooled and (operation == "pick" or all(parent.picked for parent in deepest))
        trainable = any(parent.trainable for parent in parents)
        self._mark(Step(layer, parents, head_operations, pooled, picked, trainable), outputs)

    def _mark(self, step: Step, outputs: Any) -> None:
        for tensor in tensors_in(outputs):
            if tensor.is_floating_point():
                self.steps[tensor] = step
                if step.layer > len(self.consumed):
                    self.tail.append((step, tensor))

    def _steps_of(self, value: Any) -> list[Step]:
        return [step for tensor in tensors_in(value) if (step := self.steps.get(tensor))]


def tensors_in(value: Any) -> Iterator[Tensor]:
    """The tensors in nested tuples, lists, dictionaries, dataclasses and PyG `Data`, in order."""
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, list | tuple):
        for item in value:
            yield from tensors_in(item)
    elif isinstance(value, Mapping):
        yield from tensors_in(list(value.values()))
    elif isinstance(value, Data):
        yield from tensors_in(value.to_dict())
    elif is_dataclass(value):
        yield from tensors_in([getattr(value, part.name, None) for part in fields(value)])


def is_trainable(module: nn.Module, inputs: Any) -> bool:
    """Whether the module's output should have a gradient."""
    return any(tensor.requires_grad for tensor in chain(tensors_in(inputs), module.parameters()))


def _picks_rows(operation: str, values: list[Any]) -> bool:
    if operation == "index_select":
        return any(isinstance(dim, int) and dim in (0, -2) for dim in values)
    if operation != "getitem":
        return False
    index = values[1][0] if isinstance(values[1], tuple) and values[1] else values[1]
    return isinstance(index, Tensor) and index.dim() > 0


def _ancestors(steps: Iterable[Step], stop: Collection[Step] = ()) -> set[Step]:
    """`steps` and all they were computed from, without following the parents of those in `stop`."""
    found, waiting = set(), list(steps)
    while waiting:
        if (step := waiting.pop()) not in found:
            found.add(step)
            waiting.extend(() if step in stop else step.parents)
    return found
