"""Ctrl-C must not lose a model that is already trained."""

from collections.abc import Callable
from typing import TypeVar

from unsmooth import progress

T = TypeVar("T")


def finish(work: Callable[[], T]) -> tuple[T, bool]:
    """Do repeatable work, starting it again after one Ctrl-C. Returns its result, and whether there was one."""
    try:
        return work(), False
    except KeyboardInterrupt:
        progress.say("Finishing with the trained model. Another Ctrl-C abandons it.")
        return work(), True
