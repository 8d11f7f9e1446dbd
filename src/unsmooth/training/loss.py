"""A task's loss over the known labels, as the plain mean over the heads."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from unsmooth.index import upload
from unsmooth.tasks.targets import LossSettings, Target


class Loss:
    """It holds the labels on the device. Only the `weighted` rows get the class weights of `settings`."""

    def __init__(
        self, target: Target, y: np.ndarray, settings: LossSettings, weighted: np.ndarray, device: torch.device
    ) -> None:
        weights = np.where(np.isnan(y), 0.0, 1.0)
        weights[weighted] *= target.row_weights(y[weighted], settings)[:, None]
        self.target, self.settings = target, settings
        self.labels = torch.as_tensor(np.nan_to_num(target.scaled(y)), dtype=torch.float32, device=device)
        self.weights = torch.as_tensor(weights, dtype=torch.float32, device=device)

    def __call__(
        self, logits: Tensor, rows: np.ndarray | Tensor, total: Callable[[Tensor], Tensor] = torch.as_tensor
    ) -> Tensor:
        """The loss of logits [heads, rows, outputs]. `total` sums a tensor over the processes that share the step."""
        index = upload(rows, logits.device)
        weights = self.weights[index]
        sums = (self.target.losses(logits, self.labels[index], self.settings) * weights).sum((1, 2))
        count = weights.count_nonzero().to(logits)
        return self.target.mean_loss(total(sums) / total(count).clamp_min(1), self.settings)
