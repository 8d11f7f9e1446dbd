"""Find the columns of an edge table: the two ends, the weight and the type.

New data may name them otherwise than the training data did, so the `saved` names are only the first guess.
"""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from unsmooth.data.options import DataOptions
from unsmooth.data.schema import KeyColumns
from unsmooth.data.tables import names, strings
from unsmooth.data.tables.columns import Column, Table
from unsmooth.data.tables.kinds import kind_of
from unsmooth.data.tables.messages import quote
from unsmooth.errors import InputError, warn

_MOST_FOUND_TYPES = 2000
# Years, dates such as 20241231, and Unix times from 1980 to 2100 in seconds, milliseconds, microseconds or nanoseconds.
_TIME_RANGES = ((1800, 2100), (18000101, 21001231), *((3.2e8 * 1000**power, 4.1e9 * 1000**power) for power in range(4)))


def edge_ends(table: Table, options: DataOptions, saved: KeyColumns | None) -> tuple[Column, Column]:
    if options.edge_from is not None or options.edge_to is not None:
        if options.edge_from is None or options.edge_to is None or options.edge_from == options.edge_to:
            raise InputError("--edge-from and --edge-to go together, and name two different columns.")
        return table.get(options.edge_from, "--edge-from"), table.get(options.edge_to, "--edge-to")
    if saved:
        source, target = (table.find(names.heading(name)) for name in (saved.source, saved.target))
        if source and target:
            return source, target
    if len(table.columns) > 4 and len(table.columns) - table.rows in (0, 1) and not table.find(*sum(names.ENDS, ())):
        raise InputError(f"{table.file} looks like an adjacency matrix. Save it with one row for each edge.")
    if ends := named_ends(table):
        return ends
    columns = table.without(table.find(options.weight_column, *names.WEIGHT)).columns
    if len(columns) > 2 and (kind := table.find(options.type_column, *names.TYPE)):
        columns = tuple(column for column in columns if column is not kind)
    columns = columns[1:] if len(columns) > 2 and table.has_header and is_index(columns[0]) else columns
    if len(columns) < 2:
        raise InputError(
            f"{table.file} needs a column for each end of an edge, and has {table.listed()}. See --delimiter."
        )
    relation = _relation_of_triples(columns[:3]) if len(columns) > 2 else None
    source, target, *others = (column for column in columns if column is not relation)
    if relation or (others and table.has_header):
        warn(
            f"{table.file}: the ends of the edges were read from {quote(source.name)} and {quote(target.name)}. "
            "If that is wrong, give --edge-from and --edge-to."
        )
    return source, target


def named_ends(table: Table) -> tuple[Column, Column] | None:
    """Find two columns named like source and target, like source_id and target_id, or like id_1 and id_2."""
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
        and not is_index(column)
    ]
    return min(pairs, key=lambda pair: not {"id", "node"} & set(names.words(pair[0].name)), default=None)


def _relation_of_triples(columns: tuple[Column, ...]) -> Column | None:
    """Return the first or second of three columns, if its values show that the other two are the ends.

    A relation has the fewest different values. The ends share their ids, or else all three are words, as in
    `aspirin treats pain`.
    """
    values = [column.text.drop_null().unique() for column in columns]
    position = 0 if len(values[0]) < len(values[1]) else 1
    relation, end, third = values[position], values[1 - position], values[2]
    if not 0 < len(relation) < min(len(end), len(third)):
        return None
    if _overlap(end, third) > max(2 * _overlap(end, relation), 0.2):
        return columns[position]
    are_words = _holds_words(columns[position]) and _holds_words(columns[2]) and kind_of(columns[2]) != "date"
    is_apart = _overlap(end, relation) == 0 and 3 * len(relation) <= min(len(end), len(third))
    return columns[1] if position == 1 and are_words and is_apart else None


def _overlap(first: pa.Array, second: pa.Array) -> float:
    """The Jaccard index of two sets."""
    shared = pc.is_in(first, second).true_count
    return shared / (len(first) + len(second) - shared)


def _holds_words(column: Column) -> bool:
    return bool(column.numbers.other.sum() > column.filled.sum() / 2)


def is_index(column: Column) -> bool:
    """Whether the column merely numbers the edges."""
    if names.key(column.name) in ("index", "id", "edgeid"):
        return True
    unnamed = re.fullmatch(r"(column|unnamed)\d+", names.key(column.name))
    return bool(unnamed) and len(column.values.unique()) == len(column) and not _holds_times(column)


def type_column(table: Table, ends: tuple[Column, Column], options: DataOptions, saved: str | None) -> Column | None:
    """The column that the option names, the one with a usual name, or the relation of triples."""
    rest = table.without(*ends)
    if options.type_column is not None:
        return rest.choose(options.type_column, "--type-column")
    rest = rest.without(*table.named(*options.ignore), table.find(options.weight_column), direction_column(rest))
    if column := rest.find(names.heading(saved), *names.TYPE):
        return column if _could_be_types(column) else None
    third = next((column for column in table.columns[:3] if column in rest.columns), None)
    if third is None or is_index(third) or names.key(third.name) in names.WEIGHT or not _could_be_types(third):
        return None
    if third is table.columns[2]:
        is_relation = not table.has_header and _holds_words(third) and kind_of(third) != "date"
    else:
        is_relation = not table.has_header or (third is table.columns[1] and _holds_words(third))
    if not is_relation:
        return None
    warn(f"{table.file}: {quote(third.name)} was read as the edges' type. If it is not, give --type-column none.")
    return third


def _could_be_types(column: Column) -> bool:
    distinct = len(column.values.drop_null().unique())
    are_fractions = np.nansum(column.numbers.values % 1) > 0
    return 0 < distinct <= min(max(len(column) // 2, 10), _MOST_FOUND_TYPES) and not are_fractions


def direction_column(table: Table) -> Column | None:
    """A column that says Directed or Undirected for each edge. Gephi calls it `Type`, though it is no type of edge."""
    for column in filter(None, (table.find("direction"), table.find("type"))):
        if strings.among(column.text, ("directed", "undirected")).true_count == len(column):
            return column
    return None


def weight_column(table: Table, options: DataOptions, saved: KeyColumns | None, is_triple: bool) -> Column | None:
    """`table` holds the columns that have no role yet. In a triple without a header, the one left may be a weight."""
    if options.weight_column is not None:
        return table.choose(options.weight_column, "--weight-column")
    if saved is not None:
        return None if saved.weight is None else table.find(saved.weight, *names.WEIGHT, "column 3")
    table = table.without(*table.named(*options.use, *options.ignore, *options.categorical))
    column = table.find(*names.WEIGHT)
    if is_triple and not table.has_header and table.columns and not table.columns[0].numbers.other.any():
        column = table.columns[0]
        if _holds_times(column):
            warn(f"{table.file}: the third column looks like a time. If it is a weight, give --weight-column.")
            return None
        warn(f"{table.file}: the third column was read as the weight. If it is not, give --weight-column none.")
    return column if column and column.filled.any() else None


def _holds_times(column: Column) -> bool:
    known = column.numbers.values[~np.isnan(column.numbers.values)]
    return len(known) > 0 and any(first <= known.min() and known.max() <= last for first, last in _TIME_RANGES)
