"""The keywords that the public functions share."""

import dataclasses
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import torch

from unsmooth import memory
from unsmooth.api.load import load
from unsmooth.data.dataset import Dataset
from unsmooth.data.options import DataOptions
from unsmooth.errors import InputError
from unsmooth.kernels import gpu
from unsmooth.models.model_function import Maker, ModelFunction
from unsmooth.training.process import parse_device

_DATA_OPTIONS = {field.name for field in dataclasses.fields(DataOptions)}


def data_and_overrides(
    source: Any, settings: Mapping[str, Any] | None, keywords: Mapping[str, Any], keep_graphs: bool = False
) -> tuple[Dataset, dict[str, Any]]:
    """Each keyword is a data option or a setting. One that is None is left at its default.

    Args:
        keep_graphs: Keep a source of PyG objects in the data set, for a model of the user's own.
    """
    given = {name: value for name, value in keywords.items() if value is not None}
    options = {name: value for name, value in given.items() if name in _DATA_OPTIONS}
    if keep_graphs:
        from unsmooth.nn.pyg_graphs import read_keeping_graphs  # PyG takes seconds to import.

        data = read_keeping_graphs(source, lambda some: load(some, **options), [given.get("val"), given.get("test")])
    else:
        data = load(source, **options)
    return data, dotted(settings or {}) | {name: value for name, value in given.items() if name not in _DATA_OPTIONS}


def backbone_or_model(backbone: Any, model: Maker | None, layers: Any, inputs: Any) -> Any:
    """What the registry builds from: the backbone, or the user's own model in its place."""
    if model is not None and backbone != "gcn":
        raise InputError("model= takes the place of backbone=. Leave that out.")
    if model is not None:
        return ModelFunction(model, layers, inputs)
    if layers is not None:
        raise InputError("layers= chooses the layers of a model= of your own. For the number of layers, give a depth.")
    if inputs is not None:
        raise InputError("inputs= says how a model= of your own is called, and there is none.")
    return backbone


def dotted(settings: Mapping[str, Any]) -> dict[str, Any]:
    """`{"tgcl": {"alpha": 1}}` is `{"tgcl.alpha": 1}`."""
    flat: dict[str, Any] = {}
    for name, value in settings.items():
        flat |= {f"{name}.{own}": v for own, v in value.items()} if isinstance(value, Mapping) else {name: value}
    return flat


def device_of_workers(name: str | torch.device, cluster: str | None) -> torch.device:
    """The device, checked without opening it in this process. A cluster may have a GPU that this machine lacks."""
    with suppress(RuntimeError, TypeError):  # `parse_device` words the refusal of a name that is no device.
        device = torch.device(name)
        if cluster is not None or (device.type == "cuda" and memory.available(device)):
            gpu.note_device(device)
            return device
    return parse_device(name)
