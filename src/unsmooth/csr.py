"""Sparse matrices as CSR: a checked pattern of entries, and its values."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self, TypeVar

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn import functional

from unsmooth.errors import InputError
from unsmooth.index import Index, is_host, offsets, ranges, take, upload

T = TypeVar("T")


class Pattern:
    """Where the entries of a sparse matrix are, as CSR. Kernels do not check indices, so only `of` takes raw ones."""

    def __init__(self, indptr: np.ndarray, indices: np.ndarray, columns: int) -> None:
        if indptr[-1] >= 2**31:
            raise InputError(f"A graph may have 2,147,483,647 directed edges at most, and this has {indptr[-1]:,}.")
        self.indptr = np.ascontiguousarray(indptr, np.int32)
        self.indices = np.ascontiguousarray(indices, np.int32)
        self.shape = len(indptr) - 1, columns
        self._cache: dict[Hashable, Any] = {}

    @classmethod
    def of(cls, rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> tuple[Self, np.ndarray]:
        """The pattern of these entries, sorted by row and column, and where each of its entries came from."""
        for index, size in zip((rows, columns), shape, strict=True):
            if not np.issubdtype(index.dtype, np.integer):
                raise InputError(f"edge_index must hold integers, and it holds {index.dtype}.")
            if len(index) and not 0 <= index.min() <= index.max() < size:
                bad = index.min() if index.min() < 0 else index.max()
                raise InputError(f"edge_index names node {bad}, but the nodes are 0 to {size - 1}.")
        order = np.argsort(rows.astype(np.int64) * shape[1] + columns, kind="stable")
        return cls(offsets(np.bincount(rows, minlength=shape[0])), columns[order], shape[1]), order

    @cached_property
    def counts(self) -> np.ndarray:
        return np.diff(self.indptr)

    @property
    def rows(self) -> np.ndarray:
        return np.repeat(np.arange(self.shape[0]), self.counts)

    @cached_property
    def transposed(self) -> tuple["Pattern", np.ndarray]:
        """The transpose, and the position here of each of its entries."""
        flipped = self.scipy(np.arange(len(self.indices), dtype=np.int32)).tocsc()
        return Pattern(flipped.indptr, flipped.indices, self.shape[0]), flipped.data

    def scipy(self, values: np.ndarray) -> sparse.csr_array:
        return sparse.csr_array((values, self.indices, self.indptr), shape=self.shape)

    def cached(self, key: Hashable, make: Callable[[], T]) -> T:
        """What `make` gives at the first call with this key. It lives as long as the pattern."""
        if key not in self._cache:
            with torch.inference_mode(False):  # What is cached during inference must also serve training.
                self._cache[key] = make()
        return self._cache[key]

    def tensors(self, device: torch.device) -> tuple[Tensor, ...]:
        """`indptr`, and each entry's row and column, on the device."""
        return self.cached(
            device, lambda: tuple(upload(index, device, torch.long) for index in (self.indptr, self.rows, self.indices))
        )

    def spread(self, device: torch.device) -> "Pattern":
        """The same rows, with a column of its own for each entry."""

        def make() -> Pattern:
            size = len(self.indices)
            pattern = Pattern(self.indptr, np.arange(size), size)
            if is_host(device):
                pattern.transposed = Pattern(np.arange(size + 1), self.rows, self.shape[0]), pattern.indices
            else:
                pattern._cache[device] = *self.tensors(device)[:2], torch.arange(size, device=device)
            return pattern

        return self.cached(("spread", device), make)

    @cached_property
    def sources(self) -> "Pattern":
        """[entries, columns]: a row for each entry, which holds that entry's column."""
        size, (flipped, order) = len(self.indices), self.transposed
        pattern = Pattern(np.arange(size + 1), self.indices, self.shape[1])
        pattern.transposed = Pattern(flipped.indptr, order, size), order
        return pattern

    def take_rows(self, rows: Index) -> tuple["Pattern", Index]:
        """These rows, and the entries kept."""
        entries = ranges(self.indptr[rows.array], self.indptr[rows.array + 1])
        part = Pattern(offsets(self.counts[rows.array]), self.indices[entries], self.shape[1])
        return part, self._cut_on_device(part, rows, entries, renumber=False)

    def blocks(self, starts: np.ndarray, stops: np.ndarray, rows: Index) -> tuple["Pattern", Index]:
        """These row ranges of a block-diagonal pattern, and the entries kept. Nothing is sorted or transposed again.

        `rows` lists the rows of the ranges.
        """
        entries = ranges(self.indptr[starts], self.indptr[stops])
        shift = np.repeat(offsets(stops - starts)[:-1] - starts, self.indptr[stops] - self.indptr[starts])
        flipped, order = self.transposed
        part, flipped_part = (
            Pattern(offsets(whole.counts[rows.array]), whole.indices[entries] + shift, len(rows))
            for whole in (self, flipped)
        )
        part.transposed = flipped_part, (order[entries] - entries + np.arange(len(entries))).astype(np.int32)
        return part, self._cut_on_device(part, rows, entries, renumber=True)

    def _cut_on_device(self, part: "Pattern", rows: Index, entries: np.ndarray, renumber: bool) -> Index:
        """Let the device cut its copies of the part and of the entries from its copy of the whole.

        With `renumber`, an entry's column moves as far as its row does.
        """
        if is_host(device := rows.tensor.device):
            return Index.of(entries, device)
        indptr, _, columns = self.tensors(device)
        starts = indptr[rows.tensor]
        counts = indptr[rows.tensor + 1] - starts
        own_indptr = functional.pad(counts.cumsum(0), (1, 0))
        own_rows = torch.repeat_interleave(counts, output_size=len(entries))  # Without the size, it reads back a sum.
        kept = torch.arange(len(entries), device=device) + (starts - own_indptr[:-1])[own_rows]
        own_columns = columns[kept] + own_rows - rows.tensor[own_rows] if renumber else columns[kept]
        part._cache[device] = own_indptr, own_rows, own_columns
        return Index(entries, kept)


@dataclass(frozen=True, eq=False)
class Sparse:
    """A sparse matrix. Its values may need gradients, and decide its device and dtype."""

    pattern: Pattern
    values: Tensor

    @classmethod
    def from_edges(cls, edge_index: Tensor | np.ndarray, num_nodes: int, weight: Tensor) -> Self:
        """The matrix whose row i holds the edges into node i."""
        source, target = edge_arrays(edge_index)
        if weight.shape != source.shape:
            raise InputError(f"There are {len(source)} edges, but the edge weights have shape {list(weight.shape)}.")
        pattern, order = Pattern.of(target, source, (num_nodes, num_nodes))
        return cls(pattern, take(weight, order))

    @classmethod
    def from_scipy(cls, matrix: sparse.csr_array, device: torch.device | str = "cpu") -> Self:
        matrix.check_format(full_check=True)
        values = torch.tensor(matrix.data, dtype=torch.float32, device=device)
        return cls(Pattern(matrix.indptr, matrix.indices, matrix.shape[1]), values)

    @property
    def shape(self) -> tuple[int, int]:
        return self.pattern.shape

    @cached_property
    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """`indptr`, `indices` and the values, as the CPU's kernels take them."""
        return self.pattern.indptr, self.pattern.indices, self.values.contiguous().numpy()

    @cached_property
    def transposed(self) -> "Sparse":
        """For a matrix whose values need no gradient and never change."""
        pattern, order = self.pattern.transposed
        return Sparse(pattern, take(self.values, order))

    def take_rows(self, rows: np.ndarray | Index) -> "Sparse":
        part, entries = self.pattern.take_rows(Index.of(rows, self.values.device))
        return Sparse(part, take(self.values, entries))

    def to_dense(self) -> Tensor:
        _, rows, columns = self.pattern.tensors(self.values.device)
        return self.values.new_zeros(self.shape).index_put((rows, columns), self.values, accumulate=True)


def edge_arrays(edge_index: Tensor | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    edges = edge_index.detach().cpu().numpy() if isinstance(edge_index, Tensor) else np.asarray(edge_index)
    if edges.ndim != 2 or len(edges) != 2:
        raise InputError(f"edge_index must have shape [2, edges], and it has {list(edges.shape)}.")
    return edges[0], edges[1]
