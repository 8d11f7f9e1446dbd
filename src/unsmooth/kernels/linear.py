"""A linear layer with dropout on its input and an activation on its output, over blocks of rows that stay in cache."""

from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor

from unsmooth.csr import Sparse
from unsmooth.kernels.activation import (
    CODES,
    NONE,
    Activation,
    activate,
    activate_reference,
    activated,
    add_columns,
    draw_key,
    drop_rows,
    slope,
)
from unsmooth.kernels.aggregate import aggregate, check_rows
from unsmooth.kernels.launch import (
    BLOCK,
    NOTHING,
    Kernel,
    Operation,
    aligned,
    array,
    block_of,
    empty,
    fused,
    inline,
    parts_for,
    scratch,
)
from unsmooth.kernels.simd import AVX512, STRIP, address_of, full, load, load_whole, store, warm

_LANES = 64 if AVX512 else 16  # Six rows of this width fill the registers.
_NARROW_LANES = _LANES // 2
_AHEAD = 3  # Blocks.
LARGEST_WEIGHT = 2**18  # A larger weight does not fit in the cache, and BLAS is faster for it.


def linear(
    x: Tensor | Sparse,
    weight: Tensor,
    bias: Tensor | None = None,
    activation: Activation = "none",
    dropout: float = 0.0,
) -> Tensor:
    """activation(dropout(x) @ weight + bias), for weight [in, out]. A sparse x drops only its stored values."""
    if isinstance(x, Sparse):
        return aggregate(Sparse(x.pattern, _drop_values(x.values, dropout)), weight, bias, activation)
    check_rows(weight, x.shape[1])
    if not fused(x, weight, bias):
        return linear_reference(x, weight, bias, activation, dropout)
    if activation not in CODES:
        return activate(linear(x, weight, bias, dropout=dropout), None, activation)
    if weight.numel() > LARGEST_WEIGHT:
        return activate(activate(x, dropout=dropout) @ weight, bias, activation)
    return _Linear.run(x, weight, bias, None, CODES[activation], draw_key(dropout), float(dropout))


def add_linear(skip: Tensor, x: Tensor, weight: Tensor, bias: Tensor | None, dropout: float = 0.0) -> Tensor:
    """skip + dropout(x) @ weight + bias, which ends a residual block."""
    check_rows(weight, x.shape[1])
    fits = skip.shape == (x.shape[0], weight.shape[1]) and weight.numel() <= LARGEST_WEIGHT
    if not (fits and fused(skip, x, weight, bias)):
        return skip + linear(x, weight, bias, dropout=dropout)
    return _Linear.run(x, weight, bias, skip, NONE, draw_key(dropout), float(dropout))


def linear_reference(
    x: Tensor, weight: Tensor, bias: Tensor | None = None, activation: Activation = "none", dropout: float = 0.0
) -> Tensor:
    return activate_reference(activate_reference(x, dropout=dropout) @ weight, bias, activation)


def _drop_values(values: Tensor, dropout: float) -> Tensor:
    if not dropout:
        return values
    rows = torch.nn.functional.pad(values, (0, -len(values) % STRIP)).view(-1, STRIP)
    return activate(rows, dropout=dropout).view(-1)[: len(values)]


class _Linear(Operation):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None, skip: Tensor | None, code: int, key: int, rate: float
    ) -> Tensor:
        out = linear_forward(x, array(weight), bias, code, key, rate, skip)
        ctx.save_for_backward(x, weight, out if code else None)
        ctx.settings = code, key, rate
        return out

    @staticmethod
    def gradients(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight, out), wanted = ctx.saved_tensors, ctx.needs_input_grad
        grad_x, totals = linear_backward(grad, x, aligned(array(weight).T), wanted[0], out, *ctx.settings)
        grad_bias = torch.from_numpy(totals[0]) if wanted[2] else None
        return grad_x, torch.from_numpy(totals[1:]), grad_bias, grad if wanted[3] else None, None, None, None


def linear_forward(
    x: Tensor,
    weight: np.ndarray,
    bias: Tensor | None,
    code: int,
    key: int = 0,
    rate: float = 0.0,
    skip: Tensor | None = None,
) -> Tensor:
    out = empty(x.shape[0], weight.shape[1])
    added = NOTHING if bias is None else array(bias)[None], NOTHING if skip is None else array(skip)
    _linear(x.shape[0], out.numel(), array(x), weight, *added, code, key, rate, out.numpy())
    return out


def linear_backward(
    grad: Tensor,
    x: Tensor,
    transposed: np.ndarray,
    x_wanted: bool,
    out: Tensor | None = None,
    code: int = NONE,
    key: int = 0,
    rate: float = 0.0,
) -> tuple[Any, np.ndarray]:
    """The gradient of x, if wanted, and that of the bias above that of the weight. `out` gives the slope."""
    (rows, inputs), parts = x.shape, parts_for(x.shape[0])
    grad_x, sums = empty(rows if x_wanted else 0, inputs), scratch(parts, 1 + inputs, len(transposed))
    arrays = array(grad), NOTHING if out is None else array(out), array(x), transposed, grad_x.numpy(), sums
    _linear_backward(parts, grad.numel(), code, key, rate, *arrays)
    return grad_x if x_wanted else None, sums.sum(0)


@inline
def _add_outer(sums: Any, a: np.ndarray, rows: Any, k: int, strip: Any) -> Any:
    """Add to each of the six sums the strip, times the k-th entry of its row of `a`."""
    (s0, s1, s2, s3, s4, s5), (i0, i1, i2, i3, i4, i5) = sums, rows
    s0, s1, s2 = s0 + a[i0, k] * strip, s1 + a[i1, k] * strip, s2 + a[i2, k] * strip
    return s0, s1, s2, s3 + a[i3, k] * strip, s4 + a[i4, k] * strip, s5 + a[i5, k] * strip


def _product_over(lanes: int) -> Any:
    """The product of two matrices, in tiles of six rows and so many columns."""

    def multiply(
        a: np.ndarray, b: np.ndarray, addend: np.ndarray, out: np.ndarray, one: int, other: int, size: int
    ) -> None:
        last = len(out) - 1
        fetched, pace = 0, size // max(1, (last // 6 + 1) * ((out.shape[1] - 1) // lanes + 1) * len(b)) + 1
        for column in range(0, out.shape[1], lanes):
            for i0 in range(0, last + 1, 6):
                # Past the end, the last row is computed again, and stored again with the same value.
                i1, i2, i3 = min(i0 + 1, last), min(i0 + 2, last), min(i0 + 3, last)
                i4, i5 = min(i0 + 4, last), min(i0 + 5, last)
                s0 = s1 = s2 = s3 = s4 = s5 = full(0, lanes)
                if len(addend) == 1:
                    s0 = s1 = s2 = s3 = s4 = s5 = load(addend, 0, column, lanes)
                elif len(addend):
                    s0, s1 = load(addend, i0, column, lanes), load(addend, i1, column, lanes)
                    s2, s3 = load(addend, i2, column, lanes), load(addend, i3, column, lanes)
                    s4, s5 = load(addend, i4, column, lanes), load(addend, i5, column, lanes)
                rows, sums = (i0, i1, i2, i3, i4, i5), (s0, s1, s2, s3, s4, s5)
                # Intel's cores issue too few instructions a cycle for a check and two prefetches in every step.
                paired = len(b) // 2 * 2 if column + lanes <= b.shape[1] else 0
                for k in range(0, paired, 2):
                    warm(one + fetched)
                    warm(other + fetched)
                    fetched += 2 * pace
                    sums = _add_outer(sums, a, rows, k, load_whole(b, k, column, lanes))
                    sums = _add_outer(sums, a, rows, k + 1, load_whole(b, k + 1, column, lanes))
                for k in range(paired, len(b)):
                    warm(one + fetched)
                    warm(other + fetched)
                    fetched += pace
                    sums = _add_outer(sums, a, rows, k, load(b, k, column, lanes))
                s0, s1, s2, s3, s4, s5 = sums
                store(out, i0, column, s0)
                store(out, i1, column, s1)
                store(out, i2, column, s2)
                store(out, i3, column, s3)
                store(out, i4, column, s4)
                store(out, i5, column, s5)

    multiply.__qualname__ = f"_product_{lanes}"  # Numba names the compiled code after it.
    return numba.njit(multiply, no_cpython_wrapper=True, _nrt=False)


_product, _narrow_product = _product_over(_LANES), _product_over(_NARROW_LANES)


@numba.extending.intrinsic
def _strided(_: Any, matrix: Any) -> Any:
    """Forget a matrix's layout, so that `_product` is compiled once for all of them."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return numba.core.imputils.impl_ret_borrowed(context, builder, signature.return_type, args[0])

    return matrix.copy(layout="A")(matrix), emit


@numba.njit(no_cpython_wrapper=True, forceinline=True, _nrt=False)
def product(
    a: np.ndarray, b: np.ndarray, addend: np.ndarray, out: np.ndarray, streams: tuple[np.ndarray, np.ndarray]
) -> None:
    """out = a @ b + addend. The addend may be `out` itself, or have one row or none.

    `a` may have any strides. The rows of the others are contiguous. `streams` are the present blocks of two matrices
    that the caller walks through. Later blocks of those are fetched meanwhile, so that no one has to wait for them.
    """
    one, other = streams
    ahead = address_of(one) + _AHEAD * 4 * one.size, address_of(other) + _AHEAD * 4 * other.size
    size = 4 * max(one.size, other.size)
    if out.shape[1] <= _NARROW_LANES:
        _narrow_product(_strided(a), _strided(b), _strided(addend), _strided(out), ahead[0], ahead[1], size)
    else:
        _product(_strided(a), _strided(b), _strided(addend), _strided(out), ahead[0], ahead[1], size)


@Kernel
def _linear(
    start: int,
    stop: int,
    x: np.ndarray,
    weight: np.ndarray,
    bias: np.ndarray,
    skip: np.ndarray,
    code: int,
    key: int,
    rate: float,
    out: np.ndarray,
) -> None:
    dropped = block_of(x.shape[1])
    for first in range(start, stop, BLOCK):
        last = min(first + BLOCK, stop)
        rows, result = x[first:last], out[first:last]
        if rate:
            drop_rows(rows, key, rate, first, dropped[:0], dropped)
        product(dropped if rate else rows, weight, bias, result, (rows, skip[first:last] if skip.size else result))
        for row in range(first, last if code != NONE or skip.size else first):
            for column in range(0, out.shape[1], STRIP):
                value = activated(load(out, row, column, STRIP), code)
                store(out, row, column, value + load(skip, row, column, STRIP) if skip.size else value)


@Kernel
def _linear_backward(
    first_part: int,
    last_part: int,
    code: int,
    key: int,
    rate: float,
    grad: np.ndarray,
    out: np.ndarray,
    x: np.ndarray,
    transposed: np.ndarray,
    grad_x: np.ndarray,
    sums: np.ndarray,
) -> None:
    """A part's sums are the gradient of the bias, and below it that of the weight."""
    dropped, sloped, no_addend = block_of(x.shape[1]), block_of(grad.shape[1]), x[:0]
    for part in range(first_part, last_part):
        start, stop, total = len(x) * part // len(sums), len(x) * (part + 1) // len(sums), sums[part, 1:]
        for first in range(start, max(stop, start + 1), BLOCK):  # Once even without rows, to zero the sums.
            last = min(first + BLOCK, stop)
            rows, incoming, outgoing = x[first:last], grad[first:last], grad_x[first:last]
            if code != NONE:
                for row in range(first, last):
                    for column in range(0, grad.shape[1], STRIP):
                        value = load(grad, row, column, STRIP) * slope(load(out, row, column, STRIP), code)
                        store(sloped, row - first, column, value)
                incoming = sloped[: last - first]
            product(incoming, transposed, no_addend, outgoing, (grad[first:last], rows))
            add_columns(incoming, first > start, sums[part])
            if rate:
                drop_rows(outgoing, key, rate, first, no_addend, outgoing)
                drop_rows(rows, key, rate, first, no_addend, dropped)
            so_far = total if first > start else no_addend
            product((dropped if rate else rows).T, incoming, so_far, total, (out[first:last], outgoing))
