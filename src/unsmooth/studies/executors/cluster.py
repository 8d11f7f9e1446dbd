"""Workers on a Dask `distributed` cluster.

Each thread of a Dask worker drives one of our worker processes. Training seeds PyTorch's global generator and tunes
its process, so it can share that process neither with a second run nor with other people's tasks.
"""

import asyncio
import itertools
import pickle
import sys
import threading
import uuid
import weakref
from collections.abc import Generator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any

import dask
import distributed
import torch

from unsmooth import __version__, progress
from unsmooth.data.dataset import Dataset
from unsmooth.errors import InputError
from unsmooth.records import Run
from unsmooth.studies.executors import SECONDS_BETWEEN_TICKS, Feed
from unsmooth.studies.executors.worker import Worker, packed, unpacked
from unsmooth.studies.job import Job
from unsmooth.training import memory
from unsmooth.training.inputs import parse_device

SECONDS_TO_WAIT = 10  # For the scheduler, and again for its first worker.


class Cluster:
    def __init__(self, address: str, device: torch.device) -> None:
        self._address, self._device, self._name = address, device, f"unsmooth-{uuid.uuid4().hex}"
        self._client: Any = None
        self._crew: Any = None
        self._datasets: dict[str, Any] = {}

    def slots(self) -> int:
        self._open()
        return sum(self._client.nthreads().values())

    def run(self, jobs: Mapping[str, Job], feed: Feed | None = None) -> Generator[tuple[str, Run], None, None]:
        self._open()
        largest = max(jobs.values(), key=lambda job: memory.estimate(job.data, job.settings, recompute=True))
        self._outcome(self._submit(_check_memory, self._data(largest), packed(largest), self._device))
        ended, running, positions = SimpleQueue[Any](), {}, itertools.count()

        def start(key: str, job: Job) -> None:
            order = self._data(job), packed(job), self._device
            future = self._submit(_perform, self._crew, __version__, *order, priority=-next(positions))
            future.add_done_callback(ended.put)
            running[future] = key, job

        try:
            for key, job in jobs.items():
                start(key, job)
            while running:
                if (future := self._next(ended, feed)) is None:
                    return self.close()
                key, job = running.pop(future)
                yield key, self._record(future, job)
                while feed and len(running) < max(self.slots(), 1) and (offer := feed.ask()):
                    start(*offer)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        client, self._client, self._datasets = self._client, None, {}
        if client is not None:
            with suppress(Exception):  # A cluster that is gone has nothing left to stop.
                client.run(_dismiss, self._name, on_error="ignore", callback_timeout=SECONDS_TO_WAIT)
            client.close()

    def _open(self) -> None:
        if self._client is None:
            self._client = _connect(self._address)
            self._crew = self._submit(_crew, self._name)

    def _submit(self, function: Any, *arguments: Any, priority: int = 0) -> Any:
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": sys.maxsize}):
            return self._client.submit(function, *arguments, pure=False, priority=priority)

    def _data(self, job: Job) -> Any:
        """Dask copies a task's result to each worker that needs it. Unlike scattered data, it survives their loss."""
        if (digest := job.data.digest) not in self._datasets:
            self._datasets[digest] = self._submit(pickle.loads, pickle.dumps(job.data))
        return self._datasets[digest]

    def _next(self, ended: SimpleQueue[Any], feed: Feed | None) -> Any:
        """The next future to end, or None once `feed` gives up."""
        deserted = False
        while True:
            for _ in range(round(SECONDS_TO_WAIT / SECONDS_BETWEEN_TICKS)):
                with suppress(Empty):
                    return ended.get(timeout=SECONDS_BETWEEN_TICKS)
                if feed and not feed.tick():
                    return None
            if self._client.status != "running":
                raise self._lost()
            if not deserted and (deserted := not self._client.nthreads()):
                progress.say("The cluster has lost all its workers. Waiting for new ones; Ctrl-C stops the command.")

    def _record(self, future: Any, job: Job) -> Run:
        try:
            return self._outcome(future)
        except (InputError, ConnectionError):
            raise
        except distributed.KilledWorker as error:
            return job.failed(f"The cluster lost {error.allowed_failures + 1} workers that held it.", self._device)
        except Exception as error:
            return job.failed(f"{type(error).__name__} on the cluster: {error}", self._device)

    def _outcome(self, future: Any) -> Any:
        try:
            return future.result()
        except distributed.CancelledError:
            raise self._lost() from None

    def _lost(self) -> ConnectionError:
        return ConnectionError(f"The scheduler at {self._address} is gone. With --out, repeat the command to resume.")


def _connect(address: str) -> Any:
    try:
        with ThreadPoolExecutor(1) as thread:  # A notebook's own thread already runs an event loop.
            thread.submit(asyncio.run, asyncio.wait_for(_knock(address), SECONDS_TO_WAIT)).result()
        client = distributed.Client(address, timeout=SECONDS_TO_WAIT, set_as_default=False)
    except Exception as error:
        cause = "nothing answered in time" if isinstance(error, OSError) else error
        raise InputError(
            f"Cannot reach a Dask scheduler at {address!r}: {cause}. "
            "Give the address that `dask scheduler` printed, such as tcp://10.0.0.5:8786."
        ) from error
    try:
        _require_workers(client, address)
    except BaseException:
        client.close()
        raise
    return client


async def _knock(address: str) -> None:
    """A client would wait for ever on a port that accepts and then says nothing."""
    security = distributed.Security().get_connection_args("client")
    await (await distributed.comm.connect(address, timeout=SECONDS_TO_WAIT, **security)).close()


def _require_workers(client: Any, address: str) -> None:
    def installed() -> str | None:  # A local function travels by value, so it also runs where we are not installed.
        try:
            import unsmooth
        except ImportError:
            return None
        return unsmooth.__version__

    try:
        client.wait_for_workers(1, timeout=SECONDS_TO_WAIT)
    except TimeoutError:
        raise InputError(f"The cluster has no workers. Start some with `dask worker {address}`.") from None
    _require_same_version("The scheduler", client.run_on_scheduler(installed), __version__)
    for worker, version in client.run(installed).items():
        _require_same_version(f"The worker {worker}", version, __version__)


def _require_same_version(place: str, found: str | None, wanted: str) -> None:
    if found != wanted:
        has = f"unsmooth {found}" if found else "no unsmooth"
        raise InputError(f"{place} has {has}, and this machine has {wanted}. Install the same version everywhere.")


class _Crew:
    """One sweep's processes on one Dask worker. They end when Dask lets go of it, as it does if the client dies."""

    def __init__(self, name: str) -> None:
        self._name, self._workers, self._dismissed = name, dict[int, Worker](), False
        weakref.finalize(self, _close, self._workers)

    def __reduce__(self) -> tuple[Any, ...]:
        return _crew, (self._name,)

    def perform(self, job: Job, device: torch.device) -> Run:
        worker = self._workers.setdefault(threading.get_ident(), Worker(partial(print, file=sys.stderr)))
        if self._dismissed:
            worker.close()
        return worker.perform(job, device)

    def dismiss(self) -> None:
        self._dismissed = True
        _close(self._workers)


_crews = weakref.WeakValueDictionary[str, _Crew]()


def _crew(name: str) -> _Crew:
    return _crews.setdefault(name, _Crew(name))


def _dismiss(name: str) -> None:
    if crew := _crews.get(name):
        crew.dismiss()


def _close(workers: dict[int, Worker]) -> None:
    for worker in list(workers.values()):
        worker.close()


def _check_memory(data: Dataset, job: bytes, device: torch.device) -> None:
    memory.plan(data, unpacked(job, data).settings, parse_device(device))


def _perform(crew: _Crew, version: str, data: Dataset, job: bytes, device: torch.device) -> Run:
    _require_same_version("A worker that joined later", __version__, version)
    return crew.perform(unpacked(job, data), device)
