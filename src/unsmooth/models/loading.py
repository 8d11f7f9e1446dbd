"""From a saved description and its tensors back to a model."""

import os
from collections.abc import Mapping
from dataclasses import replace
from importlib.metadata import version
from typing import Any

import torch
from torch import Tensor

from unsmooth.errors import InputError, warn
from unsmooth.models import reference
from unsmooth.models.ensemble import Ensemble
from unsmooth.models.model import Model
from unsmooth.models.registry import assemble
from unsmooth.models.storage import read_model
from unsmooth.nn.backbones.adapter import Factory
from unsmooth.training.process import parse_device


def load_model(
    folder: str | os.PathLike[str], *, device: str | torch.device = "cpu", backbone: Factory | None = None
) -> Model:
    """Open the `--out` of `train` or `fit`. No code is loaded, so a backbone of your own must be passed again."""
    description, tensors = read_model(folder)
    weights = {name: tensor for name, tensor in tensors.items() if not name.startswith(reference.PREFIX)}
    try:
        model = rebuild(description, weights, parse_device(device), backbone)
    except RuntimeError as error:
        if backbone is None:
            raise
        raise InputError(f"The model in {folder} was not trained with this backbone: {error}") from error
    for library in model.libraries_of_features:
        if (trained_with := description["versions"][library]) != version(library):
            warn(
                f"This model's descriptors were computed by {library} {trained_with}, and {version(library)} is "
                "installed. Some descriptors change between releases, and predictions with them. Install that "
                "version, or train again."
            )
    return replace(model, reference=reference.saved_reference(tensors))


def rebuild(
    description: Mapping[str, Any], tensors: dict[str, Tensor], device: torch.device, backbone: Factory | None = None
) -> Model:
    if "members" in description:
        members = [
            rebuild(member, _under(f"{number}.", tensors), device, backbone)
            for number, member in enumerate(description["members"])
        ]
        spread = description.get("spread", [])  # Format 1 has intervals of one width.
        return Ensemble.of(members, description["scales"], description["bias"], description["margin"], spread)
    if backbone is None and description["backbone"].startswith("custom:"):
        raise InputError(
            f"This model's backbone is {description['backbone']}. Pass it as load_model(..., backbone=...)."
        )
    learner = assemble(description["method"], backbone or description["backbone"], description["settings"])
    return learner.load(description, tensors, device)


def _under(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}
