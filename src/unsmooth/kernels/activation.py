"""Bias, activation and dropout in one pass. The other kernels reuse this bias and activation."""

from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from unsmooth.kernels.launch import CPU, Kernel, Operation, array, empty, fused, inline, parts_for
from unsmooth.kernels.simd import (
    HASH_ROUNDS,
    HASH_START,
    STRIP,
    dropout_factor,
    exp,
    expm1,
    full,
    if_positive,
    load,
    maximum,
    ramp,
    store,
)

Activation = Literal["none", "relu", "elu", "gelu"]
NONE, RELU, ELU, GELU = range(4)
# Most kernels find an activation's slope from its output. GELU's does not give its slope, so it runs after those.
CODES = {"none": NONE, "relu": RELU, "elu": ELU}
ALL_CODES = CODES | {"gelu": GELU}
_NO_BIAS = np.zeros((1, 0), np.float32)  # Loads past the end of a row give zeros.


def activate(x: Tensor, bias: Tensor | None = None, activation: Activation = "none", dropout: float = 0.0) -> Tensor:
    """dropout(activation(x + bias)) for x [rows, width]. No mask is stored: the backward pass hashes it again."""
    if bias is None and activation == "none" and not dropout:
        return x
    if not fused(x, bias):
        return activate_reference(x, bias, activation, dropout)
    if activation not in CODES:
        return activate(activate_reference(x, bias, activation), dropout=dropout)
    return _Activate.run(x, bias, CODES[activation], draw_key(dropout), float(dropout))


def activate_reference(
    x: Tensor, bias: Tensor | None = None, activation: Activation = "none", dropout: float = 0.0
) -> Tensor:
    """On the CPU this draws the same mask as the kernel. Other devices use their own dropout, which is faster."""
    x = x if bias is None else x + bias
    x = x if activation == "none" else getattr(functional, activation)(x)
    if not dropout or not x.is_cpu or torch.compiler.is_compiling():
        return functional.dropout(x, dropout)
    bits = (torch.arange(x.numel()).view(x.shape) * HASH_START ^ draw_key(dropout)) & 0xFFFFFFFF
    for shift, multiplier in HASH_ROUNDS:
        bits = (bits ^ (bits >> shift)) * multiplier & 0xFFFFFFFF
    return x * (bits >= int(dropout * 2**32)) / (1 - dropout)


def draw_key(dropout: float) -> int:
    """A mask's key comes from PyTorch's generator, so seeding and recomputation work as they do for its own dropout."""
    if not 0 <= dropout < 1:
        raise ValueError(f"dropout must be at least 0 and below 1, not {dropout}")
    return int(torch.randint(2**32, (), device=CPU)) if dropout else 0


def bias_row(bias: Tensor | None) -> np.ndarray:
    return _NO_BIAS if bias is None else array(bias)[None]


def activation_forward(x: Tensor, bias: Tensor | None, code: int, key: int, rate: float) -> Tensor:
    out = empty(*x.shape)
    _activate(x.shape[0], x.numel(), array(x), bias_row(bias), code, key, rate, out.numpy())
    return out


def activation_backward(
    grad: Tensor, out: Tensor | None, code: int, has_bias: bool, key: int = 0, rate: float = 0.0
) -> tuple[Tensor, Tensor | None]:
    """The gradients of the activation's input and of the bias. `out` is what `slope` takes, after any dropout."""
    if code == NONE and not has_bias and not rate:
        return grad, None
    parts = parts_for(len(grad))
    inner, sums, incoming = empty(*grad.shape), empty(parts, grad.shape[1]), array(grad)
    outputs = incoming if out is None else array(out)
    _activate_backward(parts, grad.numel(), incoming, outputs, code, key, rate, inner.numpy(), sums.numpy())
    return inner, sums.sum(0) if has_bias else None


class _Activate(Operation):
    @staticmethod
    def forward(ctx: Any, x: Tensor, bias: Tensor | None, code: int, key: int, rate: float) -> Tensor:
        out = activation_forward(x, bias, code, key, rate)
        ctx.save_for_backward(out if code else None)
        ctx.settings = code, bias is not None, key, rate
        return out

    @staticmethod
    def gradients(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        return *activation_backward(grad, ctx.saved_tensors[0], *ctx.settings), None, None, None


@inline
def activated(x: Any, code: int) -> Any:
    """GELU is left to `gelu`, so that the kernels which never meet it compile faster."""
    if code == RELU:
        return maximum(x, 0.0)
    if code == ELU:
        return if_positive(x, x, expm1(x))
    return x


@inline
def _normal(x: Any) -> Any:
    """The standard normal's distribution function and density (Abramowitz and Stegun 26.2.17, error below 1e-7)."""
    density, t = exp(x * x * -0.5) * 0.3989422804, 1.0 / (maximum(x, x * -1.0) * 0.2316419 + 1.0)
    tail = density * t * (0.319381530 + t * (-0.356563782 + t * (1.781477937 + t * (-1.821255978 + t * 1.330274429))))
    return if_positive(x, 1.0 - tail, tail), density


@inline
def gelu(x: Any) -> Any:
    return x * _normal(x)[0]


@inline
def slope(y: Any, code: int) -> Any:
    """The activation's derivative, from the result of `activated`. For GELU that is still the input."""
    if code == RELU:
        return if_positive(y, 1.0, 0.0)
    if code == ELU:
        return if_positive(y, 1.0, y + 1.0)
    if code == GELU:
        share, density = _normal(y)
        return share + y * density
    return full(1, STRIP)


@inline
def drop_rows(x: np.ndarray, key: int, rate: float, first_row: int, addend: np.ndarray, out: np.ndarray) -> None:
    """out = dropout(x) + addend, where x starts at `first_row` of the whole matrix. The addend may have no rows."""
    rows, width = x.shape
    for row in range(rows):
        for column in range(0, width, STRIP):
            value = load(x, row, column, STRIP) * dropout_factor(key, rate, (first_row + row) * width + column, ramp())
            store(out, row, column, value + load(addend, row, column, STRIP) if len(addend) else value)


@inline
def add_columns(x: np.ndarray, add: bool, sums: np.ndarray) -> None:
    """Put the sum of each column into the first row of `sums`, or add it to that."""
    for column in range(0, x.shape[1], STRIP):
        column_sum = load(sums, 0, column, STRIP) if add else full(0, STRIP)
        for row in range(len(x)):
            column_sum += load(x, row, column, STRIP)
        store(sums, 0, column, column_sum)


@Kernel
def _activate(
    start: int, stop: int, x: np.ndarray, bias: np.ndarray, code: int, key: int, rate: float, out: np.ndarray
) -> None:
    width = x.shape[1]
    for row in range(start, stop):
        for column in range(0, width, STRIP):
            value = load(x, row, column, STRIP)
            value = activated(value + load(bias, 0, column, STRIP) if bias.size else value, code)
            if rate:
                value *= dropout_factor(key, rate, row * width + column, ramp())
            store(out, row, column, value)


@Kernel
def _activate_backward(
    first_part: int,
    last_part: int,
    grad: np.ndarray,
    out: np.ndarray,
    code: int,
    key: int,
    rate: float,
    inner: np.ndarray,
    sums: np.ndarray,
) -> None:
    (rows, width), parts = grad.shape, len(sums)
    for part in range(first_part, last_part):
        for column in range(0, width, STRIP):
            column_sum = full(0, STRIP)
            for row in range(rows * part // parts, rows * (part + 1) // parts):
                value = load(grad, row, column, STRIP)
                if code != NONE:
                    value *= slope(load(out, row, column, STRIP) * (1 - rate), code)
                if rate:
                    value *= dropout_factor(key, rate, row * width + column, ramp())
                store(inner, row, column, value)
                column_sum += value
            store(sums, part, column, column_sum)
