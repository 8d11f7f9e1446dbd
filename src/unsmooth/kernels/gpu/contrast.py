"""TGCL's sum over negatives, one panel of columns at a time. `kernels.contrast` has the formula.

PyTorch multiplies the states, at any width. One kernel marks the panel's part of the adjacency matrix in bytes. Another
turns each tile of the product into γ exp(·), and counts its common neighbours from the marks on the tensor cores.
When every node is chosen the terms are symmetric, and only those above the diagonal are made.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import triton
import triton.language as tl
from torch import Tensor

from unsmooth.csr import Pattern
from unsmooth.index import upload
from unsmooth.kernels.contrast import node_facts
from unsmooth.kernels.gpu.launch import blocks, launch
from unsmooth.kernels.launch import Operation

_TILE, _EDGES = 64, 1024
_BUDGET = 2**25  # The elements of one panel, which take five bytes each.


def negative_sum(
    neighbours: Pattern, ptr: np.ndarray, u: Tensor, tau: float, topology: bool, chosen: np.ndarray | None = None
) -> Tensor:
    index = torch.arange(len(u), device=u.device) if chosen is None else upload(chosen, u.device, torch.long)
    v = u if chosen is None else u.index_select(0, index)
    panels = _Panels(neighbours, ptr, np.arange(len(u)) if chosen is None else chosen, index, topology, chosen is None)
    return _NegativeSum.run(u, v / tau, panels)


@dataclass(frozen=True)
class _Panels:
    """The matrix [nodes, chosen nodes] of the terms. `index` is `chosen` on the device."""

    neighbours: Pattern
    ptr: np.ndarray
    chosen: np.ndarray
    index: Tensor
    topology: bool
    symmetric: bool

    def terms(self, u: Tensor, v: Tensor, grad: Tensor | None) -> Iterator[tuple[slice, slice, Tensor]]:
        """Each panel's rows, its columns, and its terms γ exp(u · v), times the gradient of S if that is given.

        A panel has the rows of the graphs that its columns belong to. The next panel takes over its memory.
        """
        indptr, rows, columns = self.neighbours.tensors(u.device)
        facts = node_facts(self.neighbours, self.ptr, u.device)
        stride = _TILE * max(1, min(_BUDGET // max(len(u), 1) // _TILE, blocks(len(v), _TILE)))
        column_of = self.index.new_full((len(u),), -1).index_copy_(0, self.index, torch.arange(len(v), device=u.device))
        products, marks = u.new_empty(len(u), stride), u.new_empty(len(u), stride, dtype=torch.int8)
        for left in range(0, len(v), stride):
            right = min(left + stride, len(v))
            first, last = np.searchsorted(self.ptr, self.chosen[[left, right - 1]], "right")
            top, bottom = int(self.ptr[first - 1]), int(self.ptr[last])
            start, stop = self.neighbours.indptr[[top, bottom]].tolist()
            marks[top:bottom].zero_()
            entries = rows, columns, column_of, start, stop
            launch(_mark, (blocks(stop - start, _EDGES),), marks, *entries, left, stride, EDGES=_EDGES)
            bottom = right if self.symmetric else bottom
            panel = torch.mm(u[top:bottom], v[left:right].T, out=products[top:bottom, : right - left])
            arrays = products, marks, indptr, rows, columns, self.index, *facts, products if grad is None else grad
            switches = int(self.topology), int(self.symmetric), int(grad is not None)
            grid = blocks(bottom - top, _TILE), blocks(right - left, _TILE)
            launch(
                _weigh,
                grid,
                *arrays,
                top,
                bottom,
                left,
                right,
                stride,
                *switches,
                TILE=_TILE,
                num_warps=8,
                num_stages=1,
            )
            yield slice(top, bottom), slice(left, right), panel


class _NegativeSum(Operation):
    @staticmethod
    def forward(ctx: Any, u: Tensor, v: Tensor, panels: _Panels) -> Tensor:
        ctx.save_for_backward(u, v)
        ctx.panels, sums = panels, u.new_zeros(len(u))
        for rows, columns, terms in panels.terms(u, v, None):
            sums[rows].add_(terms.sum(1))
            if panels.symmetric:
                sums[columns].add_(terms.sum(0))
        return sums

    @staticmethod
    def gradients(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        u, v = ctx.saved_tensors
        grad_u, grad_v = u.new_zeros(u.shape), v.new_empty(v.shape)
        for rows, columns, terms in ctx.panels.terms(u, v, grad.contiguous()):
            grad_u[rows].addmm_(terms, v[columns])
            torch.mm(terms.T, u[rows], out=grad_v[columns])
        return grad_u, grad_v, None


@triton.jit(do_not_specialize=["start", "stop", "left"])
def _mark(
    marks: tl.tensor,
    rows: tl.tensor,
    columns: tl.tensor,
    column_of: tl.tensor,
    start: tl.tensor,
    stop: tl.tensor,
    left: tl.tensor,
    stride: tl.tensor,
    EDGES: tl.constexpr,
) -> None:
    """No two edges have the same mark, so plain stores do."""
    edge = start + tl.program_id(0).to(tl.int64) * EDGES + tl.arange(0, EDGES)
    present = edge < stop
    column = tl.load(column_of + tl.load(columns + edge, present, 0), present, -1) - left
    tl.store(marks + tl.load(rows + edge, present, 0) * stride + column, 1, (column >= 0) & (column < stride))


@triton.jit(
    do_not_specialize=["top", "bottom", "left", "right", "topology", "symmetric", "has_grad"],
    do_not_specialize_on_alignment=["graphs", "sizes", "degrees", "grad"],
)
def _weigh(
    products: tl.tensor,
    marks: tl.tensor,
    indptr: tl.tensor,
    rows: tl.tensor,
    columns: tl.tensor,
    chosen: tl.tensor,
    graphs: tl.tensor,
    sizes: tl.tensor,
    degrees: tl.tensor,
    grad: tl.tensor,
    top: tl.tensor,
    bottom: tl.tensor,
    left: tl.tensor,
    right: tl.tensor,
    stride: tl.tensor,
    topology: tl.tensor,
    symmetric: tl.tensor,
    has_grad: tl.tensor,
    TILE: tl.constexpr,
) -> None:
    """The tile's rows i have common neighbours c_ik = Σ marks[j, k] over their edges (i, j), taken TILE at a time."""
    first_row, column = top + tl.program_id(0).to(tl.int64) * TILE, tl.program_id(1) * TILE + tl.arange(0, TILE)
    i, has_k = first_row + tl.arange(0, TILE), left + column < right
    has_i, k = i < bottom, tl.load(chosen + left + column, has_k, 0)
    weight = tl.full((TILE, TILE), 1.0, tl.float32)
    if topology:
        common, stop = tl.zeros((TILE, TILE), tl.float32), tl.load(indptr + tl.minimum(first_row + TILE, bottom))
        for first in range(tl.load(indptr + first_row), stop, TILE):
            edge = first + tl.arange(0, TILE).to(tl.int64)
            present = edge < stop
            owns = i[:, None] == tl.load(rows + edge, present, -1)[None, :]
            j = tl.load(columns + edge, present, 0)
            reached = tl.load(marks + j[:, None] * stride + column[None, :], present[:, None], 0)
            common = tl.dot(owns.to(tl.float16), reached.to(tl.float16), common)
        hamming = (tl.load(degrees + i, has_i, 0)[:, None] + tl.load(degrees + k)[None, :]).to(tl.float32) - 2 * common
        weight += hamming * (1 / tl.load(sizes + i, has_i, 1).to(tl.float32))[:, None]
    negative = (tl.load(graphs + i, has_i, -1)[:, None] == tl.load(graphs + k)[None, :]) & (i[:, None] != k[None, :])
    if symmetric:
        negative &= i[:, None] < k[None, :]
    if has_grad:  # A symmetric term also stands for its mirror image.
        weight *= tl.load(grad + i, has_i, 0.0)[:, None] + tl.load(grad + k, has_k & (symmetric != 0), 0.0)[None, :]
    places = i[:, None] * stride + column[None, :]  # A row of the panel is whole tiles long, so no column is masked.
    negative &= (tl.load(marks + places, has_i[:, None], 1) == 0) & has_k[None, :]
    product = tl.where(negative, tl.load(products + places, has_i[:, None], 0.0), 0.0)
    tl.store(products + places, tl.where(negative, weight * tl.exp(product), 0.0), has_i[:, None])
