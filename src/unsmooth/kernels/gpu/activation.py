"""The activations and the dropout that run inside the other kernels."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from unsmooth.kernels.activation import ELU, RELU, draw_key
from unsmooth.kernels.simd import HASH_ROUNDS, HASH_START

_RELU, _ELU, _START = map(tl.constexpr, (RELU, ELU, HASH_START))
(_SHIFT_1, _MULTIPLIER_1), (_SHIFT_2, _MULTIPLIER_2) = (map(tl.constexpr, mixer) for mixer in HASH_ROUNDS)


@triton.jit
def activated(x: tl.tensor, code: tl.tensor) -> tl.tensor:
    """NaN stays NaN. Near 0, ELU takes a series, because exp(x) − 1 would round a vanishing signal away."""
    if code == _RELU:
        x = tl.where(x < 0, 0.0, x)
    if code == _ELU:
        low = tl.minimum(x, 0.0)
        series = low * (1 + low * (1 / 2 + low * (1 / 6 + low * (1 / 24 + low * (1 / 120 + low * (1 / 720))))))
        x = tl.where(x < 0, tl.where(low > -0.25, series, tl.exp(low) - 1), x)
    return x


def activation_backward(grad: Tensor, out: Tensor | None, code: int) -> Tensor:
    """The gradient of the activation's input, from its output. It is contiguous, even if `grad` has stride 0."""
    if code == RELU:
        grad = torch.ops.aten.threshold_backward(grad, out, 0)
    if code == ELU:
        grad = torch.ops.aten.elu_backward(grad, 1, 1, 1, True, out)
    return grad.contiguous()


def draw_dropout(rate: float) -> tuple[int, int, float]:
    """The last three arguments of `dropout_factor`. They are signed, or Triton would compile once for each sign."""
    key, threshold = ((bits + 2**31) % 2**32 - 2**31 for bits in (draw_key(rate), int(rate * 2**32)))
    return key, threshold, 1 / (1 - rate)


@triton.jit
def dropout_factor(index: tl.tensor, key: tl.tensor, threshold: tl.tensor, scale: tl.tensor) -> tl.tensor:
    """0 or 1 / (1 − rate), by the CPU's hash of the key and the index. So the twin on the CPU draws the same mask."""
    bits = (index.to(tl.uint32) * _START) ^ key.to(tl.uint32)
    bits = (bits ^ (bits >> _SHIFT_1)) * _MULTIPLIER_1
    bits = (bits ^ (bits >> _SHIFT_2)) * _MULTIPLIER_2
    return tl.where(bits >= threshold.to(tl.uint32), scale, 0.0)
