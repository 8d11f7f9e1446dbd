"""A task's loss, and the way between the user's targets and the model's outputs."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from unsmooth.data.dataset import Task


@dataclass(frozen=True, eq=False)
class Objective:
    """Regression fits (y − centre) / scale, after the logarithm if the task has one."""

    task: Task
    centre: np.ndarray
    scale: np.ndarray

    @classmethod
    def fit(cls, task: Task, y: np.ndarray) -> Self:
        """From the training rows alone."""
        if task.kind != "regression":
            return cls(task, np.zeros(y.shape[1]), np.ones(y.shape[1]))
        values = np.ma.masked_invalid(np.log(y) if task.log_scale else y)
        spread = values.std(0).filled(0)
        return cls(task, values.mean(0).filled(0), np.where(spread > 0, spread, 1))

    def encode(self, y: np.ndarray, device: torch.device) -> Tensor:
        if self.task.kind == "classification":
            return torch.as_tensor(y[:, 0], dtype=torch.long, device=device)
        values = ((np.log(y) if self.task.log_scale else y) - self.centre) / self.scale
        return torch.as_tensor(values, dtype=torch.float32, device=device)

    def decode(self, logits: Tensor) -> np.ndarray:
        """Probabilities, or values in the user's units, from [rows, outputs]."""
        logits = logits.detach().cpu().double()
        if self.task.kind != "regression":
            return (logits.softmax(1) if self.task.kind == "classification" else logits.sigmoid()).numpy()
        values = logits * torch.from_numpy(self.scale) + torch.from_numpy(self.centre)
        return (values.exp() if self.task.log_scale else values).numpy()

    def balance(self, y: np.ndarray, device: torch.device) -> Tensor:
        """A weight for each class, such that those in `y` weigh the same and its rows weigh 1 on average."""
        counts = self.encode(y, device).bincount(minlength=self.task.outputs)
        return len(y) / (counts.count_nonzero() * counts.clamp_min(1)).float()

    def errors(
        self, logits: Tensor, target: Tensor, class_weights: Tensor | None = None, smoothing: float = 0.0
    ) -> tuple[Tensor, Tensor]:
        """Each head's summed loss over the known labels, from [heads, rows, outputs], and how many those are."""
        if self.task.kind == "classification":
            each = functional.cross_entropy(
                logits.transpose(1, 2), target.expand(len(logits), -1), reduction="none", label_smoothing=smoothing
            )
            each = each if class_weights is None else each * class_weights[target]
            return each.sum(1), logits.new_tensor(len(target))
        known, filled = ~target.isnan(), target.nan_to_num().expand_as(logits)
        loss = functional.mse_loss if self.task.kind == "regression" else functional.binary_cross_entropy_with_logits
        return (loss(logits, filled, reduction="none") * known).sum((1, 2)), known.sum().to(logits)

    def loss(self, sums: Tensor, count: Tensor, kind: str = "mse") -> Tensor:
        """The plain mean of the heads' losses."""
        means = sums / count.clamp_min(1)
        return (means.clamp_min(1e-12).sqrt() if kind == "rmse" and self.task.kind == "regression" else means).mean()
