"""Read the rows of one or more edge tables: their ends, weights and types."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from unsmooth.data.given_splits import PART_OF_WORD
from unsmooth.data.options import DataOptions
from unsmooth.data.schema import TableSchema
from unsmooth.data.tables import edge_columns, link_tables, names, node_kinds, strings
from unsmooth.data.tables.categories import fold
from unsmooth.data.tables.columns import Column, Table
from unsmooth.data.tables.messages import quote, some
from unsmooth.data.tables.stacking import stack_tables
from unsmooth.errors import InputError, warn
from unsmooth.tasks.inference import asks_for_links

Roles = tuple[tuple[str, Column], ...]

_NO_TYPE = "(blank)"


@dataclass(frozen=True, kw_only=True, eq=False)
class EdgeRows:
    """The rows of the edge tables that have both ends.

    Attributes:
        types: The name of each edge's type.
        undirected: Whether the tables declare that each edge has no direction.
        other_kinds: The names of the ends that hold another kind of node, whose ids are written as `name:id`.
        rest: The columns that may become features, or that split the links.
        keys: The role of each of the other columns.
    """

    source: Column
    target: Column
    graph: Column | None
    weight: np.ndarray | None
    types: pa.Array | None
    undirected: np.ndarray
    other_kinds: tuple[str, ...]
    rest: Table
    keys: Roles
    skipped: int

    def numbered_types(self) -> tuple[np.ndarray | None, tuple[str, ...]]:
        """The values of `Edges.type` and `Edges.type_names`. The order of the rows does not change the numbers."""
        if self.types is None:
            return None, ()
        distinct = sorted(self.types.unique().to_pylist(), key=names.natural)
        return strings.positions(self.types, strings.texts(distinct)), tuple(distinct)


def read_edges(
    tables: Sequence[Table], nodes: Sequence[Table], options: DataOptions, saved: TableSchema | None
) -> EdgeRows:
    """Each of several tables is one type of edge, unless it has a column of types."""
    parts = [_read_table(table, nodes, _own_options(table, tables, options), saved) for table in tables]
    if saved and saved.columns.weight and options.weight_column is None and all(p.weight is None for p in parts):
        raise InputError(
            f"{tables[0].file} lacks the weights {quote(saved.columns.weight)} that the model was trained with. "
            "Add them, or give --weight-column with their name or with none."
        )
    if (options.type_column or "").casefold() != "none":
        parts = _typed_by_file(parts, saved.edge_types if saved else ())
    edges = parts[0] if len(parts) == 1 else _concatenate(parts)
    if edges.types is None:
        return edges
    return replace(edges, types=_one_spelling(edges.types, saved.edge_types if saved else (), edges.source.file))


def _one_spelling(types: pa.Array, trained: Sequence[str], file: str) -> pa.Array:
    """Spellings of one type, such as `Mail` and `mail`, take that of the training data, or else the commonest."""
    distinct, codes = strings.factorise(types)
    spellings = distinct.to_pylist()
    by_frequency = [spelling for _, spelling in sorted(zip(-np.bincount(codes), spellings, strict=True))]
    name_of = {fold(spelling): spelling for spelling in reversed([*trained, *by_frequency])}
    chosen = [name_of[fold(spelling)] for spelling in spellings]
    if changed := [f"{quote(old)} as {quote(new)}" for old, new in zip(spellings, chosen, strict=True) if old != new]:
        warn(f"{file}: among the types of edges, read {some(changed)}.")
    return strings.texts(chosen).take(codes) if changed else types


def _own_options(table: Table, tables: Sequence[Table], options: DataOptions) -> DataOptions:
    """A weight or type column that the options name need not be in each of several tables."""
    if not table.find(options.weight_column) and any(other.find(options.weight_column) for other in tables):
        options = replace(options, weight_column="none")
    if not table.find(options.type_column) and any(other.find(options.type_column) for other in tables):
        options = replace(options, type_column="none")
    return options


def _read_table(table: Table, nodes: Sequence[Table], options: DataOptions, saved: TableSchema | None) -> EdgeRows:
    saved_keys = saved.columns if saved else None
    usual_graph = saved_keys.graph if saved_keys else None, *names.GRAPH
    graph = table.find(options.graph_column) if options.graph_column else table.find(*usual_graph)
    table, splitting = table.without(graph), list[Column]()
    if asks_for_links(options.task):
        split = link_tables.split_of_edges(table, options)
        splitting = [*split.used, *split.unused]
        table = table.without(*splitting)
    source, target = edge_columns.edge_ends(table, options, saved_keys)
    rest = table.without(source, target)
    direction, kind = edge_columns.direction_column(rest), None
    if saved is None or saved.edge_types:
        kind = edge_columns.type_column(table, (source, target), options, saved_keys.type if saved_keys else None)
    weight = edge_columns.weight_column(rest.without(kind), options, saved_keys, is_triple=len(table.columns) == 3)

    saved_features = [encoder.column for encoder in saved.edge_features] if saved else []
    features = rest.named(*options.use, *options.categorical, *saved_features)
    roles = {"from": source, "to": target, "weight": weight, "type": kind, "direction": direction}
    rest = rest.without(weight, *({kind, direction} - features))
    if asks_for_links(options.task):
        link_tables.refuse_labels(rest, options)
    if saved is None:
        _mention_unused(rest.without(*features, *rest.named(*options.ignore)))

    other_kinds = saved.other_kinds if saved else node_kinds.other_kinds(table, (source, target), nodes, options)
    source, target = (node_kinds.with_kind(end, other_kinds) for end in (source, target))
    rows = _whole_rows(table, [source, target, *filter(None, [graph])])
    if len(rows) < table.rows:
        source, target = source.take(rows), target.take(rows)
        graph, weight, kind = (column and column.take(rows) for column in (graph, weight, kind))
    return EdgeRows(
        source=source,
        target=target,
        graph=graph,
        weight=None if weight is None else _weights(weight),
        types=None if kind is None else _types(kind),
        undirected=_undirected(direction, table.rows)[rows],
        other_kinds=tuple(other_kinds),
        rest=replace(rest, columns=(*rest.columns, *splitting)).take(rows),
        keys=tuple((role, column) for role, column in roles.items() if column),
        skipped=table.rows - len(rows),
    )


def _mention_unused(table: Table) -> None:
    if unused := [quote(column.name) for column in table if not edge_columns.is_index(column)]:
        warn(f"{table.file}: not used: {some(unused)}. See --weight-column, --type-column and --use.")


def _whole_rows(table: Table, needed: list[Column]) -> np.ndarray:
    whole = np.ones(table.rows, dtype=bool)
    for column in needed:
        column.mention(whole & ~column.filled, "skipped because this cell is blank")
        whole &= column.filled
    if not whole.any():
        raise InputError(f"{table.file} has no row with both ends. Name them with --edge-from and --edge-to.")
    return np.flatnonzero(whole)


def _undirected(direction: Column | None, rows: int) -> np.ndarray:
    return np.zeros(rows, bool) if direction is None else strings.mask(strings.among(direction.text, ["undirected"]))


def _weights(column: Column) -> np.ndarray:
    remedy = "To use no weights, give --weight-column none."
    weights = column.strict_numbers(remedy)
    column.refuse(weights < 0, f"is negative, and a weight cannot be. {remedy}")
    column.mention(np.isnan(weights), "without a weight, given the weight 1")
    return np.nan_to_num(weights, nan=1.0).astype(np.float32)


def _types(column: Column) -> pa.Array:
    column.mention(~column.filled, f"without a type, given the type {_NO_TYPE}")
    return strings.without_point(column.text).fill_null(_NO_TYPE)


def _typed_by_file(parts: list[EdgeRows], trained: Sequence[str]) -> list[EdgeRows]:
    """In prediction, even a single file has a type if it is named for one of the `trained` types."""
    kinds = {part: _type_of_file(part.source.file) for part in parts if part.types is None}
    if len(kinds) == len(parts) and len(set(kinds.values())) == 1 and not set(kinds.values()) & set(trained):
        return parts
    if kinds and not trained:
        listed = some(f"{quote(kind)} in {part.source.file}" for part, kind in kinds.items())
        warn(f"Each file of edges was read as one type: {listed}. To have no types, give --type-column none.")
    return [
        replace(part, types=pa.repeat(pa.scalar(kinds[part], strings.TEXT), part.rest.rows)) if part in kinds else part
        for part in parts
    ]


def _type_of_file(file: str) -> str:
    """`edges_mail.csv`, and the sheet `book.xlsx (Mail edges)`, both give `mail`. So does `mail_train.csv`."""
    stem = file.partition(".xlsx (")[2] or file.lower().removesuffix(".gz").rpartition(".")[0] or file
    words = [word for word in names.words(stem) if word not in ("edge", "edges", "edgelist", *PART_OF_WORD)]
    return "_".join(words) or "edges"


def _concatenate(parts: list[EdgeRows]) -> EdgeRows:
    with_graph = [part for part in parts if part.graph]
    if 0 < len(with_graph) < len(parts):
        raise InputError(f"{with_graph[0].source.file} has a graph id, so every other file of edges needs one too.")
    source, target, *graph = stack_tables([_ends_named_like(part, parts[0]) for part in parts])
    weight = None
    if any(part.weight is not None for part in parts):
        if unweighted := [part.source.file for part in parts if part.weight is None]:
            warn(f"The edges of {some(unweighted)} have no weights, and were given the weight 1.")
        weight = np.concatenate([np.ones(p.rest.rows, np.float32) if p.weight is None else p.weight for p in parts])
    return EdgeRows(
        source=source,
        target=target,
        graph=graph[0] if graph else None,
        weight=weight,
        types=None if parts[0].types is None else pa.concat_arrays([part.types for part in parts]),
        undirected=np.concatenate([part.undirected for part in parts]),
        other_kinds=tuple(dict.fromkeys(kind for part in parts for kind in part.other_kinds)),
        rest=stack_tables([part.rest for part in parts]),
        keys=tuple(key for part in parts for key in part.keys),
        skipped=sum(part.skipped for part in parts),
    )


def _ends_named_like(part: EdgeRows, first: EdgeRows) -> Table:
    pairs = (part.source, first.source), (part.target, first.target), (part.graph, first.graph)
    columns = tuple(replace(own, name=other.name) for own, other in pairs if own and other)
    return Table(part.source.file, columns, part.rest.rows)
