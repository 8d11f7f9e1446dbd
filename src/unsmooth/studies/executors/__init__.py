"""The places where jobs can run."""

from collections.abc import Generator, Mapping
from typing import Protocol

from unsmooth.records import Run
from unsmooth.studies.job import Job


class Executor(Protocol):
    def run(self, jobs: Mapping[str, Job]) -> Generator[tuple[str, Run], None, None]:
        """Start the jobs in their order, and yield each one's key and record as it ends. Closing stops the rest."""

    def close(self) -> None:
        """Leave no process behind."""
