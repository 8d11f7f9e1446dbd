"""A model's outputs as tables with one row for each of the user's input rows."""

import numpy as np
import pandas as pd

from unsmooth.cells import inert
from unsmooth.data.dataset import Dataset, Listing, Split
from unsmooth.data.link_tasks import node_ids
from unsmooth.data.schema import TableSchema
from unsmooth.data.tables.names import heading


def prediction_table(
    data: Dataset, columns: dict[str, np.ndarray], further: dict[str, np.ndarray], split: Split | None = None
) -> pd.DataFrame:
    """The id, `columns`, the split, the reason, the input columns that were kept, and then the `further` ones."""
    if split is not None:
        columns = columns | {"split": _part_of_each_row(data, split)}
    listing = _listing(data)
    # Whole numbers become objects, or a skipped row would turn the class 1 of its chunk into 1.0.
    columns = {name: values.astype(object) if values.dtype.kind == "i" else values for name, values in columns.items()}
    table = _by_input_row(data, pd.DataFrame(columns | further))
    reasons = pd.Series(listing.reasons, index=table.index, dtype=object).fillna("")
    table.insert(1 + len(columns), "reason", reasons, allow_duplicates=True)
    return with_kept_columns(table, listing.kept, 2 + len(columns))


def pair_table(data: Dataset, columns: dict[str, np.ndarray], split: Split) -> pd.DataFrame:
    """The pairs that a link model was trained and scored on, with 1 for a link and 0 for a pair without one."""
    assert data.links is not None
    rest = columns | {"link": data.y[:, 0].astype(int), "split": _part_of_each_row(data, split)}
    return pd.concat([ends_table(data, data.links.pairs), pd.DataFrame(rest)], axis=1)


def ends_table(data: Dataset, pairs: np.ndarray) -> pd.DataFrame:
    """The ids of these pairs as the user's edge table has them, under its headings."""
    table = pd.DataFrame(node_ids(data)[pairs.T], columns=["source", "target"])
    if not isinstance(schema := data.encoding, TableSchema):
        return table
    for end, name in zip(list(table), (schema.columns.source, schema.columns.target), strict=True):
        if name in schema.other_kinds:
            table[end] = table[end].str.removeprefix(f"{name}:")
    return table.set_axis(
        [heading(schema.columns.source) or "source", heading(schema.columns.target) or "target"], axis=1
    )


def _part_of_each_row(data: Dataset, split: Split) -> np.ndarray:
    parts = np.full(len(data.y), "unlabelled", object)
    parts[data.labelled] = "unused"
    for name in ("train", "val", "test"):
        parts[getattr(split, name)] = name
    return parts


def embedding_table(data: Dataset, vectors: np.ndarray) -> pd.DataFrame:
    return _by_input_row(data, pd.DataFrame(vectors).add_prefix("embedding_"))


def to_csv(table: pd.DataFrame, header: bool = True) -> str:
    safe = table.copy()
    for position, dtype in enumerate(table.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            safe.isetitem(position, table.iloc[:, position].map(lambda cell: inert(str(cell)), na_action="ignore"))
    return safe.to_csv(index=False, header=header and [inert(name) for name in table], lineterminator="\n")


def with_kept_columns(table: pd.DataFrame, kept: dict[str, np.ndarray], position: int) -> pd.DataFrame:
    """A column that has the name of one of ours is called `input_NAME`."""
    for offset, (name, cells) in enumerate(kept.items()):
        heading = f"input_{name}" if name in table else name
        has_gaps_in_integers = (
            pd.api.types.infer_dtype(cells) == "integer" and None in cells
        )  # They must not be floats.
        values = pd.array(cells) if has_gaps_in_integers else pd.Series(cells, dtype=object)
        table.insert(position + offset, heading, values, allow_duplicates=True)
    return table


def _listing(data: Dataset) -> Listing:
    name, count = (data.task.level.name, len(data.y)) if data.links is None else ("node", data.num_nodes)
    rows = np.arange(count)
    return data.listing or Listing(id_name=name, ids=rows, rows=rows)


def _by_input_row(data: Dataset, by_row: pd.DataFrame) -> pd.DataFrame:
    listing = _listing(data)
    table = by_row.reindex(listing.rows).reset_index(drop=True)
    table.insert(0, listing.id_name, listing.ids, allow_duplicates=True)
    return table
