"""The edge table: which columns hold the ends and the weight."""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np

from unsmooth.data.tables import names
from unsmooth.data.tables.column import Column
from unsmooth.data.tables.messages import quote, some
from unsmooth.data.tables.reading import Reading
from unsmooth.data.tables.table import Table
from unsmooth.errors import InputError, warn


@dataclass(frozen=True, eq=False)
class EdgeTable:
    """The rows that have both ends. `rest` holds the columns without a role."""

    source: Column
    target: Column
    graph: Column | None
    weight: np.ndarray | None
    rest: Table

    @classmethod
    def of(cls, table: Table, reading: Reading) -> Self:
        given = reading.options.graph_column
        graph = table.find(given) if given else table.find(reading.remembered("graph"), *names.GRAPH)
        source, target = _ends(table.without(graph), reading)
        weight = _weight_column(table.without(source, target, graph), reading)
        for column, role in ((source, "from"), (target, "to"), (weight, "weight")):
            reading.assign(column, role)
        rest = table.without(source, target, graph, weight)

        whole = np.ones(table.rows, dtype=bool)
        for column in filter(None, (source, target, graph)):
            column.mention(whole & ~column.filled, "skipped because this cell is blank")
            whole &= column.filled
        if not whole.any():
            raise InputError(f"{table.file} has no row with both ends. Name them with --edge-from and --edge-to.")
        reading.facts["skipped"] += int((~whole).sum())
        if not whole.all():
            rows = np.flatnonzero(whole)
            source, target, rest = source.take(rows), target.take(rows), rest.take(rows)
            graph, weight = graph and graph.take(rows), weight and weight.take(rows)
        return cls(source, target, graph, None if weight is None else _weights(weight), rest)


def named_ends(table: Table) -> tuple[Column, Column] | None:
    """Two columns with a usual pair of names, alone or within longer ones, or with names like id_1 and id_2."""
    for first, second in names.ENDS:
        if (source := table.find(first)) and (target := table.find(second)):
            return source, target
    columns = table.columns[:50] if table.has_header else ()
    pairs = [
        (column, other)
        for first, second in (*names.ENDS[:-1], ("1", "2"), ("a", "b"), ("0", "1"))
        for column in columns
        if first in (words := [word for name in names.words(column.name) for word in re.findall(r"\d+|\D+", name)])
        and (other := table.find("".join(second if word == first else word for word in words)))
        and not _is_index(column)
    ]
    return min(pairs, key=lambda pair: not {"id", "node"} & set(names.words(pair[0].name)), default=None)


def _ends(table: Table, reading: Reading) -> tuple[Column, Column]:
    options = reading.options
    if (options.edge_from is None) != (options.edge_to is None) or (options.edge_from or 0) == options.edge_to:
        raise InputError("--edge-from and --edge-to go together, and name two different columns.")
    if options.edge_from is not None and options.edge_to is not None:
        return table.get(options.edge_from, "--edge-from"), table.get(options.edge_to, "--edge-to")
    if (source := table.find(reading.remembered_heading("from"))) and (
        target := table.find(reading.remembered_heading("to"))
    ):
        return source, target
    if len(table.columns) > 4 and len(table.columns) - table.rows in (0, 1) and not table.find(*sum(names.ENDS, ())):
        raise InputError(f"{table.file} looks like an adjacency matrix. Save it with one row for each edge.")
    if ends := named_ends(table):
        return ends
    columns = table.without(table.find(options.weight_column, *names.WEIGHT)).columns
    columns = columns[1:] if len(columns) > 2 and table.has_header and _is_index(columns[0]) else columns
    if len(columns) < 2:
        raise InputError(
            f"{table.file} needs a column for each end of an edge, and has {table.listed()}. See --delimiter."
        )
    if len(columns) > 2 and table.has_header:
        warn(
            f"{table.file}: the ends of the edges were read from {quote(columns[0].name)} and "
            f"{quote(columns[1].name)}. If that is wrong, give --edge-from and --edge-to."
        )
    return columns[0], columns[1]


def _is_index(column: Column) -> bool:
    return bool(re.fullmatch(r"(column|unnamed)\d+|index|id|edgeid", names.key(column.name)))


def _weight_column(table: Table, reading: Reading) -> Column | None:
    given = reading.options.weight_column
    if reading.saved is not None and given is None:
        if (name := reading.remembered("weight")) is None:
            return None
        if (column := table.find(name, *names.WEIGHT, "column 3")) is None:
            raise InputError(
                f"{table.file} lacks the weights {quote(name)} that the model was trained with. "
                "Add them, or give --weight-column with their name or with none."
            )
        return column
    column = table.choose(given, "--weight-column", *names.WEIGHT)
    if given is not None:
        return column
    if not table.has_header and len(table.columns) == 1 and not table.columns[0].numbers.other.any():
        warn(f"{table.file}: the third column was read as the weight. If it is not, give --weight-column none.")
        column = table.columns[0]
    options = reading.options
    claimed = reading.named(table, (*options.use, *options.ignore, *options.categorical))
    if unused := [other for other in table.without(column, *claimed) if not _is_index(other)]:
        warn(f"{table.file}: not used: {some(quote(other.name) for other in unused)}. See --weight-column and --use.")
    return column if column and column not in claimed and column.filled.any() else None


def _weights(column: Column) -> np.ndarray:
    remedy = "To use no weights, give --weight-column none."
    weights = column.strict_numbers(remedy)
    column.refuse(weights < 0, f"is negative, and a weight cannot be. {remedy}")
    column.mention(np.isnan(weights), "without a weight, given the weight 1")
    return np.nan_to_num(weights, nan=1.0)
