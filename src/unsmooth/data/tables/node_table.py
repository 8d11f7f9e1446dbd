"""A node table: which column holds the ids that the edges use."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from unsmooth.data.tables import cells, ids, names
from unsmooth.data.tables.column import Column
from unsmooth.data.tables.messages import quote
from unsmooth.data.tables.reading import Reading
from unsmooth.data.tables.table import Table
from unsmooth.errors import InputError, warn

_SEPARATOR = " / "


def id_column(table: Table, ends: pa.Array, reading: Reading, first: bool) -> Column:
    """The named or usual column if the edges use it, else the one that they use most, else the row numbers."""
    given = reading.options.id_column
    if given is not None and (first or table.find(given)):
        return table.get(given, "--id-column")
    sample = ends[:: 1 + len(ends) // 1000]

    def share(column: Column) -> float:
        return float(np.mean(ids.match(sample, column.text) >= 0))

    usual = [column for name in (reading.remembered_heading("id"), *names.ID) if (column := table.find(name))]
    if usual and share(usual[0]) > 0.5:
        return usual[0]
    free = table.without(*reading.named(table, (*reading.options.target, *reading.options.use))).columns
    distinct = [column for column in dict.fromkeys((*free[:20], *free[-1:])) if _could_be_ids(column, table)]
    shares = {column: share(column) for column in (*usual, *distinct)}
    # A saved index comes last: it holds every small whole number, and so matches ids that are not its own.
    best = max(shares, key=lambda c: (shares[c] > 0.5 and not _is_position(c), shares[c]), default=None)
    if best is not None and shares[best] > 0 and (shares[best] > 0.5 or best in usual or best is table.columns[0]):
        if table.has_header and best not in usual[:1]:
            warn(f"{table.file}: the node ids were read from {quote(best.name)}. If that is wrong, give --id-column.")
        return best
    for start in () if usual else (0, 1):
        numbers = replace(table.columns[0], name="row", values=pa.array(np.arange(table.rows) + start))
        if (ids.match(ends, numbers.text) >= 0).all():
            warn(
                f"{table.file} has no id column, so the edges refer to its rows, counted from {start}. See --id-column."
            )
            return numbers
    column = usual[0] if usual else table.columns[0]
    if not (column.filled.any() and (usual or len(column.values.unique()) == len(column))):
        raise InputError(
            f"No column of {table.file} holds the ids that the edges use, such as {quote(ends[0].as_py())}. "
            f"It has {table.listed()}. Add the ids, or name their column with --id-column."
        )
    return column  # The caller refuses it, with an example from each side.


def _could_be_ids(column: Column, table: Table) -> bool:
    """Some rows may be repeated. Ids usually come first, so the first column has more benefit of the doubt."""
    return len(column.values.unique()) > (0.5 if column is table.columns[0] else 0.9) * len(column)


def _is_position(column: Column) -> bool:
    unnamed = names.key(column.name).startswith(("column", "unnamed", "index"))
    return unnamed and np.array_equal(column.numbers.values - column.numbers.values[0], np.arange(len(column)))


def within(graph: Column | None, node: Column) -> Column:
    """Ids that start again in each graph are told apart by the graph's id."""
    if graph is None:
        return node
    parts = cells.without_point(graph.text), cells.without_point(node.text), pa.scalar(_SEPARATOR, cells.TEXT)
    return replace(node, values=pc.binary_join_element_wise(*parts))
