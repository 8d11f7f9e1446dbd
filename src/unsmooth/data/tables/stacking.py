"""Put tables from several files one below the other."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from unsmooth.data.tables.columns import Column, Table


def stack_tables(tables: Sequence[Table]) -> Table:
    """Columns are matched by name. One that a table lacks is blank in that table's rows."""
    if len(tables) == 1:
        return tables[0]
    firsts = [
        column
        for position, table in enumerate(tables)
        for column in table
        if not any(earlier.find(column.name) for earlier in tables[:position])
    ]
    file = " and ".join(table.file for table in tables)
    lines = np.concatenate([_places(table) for table in tables]) if firsts else np.empty(0)
    columns = tuple(replace(first, values=_stacked(first, tables), file=file, lines=lines) for first in firsts)
    return Table(file, columns, sum(table.rows for table in tables), tables[0].has_header)


def _places(table: Table) -> np.ndarray:
    """What follows the word "line" in a message about each row."""
    lines = table.columns[0].lines if table.columns else np.zeros(table.rows, dtype=int)
    if lines.dtype == object:  # The table was stacked before.
        return lines
    return np.array([f"{line} of {table.file}" for line in lines.tolist()], dtype=object)


def _stacked(first: Column, tables: Sequence[Table]) -> pa.Array:
    parts = [table.find(first.name) or first.take(np.full(table.rows, -1)) for table in tables]
    alike = all(part.values.type == first.values.type for part in parts)
    return pa.concat_arrays([part.values if alike else part.text for part in parts])
