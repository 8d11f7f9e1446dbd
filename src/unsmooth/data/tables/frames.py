"""Tables from values that already have types: DataFrames, Arrow columns, records and networkx graphs."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from unsmooth.data.options import DataOptions
from unsmooth.data.tables import limits, names, strings
from unsmooth.data.tables.columns import Table
from unsmooth.errors import InputError

LISTS = pa.ListArray, pa.LargeListArray, pa.FixedSizeListArray


def from_frame(frame: Any, file: str, options: DataOptions) -> Table:
    """An index other than 0, 1, 2, ... becomes a column."""
    index = frame.index
    columns = [(name, frame.iloc[:, at]) for at, name in enumerate(frame.columns)]
    if any(index.names) or not np.array_equal(index, np.arange(len(frame))):
        levels = [(name or "index", index.get_level_values(at)) for at, name in enumerate(index.names)]
        columns = [level for level in levels if level[0] not in frame.columns] + columns
    return from_arrow(
        file, ((name, _array(values)) for name, values in columns), np.arange(len(frame)) + 1, "row", options
    )


def from_records(
    records: Sequence[Mapping[Any, Any]], file: str, options: DataOptions, lines: Sequence[int] | None = None
) -> Table:
    keys = dict.fromkeys(key for record in records for key in record)
    limits.check_shape(file, len(records), len(keys))
    columns = ((key, _array([_plain(record.get(key)) for record in records])) for key in keys)
    numbers = np.arange(len(records)) + 1 if lines is None else np.array(lines)
    return from_arrow(file, columns, numbers, "row" if lines is None else "line", options)


def from_networkx(graph: Any, file: str, options: DataOptions) -> tuple[Table, Table]:
    if not graph.number_of_edges():
        raise InputError(f"{file} has no edges.")
    if len(set(map(str, graph))) < len(graph):
        raise InputError(f"{file} has different nodes that are written alike, such as 1 and '1'. Relabel them.")
    node_default, edge_default = (graph.graph.get(f"{kind}_default", {}) for kind in ("node", "edge"))
    nodes = [_record({"id": node}, node_default | data) for node, data in graph.nodes(data=True)]
    edges = [_record({"source": u, "target": v}, edge_default | data) for u, v, data in graph.edges(data=True)]
    return from_records(nodes, f"{file} (nodes)", options), from_records(edges, f"{file} (edges)", options)


def _record(ids: dict[str, Any], attributes: dict[Any, Any]) -> dict[str, Any]:
    """An attribute that has the name of an id column gives way to it."""
    renamed = {f"{key} attribute" if names.key(str(key)) in ids else key: value for key, value in attributes.items()}
    return {name: str(value) for name, value in ids.items()} | renamed


def from_arrow(
    file: str, columns: Iterable[tuple[Any, Any]], lines: np.ndarray, unit: str, options: DataOptions
) -> Table:
    flat = [column for name, values in columns for column in _flatten(str(name), values)]
    limits.check_shape(file, len(lines), len(flat))
    return Table.of(file, [name for name, _ in flat], [values for _, values in flat], lines, unit, options)


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else value


def _array(values: Any) -> pa.Array:
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError, UnicodeError, TypeError):  # Mixed types, or ones that Arrow lacks.
        return _as_text(values)


def _as_text(values: Iterable[Any]) -> pa.Array:
    return strings.texts([None if value is None or str(value) in ("nan", "<NA>") else str(value) for value in values])


def _flatten(name: str, values: pa.Array | pa.ChunkedArray) -> Iterator[tuple[str, pa.Array]]:
    """Numbers stay numbers, vectors of one length become `name[0]`, `name[1]`, ..., and all else becomes text."""
    values = values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values
    values = values.dictionary_decode() if pa.types.is_dictionary(values.type) else values
    if isinstance(values, LISTS):
        lengths = pc.list_value_length(values).drop_null().unique().to_pylist()
        if len(lengths) == 1 and lengths[0] <= limits.MAX_COLUMNS:
            for at in range(lengths[0]):
                yield from _flatten(f"{name}[{at}]", pc.list_element(values, at))
            return
    if pa.types.is_integer(values.type):
        yield name, values
    elif pa.types.is_floating(values.type):
        values = values.cast(pa.float64())
        yield name, strings.blank(values, pc.is_nan(values))
    elif pa.types.is_boolean(values.type):
        yield name, pc.if_else(values, "True", "False").cast(strings.TEXT)
    else:
        try:
            yield name, strings.clean(values.cast(strings.TEXT))
        except pa.ArrowException:
            yield name, strings.clean(_as_text(values.to_pylist()))
