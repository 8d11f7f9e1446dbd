"""The data as a learner may see it: one split, features blanked once, and no test label."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from unsmooth.data.dataset import Dataset, Split
from unsmooth.data.link_tasks import hold_out
from unsmooth.data.missing import blank
from unsmooth.data.splits import make_split, split_name
from unsmooth.errors import InputError
from unsmooth.tasks.task import Task


@dataclass(frozen=True)
class Origin:
    """The `--split`, `--missing` and `--seed` of a training, as the user would type them."""

    split: str
    missing: str | None
    seed: int

    @classmethod
    def of(cls, data: Dataset, seed: int) -> Self:
        if not isinstance(seed, int | np.integer) or not 0 <= seed < 2**32:
            raise InputError(f"The seed must be a whole number from 0 to {2**32 - 1}, not {seed!r}.")
        return cls(split_name(data), data.missing, int(seed))


@dataclass(frozen=True, kw_only=True)
class Problem:
    """All that a learner is given.

    Attributes:
        data: It has no test label. Its only split is `split` without the test rows, so any seed sees the same rows.
        task: It has the run's metric, and a target that is fitted to the training labels.
    """

    data: Dataset
    split: Split
    task: Task
    origin: Origin

    @classmethod
    def of(cls, data: Dataset, seed: int, metric: str) -> Self:
        origin, data = Origin.of(data, seed), hold_out(data, seed)
        split = make_split(data, seed)
        y, visible = np.full_like(data.y, np.nan), np.concatenate([split.train, split.val])
        y[visible] = data.y[visible]
        only_split = Split(split.train, split.val, split.test[:0])
        sealed = replace(blank(data, split, seed), y=y, public_splits=(only_split,), split=None, missing=None)
        return cls(data=sealed, split=split, task=data.task.fitted(y[split.train], metric), origin=origin)

    def model_fields(self) -> dict[str, Any]:
        """The fields that every model has."""
        return {"task": self.task, "encoding": self.data.encoding, "origin": self.origin}
