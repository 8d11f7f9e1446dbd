"""Graph attention with an online softmax: one kernel forward, and two backward. `kernels.attention` has the formula.

A program takes some heads of one node, and gathers a tile [edges, heads, channels] at a time. Nothing is stored per
edge. Each head of a node keeps three numbers: its score as a target, its largest logit, and one over its denominator.
"""

from typing import Any

import triton
import triton.language as tl
from torch import Tensor

from unsmooth.csr import Sparse
from unsmooth.kernels.activation import CODES, Activation, activate_reference
from unsmooth.kernels.gpu.activation import activated, activation_backward, draw_dropout, dropout_factor
from unsmooth.kernels.gpu.launch import STRIP, blocks, gathering, launch, padded, transposed
from unsmooth.kernels.launch import Operation

_LOWEST = tl.constexpr(-1e38)  # With −∞ as the first maximum, the first rescaling could be exp(∞ − ∞).
_TINY = tl.constexpr(1e-30)  # The lower bound of the denominator, for a row without edges.


def attend(
    matrix: Sparse,
    z: Tensor,
    attention: Tensor,
    bias: Tensor | None = None,
    activation: Activation = "none",
    dropout: float = 0.0,
    slope: float = 0.2,
) -> Tensor:
    if activation not in CODES:
        return activate_reference(attend(matrix, z, attention, bias, dropout=dropout, slope=slope), None, activation)
    bias = None if bias is None else bias.expand(z.shape[1]).contiguous()
    scalars = float(slope), *draw_dropout(dropout)
    return _Attend.run(z.contiguous(), attention.contiguous(), bias, matrix, CODES[activation], scalars)


class _Attend(Operation):
    @staticmethod
    def forward(
        ctx: Any, z: Tensor, attention: Tensor, bias: Tensor | None, matrix: Sparse, code: int, scalars: tuple[Any, ...]
    ) -> Tensor:
        indptr, _, indices = matrix.pattern.tensors(z.device)
        out, kept, weights = (
            z.new_empty(z.shape),
            z.new_empty(len(z), attention.shape[1], 3),
            matrix.values.contiguous(),
        )
        ending = z if bias is None else bias, int(bias is not None), code, out
        _over_nodes(_attend, z, attention, indptr, indices, weights, kept, *ending, *scalars)
        ctx.save_for_backward(z, attention, weights, kept, out if code else None)
        ctx.settings = matrix.pattern, code, scalars
        return out

    @staticmethod
    def gradients(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (z, attention, weights, kept, out), (pattern, code, scalars) = ctx.saved_tensors, ctx.settings
        indptr, _, indices = pattern.tensors(z.device)
        grad, grad_z = activation_backward(grad, out, code), z.new_empty(z.shape)
        found = z.new_empty(kept.shape)  # The gradients of the scores as a source and as a target, and the mean M.
        shared = weights, kept, grad, found
        _over_nodes(_targets_backward, z, attention, indptr, indices, *shared, *scalars)
        _over_nodes(_sources_backward, z, attention, *transposed(pattern, z.device), *shared, grad_z, *scalars)
        grad_attention = (found[..., :2].permute(2, 0, 1)[..., None] * z.unflatten(1, attention.shape[1:])).sum(1)
        return grad_z, grad_attention, grad.sum(0) if ctx.needs_input_grad[2] else None, None, None, None


def _over_nodes(kernel: Any, z: Tensor, attention: Tensor, *args: Any) -> None:
    """A program takes as many heads as fill a strip."""
    _, heads, channels = attention.shape
    lanes = padded(channels)
    together = min(padded(heads), max(STRIP // lanes, 1))
    tile = {"HEADS": together, "CHANNELS": lanes, **gathering(together * lanes)}
    launch(kernel, (len(z), blocks(heads, together)), z, attention, *args, heads, channels, **tile)


@triton.jit
def _own_part(heads: tl.tensor, channels: tl.tensor, HEADS: tl.constexpr, CHANNELS: tl.constexpr) -> tuple:
    """This program's node, its heads, their columns [heads, channels], and which of those exist."""
    head, channel = tl.program_id(1) * HEADS + tl.arange(0, HEADS), tl.arange(0, CHANNELS)[None, :]
    inside = (head[:, None] < heads) & (channel < channels)
    return tl.program_id(0).to(tl.int64), head, head[:, None] * channels + channel, inside


@triton.jit
def _gather(
    states: tl.tensor, nodes: tl.tensor, present: tl.tensor, width: tl.tensor, column: tl.tensor, inside: tl.tensor
) -> tl.tensor:
    places = nodes[:, None, None] * width + column[None, :, :]
    return tl.load(states + places, present[:, None, None] & inside[None, :, :], 0.0)


@triton.jit
def _logits(scores: tl.tensor, present: tl.tensor, slope: tl.tensor) -> tl.tensor:
    return tl.where(present[:, None], tl.where(scores > 0, scores, scores * slope), _LOWEST)


@triton.jit(do_not_specialize=["has_bias", "code", "key", "threshold"])
def _attend(
    z: tl.tensor,
    attention: tl.tensor,
    indptr: tl.tensor,
    indices: tl.tensor,
    weights: tl.tensor,
    kept: tl.tensor,
    bias: tl.tensor,
    has_bias: tl.tensor,
    code: tl.tensor,
    out: tl.tensor,
    slope: tl.tensor,
    key: tl.tensor,
    threshold: tl.tensor,
    scale: tl.tensor,
    heads: tl.tensor,
    channels: tl.tensor,
    HEADS: tl.constexpr,
    CHANNELS: tl.constexpr,
    EDGES: tl.constexpr,
) -> None:
    node, head, column, inside = _own_part(heads, channels, HEADS, CHANNELS)
    width, stop = heads * channels, tl.load(indptr + node + 1)
    for_sources = tl.load(attention + column, inside, 0.0)
    own = tl.sum(tl.load(z + node * width + column, inside, 0.0) * tl.load(attention + width + column, inside, 0.0), 1)
    top, denominator = tl.full((HEADS,), _LOWEST, tl.float32), tl.zeros((HEADS,), tl.float32)
    sums = tl.zeros((EDGES, HEADS, CHANNELS), tl.float32)
    for first in range(tl.load(indptr + node), stop, EDGES):
        edge = first + tl.arange(0, EDGES).to(tl.int64)
        present = edge < stop
        messages = _gather(z, tl.load(indices + edge, present, 0), present, width, column, inside)
        logits = _logits(tl.sum(messages * for_sources[None, :, :], 2) + own[None, :], present, slope)
        new_top = tl.maximum(top, tl.max(logits, 0))
        fading = tl.exp(top - new_top)
        shares = tl.exp(logits - new_top[None, :]) * tl.load(weights + edge, present, 0.0)[:, None]
        top, denominator = new_top, denominator * fading + tl.sum(shares, 0)
        shares *= dropout_factor(edge[:, None] * heads + head[None, :], key, threshold, scale)
        sums = sums * fading[None, :, None] + shares[:, :, None] * messages
    inverse = 1 / tl.maximum(denominator, _TINY)
    result = tl.sum(sums, 0) * inverse[:, None]
    if has_bias:
        result += tl.load(bias + column, inside, 0.0)
    tl.store(out + node * width + column, activated(result, code), inside)
    place = (node * heads + head) * 3
    tl.store(kept + place, own, head < heads)
    tl.store(kept + place + 1, top, head < heads)
    tl.store(kept + place + 2, inverse, head < heads)


@triton.jit
def _alpha(logits: tl.tensor, top: tl.tensor, inverse: tl.tensor, weight: tl.tensor) -> tl.tensor:
    """A logit that is summed in another order may round to above the maximum of the forward pass."""
    return tl.exp(tl.minimum(logits - top, 0.0)) * inverse * weight[:, None]


@triton.jit(do_not_specialize=["key", "threshold"])
def _targets_backward(
    z: tl.tensor,
    attention: tl.tensor,
    indptr: tl.tensor,
    indices: tl.tensor,
    weights: tl.tensor,
    kept: tl.tensor,
    grad: tl.tensor,
    found: tl.tensor,
    slope: tl.tensor,
    key: tl.tensor,
    threshold: tl.tensor,
    scale: tl.tensor,
    heads: tl.tensor,
    channels: tl.tensor,
    HEADS: tl.constexpr,
    CHANNELS: tl.constexpr,
    EDGES: tl.constexpr,
) -> None:
    """With dα the gradient of α, find each row's mean M = Σ α dα, and the gradient Σ α (dα − M) slope of its score."""
    node, head, column, inside = _own_part(heads, channels, HEADS, CHANNELS)
    width, stop, place = heads * channels, tl.load(indptr + node + 1), (node * heads + head) * 3
    for_sources, incoming = tl.load(attention + column, inside, 0.0), tl.load(grad + node * width + column, inside, 0.0)
    own, top = tl.load(kept + place, head < heads, 0.0), tl.load(kept + place + 1, head < heads, 0.0)
    inverse = tl.load(kept + place + 2, head < heads, 0.0)
    mean = tl.zeros((EDGES, HEADS), tl.float32)
    sloped_mean, sloped = mean, mean
    for first in range(tl.load(indptr + node), stop, EDGES):
        edge = first + tl.arange(0, EDGES).to(tl.int64)
        present = edge < stop
        messages = _gather(z, tl.load(indices + edge, present, 0), present, width, column, inside)
        scores, weight = (
            tl.sum(messages * for_sources[None, :, :], 2) + own[None, :],
            tl.load(weights + edge, present, 0.0),
        )
        alpha = _alpha(_logits(scores, present, slope), top[None, :], inverse[None, :], weight)
        factor = dropout_factor(edge[:, None] * heads + head[None, :], key, threshold, scale)
        grad_alpha, leak = tl.sum(messages * incoming[None, :, :], 2) * factor, tl.where(scores > 0, 1.0, slope)
        mean += alpha * grad_alpha
        sloped_mean += alpha * leak * grad_alpha
        sloped += alpha * leak
    row_mean = tl.sum(mean, 0)
    tl.store(found + place + 1, tl.sum(sloped_mean, 0) - row_mean * tl.sum(sloped, 0), head < heads)
    tl.store(found + place + 2, row_mean, head < heads)


@triton.jit(do_not_specialize=["key", "threshold"])
def _sources_backward(
    z: tl.tensor,
    attention: tl.tensor,
    indptr: tl.tensor,
    indices: tl.tensor,
    order: tl.tensor,
    weights: tl.tensor,
    kept: tl.tensor,
    grad: tl.tensor,
    found: tl.tensor,
    grad_z: tl.tensor,
    slope: tl.tensor,
    key: tl.tensor,
    threshold: tl.tensor,
    scale: tl.tensor,
    heads: tl.tensor,
    channels: tl.tensor,
    HEADS: tl.constexpr,
    CHANNELS: tl.constexpr,
    EDGES: tl.constexpr,
) -> None:
    """Walk the transpose, so that each node gathers its own gradient and nothing is added atomically."""
    node, head, column, inside = _own_part(heads, channels, HEADS, CHANNELS)
    width, stop, place = heads * channels, tl.load(indptr + node + 1), (node * heads + head) * 3
    for_sources, message = tl.load(attention + column, inside, 0.0), tl.load(z + node * width + column, inside, 0.0)
    own = tl.sum(message * for_sources, 1)
    grad_scores, grad_messages = tl.zeros((EDGES, HEADS), tl.float32), tl.zeros((EDGES, HEADS, CHANNELS), tl.float32)
    for first in range(tl.load(indptr + node), stop, EDGES):
        entry = first + tl.arange(0, EDGES).to(tl.int64)
        present = entry < stop
        target, edge = tl.load(indices + entry, present, 0), tl.load(order + entry, present, 0)
        theirs, exists = (target[:, None] * heads + head[None, :]) * 3, present[:, None] & (head[None, :] < heads)
        scores = tl.load(kept + theirs, exists, 0.0) + own[None, :]
        top, inverse = tl.load(kept + theirs + 1, exists, 0.0), tl.load(kept + theirs + 2, exists, 0.0)
        alpha = _alpha(_logits(scores, present, slope), top, inverse, tl.load(weights + edge, present, 0.0))
        used = alpha * dropout_factor(edge[:, None] * heads + head[None, :], key, threshold, scale)
        incoming, mean = _gather(grad, target, present, width, column, inside), tl.load(found + theirs + 2, exists, 0.0)
        grad_logits = used * tl.sum(incoming * message[None, :, :], 2) - alpha * mean
        grad_scores += tl.where(scores > 0, grad_logits, grad_logits * slope)
        grad_messages += used[:, :, None] * incoming
    as_source, as_target = tl.sum(grad_scores, 0), tl.load(found + place + 1, head < heads, 0.0)
    result = tl.sum(grad_messages, 0) + as_source[:, None] * for_sources
    result += as_target[:, None] * tl.load(attention + width + column, inside, 0.0)
    tl.store(grad_z + node * width + column, result, inside)
    tl.store(found + place, as_source, head < heads)
