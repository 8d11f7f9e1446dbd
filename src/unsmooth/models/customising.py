"""Give a network a user's own metric, loss and callbacks, and take them out of the trained model again."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from unsmooth.data.dataset import Dataset
from unsmooth.data.splits import make_split
from unsmooth.errors import InputError
from unsmooth.models.fingerprint import fingerprint
from unsmooth.models.learner import Learner
from unsmooth.models.model import Model
from unsmooth.models.network import Network
from unsmooth.models.registry import BackboneChoice, resolve
from unsmooth.tasks.metrics import LOWER_IS_BETTER, METRICS
from unsmooth.training.own_functions import OwnFunctions


def resolve_with_functions(
    data: Dataset, method: str, backbone: BackboneChoice, overrides: Mapping[str, Any], callbacks: Any = ()
) -> Learner:
    """As `resolve`, but the settings `metric` and `loss` may be functions."""
    callbacks = tuple(callbacks or ()) if isinstance(callbacks, Iterable | None) else (callbacks,)
    if not all(map(callable, callbacks)):
        raise InputError("callbacks= takes a list of functions, each of which is called with the latest epoch.")
    functions = {name: overrides[name] for name in ("metric", "loss") if callable(overrides.get(name))}
    learner = resolve(data, method, backbone, {name: v for name, v in overrides.items() if name not in functions})
    if not (functions or callbacks):
        return learner
    if not isinstance(learner, Network):
        raise InputError(f"Functions as metric, loss or callbacks are for networks, and {learner.backbone} is none.")
    settings, own = learner.settings, OwnFunctions(**functions, callbacks=callbacks)
    if own.loss is not None:
        if built_in := sorted(overrides.keys() & {"class_weights", "label_smoothing"}):
            raise InputError(f"{built_in[0]} is a setting of our loss. Put it into your function instead.")
        own = replace(own, loss_name=_name(own.loss, taken=("mse", "rmse")))
    if own.metric is not None:
        name = _name(own.metric, taken=METRICS) + ("" if _is_higher_better(own.metric, data) else LOWER_IS_BETTER)
        settings = replace(settings, selection=replace(settings.selection, metric=name))
    return replace(learner, settings=replace(settings, own=own))


def without_functions(model: Model, data: Dataset) -> Model:
    """A model holds no code. One that was chosen by a user's metric is scored by the data's usual one from now on."""
    learner = getattr(model, "learner", None)
    if not isinstance(learner, Network) or learner.settings.own == OwnFunctions():
        return model
    metric = learner.metric if learner.settings.own.metric is None else data.task.metric
    changes: dict[str, Any] = {
        "learner": replace(learner, settings=replace(learner.settings, own=OwnFunctions())).changed({"metric": metric}),
        "task": replace(model.task, metric=metric, own_metric=None),
    }
    return replace(model, **changes)


def _name(function: Callable[..., Any], taken: Iterable[str]) -> str:
    """A function without a name of its own is told from others by its code."""
    name = getattr(function, "__name__", "")
    if not name.isidentifier():
        return f"function {fingerprint(function)[:4]}"
    return f"own {name}" if name in taken else name


def _is_higher_better(metric: Callable[..., Any], data: Dataset) -> bool:
    """Whether it scores perfect predictions of the training labels above the same predictions in another order."""
    task, y = replace(data.task, own_metric=metric), data.y[make_split(data, 0).train]
    perfect = np.nan_to_num(task.target.ideal_predictions(y))
    try:
        best, shuffled = (
            task.score_predictions(p, y) for p in (perfect, np.random.default_rng(0).permutation(perfect))
        )
    except (ValueError, TypeError, IndexError) as error:
        given = "probabilities [rows, classes]" if task.target.kind == "classification" else "predictions"
        raise InputError(
            f"metric= failed on labels and {given}, as NumPy arrays: {error}. It must return one number. For a metric "
            "of predicted classes, write lambda y, p: f1_score(y, p.argmax(1), average='macro')."
        ) from error
    if (stated := getattr(metric, "higher_is_better", None)) is not None:
        return bool(stated)
    if best == shuffled or math.isnan(best - shuffled):
        raise InputError(
            "metric= does not tell perfect predictions from shuffled ones, so its direction is unknown. Give the "
            "function an attribute higher_is_better."
        )
    return best > shuffled
