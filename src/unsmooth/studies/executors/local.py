"""Workers on this machine: one for each core, as far as memory allows."""

import sys
import threading
from collections.abc import Generator, Iterable, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait

import torch
from scipy import sparse

from unsmooth import memory
from unsmooth.data.dataset import Dataset
from unsmooth.machine import cpu_count
from unsmooth.records import Run
from unsmooth.studies.executors import SECONDS_BETWEEN_TICKS, Feed
from unsmooth.studies.executors.worker import Worker
from unsmooth.studies.job import Job

_IDLE_BYTES = 400_000_000  # What Python, PyTorch and Numba take in an idle worker.


class LocalExecutor:
    def __init__(self, workers: int | None, device: torch.device) -> None:
        self._max_workers = workers or (cpu_count() if device.type == "cpu" else 1)
        self._device, self._workers = device, list[Worker]()
        self._printed, self._print_lock = set[str](), threading.Lock()

    def slots(self) -> int:
        return self._max_workers

    def run(self, jobs: Mapping[str, Job], feed: Feed | None = None) -> Generator[tuple[str, Run], None, None]:
        jobs = dict(jobs)
        waiting = {key: job.learner.memory(job.data, self._device) for key, job in jobs.items()}
        free_bytes = self._add_workers(sorted(waiting.values()), {job.data for job in jobs.values()})
        idle, running = self._workers[::-1], dict[Future[Run], tuple[str, Worker, int]]()
        with ThreadPoolExecutor(len(idle)) as threads:
            try:
                while True:
                    if feed and idle and not waiting and (offer := feed.ask()):
                        new_key, job = offer
                        jobs[new_key] = job
                        waiting[new_key] = job.learner.memory(job.data, self._device)
                    if not (waiting or running):
                        return
                    fitting = (key for key, needed in waiting.items() if needed <= free_bytes or not running)
                    if idle and (key := next(fitting, None)):
                        worker, needed = idle.pop(), waiting.pop(key)
                        running[threads.submit(worker.perform, jobs[key], self._device)] = key, worker, needed
                        free_bytes -= needed
                        continue
                    for future in wait(running, SECONDS_BETWEEN_TICKS, FIRST_COMPLETED).done:
                        key, worker, needed = running.pop(future)
                        idle.append(worker)
                        free_bytes += needed
                        yield key, future.result()
                    if feed and not feed.tick():
                        return self.close()
            except BaseException:
                self.close()
                raise

    def close(self) -> None:
        while self._workers:
            self._workers.pop().close()

    def _add_workers(self, needs: list[int], datasets: Iterable[Dataset]) -> int:
        """Add workers while memory holds a job for each, and the largest job. Returns the bytes left for jobs."""
        free_bytes, per_worker = memory.available(self._device), _IDLE_BYTES + sum(map(_size_in_bytes, datasets))
        for count in range(len(self._workers) + 1, min(self._max_workers, len(needs)) + 1):
            if count > 1 and free_bytes - per_worker < max(sum(needs[:count]), needs[-1]):
                break
            self._workers.append(Worker(self._print_once))
            free_bytes -= per_worker
        return free_bytes

    def _print_once(self, line: str) -> None:
        with self._print_lock:
            if line not in self._printed:
                self._printed.add(line)
                print(line, file=sys.stderr, flush=True)


def _size_in_bytes(data: Dataset) -> int:
    features = 3 * data.x.data.nbytes if isinstance(data.x, sparse.csr_array) else data.x.nbytes
    return features + data.edges.index.nbytes
