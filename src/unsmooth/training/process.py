"""The process and the device that training runs on."""

import ctypes
import platform
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from unsmooth.errors import InputError
from unsmooth.kernels import gpu
from unsmooth.machine import cpu_count

CPU = torch.device("cpu")
_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # From malloc.h.


def tune(threads: int | None = None) -> None:
    """Tune the whole process, as the command and its workers may and a library import must not.

    Call this before any work, since threads inherit the flush flag when they start.
    """
    torch.set_flush_denormal(True)  # Vanishing signals are our subject, and denormals slow some processors badly.
    torch.set_num_threads(threads or min(torch.get_num_threads(), cpu_count()))
    if platform.libc_ver()[0] == "glibc":
        # Every epoch frees and allocates the same states. Handing them back to the system costs a fault per page.
        libc = ctypes.CDLL(None)
        libc.mallopt(_TRIM_THRESHOLD, 2**30)
        libc.mallopt(_MMAP_THRESHOLD, 2**25)


def parse_device(name: str | torch.device) -> torch.device:
    try:
        device = torch.device(name)
        torch.empty(1, device=device).cpu()
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:
        cause = textwrap.shorten(str(error), 120)
        raise InputError(f"The device {str(name)!r} cannot be used ({cause}). Use --device cpu.") from error
    gpu.note_device(device)
    return device


@contextmanager
def within_cpu_quota() -> Iterator[None]:
    """PyTorch counts the host's cores, and threads beyond a container's quota only wait for each other."""
    threads = torch.get_num_threads()
    torch.set_num_threads(min(threads, cpu_count()))
    try:
        yield
    finally:
        torch.set_num_threads(threads)


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed PyTorch and turn gradients on, and give the caller's state back afterwards."""
    with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
        torch.default_generator.manual_seed(int(seed))
        if device.type == "cuda":
            with torch.cuda.device(device):
                torch.cuda.manual_seed(int(seed))
        with torch.enable_grad():
            yield
