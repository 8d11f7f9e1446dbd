"""One run: from data, settings and a seed to a model and its record."""

import hashlib
import inspect
import math
import statistics
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch

from unsmooth import __version__, progress
from unsmooth.data.dataset import Dataset, Split
from unsmooth.data.missing import blank
from unsmooth.data.splits import make_split, split_name
from unsmooth.errors import InputError
from unsmooth.kernels.launch import fused
from unsmooth.nn.backbones.pyg import PyG
from unsmooth.nn.stack import Stack
from unsmooth.records import Run, to_json
from unsmooth.training import memory, ranks
from unsmooth.training.batches import for_inference
from unsmooth.training.build import build_stack
from unsmooth.training.evidence import against_measured, scores_by_head, shallowest_within
from unsmooth.training.inputs import Inputs, Scaler, featured, prepare
from unsmooth.training.interrupts import finish
from unsmooth.training.loop import History, Limits, Trainer, infer
from unsmooth.training.model import Model, rewired
from unsmooth.training.objective import Objective
from unsmooth.training.scores import score
from unsmooth.training.settings import Settings

CPU = torch.device("cpu")


@dataclass(frozen=True, kw_only=True)
class Result(Run):
    """A run's record, with its model. A run that diverged has none."""

    model: Model | None = field(default=None, repr=False, compare=False)

    @property
    def record(self) -> Run:
        return Run(**self.stored())


def describe(data: Dataset, settings: Settings, seed: int, device: torch.device = CPU, test: bool = True) -> Run:
    """The record that the run will fill in. Its key changes with anything that could change the result."""
    if not isinstance(seed, int | np.integer) or not 0 <= seed < 2**32:
        raise InputError(f"The seed must be a whole number from 0 to {2**32 - 1}, not {seed!r}.")
    named = (
        __version__,
        data.digest,
        settings.method,
        _identity(settings),
        settings.flat(),
        int(seed),
        device.type,
        test,
    )
    return Run(
        key=hashlib.sha256(to_json(named).encode()).hexdigest()[:24],
        data=data.name,
        task=str(data.task),
        split=split_name(data),
        missing=data.missing,
        method=settings.method,
        backbone=settings.backbone_name,
        depth=settings.depth,
        seed=int(seed),
        metric=settings.metric,
        kernels="fused" if device.type == "cpu" and fused() and not isinstance(settings.backbone, PyG) else "reference",
        settings=settings.flat(),
    )


@torch.inference_mode(False)
def run(
    data: Dataset,
    settings: Settings,
    seed: int = 0,
    device: torch.device = CPU,
    test: bool = True,
    limits: Limits = Limits(),
) -> Result:
    """Train once. The test labels are read at the very end, if `test`.

    Ctrl-C after the first epoch ends the training, and gives the best model so far with the status `interrupted`.
    """
    record = describe(data, settings, seed, device, test)
    recompute, needed = memory.plan(data, settings, device)
    split = make_split(data, seed)
    data = featured(blank(data, split, seed), settings)
    scaler = Scaler.fit(settings.scaling, data, split.train)
    inputs = prepare(data, settings, scaler, device)
    with seeded(seed, device):
        notes = [note for remedy in settings.remedies for note in remedy.notes(data, inputs.graph)]
        notes += [f"States are recomputed, to train within about {memory.size(needed)}."] * recompute
        for note in notes:
            progress.say(note)
        said = len(notes)
        model = Model(
            settings=settings,
            encoding=data.encoding,
            origin={"split": record.split, "missing": record.missing, "seed": record.seed},
            edge_features=0 if data.edge_attr is None else data.edge_attr.shape[1],
            scaler=scaler,
            objective=Objective.fit(data.task, data.y[split.train]),
            stacks=(),
        )
        visible = without_test_labels(data.y, split)
        model, inputs, history = _train(model, inputs, visible, split, seed, recompute, limits)
        found = _course(history, notes)
        if history.status != "diverged":
            scores, interrupted = finish(lambda: _assess(model, inputs, data.y, split, test))
            notes += scores.pop("notes")
            found |= scores | ({"status": "interrupted"} if interrupted else {})
        for note in notes[said:] if history.status != "diverged" else []:
            progress.say(note)
    return Result(**record.stored() | found)


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed PyTorch, and give the caller's random state back afterwards."""
    with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
        torch.default_generator.manual_seed(int(seed))
        if device.type == "cuda":
            with torch.cuda.device(device):
                torch.cuda.manual_seed(int(seed))
        with torch.enable_grad():
            yield


def without_test_labels(y: np.ndarray, split: Split) -> np.ndarray:
    visible, rows = np.full_like(y, np.nan), np.concatenate([split.train, split.val])
    visible[rows] = y[rows]
    return visible


def _train(
    model: Model, inputs: Inputs, y: np.ndarray, split: Split, seed: int, recompute: bool, limits: Limits
) -> tuple[Model, Inputs, History]:
    settings = model.settings

    def fit(inputs: Inputs) -> tuple[Stack, History]:
        stack = _new_stack(model, settings, inputs)
        stack.recompute = recompute
        if ranks.rank():  # The same weights in every process, but not the same dropout.
            torch.manual_seed(int(torch.randint(2**31, ())) + ranks.rank())
        return stack, Trainer(stack, inputs, y, split, model.objective, settings, seed, limits).fit()

    stack, history = fit(inputs)
    stacks = [stack]
    try:
        while history.status == "done" and len(stacks) <= sum(remedy.rounds() for remedy in settings.remedies):
            changed = rewired(inputs, stacks[-1], settings)
            stack, attempt = fit(changed)
            if attempt.status == "interrupted":
                raise KeyboardInterrupt
            if attempt.status == "diverged" or attempt.merit <= history.merit:
                break
            stacks, inputs, history = [*stacks, stack], changed, attempt
    except KeyboardInterrupt:
        history.status = "interrupted"
    return replace(model, stacks=tuple(stacks)), inputs, history


def _new_stack(model: Model, settings: Settings, inputs: Inputs) -> Stack:
    return build_stack(settings, model.task, inputs.x.shape[1], model.edge_features).to(inputs.graph.device)


def _course(history: History, notes: list[str]) -> dict[str, Any]:
    epochs = len(history.val)
    if history.status == "diverged":
        notes.append(f"The loss stopped being finite in epoch {epochs}. Try a lower lr, or a norm such as pairnorm.")
    if history.status == "interrupted":
        notes.append(f"Interrupted after epoch {epochs}. The model is the best one up to then.")
    if history.status in ("cut", "timed-out"):
        notes.append("Stopped early, " + ("since it lagged." if history.status == "cut" else "for want of time."))
    return {
        "status": history.status,
        "epochs": epochs,
        "best_epoch": history.best_epoch,
        "seconds_per_epoch": statistics.median(history.seconds),
        "history": {name: getattr(history, name) for name in ("train_loss", "val_loss", "val")},
        "notes": notes,
    }


def _assess(model: Model, inputs: Inputs, y: np.ndarray, split: Split, test: bool) -> dict[str, Any]:
    settings, objective, found, notes = model.settings, model.objective, dict[str, Any](), []
    logits = infer(model.stacks[-1], for_inference(inputs, split.val, model.task.level))
    if len(logits) > 1:
        found["heads"], found["prefixes"] = scores_by_head(logits, y[split.val], objective, settings.metric)
        if settings.trim is not None:
            model = _trimmed(model, inputs, shallowest_within(found["prefixes"], settings.trim, settings.metric))
            found["depth"] = model.settings.depth
            notes.append(
                f"Trimmed from {settings.depth} layers to {found['depth']}, the fewest whose validation "
                f"{settings.metric} is within {settings.trim:.1%} of the best prefix's."
            )
    for part in ("train", "val", "test") if test and len(split.test) else ("train", "val"):
        rows = getattr(split, part)
        predicted = objective.decode(infer(model.stacks[-1], for_inference(inputs, rows, model.task.level)).mean(0))
        value = score(settings.metric, model.task, predicted, y[rows])
        found[part] = None if math.isnan(value) else value
        found["details"] = against_measured(model.task, predicted, y[rows], part)
        if math.isnan(value):
            notes.append(f"The {part} rows have no {settings.metric}: they hold one class only, or overflow.")
    return found | {"model": model, "notes": notes}


def _trimmed(model: Model, inputs: Inputs, depth: int) -> Model:
    settings = replace(model.settings, depth=depth)
    stack, trained = _new_stack(model, settings, inputs), model.stacks[-1].state_dict()
    # A shallower stack has a subset of the tensors, and the first rows of those that hold one row per head.
    shapes = {name: tuple(map(slice, tensor.shape)) for name, tensor in stack.state_dict().items()}
    stack.load_state_dict({name: trained[name][shape] for name, shape in shapes.items()})
    return replace(model, settings=settings, stacks=(stack.eval(),))


def _identity(settings: Settings) -> list[str]:
    """A user's own convolution is known by its code and by what it builds."""
    names = [settings.backbone_name]
    if isinstance(backbone := settings.backbone, PyG) and backbone.label.startswith("custom:"):
        with torch.random.fork_rng(devices=[]):
            conv = backbone.factory(settings.width, settings.width)
        plain = {name: value for name, value in vars(conv).items() if isinstance(value, bool | int | float | str)}
        names += [repr(conv), repr(plain)]
        for code in (backbone.factory, type(conv)):
            with suppress(OSError, TypeError):
                names.append(inspect.getsource(code))
    return names
