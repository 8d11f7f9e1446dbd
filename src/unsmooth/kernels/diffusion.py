"""A whole layer of APPNP or GCNII as one step of autograd. These stacks are deep, and each step has a fixed cost."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from unsmooth.csr import Sparse
from unsmooth.kernels import gpu
from unsmooth.kernels.activation import (
    CODES,
    NONE,
    Activation,
    activate_reference,
    activated,
    activation_forward,
    draw_key,
)
from unsmooth.kernels.aggregate import aggregate_reference, check_rows, gather, multiply
from unsmooth.kernels.launch import BLOCK, NOTHING, Kernel, Operation, array, block_of, fused, scratch
from unsmooth.kernels.linear import linear_backward, product
from unsmooth.kernels.simd import STRIP, load, store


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
    """P = (1 − α) matrix @ dropout(x) + α initial or, given a square weight, activation((1 − β) P + β P W)."""
    check_rows(x, matrix.shape[1])
    check_rows(initial, matrix.shape[0])
    fits = initial.shape[1] == x.shape[1] and (weight is None or weight.shape == (x.shape[1],) * 2)
    if fits and (triton := gpu.kernels_for(x, matrix.values, initial, weight)):
        return triton.diffuse(matrix, x, initial, alpha, dropout, weight, beta, activation)
    if not (fits and fused(x, matrix.values, initial, weight)) or matrix.values.requires_grad:
        return diffuse_reference(matrix, x, initial, alpha, dropout, weight, beta, activation)
    if weight is not None and activation not in CODES:
        return activate_reference(diffuse(matrix, x, initial, alpha, dropout, weight, beta), None, activation)
    code = NONE if weight is None else CODES[activation]
    return _Diffuse.run(
        x, initial, weight, (matrix, float(alpha), float(beta), code, draw_key(dropout), float(dropout))
    )


def diffuse_reference(
    matrix: Sparse,
    x: Tensor,
    initial: Tensor,
    alpha: float,
    dropout: float = 0.0,
    weight: Tensor | None = None,
    beta: float = 0.0,
    activation: Activation = "none",
) -> Tensor:
    p = torch.lerp(aggregate_reference(matrix, activate_reference(x, dropout=dropout)), initial, alpha)
    if weight is None:
        return p
    return activate_reference(torch.addmm(p, p, weight, beta=1 - beta, alpha=beta), None, activation)


class _Diffuse(Operation):
    @staticmethod
    def forward(ctx: Any, x: Tensor, initial: Tensor, weight: Tensor | None, settings: tuple[Any, ...]) -> Tensor:
        matrix, alpha, beta, code, key, rate = ctx.settings = settings
        x = activation_forward(x, None, NONE, key, rate) if rate else x
        if weight is None:
            return multiply(matrix.pattern, matrix.values, x, initial, scales=(1 - alpha, alpha))
        rows, width = initial.shape
        ctx.mapping, out = scratch(2, width, width), scratch(rows, width)
        p = scratch(rows, width) if any(ctx.needs_input_grad) else NOTHING
        _mapping(1, 0, array(weight), beta, _factor(alpha), ctx.mapping)
        csr = matrix.pattern.indptr, matrix.pattern.indices, array(matrix.values)
        _diffuse(rows, out.size, *csr, array(x), array(initial), alpha, ctx.mapping[0], code, p, out)
        result = torch.from_numpy(out)
        ctx.save_for_backward(torch.from_numpy(p), result if code else None)
        return result

    @staticmethod
    def gradients(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        matrix, alpha, beta, code, key, rate = ctx.settings
        factor, grad_weight = _factor(alpha), None
        if saved := ctx.saved_tensors:
            scaled, totals = linear_backward(grad, saved[0], ctx.mapping[1], True, saved[1], code)
            grad_weight = torch.from_numpy(beta * totals[1:])
        else:
            scaled = grad * factor
        scales = (1 - alpha) / factor, 0.0
        grad_x = multiply(matrix.pattern, matrix.values, scaled, transpose=True, scales=scales, key=key, rate=rate)
        return grad_x, scaled if factor == alpha else scaled * alpha, grad_weight, None


def _factor(alpha: float) -> float:
    """The gradient of `initial` is α times that of P. Only this product is stored, and it is rescaled for x."""
    return alpha if alpha > 1e-6 else 1.0


@Kernel
def _mapping(_start: int, _stop: int, weight: np.ndarray, beta: float, factor: float, out: np.ndarray) -> None:
    """(1 − β) I + β W, and its transpose times the factor."""
    for row in range(len(weight)):
        for column in range(len(weight)):
            value = beta * weight[row, column] + (1 - beta) * (row == column)
            out[0, row, column], out[1, column, row] = value, factor * value


@Kernel
def _diffuse(
    start: int,
    stop: int,
    indptr: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    x: np.ndarray,
    initial: np.ndarray,
    alpha: float,
    mapping: np.ndarray,
    code: int,
    p: np.ndarray,
    out: np.ndarray,
) -> None:
    """`p` has no rows unless a backward pass needs it."""
    buffer = block_of(x.shape[1])
    for first in range(start, stop, BLOCK):
        last = min(first + BLOCK, stop)
        mixed, result = p[first:last] if len(p) else buffer[: last - first], out[first:last]
        gather(indptr, indices, values, x, first, mixed)
        for row in range(last - first):
            for column in range(0, x.shape[1], STRIP):
                restart = load(initial, first + row, column, STRIP) * alpha
                store(mixed, row, column, load(mixed, row, column, STRIP) * (1 - alpha) + restart)
        product(mixed, mapping, mapping[:0], result, (mixed if len(p) else initial[first:last], result))
        for row in range(first, last):
            for column in range(0, x.shape[1], STRIP):
                store(out, row, column, activated(load(out, row, column, STRIP), code))
