"""TGCL's sum over negatives, from tiles of exp(U Uᵀ / τ) that are used and discarded.

    S_i = Σ γ_ik exp(u_i · u_k / τ)        γ_ik = 1 + (d_i + d_k − 2 c_ik) / n

k runs over the chosen nodes of i's graph, except i and its neighbours. Common neighbours c are counted inside the
tile, because A² is nearly dense around a hub. Neighbours are masked there too: subtracting them afterwards would
lose all precision at small τ. When every node is chosen the tiles are symmetric, and only the upper half is made.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from unsmooth.csr import Pattern, Sparse
from unsmooth.index import ranges, upload
from unsmooth.kernels import gpu
from unsmooth.kernels.aggregate import aggregate_reference, check_rows
from unsmooth.kernels.launch import Kernel, Operation, array, fused, inline
from unsmooth.kernels.linear import product
from unsmooth.kernels.simd import STRIP, exp, full, if_positive, load, ramp, store, total

_ROWS, _COLUMNS = 96, 512
_BUDGET = 2**24  # Elements in the kernel's partial sums, or in one tile of the twin.


def negative_sum(
    neighbours: Pattern, ptr: np.ndarray, u: Tensor, tau: float, topology: bool, chosen: np.ndarray | None = None
) -> Tensor:
    """S for unit rows `u`, with γ = 1 unless `topology`.

    Args:
        neighbours: Symmetric, sorted, and without loops or repeats.
        ptr: Where each graph's nodes start.
        chosen: The sorted nodes that serve as negatives, or None for all.
    """
    check_rows(u, neighbours.shape[0])
    if triton := gpu.kernels_for(u):
        return triton.negative_sum(neighbours, ptr, u, tau, topology, chosen)
    if not fused(u):
        return negative_sum_reference(neighbours, ptr, u, tau, topology, chosen)
    v = u if chosen is None else u[torch.from_numpy(chosen)]
    return _NegativeSum.run(u, v / tau, _layout(neighbours, ptr, topology, chosen))


def negative_sum_reference(
    neighbours: Pattern, ptr: np.ndarray, u: Tensor, tau: float, topology: bool, chosen: np.ndarray | None = None
) -> Tensor:
    _, rows, columns = neighbours.tensors(u.device)
    graph, size, degree = node_facts(neighbours, ptr, u.device)
    adjacency, size, degree = Sparse(neighbours, u.new_ones(len(rows))), size.to(u), degree.to(u)
    nodes = torch.arange(len(u), device=u.device)

    def tile_sum(u: Tensor, k: Tensor) -> Tensor:
        places = torch.full_like(nodes, len(k)).index_copy(0, k, nodes[: len(k)])  # The rest go to a spare column.
        adjacent = u.new_zeros(len(u), len(k) + 1).index_put_((rows, places[columns]), adjacency.values)[:, :-1]
        negative = (adjacent == 0) & (graph[:, None] == graph[k]) & (nodes[:, None] != k)
        hamming = degree[:, None] + degree[k] - 2 * aggregate_reference(adjacency, adjacent) if topology else 0
        return ((u @ u[k].T / tau).exp() * (negative * (1 + hamming / size[:, None]))).sum(1)

    negatives = nodes if chosen is None else upload(chosen, u.device, torch.long)
    sums = u.new_zeros(len(u))
    for k in negatives.tensor_split(max(1, min(len(negatives), -(-len(negatives) * len(u) // _BUDGET)))):
        sums = sums + checkpoint(tile_sum, u, k, use_reentrant=False)
    return sums


def node_facts(neighbours: Pattern, ptr: np.ndarray, device: torch.device) -> tuple[Tensor, ...]:
    """Each node's graph, the size of that graph, and the node's degree."""

    def make() -> tuple[Tensor, ...]:
        sizes = np.diff(ptr)
        facts = np.repeat(np.arange(len(sizes)), sizes), np.repeat(sizes, sizes), neighbours.counts
        return upload(np.array(facts), device, torch.int32).unbind()

    return neighbours.cached(("nodes", ptr.tobytes(), device), make)


def common_neighbours(neighbours: Pattern) -> np.ndarray:
    """For each edge, how many neighbours its ends share."""
    counts = np.zeros(len(neighbours.indices), np.int32)
    _count_common(neighbours.shape[0], len(counts), neighbours.indptr, neighbours.indices, counts)
    return counts


def _columns_of(neighbours: Pattern, chosen: np.ndarray) -> Pattern:
    """A[:, chosen], which by symmetry is the transpose of those rows."""
    entries = ranges(neighbours.indptr[chosen], neighbours.indptr[chosen + 1])
    indptr = np.concatenate([[0], np.cumsum(neighbours.counts[chosen])])
    return Pattern(indptr, neighbours.indices[entries], neighbours.shape[0]).transposed[0]


def _layout(neighbours: Pattern, ptr: np.ndarray, topology: bool, chosen: np.ndarray | None) -> tuple[Any, ...]:
    """The kernel's view of the graph. A panel is a block of one graph's rows, with that graph's columns."""
    sizes, symmetric = np.diff(ptr), chosen is None
    blocks = -(-sizes // _ROWS)
    graph = np.repeat(np.arange(len(sizes)), blocks)
    first = ptr[graph] + ranges(np.zeros_like(blocks), blocks) * _ROWS
    reach = neighbours if chosen is None else _columns_of(neighbours, chosen)
    chosen = np.arange(ptr[-1]) if chosen is None else chosen
    column_ptr, column_of = np.searchsorted(chosen, ptr), np.full(ptr[-1], -1)
    column_of[chosen] = np.arange(len(chosen))
    rows = first, np.minimum(first + _ROWS, ptr[graph + 1])
    panels = np.stack([*rows, first if symmetric else column_ptr[graph], column_ptr[graph + 1]], 1).astype(np.int64)
    scales = (1 / sizes[graph] if topology else np.zeros(len(graph))).astype(np.float32)
    degrees = neighbours.counts[chosen].astype(np.float32)[None]
    patterns = neighbours.indptr, neighbours.indices, reach.indptr, reach.indices
    return panels, scales, symmetric, degrees, column_of, *patterns


class _NegativeSum(Operation):
    @staticmethod
    def forward(ctx: Any, u: Tensor, v: Tensor, layout: tuple[Any, ...]) -> Tensor:
        ctx.save_for_backward(u, v)
        ctx.layout = layout
        by_row, by_column = _over_tiles(layout, u, v, None)
        return by_row[0] + by_column[0] if layout[2] else by_row[0]

    @staticmethod
    def gradients(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        u, v = ctx.saved_tensors
        return *_over_tiles(ctx.layout, u, v, grad), None


def _over_tiles(layout: tuple[Any, ...], u: Tensor, v: Tensor, grad: Tensor | None) -> tuple[Tensor, Tensor]:
    """The tiles' row and column sums or, given the gradient of S, the gradients of u and v."""
    panels = layout[0]
    work = int((panels[:, 3] - panels[:, 2]).sum()) * _ROWS
    parts = 1 << (max(1, min(32, work // 2**18, _BUDGET // max(v.numel(), 1))).bit_length() - 1)
    by_row = u.new_zeros((1, len(u)) if grad is None else u.shape)
    by_column = u.new_zeros((parts, 1, len(v)) if grad is None else (parts, *v.shape))
    incoming = np.zeros((1, 0), np.float32) if grad is None else array(grad)[None]
    _tiles(parts, work, *layout, array(u), array(v), array(v.T), incoming, by_row.numpy(), by_column.numpy())
    return by_row, by_column.sum(0)


@inline
def _first_at_least(indices: np.ndarray, start: int, stop: int, value: int) -> int:
    while start < stop:
        middle = (start + stop) >> 1
        if indices[middle] < value:
            start = middle + 1
        else:
            stop = middle
    return start


@inline
def _mark(indptr: np.ndarray, indices: np.ndarray, node: int, left: int, right: int, step: float, marks: Any) -> None:
    """Add `step` to the marks of the node's neighbours among the columns from `left` up to `right`."""
    start, stop = np.int64(indptr[node]), np.int64(indptr[node + 1])
    start = _first_at_least(indices, start, stop, left)
    for entry in range(np.uint64(start), np.uint64(_first_at_least(indices, start, stop, right))):
        marks[0, np.uint64(indices[entry] - left)] += np.float32(step)


@Kernel
def _tiles(
    first_part: int,
    last_part: int,
    panels: np.ndarray,
    scales: np.ndarray,
    symmetric: bool,
    degrees: np.ndarray,
    column_of: np.ndarray,
    indptr: np.ndarray,
    indices: np.ndarray,
    reach_indptr: np.ndarray,
    reach_indices: np.ndarray,
    u: np.ndarray,
    v: np.ndarray,
    transposed: np.ndarray,
    grad: np.ndarray,
    by_row: np.ndarray,
    by_column: np.ndarray,
) -> None:
    buffer = np.zeros((_ROWS, _COLUMNS + 16), np.float32)  # The margin keeps its rows off one cache set.
    # The mark of a negative is minus its count of common neighbours. An excluded column has a mark above 0.
    marks = np.zeros((1, _COLUMNS), np.float32)
    excluded, backward, no_streams = 1e30, grad.size > 0, (u[:0], u[:0])
    for part in range(first_part, last_part):
        sums = by_column[part]
        for panel in range(part, len(panels), len(by_column)):
            top, bottom, scale = panels[panel, 0], panels[panel, 1], scales[panel]
            for left in range(panels[panel, 2], panels[panel, 3], _COLUMNS):
                right = min(left + _COLUMNS, panels[panel, 3])
                tile = buffer[: bottom - top, : right - left]
                product(u[top:bottom], transposed[:, left:right], tile[:0], tile, no_streams)
                for row in range(top, bottom):
                    if scale:
                        for edge in range(indptr[row], indptr[row + 1]):
                            _mark(reach_indptr, reach_indices, np.int64(indices[edge]), left, right, -1.0, marks)
                    _mark(reach_indptr, reach_indices, row, left, right, excluded, marks)
                    if left <= column_of[row] < right:  # The node itself and, if symmetric, the lower half.
                        for column in range(left if symmetric else column_of[row], column_of[row] + 1):
                            marks[0, column - left] = excluded
                    base, row_sum = 1 + scale * (indptr[row + 1] - indptr[row]), full(0, STRIP)
                    for column in range(0, right - left, STRIP):
                        mark, at = load(marks, 0, column, STRIP), left + column
                        store(marks, 0, column, full(0, STRIP))
                        gamma = base + scale * (load(degrees, 0, at, STRIP) + mark + mark)
                        term = if_positive(mark, 0.0, gamma * exp(load(tile, row - top, column, STRIP)))
                        term = if_positive(right - at - ramp(), term, 0.0)
                        if backward:
                            mirrored = load(grad, 0, at, STRIP) if symmetric else full(0, STRIP)
                            store(tile, row - top, column, term * (grad[0, row] + mirrored))
                        else:
                            row_sum += term
                            store(sums, 0, at, load(sums, 0, at, STRIP) + term)
                    if not backward:
                        by_row[0, row] += total(row_sum)
                if backward:
                    product(tile, v[left:right], by_row[top:bottom], by_row[top:bottom], no_streams)
                    product(tile.T, u[top:bottom], sums[left:right], sums[left:right], no_streams)


@Kernel
def _count_common(start: int, stop: int, indptr: np.ndarray, indices: np.ndarray, counts: np.ndarray) -> None:
    """Look up the shorter list in the longer, so that an edge costs only the logarithm of a hub's degree."""
    for row in range(start, stop):
        for edge in range(indptr[row], indptr[row + 1]):
            smaller, larger = np.int64(row), np.int64(indices[edge])
            if indptr[smaller + 1] - indptr[smaller] > indptr[larger + 1] - indptr[larger]:
                smaller, larger = larger, smaller
            found, end = np.int64(indptr[larger]), np.int64(indptr[larger + 1])
            for entry in range(indptr[smaller], indptr[smaller + 1]):
                found = _first_at_least(indices, found, end, np.int64(indices[entry]))
                if found < end and indices[found] == indices[entry]:
                    counts[edge] += 1
