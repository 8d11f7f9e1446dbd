"""How numbers, metrics and lists are written."""

import math
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass

from unsmooth.tasks.metrics import METRICS

PARTS = {"test": "test", "val": "validation", "train": "training"}
NO_VALUE = "–"


@dataclass(frozen=True)
class Metric:
    """A metric as readers see it: accuracy in per cent, the others as they are recorded."""

    key: str

    @property
    def name(self) -> str:
        return {"roc_auc": "ROC AUC", "rmse": "RMSE", "mae": "MAE"}.get(self.key, self.key)

    @property
    def sign(self) -> int:
        """A score times this is higher when it is better."""
        return METRICS[self.key].sign

    @property
    def factor(self) -> int:
        return 100 if self.key == "accuracy" else 1

    def label(self, part: str = "") -> str:
        """Such as `Test accuracy (%)`."""
        unit = " (%)" if self.factor == 100 else " (lower is better)" if self.sign < 0 else ""
        return capitalised(f"{PARTS.get(part, part)} {self.name}{unit}".strip())

    def digits(self, value: float | None, like: float | None = None) -> str:
        """The bare number, with the decimals that suit `like`, or else itself."""
        if value is None:
            return NO_VALUE
        if self.factor == 100:
            return f"{100 * value:.1f}"
        exponent = math.floor(math.log10(abs(like or value or 1)))
        return f"{value:.{max(0, 3 - exponent - (exponent < 0))}f}" if -6 < exponent < 7 else f"{value:.2e}"

    def score(self, value: float) -> str:
        return self.digits(value) + ("\N{NO-BREAK SPACE}%" if self.factor == 100 else "")

    def gap(self, a: float, b: float) -> str:
        return self.digits(abs(a - b), like=a) + (" points" if self.factor == 100 else "")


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
