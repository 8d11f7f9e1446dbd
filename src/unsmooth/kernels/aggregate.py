"""A sparse matrix times a dense one: neighbour aggregation, sparse input features, and sum pooling."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from unsmooth.csr import Pattern, Sparse
from unsmooth.kernels import gpu
from unsmooth.kernels.activation import (
    CODES,
    NONE,
    Activation,
    activate_reference,
    activated,
    activation_backward,
    bias_row,
)
from unsmooth.kernels.launch import Kernel, Operation, array, empty, fused, inline
from unsmooth.kernels.simd import STRIP, dropout_factor, full, load, prefetch, ramp, store, total

_IN_ORDER = np.zeros(0, np.int32)
_NARROW, _HALF_STRIP = 8, STRIP // 2


def aggregate(matrix: Sparse, x: Tensor, bias: Tensor | None = None, activation: Activation = "none") -> Tensor:
    """activation(matrix @ x + bias), with gradients for the matrix's values too. The bias may be a whole matrix."""
    check_rows(x, matrix.shape[1])
    if bias is not None and bias.ndim == 2:
        check_rows(bias, matrix.shape[0])
    if triton := gpu.kernels_for(x, matrix.values, bias):
        return triton.aggregate(matrix, x, bias, activation)
    if not fused(x, matrix.values, bias):
        return aggregate_reference(matrix, x, bias, activation)
    if activation not in CODES:
        return activate_reference(aggregate(matrix, x, bias), None, activation)
    return _Aggregate.run(matrix.pattern, matrix.values, x, bias, CODES[activation])


def aggregate_reference(
    matrix: Sparse, x: Tensor, bias: Tensor | None = None, activation: Activation = "none"
) -> Tensor:
    indptr, _, columns = matrix.pattern.tensors(x.device)
    out = functional.embedding_bag(columns, x, indptr[:-1], mode="sum", per_sample_weights=matrix.values.to(x.dtype))
    return activate_reference(out, bias, activation)


def aggregate_with_own(matrix: Sparse, messages: Tensor, x: Tensor, epsilon: Tensor) -> Tensor:
    """matrix @ messages + (1 + ε) x, as in GIN. The messages may be x itself."""
    check_rows(messages, matrix.shape[1])
    fits = x.shape == (matrix.shape[0], messages.shape[1]) and not matrix.values.requires_grad
    if not (fits and fused(messages, x, epsilon, matrix.values)) or gpu.kernels_for(x):
        return torch.addcmul(aggregate(matrix, messages), x, 1 + epsilon)
    return _AggregateWithOwn.run(matrix, None if messages is x else messages, x, epsilon)


def edge_dot(pattern: Pattern, a: Tensor, b: Tensor) -> Tensor:
    """a[i] · b[j] for each entry (i, j), without gathering a row per entry."""
    check_rows(a, pattern.shape[0])
    check_rows(b, pattern.shape[1])
    if triton := gpu.kernels_for(a, b):
        return triton.edge_dot(pattern, a, b)
    return _EdgeDot.run(pattern, a, b) if fused(a, b) else edge_dot_reference(pattern, a, b)


def edge_dot_reference(pattern: Pattern, a: Tensor, b: Tensor) -> Tensor:
    _, rows, columns = pattern.tensors(a.device)
    return (a.index_select(0, rows) * b.index_select(0, columns)).sum(1)


def check_rows(x: Tensor, rows: int) -> None:
    """The indices were checked against the pattern's shape, so this makes every gather safe."""
    if x.ndim != 2 or x.shape[0] != rows:
        raise ValueError(f"expected a matrix with {rows} rows, and got shape {list(x.shape)}")


class _Aggregate(Operation):
    @staticmethod
    def forward(ctx: Any, pattern: Pattern, values: Tensor, x: Tensor, bias: Tensor | None, code: int) -> Tensor:
        out = multiply(pattern, values, x, bias, code)
        ctx.save_for_backward(values, x if ctx.needs_input_grad[1] else None, out if code else None)
        ctx.settings = pattern, code, 0 if bias is None else bias.ndim
        return out

    @staticmethod
    def gradients(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (values, x, out), (pattern, code, bias_axes) = ctx.saved_tensors, ctx.settings
        grad, grad_bias = activation_backward(grad, out, code, bias_axes == 1)
        grad_values = _dots(pattern, grad, x) if ctx.needs_input_grad[1] else None
        grad_x = multiply(pattern, values, grad, transpose=True) if ctx.needs_input_grad[2] else None
        return None, grad_values, grad_x, grad if bias_axes == 2 else grad_bias, None


class _AggregateWithOwn(Operation):
    @staticmethod
    def forward(ctx: Any, matrix: Sparse, messages: Tensor | None, x: Tensor, epsilon: Tensor) -> Tensor:
        scales = 1.0, 1 + float(epsilon)
        ctx.save_for_backward(x)
        ctx.settings = matrix, messages is None, scales
        return multiply(matrix.pattern, matrix.values, x if messages is None else messages, x, scales=scales)

    @staticmethod
    def gradients(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (x,), (matrix, sends_x, scales) = ctx.saved_tensors, ctx.settings
        grad_epsilon = torch.dot(grad.reshape(-1), x.reshape(-1))
        sent = multiply(matrix.pattern, matrix.values, grad, grad if sends_x else None, transpose=True, scales=scales)
        return (None, None, sent, grad_epsilon) if sends_x else (None, sent, grad * scales[1], grad_epsilon)


class _EdgeDot(Operation):
    @staticmethod
    def forward(ctx: Any, pattern: Pattern, a: Tensor, b: Tensor) -> Tensor:
        ctx.save_for_backward(a, b)
        ctx.pattern = pattern
        return _dots(pattern, a, b)

    @staticmethod
    def gradients(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        a, b = ctx.saved_tensors
        return None, multiply(ctx.pattern, grad, b), multiply(ctx.pattern, grad, a, transpose=True)


def multiply(
    pattern: Pattern,
    values: Tensor,
    x: Tensor,
    addend: Tensor | None = None,
    code: int = NONE,
    transpose: bool = False,
    scales: tuple[float, float] = (1.0, 1.0),
    key: int = 0,
    rate: float = 0.0,
) -> Tensor:
    """dropout(activation(a · matrix @ x + b · addend)) for the scales (a, b). The addend may be one row."""
    pattern, order = pattern.transposed if transpose else (pattern, _IN_ORDER)
    rows, width = pattern.shape[0], x.shape[1]
    out, matrix = empty(rows, width), (pattern.indptr, pattern.indices, order, array(values))
    added = array(addend) if addend is not None and addend.ndim == 2 else bias_row(addend)
    _aggregate(rows, len(pattern.indices) * width, *matrix, array(x), added, *scales, code, key, rate, out.numpy())
    return out


def _dots(pattern: Pattern, a: Tensor, b: Tensor) -> Tensor:
    out = empty(len(pattern.indices))
    _edge_dot(len(a), len(out) * a.shape[1], pattern.indptr, pattern.indices, array(a), array(b), out.numpy())
    return out


@inline
def upcoming_node(indices: np.ndarray, edge: int) -> int:
    """The node 12 edges further on. The processor cannot predict a gather, so the kernels prefetch its row."""
    return indices[np.uint64(np.minimum(np.int64(edge) + 12, len(indices) - 1))]


def _gather_over(lanes: int) -> Any:
    def gather_rows(
        indptr: np.ndarray, indices: np.ndarray, values: np.ndarray, x: np.ndarray, first: int, out: np.ndarray
    ) -> None:
        for row in range(len(out)):
            for column in range(0, x.shape[1], lanes):
                row_sum = full(0, lanes)
                for edge in range(np.uint64(indptr[first + row]), np.uint64(indptr[first + row + 1])):
                    prefetch(x, upcoming_node(indices, edge), column, lanes)
                    row_sum += values[edge] * load(x, indices[edge], column, lanes)
                store(out, row, column, row_sum)

    gather_rows.__qualname__ = f"_gather_{lanes}"  # Numba names the compiled code after it.
    return inline(gather_rows)


_gather, _narrow_gather = _gather_over(STRIP), _gather_over(_HALF_STRIP)


@inline
def gather(
    indptr: np.ndarray, indices: np.ndarray, values: np.ndarray, x: np.ndarray, first: int, out: np.ndarray
) -> None:
    """Fill `out` with the rows of matrix @ x from the `first` on."""
    if x.shape[1] <= _HALF_STRIP:
        _narrow_gather(indptr, indices, values, x, first, out)
    else:
        _gather(indptr, indices, values, x, first, out)


@Kernel
def _aggregate(
    start: int,
    stop: int,
    indptr: np.ndarray,
    indices: np.ndarray,
    order: np.ndarray,
    values: np.ndarray,
    x: np.ndarray,
    addend: np.ndarray,
    product_weight: float,
    addend_weight: float,
    code: int,
    key: int,
    rate: float,
    out: np.ndarray,
) -> None:
    """The backward pass runs this over the transpose, whose entries find their values through `order`."""
    if x.shape[1] <= _NARROW and code == NONE and not rate:  # For class scores, a strip would be mostly padding.
        for row in range(start, stop):
            short_sum = full(0, _NARROW)
            for edge in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
                weight = values[np.uint64(order[edge]) if len(order) else edge]
                short_sum += weight * load(x, indices[edge], 0, _NARROW)
            short_added = load(addend, min(row, len(addend) - 1), 0, _NARROW)
            store(out, row, 0, short_sum * product_weight + short_added * addend_weight)
        return
    if x.shape[1] <= _HALF_STRIP and not rate:  # Deep stacks are often this narrow.
        for row in range(start, stop):
            half_sum = full(0, _HALF_STRIP)
            for edge in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
                prefetch(x, upcoming_node(indices, edge), 0, _HALF_STRIP)
                weight = values[np.uint64(order[edge]) if len(order) else edge]
                half_sum += weight * load(x, indices[edge], 0, _HALF_STRIP)
            half_added = load(addend, min(row, len(addend) - 1), 0, _HALF_STRIP)
            store(out, row, 0, activated(half_sum * product_weight + half_added * addend_weight, code))
        return
    for row in range(start, stop):
        for column in range(0, x.shape[1], STRIP):
            row_sum = full(0, STRIP)
            for edge in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
                prefetch(x, upcoming_node(indices, edge), column, STRIP)
                weight = values[np.uint64(order[edge]) if len(order) else edge]
                row_sum += weight * load(x, indices[edge], column, STRIP)
            added = load(addend, min(row, len(addend) - 1), column, STRIP)
            result = activated(row_sum * product_weight + added * addend_weight, code)
            if rate:
                result *= dropout_factor(key, rate, row * x.shape[1] + column, ramp())
            store(out, row, column, result)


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
