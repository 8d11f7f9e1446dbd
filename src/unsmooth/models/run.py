"""One run: from data, a learner and a seed to a model and its record."""

import hashlib
import math
import statistics
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import torch

from unsmooth import __version__, progress
from unsmooth.data.dataset import Dataset
from unsmooth.data.link_tasks import hold_out
from unsmooth.data.splits import make_split
from unsmooth.kernels import gpu
from unsmooth.models.learner import Fitted, Learner
from unsmooth.models.model import Model
from unsmooth.models.network import Network
from unsmooth.models.problem import Origin, Problem
from unsmooth.records import Run, to_json
from unsmooth.tasks.scores import held_out_details
from unsmooth.training.interrupts import finish
from unsmooth.training.process import CPU, seeded, within_cpu_quota
from unsmooth.training.selection import History, Limits

_STATUS_NOTES = {
    "diverged": "The loss stopped being finite in epoch {}. Try a lower lr.",
    "interrupted": "Interrupted after epoch {}. The model is the best one up to then.",
    "cut": "Stopped after epoch {}, because it lagged behind other runs.",
    "timed-out": "Stopped after epoch {}, because its time was up.",
}


@dataclass(frozen=True, kw_only=True)
class Result(Run):
    """A run's record, with its model. A run that diverged has none.

    Attributes:
        fitted: It holds the prepared features, so a run keeps it only on request.
    """

    model: Model | None = field(default=None, repr=False, compare=False)
    fitted: Fitted | None = field(default=None, repr=False, compare=False)

    @property
    def record(self) -> Run:
        return Run(**self.stored())

    def remembering(self, data: Dataset) -> Self:
        """This result, with a model that remembers its training data. A run that is only compared needs none."""
        return replace(self, model=self.model and self.model.remembering(data, make_split(data, self.seed)))


def describe(data: Dataset, learner: Learner, seed: int, device: torch.device = CPU, test: bool = True) -> Run:
    """The record that the run will fill in. Its key changes with anything that could change the result."""
    origin, settings = Origin.of(data, seed), learner.flat()
    place = "triton" if gpu.applies_to(device) else device.type
    decisive = __version__, data.digest, learner.method, learner.identity(), settings, origin.seed, place, test
    return Run(
        key=hashlib.sha256(to_json(decisive).encode()).hexdigest()[:24],
        data=data.name,
        task=str(data.task),
        split=origin.split,
        missing=origin.missing,
        method=learner.method,
        backbone=learner.backbone,
        depth=learner.depth,
        seed=origin.seed,
        metric=learner.metric,
        kernels="fused" if learner.is_fused(device) else "reference",
        settings=settings,
    )


@torch.inference_mode(False)
def run(
    data: Dataset,
    learner: Learner,
    seed: int = 0,
    device: torch.device = CPU,
    test: bool = True,
    limits: Limits = Limits(),
    keep_fitted: bool = False,
) -> Result:
    """Fit once. The test labels are read at the very end, if `test`.

    Ctrl-C after the first epoch ends the training, and gives the best model so far with the status `interrupted`.
    """
    record, data = describe(data, learner, seed, device, test), hold_out(data, seed)
    problem = Problem.of(data, seed, learner.metric)
    if isinstance(learner, Network):
        problem = replace(problem, task=replace(problem.task, own_metric=learner.settings.own.metric))
        record = replace(record, kernels="triton") if _runs_on_triton(learner, device) else record
    with seeded(seed, device), within_cpu_quota():
        fitted = learner.fit(problem, device, limits)
    record = replace(record, depth=fitted.depth, heads=fitted.heads, prefixes=fitted.prefixes, notes=fitted.notes)
    record = with_history(record, fitted.history)
    if record.status == "diverged":
        return Result(**record.stored())
    scored, interrupted = finish(lambda: with_scores(record, problem, fitted.logits, data.y if test else None))
    for note in scored.notes[len(fitted.notes) :]:
        progress.say(note)
    scored = replace(scored, status="interrupted" if interrupted else scored.status)
    return Result(**scored.stored(), model=fitted.model, fitted=fitted if keep_fitted else None)


def _runs_on_triton(learner: Network, device: torch.device) -> bool:
    """`describe` cannot tell, because the parent of a sweep's workers does not open their GPU."""
    if gpu.applies_to(device) and not learner.is_fused(CPU):
        gpu.decline(f"The layers of {learner.backbone} run their own code.")
        return False
    return gpu.run_on(device)


def with_history(record: Run, history: History) -> Run:
    notes = [_STATUS_NOTES[history.status].format(history.epochs)] if history.status in _STATUS_NOTES else []
    return replace(
        record,
        status=history.status,
        epochs=history.epochs,
        best_epoch=history.best_epoch,
        seconds_per_epoch=statistics.median(history.seconds),
        history={"train_loss": history.train_loss, "val_loss": history.val_loss, "val": history.val},
        notes=[*record.notes, *notes],
    )


def with_scores(
    record: Run, problem: Problem, logits_of: Callable[[np.ndarray], np.ndarray], all_labels: np.ndarray | None
) -> Run:
    """The record with the score of each part. The test part is scored only if `all_labels` are given."""
    y, task, notes = problem.data.y if all_labels is None else all_labels, problem.task, list(record.notes)
    scores: dict[str, float | None] = {}
    for part in ("train", "val", "test") if all_labels is not None and len(problem.split.test) else ("train", "val"):
        logits = logits_of(rows := getattr(problem.split, part))
        score = task.score(logits, y[rows])
        scores[part] = None if math.isnan(score) else score
        if math.isnan(score):
            is_finite = np.isfinite(task.target.decode(logits)).all()
            cause = "their labels are all alike" if is_finite else "the predictions overflow"
            notes.append(f"The {part} rows have no {task.metric}, because {cause}.")
    predicted = task.target.decode(logits)
    if all_labels is None:  # One of many runs that are compared on validation.
        details = task.target.against_measured(predicted, y[rows], part)
    else:
        details = held_out_details(task.target, predicted, y[rows], part)
    return replace(
        record, train=scores["train"], val=scores["val"], test=scores.get("test"), details=details, notes=notes
    )
