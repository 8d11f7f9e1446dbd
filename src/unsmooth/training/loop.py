"""The one training loop. It names no remedy, and is given no test label."""

import math
import time
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from unsmooth import progress
from unsmooth.batches import Batch, Inputs
from unsmooth.data.dataset import Split
from unsmooth.tasks.metrics import METRICS
from unsmooth.tasks.task import Task
from unsmooth.training import ranks
from unsmooth.training.loss import Loss
from unsmooth.training.own_functions import Epoch, OwnLoss
from unsmooth.training.selection import History, Limits
from unsmooth.training.settings import Settings

_LEAST_LOSS_PROGRESS = 1e-3  # Without a threshold, a model that makes no error would lower its loss for ever.


class Trainer:
    """Trains any module that is called like a `Stack`. `y` needs the training and validation labels only."""

    def __init__(
        self,
        stack: nn.Module,
        inputs: Inputs,
        y: np.ndarray,
        split: Split,
        task: Task,
        settings: Settings,
        seed: int,
        limits: Limits = Limits(),
    ) -> None:
        device, random = inputs.graph.device, np.random.default_rng(seed)
        self.stack, self.task, self.settings, self.limits = stack, task, settings, limits
        self.shared = ranks.shared(stack)
        self.optimizer = settings.optimization.build(stack, device)
        self.epochs = task.level.training_epochs(inputs, split.train, settings.batching, random, ranks.process())
        self.train_loss: Loss | OwnLoss = Loss(task.target, y, settings.loss, split.train, device)
        self.val_loss: Loss | OwnLoss = Loss(
            task.target, y, replace(settings.loss, label_smoothing=0), split.train, device
        )
        if settings.own.loss is not None:
            self.train_loss = self.val_loss = OwnLoss(settings.own.loss, task.target, y, device)
        self.val_rows, self.val_y = split.val, y[split.val]
        self.val_batches = list(task.level.inference_batches(inputs, split.val))
        self.batch_remedies, self.graph_remedies = settings.at("batch"), settings.at("graph")
        self.penalties = [remedy.penalties(inputs.graph) for remedy in settings.at("penalty")]
        self.is_validated = False  # Whether the latest epoch was.
        self.seconds_allowed = math.inf  # For the epochs after the first. It is set once that epoch has ended.

    def fit(self) -> History:
        """Train until validation stops improving or Ctrl-C, and leave the stack with the best epoch's weights."""
        selection, history = self.settings.selection, History()
        best_weights, last_progress, lowest_loss = None, 0, math.inf
        try:
            with progress.bar("Training", selection.epochs) as advance:
                while self._epoch(history):
                    if not self.is_validated:
                        advance(self._best_so_far(history))
                        continue
                    epoch, loss = history.epochs, history.val_loss[-1]
                    merit = selection.merit(epoch, history.val[-1], loss)
                    # The loss counts too, because a deep model's score can lie flat for long while the model learns.
                    if merit[0] > history.best_merit[0] or loss < lowest_loss - _LEAST_LOSS_PROGRESS:
                        last_progress, lowest_loss = epoch, min(lowest_loss, loss)
                    if merit > history.best_merit:
                        best_weights = {name: tensor.clone() for name, tensor in self.stack.state_dict().items()}
                        history.best_merit, history.best_epoch = merit, epoch
                    advance(self._best_so_far(history))
                    if epoch == selection.epochs or 0 < selection.patience <= epoch - last_progress:
                        break
                    if self._is_over_a_limit(history):
                        break
        except KeyboardInterrupt:
            if not history.best_epoch:
                raise
            history.status = "interrupted"
        if best_weights is not None:
            self.stack.load_state_dict(best_weights)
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
        return self.task.score(logits.cpu().numpy(), self.val_y), self.val_loss(logits[None], self.val_rows).item()

    def _epoch(self, history: History) -> bool:
        """Run one more epoch, and say whether its losses are finite."""
        share_of_time = sum(history.seconds[1:]) / self.seconds_allowed
        rate = self.settings.optimization.learning_rate(history.epochs, self.settings.selection.epochs, share_of_time)
        for group in self.optimizer.param_groups:
            group["lr"] = rate
        start = time.perf_counter()
        train_loss = self.train_pass()
        self.is_validated = self._is_due_for_validation(history, time.perf_counter() - start)
        val, val_loss = self.validate() if self.is_validated else (history.val[-1], history.val_loss[-1])
        history.seconds.append(time.perf_counter() - start)
        if history.epochs == 1:
            self.seconds_allowed = max(self.limits.deadline - time.monotonic(), self.limits.assured_seconds)
        history.train_loss.append(train_loss)
        history.val_loss.append(val_loss)
        history.val.append(val)
        for callback in self.settings.own.callbacks if ranks.is_first() else ():
            callback(Epoch(number=history.epochs, train_loss=train_loss, val_loss=val_loss, val=val))
        if not math.isfinite(train_loss + val_loss):
            history.status = "diverged"
        return history.status == "done"

    def _best_so_far(self, history: History) -> str:
        return f"validation {self.settings.selection.metric} {history.val[history.best_epoch - 1]:.4f}"

    def _is_due_for_validation(self, history: History, seconds: float) -> bool:
        """Training ends only after a validation, so an epoch that may be the last has one. It took these `seconds`."""
        selection, epoch = self.settings.selection, history.epochs + 1
        if epoch in (1, selection.epochs) or epoch % selection.validate_every == 0 or epoch in self.limits.hurdles:
            return True
        return sum(history.seconds[1:]) + 3 * seconds >= self.seconds_allowed

    def _is_over_a_limit(self, history: History) -> bool:
        sign, hurdle = METRICS[self.task.metric].sign, self.limits.hurdles.get(history.epochs)
        counted = history.seconds[1:]
        if hurdle is not None and all(sign * val < sign * hurdle for val in history.val):
            history.status = "cut"
        elif sum(counted) + sum(counted[-1:]) >= self.seconds_allowed:  # Another epoch like the last would overrun.
            history.status = "timed-out"
        return history.status != "done"

    def _step(self, batch: Batch) -> Tensor:
        weight = 0.0 if batch.is_padding else 1.0

        def total(value: Tensor) -> Tensor:
            return ranks.total(weight * value)

        self.optimizer.zero_grad()
        shown = batch
        for remedy in self.batch_remedies:
            shown = remedy.batch(shown)
        graph = shown.graph
        for remedy in self.graph_remedies:
            graph = remedy.graph(graph)
        logits, last_state = self.shared(shown.x, graph, shown.scored)
        loss = self.train_loss(logits, shown.rows_on_device, total)
        batch.penalties = batch.penalties or [penalty_on(batch.graph) for penalty_on in self.penalties]
        for penalty in batch.penalties:
            loss = loss + total(penalty(last_state)) / total(loss.new_ones(()))
        loss.backward()
        self.optimizer.step()
        return loss.detach()


@torch.no_grad()
def infer(stack: nn.Module, batches: Iterable[Batch]) -> Tensor:
    """The logits [heads, rows, outputs] of the batches' rows."""
    stack.eval()

    def logits(batch: Batch) -> Tensor:
        return stack(batch.x, batch.graph, batch.scored)[0]

    return torch.cat([batch.without_own_labels(logits) for batch in batches], 1)
