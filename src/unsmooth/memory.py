"""How much memory is free for a run, in main memory or on a GPU."""

import os
import re
import subprocess
import sys
from functools import cache
from typing import TYPE_CHECKING

from unsmooth.errors import InputError
from unsmooth.machine import free_memory

if TYPE_CHECKING:
    import torch

HARMLESS_BYTES = 32 * 2**20
_UNITS = {"": 1, "k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12}
_PRINT_FREE_GPU_MEMORY = "import sys, torch; print(torch.cuda.mem_get_info(sys.argv[1])[0])"


def available(device: "torch.device | None" = None) -> int:
    """Bytes free on the device. Main memory is also capped by `UNSMOOTH_MEMORY`."""
    if device is not None and device.type == "cuda":
        from torch import cuda

        if not cuda.is_initialized():
            return _free_on_unopened_gpu(f"cuda:{device.index or 0}")
        return cuda.mem_get_info(device)[0] + cuda.memory_reserved(device) - cuda.memory_allocated(device)
    if not (stated := os.environ.get("UNSMOOTH_MEMORY")):
        return free_memory()
    if not (match := re.fullmatch(r"(\d+(?:\.\d*)?) *([kmgt]?)i?b?", stated.strip().lower())):
        raise InputError(f"UNSMOOTH_MEMORY is {stated!r}. Write a size, such as 8GB.")
    return min(free_memory(), int(float(match[1]) * _UNITS[match[2]]))


def check_memory(needed: int, what: str, remedy: str = "Use a part of it, or a machine with more memory.") -> None:
    """Refuse to read data that needs more bytes than are free."""
    if needed > HARMLESS_BYTES and needed > (free := available()):
        raise InputError(
            f"{what} needs about {needed / 1e9:,.1f} GB of memory and {free / 1e9:,.1f} GB is free. {remedy}"
        )


def size(count: float) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / 1e6:.0f} MB"


@cache
def _free_on_unopened_gpu(device: str) -> int:
    """Asking opens a CUDA context, which takes memory and may lock workers out of the GPU. So a child process asks."""
    child = subprocess.run([sys.executable, "-P", "-c", _PRINT_FREE_GPU_MEMORY, device], capture_output=True, text=True)
    if child.returncode:
        cause = child.stderr.strip().rpartition("\n")[2]
        raise InputError(f"The device {device!r} cannot be used ({cause}). Use --device cpu.")
    return int(child.stdout.split()[-1])
