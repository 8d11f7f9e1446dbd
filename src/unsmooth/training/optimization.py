"""The optimizer, its weight decay and the schedule of its learning rate."""

import math
from dataclasses import dataclass
from typing import Literal

import torch
from torch import nn

from unsmooth.fields import setting


@dataclass(frozen=True, kw_only=True)
class Optimization:
    optimizer: Literal["adam", "adamw", "sgd"] = setting(
        "adam",
        "The optimizer. adamw shrinks the weights by lr × weight_decay. The others add the decay to the gradient.",
    )
    lr: float = setting(0.01, "The highest learning rate.", zero=False)
    momentum: float = setting(0.9, "The momentum of the sgd optimizer.", below=1)
    weight_decay: float = setting(0.0005, "The strength of the L2 weight decay.")
    layer_decay: float | Literal["same"] = setting(
        "same", "Weight decay for the message-passing layers. By default, the same as `weight_decay`."
    )
    schedule: Literal["constant", "halve", "cosine"] = setting("constant", "How the learning rate changes over time.")
    halve_every: int = setting(250, "With schedule=halve, the number of epochs between two halvings.", least=1)
    warmup: float = setting(0.0, "The share of the training over which the learning rate first rises from 0.", below=1)

    def learning_rate(self, epoch: int, epochs: int, share_of_time: float = 0.0) -> float:
        """The warm-up and the cosine are shortened to fit a time limit, of which `share_of_time` has been spent."""
        done = max(epoch / epochs, share_of_time)
        if done < self.warmup:
            return self.lr * min(1, max((epoch + 1) / epochs, share_of_time) / self.warmup)
        if self.schedule == "cosine":
            return self.lr * (1 + math.cos(math.pi * (done - self.warmup) / (1 - self.warmup))) / 2
        return self.lr * 0.5 ** (epoch // self.halve_every) if self.schedule == "halve" else self.lr

    def build(self, stack: nn.Module, device: torch.device) -> torch.optim.Optimizer:
        layer_decay = self.weight_decay if self.layer_decay == "same" else self.layer_decay
        by_decay: dict[float, list[nn.Parameter]] = {}
        for name, parameter in stack.named_parameters():
            decay = layer_decay if name.startswith("layers.") else self.weight_decay
            is_decayed = getattr(stack.get_submodule(name.rpartition(".")[0]), "has_weight_decay", True)
            by_decay.setdefault(decay if is_decayed else 0.0, []).append(parameter)
        groups = [{"params": parameters, "weight_decay": decay} for decay, parameters in by_decay.items()]
        fused = device.type in ("cpu", "cuda")
        if self.optimizer == "sgd":
            return torch.optim.SGD(groups, self.lr, self.momentum, fused=fused)
        return (torch.optim.AdamW if self.optimizer == "adamw" else torch.optim.Adam)(groups, self.lr, fused=fused)
