"""The functions that a user gives to a training: a metric, a loss and callbacks."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from unsmooth.errors import InputError
from unsmooth.index import upload
from unsmooth.tasks.targets import Target


@dataclass(frozen=True, kw_only=True)
class Epoch:
    """What a callback gets after each epoch. `number` counts from 1, and `val` is the validation score."""

    number: int
    train_loss: float
    val_loss: float
    val: float


@dataclass(frozen=True, kw_only=True)
class OwnFunctions:
    """The metric's name is in `Selection`, like that of any metric.

    Attributes:
        metric: From labels and predictions to a score. See `Task.own_metric`.
        loss: From one head's logits [rows, outputs] and the labels to a scalar.
        loss_name: What records show as the setting `loss`.
    """

    metric: Callable[[np.ndarray, np.ndarray], float] | None = None
    loss: Callable[[Tensor, Tensor], Tensor] | None = None
    loss_name: str = ""
    callbacks: tuple[Callable[[Epoch], object], ...] = ()


class OwnLoss:
    """A user's loss, called like `Loss`. It gets class indices [rows], or else floats [rows, targets] with NaN."""

    def __init__(
        self, function: Callable[[Tensor, Tensor], Tensor], target: Target, y: np.ndarray, device: torch.device
    ) -> None:
        labels = np.nan_to_num(y[:, 0]).astype(np.int64) if target.kind == "classification" else target.scaled(y)
        self.labels = torch.as_tensor(labels, dtype=torch.float32 if labels.ndim == 2 else torch.long, device=device)
        self.function = function

    def __call__(
        self, logits: Tensor, rows: np.ndarray | Tensor, total: Callable[[Tensor], Tensor] = torch.as_tensor
    ) -> Tensor:
        labels = self.labels[upload(rows, logits.device)]
        losses = [self.function(head, labels) for head in logits]
        if not isinstance(loss := losses[0], Tensor) or loss.dim() or (logits.requires_grad and not loss.requires_grad):
            raise InputError("loss= must return one number, as a tensor that is computed from the logits by PyTorch.")
        count = logits.new_full((), len(rows))
        return total(count * torch.stack(losses).mean()) / total(count).clamp_min(1)
