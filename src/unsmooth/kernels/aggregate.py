"""A sparse matrix times a dense one: neighbour aggregation, sparse input features, and sum pooling."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn import functional

from unsmooth.graph import Pattern, Sparse
from unsmooth.kernels.activation import (
    CODES,
    NONE,
    Activation,
    activate_reference,
    activated,
    activation_backward,
    bias_row,
)
from unsmooth.kernels.launch import Kernel, array, empty, fused
from unsmooth.kernels.simd import STRIP, full, load, store, total

_IN_ORDER = np.zeros(0, np.int32)


def aggregate(matrix: Sparse, x: Tensor, bias: Tensor | None = None, activation: Activation = "none") -> Tensor:
    """activation(matrix @ x + bias), with gradients for the matrix's values too."""
    check_rows(x, matrix.shape[1])
    if not fused(x, matrix.values, bias):
        return aggregate_reference(matrix, x, bias, activation)
    return _Aggregate.apply(matrix.pattern, matrix.values, x, bias, CODES[activation])


def aggregate_reference(
    matrix: Sparse, x: Tensor, bias: Tensor | None = None, activation: Activation = "none"
) -> Tensor:
    indptr, _, columns = matrix.pattern.tensors(x.device)
    out = functional.embedding_bag(columns, x, indptr[:-1], mode="sum", per_sample_weights=matrix.values.to(x.dtype))
    return activate_reference(out, bias, activation)


def edge_dot(pattern: Pattern, a: Tensor, b: Tensor) -> Tensor:
    """a[i] · b[j] for each entry (i, j), without gathering a row per entry."""
    check_rows(a, pattern.shape[0])
    check_rows(b, pattern.shape[1])
    return _EdgeDot.apply(pattern, a, b) if fused(a, b) else edge_dot_reference(pattern, a, b)


def edge_dot_reference(pattern: Pattern, a: Tensor, b: Tensor) -> Tensor:
    _, rows, columns = pattern.tensors(a.device)
    return (a.index_select(0, rows) * b.index_select(0, columns)).sum(1)


def check_rows(x: Tensor, rows: int) -> None:
    """The indices were checked against the pattern's shape, so this makes every gather safe."""
    if x.ndim != 2 or x.shape[0] != rows:
        raise ValueError(f"expected a matrix with {rows} rows, and got shape {list(x.shape)}")


class _Aggregate(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, pattern: Pattern, values: Tensor, x: Tensor, bias: Tensor | None, code: int) -> Tensor:
        out = _multiply(pattern, _IN_ORDER, values, x, bias, code)
        ctx.save_for_backward(values, x if ctx.needs_input_grad[1] else None, out if code else None)
        ctx.settings = pattern, code, bias is not None
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (values, x, out), (pattern, code, has_bias) = ctx.saved_tensors, ctx.settings
        grad, grad_bias = activation_backward(grad, out, code, has_bias)
        grad_values = _dots(pattern, grad, x) if ctx.needs_input_grad[1] else None
        grad_x = _multiply(*pattern.transposed, values, grad) if ctx.needs_input_grad[2] else None
        return None, grad_values, grad_x, grad_bias, None


class _EdgeDot(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, pattern: Pattern, a: Tensor, b: Tensor) -> Tensor:
        ctx.save_for_backward(a, b)
        ctx.pattern = pattern
        return _dots(pattern, a, b)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        a, b = ctx.saved_tensors
        return None, _multiply(ctx.pattern, _IN_ORDER, grad, b), _multiply(*ctx.pattern.transposed, grad, a)


def _multiply(
    pattern: Pattern, order: np.ndarray, values: Tensor, x: Tensor, bias: Tensor | None = None, code: int = NONE
) -> Tensor:
    rows, width = pattern.shape[0], x.shape[1]
    out, matrix = empty(rows, width), (pattern.indptr, pattern.indices, order, array(values))
    _aggregate(rows, len(pattern.indices) * width, *matrix, array(x), bias_row(bias), code, out.numpy())
    return out


def _dots(pattern: Pattern, a: Tensor, b: Tensor) -> Tensor:
    out = empty(len(pattern.indices))
    _edge_dot(len(a), len(out) * a.shape[1], pattern.indptr, pattern.indices, array(a), array(b), out.numpy())
    return out


@Kernel
def _aggregate(
    start: int,
    stop: int,
    indptr: np.ndarray,
    indices: np.ndarray,
    order: np.ndarray,
    values: np.ndarray,
    x: np.ndarray,
    bias: np.ndarray,
    code: int,
    out: np.ndarray,
) -> None:
    """The backward pass runs this over the transpose, whose entries find their values through `order`."""
    for row in range(start, stop):
        for column in range(0, x.shape[1], STRIP):
            row_sum = load(bias, 0, column, STRIP)
            for edge in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
                weight = values[np.uint64(order[edge]) if len(order) else edge]
                row_sum += weight * load(x, indices[edge], column, STRIP)
            store(out, row, column, activated(row_sum, code))


@Kernel
def _edge_dot(
    start: int, stop: int, indptr: np.ndarray, indices: np.ndarray, a: np.ndarray, b: np.ndarray, out: np.ndarray
) -> None:
    for row in range(start, stop):
        for edge in range(indptr[row], indptr[row + 1]):
            products = full(0, STRIP)
            for column in range(0, a.shape[1], STRIP):
                products += load(a, row, column, STRIP) * load(b, indices[edge], column, STRIP)
            out[edge] = total(products)
