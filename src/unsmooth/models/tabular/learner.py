"""What the trees and the kernel machine share: their settings, and cross-validation."""

import time
from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
import torch

from unsmooth import memory
from unsmooth.data.dataset import Dataset
from unsmooth.errors import InputError
from unsmooth.fields import setting, values_of, with_values
from unsmooth.models.learner import Fitted, Learner
from unsmooth.models.model import Model
from unsmooth.models.problem import Problem
from unsmooth.nn.component import Component
from unsmooth.remedies import Remedy
from unsmooth.tasks.metrics import METRICS
from unsmooth.tasks.targets import LossSettings
from unsmooth.training.selection import History, Limits


@dataclass(frozen=True, kw_only=True)
class SharedSettings:
    """Those of a network's settings that mean something here."""

    depth: int = setting(2, "The number of hops over which the features of neighbours are averaged.")
    metric: str = setting("accuracy", "The score that is reported.", choices=METRICS)
    class_weights: Literal["none", "balanced"] = setting("none", "With balanced, every class weighs the same.")


class Fold(NamedTuple):
    """One model, its logits for some rows of the problem, and whether it had all the time that it wanted."""

    model: Model
    logits: Callable[[np.ndarray], np.ndarray]
    in_time: bool = True


# From the rows to learn from, the rows that are held out of it, and a deadline.
FoldFitter = Callable[[np.ndarray, np.ndarray, float], Fold]


@dataclass(frozen=True)
class TabularLearner(Learner):
    """With `folds`, it scores each training and validation row out of fold, and then learns from all of them."""

    component: ClassVar[type[Component]]

    own: Any
    shared: SharedSettings = SharedSettings()

    @classmethod
    def with_remedies(cls, remedies: tuple[Remedy, ...]) -> Self:
        if remedies:
            raise InputError(f"{remedies[0].name} is a remedy for networks. Use --method plain with {cls.kind}.")
        return cls(cls.component())

    @property
    def method(self) -> str:
        return "plain"

    @property
    def backbone(self) -> str:
        return self.component.name

    @property
    def depth(self) -> int:
        return self.shared.depth

    @property
    def metric(self) -> str:
        return self.shared.metric

    @property
    def fits(self) -> int:
        return 1 + self.own.folds

    def flat(self) -> dict[str, Any]:
        return values_of(self.shared) | self.own.flat()

    def changed(self, values: Mapping[str, Any]) -> Self:
        return replace(self, own=self.own.changed(values), shared=with_values(self.shared, values))

    def defaults(self, data: Dataset) -> dict[str, Any]:
        return {"metric": data.task.metric} | self.component.defaults_at(data.task.level)

    def check(self, data: Dataset) -> None:
        if self.own.folds == 1:
            raise InputError(f"{self.backbone}.folds must be 0, for no cross-validation, or at least 2.")
        data.task.require_metric(self.metric)
        if objection := data.task.target.objection(self._loss_settings):
            raise InputError(f"{objection}, and this is {data.task}.")

    def memory(self, data: Dataset, device: torch.device | None) -> int:
        needed = self.cost(data).least_bytes
        memory.check_memory(needed, str(self), "Use a machine with more memory.")
        return needed if device is None or device.type == "cpu" else 0

    def row_weights(self, problem: Problem, rows: np.ndarray) -> np.ndarray:
        return problem.task.target.row_weights(problem.data.y[rows], self._loss_settings)

    @abstractmethod
    def prepare(self, problem: Problem) -> FoldFitter:
        """Do the work that all folds share."""

    def fit(self, problem: Problem, device: torch.device, limits: Limits) -> Fitted:
        start, split, fit_fold = time.monotonic(), problem.split, self.prepare(problem)
        deadline = max(limits.deadline, time.monotonic() + limits.assured_seconds)
        if self.own.folds:
            result = self._cross_validated(problem, fit_fold, deadline)
            notes = ["It learned from the validation rows too. Its training and validation scores are out of fold."]
        else:
            result, notes = fit_fold(split.train, split.val, deadline), []
        val = problem.task.score(result.logits(split.val), problem.data.y[split.val])
        status: Literal["done", "timed-out"] = "done" if result.in_time else "timed-out"
        history = History(status, val=[val], seconds=[time.monotonic() - start], best_epoch=1)
        return Fitted(
            model=result.model,
            depth=self.depth,
            history=history,
            logits=result.logits,
            notes=notes,
            is_out_of_fold=bool(self.own.folds),
        )

    def _cross_validated(self, problem: Problem, fit_fold: FoldFitter, deadline: float) -> Fold:
        known = np.union1d(problem.split.train, problem.split.val)
        out_of_fold = np.zeros((len(problem.data.y), problem.task.target.outputs), np.float32)
        folds, in_time = fold_rows(problem.data, known, self.own.folds), True
        for done, held_out in enumerate(folds):
            share = (deadline - time.monotonic()) / (len(folds) - done + 1.3)  # The last fit has more rows.
            fold = fit_fold(np.setdiff1d(known, held_out), held_out, time.monotonic() + share)
            out_of_fold[held_out], in_time = fold.logits(held_out), in_time and fold.in_time
        final = fit_fold(known, known[:0], deadline)

        def logits(rows: np.ndarray) -> np.ndarray:
            return np.where(np.isin(rows, known)[:, None], out_of_fold[rows], final.logits(rows))

        return Fold(final.model, logits, in_time and final.in_time)

    @property
    def _loss_settings(self) -> LossSettings:
        return LossSettings(class_weights=self.shared.class_weights)


def fold_rows(data: Dataset, rows: np.ndarray, folds: int) -> list[np.ndarray]:
    """The same folds for every run, so that runs can be compared. A group stays together, and labels spread evenly."""
    groups = rows if data.groups is None else data.groups[rows]
    _, first, group_of_row = np.unique(groups, return_index=True, return_inverse=True)
    if len(first) < folds:
        raise InputError(f"{data.name} has {len(first)} distinct rows to learn from, too few for {folds} folds.")
    order = np.lexsort([np.random.default_rng(0).permutation(len(first)), data.y[rows[first], 0]])
    fold_of_row = (np.argsort(order) % folds)[group_of_row]
    return [rows[fold_of_row == fold] for fold in range(folds)]


def sample_rows(problem: Problem, rows: np.ndarray, most: int) -> np.ndarray:
    """At most so many rows. Up to half of the places are kept for equal numbers of each class or flag."""
    target, shuffled = problem.task.target, np.random.default_rng(0).permutation(rows)
    if len(rows) > most and target.kind != "regression":
        positive = target.ideal_predictions(problem.data.y[shuffled]) == 1
        is_assured = (positive & (positive.cumsum(0) <= most / (2 * target.outputs))).any(1)
        shuffled = shuffled[np.argsort(~is_assured, kind="stable")]
    return np.sort(shuffled[:most])
