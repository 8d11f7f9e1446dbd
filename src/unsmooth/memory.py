"""How much memory is free for this process."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import psutil

from unsmooth.errors import InputError

if TYPE_CHECKING:
    import torch

HARMLESS_BYTES = 32 * 2**20
_UNITS = {"": 1, "k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12}


def available(device: "torch.device | None" = None) -> int:
    """Bytes free on the device, within the container's limit and `UNSMOOTH_MEMORY`."""
    if device is not None and device.type == "cuda":
        from torch import cuda

        return cuda.mem_get_info(device)[0] + cuda.memory_reserved(device) - cuda.memory_allocated(device)
    limits = [psutil.virtual_memory().available]
    with suppress(OSError, ValueError, KeyError):
        group = Path("/sys/fs/cgroup")
        used = dict(line.split() for line in (group / "memory.stat").read_text().splitlines())["anon"]
        limits.append(int((group / "memory.max").read_text()) - int(used))
    if stated := os.environ.get("UNSMOOTH_MEMORY"):
        if not (match := re.fullmatch(r"(\d+(?:\.\d*)?) *([kmgt]?)i?b?", stated.strip().lower())):
            raise InputError(f"UNSMOOTH_MEMORY is {stated!r}. Write a size, such as 8GB.")
        limits.append(int(float(match[1]) * _UNITS[match[2]]))
    return min(limits)


def check_memory(needed: int, what: str, remedy: str = "Use a part of it, or a machine with more memory.") -> None:
    """Refuse to read data that needs more bytes than are free."""
    if needed > HARMLESS_BYTES and needed > (free := available()):
        raise InputError(
            f"{what} needs about {needed / 1e9:,.1f} GB of memory and {free / 1e9:,.1f} GB is free. {remedy}"
        )


def size(count: float) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / 1e6:.0f} MB"
