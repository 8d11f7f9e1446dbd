"""The time that a search may take."""

import math
import re
import time
from dataclasses import dataclass
from datetime import timedelta
from typing import Self

from unsmooth.errors import InputError

_UNITS = {3600: "h hr hrs hour hours", 60: "m min mins minute minutes", 1: "s sec secs second seconds"}
_SECONDS = {word: seconds for seconds, words in _UNITS.items() for word in words.split()}
_PART = r"(\d+(?:[.,]\d*)?|[.,]\d+) *([a-z]+) *"
_MOST = 366 * 86400


@dataclass(frozen=True)
class Budget:
    """`seconds` in all, counted from the `time.monotonic()` that is `start`."""

    seconds: float
    start: float

    @classmethod
    def of(cls, budget: str | float | timedelta) -> Self:
        """Starting now."""
        return cls(_parse(budget), time.monotonic())

    @property
    def spent(self) -> float:
        return time.monotonic() - self.start

    @property
    def left(self) -> float:
        """For training. The rest is for the choice, the predictions and the report."""
        return self.seconds - self.spent - self.reserve

    @property
    def reserve(self) -> float:
        return 2 + min(self.seconds / 100, 30)


def _parse(budget: str | float | timedelta) -> float:
    """Seconds, from a number of them or from text such as `90s`, `5m` or `1h 30m`."""
    text = str(budget.total_seconds() if isinstance(budget, timedelta) else budget).strip().casefold()
    text += "s" * text[-1:].isdigit() * (not re.search("[a-z]", text))
    parts = re.findall(_PART, text) if re.fullmatch(f"(?:{_PART})+", text) else []
    seconds = sum(float(number.replace(",", ".")) * _SECONDS.get(unit, math.nan) for number, unit in parts)
    if not 0 < seconds <= _MOST:
        raise InputError(f"--budget takes a time above 0 and within a year, such as 90s, 5m or 1h30m, not {budget!r}.")
    return seconds


def as_typed(seconds: float) -> str:
    """Rounded up."""
    return f"{5 * math.ceil(seconds / 5)}s" if seconds <= 115 else f"{math.ceil(seconds / 60)}m"
