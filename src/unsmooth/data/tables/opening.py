"""Open anything that holds one table. Binary formats are told by their content, whatever their extension."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from unsmooth.data.options import DataOptions
from unsmooth.data.tables import compound_files, delimited, layout, typed, workbook
from unsmooth.data.tables.content import read_bytes, suffix
from unsmooth.data.tables.table import Table
from unsmooth.errors import InputError

_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an xls or password-protected workbook",
    b"\x93NUMPY": "a NumPy array",
    b"\x80\x02": "a pickle",
    b"\x80\x03": "a pickle",
    b"\x80\x04": "a pickle",
    b"\x80\x05": "a pickle",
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


def open_table(source: Any, options: DataOptions, is_value: layout.IsValue = lambda cell: False) -> Table:
    """`source` is a Path, a Sheet or a Table. `is_value` recognises cells that cannot be headings."""
    if isinstance(source, Table):
        return source
    path, sheet = (source.path, source.name) if isinstance(source, Sheet) else (source, options.sheet)
    file = f"{path.name} ({sheet})" if isinstance(source, Sheet) else path.name
    content = read_bytes(path)
    if content.startswith(b"PK\x03\x04"):
        return layout.table_of(workbook.read_sheet(content, file, sheet), file, None, options, is_value)
    if content.startswith(b"PAR1") and (content.endswith(b"PAR1") or b"\0" in content[:100]):
        return typed.from_parquet(content, file, options)
    if suffix(path) in (".sdf", ".sd", ".mol"):
        return compound_files.from_sdf(content, file, options)
    for start, kind in _OTHER_FORMATS.items():
        if content.startswith(start):
            raise InputError(f"{file} is {kind}, not a table. Use CSV, TSV, xlsx or Parquet.")
    if suffix(path) == ".smi":
        content = compound_files.tab_separated_smi(content)
    grid, delimiter = delimited.split(content, file, options)
    return layout.table_of(grid, file, delimiter, options, is_value)
