"""The data as a search may see it: one split, features blanked once, and no test label."""

import hashlib
import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from unsmooth import __version__
from unsmooth.data.dataset import Dataset, Split
from unsmooth.data.missing import blank
from unsmooth.data.splits import make_split, split_name
from unsmooth.errors import InputError
from unsmooth.records import to_json
from unsmooth.studies.search.blend import Judge
from unsmooth.training.objective import Objective
from unsmooth.training.run import describe, without_test_labels
from unsmooth.training.scores import score
from unsmooth.training.settings import resolve

LEAST_TO_VALIDATE = 10


@dataclass(frozen=True, kw_only=True)
class Problem:
    """
    Attributes:
        data: Nameless. Its only split is the chosen one, so candidates with any seed see the same rows.
        origin: The `split`, `missing` and `seed` as the user gave them.
    """

    data: Dataset
    split: Split
    origin: dict
    metric: str
    objective: Objective
    judge: Judge

    @classmethod
    def of(cls, data: Dataset, seed: int, metric: str | None) -> Self:
        settings = resolve(data, overrides={} if metric is None else {"metric": metric})
        seed = describe(data, settings, seed).seed
        split = make_split(data, seed)
        _require_validation(data, split, settings.metric)
        sealed = replace(
            blank(data, split, seed),
            name="the data",
            y=without_test_labels(data.y, split),
            public_splits=(Split(split.train, split.val, split.test[:0]),),
            split=None,
            missing=None,
            listing=None,
        )
        objective = Objective.fit(data.task, data.y[split.train])
        return cls(
            data=sealed,
            split=split,
            origin={"split": split_name(data), "missing": data.missing, "seed": seed},
            metric=settings.metric,
            objective=objective,
            judge=Judge(objective, data.y[split.val]),
        )

    @property
    def key(self) -> str:
        """A search resumes only under the same one."""
        named = __version__, self.data.digest, self.data.encoding, self.origin, self.metric
        return hashlib.sha256(to_json(named).encode()).hexdigest()[:24]


def _require_validation(data: Dataset, split: Split, metric: str) -> None:
    count, labelled, rows = len(split.val), len(data.labelled), f"{data.task.level}s"
    if count < LEAST_TO_VALIDATE:
        share = math.ceil(100 * (LEAST_TO_VALIDATE + 1) / labelled)
        enough = (
            f"About {math.ceil(labelled * (LEAST_TO_VALIDATE + 1) / max(count, 1)):,} labelled {rows} would be enough"
        )
        raise InputError(
            f"{data.name} has {count} {rows} to validate on, and fit needs {LEAST_TO_VALIDATE} to compare models. "
            + (f"{enough}, or --split {90 - share}/{share}/10." if share <= 50 else f"{enough}.")
        )
    if math.isnan(score(metric, data.task, np.zeros((count, data.task.outputs)), data.y[split.val])):
        raise InputError(
            f"The validation {rows} of {data.name} hold one class only, so they have no {metric}. One of each class "
            "would be enough: give --split stratified, a larger share, or --metric accuracy."
        )
