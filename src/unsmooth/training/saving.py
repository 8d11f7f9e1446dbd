"""A model on disk: `model.json`, and the safetensors file that it names.

The weights are written first, under a name made from their hash. Renaming `model.json` into place then switches from
the old model to the new in one step, so a kill at any moment leaves one of them whole.
"""

import dataclasses
import hashlib
import json
import os
import re
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from unsmooth.data.dataset import Task
from unsmooth.errors import InputError
from unsmooth.folder import Folder
from unsmooth.nn.backbones.pyg import Factory
from unsmooth.records import to_json
from unsmooth.training.build import build_stack
from unsmooth.training.ensemble import Ensemble
from unsmooth.training.inputs import Scaler, parse_device
from unsmooth.training.model import Model
from unsmooth.training.objective import Objective
from unsmooth.training.settings import assemble

FORMAT = 1
MODEL_FILE = "model.json"
_LIBRARIES = "unsmooth", "torch", "torch_geometric", "numba", "numpy", "rdkit"


def save_model(model: Model | Ensemble, path: str | os.PathLike[str]) -> None:
    folder = Folder(path)
    folder.claim(MODEL_FILE)
    weights = safetensors.torch.save(tensors_of(model))
    description = description_of(model) | {
        "versions": {library: version(library) for library in _LIBRARIES},
        "weights": hashlib.sha256(weights).hexdigest(),
    }
    new = folder.write(_weights_file(description), weights)
    folder.write(MODEL_FILE, to_json({"format": FORMAT, "checksum": _checksum(description), **description}))
    for old in folder.path.glob("weights-*.safetensors"):
        if old != new:
            folder.remove(old.name)


def load_model(
    folder: str | os.PathLike[str], *, device: str | torch.device = "cpu", backbone: Factory | None = None
) -> Model | Ensemble:
    """Open the `--out` of `train` or `fit`. No code is loaded, so a backbone of your own must be passed again."""
    path = Path(folder).expanduser()
    file = path if path.name == MODEL_FILE else path / MODEL_FILE
    description = _read_description(file)
    weights_file = file.with_name(_weights_file(description))
    weights = weights_file.read_bytes() if weights_file.is_file() else b""
    if hashlib.sha256(weights).hexdigest() != description["weights"]:
        raise InputError(f"{weights_file} is missing or damaged. Copy the whole model folder again, or train again.")
    try:
        return rebuild(description, safetensors.torch.load(weights), parse_device(device), backbone)
    except RuntimeError as error:
        raise InputError(f"{weights_file} does not fit the backbone: {error}") from error


def description_of(model: Model | Ensemble) -> dict[str, Any]:
    if isinstance(model, Ensemble):
        blend = {"scales": model.scales, "bias": model.bias, "margin": model.margin}
        return {"members": [description_of(member) for member in model.members], **blend}
    return {
        "method": model.settings.method,
        "backbone": model.settings.backbone_name,
        "settings": model.settings.flat(),
        "task": dataclasses.asdict(model.task),
        "encoding": model.encoding,
        "origin": model.origin,
        "edge_features": model.edge_features,
        "stacks": len(model.stacks),
        "feature_scaler": {"centre": model.scaler.centre.tolist(), "scale": model.scaler.scale.tolist()},
        "target_scaler": {"centre": model.objective.centre.tolist(), "scale": model.objective.scale.tolist()},
    }


def tensors_of(model: Model | Ensemble) -> dict[str, Tensor]:
    return {name: tensor.cpu().contiguous() for name, tensor in _modules(model).state_dict().items()}


def rebuild(
    description: dict[str, Any], tensors: dict[str, Tensor], device: torch.device, backbone: Factory | None = None
) -> Any:
    """The model or ensemble that gave this description and these tensors."""
    model: Model | Ensemble
    if "members" in description:
        members = [_described(member, backbone) for member in description["members"]]
        model = Ensemble.of(members, description["scales"], description["bias"], description["margin"])
    else:
        model = _described(description, backbone)
    _modules(model).to(device).eval().load_state_dict(tensors)
    return model


def _modules(model: Model | Ensemble) -> nn.ModuleList:
    return nn.ModuleList(map(_modules, model.members) if isinstance(model, Ensemble) else model.stacks)


def _read_description(file: Path) -> dict[str, Any]:
    if not file.is_file():
        raise InputError(f"There is no {file}. Give the --out folder of `unsmooth train` or `fit`.")
    try:
        description = json.loads(file.read_bytes())
        stated, checksum = description.pop("format"), description.pop("checksum", None)
        newer, whole = stated > FORMAT, checksum == _checksum(description)
        whole = newer or (whole and bool(re.fullmatch("[0-9a-f]{64}", description["weights"])))
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        whole = False
    if not whole:
        raise InputError(f"{file} is damaged or was edited. Copy the whole model folder again, or train again.")
    if newer:
        raise InputError(f"{file} has format {stated}, and this release reads up to {FORMAT}. Upgrade unsmooth.")
    return description


def _described(description: dict[str, Any], backbone: Factory | None) -> Model:
    if backbone is None and description["backbone"].startswith("custom:"):
        raise InputError(
            f"This model's backbone is {description['backbone']}. Pass it as load_model(..., backbone=...)."
        )
    settings = assemble(description["method"], backbone or description["backbone"], description["settings"])
    task: Any = {
        name: tuple(value) if isinstance(value, list) else value for name, value in description["task"].items()
    }
    task, features, targets = Task(**task), description["feature_scaler"], description["target_scaler"]
    with torch.random.fork_rng(devices=[]):
        shape = len(features["centre"]), description["edge_features"]
        stacks = tuple(build_stack(settings, task, *shape) for _ in range(description["stacks"]))
    return Model(
        settings=settings,
        encoding=description["encoding"],
        origin=description["origin"],
        edge_features=description["edge_features"],
        scaler=Scaler(settings.scaling, np.array(features["centre"], "f4"), np.array(features["scale"], "f4")),
        objective=Objective(task, np.array(targets["centre"]), np.array(targets["scale"])),
        stacks=stacks,
    )


def _weights_file(description: dict[str, Any]) -> str:
    return f"weights-{description['weights'][:12]}.safetensors"


def _checksum(description: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(json.loads(to_json(description)), sort_keys=True).encode()).hexdigest()[:16]
