"""A table of molecules in chunks of rows. A large text or SDF file is never in memory as a whole."""

import gzip
import io
import os
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa

from unsmooth.data.named import NAMED
from unsmooth.data.options import DataOptions
from unsmooth.data.schema import TableSchema
from unsmooth.data.tables import delimited, files, keys, limits, strings
from unsmooth.data.tables.columns import Table
from unsmooth.data.tables.grid import Grid, table_of
from unsmooth.data.tables.kept import compound_id_column
from unsmooth.data.tables.reader import as_in_training
from unsmooth.data.tables.sources import open_tables
from unsmooth.errors import InputError
from unsmooth.features.molecules import is_smiles

CHUNK_ROWS = 500
BLOCK_BYTES = 2**18  # A file is read in blocks of this size, and a smaller one is read whole.
_HEAD_ROWS, _BATCH_ROWS = 300, 1000
_TEXT_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".dat", ".smi")
_SDF_SUFFIXES = (".sdf", ".sd")
_END_OF_RECORD = re.compile(r"^\$\$\$\$.*\n?", re.MULTILINE)


@dataclass(frozen=True, kw_only=True)
class Chunks:
    """The rows of a table of molecules, in their order.

    Attributes:
        rows: At most how many there are.
        options: They name the columns of the SMILES and the id, so that every chunk is read alike.
    """

    tables: Iterator[Table]
    rows: int
    options: DataOptions


def open_chunks(source: Any, options: DataOptions, saved: TableSchema) -> Chunks | None:
    """None unless the source is one file or one DataFrame."""
    is_path = isinstance(source, Path) or (isinstance(source, str) and source.strip().casefold() not in NAMED)
    if options.nodes or options.edges or not (_is_file(source) if is_path else hasattr(source, "columns")):
        return None
    options = as_in_training(options, saved)
    if is_path and not options.features and (streamed := _streamed(Path(source).expanduser(), options)):
        parts, rows = streamed
    else:
        whole = open_tables(source, options, saved).molecules
        assert whole is not None
        parts, rows = iter([whole]), whole.rows
    first = next(parts)
    smiles = keys.smiles_column(first, options, saved.columns)
    named = compound_id_column(first.without(smiles, *first.named(*saved.task.target.names)), options)
    id_column = named.name if named else "none"
    options = replace(options, smiles_column=smiles.name, id_column=id_column, features=None)  # They are joined.
    tables = (chunk for part in chain([first], parts) for chunk in _cut(_with_columns_of(first, part)))
    return Chunks(tables=tables, rows=rows, options=options)


def with_a_molecule(table: Table, smiles_column: str) -> Table:
    """The reader refuses a table without one valid SMILES, so such a chunk gets a further row, of methane."""
    smiles = table.get(smiles_column, "--smiles-column")
    if any(is_smiles(text.as_py() or "") for text in smiles.text):
        return table
    longer = table.take(np.append(np.arange(table.rows), -1))
    texts = pa.concat_arrays([smiles.text, strings.texts(["C"])])
    return replace(longer, columns=tuple(replace(c, values=texts) if c.name == smiles.name else c for c in longer))


def _is_file(source: str | Path) -> bool:
    return os.path.isfile(os.path.expanduser(source))  # noqa: PTH111, PTH113 (Path raises for odd names)


def _cut(table: Table) -> Iterator[Table]:
    for start in range(0, table.rows, CHUNK_ROWS):
        yield table.take(np.arange(start, min(start + CHUNK_ROWS, table.rows)))


def _with_columns_of(first: Table, part: Table) -> Table:
    """A field of an SDF file may be absent from all records of a part. Its cells are then blank."""
    own, blank = {column.name for column in part}, pa.nulls(part.rows, strings.TEXT)
    absent = [replace(part.columns[0], name=column.name, values=blank) for column in first if column.name not in own]
    return replace(part, columns=(*part.columns, *absent))


def _streamed(path: Path, options: DataOptions) -> tuple[Iterator[Table], int] | None:
    """The parts of a large file that can be cut at its line breaks, and at most how many rows it has."""
    with _opened(path) as stream:
        start = stream.read(BLOCK_BYTES)
    is_binary = b"\0" in start or start.startswith((b"PK\x03\x04", b"PAR1"))  # UTF-16 has zeros too.
    if len(start) < BLOCK_BYTES or is_binary or b"\n" not in start:
        return None
    if files.suffix(path) in _SDF_SUFFIXES:
        rows = 1 + sum(len(_END_OF_RECORD.findall(text)) for text in _blocks(path, options))
        return _sdf_parts(path, options), rows
    return _delimited_parts(path, options, start) if files.suffix(path) in _TEXT_SUFFIXES else None


@contextmanager
def _opened(path: Path) -> Iterator[BinaryIO | gzip.GzipFile]:
    try:
        with path.open("rb") as stream:
            yield gzip.GzipFile(fileobj=stream) if stream.peek(2)[:2] == b"\x1f\x8b" else stream
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {path}: {error}.") from error


def _blocks(path: Path, options: DataOptions) -> Iterator[str]:
    """The text, in blocks of whole lines that end in a plain line feed."""
    size, lines = 0, 0
    with _opened(path) as stream:
        while block := stream.read(BLOCK_BYTES):
            lines += block.count(b"\n")
            if len(rest := stream.readline(limits.MAX_LINE_BYTES)) == limits.MAX_LINE_BYTES:
                raise InputError(
                    f"{path.name}, line {lines + 1} is longer than the limit of {limits.MAX_LINE_BYTES >> 20} MB."
                )
            size, lines = size + len(block) + len(rest), lines + 1
            limits.check_expansion(path.name, path.stat().st_size, size)
            yield io.StringIO(files.text_of(block + rest, path.name, options), newline=None).read()


def _sdf_parts(path: Path, options: DataOptions) -> Iterator[Table]:
    line, text = 1, ""
    for block in _blocks(path, options):
        text += block
        ends = [found.end() for found in _END_OF_RECORD.finditer(text)]
        if len(ends) >= CHUNK_ROWS:
            end = ends[len(ends) // CHUNK_ROWS * CHUNK_ROWS - 1]
            yield files.read_sdf(text[:end], path.name, options, line)
            line, text = line + text.count("\n", 0, end), text[end:]
    if text.strip():
        yield files.read_sdf(text, path.name, options, line)


def _delimited_parts(path: Path, options: DataOptions, start: bytes) -> tuple[Iterator[Table], int]:
    """A first pass counts the rows, and finds a damaged line before any long work."""
    has_bare_names = files.suffix(path) == ".smi" and files.tab_separated_smi(start) != start

    def lines() -> Iterator[str]:
        for block in _blocks(path, options):
            yield from io.StringIO(files.tab_separated_smi(block.encode()).decode() if has_bare_names else block)

    def rows(quoted: bool) -> Iterator[tuple[int, list[str]]]:
        return delimited.numbered_rows(lines(), delimiter, path.name, quoted)

    def table(some_rows: list[tuple[int, list[str]]]) -> Table:
        return table_of(Grid.of(some_rows), path.name, delimiter, options, is_smiles)

    delimiter = delimited.delimiter_of(lines(), options.delimiter)
    try:
        count, quoted = sum(1 for _ in rows(quoted=True)), True
    except InputError:
        if delimiter != "\t":
            raise
        count, quoted = sum(1 for _ in rows(quoted=False)), False
    return _parts((row for row in rows(quoted) if any(row[1])), table), count


def _parts(rows: Iterator[tuple[int, list[str]]], table: Callable[[list], Table]) -> Iterator[Table]:
    """Each batch of rows is parsed between the first rows of the file and the row that follows it.

    The first rows give it the file's header and decimal mark, and the row after it keeps its own last row from being
    taken for a row of totals.
    """
    head: list[tuple[int, list[str]]] = []
    batches = iter(lambda: list(islice(rows, _BATCH_ROWS)), [])
    for batch, following in pairwise(chain(batches, [[]])):
        parsed = table([*head, *batch, *following[:1]])
        lines = parsed.columns[0].lines
        yield parsed.take(np.flatnonzero((batch[0][0] <= lines) & (lines <= batch[-1][0])))
        head = head or batch[:_HEAD_ROWS]
