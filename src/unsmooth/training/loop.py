"""The one training loop. It names no remedy, and is given no test label."""

import math
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

from unsmooth import progress
from unsmooth.data.dataset import Split
from unsmooth.records import HIGHER_IS_BETTER
from unsmooth.training import ranks
from unsmooth.training.batches import Batch, for_inference, for_training
from unsmooth.training.inputs import Inputs
from unsmooth.training.objective import Objective
from unsmooth.training.scores import score
from unsmooth.training.settings import Settings

_LEAST_PROGRESS = 1e-3  # Of the validation loss. A model that makes no error lowers it for ever.


@dataclass(frozen=True)
class Limits:
    """What may end a training before its settings do.

    Attributes:
        until: A `time.monotonic()`. A cosine schedule hurries, so that it has run its course by then.
        hurdles: For some epochs, the validation score that it must have reached by then.
        assured: Seconds that it gets after its first epoch in any case. That epoch may have to compile kernels.
    """

    until: float = math.inf
    hurdles: Mapping[int, float] = field(default_factory=dict)
    assured: float = 0.0


@dataclass
class History:
    status: Literal["done", "interrupted", "diverged", "cut", "timed-out"] = "done"
    train_loss: list[float] = field(default_factory=list)
    val_loss: list[float] = field(default_factory=list)
    val: list[float] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)
    best_epoch: int = 0
    merit: tuple[float, ...] = (-math.inf,)  # Of the best epoch. Higher is better, and later entries break ties.


class Trainer:
    """Trains any module that is called like a `Stack`. `y` needs the training and validation labels only."""

    def __init__(
        self,
        stack: nn.Module,
        inputs: Inputs,
        y: np.ndarray,
        split: Split,
        objective: Objective,
        settings: Settings,
        seed: int,
        limits: Limits = Limits(),
    ) -> None:
        self.stack, self.y, self.objective, self.settings = stack, y, objective, settings
        self.device, level = inputs.graph.device, objective.task.level
        self.shared = ranks.shared(stack)
        self.optimizer = _optimizer(stack, settings, self.device)
        self.epochs = for_training(inputs, split.train, level, settings, seed)
        self.val_batches, self.val_y = list(for_inference(inputs, split.val, level)), y[split.val]
        self.val_target = objective.encode(self.val_y, self.device)
        self.rewirers, self.penalisers = settings.at("graph"), settings.at("penalty")
        self.class_weights = (
            objective.balance(y[split.train], self.device) if settings.class_weights != "none" else None
        )
        self.limits, self.seconds = limits, math.inf  # Those for the epochs after the first, once that has ended.

    def fit(self) -> History:
        """Train until validation stops improving or Ctrl-C, and leave the stack with the best epoch's weights."""
        history, best, progressed, lowest = History(), None, 0, math.inf
        try:
            with progress.bar("Training", self.settings.epochs) as advance:
                while self._epoch(history):
                    epoch, loss = len(history.val), history.val_loss[-1]
                    merit = self._merit(epoch, history.val[-1], loss)
                    # The loss counts too, because a deep model's score can lie flat for long while the model learns.
                    if merit[0] > history.merit[0] or loss < lowest - _LEAST_PROGRESS:
                        progressed, lowest = epoch, min(lowest, loss)
                    if merit > history.merit:
                        best = {name: tensor.clone() for name, tensor in self.stack.state_dict().items()}
                        history.merit, history.best_epoch = merit, epoch
                    advance(f"validation {self.settings.metric} {history.val[history.best_epoch - 1]:.4f}")
                    if epoch == self.settings.epochs or 0 < self.settings.patience <= epoch - progressed:
                        break
                    if self._is_over_a_limit(history):
                        break
        except KeyboardInterrupt:
            if not history.best_epoch:
                raise
            history.status = "interrupted"
        if best is not None:
            self.stack.load_state_dict(best)
        self.stack.eval().zero_grad()
        return history

    def train_pass(self) -> float:
        self.stack.train()
        losses = [self._step(batch) for batch in next(self.epochs)]
        ranks.agree(self.stack)
        return torch.stack(losses).mean().item()

    def validate(self) -> tuple[float, float]:
        """The score and the loss of the mean of the heads."""
        logits = infer(self.stack, self.val_batches).mean(0)
        loss = self.objective.loss(*self.objective.errors(logits[None], self.val_target), self.settings.loss).item()
        return score(self.settings.metric, self.objective.task, self.objective.decode(logits), self.val_y), loss

    def _epoch(self, history: History) -> bool:
        """Run one more, and say whether its numbers are finite."""
        for group in self.optimizer.param_groups:
            group["lr"] = learning_rate(self.settings, len(history.val), sum(history.seconds[1:]) / self.seconds)
        start = time.perf_counter()
        train_loss, (val, val_loss) = self.train_pass(), self.validate()
        history.seconds.append(time.perf_counter() - start)
        if len(history.seconds) == 1:
            self.seconds = max(self.limits.until - time.monotonic(), self.limits.assured)
        history.train_loss.append(train_loss)
        history.val_loss.append(val_loss)
        history.val.append(val)
        if not math.isfinite(train_loss + val_loss):
            history.status = "diverged"
        return history.status == "done"

    def _is_over_a_limit(self, history: History) -> bool:
        sign = 1 if HIGHER_IS_BETTER[self.settings.metric] else -1
        hurdle, later = self.limits.hurdles.get(len(history.val)), history.seconds[1:]
        if hurdle is not None and all(sign * val < sign * hurdle for val in history.val):
            history.status = "cut"
        elif sum(later) + sum(later[-1:]) >= self.seconds:
            history.status = "timed-out"
        return history.status != "done"

    def _step(self, batch: Batch) -> Tensor:
        self.optimizer.zero_grad()
        graph = batch.graph
        for remedy in self.rewirers:
            graph = remedy.graph(graph)
        logits, last = self.shared(batch.x, graph, batch.scored)
        target = self.objective.encode(self.y[batch.rows], self.device)
        sums, count = self.objective.errors(logits, target, self.class_weights, self.settings.label_smoothing)
        loss = self.objective.loss(
            ranks.total(sums * batch.counts), ranks.total(count * batch.counts), self.settings.loss
        )
        batch.penalties = batch.penalties or [remedy.penalty(batch.graph) for remedy in self.penalisers]
        for penalty in batch.penalties:
            loss = loss + ranks.total(penalty(last) * batch.counts) / ranks.total(loss.new_tensor(batch.counts))
        loss.backward()
        self.optimizer.step()
        return loss.detach()

    def _merit(self, epoch: int, val: float, loss: float) -> tuple[float, ...]:
        if self.settings.select == "last":
            return (epoch,)
        if self.settings.select == "loss" or math.isnan(val):
            return (-loss,)
        return (val if HIGHER_IS_BETTER[self.settings.metric] else -val), -loss


@torch.no_grad()
def infer(stack: nn.Module, batches: Iterable[Batch]) -> Tensor:
    """[heads, rows, outputs]."""
    stack.eval()
    return torch.cat([stack(batch.x, batch.graph, batch.scored)[0] for batch in batches], 1)


def learning_rate(settings: Settings, epoch: int, share_of_time: float = 0.0) -> float:
    if settings.schedule == "cosine":
        return settings.lr * (1 + math.cos(max(math.pi * epoch / settings.epochs, math.pi * share_of_time))) / 2
    return settings.lr * (0.5 ** (epoch // settings.halve_every) if settings.schedule == "halve" else 1)


def _optimizer(stack: nn.Module, settings: Settings, device: torch.device) -> torch.optim.Optimizer:
    layer_decay = settings.weight_decay if settings.layer_decay == "same" else settings.layer_decay
    by_decay: dict[float, list[nn.Parameter]] = {}
    for name, parameter in stack.named_parameters():
        by_decay.setdefault(layer_decay if name.startswith("layers.") else settings.weight_decay, []).append(parameter)
    groups = [{"params": parameters, "weight_decay": decay} for decay, parameters in by_decay.items()]
    fused = device.type in ("cpu", "cuda")
    if settings.optimizer == "sgd":
        return torch.optim.SGD(groups, settings.lr, settings.momentum, fused=fused)
    return torch.optim.Adam(groups, settings.lr, fused=fused)
