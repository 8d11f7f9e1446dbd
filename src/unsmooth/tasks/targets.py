"""The kinds of target. Each has its own loss, link function and output columns.

Labels `y` are float64 [rows, targets], with NaN for unknown. A model gives logits [rows, outputs], which `decode` turns
into predictions: probabilities, or values in the user's units.
"""

import math
import re
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np
from scipy import special

from unsmooth.fields import setting
from unsmooth.tasks.metrics import METRICS, Metric

if TYPE_CHECKING:
    from torch import Tensor

_MOST_SCATTER_POINTS = 1000


@dataclass(frozen=True, kw_only=True)
class LossSettings:
    loss: Literal["mse", "rmse", "mae"] = setting(
        "mse", "The loss of a regression: the mean squared error, its root, or the mean absolute error."
    )
    class_weights: Literal["none", "balanced"] = setting(
        "none", "With balanced, every class weighs the same in the loss, however rare it is."
    )
    label_smoothing: float = setting(0.0, "The share of each training label that is spread over all classes.", below=1)


@dataclass(frozen=True, kw_only=True)
class Target(ABC):
    """What is predicted for each row.

    Attributes:
        names: The names of the columns of `y`.
        classes: The name of each class index. Flags name no and yes here, unless those are 0 and 1.
        log_scale: The logarithm of a number is fitted. `y` stays in the user's units.
        centre: With `scale`, how `fitted` standardises numbers.
    """

    kind: ClassVar[str]

    names: tuple[str, ...]
    classes: tuple[str, ...] = ()
    log_scale: bool = False
    centre: tuple[float, ...] = (0.0,)
    scale: tuple[float, ...] = (1.0,)

    @property
    def outputs(self) -> int:
        return len(self.names)

    @property
    def metrics(self) -> list[Metric]:
        return [metric for metric in METRICS.values() if self.kind in metric.kinds]

    def fitted(self, y: np.ndarray) -> Self:
        """This target, with any scaling that it takes from the training labels."""
        return self

    def objection(self, settings: LossSettings) -> str | None:
        """Why these settings do not fit this kind of target, if they do not."""
        if settings.loss == "mae" and self.kind != "regression":
            return "loss=mae is for regression"
        if self.kind != "classification" and (settings.class_weights != "none" or settings.label_smoothing):
            return "class_weights and label_smoothing are for classification"
        return None

    def ideal_predictions(self, y: np.ndarray) -> np.ndarray:
        """[rows, outputs]: what a model that knew the labels would predict."""
        return y

    def scaled(self, y: np.ndarray) -> np.ndarray:
        """The labels in the units that the model is trained in."""
        return y

    @abstractmethod
    def link(self, logits: np.ndarray) -> np.ndarray:
        """From logits [..., outputs] to probabilities, or to values in the units that the model is trained in."""

    def decode(self, logits: np.ndarray) -> np.ndarray:
        return self.link(logits.astype(np.float64))

    def row_weights(self, y: np.ndarray, settings: LossSettings) -> np.ndarray:
        """The weight of each training row in the loss."""
        return np.ones(len(y))

    @abstractmethod
    def losses(self, logits: "Tensor", labels: "Tensor", settings: LossSettings) -> "Tensor":
        """[heads, rows, targets]: each label's loss, from logits [heads, rows, outputs] and scaled, finite labels."""

    def mean_loss(self, means: "Tensor", settings: LossSettings) -> "Tensor":
        """One number, from each head's mean loss."""
        return means.mean()

    def score(self, metric: Metric, predicted: np.ndarray, y: np.ndarray) -> float:
        """NaN where the metric is not defined."""
        if not len(y) or not np.isfinite(predicted).all():
            return math.nan
        return metric.of_columns(*self.scored_columns(metric, y, predicted))

    def scored_columns(self, metric: Metric, y: np.ndarray, predicted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The labels and the predictions, with one column for each score that the metric averages."""
        return y, predicted

    def constant_guess(self, metric: Metric, y: np.ndarray) -> np.ndarray:
        """[outputs]: the one prediction that scores best on all these rows."""
        columns = [column[~np.isnan(column)] for column in self.ideal_predictions(y).T]
        return np.array([metric.best_constant(column) if len(column) else 0.0 for column in columns])

    @abstractmethod
    def columns(self, predicted: np.ndarray) -> dict[str, np.ndarray]:
        """The columns of a table of predictions."""

    @abstractmethod
    def against_measured(self, predicted: np.ndarray, y: np.ndarray, part: str) -> dict[str, Any]:
        """A confusion matrix, or points of predicted against measured, in the form of `Run.details`."""

    def decisions(self, predicted: np.ndarray) -> np.ndarray:
        """[rows, targets]: the labels that these predictions stand for."""
        return predicted

    def label_values(self, y: np.ndarray) -> np.ndarray:
        """[rows, targets]: the labels as the user wrote them."""
        return y

    def by_target(self, heading: str, values: np.ndarray) -> dict[str, np.ndarray]:
        headings = [f"{heading}_{name}" for name in self.names] if len(self.names) > 1 else [heading]
        return dict(zip(headings, values.T, strict=True))


@dataclass(frozen=True, kw_only=True)
class Classes(Target):
    """One class for each row, which `y` holds as its index. The loss is the cross-entropy."""

    kind = "classification"

    @property
    def outputs(self) -> int:
        return len(self.classes)

    def ideal_predictions(self, y: np.ndarray) -> np.ndarray:
        return (y == np.arange(self.outputs)).astype(float)

    def link(self, logits: np.ndarray) -> np.ndarray:
        return special.softmax(logits, -1)

    def row_weights(self, y: np.ndarray, settings: LossSettings) -> np.ndarray:
        if settings.class_weights == "none":
            return np.ones(len(y))
        _, class_of_row, counts = np.unique(y[:, 0], return_inverse=True, return_counts=True)
        return len(y) / (len(counts) * counts[class_of_row])

    def losses(self, logits: "Tensor", labels: "Tensor", settings: LossSettings) -> "Tensor":
        from torch.nn.functional import cross_entropy

        classes, smoothing = labels[:, 0].long().expand(len(logits), -1), settings.label_smoothing
        return cross_entropy(logits.transpose(1, 2), classes, reduction="none", label_smoothing=smoothing)[..., None]

    def scored_columns(self, metric: Metric, y: np.ndarray, predicted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if not metric.scores_each_class:
            return y, self.decisions(predicted)
        if metric.scores_decisions:
            predicted = self.ideal_predictions(self.decisions(predicted))
        first = 1 if self.outputs == 2 else 0  # Of two classes, the second is the positive one.
        return self.ideal_predictions(y)[:, first:], predicted[:, first:]

    def constant_guess(self, metric: Metric, y: np.ndarray) -> np.ndarray:
        """The shares of the classes, unless only decisions for the positive class count."""
        if self.outputs == 2 and metric.scores_decisions and metric.scores_each_class:
            return np.array([0.0, 1.0])
        return self.ideal_predictions(y).sum(0) / max(len(y), 1)

    def columns(self, predicted: np.ndarray) -> dict[str, np.ndarray]:
        probabilities = {f"probability_{name}": column for name, column in zip(self.classes, predicted.T, strict=True)}
        return {"prediction": _class_values(self.classes)[predicted.argmax(1)], **probabilities}

    def decisions(self, predicted: np.ndarray) -> np.ndarray:
        return predicted.argmax(1, keepdims=True)

    def label_values(self, y: np.ndarray) -> np.ndarray:
        return _named(self.classes, y)

    def against_measured(self, predicted: np.ndarray, y: np.ndarray, part: str) -> dict[str, Any]:
        return _confusion(self.classes, y[:, 0], predicted.argmax(1), part)


@dataclass(frozen=True, kw_only=True)
class Flags(Target):
    """Any number of yes-or-no labels for each row. The loss is the binary cross-entropy."""

    kind = "multilabel"

    @property
    def answers(self) -> tuple[str, ...]:
        return self.classes or ("0", "1")

    def link(self, logits: np.ndarray) -> np.ndarray:
        return special.expit(logits)

    def losses(self, logits: "Tensor", labels: "Tensor", settings: LossSettings) -> "Tensor":
        from torch.nn.functional import binary_cross_entropy_with_logits

        return binary_cross_entropy_with_logits(logits, labels.expand_as(logits), reduction="none")

    def scored_columns(self, metric: Metric, y: np.ndarray, predicted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return y, self.decisions(predicted) if metric.scores_decisions else predicted

    def columns(self, predicted: np.ndarray) -> dict[str, np.ndarray]:
        answers = _class_values(self.answers)[(predicted > 0.5).astype(int)]
        return self.by_target("prediction", answers) | self.by_target("probability", predicted)

    def decisions(self, predicted: np.ndarray) -> np.ndarray:
        return predicted > 0.5

    def label_values(self, y: np.ndarray) -> np.ndarray:
        return _named(self.answers, y)

    def against_measured(self, predicted: np.ndarray, y: np.ndarray, part: str) -> dict[str, Any]:
        known = ~np.isnan(y)
        return _confusion(self.answers, y[known], predicted[known] > 0.5, part)


@dataclass(frozen=True, kw_only=True)
class Presence(Flags):
    """Whether a pair of nodes has a link. Half of the rows have one, unlike real pairs, so only their order counts."""

    @property
    def metrics(self) -> list[Metric]:
        return [metric for metric in METRICS.values() if "links" in metric.kinds]

    @property
    def answers(self) -> tuple[str, ...]:
        return "no link", "link"

    def columns(self, predicted: np.ndarray) -> dict[str, np.ndarray]:
        return {"score": predicted[:, 0]}


@dataclass(frozen=True, kw_only=True)
class Numbers(Target):
    """Measurements. The model fits (y − centre) / scale, after the logarithm if there is one, by least squares."""

    kind = "regression"

    def fitted(self, y: np.ndarray) -> Self:
        values = np.ma.masked_invalid(np.log(y) if self.log_scale else y)
        centre, spread = values.mean(0).filled(0), values.std(0).filled(0)
        return replace(self, centre=tuple(centre.tolist()), scale=tuple(np.where(spread > 0, spread, 1).tolist()))

    def scaled(self, y: np.ndarray) -> np.ndarray:
        return ((np.log(y) if self.log_scale else y) - self.centre) / self.scale

    def link(self, logits: np.ndarray) -> np.ndarray:
        return logits

    def decode(self, logits: np.ndarray) -> np.ndarray:
        values = logits.astype(np.float64) * self.scale + self.centre
        with np.errstate(over="ignore"):
            return np.exp(values) if self.log_scale else values

    def losses(self, logits: "Tensor", labels: "Tensor", settings: LossSettings) -> "Tensor":
        return (logits - labels).abs() if settings.loss == "mae" else (logits - labels).square()

    def mean_loss(self, means: "Tensor", settings: LossSettings) -> "Tensor":
        return (means.clamp_min(1e-12).sqrt() if settings.loss == "rmse" else means).mean()

    def columns(self, predicted: np.ndarray) -> dict[str, np.ndarray]:
        return self.by_target("prediction", predicted)

    def against_measured(self, predicted: np.ndarray, y: np.ndarray, part: str) -> dict[str, Any]:
        points = {}
        for name, guess, truth in zip(self.names, predicted.T, y.T, strict=True):
            shown = np.random.default_rng(0).permutation(np.flatnonzero(~np.isnan(truth)))[:_MOST_SCATTER_POINTS]
            points[name] = {"measured": truth[shown].tolist(), "predicted": guess[shown].tolist()}
        return {"scatter": {"part": part, "targets": points}}


TARGETS: dict[str, type[Target]] = {target.kind: target for target in (Classes, Numbers, Flags)}


def _class_values(names: tuple[str, ...]) -> np.ndarray:
    """Whole numbers come back as numbers, so that they compare equal to the user's labels. `007` stays text."""
    numbered = all(re.fullmatch(r"0|-?[1-9][0-9]{0,6}", name) for name in names)
    return np.array([int(name) for name in names]) if numbered else np.array(names, object)


def _named(classes: tuple[str, ...], y: np.ndarray) -> np.ndarray:
    """An unknown label is None."""
    return np.array([*_class_values(classes).tolist(), None], object)[np.nan_to_num(y, nan=-1).astype(int)]


def _confusion(classes: tuple[str, ...], measured: np.ndarray, predicted: np.ndarray, part: str) -> dict[str, Any]:
    counts = np.bincount(measured.astype(int) * len(classes) + predicted, minlength=len(classes) ** 2)
    return {"confusion": {"part": part, "classes": list(classes), "counts": counts.reshape(len(classes), -1).tolist()}}
