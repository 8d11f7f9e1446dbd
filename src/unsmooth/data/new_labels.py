"""The labels of new data, in the terms of a model's task. The table reader does this itself, from the saved schema."""

import numpy as np

from unsmooth.data import labels
from unsmooth.data.arrays import Arrays, about
from unsmooth.data.dataset import Dataset
from unsmooth.errors import InputError, warn
from unsmooth.tasks.targets import Target
from unsmooth.tasks.task import Task


def labels_like(data: Dataset, task: Task) -> np.ndarray:
    return _renumbered(data.name, data.y, data.task.target, task.target)


def labels_of_arrays(name: str, arrays: Arrays, task: Task, rows: int) -> np.ndarray:
    if arrays.y is None or (arrays.y.dtype.kind == "f" and np.isnan(arrays.y).all()):
        return np.full((rows, len(task.target.names)), np.nan)
    if arrays.y.shape[:1] != (rows,):
        raise InputError(f"The labels (y) of {name} need one row for each {task.level.name}.")
    with about(name):
        found, y = labels.encode(arrays.y.reshape(rows, -1), task.level, task.target.kind, arrays.classes)
    return _renumbered(name, y, found.target, task.target)


def _renumbered(name: str, y: np.ndarray, found: Target, wanted: Target) -> np.ndarray:
    """Classes are matched by their names, since new data may lack some."""
    if (found.kind, len(found.names)) != (wanted.kind, len(wanted.names)):
        raise InputError(
            f"The labels of {name} are for {found.kind} of {len(found.names)} targets, and the model is for "
            f"{wanted.kind} of {len(wanted.names)}. Give data with the model's targets."
        )
    if wanted.kind != "classification":
        return y
    position = {label: float(at) for at, label in enumerate(wanted.classes)}
    if new := [label for label in found.classes if label not in position]:
        warn(f"{name} has classes that are new to the model, whose rows are not scored: {', '.join(new[:10])}.")
    positions = np.array([*(position.get(label, np.nan) for label in found.classes), np.nan])
    return positions[np.nan_to_num(y, nan=-1).astype(int)]
