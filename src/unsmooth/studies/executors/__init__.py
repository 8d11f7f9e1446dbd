"""The executors, which run jobs on this machine or on a cluster."""

from collections.abc import Generator, Mapping
from typing import Protocol

from unsmooth.records import Run
from unsmooth.studies.job import Job

SECONDS_BETWEEN_TICKS = 0.25


class Feed(Protocol):
    """A source of jobs that chooses each one from the results so far."""

    def ask(self) -> tuple[str, Job] | None:
        """The key and the job for a free worker, or None if no job is ready now."""

    def tick(self) -> bool:
        """Called several times a second while jobs run. Returning False cancels them."""


class Executor(Protocol):
    def slots(self) -> int:
        """The maximum number of jobs that can run at once."""

    def run(self, jobs: Mapping[str, Job], feed: Feed | None = None) -> Generator[tuple[str, Run], None, None]:
        """Start the jobs in their order, then those of `feed`, and yield each one's key and record as it ends.

        Closing the generator stops the remaining jobs.
        """

    def close(self) -> None:
        """Stop all workers."""
