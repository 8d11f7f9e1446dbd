"""A sparse matrix times a dense one. A program gathers a strip of one row. The backward pass walks the transpose."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from unsmooth.csr import Pattern, Sparse
from unsmooth.kernels.activation import CODES, NONE, Activation, activate_reference
from unsmooth.kernels.gpu.activation import activated, activation_backward
from unsmooth.kernels.gpu.launch import STRIP, blocks, gathering, launch, padded, transposed
from unsmooth.kernels.launch import Operation


def aggregate(matrix: Sparse, x: Tensor, bias: Tensor | None = None, activation: Activation = "none") -> Tensor:
    if activation not in CODES:
        return activate_reference(aggregate(matrix, x, bias), None, activation)
    return _Aggregate.run(matrix.pattern, matrix.values, x, bias, CODES[activation], (1.0, 1.0))


def diffuse(
    matrix: Sparse,
    x: Tensor,
    initial: Tensor,
    alpha: float,
    dropout: float = 0.0,
    weight: Tensor | None = None,
    beta: float = 0.0,
    activation: Activation = "none",
) -> Tensor:
    dropped = activate_reference(x, dropout=dropout) if dropout else x
    p = _Aggregate.run(matrix.pattern, matrix.values, dropped, initial, NONE, (1.0 - alpha, float(alpha)))
    if weight is None:
        return p
    return activate_reference(torch.addmm(p, p, weight, beta=1 - beta, alpha=beta), None, activation)


def edge_dot(pattern: Pattern, a: Tensor, b: Tensor) -> Tensor:
    if a.shape[1] != b.shape[1]:
        raise ValueError(f"rows of {a.shape[1]} and of {b.shape[1]} numbers have no dot product")
    return _EdgeDot.run(pattern, a, b)


class _Aggregate(Operation):
    @staticmethod
    def forward(
        ctx: Any,
        pattern: Pattern,
        values: Tensor,
        x: Tensor,
        addend: Tensor | None,
        code: int,
        scales: tuple[float, float],
    ) -> Tensor:
        out = _multiply(pattern, values, x, addend, code, scales)
        ctx.save_for_backward(values, x if ctx.needs_input_grad[1] else None, out if code else None)
        ctx.settings = pattern, code, scales, None if addend is None else addend.shape
        return out

    @staticmethod
    def gradients(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (values, x, out), (pattern, code, scales, addend_shape) = ctx.saved_tensors, ctx.settings
        grad, grad_values, grad_x, grad_addend = activation_backward(grad, out, code), None, None, None
        if ctx.needs_input_grad[1]:
            grad_values = _dots(pattern, grad, x).mul_(scales[0])
        if ctx.needs_input_grad[2]:
            grad_x = _multiply(pattern, values, grad, scales=scales, transpose=True)
        if ctx.needs_input_grad[3]:
            grad_addend = (grad if scales[1] == 1 else scales[1] * grad).sum_to_size(addend_shape)
        return None, grad_values, grad_x, grad_addend, None, None


class _EdgeDot(Operation):
    @staticmethod
    def forward(ctx: Any, pattern: Pattern, a: Tensor, b: Tensor) -> Tensor:
        ctx.save_for_backward(a, b)
        ctx.pattern = pattern
        return _dots(pattern, a, b)

    @staticmethod
    def gradients(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        a, b = ctx.saved_tensors
        return None, _multiply(ctx.pattern, grad, b), _multiply(ctx.pattern, grad, a, transpose=True)


def _multiply(
    pattern: Pattern,
    values: Tensor,
    x: Tensor,
    addend: Tensor | None = None,
    code: int = NONE,
    scales: tuple[float, float] = (1.0, 1.0),
    transpose: bool = False,
) -> Tensor:
    """activation(a · matrix @ x + b · addend) for the scales (a, b). The addend may be one row."""
    indptr, order, indices = pattern.tensors(x.device)  # Without `transpose`, the kernel does not read `order`.
    if transpose:
        indptr, indices, order = transposed(pattern, x.device)
    out = x.new_empty(rows := len(indptr) - 1, width := x.shape[1])
    added, strip = out if addend is None else addend.expand_as(out), min(padded(width), STRIP)
    arrays = out, indptr, indices, order, values.contiguous(), x.contiguous(), added
    switches = int(transpose), int(addend is not None), code
    grid = rows, blocks(width, strip)
    launch(_aggregate, grid, *arrays, *added.stride(), width, *switches, *scales, COLUMNS=strip, **gathering(strip))
    return out


def _dots(pattern: Pattern, a: Tensor, b: Tensor) -> Tensor:
    _, rows, columns = pattern.tensors(a.device)
    out, strip = a.new_empty(len(rows)), min(padded(a.shape[1]), STRIP)
    tile = gathering(strip)
    arrays = out, rows, columns, a.contiguous(), b.contiguous()
    launch(_edge_dot, (blocks(len(out), tile["EDGES"]),), *arrays, len(out), a.shape[1], COLUMNS=strip, **tile)
    return out


@triton.jit(do_not_specialize=["is_transposed", "has_addend", "code"])
def _aggregate(
    out: tl.tensor,
    indptr: tl.tensor,
    indices: tl.tensor,
    order: tl.tensor,
    values: tl.tensor,
    x: tl.tensor,
    addend: tl.tensor,
    addend_row_stride: tl.tensor,
    addend_column_stride: tl.tensor,
    width: tl.tensor,
    is_transposed: tl.tensor,
    has_addend: tl.tensor,
    code: tl.tensor,
    product_weight: tl.tensor,
    addend_weight: tl.tensor,
    COLUMNS: tl.constexpr,
    EDGES: tl.constexpr,
) -> None:
    """The entries of a transpose find their values through `order`."""
    row, column = tl.program_id(0).to(tl.int64), tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)
    start, stop, inside = tl.load(indptr + row), tl.load(indptr + row + 1), column < width
    sums = tl.zeros((EDGES, COLUMNS), tl.float32)
    for first in range(start, stop, EDGES):
        entry = first + tl.arange(0, EDGES).to(tl.int64)
        present = entry < stop
        source = tl.load(indices + entry, present, 0)
        if is_transposed:
            entry = tl.load(order + entry, present, 0)
        gathered = tl.load(x + source[:, None] * width + column[None, :], present[:, None] & inside[None, :], 0.0)
        sums += tl.load(values + entry, present, 0.0)[:, None] * gathered
    result = product_weight * tl.sum(sums, 0)
    if has_addend:
        place = row * addend_row_stride + column.to(tl.int64) * addend_column_stride
        result += addend_weight * tl.load(addend + place, inside, 0.0)
    tl.store(out + row * width + column, activated(result, code), inside)


@triton.jit(do_not_specialize=["entries"])
def _edge_dot(
    out: tl.tensor,
    rows: tl.tensor,
    columns: tl.tensor,
    a: tl.tensor,
    b: tl.tensor,
    entries: tl.tensor,
    width: tl.tensor,
    COLUMNS: tl.constexpr,
    EDGES: tl.constexpr,
) -> None:
    entry = tl.program_id(0).to(tl.int64) * EDGES + tl.arange(0, EDGES)
    present = entry < entries
    of_a = a + tl.load(rows + entry, present, 0)[:, None] * width
    of_b = b + tl.load(columns + entry, present, 0)[:, None] * width
    products = tl.zeros((EDGES, COLUMNS), tl.float32)
    for first in range(0, width, COLUMNS):
        column = first + tl.arange(0, COLUMNS)[None, :]
        inside = present[:, None] & (column < width)
        products += tl.load(of_a + column, inside, 0.0) * tl.load(of_b + column, inside, 0.0)
    tl.store(out + entry, tl.sum(products, 1), present)
