"""Layer normalisation. PyTorch's own is slow on the short rows that a deep stack has."""

from typing import Any

import numpy as np
from torch import Tensor
from torch.nn import functional

from unsmooth.kernels.launch import Kernel, Operation, array, empty, fused, inline, parts_for, scratch
from unsmooth.kernels.simd import STRIP, full, if_positive, load, ramp, store, total

_EPSILON = 1e-5


def layer_norm(x: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    """(x − mean) / √(variance + ε) · scale + shift, with the mean and the variance of each row of x [rows, width]."""
    if x.ndim != 2 or not scale.shape == shift.shape == x.shape[1:]:
        raise ValueError(f"a scale of shape {list(scale.shape)} does not fit shape {list(x.shape)}")
    return _LayerNorm.run(x, scale, shift) if fused(x, scale, shift) else layer_norm_reference(x, scale, shift)


def layer_norm_reference(x: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    return functional.layer_norm(x, x.shape[1:], scale, shift, _EPSILON)


class _LayerNorm(Operation):
    @staticmethod
    def forward(ctx: Any, x: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
        out, moments = empty(*x.shape), empty(len(x), 2)
        _normalise(len(x), x.numel(), array(x), array(scale)[None], array(shift)[None], moments.numpy(), out.numpy())
        ctx.save_for_backward(x, scale, moments)
        return out

    @staticmethod
    def gradients(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, scale, moments = ctx.saved_tensors
        parts = parts_for(len(x))
        grad_x, sums = empty(*x.shape), scratch(parts, 2, x.shape[1])
        sums.fill(0)
        arrays = array(grad), array(x), array(scale)[None], array(moments), grad_x.numpy(), sums
        _normalise_backward(parts, x.numel(), *arrays)
        grad_scale, grad_shift = x.new_tensor(sums.sum(0))
        return grad_x, grad_scale, grad_shift


@inline
def _centred(x: np.ndarray, row: int, column: int, mean: float) -> Any:
    """A strip of the row less its mean, with zeros past the row's end."""
    return if_positive(np.float32(x.shape[1] - column) - ramp(), load(x, row, column, STRIP) - mean, 0.0)


@Kernel
def _normalise(
    start: int, stop: int, x: np.ndarray, scale: np.ndarray, shift: np.ndarray, moments: np.ndarray, out: np.ndarray
) -> None:
    """`moments` gets each row's mean and the inverse of its standard deviation.

    Each step has its own loop over a block of rows, so that the processor need not wait for a row's sum.
    """
    width = x.shape[1]
    share = np.float32(1 / width)
    for first in range(start, stop, 32):
        last = min(first + 32, stop)
        for row in range(first, last):
            sums = full(0, STRIP)
            for column in range(0, width, STRIP):
                sums += load(x, row, column, STRIP)
            moments[row, 0] = total(sums) * share
        for row in range(first, last):
            squares = full(0, STRIP)
            for column in range(0, width, STRIP):
                centred = _centred(x, row, column, moments[row, 0])
                squares += centred * centred
            moments[row, 1] = np.float32(1) / np.sqrt(total(squares) * share + np.float32(_EPSILON))
        for row in range(first, last):
            for column in range(0, width, STRIP):
                standard = (load(x, row, column, STRIP) - moments[row, 0]) * moments[row, 1]
                store(out, row, column, standard * load(scale, 0, column, STRIP) + load(shift, 0, column, STRIP))


@Kernel
def _normalise_backward(
    first_part: int,
    last_part: int,
    grad: np.ndarray,
    x: np.ndarray,
    scale: np.ndarray,
    moments: np.ndarray,
    grad_x: np.ndarray,
    sums: np.ndarray,
) -> None:
    """With g = grad · scale and the standardised x̂, grad_x = (g − mean(g) − x̂ mean(g x̂)) / deviation."""
    (rows, width), parts = x.shape, len(sums)
    share, means = np.float32(1 / width), np.empty((32, 2), np.float32)
    for part in range(first_part, last_part):
        start, stop, part_sums = rows * part // parts, rows * (part + 1) // parts, sums[part]
        for first in range(start, stop, 32):
            last = min(first + 32, stop)
            for row in range(first, last):
                plain = weighted = full(0, STRIP)
                for column in range(0, width, STRIP):
                    scaled = load(grad, row, column, STRIP) * load(scale, 0, column, STRIP)
                    plain += scaled
                    weighted += scaled * (load(x, row, column, STRIP) - moments[row, 0])
                means[row - first, 0] = total(plain) * share
                means[row - first, 1] = total(weighted) * share * moments[row, 1]
            for column in range(0, width, STRIP):
                factor = load(scale, 0, column, STRIP)
                of_scale, of_shift = load(part_sums, 0, column, STRIP), load(part_sums, 1, column, STRIP)
                for row in range(first, last):
                    incoming = load(grad, row, column, STRIP)
                    standard = (load(x, row, column, STRIP) - moments[row, 0]) * moments[row, 1]
                    inner = incoming * factor - means[row - first, 0] - standard * means[row - first, 1]
                    store(grad_x, row, column, inner * moments[row, 1])
                    of_scale += incoming * standard
                    of_shift += incoming
                store(part_sums, 0, column, of_scale)
                store(part_sums, 1, column, of_shift)
