"""Users' values inside messages: short, and with control characters made visible."""

from collections.abc import Iterable
from itertools import islice


def quote(value: object) -> str:
    text = "" if value is None else str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def some(items: Iterable[object], limit: int = 10) -> str:
    first = [str(item) for item in islice(items, limit + 1)]
    return ", ".join(first[:limit]) + (", ..." if len(first) > limit else "")


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
