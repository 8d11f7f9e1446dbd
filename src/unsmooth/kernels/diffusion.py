"""A whole layer of APPNP or GCNII as one step of autograd. These stacks are deep, and each step has a fixed cost."""

from typing import Any

import torch
from torch import Tensor

from unsmooth.graph import Sparse
from unsmooth.kernels import gpu
from unsmooth.kernels.activation import (
    CODES,
    NONE,
    Activation,
    activate_reference,
    activation_backward,
    activation_forward,
    draw_key,
)
from unsmooth.kernels.aggregate import aggregate_reference, check_rows, multiply
from unsmooth.kernels.launch import Operation, aligned, array, fused
from unsmooth.kernels.linear import linear_backward, linear_forward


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
    return _Diffuse.run(x, initial, weight, (matrix, float(alpha), beta, code, draw_key(dropout), float(dropout)))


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
        p = multiply(matrix.pattern, matrix.values, x, initial, scales=(1 - alpha, alpha))
        if weight is None:
            return p
        ctx.mapping = aligned(beta * array(weight))
        ctx.mapping.flat[:: len(ctx.mapping) + 1] += 1 - beta
        out = linear_forward(p, ctx.mapping, None, code)
        ctx.save_for_backward(p, out if code else None)
        return out

    @staticmethod
    def gradients(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        """The gradient of `initial` is α times that of P. Only this product is stored, and it is rescaled for x."""
        matrix, alpha, beta, code, key, rate = ctx.settings
        factor, grad_weight = alpha if alpha > 1e-6 else 1.0, None
        if saved := ctx.saved_tensors:
            grad, _ = activation_backward(grad, saved[1], code, False)
            scaled, grad_mapping = linear_backward(grad, saved[0], factor * ctx.mapping, True)
            grad_weight = grad_mapping.mul_(beta)
        else:
            scaled = grad * factor
        scales = (1 - alpha) / factor, 0.0
        grad_x = multiply(matrix.pattern, matrix.values, scaled, transpose=True, scales=scales, key=key, rate=rate)
        return grad_x, scaled if factor == alpha else scaled * alpha, grad_weight, None
