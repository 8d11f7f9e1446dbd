"""Max pooling over each graph's nodes."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from unsmooth.csr import Pattern
from unsmooth.kernels.aggregate import check_rows
from unsmooth.kernels.launch import Kernel, Operation, array, empty, fused
from unsmooth.kernels.simd import STRIP, full, if_positive, load, maximum, store


def segment_max(members: Pattern, x: Tensor) -> Tensor:
    """The maximum over each of the consecutive, non-empty segments of x's rows. Ties share the gradient equally."""
    check_rows(x, members.indptr[-1])
    return _SegmentMax.run(members.indptr, x) if fused(x) else segment_max_reference(members, x)


def segment_max_reference(members: Pattern, x: Tensor) -> Tensor:
    segment = members.tensors(x.device)[1][:, None].expand_as(x)
    return x.new_full((members.shape[0], x.shape[1]), -torch.inf).scatter_reduce(0, segment, x, "amax")


class _SegmentMax(Operation):
    @staticmethod
    def forward(ctx: Any, ptr: np.ndarray, x: Tensor) -> Tensor:
        out = empty(len(ptr) - 1, x.shape[1])
        _segment_max(len(ptr) - 1, x.numel(), ptr, array(x), out.numpy())
        ctx.save_for_backward(x, out)
        ctx.ptr = ptr
        return out

    @staticmethod
    def gradients(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, out = ctx.saved_tensors
        grad_x = empty(*x.shape)
        _segment_max_backward(len(ctx.ptr) - 1, x.numel(), ctx.ptr, array(x), array(out), array(grad), grad_x.numpy())
        return None, grad_x


@Kernel
def _segment_max(start: int, stop: int, ptr: np.ndarray, x: np.ndarray, out: np.ndarray) -> None:
    for segment in range(start, stop):
        for column in range(0, x.shape[1], STRIP):
            top, nan_seen = full(-np.inf, STRIP), full(0, STRIP)
            for row in range(ptr[segment], ptr[segment + 1]):
                value = load(x, row, column, STRIP)
                top, nan_seen = maximum(top, value), nan_seen + value * 0.0  # `maximum` alone would hide NaN.
            store(out, segment, column, top + nan_seen)


@Kernel
def _segment_max_backward(
    start: int, stop: int, ptr: np.ndarray, x: np.ndarray, out: np.ndarray, grad: np.ndarray, grad_x: np.ndarray
) -> None:
    for segment in range(start, stop):
        for column in range(0, x.shape[1], STRIP):
            top, ties = load(out, segment, column, STRIP), full(0, STRIP)
            for row in range(ptr[segment], ptr[segment + 1]):
                ties += if_positive(top - load(x, row, column, STRIP), 0.0, 1.0)
            share = load(grad, segment, column, STRIP) / ties
            for row in range(ptr[segment], ptr[segment + 1]):
                store(grad_x, row, column, if_positive(top - load(x, row, column, STRIP), 0.0, share))
