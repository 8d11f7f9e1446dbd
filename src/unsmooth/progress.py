"""Progress bars and notes on standard error. Both are silent unless the caller asks for them with `shown`."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

_SECONDS_BETWEEN_LOG_LINES = 10
_shown = ContextVar("shown", default=False)


@contextmanager
def shown(on: bool = True) -> Iterator[None]:
    token = _shown.set(on)
    try:
        yield
    finally:
        _shown.reset(token)


def say(message: str) -> None:
    if _shown.get():
        print(message, file=sys.stderr, flush=True)


@contextmanager
def bar(title: str, total: int) -> Iterator[Callable[[str], None]]:
    """Yield a function to call after each step with a short status. A log gets an occasional line instead of a bar."""
    console = Console(stderr=True)
    if not (_shown.get() and (console.is_terminal or console.is_jupyter)):
        yield _log_lines(title, total)
        return
    title_column, status_column = (TextColumn(f"{{task.{f}}}", markup=False) for f in ("description", "fields[status]"))
    columns = title_column, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), status_column
    with Progress(*columns, console=console, transient=True, refresh_per_second=4, redirect_stdout=False) as progress:
        task = progress.add_task(title, total=total, status="")
        yield lambda status: progress.update(task, advance=1, status=status)


def _log_lines(title: str, total: int) -> Callable[[str], None]:
    done, last, on = 0, time.monotonic(), _shown.get()

    def advance(status: str) -> None:
        nonlocal done, last
        done += 1
        if on and time.monotonic() - last >= _SECONDS_BETWEEN_LOG_LINES:
            last = time.monotonic()
            print(f"{title} {done}/{total} {status}", file=sys.stderr, flush=True)

    return advance
