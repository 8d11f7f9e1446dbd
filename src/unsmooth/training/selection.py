"""When training stops, and which of its epochs and layers are kept."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from unsmooth.fields import setting
from unsmooth.tasks.metrics import METRICS


@dataclass(frozen=True, kw_only=True)
class Selection:
    epochs: int = setting(500, "The largest number of epochs.", least=1)
    patience: int = setting(
        100, "Stop after this many epochs without a better validation score or loss. 0 never stops."
    )
    validate_every: int = setting(1, "Validate after every so many epochs, and after the first and the last.", least=1)
    select: Literal["score", "loss", "last"] = setting(
        "score",
        "Which epoch's weights are kept: the best by validation score, the best by validation loss, or the last.",
    )
    metric: str = setting(
        "accuracy", "The score that is reported and chosen by. By default, the usual one for the data.", choices=METRICS
    )
    trim: float | None = setting(
        None, "With dsgnn, keep the fewest layers whose validation score is within this share of the best."
    )

    def merit(self, epoch: int, score: float, loss: float) -> tuple[float, ...]:
        """The epoch with the highest merit is kept. Later entries break ties."""
        if self.select == "last":
            return (epoch,)
        if self.select == "loss" or math.isnan(score):
            return (-loss,)
        return METRICS[self.metric].sign * score, -loss

    def trimmed_depth(self, prefixes: list[float]) -> int:
        """`trim` is a share of the best score, so that one value serves every metric and unit."""
        merits = METRICS[self.metric].sign * np.array(prefixes)
        if self.trim is None or np.isnan(merits).all():
            return len(prefixes)
        best = np.nanmax(merits)
        return int(np.argmax(merits >= best - self.trim * abs(best))) + 1


@dataclass(frozen=True)
class Limits:
    """What may end a training before its settings do.

    Attributes:
        deadline: The `time.monotonic()` by which it must end.
        hurdles: For some epochs, the validation score that it must have reached by then.
        assured_seconds: The time that it gets after its first epoch in any case. That epoch may compile kernels.
    """

    deadline: float = math.inf
    hurdles: Mapping[int, float] = field(default_factory=dict)
    assured_seconds: float = 0.0


@dataclass
class History:
    """The course of one training, with one entry for each epoch in each list.

    An epoch without validation repeats the latest validation's score and loss.
    """

    status: Literal["done", "interrupted", "diverged", "cut", "timed-out"] = "done"
    train_loss: list[float] = field(default_factory=list)
    val_loss: list[float] = field(default_factory=list)
    val: list[float] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)
    best_epoch: int = 0
    best_merit: tuple[float, ...] = (-math.inf,)

    @property
    def epochs(self) -> int:
        return len(self.seconds)
