"""Workers on this machine: one for each core, as far as memory allows."""

import sys
import threading
from collections.abc import Generator, Iterable, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait

import joblib
import torch
from scipy import sparse

from unsmooth.data.dataset import Dataset
from unsmooth.records import Run
from unsmooth.studies.executors import SECONDS_BETWEEN_TICKS, Feed
from unsmooth.studies.executors.worker import Worker
from unsmooth.studies.job import Job
from unsmooth.training import memory

_IDLE_BYTES = 400_000_000  # Python, PyTorch and Numba.


class Local:
    def __init__(self, workers: int | None, device: torch.device) -> None:
        self._most = workers or (joblib.cpu_count() if device.type == "cpu" else 1)
        self._device, self._workers = device, list[Worker]()
        self._heard, self._printing = set[str](), threading.Lock()

    def slots(self) -> int:
        return self._most

    def run(self, jobs: Mapping[str, Job], feed: Feed | None = None) -> Generator[tuple[str, Run], None, None]:
        jobs = dict(jobs)
        waiting = {key: memory.plan(job.data, job.settings, self._device)[1] for key, job in jobs.items()}
        room = self._hire(sorted(waiting.values()), {job.data for job in jobs.values()})
        idle, running = self._workers[::-1], dict[Future[Run], tuple[str, Worker, int]]()
        with ThreadPoolExecutor(len(idle)) as threads:
            try:
                while True:
                    if feed and idle and not waiting and (offer := feed.ask()):
                        jobs[offer[0]] = job = offer[1]
                        waiting[offer[0]] = memory.plan(job.data, job.settings, self._device)[1]
                    if not (waiting or running):
                        return
                    fitting = (key for key, needed in waiting.items() if needed <= room or not running)
                    if idle and (key := next(fitting, None)):
                        worker, needed = idle.pop(), waiting.pop(key)
                        running[threads.submit(worker.perform, jobs[key], self._device)] = key, worker, needed
                        room -= needed
                        continue
                    for future in wait(running, SECONDS_BETWEEN_TICKS, FIRST_COMPLETED).done:
                        key, worker, needed = running.pop(future)
                        idle.append(worker)
                        room += needed
                        yield key, future.result()
                    if feed and not feed.tick():
                        return self.close()
            except BaseException:
                self.close()
                raise

    def close(self) -> None:
        while self._workers:
            self._workers.pop().close()

    def _hire(self, needs: list[int], datasets: Iterable[Dataset]) -> int:
        """Add workers while the smallest jobs can keep them busy and the largest fits. Returns the free bytes."""
        room, resident = memory.available(self._device), _IDLE_BYTES + sum(map(_bytes, datasets))
        for count in range(len(self._workers) + 1, min(self._most, len(needs)) + 1):
            if count > 1 and room - resident < max(sum(needs[:count]), needs[-1]):
                break
            self._workers.append(Worker(self._print_once))
            room -= resident
        return room

    def _print_once(self, line: str) -> None:
        with self._printing:
            if line not in self._heard:
                self._heard.add(line)
                print(line, file=sys.stderr, flush=True)


def _bytes(data: Dataset) -> int:
    features = 3 * data.x.data.nbytes if isinstance(data.x, sparse.csr_array) else data.x.nbytes
    return features + data.edge_index.nbytes
