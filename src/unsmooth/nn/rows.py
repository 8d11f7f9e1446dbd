"""Follow the rows of one forward pass, for models whose layers do not all have the same nodes.

Pooling between layers makes a new batch vector from the old one. A model for sampled neighbourhoods keeps the first
rows of its states, because PyG's loaders put the seed nodes first.
"""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch_geometric.data import Data

from unsmooth.errors import InputError


class Rows(TorchFunctionMode):
    """Active during one forward pass.

    Attributes:
        batches: The model's batch vector if it was given one, and then every vector that it selected from that.
        cuts: The numbers of rows before and after each `x[:rows]`.
    """

    def __init__(self, model: nn.Module, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        super().__init__()
        batch = _batch_argument(model, args, kwargs)
        self.batches = [] if batch is None else [batch]
        self.cuts: set[tuple[int, int]] = set()

    def __torch_function__(self, func: Callable, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        name = getattr(func, "__name__", "").strip("_")
        if name in ("getitem", "index_select", "narrow", "scatter") and args and result.dim():
            values = [*args, *(kwargs or {}).values()]
            if result.dtype == torch.long and result.dim() == 1 and self._selects_from_batch(name, values):
                self.batches.append(result)
            elif result.is_floating_point() and _is_start_of(result, args[0]):
                self.cuts.add((len(args[0]), len(result)))
        return result

    @property
    def graphs(self) -> int:
        return int(self.batches[0].max()) + 1 if self.batches else 1

    def batch(self, state: Tensor) -> Tensor:
        """The graph of each row. Without a batch vector there is one graph."""
        if self.graphs == 1:
            return torch.zeros(len(state), dtype=torch.long, device=state.device)
        if (batch := next((batch for batch in self.batches if len(batch) == len(state)), None)) is None:
            raise InputError(
                f"A layer state has {len(state):,} rows, and the model made no batch vector of that length, so the "
                "graph of each row is unknown. Pass layers=[...] with the layers before the nodes are pooled."
            )
        return batch

    def starts_with(self, rows: int, first: int) -> bool:
        """Whether the model kept the `first` of so many `rows`, in any number of cuts."""
        return rows == first or any(self.starts_with(after, first) for before, after in self.cuts if before == rows)

    def _selects_from_batch(self, operation: str, values: list[Any]) -> bool:
        source, index = (values[-1], None) if operation == "scatter" else (values[0], values[-1])
        of_edges = isinstance(index, Tensor) and index._base is not None and index._base.dim() == 2
        return any(source is batch for batch in self.batches) and not of_edges


def _is_start_of(part: Tensor, whole: Tensor) -> bool:
    if not (part.layout == whole.layout == torch.strided and part.dim() == whole.dim() and len(part) < len(whole)):
        return False
    return part.data_ptr() == whole.data_ptr() and part.stride() == whole.stride()


def _batch_argument(model: nn.Module, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Tensor | None:
    """The argument named `batch`, or else the last `Batch` or integer vector that could be a batch vector."""
    named = {**dict(zip(inspect.signature(model.forward).parameters, args, strict=False)), **kwargs}
    if "batch" in named and not isinstance(named["batch"], Data):
        return named["batch"] if isinstance(named["batch"], Tensor) else None
    given = [*args, *kwargs.values()]
    nodes = next((len(value) for value in given if _is_about_nodes(value)), None)
    for value in reversed(given):
        if isinstance(value, Data) and value.batch is not None:
            return value.batch
        if isinstance(value, Tensor) and value.shape == (nodes,) and value.dtype == torch.long and _counts_up(value):
            return value
    return None


def _is_about_nodes(value: Any) -> bool:
    """Any tensor but an `edge_index`."""
    return isinstance(value, Tensor) and value.dim() > 0 and (value.is_floating_point() or value.shape[:-1] != (2,))


def _counts_up(vector: Tensor) -> bool:
    """Node types and labels have the same shape as a batch vector, but are not in order."""
    steps = vector.diff(prepend=vector.new_zeros(1))
    return bool(((steps == 0) | (steps == 1)).all())
