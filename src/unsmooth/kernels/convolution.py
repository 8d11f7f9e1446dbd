"""A whole layer of GCN or GraphSAGE, over blocks of rows that stay in cache.

    out = x + activation(norm(A dropout(x) W + dropout(x) W_own + b))

The residual x, the batch norm and W_own are optional. A block's neighbours are gathered just before they are
multiplied, so their sum never goes to memory. The backward pass does the same over the transpose, since the gradients
of both x and W follow from Aᵀ times the incoming one.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from unsmooth.csr import Sparse
from unsmooth.kernels import gpu
from unsmooth.kernels.activation import (
    ALL_CODES,
    GELU,
    NONE,
    Activation,
    activated,
    activation_backward,
    activation_forward,
    add_columns,
    draw_key,
    drop_rows,
    gelu,
)
from unsmooth.kernels.aggregate import aggregate, check_rows, gather
from unsmooth.kernels.batchnorm import (
    Standardisation,
    add_moments,
    batch_norm,
    batch_norm_backward,
    batch_norm_forward,
    folded,
    moments_for,
)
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
    parts_for,
    scratch,
)
from unsmooth.kernels.linear import LARGEST_WEIGHT, linear, product
from unsmooth.kernels.simd import STRIP, load, store


def convolve(
    matrix: Sparse,
    x: Tensor | Sparse,
    weight: Tensor,
    own: Tensor | None,
    bias: Tensor,
    dropout: float = 0.0,
    activation: Activation = "none",
    norm: Standardisation | None = None,
    residual: bool = False,
) -> Tensor:
    """The weights are [in, out], and each has its own dropout mask."""
    inputs, outputs = weight.shape
    fits = matrix.shape[0] == matrix.shape[1] and bias.shape == (outputs,)
    fits &= own is None or own.shape == weight.shape
    # A layer that narrows the state is faster if it multiplies first, and then gathers the narrower rows.
    fits &= (inputs == outputs if residual else inputs <= outputs) and 2 * inputs * outputs <= LARGEST_WEIGHT
    tensors = matrix.values, weight, own, bias, *(norm or ())[:4]
    fits &= not matrix.values.requires_grad
    if isinstance(x, Sparse) or not (fits and fused(x, *tensors)) or gpu.kernels_for(x):
        return convolve_reference(matrix, x, weight, own, bias, dropout, activation, norm, residual)
    check_rows(x, matrix.shape[1])
    check_rows(weight, x.shape[1])
    if norm:
        norm.check(x.shape[0], outputs)
    own_key, key = 0 if own is None else draw_key(dropout), draw_key(dropout)
    settings = matrix, norm, ALL_CODES[activation], residual, key, own_key, float(dropout)
    return _Convolve.run(x, weight, own, bias, *(norm or (None, None))[:2], settings)


def convolve_reference(
    matrix: Sparse,
    x: Tensor | Sparse,
    weight: Tensor,
    own: Tensor | None,
    bias: Tensor,
    dropout: float = 0.0,
    activation: Activation = "none",
    norm: Standardisation | None = None,
    residual: bool = False,
) -> Tensor:
    """The same from the separate operations, each of which chooses between its own kernel and twin."""
    addend = bias if own is None else linear(x, own, bias, dropout=dropout)
    out = aggregate(matrix, linear(x, weight, dropout=dropout), addend, "none" if norm else activation)
    skip = (x.to_dense() if isinstance(x, Sparse) else x) if residual else None
    if norm:
        return batch_norm(out, norm, activation, skip)
    return out if skip is None else out + skip


class _Convolve(Operation):
    @staticmethod
    def forward(
        ctx: Any,
        x: Tensor,
        weight: Tensor,
        own: Tensor | None,
        bias: Tensor,
        scale: Tensor | None,
        shift: Tensor | None,
        settings: tuple[Any, ...],
    ) -> Tensor:
        matrix, norm, code, residual, key, own_key, rate = ctx.settings = settings
        rows, width, has_backward = x.shape[0], weight.shape[1], any(ctx.needs_input_grad)
        weights, added = [array(weight), NOTHING if own is None else array(own)], array(bias)[None]
        if norm and not (norm.learns or has_backward):
            factor, added = folded(norm, bias)
            weights, norm = [aligned(one * factor) if one.size else one for one in weights], None
        out, moments = empty(rows, width), moments_for(norm, rows, width)
        # The slope follows from the activation's own output, and for GELU from its input.
        kept = empty(rows, width) if has_backward and not norm and code and (residual or code == GELU) else out
        sources = activation_forward(x, None, NONE, key, rate) if rate else x
        finish = (NONE, False) if norm else (code, residual)
        arrays = array(sources), array(x), *weights, added, moments, kept.numpy(), out.numpy()
        _convolve(parts_for(rows), out.numel(), parts_for(rows), own_key, rate, *finish, *matrix.arrays, *arrays)
        if norm:
            out, ctx.table = batch_norm_forward(kept, moments, norm, code, x if residual else None)
        ctx.save_for_backward(x, weight, own, kept if norm or code else None)
        return out

    @staticmethod
    def gradients(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight, own, kept), (matrix, norm, code, residual, key, own_key, rate) = ctx.saved_tensors, ctx.settings
        (rows, inputs), grad, parts = x.shape, grad.contiguous(), parts_for(x.shape[0])
        if norm:
            inner, grad_scale, grad_shift = batch_norm_backward(grad, kept, ctx.table, norm.learns, code)
        else:
            inner, grad_scale, grad_shift = activation_backward(grad, kept, code, False)[0], None, None
        transposes = aligned(array(weight).T), NOTHING if own is None else aligned(array(own).T)
        # A part's sums are the gradient of the bias, and below it those of the weights.
        grad_x, sums = empty(rows, inputs), scratch(parts, 1 + inputs * (1 if own is None else 2), weight.shape[1])
        arrays = array(inner), array(grad) if residual else NOTHING, array(x), *transposes, grad_x.numpy(), sums
        _convolve_backward(parts, grad.numel(), key, own_key, rate, *matrix.transposed.arrays, *arrays)
        totals = sums.sum(0)
        grad_weight, grad_bias = torch.from_numpy(totals[1 : 1 + inputs]), torch.from_numpy(totals[0])
        grad_own = None if own is None else torch.from_numpy(totals[1 + inputs :])
        return grad_x, grad_weight, grad_own, grad_bias, grad_scale, grad_shift, None, None


@Kernel
def _convolve(
    first_part: int,
    last_part: int,
    parts: int,
    own_key: int,
    rate: float,
    code: int,
    residual: bool,
    indptr: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    sources: np.ndarray,
    x: np.ndarray,
    weight: np.ndarray,
    own: np.ndarray,
    bias: np.ndarray,
    moments: np.ndarray,
    kept: np.ndarray,
    out: np.ndarray,
) -> None:
    """`sources` is x after the neighbours' dropout. `kept` may be `out` itself."""
    buffer = block_of(x.shape[1])
    for part in range(first_part, last_part):
        start, stop = len(x) * part // parts, len(x) * (part + 1) // parts
        for first in range(start, stop, BLOCK):
            last = min(first + BLOCK, stop)
            rows, result, work = x[first:last], out[first:last], buffer[: last - first]
            gather(indptr, indices, values, sources, first, work)
            product(work, weight, bias, result, (sources[first:last], result))
            if own.size:
                if rate:
                    drop_rows(rows, own_key, rate, first, bias[:0], work)
                product(work if rate else rows, own, result, result, (rows, kept[first:last]))
            if len(moments):
                add_moments(result, first - start, moments[part])
            for row in range(first, last if code != NONE or residual else first):
                for column in range(0, out.shape[1], STRIP):
                    value = activated(load(out, row, column, STRIP), code)
                    store(kept, row, column, value)
                    value = gelu(value) if code == GELU else value
                    store(out, row, column, value + load(x, row, column, STRIP) if residual else value)


@Kernel
def _convolve_backward(
    first_part: int,
    last_part: int,
    key: int,
    own_key: int,
    rate: float,
    indptr: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    grad: np.ndarray,
    grad_skip: np.ndarray,
    x: np.ndarray,
    weight_transposed: np.ndarray,
    own_transposed: np.ndarray,
    grad_x: np.ndarray,
    sums: np.ndarray,
) -> None:
    inputs = x.shape[1]
    gathered, buffer = block_of(grad.shape[1]), block_of(inputs)
    for part in range(first_part, last_part):
        start, stop = len(x) * part // len(sums), len(x) * (part + 1) // len(sums)
        for first in range(start, max(stop, start + 1), BLOCK):  # Once even without rows, to zero the sums.
            last = min(first + BLOCK, stop)
            rows, outgoing, work = x[first:last], grad_x[first:last], buffer[: last - first]
            add_columns(grad[first:last], first > start, sums[part])
            gather(indptr, indices, values, grad, first, gathered[: last - first])
            for is_own in range(2 if own_transposed.size else 1):
                incoming = grad[first:last] if is_own else gathered[: last - first]
                so_far = outgoing if is_own else grad_skip[first:last]
                transposed, total = own_transposed if is_own else weight_transposed, sums[part, 1 + is_own * inputs :]
                product(
                    incoming,
                    transposed,
                    work[:0] if rate else so_far,
                    work if rate else outgoing,
                    (grad[first:last], rows),
                )
                if rate:
                    drop_rows(work, own_key if is_own else key, rate, first, so_far, outgoing)
                    drop_rows(rows, own_key if is_own else key, rate, first, work[:0], work)
                so_far, streams = total[: inputs if first > start else 0], (grad_skip[first:last], outgoing)
                product((work if rate else rows).T, incoming, so_far, total[:inputs], streams)
