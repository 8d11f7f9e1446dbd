"""From a saved description and its tensors back to a model."""

import os
from collections.abc import Mapping
from dataclasses import replace
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from unsmooth.errors import InputError, warn
from unsmooth.models import reference
from unsmooth.models.ensemble import Ensemble
from unsmooth.models.model import Model
from unsmooth.models.model_function import Maker, ModelFunction
from unsmooth.models.registry import BackboneChoice, assemble
from unsmooth.models.storage import read_model
from unsmooth.nn.backbones.adapter import Factory
from unsmooth.remedies import REMEDIES
from unsmooth.training.process import parse_device

if TYPE_CHECKING:
    from unsmooth.nn.calling import ArgumentsOf


def load_model(
    folder: str | os.PathLike[str],
    *,
    device: str | torch.device = "cpu",
    backbone: Factory | None = None,
    model: Maker | None = None,
    inputs: "ArgumentsOf | None" = None,
) -> Model:
    """Open the `--out` of `train` or `fit`.

    No code is loaded. A `backbone`, `model` or `inputs` of your own must be passed again, and a remedy of your own
    must be registered first.
    """
    description, tensors = read_model(folder)
    weights = {name: tensor for name, tensor in tensors.items() if not name.startswith(reference.PREFIX)}
    _require_own_code(description, backbone, model, inputs)
    built_from = backbone if model is None else ModelFunction(model, inputs=inputs)
    try:
        loaded = rebuild(description, weights, parse_device(device), built_from)
    except RuntimeError as error:
        if backbone is None:
            raise
        raise InputError(f"The model in {folder} was not trained with this backbone: {error}") from error
    for library in loaded.libraries_of_features:
        if (trained_with := description["versions"][library]) != version(library):
            warn(
                f"This model's descriptors were computed by {library} {trained_with}, and {version(library)} is "
                "installed. Some descriptors change between releases, and predictions with them. Install that "
                "version, or train again."
            )
    return replace(loaded, reference=reference.saved_reference(tensors))


def _require_own_code(description: Mapping[str, Any], backbone: object, model: object, inputs: object) -> None:
    if "own_model" in description and (model is None or backbone is not None):
        raise InputError(
            f"This is a {description['backbone'].removeprefix('custom:')} of your own, and its code is not saved. "
            "Pass its function as load_model(..., model=...), or as --model module:function."
        )
    if "own_model" not in description and (model is not None or inputs is not None):
        raise InputError("This model is one of ours, and needs no function to build it. Leave out model and inputs.")
    for name in description.get("method", "plain").split("+"):
        if name != "plain" and name not in REMEDIES:
            raise InputError(
                f"This model uses the remedy {name!r}, whose code is not saved. In Python, run the code that "
                "registers it before load_model."
            )


def rebuild(
    description: Mapping[str, Any],
    tensors: dict[str, Tensor],
    device: torch.device,
    backbone: BackboneChoice | None = None,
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
