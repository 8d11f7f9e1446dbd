"""Training over several processes. Outside `together`, every function here acts as if there were one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel

from unsmooth.errors import InputError
from unsmooth.tasks.levels import Process

_together = ContextVar("together", default=False)


def launched() -> bool:
    """Whether torchrun started this process as one of several."""
    return int(os.environ.get("WORLD_SIZE", 1)) > 1 and "RANK" in os.environ


def require_batches(batched: bool) -> None:
    if launched() and not batched:
        raise InputError("Several processes share mini-batches, and this node task has one. Add --set partitions=64.")


@contextmanager
def together(device: torch.device) -> Iterator[torch.device]:
    """Join torchrun's other processes, if there are any, and yield this one's device."""
    if not launched():
        yield device
        return
    if device.type == "cuda":
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
        torch.cuda.set_device(device)
    ours = not distributed.is_initialized()
    if ours:
        distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    token = _together.set(True)
    try:
        yield device
    finally:
        _together.reset(token)
        if ours:
            distributed.destroy_process_group()


def is_first() -> bool:
    """Only the first process speaks and writes."""
    return not launched() or int(os.environ["RANK"]) == 0


def process() -> Process:
    return Process(distributed.get_rank(), distributed.get_world_size()) if _together.get() else Process()


def shared(module: nn.Module) -> nn.Module:
    return DistributedDataParallel(module) if process().total > 1 else module


def total(value: Tensor) -> Tensor:
    """The sum over processes. Its gradient is this process's part times their count, since gradients are averaged."""
    if process().total == 1:
        return value
    everyone = value.detach().clone()
    distributed.all_reduce(everyone)
    return everyone + process().total * (value - value.detach())


def agree(module: nn.Module) -> None:
    """Give every process the first one's running statistics, so that all make the same decisions."""
    if process().total > 1:
        for buffer in module.buffers():
            distributed.broadcast(buffer, 0)
