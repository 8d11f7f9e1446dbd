"""A model's outputs as tables with one row for each of the user's input rows."""

import numpy as np
import pandas as pd

from unsmooth.cells import inert
from unsmooth.data.dataset import Dataset, Listing, Split


def prediction_table(data: Dataset, columns: dict[str, np.ndarray], split: Split | None = None) -> pd.DataFrame:
    if split is not None:
        parts = np.full(len(data.y), "unlabelled", object)
        parts[data.labelled] = "unused"
        for name in ("train", "val", "test"):
            parts[getattr(split, name)] = name
        columns = columns | {"split": parts}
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
    return safe.to_csv(index=False, header=[inert(name) for name in table], lineterminator="\n")


def _listing(data: Dataset) -> Listing:
    rows = np.arange(len(data.y))
    return data.listing or Listing(id_name=data.task.level.name, ids=rows, rows=rows)


def _by_input_row(data: Dataset, by_row: pd.DataFrame) -> pd.DataFrame:
    listing = _listing(data)
    table = by_row.reindex(listing.rows).reset_index(drop=True)
    table.insert(0, listing.id_name, listing.ids, allow_duplicates=True)
    return table
