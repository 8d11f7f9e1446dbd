"""A linear layer with dropout on its input and an activation on its output, over blocks of rows that stay in cache."""

from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor

from unsmooth.graph import Sparse
from unsmooth.kernels.activation import (
    CODES,
    NONE,
    Activation,
    activate,
    activate_reference,
    activate_rows,
    activation_backward,
    bias_row,
    draw_key,
)
from unsmooth.kernels.aggregate import aggregate, check_rows
from unsmooth.kernels.launch import Kernel, Operation, aligned, array, empty, fused, parts_for
from unsmooth.kernels.simd import AVX512, STRIP, full, load, store

_LANES = 64 if AVX512 else 16  # Six rows of this width fill the registers.
_NARROW_LANES = _LANES // 2
_BLOCK = 48
_LARGEST_WEIGHT = 2**18  # A larger weight does not fit in the cache, and BLAS is faster for it.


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
    if weight.numel() > _LARGEST_WEIGHT:
        return activate(activate(x, dropout=dropout) @ weight, bias, activation)
    return _Linear.run(x, weight, bias, CODES[activation], draw_key(dropout), float(dropout))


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
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None, code: int, key: int, rate: float) -> Tensor:
        out = linear_forward(x, array(weight), bias, code, key, rate)
        ctx.save_for_backward(x, weight, out if code else None)
        ctx.settings = code, bias is not None, key, rate
        return out

    @staticmethod
    def gradients(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight, out), (code, has_bias, key, rate) = ctx.saved_tensors, ctx.settings
        grad, grad_bias = activation_backward(grad, out, code, has_bias)
        return *linear_backward(grad, x, array(weight), ctx.needs_input_grad[0], key, rate), grad_bias, None, None, None


def linear_forward(
    x: Tensor, weight: np.ndarray, bias: Tensor | None, code: int, key: int = 0, rate: float = 0.0
) -> Tensor:
    out = empty(x.shape[0], weight.shape[1])
    _linear(x.shape[0], out.numel(), array(x), weight, bias_row(bias), code, key, rate, out.numpy())
    return out


def linear_backward(
    grad: Tensor, x: Tensor, weight: np.ndarray, x_wanted: bool, key: int = 0, rate: float = 0.0
) -> tuple[Any, Tensor]:
    """The gradients of x, if wanted, and of the weight."""
    rows, parts = x.shape[0], parts_for(x.shape[0])
    grad_x, sums = empty(rows if x_wanted else 0, x.shape[1]), empty(parts, *weight.shape)
    arrays = array(grad), array(x), aligned(weight.T), grad_x.numpy(), sums.numpy()
    _linear_backward(parts, grad.numel(), key, rate, *arrays)
    return grad_x if x_wanted else None, sums.sum(0)


def _product_over(lanes: int) -> Any:
    """The product of two matrices, in tiles of six rows and so many columns."""

    def multiply(a: np.ndarray, b: np.ndarray, out: np.ndarray, add: bool) -> None:
        last = len(out) - 1
        for column in range(0, out.shape[1], lanes):
            for i0 in range(0, last + 1, 6):
                # Past the end, the last row is computed again, and stored again with the same value.
                i1, i2, i3 = min(i0 + 1, last), min(i0 + 2, last), min(i0 + 3, last)
                i4, i5 = min(i0 + 4, last), min(i0 + 5, last)
                s0 = s1 = s2 = s3 = s4 = s5 = full(0, lanes)
                if add:
                    s0, s1 = load(out, i0, column, lanes), load(out, i1, column, lanes)
                    s2, s3 = load(out, i2, column, lanes), load(out, i3, column, lanes)
                    s4, s5 = load(out, i4, column, lanes), load(out, i5, column, lanes)
                for k in range(len(b)):
                    strip = load(b, k, column, lanes)
                    s0, s1, s2 = s0 + a[i0, k] * strip, s1 + a[i1, k] * strip, s2 + a[i2, k] * strip
                    s3, s4, s5 = s3 + a[i3, k] * strip, s4 + a[i4, k] * strip, s5 + a[i5, k] * strip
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
def product(a: np.ndarray, b: np.ndarray, out: np.ndarray, add: bool) -> None:
    """out = a @ b, or out += a @ b. `a` may have any strides; the rows of the others are contiguous."""
    if out.shape[1] <= _NARROW_LANES:
        _narrow_product(_strided(a), _strided(b), _strided(out), bool(add))
    else:
        _product(_strided(a), _strided(b), _strided(out), bool(add))


@Kernel
def _linear(
    start: int,
    stop: int,
    x: np.ndarray,
    weight: np.ndarray,
    bias: np.ndarray,
    code: int,
    key: int,
    rate: float,
    out: np.ndarray,
) -> None:
    dropped, no_bias, none = np.empty((_BLOCK, x.shape[1]), np.float32), np.empty((1, 0), np.float32), np.int64(NONE)
    for first in range(start, stop, _BLOCK):
        last = min(first + _BLOCK, stop)
        rows, result = x[first:last], out[first:last]
        if rate:
            activate_rows(rows, no_bias, none, key, rate, first, dropped)
        product(dropped if rate else rows, weight, result, False)
        if code != NONE or bias.size:
            activate_rows(result, bias, code, key, 0.0, first, result)


@Kernel
def _linear_backward(
    first_part: int,
    last_part: int,
    key: int,
    rate: float,
    grad: np.ndarray,
    x: np.ndarray,
    transposed: np.ndarray,
    grad_x: np.ndarray,
    sums: np.ndarray,
) -> None:
    dropped, no_bias, none = np.empty((_BLOCK, x.shape[1]), np.float32), np.empty((1, 0), np.float32), np.int64(NONE)
    for part in range(first_part, last_part):
        start, stop = len(x) * part // len(sums), len(x) * (part + 1) // len(sums)
        for first in range(start, max(stop, start + 1), _BLOCK):  # Once even without rows, to zero the sum.
            last = min(first + _BLOCK, stop)
            rows, incoming, outgoing = x[first:last], grad[first:last], grad_x[first:last]
            product(incoming, transposed, outgoing, False)
            if rate:
                activate_rows(outgoing, no_bias, none, key, rate, first, outgoing)
                activate_rows(rows, no_bias, none, key, rate, first, dropped)
            product((dropped if rate else rows).T, incoming, sums[part], first > start)
