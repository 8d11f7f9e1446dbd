"""A single-threaded process that performs one job after another, and its handle in the parent.

It is a plain subprocess on two pipes. `multiprocessing` would run the user's script again in each child, and its pools
neither say which job killed a worker nor end when their parent is killed.
"""

import io
import os
import pickle
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import IO, Any

import cloudpickle
import torch

from unsmooth.data.dataset import Dataset
from unsmooth.errors import InputError
from unsmooth.records import Run
from unsmooth.studies.job import Job
from unsmooth.training.process import tune

ATTEMPTS = 3
_ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "MKL", "OPENBLAS", "NUMBA")}
# Ctrl-C is the parent's to handle. Whatever is printed must stay out of the replies, from the first import on.
_START = f"""
import os, signal, sys
signal.signal(signal.SIGINT, signal.SIG_IGN)
replies = os.fdopen(os.dup(1), "wb")
os.dup2(2, 1)
sys.path[:] = sys.argv[1:]
from {__name__} import serve
serve(sys.stdin.buffer, replies)
"""


class Worker:
    """The process starts with the first job, and again after a death.

    Args:
        hear: Called with each line that the process prints.
    """

    def __init__(self, hear: Callable[[str], None]) -> None:
        self._hear, self._closed, self._guard = hear, False, threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._digests: set[str] = set()

    def perform(self, job: Job, device: torch.device) -> Run:
        """Bad input is raised, and any other error gives a `failed` record. A death gets further attempts."""
        status = None
        for _ in range(ATTEMPTS):
            if (process := self._running()) is None:
                return job.failed("The sweep was stopped.", device)
            try:
                return self._ask(process, job, device)
            except (EOFError, OSError, pickle.UnpicklingError):
                status = _end(process)
        return job.failed(f"Its worker died {ATTEMPTS} times, last with status {status}. Memory may be short.", device)

    def close(self) -> None:
        """Any thread may call this, also during a job."""
        with self._guard:
            self._closed = True
            if self._process:
                _end(self._process)

    def _running(self) -> subprocess.Popen[bytes] | None:
        with self._guard:
            if self._closed:
                return None
            if self._process is None or self._process.poll() is not None:
                command, pipe = [sys.executable, "-P", "-c", _START, *map(str, sys.path)], subprocess.PIPE
                self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, env=os.environ | _ONE_THREAD)
                self._digests = set()
            return self._process

    def _ask(self, process: Any, job: Job, device: torch.device) -> Run:
        digest = job.data.digest
        data = None if digest in self._digests else job.data
        _send(process.stdin, (digest, data, packed(job), device))
        self._digests.add(digest)
        while isinstance(reply := pickle.load(process.stdout), str):
            self._hear(reply)
        if isinstance(reply, InputError):
            raise reply
        return job.failed(str(reply), device) if isinstance(reply, Exception) else reply


def packed(job: Job) -> bytes:
    """All but its data. A user's own backbone travels by value, so it may be a lambda or live in a notebook."""
    try:
        return cloudpickle.dumps((type(job), {name: value for name, value in vars(job).items() if name != "data"}))
    except (pickle.PicklingError, TypeError) as error:
        raise InputError(
            f"The backbone {job.settings.backbone_name} cannot be sent to a worker ({error}). "
            "Let it build what it needs, and refer to no open file, lock or connection."
        ) from error


def serve(requests: IO[bytes], replies: IO[bytes]) -> None:
    """The worker's whole life."""
    tune(1)
    inbox: SimpleQueue[Any] = SimpleQueue()
    threading.Thread(target=_listen, args=(requests, inbox), daemon=True).start()
    sys.stderr = sys.stdout = _Relay(replies)
    datasets: dict[str, Dataset] = {}
    try:
        while True:
            digest, data, job, device = inbox.get()
            data = datasets.setdefault(digest, data)
            try:
                _send(replies, unpacked(job, data).perform(device))
            except InputError as error:
                _send(replies, error)
            except Exception as error:
                _send(replies, RuntimeError(_in_a_line(error)))  # The error itself may not survive pickling.
            torch.cuda.empty_cache()
    finally:
        os._exit(1)  # An orderly exit would trip over the thread that is still reading.


def unpacked(job: bytes, data: Dataset) -> Job:
    try:
        kind, fields = pickle.loads(job)
    except Exception as error:
        raise InputError(f"A worker cannot load the backbone. {_in_a_line(error)}") from None
    return kind(data=data, **fields)


def _in_a_line(error: Exception) -> str:
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__} in {place.name}, line {place.lineno}: {' '.join(str(error).split())}"


def _listen(requests: IO[bytes], inbox: SimpleQueue[Any]) -> None:
    """The pipe closes however the parent ends, and that ends the worker, even in the middle of a run."""
    try:
        while True:
            inbox.put(pickle.load(requests))
    finally:
        os._exit(0)


class _Relay(io.TextIOBase):
    """Sends whole lines to the parent, which can show them in a notebook, above a bar, and once for all workers."""

    def __init__(self, replies: IO[bytes]) -> None:
        self._replies, self._begun = replies, ""

    def write(self, text: str) -> int:
        *lines, self._begun = (self._begun + text).split("\n")
        for line in lines:
            _send(self._replies, line)
        return len(text)


def _send(pipe: IO[bytes], message: Any) -> None:
    pickle.dump(message, pipe, pickle.HIGHEST_PROTOCOL)
    pipe.flush()


def _end(process: Any) -> int:
    process.kill()
    status = process.wait()
    for pipe in (process.stdin, process.stdout):
        with suppress(OSError):
            pipe.close()
    return status
