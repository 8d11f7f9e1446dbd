"""How much memory a run will take, and what to do if that is more than there is."""

import os
import re
from contextlib import suppress
from dataclasses import replace
from math import isqrt
from pathlib import Path

import numpy as np
import psutil
import torch
from scipy import sparse

from unsmooth.data import descriptors
from unsmooth.data.dataset import Dataset
from unsmooth.errors import InputError
from unsmooth.training.settings import Settings

_PLENTY = 2**30  # Recomputing costs a third more time, which is not worth paying to save less than this.
_WORKING_STATES = 8  # Gradients and temporaries that are alive beside the stored states.
_UNITS = {"": 1, "k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12}


def available(device: torch.device | None = None) -> int:
    """Bytes free on the device, within the container's limit and `UNSMOOTH_MEMORY`."""
    if device is not None and device.type == "cuda":
        reusable = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + reusable
    limits = [psutil.virtual_memory().available]
    with suppress(OSError, ValueError, KeyError):
        group = Path("/sys/fs/cgroup")
        used = dict(line.split() for line in (group / "memory.stat").read_text().splitlines())["anon"]
        limits.append(int((group / "memory.max").read_text()) - int(used))
    if stated := os.environ.get("UNSMOOTH_MEMORY"):
        if not (match := re.fullmatch(r"(\d+(?:\.\d*)?) *([kmgt]?)i?b?", stated.strip().lower())):
            raise InputError(f"UNSMOOTH_MEMORY is {stated!r}. Write a size, such as 8GB.")
        limits.append(int(float(match[1]) * _UNITS[match[2]]))
    return min(limits)


def estimate(data: Dataset, settings: Settings, recompute: bool) -> int:
    """The bytes that training adds to the loaded data, on the fused kernels."""
    nodes, edges, width, depth = data.num_nodes, data.edge_index.shape[1], settings.width, settings.depth
    added = settings.descriptors * len(descriptors.NAMES) + settings.atom_descriptors * len(descriptors.ATOM_NAMES)
    features = data.x.shape[1] + added
    dense = not isinstance(data.x, sparse.csr_array) or settings.at("features") or settings.backbone.name == "pyg"
    copies = 4 if settings.backbone.name == "ppr" or added else 2 if dense else 0
    prepared = 48 * (nodes + edges) + (4 * copies * nodes * features or 32 * data.x.size)
    weights = 4 * 5 * width * (features + depth * width)  # With gradients, two moments and the best copy.
    share = _share_in_a_batch(data, settings)
    held = 2 * isqrt(depth) if recompute and depth > 3 else depth
    layer = _layer_bytes(data, settings)
    states = isqrt(depth) * layer + (held // 2 + 1) * 4 * nodes * width if held < depth else depth * layer
    if settings.at("readout"):  # Heads keep the scored rows of the layers that are held; jknet keeps all.
        states += 4 * len(data.labelled) * width * (2 * depth if "jknet" in settings.method else held // 2)
    states += _WORKING_STATES * 4 * nodes * width + 64 * edges * len(settings.at("penalty"))
    loss = 5 * 4 * len(data.labelled) * data.task.outputs * (depth if "dsgnn" in settings.method else 1)
    states = max(states, loss) if recompute else states + loss  # The loss is freed before any layer is recomputed.
    inference = 4 * 4 * nodes * width if data.ptr is None else 0
    return int(prepared + weights + max(share * states, inference))


def plan(data: Dataset, settings: Settings, device: torch.device | None = None) -> tuple[bool, int]:
    """Whether to recompute, and the estimate. A run that cannot fit is refused."""
    free = available(device)
    whole, lean = (estimate(data, settings, recompute) for recompute in (False, True))
    plenty = free / 2 if device is not None and device.type == "cuda" else _PLENTY
    recompute = lean < whole and (whole - lean > plenty or whole > free / 2)
    recompute = recompute if settings.recompute == "auto" else bool(settings.recompute)
    if (needed := lean if recompute else whole) > free:
        raise InputError(f"{_shortage(settings, needed, free)} {_way_out(data, settings, free, lean)}")
    return recompute, needed


def shortage(data: Dataset, settings: Settings, device: torch.device | None = None) -> str | None:
    """Why a run cannot fit, whether it recomputes or not. None if it can."""
    needed, free = min(estimate(data, settings, recompute) for recompute in (False, True)), available(device)
    return _shortage(settings, needed, free) if needed > free else None


def size(count: float) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / 1e6:.0f} MB"


def _shortage(settings: Settings, needed: int, free: int) -> str:
    model = f"{settings.method} at depth {settings.depth} and width {settings.width}"
    return f"{model} needs about {size(needed)}, and {size(free)} is free."


def _layer_bytes(data: Dataset, settings: Settings) -> float:
    width, backbone = settings.width, settings.backbone
    per_node = backbone.floats_per_node(width) + width * sum(remedy.states_kept for remedy in settings.remedies)
    per_edge = backbone.floats_per_edge(width, 0 if data.edge_attr is None else data.edge_attr.shape[1])
    return 4 * (data.num_nodes * per_node + data.edge_index.shape[1] * per_edge)


def _share_in_a_batch(data: Dataset, settings: Settings) -> float:
    if data.ptr is not None:
        sizes = np.diff(data.ptr)
        return min(1.0, (1.2 * settings.batch_size * sizes.mean() + sizes.max()) / data.num_nodes)
    return min(1.0, 1.1 * settings.partitions_per_batch / settings.partitions) if settings.partitions else 1.0


def _way_out(data: Dataset, settings: Settings, free: int, lean: int) -> str:
    if lean <= free:
        return f"With --set recompute=true it needs {size(lean)}."
    smaller = [("batch_size", settings.batch_size >> step) for step in range(1, settings.batch_size.bit_length())]
    if data.ptr is None:
        smaller = [("partitions", parts) for parts in (2**step for step in range(3, 13)) if parts <= data.num_nodes]
    for name, value in (
        *smaller,
        *(("width", settings.width >> step) for step in range(1, settings.width.bit_length())),
    ):
        if (needed := estimate(data, replace(settings, **{name: value}), True)) <= free:  # type: ignore[arg-type]
            return f"With --set {name}={value} it needs {size(needed)}."
    return "The prepared data alone is too large: use a machine with more memory."
