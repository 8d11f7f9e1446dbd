"""A single-threaded process that performs one job after another, and its handle in the parent.

It is a plain subprocess on two pipes, because no library's pool keeps what docs/sweeps.md promises. `multiprocessing`
runs the user's script again in each child. loky does not, but it cannot start a process inside `dask worker`, which is
daemonic. Its workers also outlive a killed parent, and its two tracker processes outlive the sweep and then warn of
leaked semaphores.
"""

import io
import os
import pickle
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import IO, Any

import torch

from unsmooth.data.dataset import Dataset
from unsmooth.errors import InputError
from unsmooth.kernels import gpu
from unsmooth.models.pickling import dumps, loads
from unsmooth.records import Run
from unsmooth.studies.job import Job
from unsmooth.training.process import parse_device, tune

ATTEMPTS = 3
_ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "MKL", "OPENBLAS", "NUMBA")}
# The parent handles Ctrl-C. Standard output is redirected before any import, so that nothing prints into the replies.
_BOOTSTRAP = f"""
import os, signal, sys
signal.signal(signal.SIGINT, signal.SIG_IGN)
replies = os.fdopen(os.dup(1), "wb")
os.dup2(2, 1)
sys.path[:] = sys.argv[1:]
from {__name__} import serve
serve(sys.stdin.buffer, replies)
"""


class Worker:
    """The process starts with the first job, and is restarted if it dies.

    Args:
        on_output: Called with each line that the process prints.
    """

    def __init__(self, on_output: Callable[[str], None]) -> None:
        self._on_output, self._closed, self._lock = on_output, False, threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._sent_digests: set[str] = set()

    def perform(self, job: Job, device: torch.device) -> Run:
        """Bad input is raised, and any other error gives a `failed` record. If the process dies, try again."""
        status = None
        for _ in range(ATTEMPTS):
            if (process := self._start_worker()) is None:
                return job.failed("The sweep was stopped.", device)
            try:
                return self._request(process, job, device)
            except (EOFError, OSError, pickle.UnpicklingError):
                status = _stop_worker(process)
        reason = f"Its worker died {ATTEMPTS} times, last with status {status}."
        if os.name == "posix" and status == -signal.SIGKILL:
            reason += " The system kills a process that way when memory runs out: try fewer --workers."
        return job.failed(reason, device)

    def close(self) -> None:
        """Any thread may call this, also during a job."""
        with self._lock:
            self._closed = True
            if self._process:
                _stop_worker(self._process)

    def _start_worker(self) -> subprocess.Popen[bytes] | None:
        """The process, started unless it is running. None after `close`."""
        with self._lock:
            if self._closed:
                return None
            if self._process is None or self._process.poll() is not None:
                command, pipe = [sys.executable, "-P", "-c", _BOOTSTRAP, *map(str, sys.path)], subprocess.PIPE
                self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, env=os.environ | _ONE_THREAD)
                self._sent_digests = set()
            return self._process

    def _request(self, process: Any, job: Job, device: torch.device) -> Run:
        digest = job.data.digest
        data = None if digest in self._sent_digests else job.data
        _send(process.stdin, (digest, data, serialize_job(job), device))
        self._sent_digests.add(digest)
        while isinstance(reply := pickle.load(process.stdout), str):
            self._on_output(reply)
        if isinstance(reply, InputError):
            raise reply
        return job.failed(str(reply), device) if isinstance(reply, Exception) else reply


def serialize_job(job: Job) -> bytes:
    """The job without its data."""
    try:
        return dumps((type(job), {name: value for name, value in vars(job).items() if name != "data"}))
    except (pickle.PicklingError, TypeError) as error:
        raise InputError(
            f"{job.learner.method} on {job.learner.backbone} cannot be sent to a worker ({error}). "
            "Let your code build what it needs, and refer to no open file, lock or connection."
        ) from error


def serve(requests: IO[bytes], replies: IO[bytes]) -> None:
    """The main loop of the worker process."""
    tune(1)
    inbox: SimpleQueue[Any] = SimpleQueue()
    threading.Thread(target=_read_requests, args=(requests, inbox), daemon=True).start()
    sys.stderr = sys.stdout = _OutputRelay(replies)
    datasets: dict[str, Dataset] = {}
    try:
        while True:
            digest, data, job, device = inbox.get()
            data = datasets.setdefault(digest, data)
            try:
                job = deserialize_job(job, data, loads)
                os.environ[gpu.SWITCH] = str(int(job.triton and gpu.is_for(device)))  # The parent has said if not.
                _send(replies, job.perform(parse_device(device)))
            except InputError as error:
                _send(replies, error)
            except Exception as error:
                _send(replies, RuntimeError(_describe_error(error)))  # The error itself may not survive pickling.
            torch.cuda.empty_cache()
    finally:
        os._exit(1)  # An orderly exit would fail on the thread that still reads the pipe.


def deserialize_job(job: bytes, data: Dataset, load: Callable[[bytes], Any] = pickle.loads) -> Job:
    try:
        kind, fields = load(job)
    except Exception as error:
        raise InputError(
            f"A worker cannot load your code. {_describe_error(error)}. Install its module on every machine, or pass "
            "the module to cloudpickle.register_pickle_by_value."
        ) from None
    return kind(data=data, **fields)


def _describe_error(error: Exception) -> str:
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__} in {place.name}, line {place.lineno}: {' '.join(str(error).split())}"


def _read_requests(requests: IO[bytes], inbox: SimpleQueue[Any]) -> None:
    """The pipe closes however the parent ends, and that ends the worker, even in the middle of a run."""
    try:
        while True:
            inbox.put(pickle.load(requests))
    finally:
        os._exit(0)


class _OutputRelay(io.TextIOBase):
    """Sends whole lines to the parent, which can show them in a notebook, above a bar, and once for all workers."""

    def __init__(self, replies: IO[bytes]) -> None:
        self._replies, self._partial_line = replies, ""

    def write(self, text: str) -> int:
        *lines, self._partial_line = (self._partial_line + text).split("\n")
        for line in lines:
            _send(self._replies, line)
        return len(text)


def _send(pipe: IO[bytes], message: Any) -> None:
    pickle.dump(message, pipe, pickle.HIGHEST_PROTOCOL)
    pipe.flush()


def _stop_worker(process: Any) -> int:
    """Kill the process, and return its exit status."""
    process.kill()
    status = process.wait()
    for pipe in (process.stdin, process.stdout):
        with suppress(OSError):
            pipe.close()
    return status
