"""Open a file that holds a table. Binary formats are recognised by their content, whatever their extension."""

import gzip
import io
import re
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from unsmooth.data.options import DataOptions
from unsmooth.data.tables import delimited, frames, limits, names
from unsmooth.data.tables.columns import Table
from unsmooth.data.tables.grid import Grid, IsValue, table_of
from unsmooth.errors import InputError, unknown, warn
from unsmooth.memory import check_memory
from unsmooth.text import decode

_MEMORY_PER_BYTE = 10
_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an xls or password-protected workbook",
    b"\x93NUMPY": "a NumPy array",
    b"\x80\x02": "a pickle",
    b"\x80\x03": "a pickle",
    b"\x80\x04": "a pickle",
    b"\x80\x05": "a pickle",
    b"%%MatrixMarket": "a Matrix Market file (which is read as edges, under a name that ends in .mtx)",
    b"%PDF": "a PDF document",
    b"<!DOCTYPE": "a web page",
    b"<html": "a web page",
    b"<?xml": "XML",
    b'{"': "JSON",
    b"[{": "JSON",
    b"version https://git-lfs": "a Git LFS pointer",
}


@dataclass(frozen=True)
class Sheet:
    path: Path
    name: str


TableSource = Path | Sheet | Table


def open_table(source: TableSource, options: DataOptions, is_value: IsValue = lambda cell: False) -> Table:
    """`is_value` recognises cells that cannot be headings, such as a SMILES or a known id."""
    if isinstance(source, Table):
        return source
    path, sheet = (source.path, source.name) if isinstance(source, Sheet) else (source, options.sheet)
    file = f"{path.name} ({sheet})" if isinstance(source, Sheet) else path.name
    content = read_bytes(path)
    if content.startswith(b"PK\x03\x04"):
        return table_of(_read_sheet(content, file, sheet), file, None, options, is_value)
    if content.startswith(b"PAR1") and (content.endswith(b"PAR1") or b"\0" in content[:100]):
        return _read_parquet(content, file, options)
    if suffix(path) in (".sdf", ".sd", ".mol"):
        return read_sdf(text_of(content, file, options), file, options)
    for start, kind in _OTHER_FORMATS.items():
        if content.startswith(start):
            raise InputError(f"{file} is {kind}, not a table. Use CSV, TSV, xlsx or Parquet.")
    content = text_of(content, file, options).encode(errors="replace")
    if suffix(path) == ".smi":
        content = tab_separated_smi(content)
    grid, delimiter = delimited.split(content, file, options.delimiter)
    return table_of(grid, file, delimiter, options, is_value)


def suffix(path: Path) -> str:
    """The extension in lower case, with any .gz removed."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def read_bytes(path: Path) -> bytes:
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is not a regular file.")
        check_memory(_MEMORY_PER_BYTE * path.stat().st_size, f"Reading {path.name}")
        with path.open("rb") as stream:
            packed = stream.read(2) == b"\x1f\x8b"
            stream.seek(0)
            return _unpack(stream, path.name) if packed else stream.read()
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path.name} is a damaged or incomplete gzip file: {error}.") from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error


def text_of(content: bytes, file: str, options: DataOptions) -> str:
    return decode(content, file, options.text_encoding, remedy="give its --text-encoding")


def _unpack(stream: BinaryIO, file: str) -> bytes:
    """`gzip.decompress` has no limit on size, so the stream is read in pieces and a bomb is stopped early."""
    pieces, size = [], 0
    with gzip.open(stream) as unpacked:
        while piece := unpacked.read(2**22):
            pieces.append(piece)
            size += len(piece)
            limits.check_expansion(file, stream.tell(), size)
            check_memory(_MEMORY_PER_BYTE * size, f"Reading just the start of {file}")
    return b"".join(pieces)


def read_sdf(text: str, file: str, options: DataOptions, line: int = 1) -> Table:
    """The columns are `smiles`, `name` and the data fields. A record's line is its first, counted from `line`."""
    from unsmooth.features.molecules import sdf_records

    records, lines = [], []
    for smiles, fields, length in sdf_records(io.StringIO(text, newline=None).read()):
        stated = [fields.pop(name) for name in list(fields) if names.key(name) == "smiles"]
        records.append({"smiles": smiles or next(iter(stated), "")} | fields)
        lines.append(line)
        line += length
    return frames.from_records(records, file, options, lines)


def tab_separated_smi(content: bytes) -> bytes:
    """In a .smi file without a header, all that follows the SMILES is the name, spaces included."""
    if b"\t" in content or b"smiles" in content[:200].lower():
        return content
    return re.sub(rb"(?m)^([^\s#]\S*) +", rb"\1\t", content)


def _read_parquet(content: bytes, file: str, options: DataOptions) -> Table:
    """pyarrow has no limit on size, so the sizes that the file states are checked before it is read."""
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
        check_memory(4 * sum(_full_size(chunk) for column in table for chunk in column.chunks), f"Reading {file}")
        return frames.from_arrow(file, _with_pandas_index(table), np.arange(len(table)) + 1, "row", options)
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{file} is a damaged Parquet file: {str(error).strip()}") from error


def _with_pandas_index(table: pa.Table) -> list[tuple[str, Any]]:
    """The columns as `frames.from_frame` gives those of `pandas.read_parquet`: the index comes first.

    pandas saves an index such as 1, 2, 3, ... only as its start and step, among the metadata.
    """
    levels = (table.schema.pandas_metadata or {}).get("index_columns", [])
    columns = sorted(zip(table.column_names, table.columns, strict=True), key=lambda column: column[0] not in levels)
    columns = [("index" if name.startswith("__index_level_") else name, values) for name, values in columns]
    for level in (level for level in levels if isinstance(level, dict)):
        name, ids = level["name"], range(level["start"], level["stop"], level["step"])
        if len(ids) == len(table) and (name or ids != range(len(table))) and name not in table.column_names:
            columns.insert(0, (name or "index", pa.array(ids)))
    return columns


def _full_size(values: pa.Array) -> int:
    if isinstance(values, frames.LISTS):
        return _full_size(values.values)
    if pa.types.is_dictionary(values.type):
        return pc.sum(pc.binary_length(values.dictionary).take(values.indices)).as_py() or 0
    return values.nbytes


def sheet_names(content: bytes, file: str) -> list[str]:
    with _workbook(content, file) as book:
        return [sheet.title for sheet in book.worksheets if sheet.sheet_state == "visible"]


def _read_sheet(content: bytes, file: str, name: str | None) -> Grid:
    """Read the named sheet, or else the visible one with the most cells. Formulas give their last saved values.

    `pandas.read_excel` would lose the leading zeros that a cell's format gives to an id, and has no limit on size.
    """
    with _workbook(content, file) as book:
        sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
        if name is not None:
            sheets = [sheet for sheet in book.worksheets if sheet.title.casefold() == name.casefold()]
            if not sheets:
                raise InputError(f"{file}, --sheet: {unknown('sheet', name, book.sheetnames)}")
        grids = ((sheet.title, Grid.of(_sheet_rows(sheet, file, len(content)))) for sheet in sheets)
        title, grid = max(grids, key=lambda sheet: len(sheet[1].cells), default=("", Grid.of([])))
    if len(sheets) > 1:
        warn(f"{file} has several sheets, and the largest, {title!r}, was read. Choose another with --sheet.")
    return grid


def _sheet_rows(sheet: Any, file: str, file_size: int) -> Iterator[tuple[int, list[str]]]:
    sheet.reset_dimensions()  # Some writers state a wrong extent.
    size = 0
    for line, row in enumerate(sheet.iter_rows(), start=1):
        size += 8 * (len(row) + 1)  # One far cell makes a long row of blanks, and one far row many empty ones.
        limits.check_expansion(file, file_size, size)
        yield line, [_cell_text(cell) for cell in row]


def _cell_text(cell: Any) -> str:
    if cell.value is None:
        return ""
    if type(cell.value) is int and set(cell.number_format) == {"0"}:  # An id that is shown with leading zeros.
        return str(cell.value).zfill(len(cell.number_format))
    text = str(cell.value)
    # A fourth decimal keeps 1.234 from being read as thousands beside cells that were typed with a decimal comma.
    return text + "0" if isinstance(cell.value, float) and text[-4:-3] == "." else text


@contextmanager
def _workbook(content: bytes, file: str) -> Iterator[Any]:
    import openpyxl

    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            size = sum(member.file_size for member in archive.infolist())
            if "[Content_Types].xml" not in archive.namelist():
                raise InputError(
                    f"{file} is an archive but not an xlsx workbook. Unpack it, or save it as xlsx or CSV."
                )
        limits.check_expansion(file, len(content), size)
        check_memory(5 * size, f"Reading {file}")
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # About styles and extensions that it skips.
            with closing(openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)) as book:
                yield book
    except InputError:
        raise
    except Exception as error:  # openpyxl has no error class for damage, and raises whatever it runs into.
        raise InputError(f"{file} is a damaged workbook ({error}). Save it again, or as CSV.") from error
