"""Graph attention in one pass over each row's edges: score, softmax, dropout, aggregation, bias and activation.

    e_ij = LeakyReLU(a_source · z_j + a_target · z_i)        α_ij = w_ij exp(e_ij) / Σ_k w_ik exp(e_ik)
    out_i = activation(Σ_j dropout(α_ij) z_j + bias), head by head

Nothing is stored per edge: the backward pass recomputes α from each row's maximum and denominator. The kernels
work on groups of eight channels, one group to a lane. A wider head is several groups that share their scores.
"""

from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from unsmooth.csr import Sparse
from unsmooth.kernels import gpu
from unsmooth.kernels.activation import (
    CODES,
    Activation,
    activate,
    activate_reference,
    activated,
    activation_backward,
    bias_row,
    draw_key,
)
from unsmooth.kernels.aggregate import check_rows, upcoming_node
from unsmooth.kernels.launch import Kernel, Operation, array, empty, fused, inline, parts_for, scratch
from unsmooth.kernels.simd import (
    GROUP,
    STRIP,
    dropout_factor,
    exp,
    fold,
    full,
    if_positive,
    load,
    maximum,
    prefetch,
    spread,
    store,
)

_TINY = 1e-30  # The lower bound of the denominator, for a row without edges.


def attend(
    matrix: Sparse,
    z: Tensor,
    attention: Tensor,
    bias: Tensor | None = None,
    activation: Activation = "none",
    dropout: float = 0.0,
    slope: float = 0.2,
) -> Tensor:
    """`z` is [nodes, heads × channels]. `attention` is [2, heads, channels]: for sources, then for targets."""
    _, heads, channels = attention.shape
    if z.shape[1:] != (heads * channels,) or matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"{heads} heads of {channels} on a {matrix.shape} matrix do not fit shape {list(z.shape)}")
    check_rows(z, matrix.shape[0])
    if not matrix.values.requires_grad and (triton := gpu.kernels_for(z, attention, bias, matrix.values)):
        return triton.attend(matrix, z, attention, bias, activation, dropout, slope)
    if not fused(z, attention, bias, matrix.values) or matrix.values.requires_grad:
        return attend_reference(matrix, z, attention, bias, activation, dropout, slope)
    if activation not in CODES:
        return activate(attend(matrix, z, attention, bias, dropout=dropout, slope=slope), None, activation)
    if padding := -channels % GROUP:
        padded = functional.pad(z.unflatten(1, (heads, channels)), (0, padding)).flatten(1)
        out = attend(matrix, padded, functional.pad(attention, (0, padding)), dropout=dropout, slope=slope)
        return activate(out.unflatten(1, (heads, -1))[..., :channels].flatten(1), bias, activation)
    return _Attend.run(z, attention, bias, matrix, CODES[activation], draw_key(dropout), float(dropout), float(slope))


def attend_reference(
    matrix: Sparse,
    z: Tensor,
    attention: Tensor,
    bias: Tensor | None = None,
    activation: Activation = "none",
    dropout: float = 0.0,
    slope: float = 0.2,
    edge_scores: Tensor | None = None,
) -> Tensor:
    """`edge_scores` [entries, heads] are added inside the LeakyReLU. The kernels have no such term."""
    if edge_scores is not None and z.is_cuda:
        gpu.decline("Plain PyTorch computes attention that reads edge features.")
    _, target, source = matrix.pattern.tensors(z.device)
    z = z.unflatten(1, attention.shape[1:])
    as_source, as_target = (z[None] * attention[:, None]).sum(-1)
    scores = as_source.index_select(0, source) + as_target.index_select(0, target)
    logits = functional.leaky_relu(scores if edge_scores is None else scores + edge_scores, slope)
    index = target[:, None].expand_as(logits)
    top = torch.zeros_like(as_target).scatter_reduce(0, index, logits.detach(), "amax", include_self=False)
    shares = (logits - top.index_select(0, target)).exp() * matrix.values[:, None].to(z.dtype)
    totals = torch.zeros_like(top).index_add(0, target, shares).clamp_min(_TINY)
    alpha = activate_reference(shares / totals.index_select(0, target), dropout=dropout)
    out = torch.zeros_like(z).index_add(0, target, alpha[..., None] * z.index_select(0, source))
    return activate_reference(out.flatten(1), bias, activation)


@cache
def _head_of_group(heads: int, channels: int) -> np.ndarray:
    return np.repeat(np.arange(heads, dtype=np.float32), channels // GROUP)[None]


class _Attend(Operation):
    @staticmethod
    def forward(
        ctx: Any,
        z: Tensor,
        attention: Tensor,
        bias: Tensor | None,
        matrix: Sparse,
        code: int,
        key: int,
        rate: float,
        slope: float,
    ) -> Tensor:
        (rows, width), (_, heads, channels), pattern = z.shape, attention.shape, matrix.pattern
        out, scores, zs = empty(rows, width), empty(4, rows, width // GROUP), array(z)
        shared = array(matrix.values), _head_of_group(heads, channels), heads, key, rate, slope
        _score(rows, rows * width, zs, array(attention).reshape(2, width), heads, scores.numpy())
        arrays = zs, scores.numpy(), bias_row(bias), code, out.numpy()
        _attend(rows, len(pattern.indices) * width, pattern.indptr, pattern.indices, *shared, *arrays)
        ctx.save_for_backward(z, attention, scores, out if code else None)
        ctx.settings = pattern, shared, code, bias is not None
        return out

    @staticmethod
    def gradients(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (z, attention, scores, out), (pattern, shared, code, has_bias) = ctx.saved_tensors, ctx.settings
        grad, grad_bias = activation_backward(grad, out, code, has_bias)
        (rows, width), (transposed, order) = z.shape, pattern.transposed
        parts, work = parts_for(rows), len(order) * width
        grad_z, sums = empty(rows, width), empty(parts, 2, width)
        arrays = array(z), scores.numpy(), array(grad), scratch(3, rows, width // GROUP)
        _targets_backward(rows, work, pattern.indptr, pattern.indices, *shared, *arrays)
        results = array(attention).reshape(2, width), grad_z.numpy(), sums.numpy()
        _sources_backward(parts, work, transposed.indptr, transposed.indices, order, *shared, *arrays, *results)
        return grad_z, sums.sum(0).view_as(attention), grad_bias, None, None, None, None, None


@inline
def _share_within_heads(values: np.ndarray, row: int, heads: int) -> None:
    """Give each group the sum over its head's groups."""
    groups = values.shape[1]
    if groups > heads:
        size = groups // heads
        for head in range(heads):
            first, head_sum = np.uint64(head * size), np.float32(0)
            for group in range(first, first + np.uint64(size)):
                head_sum += values[row, group]
            for group in range(first, first + np.uint64(size)):
                values[row, group] = head_sum


@Kernel
def _score(start: int, stop: int, z: np.ndarray, attention: np.ndarray, heads: int, scores: np.ndarray) -> None:
    as_source, as_target = scores[0], scores[1]
    for row in range(start, stop):
        for column in range(0, z.shape[1], STRIP):
            strip = load(z, row, column, STRIP)
            store(as_source, row, column // GROUP, fold(strip * load(attention, 0, column, STRIP)))
            store(as_target, row, column // GROUP, fold(strip * load(attention, 1, column, STRIP)))
    for row in range(start, stop):
        _share_within_heads(as_source, row, heads)
        _share_within_heads(as_target, row, heads)


@Kernel
def _attend(
    start: int,
    stop: int,
    indptr: np.ndarray,
    indices: np.ndarray,
    weights: np.ndarray,
    head_of_group: np.ndarray,
    heads: int,
    key: int,
    rate: float,
    slope: float,
    z: np.ndarray,
    scores: np.ndarray,
    bias: np.ndarray,
    code: int,
    out: np.ndarray,
) -> None:
    as_source, as_target, tops, inverses = scores[0], scores[1], scores[2], scores[3]
    for column in range(0, z.shape[1], STRIP):
        group = column // GROUP
        head, shift = load(head_of_group, 0, group, GROUP), load(bias, 0, column, STRIP)
        for row in range(start, stop):
            edges = range(np.uint64(indptr[row]), np.uint64(indptr[row + 1]))
            own, top = load(as_target, row, group, GROUP), full(-np.inf, GROUP)
            for edge in edges:
                logit = load(as_source, indices[edge], group, GROUP) + own
                top = maximum(top, if_positive(logit, logit, logit * slope))
            denominator, row_sum = full(0, GROUP), full(0, STRIP)
            for edge in edges:
                prefetch(z, upcoming_node(indices, edge), column, STRIP)
                logit = load(as_source, indices[edge], group, GROUP) + own
                share = exp(if_positive(logit, logit, logit * slope) - top) * weights[edge]
                denominator += share
                if rate:
                    share *= dropout_factor(key, rate, np.int64(edge) * heads, head)
                row_sum += spread(share) * load(z, indices[edge], column, STRIP)
            inverse = 1.0 / maximum(denominator, _TINY)
            store(tops, row, group, top)
            store(inverses, row, group, inverse)
            store(out, row, column, activated(row_sum * spread(inverse) + shift, code))


@Kernel
def _targets_backward(
    start: int,
    stop: int,
    indptr: np.ndarray,
    indices: np.ndarray,
    weights: np.ndarray,
    head_of_group: np.ndarray,
    heads: int,
    key: int,
    rate: float,
    slope: float,
    z: np.ndarray,
    scores: np.ndarray,
    grad: np.ndarray,
    grad_scores: np.ndarray,
) -> None:
    """With dα the gradient of α, find each row's mean M = Σ α dα, and the gradient Σ α (dα − M) slope of its score."""
    as_source, as_target, tops, inverses = scores[0], scores[1], scores[2], scores[3]
    grad_as_target, means = grad_scores[1], grad_scores[2]
    for column in range(0, z.shape[1], STRIP):
        group = column // GROUP
        head = load(head_of_group, 0, group, GROUP)
        for row in range(start, stop):
            own, top = load(as_target, row, group, GROUP), load(tops, row, group, GROUP)
            incoming, inverse = load(grad, row, column, STRIP), load(inverses, row, group, GROUP)
            mean = sloped_mean = sloped = full(0, GROUP)
            for edge in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
                prefetch(z, upcoming_node(indices, edge), column, STRIP)
                prefetch(as_source, upcoming_node(indices, edge), group, GROUP)
                logit = load(as_source, indices[edge], group, GROUP) + own
                leak = if_positive(logit, 1.0, slope)
                alpha = exp(if_positive(logit, logit, logit * slope) - top) * (weights[edge] * inverse)
                grad_alpha = fold(incoming * load(z, indices[edge], column, STRIP))
                if rate:
                    grad_alpha *= dropout_factor(key, rate, np.int64(edge) * heads, head)
                mean += alpha * grad_alpha
                sloped_mean += alpha * leak * grad_alpha
                sloped += alpha * leak
            store(means, row, group, mean)
            store(grad_as_target, row, group, sloped_mean - mean * sloped)


@Kernel
def _sources_backward(
    first_part: int,
    last_part: int,
    indptr: np.ndarray,
    indices: np.ndarray,
    order: np.ndarray,
    weights: np.ndarray,
    head_of_group: np.ndarray,
    heads: int,
    key: int,
    rate: float,
    slope: float,
    z: np.ndarray,
    scores: np.ndarray,
    grad: np.ndarray,
    grad_scores: np.ndarray,
    attention: np.ndarray,
    grad_z: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Walk the transpose, so that each node gathers its own gradient and no two threads write to one row."""
    as_source, as_target, tops, inverses = scores[0], scores[1], scores[2], scores[3]
    grad_as_source, grad_as_target, means = grad_scores[0], grad_scores[1], grad_scores[2]
    for part in range(first_part, last_part):
        start, stop = len(z) * part // len(sums), len(z) * (part + 1) // len(sums)
        for column in range(0, z.shape[1], STRIP):
            group = column // GROUP
            head = load(head_of_group, 0, group, GROUP)
            for row in range(start, stop):
                own, message = load(as_source, row, group, GROUP), load(z, row, column, STRIP)
                grad_own, grad_message = full(0, GROUP), full(0, STRIP)
                for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
                    upcoming = upcoming_node(indices, entry)
                    prefetch(grad, upcoming, column, STRIP)
                    prefetch(as_target, upcoming, group, GROUP)
                    prefetch(tops, upcoming, group, GROUP)
                    prefetch(inverses, upcoming, group, GROUP)
                    prefetch(means, upcoming, group, GROUP)
                    target, edge = indices[entry], np.uint32(order[entry])
                    logit, incoming = load(as_target, target, group, GROUP) + own, load(grad, target, column, STRIP)
                    alpha = exp(if_positive(logit, logit, logit * slope) - load(tops, target, group, GROUP))
                    alpha *= weights[edge] * load(inverses, target, group, GROUP)
                    kept = alpha * dropout_factor(key, rate, edge * heads, head) if rate else alpha
                    grad_logit = kept * fold(incoming * message) - alpha * load(means, target, group, GROUP)
                    grad_own += if_positive(logit, grad_logit, grad_logit * slope)
                    grad_message += spread(kept) * incoming
                store(grad_as_source, row, group, grad_own)
                store(grad_z, row, column, grad_message)
        _score_backward(start, stop, z, attention, heads, grad_as_source, grad_z, sums[part], np.int64(0))
        _score_backward(start, stop, z, attention, heads, grad_as_target, grad_z, sums[part], np.int64(1))


@inline
def _score_backward(
    start: int,
    stop: int,
    z: np.ndarray,
    attention: np.ndarray,
    heads: int,
    grad_score: np.ndarray,
    grad_z: np.ndarray,
    grad_attention: np.ndarray,
    side: int,
) -> None:
    for row in range(start, stop):
        _share_within_heads(grad_score, row, heads)
    for column in range(0, z.shape[1], STRIP):
        vector, grad_vector = load(attention, side, column, STRIP), full(0, STRIP)
        for row in range(start, stop):
            factor = spread(load(grad_score, row, column // GROUP, GROUP))
            store(grad_z, row, column, load(grad_z, row, column, STRIP) + factor * vector)
            grad_vector += factor * load(z, row, column, STRIP)
        store(grad_attention, side, column, grad_vector)
