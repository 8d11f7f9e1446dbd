"""A model's outputs as tables with one row for each of the user's input rows."""

import numpy as np
import pandas as pd

from unsmooth.cells import inert
from unsmooth.data.dataset import Dataset, Listing, Split


def prediction_table(
    data: Dataset, columns: dict[str, np.ndarray], further: dict[str, np.ndarray], split: Split | None = None
) -> pd.DataFrame:
    """The id, `columns`, the split, the reason, the input columns that were kept, and then the `further` ones."""
    if split is not None:
        parts = np.full(len(data.y), "unlabelled", object)
        parts[data.labelled] = "unused"
        for name in ("train", "val", "test"):
            parts[getattr(split, name)] = name
        columns = columns | {"split": parts}
    listing = _listing(data)
    # Whole numbers become objects, or a skipped row would turn the class 1 of its chunk into 1.0.
    columns = {name: values.astype(object) if values.dtype.kind == "i" else values for name, values in columns.items()}
    table = _by_input_row(data, pd.DataFrame(columns | further))
    reasons = pd.Series(listing.reasons, index=table.index, dtype=object).fillna("")
    table.insert(1 + len(columns), "reason", reasons, allow_duplicates=True)
    return _with_kept_columns(table, listing, 2 + len(columns))


def embedding_table(data: Dataset, vectors: np.ndarray) -> pd.DataFrame:
    return _by_input_row(data, pd.DataFrame(vectors).add_prefix("embedding_"))


def to_csv(table: pd.DataFrame, header: bool = True) -> str:
    safe = table.copy()
    for position, dtype in enumerate(table.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            safe.isetitem(position, table.iloc[:, position].map(lambda cell: inert(str(cell)), na_action="ignore"))
    return safe.to_csv(index=False, header=header and [inert(name) for name in table], lineterminator="\n")


def _with_kept_columns(table: pd.DataFrame, listing: Listing, position: int) -> pd.DataFrame:
    """A column that has the name of one of ours is called `input_NAME`."""
    for offset, (name, cells) in enumerate(listing.kept.items()):
        heading = f"input_{name}" if name in table else name
        has_gaps_in_integers = (
            pd.api.types.infer_dtype(cells) == "integer" and None in cells
        )  # They must not be floats.
        values = pd.array(cells) if has_gaps_in_integers else pd.Series(cells, dtype=object)
        table.insert(position + offset, heading, values, allow_duplicates=True)
    return table


def _listing(data: Dataset) -> Listing:
    rows = np.arange(len(data.y))
    return data.listing or Listing(id_name=data.task.level.name, ids=rows, rows=rows)


def _by_input_row(data: Dataset, by_row: pd.DataFrame) -> pd.DataFrame:
    listing = _listing(data)
    table = by_row.reindex(listing.rows).reset_index(drop=True)
    table.insert(0, listing.id_name, listing.ids, allow_duplicates=True)
    return table
