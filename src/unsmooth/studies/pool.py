"""Turn jobs into records: reuse the stored ones, run the others, and store each record as soon as its job ends."""

from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import replace
from importlib.util import find_spec
from itertools import islice
from numbers import Integral
from typing import Self

import torch

from unsmooth import progress
from unsmooth.errors import InputError, warn
from unsmooth.folder import Folder
from unsmooth.records import Run, read_run, write_run
from unsmooth.studies.executors import Executor, Feed
from unsmooth.studies.executors.local import LocalExecutor
from unsmooth.studies.job import Job
from unsmooth.training.process import CPU


class Pool:
    """Runs jobs on workers, which start when they are first needed and stop at the end of the `with` block.

    Args:
        workers: The maximum number of local processes. By default, one for each core, or one for a GPU.
        cluster: The address of a Dask scheduler, to run the jobs there instead.
    """

    def __init__(self, *, workers: int | None = None, cluster: str | None = None, device: torch.device = CPU) -> None:
        if workers is not None and cluster is not None:
            raise InputError("Give --workers or --cluster, not both: a cluster brings its own workers.")
        if workers is not None and not (isinstance(workers, Integral) and workers >= 1):
            raise InputError(f"--workers must be a whole number from 1, not {workers!r}.")
        self.device = device
        self._executor = LocalExecutor(workers, device) if cluster is None else _cluster_executor(cluster, device)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._executor.close()

    def run(self, jobs: Sequence[Job], folder: Folder | None) -> tuple[list[Run], int]:
        """The jobs' records in the jobs' order, and how many of them were in `folder` already."""
        keys = [job.key(self.device) for job in jobs]
        # Of two jobs with the same key, keep the one that also records layer measures.
        distinct = dict(sorted(zip(keys, jobs, strict=True), key=lambda pair: pair[1].layers))
        store = _RecordStore(folder)
        records = {key: record for key, job in distinct.items() if (record := store.find(key, job))}
        if reused := sum(key in records for key in keys):
            progress.say(f"Reusing {reused} of {len(jobs)} runs.")
        if pending := {key: job for key, job in distinct.items() if key not in records}:
            longest_first = dict(sorted(pending.items(), key=lambda pair: -pair[1].most_seconds))
            records |= self._perform(longest_first, store)
        store.flush()
        return [replace(records[key], data=job.data.name) for key, job in zip(keys, jobs, strict=True)], reused

    def stream(self, feed: Feed) -> Generator[tuple[str, Run], None, None]:
        """Keep every worker busy with the jobs of `feed`, and yield their keys and records. Nothing is stored."""
        if first := dict(islice(iter(feed.ask, None), self._executor.slots())):
            yield from self._executor.run(first, feed)

    def _perform(self, jobs: dict[str, Job], store: "_RecordStore") -> dict[str, Run]:
        records = {}
        with closing(self._executor.run(jobs)) as finished, progress.bar("Runs", len(jobs)) as advance:
            for key, record in finished:
                # A worker cannot see the source of a user's own backbone, so it may compute another key.
                records[key] = replace(record, key=key, data=jobs[key].data.name)
                store.add(records[key])
                if record.status == "failed":
                    progress.say(f"Failed: {jobs[key]}. {record.notes[-1]}")
                advance(str(jobs[key]))
        return records


def _cluster_executor(address: str, device: torch.device) -> Executor:
    if find_spec("distributed") is None:
        raise InputError("--cluster needs Dask. Install the package with its extra [cluster].")
    from unsmooth.studies.executors.cluster import ClusterExecutor

    return ClusterExecutor(address, device)


class _RecordStore:
    """A folder's records. A record that cannot be written stays in memory, and is retried with each later one."""

    def __init__(self, folder: Folder | None) -> None:
        self._folder, self._unwritten, self._warned = folder, list[Run](), False

    def find(self, key: str, job: Job) -> Run | None:
        record = read_run(self._folder, key) if self._folder else None
        if record is None or not job.is_answered_by(record):
            return None
        if record.data != job.data.name:
            self.add(replace(record, data=job.data.name))
        return record

    def add(self, record: Run) -> None:
        if self._folder and not (record.status == "failed" and read_run(self._folder, record.key)):
            self._unwritten.append(record)
            self.flush()

    def flush(self) -> None:
        while self._folder and self._unwritten:
            try:
                write_run(self._folder, self._unwritten[-1])
            except OSError as error:
                if not self._warned:
                    warn(
                        f"Cannot store results in {self._folder.path}: {error.strerror}. The runs go on, and are "
                        "stored if the cause is fixed before the last one ends."
                    )
                self._warned = True
                return
            self._unwritten.pop()
