"""Times as users type them."""

import math
import re
from datetime import timedelta

import pytimeparse2

from unsmooth.errors import InputError

_MOST = 366 * 86400


def parse_budget(budget: str | float | timedelta) -> float:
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
