"""Process-wide tuning, for the command and its workers. A library import must never do this."""

import ctypes
import platform

import torch

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # From malloc.h.


def tune(threads: int | None = None) -> None:
    """Call this before any work, since threads inherit the flush flag when they start."""
    torch.set_flush_denormal(True)  # Vanishing signals are our subject, and denormals slow some processors badly.
    if threads is not None:
        torch.set_num_threads(threads)
    if platform.libc_ver()[0] == "glibc":
        # Every epoch frees and allocates the same states. Handing them back to the system costs a fault per page.
        libc = ctypes.CDLL(None)
        libc.mallopt(_TRIM_THRESHOLD, 2**30)
        libc.mallopt(_MMAP_THRESHOLD, 2**25)
