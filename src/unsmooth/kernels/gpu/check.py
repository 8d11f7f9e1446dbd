"""The check of every kernel, forward and backward, that runs before a device may use them."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from unsmooth.csr import Pattern, Sparse
from unsmooth.kernels.aggregate import aggregate_reference, edge_dot_reference
from unsmooth.kernels.attention import attend_reference
from unsmooth.kernels.contrast import negative_sum_reference
from unsmooth.kernels.gpu import operations

_TOLERANCE = 1e-4  # Relative to the largest value.
_TF32_TOLERANCE = 5e-3  # TGCL's products are PyTorch's own, which the user may have set to a lower precision.


class Disagreement(Exception):
    """A kernel's result is not its twin's."""


def against_twins(device: torch.device) -> None:
    """Raise an error unless the kernels on the device agree with the twins on the CPU, in float64.

    A new thread is free of the caller's `no_grad`, autocast and `checkpoint`. The random generator is given back.
    """
    with torch.random.fork_rng(devices=[]), ThreadPoolExecutor(1) as thread:
        thread.submit(_compare, device).result()


def _compare(device: torch.device) -> None:
    for name, twin, call, arrays in cases():
        ours = with_gradients(partial(call, getattr(operations, name)), arrays, device, torch.float32)
        twins = with_gradients(partial(call, twin), arrays, torch.device("cpu"), torch.float64)
        for number, (got, wanted) in enumerate(zip(ours, twins, strict=True)):
            error = float((got.cpu() - wanted).abs().max() / wanted.abs().max())
            if not error < (_TF32_TOLERANCE if name == "negative_sum" else _TOLERANCE):
                raise Disagreement(f"{'a gradient' if number else 'the result'} of {name} is off by {error:.2g}.")


def cases() -> Iterator[tuple[str, Any, Callable[..., Tensor], list[np.ndarray]]]:
    """Each operation's name, its twin, a function that calls either of them, and that function's inputs."""
    random, nodes, heads, channels = np.random.default_rng(0), 6, 3, 16
    # Node 0 has more edges than a program gathers at a time, in both directions, and the last node has none.
    rows, columns = random.integers(nodes - 1, size=(2, 60)) * (random.random((2, 60)) < 0.3)
    pattern, weights = Pattern.of(rows, columns, (nodes, nodes))[0], random.uniform(0.5, 1, 60)
    x, bias = random.normal(size=(nodes, heads * channels)), random.normal(size=heads * channels)

    def aggregate(operation: Any, values: Tensor, x: Tensor, bias: Tensor) -> Tensor:
        return operation(Sparse(pattern, values), x, bias, "relu")

    def attend(operation: Any, z: Tensor, attention: Tensor, bias: Tensor) -> Tensor:
        return operation(Sparse(pattern, torch.from_numpy(weights).to(z)), z, attention, bias, "elu", 0.25)

    yield "aggregate", aggregate_reference, aggregate, [weights, x, bias]
    yield "edge_dot", edge_dot_reference, lambda operation, a, b: operation(pattern, a, b), [x, np.cos(x)]
    yield "attend", attend_reference, attend, [x, random.normal(size=(2, heads, channels)) / 4, bias]
    ptr = np.array([0, 70, 75])  # The first graph is larger than a tile.
    upper = np.triu(random.random((75, 75)) < 0.1, 1) & ((np.arange(75) < 70)[:, None] == (np.arange(75) < 70))
    rows, columns = np.nonzero(upper | upper.T)
    neighbours, u = Pattern.of(rows, columns, (75, 75))[0], random.normal(size=(75, 5)) / 3

    def negative_sum(operation: Any, u: Tensor) -> Tensor:
        return torch.stack([operation(neighbours, ptr, u, 0.5, True, some) for some in (None, np.arange(0, 75, 3))])

    yield "negative_sum", negative_sum_reference, negative_sum, [u]


def with_gradients(
    function: Callable[..., Tensor], arrays: list[np.ndarray], device: torch.device, dtype: torch.dtype
) -> list[Tensor]:
    """The result, and its gradient with respect to each input along one fixed direction."""
    leaves = [torch.tensor(array, dtype=dtype, device=device, requires_grad=True) for array in arrays]
    torch.default_generator.manual_seed(0)
    out = function(*leaves)
    direction = torch.arange(out.numel(), dtype=dtype, device=device).cos().view(out.shape)
    return [out.detach(), *torch.autograd.grad(out, leaves, direction)]
