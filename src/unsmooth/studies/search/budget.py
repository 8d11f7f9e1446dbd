"""The time that a search may take."""

import time
from dataclasses import dataclass
from datetime import timedelta
from typing import Self

from unsmooth.durations import parse_budget

SHARE_FOR_INSIGHTS = 0.015  # For finding out what the chosen model relies on.


@dataclass(frozen=True)
class Budget:
    """`seconds` in all, counted from the `time.monotonic()` that is `start`, for so many `rows` and `outputs`."""

    seconds: float
    start: float
    rows: int = 0
    outputs: int = 0

    @classmethod
    def of(cls, budget: str | float | timedelta) -> Self:
        """A budget that starts now."""
        return cls(parse_budget(budget), time.monotonic())

    @property
    def spent(self) -> float:
        return time.monotonic() - self.start

    @property
    def left(self) -> float:
        """The seconds left for training. The reserve is for the choice, the predictions and the report."""
        return self.seconds - self.spent - self.reserve

    @property
    def reserve(self) -> float:
        for_predictions = min(self.rows * (2e-4 + 4e-6 * self.outputs), 30)
        return 2 + min(self.seconds / 100, 30) + SHARE_FOR_INSIGHTS * self.seconds + for_predictions
