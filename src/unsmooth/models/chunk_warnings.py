"""Thousands of chunks may each warn of their rows, some in other processes. Only a few warnings are shown."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from unsmooth.errors import InputWarning, warn

T = TypeVar("T")
MOST_WARNINGS = 10


@contextmanager
def recorded() -> Iterator[list[Any]]:
    """The list is filled with the warnings of the block when it ends."""
    found: list[Any] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", InputWarning)
        yield found
    found += [each.message for each in caught]


class ChunkWarnings:
    """Shows the first few different warnings, and counts the others."""

    def __init__(self) -> None:
        self._shown, self._hidden = set[str](), 0

    def say(self, caught: Iterable[Warning]) -> None:
        for warning in caught:
            if str(warning) in self._shown:
                continue
            if len(self._shown) < MOST_WARNINGS:
                self._shown.add(str(warning))
                warnings.warn(warning, stacklevel=2)
            else:
                self._hidden += 1

    @contextmanager
    def collected(self) -> Iterator[None]:
        with recorded() as caught:
            yield
        self.say(caught)

    def of_each(self, tables: Iterator[T]) -> Iterator[T]:
        while True:
            with self.collected():
                table = next(tables, None)
            if table is None:
                return
            yield table

    def conclude(self) -> None:
        if self._hidden:
            warn(f"Further warnings about later rows are left out: {self._hidden:,}. See the column reason.")
