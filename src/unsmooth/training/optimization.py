"""The optimizer, its weight decay and the schedule of its learning rate."""

import math
from dataclasses import dataclass
from typing import Literal

import torch
from torch import nn

from unsmooth.fields import setting


@dataclass(frozen=True, kw_only=True)
class Optimization:
    optimizer: Literal["adam", "sgd"] = setting("adam", "The optimizer. Both add the weight decay to the gradient.")
    lr: float = setting(0.01, "The initial learning rate.", zero=False)
    momentum: float = setting(0.9, "The momentum of the sgd optimizer.", below=1)
    weight_decay: float = setting(0.0005, "The strength of the L2 weight decay.")
    layer_decay: float | Literal["same"] = setting(
        "same", "Weight decay for the message-passing layers. By default, the same as `weight_decay`."
    )
    schedule: Literal["constant", "halve", "cosine"] = setting("constant", "How the learning rate changes over time.")
    halve_every: int = setting(250, "With schedule=halve, the number of epochs between two halvings.", least=1)

    def learning_rate(self, epoch: int, epochs: int, share_of_time: float = 0.0) -> float:
        """The cosine schedule is shortened to fit a time limit, of which `share_of_time` has been spent."""
        if self.schedule == "cosine":
            return self.lr * (1 + math.cos(math.pi * max(epoch / epochs, share_of_time))) / 2
        return self.lr * 0.5 ** (epoch // self.halve_every) if self.schedule == "halve" else self.lr

    def build(self, stack: nn.Module, device: torch.device) -> torch.optim.Optimizer:
        layer_decay = self.weight_decay if self.layer_decay == "same" else self.layer_decay
        by_decay: dict[float, list[nn.Parameter]] = {}
        for name, parameter in stack.named_parameters():
            by_decay.setdefault(layer_decay if name.startswith("layers.") else self.weight_decay, []).append(parameter)
        groups = [{"params": parameters, "weight_decay": decay} for decay, parameters in by_decay.items()]
        fused = device.type in ("cpu", "cuda")
        if self.optimizer == "sgd":
            return torch.optim.SGD(groups, self.lr, self.momentum, fused=fused)
        return torch.optim.Adam(groups, self.lr, fused=fused)
