"""Triton kernels for a GPU, and the choice between them and the twins. Triton is imported only once they are chosen."""

import os
import sys
from functools import cache
from typing import Any

import torch
from torch import Tensor

from unsmooth.errors import InputError
from unsmooth.kernels.launch import fused

SWITCH = "UNSMOOTH_TRITON"
_INTERPRETED = os.environ.get("TRITON_INTERPRET") == "1"  # Triton's interpreter runs them on the CPU, very slowly.


def is_requested() -> bool:
    if (value := os.environ.get(SWITCH, "")) not in ("", "0", "1"):
        raise InputError(f"{SWITCH} must be 1 or 0, not {value!r}.")
    return value == "1"


def kernels_for(first: Tensor, *others: Tensor | None) -> Any:
    """The module `operations` if its kernels are to take these tensors, and otherwise None."""
    if not (first.is_cuda or _INTERPRETED) or not fused() or not is_requested():
        return None
    if any(tensor is not None and tensor.dtype is not torch.float32 for tensor in (first, *others)):
        return decline("Plain PyTorch computes what is not float32.")
    if any(tensor is not None and tensor.device != first.device for tensor in others):
        return None  # The twin refuses them, where a kernel would read a stray address.
    return _checked(first.device)


def is_for(device: torch.device) -> bool:
    return device.type == "cuda" or _INTERPRETED


def applies_to(device: torch.device) -> bool:
    """Whether they are switched on, and this is a device for them. It does not open the device."""
    return is_requested() and is_for(device)


def run_on(device: torch.device) -> bool:
    """Whether they apply to the device, and have passed their check there."""
    return applies_to(device) and kernels_for(torch.empty(0, dtype=torch.float32, device=device)) is not None


def note_device(device: torch.device) -> None:
    if not applies_to(device):
        decline(f"The Triton kernels are for --device cuda, and the device is {device}.")


def decline(reason: str) -> None:
    """If they are switched on, say what does not use them. Each reason is given once."""
    if is_requested():
        _say(f"{SWITCH}=1 does not apply. {reason}")


@cache
def _say(message: str) -> None:
    print(message, file=sys.stderr)


@cache
def _checked(device: torch.device) -> Any:
    try:
        from unsmooth.kernels.gpu import check, operations

        check.against_twins(device)
    except Exception as error:  # Triton's import, compiler and driver each have errors of their own.
        if isinstance(error, ModuleNotFoundError) and error.name == "triton":
            return decline("Triton is not installed, so plain PyTorch runs. Install the extra [gpu].")
        cause = str(error).strip().rpartition("\n")[2]
        return decline(
            f"The Triton kernels failed their check on {device}, so plain PyTorch runs. {type(error).__name__}: {cause}"
        )
    return operations
