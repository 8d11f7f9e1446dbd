"""A model's outputs as tables with one row for each of the user's input rows."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from unsmooth.cells import inert
from unsmooth.data.dataset import Dataset, Listing, Split, Task


def prediction_table(
    data: Dataset, outputs: np.ndarray, split: Split | None = None, bounds: Sequence[np.ndarray] = ()
) -> pd.DataFrame:
    """`bounds` are the lower and upper ends of a regression's intervals, if it has any."""
    columns = _columns(data.task, outputs)
    for end, values in zip(("lower", "upper"), bounds, strict=False):
        columns |= {name.replace("prediction", end, 1): column for name, column in _columns(data.task, values).items()}
    if split is not None:
        parts = np.full(len(outputs), "unlabelled", object)
        parts[data.labelled] = "unused"
        for name in ("train", "val", "test"):
            parts[getattr(split, name)] = name
        columns["split"] = parts
    table, listing = _by_input_row(data, pd.DataFrame(columns)), _listing(data)
    reasons = pd.Series(listing.reasons, index=table.index, dtype=object).fillna("")
    table.insert(table.shape[1], "reason", reasons, allow_duplicates=True)
    return table


def embedding_table(data: Dataset, vectors: np.ndarray) -> pd.DataFrame:
    return _by_input_row(data, pd.DataFrame(vectors).add_prefix("embedding_"))


def to_csv(table: pd.DataFrame) -> str:
    safe = table.copy()
    for position, dtype in enumerate(table.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            safe.isetitem(position, table.iloc[:, position].map(inert, na_action="ignore"))
    return safe.to_csv(index=False, header=[inert(name) for name in table], float_format="%.7g", lineterminator="\n")


def _columns(task: Task, outputs: np.ndarray) -> dict[str, np.ndarray]:
    if task.kind == "classification":
        shares = {f"probability_{name}": column for name, column in zip(task.classes, outputs.T, strict=True)}
        return {"prediction": _class_values(task.classes)[outputs.argmax(1)], **shares}
    suffixes = [f"_{target}" for target in task.targets] if len(task.targets) > 1 else [""]
    if task.kind == "regression":
        return {f"prediction{suffix}": column for suffix, column in zip(suffixes, outputs.T, strict=True)}
    answers = _class_values(task.classes or ("0", "1"))[(outputs > 0.5).astype(int)]
    named = ("prediction", answers), ("probability", outputs)
    return {kind + suffix: column for kind, values in named for suffix, column in zip(suffixes, values.T, strict=True)}


def _class_values(names: tuple[str, ...]) -> np.ndarray:
    """Whole numbers come back as numbers, so that they compare equal to the user's labels. `007` stays text."""
    numbered = all(re.fullmatch(r"0|-?[1-9][0-9]{0,6}", name) for name in names)
    return np.array([int(name) for name in names]) if numbered else np.array(names, object)


def _listing(data: Dataset) -> Listing:
    rows = np.arange(len(data.y))
    return data.listing or Listing(id_name=data.task.level, ids=rows, rows=rows)


def _by_input_row(data: Dataset, by_row: pd.DataFrame) -> pd.DataFrame:
    listing = _listing(data)
    table = by_row.reindex(listing.rows).reset_index(drop=True)
    table.insert(0, listing.id_name, listing.ids, allow_duplicates=True)
    return table
