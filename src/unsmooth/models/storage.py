"""A model on disk: `model.json`, and the safetensors file that it names by the hash of its content."""

import hashlib
import json
import os
import re
from importlib.metadata import version
from pathlib import Path
from typing import Any

import safetensors.torch
from torch import Tensor

from unsmooth.errors import InputError
from unsmooth.records import to_json
from unsmooth.results import MODEL_FILE

FORMAT = 2  # Format 1 needs no migration: every key that it lacks has a default that gives its behaviour.
_LIBRARIES = "unsmooth", "torch", "torch_geometric", "numba", "numpy", "rdkit"


def model_files(description: dict[str, Any], tensors: dict[str, Tensor]) -> dict[str, bytes]:
    weights = safetensors.torch.save(tensors)
    description = description | {
        "versions": {library: version(library) for library in _LIBRARIES},
        "weights": hashlib.sha256(weights).hexdigest(),
    }
    stored = to_json({"format": FORMAT, "checksum": _checksum(description), **description})
    return {_weights_file(description): weights, MODEL_FILE: stored.encode()}


def read_model(folder: str | os.PathLike[str]) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """The description and the tensors of a model that is whole."""
    path = Path(folder).expanduser()
    file = path if path.name == MODEL_FILE else path / MODEL_FILE
    description = _read_description(file)
    weights_file = file.with_name(_weights_file(description))
    weights = weights_file.read_bytes() if weights_file.is_file() else b""
    if hashlib.sha256(weights).hexdigest() != description["weights"]:
        raise InputError(f"{weights_file} is missing or damaged. Copy the whole model folder again, or train again.")
    return description, safetensors.torch.load(weights)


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


def _weights_file(description: dict[str, Any]) -> str:
    return f"weights-{description['weights'][:12]}.safetensors"


def _checksum(description: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(json.loads(to_json(description)), sort_keys=True).encode()).hexdigest()[:16]
