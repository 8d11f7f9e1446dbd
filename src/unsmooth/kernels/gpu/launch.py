"""Starting a Triton kernel, and the shapes and indices that the kernels share.

Switches such as the activation are ordinary arguments, and sizes that change from batch to batch are listed under
`do_not_specialize`. So a kernel is compiled again only for a new width, and the check at first use covers its branches.
"""

from typing import Any

import torch
from torch import Tensor

from unsmooth.csr import Pattern

STRIP = 128  # The columns that one warp takes.
_WARP_TILE = 512  # The elements that one warp gathers at a time. With twice as many, attention runs out of registers.


def launch(kernel: Any, grid: tuple[int, ...], *args: Any, **constants: int) -> None:
    """Triton starts a kernel on the current device, wherever its tensors are."""
    if all(grid):
        with torch.cuda.device_of(args[0]):
            kernel[grid](*args, **constants)


def blocks(size: int, block: int) -> int:
    return -(-size // block)


def padded(size: int) -> int:
    """The next power of two, which every side of a tile must be."""
    return 1 << max(size - 1, 0).bit_length()


def gathering(columns: int) -> dict[str, int]:
    """How many edges a program takes at a time, and with how many warps, if it gathers so many columns of each."""
    warps = min(max(columns // STRIP, 1), 8)
    return {"EDGES": min(max(warps * _WARP_TILE // columns, 1), 32), "num_warps": warps}


def transposed(pattern: Pattern, device: torch.device) -> tuple[Tensor, Tensor, Tensor]:
    """The transpose's `indptr` and columns, and the position in `pattern` of each entry, sorted on the device."""

    def make() -> tuple[Tensor, Tensor, Tensor]:
        _, rows, columns = pattern.tensors(device)
        in_order, order = columns.sort(stable=True)
        return torch.searchsorted(in_order, torch.arange(pattern.shape[1] + 1, device=device)), rows[order], order

    return pattern.cached(("transposed", device), make)
