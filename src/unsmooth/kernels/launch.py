"""Compiling, caching and threading of kernels, and the choice between a kernel and its twin."""

import ctypes
import hashlib
import math
import os
import sys
import tempfile
import threading
import types
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numba
import numpy as np
import platformdirs
import torch
from llvmlite import binding
from torch import Tensor

CPU = torch.device("cpu")
BLOCK = 48  # The rows that a kernel takes through all its steps while they are in the first cache.
NOTHING = np.zeros((0, 0), np.float32)  # It stands for a matrix that a kernel can do without.
_WORK_FOR_THREADS = 2**15  # Elements. Below it, waking the threads costs more than they save.
_pool = threading.local()  # Numba's thread count belongs to the calling thread, and is slow to set.
_reference = ContextVar("reference", default=False)


@contextmanager
def reference(on: bool = True) -> Iterator[None]:
    """Run the PyTorch twins, also where the fused kernels could."""
    token = _reference.set(on)
    try:
        yield
    finally:
        _reference.reset(token)


def fused(*tensors: Tensor | None) -> bool:
    """Whether the kernels support these tensors. Other devices, other dtypes and `torch.compile` get the twins."""
    if torch.compiler.is_compiling() or _reference.get():
        return False
    for tensor in tensors:  # noqa: SIM110 (a generator doubles the cost of this, the most frequent call)
        if tensor is not None and not (tensor.is_cpu and tensor.dtype is torch.float32):
            return False
    return True


class _NoContext:
    needs_input_grad = (False,) * 8

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        pass


class Operation(torch.autograd.Function):
    """An autograd function of kernels. A deep stack makes thousands of calls an epoch, so inference skips autograd."""

    @classmethod
    def run(cls, *args: Any) -> Tensor:
        return cls.apply(*args) if torch.is_grad_enabled() else cls.forward(_NoContext(), *args)

    @staticmethod
    def gradients(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        raise NotImplementedError

    @classmethod
    def backward(cls, ctx: Any, *grads: Tensor) -> Any:
        if torch.is_grad_enabled():  # `once_differentiable` is not enough: `autograd.grad` steps around its error.
            raise RuntimeError(
                "unsmooth's fused kernels have no second derivative. For create_graph=True, use float64."
            )
        return cls.gradients(ctx, *grads)


def array(tensor: Tensor) -> np.ndarray:
    """A contiguous view or copy, for use inside an `Operation`. An incoming gradient may have stride 0."""
    return tensor.contiguous().numpy()


def empty(*shape: int) -> Tensor:
    return torch.from_numpy(scratch(*shape))


def scratch(*shape: int) -> np.ndarray:
    """Memory for a kernel to fill, starting on a cache line.

    It is NumPy's, because glibc cannot fit one of PyTorch's aligned blocks into the hole that an equal one left, and a
    deep stack's heap then grows to many times its live states.
    """
    block = np.empty(math.prod(shape) + 16, np.float32)
    return np.ndarray(shape, np.float32, block, -ctypes.addressof(ctypes.c_char.from_buffer(block.data)) % 64)


def aligned(values: np.ndarray) -> np.ndarray:
    copy = scratch(*values.shape)
    copy[...] = values
    return copy


def parts_for(rows: int) -> int:
    """The number of partial sums in a reduction over rows. It ignores the thread count, so results do too."""
    return min(64, 1 << (max(rows // 128, 1).bit_length() - 1))


def inline(function: Callable[..., Any]) -> Any:
    """Compile a small piece of a kernel. It cannot allocate, so it needs no reference counting."""
    return numba.njit(function, forceinline=True, no_cpython_wrapper=True, error_model="numpy", _nrt=False)


@numba.njit(no_cpython_wrapper=True)
def block_of(width: int) -> np.ndarray:
    """A kernel's own buffer for a block of rows, starting on a cache line."""
    memory = np.empty(BLOCK * width + 16, np.float32)
    start = -np.int64(memory.ctypes.data) % 64 // 4
    return memory[start : start + BLOCK * width].reshape(BLOCK, width)


class Kernel:
    """A function `(start, stop, *args)` over a range, compiled on first use and run on PyTorch's threads."""

    def __init__(self, function: Callable[..., None]) -> None:
        self._function = function

    def __call__(self, count: int, work: int, *args: Any) -> None:
        """Cover `range(count)`. `work` is roughly how many elements that touches."""
        threads = min(torch.get_num_threads(), numba.config.NUMBA_NUM_THREADS)
        if threads > 1 and count > 1 and work >= _WORK_FOR_THREADS and _shares_threads_with_torch():
            if getattr(_pool, "threads", None) != threads:
                numba.set_num_threads(threads)
                _pool.threads = threads
            self._threaded(threads, count, *args)
        else:
            self._serial(0, count, *args)

    @cached_property
    def _serial(self) -> Any:
        return _compile(self._function)

    @cached_property
    def _threaded(self) -> Any:
        # Numba cannot cache a closure, so each kernel gets its own copy of the launcher, with the body as a global.
        launcher = types.FunctionType(_over_threads.__code__, {**globals(), "_body": self._serial})
        launcher.__qualname__ = f"{self._function.__name__}_threaded"
        return _compile(launcher, parallel=True)


_body: Any


def _over_threads(threads: int, count: int, *args: Any) -> None:
    for thread in numba.prange(threads):
        index = np.int64(thread)
        _body(count * index // threads, count * (index + 1) // threads, *args)  # noqa: F821


@cache
def _shares_threads_with_torch() -> bool:
    """True only on Linux. Numba's fallback pool is slower than one thread, and on macOS two OpenMPs can crash."""
    if sys.platform != "linux":
        return False
    threads = torch.get_num_threads()
    numba.get_num_threads()  # This starts Numba's pool, which resets PyTorch's count.
    torch.set_num_threads(threads)
    return numba.threading_layer() in ("omp", "tbb")


def _compile(function: Callable[..., None], parallel: bool = False) -> Any:
    folder = _cache_folder()
    if not (folder and any(folder.glob(f"*/*.{function.__qualname__}-*.nbi"))):
        _announce(folder)
    default, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
    try:
        return numba.njit(function, cache=bool(folder), parallel=parallel, nogil=True, error_model="numpy")
    finally:
        numba.config.CACHE_DIR = default


@cache
def _announce(folder: Path | None) -> None:
    kept = "This happens once." if folder else "Set UNSMOOTH_CACHE to a writable folder to keep the compiled kernels."
    print(f"Compiling kernels for this processor, which takes some seconds. {kept}", file=sys.stderr)


@cache
def _cache_folder() -> Path | None:
    """The folder's name hashes all kernel sources, because Numba misses a change to a callee in another file.

    It also hashes the processor, because machines of different kinds may share one home folder.
    """
    sources = b"".join(file.read_bytes() for file in sorted(Path(__file__).parent.glob("*.py")))
    processor = binding.get_host_cpu_name() + binding.get_host_cpu_features().flatten()
    root = Path(os.environ.get("UNSMOOTH_CACHE") or platformdirs.user_cache_path("unsmooth"))
    folder = root / "kernels" / hashlib.sha256(sources + (__file__ + processor).encode()).hexdigest()[:16]
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
        return folder
    return None
