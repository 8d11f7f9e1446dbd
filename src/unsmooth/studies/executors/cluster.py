"""Workers on a Dask `distributed` cluster.

Each thread of a Dask worker drives one of our worker processes. Training seeds PyTorch's global generator and tunes
its process, so a run cannot share a process with a second run or with other people's tasks.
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
from unsmooth.studies.executors.worker import Worker, deserialize_job, serialize_job
from unsmooth.studies.job import Job
from unsmooth.training.process import parse_device

SECONDS_TO_WAIT = 10  # For the scheduler, and again for its first worker.


class ClusterExecutor:
    def __init__(self, address: str, device: torch.device) -> None:
        self._address, self._device, self._name = address, device, f"unsmooth-{uuid.uuid4().hex}"
        self._client: Any = None
        self._pool: Any = None
        self._datasets: dict[str, Any] = {}

    def slots(self) -> int:
        self._open()
        return sum(self._client.nthreads().values())

    def run(self, jobs: Mapping[str, Job], feed: Feed | None = None) -> Generator[tuple[str, Run], None, None]:
        self._open()
        largest = max(jobs.values(), key=lambda job: job.learner.cost(job.data).least_bytes)
        self._result(self._submit(_check_memory, self._data(largest), serialize_job(largest), self._device))
        ended, running, positions = SimpleQueue[Any](), {}, itertools.count()

        def start(key: str, job: Job) -> None:
            arguments = self._data(job), serialize_job(job), self._device
            future = self._submit(_perform, self._pool, __version__, *arguments, priority=-next(positions))
            future.add_done_callback(ended.put)
            running[future] = key, job

        try:
            for key, job in jobs.items():
                start(key, job)
            while running:
                if (future := self._next_finished(ended, feed)) is None:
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
                client.run(_close_pool, self._name, on_error="ignore", callback_timeout=SECONDS_TO_WAIT)
            client.close()

    def _open(self) -> None:
        if self._client is None:
            self._client = _connect(self._address)
            self._pool = self._submit(_pool_named, self._name)

    def _submit(self, function: Any, *arguments: Any, priority: int = 0) -> Any:
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": sys.maxsize}):
            return self._client.submit(function, *arguments, pure=False, priority=priority)

    def _data(self, job: Job) -> Any:
        """Dask copies a task's result to each worker that needs it. Unlike scattered data, it survives their loss."""
        if (digest := job.data.digest) not in self._datasets:
            self._datasets[digest] = self._submit(pickle.loads, pickle.dumps(job.data))
        return self._datasets[digest]

    def _next_finished(self, ended: SimpleQueue[Any], feed: Feed | None) -> Any:
        """The next future to end, or None once `feed` cancels the jobs."""
        warned = False
        while True:
            for _ in range(round(SECONDS_TO_WAIT / SECONDS_BETWEEN_TICKS)):
                with suppress(Empty):
                    return ended.get(timeout=SECONDS_BETWEEN_TICKS)
                if feed and not feed.tick():
                    return None
            if self._client.status != "running":
                raise self._scheduler_lost()
            if not warned and not self._client.nthreads():
                warned = True
                progress.say("The cluster has lost all its workers. Waiting for new ones; Ctrl-C stops the command.")

    def _record(self, future: Any, job: Job) -> Run:
        try:
            return self._result(future)
        except (InputError, ConnectionError):
            raise
        except distributed.KilledWorker as error:
            return job.failed(f"The cluster lost {error.allowed_failures + 1} workers that held it.", self._device)
        except Exception as error:
            return job.failed(f"{type(error).__name__} on the cluster: {error}", self._device)

    def _result(self, future: Any) -> Any:
        try:
            return future.result()
        except distributed.CancelledError:
            raise self._scheduler_lost() from None

    def _scheduler_lost(self) -> ConnectionError:
        return ConnectionError(f"The scheduler at {self._address} is gone. With --out, repeat the command to resume.")


def _connect(address: str) -> Any:
    try:
        with ThreadPoolExecutor(1) as thread:  # A notebook's own thread already runs an event loop.
            thread.submit(asyncio.run, asyncio.wait_for(_check_handshake(address), SECONDS_TO_WAIT)).result()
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


async def _check_handshake(address: str) -> None:
    """A client would wait for ever on a port that accepts and then says nothing."""
    security = distributed.Security().get_connection_args("client")
    await (await distributed.comm.connect(address, timeout=SECONDS_TO_WAIT, **security)).close()


def _require_workers(client: Any, address: str) -> None:
    def installed() -> str | None:  # A local function is pickled by value, so it also runs without unsmooth.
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


class WorkerPool:
    """One sweep's processes on one Dask worker. They stop when Dask releases the pool, as when the client dies."""

    def __init__(self, name: str) -> None:
        self._name, self._workers, self._closed = name, dict[int, Worker](), False
        weakref.finalize(self, _stop_workers, self._workers)

    def __reduce__(self) -> tuple[Any, ...]:
        return _pool_named, (self._name,)  # Each Dask worker that receives the pool makes its own.

    def perform(self, job: Job, device: torch.device) -> Run:
        worker = self._workers.setdefault(threading.get_ident(), Worker(partial(print, file=sys.stderr)))
        if self._closed:
            worker.close()
        return worker.perform(job, device)

    def close(self) -> None:
        self._closed = True
        _stop_workers(self._workers)


_pools = weakref.WeakValueDictionary[str, WorkerPool]()


def _pool_named(name: str) -> WorkerPool:
    return _pools.setdefault(name, WorkerPool(name))


def _close_pool(name: str) -> None:
    if pool := _pools.get(name):
        pool.close()


def _stop_workers(workers: dict[int, Worker]) -> None:
    for worker in list(workers.values()):
        worker.close()


def _check_memory(data: Dataset, job: bytes, device: torch.device) -> None:
    deserialize_job(job, data).learner.memory(data, parse_device(device))


def _perform(pool: WorkerPool, version: str, data: Dataset, job: bytes, device: torch.device) -> Run:
    _require_same_version("A worker that joined later", __version__, version)
    return pool.perform(deserialize_job(job, data), device)
