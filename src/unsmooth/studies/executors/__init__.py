"""The places where jobs can run."""

from collections.abc import Generator, Mapping
from typing import Protocol

from unsmooth.records import Run
from unsmooth.studies.job import Job

SECONDS_BETWEEN_TICKS = 0.25


class Feed(Protocol):
    """Jobs that are thought up one at a time, from the results so far."""

    def ask(self) -> tuple[str, Job] | None:
        """A key and its job for a worker that is free, if there is one to be had now."""

    def tick(self) -> bool:
        """Called several times a second while jobs run. False abandons them."""


class Executor(Protocol):
    def slots(self) -> int:
        """The most jobs that can run at once."""

    def run(self, jobs: Mapping[str, Job], feed: Feed | None = None) -> Generator[tuple[str, Run], None, None]:
        """Start the jobs in their order, then those of `feed`, and yield each one's key and record as it ends.

        Closing stops the rest.
        """

    def close(self) -> None:
        """Leave no process behind."""
