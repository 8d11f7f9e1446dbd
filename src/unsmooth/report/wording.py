"""How numbers and lists are written."""

import math
import unicodedata
from collections.abc import Iterable

from unsmooth.tasks.metrics import NO_VALUE


def number(value: float | None, digits: int = 3) -> str:
    """Short at any magnitude: 0.125, 1024, 3e-7."""
    if value is None or not math.isfinite(value):
        return NO_VALUE
    if 10**digits <= abs(value) < 100_000:
        return f"{value:.0f}"
    mantissa, _, exponent = f"{value:.{digits}g}".partition("e")
    return f"{mantissa}e{int(exponent)}" if exponent else mantissa


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(items: Iterable[object], most: int = 8) -> str:
    """`a, b and c`, or `a, b and 12 more`."""
    names = [str(item) for item in items]
    if len(names) > most:
        names[most - 1 :] = [f"{len(names) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def printable(text: str) -> str:
    """One line, without the control characters that XML forbids and a terminal would obey."""
    return "".join(" " if unicodedata.category(c) in ("Cc", "Cs") or c in "\ufffe\uffff" else c for c in text)
