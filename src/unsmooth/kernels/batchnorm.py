"""Batch normalisation, with the activation and the residual connection that follow it in the same pass."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from unsmooth.kernels.activation import ALL_CODES, GELU, Activation, activate, activated, gelu, slope
from unsmooth.kernels.launch import (
    BLOCK,
    NOTHING,
    Kernel,
    Operation,
    array,
    empty,
    fused,
    inline,
    parts_for,
    scratch,
)
from unsmooth.kernels.simd import STRIP, full, load, store

_EPSILON, _MOMENTUM = 1e-5, 0.1
_MEAN, _INVERSE, _FACTOR, _SHIFT = range(4)  # The rows of a table. The factor is the scale times 1 / deviation.
_NO_MOMENTS = np.zeros((0, 2, 0), np.float32)


class Standardisation(NamedTuple):
    """The learned `scale` and `shift`, and the running `mean` and `variance`.

    With `learns`, the batch's own statistics are used, and the running ones are moved towards them in place.
    """

    scale: Tensor
    shift: Tensor
    mean: Tensor
    variance: Tensor
    learns: bool

    def check(self, rows: int, width: int) -> None:
        if any(vector.shape != (width,) for vector in self[:4]) or (self.learns and rows < 2):
            raise ValueError(f"a batch norm of {len(self.scale)} channels does not fit shape {[rows, width]}")


def batch_norm(x: Tensor, norm: Standardisation, activation: Activation = "none", skip: Tensor | None = None) -> Tensor:
    """skip + activation((x − mean) / √(variance + ε) · scale + shift), with the mean and variance of each column."""
    norm.check(*x.shape)
    if not fused(x, skip, *norm[:4]) or (skip is not None and skip.shape != x.shape):
        return batch_norm_reference(x, norm, activation, skip)
    return _BatchNorm.run(x, norm.scale, norm.shift, skip, norm, ALL_CODES[activation])


def batch_norm_reference(
    x: Tensor, norm: Standardisation, activation: Activation = "none", skip: Tensor | None = None
) -> Tensor:
    standard = functional.batch_norm(
        x, norm.mean, norm.variance, norm.scale, norm.shift, norm.learns, _MOMENTUM, _EPSILON
    )
    out = activate(standard, None, activation)
    return out if skip is None else out + skip


class _BatchNorm(Operation):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, scale: Tensor, shift: Tensor, skip: Tensor | None, norm: Standardisation, code: int
    ) -> Tensor:
        moments = moments_for(norm, *x.shape)
        if norm.learns:
            _moments(len(moments), x.numel(), array(x), moments)
        out, table = batch_norm_forward(x, moments, norm, code, skip)
        ctx.save_for_backward(x)
        ctx.settings = table, norm.learns, code
        return out

    @staticmethod
    def gradients(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        grad_skip = grad if ctx.needs_input_grad[3] else None
        return *batch_norm_backward(grad, ctx.saved_tensors[0], *ctx.settings), grad_skip, None, None


def moments_for(norm: Standardisation | None, rows: int, width: int) -> np.ndarray:
    """Room for what `add_moments` gathers in each part of the rows. It is empty if no statistics are wanted."""
    return np.zeros((parts_for(rows), 2, width), np.float32) if norm and norm.learns else _NO_MOMENTS


def table_of(norm: Standardisation, moments: np.ndarray, rows: int) -> np.ndarray:
    """What the kernels need to know of each column. This also updates the running statistics."""
    table, running = scratch(4, norm.scale.shape[0]), (norm.mean.numpy(), norm.variance.numpy())
    _tabulate(1, 0, rows, moments, array(norm.scale), array(norm.shift), *running, table)
    return table


def folded(norm: Standardisation, bias: Tensor) -> tuple[np.ndarray, np.ndarray]:
    """With running statistics, the norm of x + bias is x times a row plus a row. These are the two rows."""
    table = table_of(norm, _NO_MOMENTS, 0)
    return table[_FACTOR], ((array(bias) - table[_MEAN]) * table[_FACTOR] + table[_SHIFT])[None]


def batch_norm_forward(
    x: Tensor, moments: np.ndarray, norm: Standardisation, code: int, skip: Tensor | None
) -> tuple[Tensor, np.ndarray]:
    out, table = empty(*x.shape), table_of(norm, moments, x.shape[0])
    _standardise(x.shape[0], x.numel(), array(x), table, code, NOTHING if skip is None else array(skip), out.numpy())
    return out, table


def batch_norm_backward(grad: Tensor, x: Tensor, table: np.ndarray, learns: bool, code: int) -> tuple[Tensor, ...]:
    """The gradients of x, the scale and the shift."""
    rows, width = x.shape
    grad_x, sums, arrays = empty(rows, width), scratch(parts_for(rows), 2, width), (array(grad), array(x), table, code)
    _sums_backward(len(sums), x.numel(), *arrays, sums)
    totals = sums.sum(0)
    _standardise_backward(rows, x.numel(), *arrays, totals / rows if learns else 0 * totals, grad_x.numpy())
    return grad_x, torch.from_numpy(totals[0]), torch.from_numpy(totals[1])


@inline
def add_moments(x: np.ndarray, seen: int, moments: np.ndarray) -> None:
    """Merge these rows into the mean and the sum of squared deviations of the `seen` rows before them (Chan et al.).

    A plain sum of squares would lose the small variance of an over-smoothed state.
    """
    share = len(x) / (seen + len(x))
    for column in range(0, x.shape[1], STRIP):
        mean = squares = full(0, STRIP)
        for row in range(len(x)):
            mean += load(x, row, column, STRIP)
        mean *= 1 / len(x)
        for row in range(len(x)):
            centred = load(x, row, column, STRIP) - mean
            squares += centred * centred
        step = mean - load(moments, 0, column, STRIP)
        store(moments, 0, column, load(moments, 0, column, STRIP) + step * share)
        store(moments, 1, column, load(moments, 1, column, STRIP) + squares + step * step * (share * seen))


@Kernel
def _moments(first_part: int, last_part: int, x: np.ndarray, moments: np.ndarray) -> None:
    for part in range(first_part, last_part):
        start, stop = len(x) * part // len(moments), len(x) * (part + 1) // len(moments)
        for first in range(start, stop, BLOCK):
            add_moments(x[first : min(first + BLOCK, stop)], first - start, moments[part])


@Kernel
def _tabulate(
    _start: int,
    _stop: int,
    rows: int,
    moments: np.ndarray,
    scale: np.ndarray,
    shift: np.ndarray,
    running_mean: np.ndarray,
    running_variance: np.ndarray,
    table: np.ndarray,
) -> None:
    parts = len(moments)
    for column in range(len(scale)):
        mean, variance = np.float64(running_mean[column]), np.float64(running_variance[column])
        if parts:
            origin, steps, squares, stop = np.float64(moments[0, 0, column]), np.float64(0), np.float64(0), 0
            for part in range(parts):
                start, stop = stop, rows * (part + 1) // parts
                step = moments[part, 0, column] - origin
                steps += (stop - start) * step
                squares += moments[part, 1, column] + (stop - start) * step * step
            squares -= steps * steps / rows
            running_mean[column] += _MOMENTUM * (origin + steps / rows - mean)
            running_variance[column] += _MOMENTUM * (squares / (rows - 1) - variance)
            mean, variance = origin + steps / rows, squares / rows
        inverse = 1 / np.sqrt(variance + _EPSILON)
        table[_MEAN, column], table[_INVERSE, column] = mean, inverse
        table[_FACTOR, column], table[_SHIFT, column] = scale[column] * inverse, shift[column]


@Kernel
def _standardise(
    start: int, stop: int, x: np.ndarray, table: np.ndarray, code: int, skip: np.ndarray, out: np.ndarray
) -> None:
    for row in range(start, stop):
        for column in range(0, x.shape[1], STRIP):
            centred = load(x, row, column, STRIP) - load(table, _MEAN, column, STRIP)
            value = centred * load(table, _FACTOR, column, STRIP) + load(table, _SHIFT, column, STRIP)
            value = gelu(value) if code == GELU else activated(value, code)
            store(out, row, column, value + load(skip, row, column, STRIP) if skip.size else value)


@inline
def _before_activation(grad: np.ndarray, x: np.ndarray, table: np.ndarray, code: int, row: int, column: int) -> Any:
    """The gradient of the norm's output, and the standardised x. The activation's input is computed again."""
    centred = load(x, row, column, STRIP) - load(table, _MEAN, column, STRIP)
    value = centred * load(table, _FACTOR, column, STRIP) + load(table, _SHIFT, column, STRIP)
    inner = load(grad, row, column, STRIP) * slope(activated(value, code), code)
    return inner, centred * load(table, _INVERSE, column, STRIP)


@Kernel
def _sums_backward(
    first_part: int, last_part: int, grad: np.ndarray, x: np.ndarray, table: np.ndarray, code: int, sums: np.ndarray
) -> None:
    for part in range(first_part, last_part):
        part_sums = sums[part]
        for column in range(0, x.shape[1], STRIP):
            of_scale = of_shift = full(0, STRIP)
            for row in range(len(x) * part // len(sums), len(x) * (part + 1) // len(sums)):
                inner, standard = _before_activation(grad, x, table, code, row, column)
                of_scale += inner * standard
                of_shift += inner
            store(part_sums, 0, column, of_scale)
            store(part_sums, 1, column, of_shift)


@Kernel
def _standardise_backward(
    start: int,
    stop: int,
    grad: np.ndarray,
    x: np.ndarray,
    table: np.ndarray,
    code: int,
    means: np.ndarray,
    grad_x: np.ndarray,
) -> None:
    """With g the gradient of the norm's output, grad_x = (g − mean(g) − x̂ mean(g x̂)) · factor."""
    for row in range(start, stop):
        for column in range(0, x.shape[1], STRIP):
            inner, standard = _before_activation(grad, x, table, code, row, column)
            inner = inner - load(means, 1, column, STRIP) - standard * load(means, 0, column, STRIP)
            store(grad_x, row, column, inner * load(table, _FACTOR, column, STRIP))
