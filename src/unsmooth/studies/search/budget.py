"""The time that a search may take."""

import math
import re
import time
from dataclasses import dataclass
from datetime import timedelta
from typing import Self

import pytimeparse2

from unsmooth.errors import InputError

_MOST = 366 * 86400


@dataclass(frozen=True)
class Budget:
    """`seconds` in all, counted from the `time.monotonic()` that is `start`."""

    seconds: float
    start: float

    @classmethod
    def of(cls, budget: str | float | timedelta) -> Self:
        """A budget that starts now."""
        return cls(_parse(budget), time.monotonic())

    @property
    def spent(self) -> float:
        return time.monotonic() - self.start

    @property
    def left(self) -> float:
        """The seconds left for training. The reserve is for the choice, the predictions and the report."""
        return self.seconds - self.spent - self.reserve

    @property
    def reserve(self) -> float:
        return 2 + min(self.seconds / 100, 30)


def _parse(budget: str | float | timedelta) -> float:
    """Seconds, from a number of them or from text such as `90s`, `5m` or `1h 30m`."""
    text = str(budget.total_seconds() if isinstance(budget, timedelta) else budget)
    if ":" in text or re.search(r",\d{3}", text):
        raise InputError(f"--budget {text} can be read in two ways. Write a time such as 3600s, 1.5m or 1h30m.")
    seconds = pytimeparse2.parse(text.replace(",", "."))
    if not (isinstance(seconds, int | float) and 0 < seconds <= _MOST):
        raise InputError(f"--budget takes a time above 0 and within a year, such as 90s, 5m or 1h30m, not {budget!r}.")
    return seconds


def as_typed(seconds: float) -> str:
    """The time as a user would type it, rounded up."""
    return f"{5 * math.ceil(seconds / 5)}s" if seconds <= 115 else f"{math.ceil(seconds / 60)}m"
