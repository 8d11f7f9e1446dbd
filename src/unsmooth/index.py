"""Row numbers, and their way to a device. Nothing here makes the host wait for a GPU."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor


def is_host(device: torch.device) -> bool:
    """Whether NumPy can read and write the device's tensors in place."""
    return device.type == "cpu"


def upload(values: np.ndarray | Tensor, device: torch.device, dtype: torch.dtype | None = None) -> Tensor:
    """The values on the device. An ordinary copy to a GPU would first wait for all the work in its queue."""
    if isinstance(values, np.ndarray):
        values = torch.as_tensor(np.require(values, requirements=["C", "W"]), dtype=dtype, device="cpu")
    if device.type == "cuda" and values.is_cpu:
        values = values.pin_memory()
    return values.to(device, dtype, non_blocking=not is_host(device))


@dataclass(frozen=True, eq=False)
class Index:
    """Row numbers in two copies. The host's decides the shapes, and the device's gathers the rows."""

    array: np.ndarray
    tensor: Tensor

    @staticmethod
    def of(rows: "np.ndarray | Index", device: torch.device) -> "Index":
        return rows if isinstance(rows, Index) else Index(rows, upload(rows, device, torch.long))

    def __len__(self) -> int:
        return len(self.array)

    def __getitem__(self, part: slice) -> "Index":
        return Index(self.array[part], self.tensor[part])


def offsets(counts: np.ndarray) -> np.ndarray:
    """The running total of `counts`, after a leading 0."""
    total = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, out=total[1:])
    return total


def ranges(starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """Every `range(start, stop)`, joined."""
    begins = offsets(stops - starts)
    return np.arange(begins[-1]) + np.repeat(starts - begins[:-1], stops - starts)


def take(tensor: Tensor, rows: np.ndarray | Index) -> Tensor:
    return tensor.index_select(0, Index.of(rows, tensor.device).tensor)
