"""Sources whose values already have types: DataFrames, Parquet files and Python records."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from unsmooth.data.options import DataOptions
from unsmooth.data.tables import cells, limits
from unsmooth.data.tables.table import Table
from unsmooth.errors import InputError

_LISTS = pa.ListArray, pa.LargeListArray, pa.FixedSizeListArray


def from_frame(frame: Any, file: str, options: DataOptions) -> Table:
    """An index other than 0, 1, 2, ... becomes a column."""
    index = frame.index
    columns = [(name, frame.iloc[:, at]) for at, name in enumerate(frame.columns)]
    if any(index.names) or not np.array_equal(index, np.arange(len(frame))):
        levels = [(name or "index", index.get_level_values(at)) for at, name in enumerate(index.names)]
        columns = [level for level in levels if level[0] not in frame.columns] + columns
    return _table(file, ((name, _array(values)) for name, values in columns), np.arange(len(frame)) + 1, "row", options)


def from_records(
    records: Sequence[Mapping[Any, Any]], file: str, options: DataOptions, lines: Sequence[int] | None = None
) -> Table:
    keys = dict.fromkeys(key for record in records for key in record)
    limits.check_shape(file, len(records), len(keys))
    columns = ((key, _array([_plain(record.get(key)) for record in records])) for key in keys)
    numbers = np.arange(len(records)) + 1 if lines is None else np.array(lines)
    return _table(file, columns, numbers, "row" if lines is None else "line", options)


def from_parquet(content: bytes, file: str, options: DataOptions) -> Table:
    from pyarrow import parquet

    try:
        metadata = parquet.read_metadata(pa.BufferReader(content))
        limits.check_shape(file, metadata.num_rows, metadata.num_columns)
        size = sum(metadata.row_group(group).total_byte_size for group in range(metadata.num_row_groups))
        limits.check_expansion(file, len(content), max(size, metadata.num_rows * metadata.num_columns))
        # Text stays encoded until its full size is known: a tiny file can repeat a long text in every row.
        text = [column.path for column in metadata.schema if column.physical_type == "BYTE_ARRAY"]
        table = parquet.ParquetFile(pa.BufferReader(content), read_dictionary=text).read(use_threads=False)
        table.validate(full=True)
        limits.check_memory(
            4 * sum(_full_size(chunk) for column in table for chunk in column.chunks), f"Reading {file}"
        )
        headings = ["index" if name == "__index_level_0__" else name for name in table.column_names]
        return _table(file, zip(headings, table.columns, strict=True), np.arange(len(table)) + 1, "row", options)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise InputError(f"{file} is a damaged Parquet file: {str(error).strip()}") from error


def _full_size(values: pa.Array) -> int:
    if isinstance(values, _LISTS):
        return _full_size(values.values)
    if pa.types.is_dictionary(values.type):
        return pc.sum(pc.binary_length(values.dictionary).take(values.indices)).as_py() or 0
    return values.nbytes


def _table(file: str, columns: Iterable[tuple[Any, Any]], lines: np.ndarray, unit: str, options: DataOptions) -> Table:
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
    return cells.texts([None if value is None or str(value) in ("nan", "<NA>") else str(value) for value in values])


def _flatten(name: str, values: pa.Array | pa.ChunkedArray) -> Iterator[tuple[str, pa.Array]]:
    """Numbers stay numbers, vectors of one length become `name[0]`, `name[1]`, ..., and all else becomes text."""
    values = values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values
    values = values.dictionary_decode() if pa.types.is_dictionary(values.type) else values
    if isinstance(values, _LISTS):
        lengths = pc.list_value_length(values).drop_null().unique().to_pylist()
        if len(lengths) == 1 and lengths[0] <= limits.MAX_COLUMNS:
            for at in range(lengths[0]):
                yield from _flatten(f"{name}[{at}]", pc.list_element(values, at))
            return
    if pa.types.is_integer(values.type):
        yield name, values
    elif pa.types.is_floating(values.type):
        values = values.cast(pa.float64())
        yield name, cells.blank(values, pc.is_nan(values))
    elif pa.types.is_boolean(values.type):
        yield name, pc.if_else(values, "True", "False").cast(cells.TEXT)
    else:
        try:
            yield name, cells.clean(values.cast(cells.TEXT))
        except pa.ArrowException:
            yield name, cells.clean(_as_text(values.to_pylist()))
