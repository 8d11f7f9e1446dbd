"""Excel workbooks. Formulas give their last saved values."""

import io
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from unsmooth.data.tables import limits
from unsmooth.data.tables.grid import Grid
from unsmooth.errors import InputError, unknown, warn


def sheet_names(content: bytes, file: str) -> list[str]:
    with _opened(content, file) as book:
        return [sheet.title for sheet in book.worksheets if sheet.sheet_state == "visible"]


def read_sheet(content: bytes, file: str, name: str | None) -> Grid:
    """The named sheet, or else the visible one with the most cells."""
    with _opened(content, file) as book:
        sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
        if name is not None:
            sheets = [sheet for sheet in book.worksheets if sheet.title.casefold() == name.casefold()]
            if not sheets:
                raise InputError(f"{file}, --sheet: {unknown('sheet', name, book.sheetnames)}")
        grids = ((sheet.title, Grid.of(_rows(sheet, file, len(content)))) for sheet in sheets)
        title, grid = max(grids, key=lambda sheet: len(sheet[1].cells), default=("", Grid.of([])))
    if len(sheets) > 1:
        warn(f"{file} has several sheets, and the largest, {title!r}, was read. Choose another with --sheet.")
    return grid


def _rows(sheet: Any, file: str, file_size: int) -> Iterator[tuple[int, list[str]]]:
    sheet.reset_dimensions()  # Some writers state a wrong extent.
    size = 0
    for line, row in enumerate(sheet.iter_rows(), start=1):
        size += 8 * (len(row) + 1)  # One far cell makes a long row of blanks, and one far row many empty ones.
        limits.check_expansion(file, file_size, size)
        yield line, [_text(cell) for cell in row]


def _text(cell: Any) -> str:
    if cell.value is None:
        return ""
    if type(cell.value) is int and set(cell.number_format) == {"0"}:  # An id that is shown with leading zeros.
        return str(cell.value).zfill(len(cell.number_format))
    text = str(cell.value)
    # A fourth decimal keeps 1.234 from being read as thousands beside cells that were typed with a decimal comma.
    return text + "0" if isinstance(cell.value, float) and text[-4:-3] == "." else text


@contextmanager
def _opened(content: bytes, file: str) -> Iterator[Any]:
    import openpyxl

    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            size = sum(member.file_size for member in archive.infolist())
            if "[Content_Types].xml" not in archive.namelist():
                raise InputError(
                    f"{file} is an archive but not an xlsx workbook. Unpack it, or save it as xlsx or CSV."
                )
        limits.check_expansion(file, len(content), size)
        limits.check_memory(5 * size, f"Reading {file}")
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # About styles and extensions that it skips.
            with closing(openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)) as book:
                yield book
    except InputError:
        raise
    except Exception as error:  # openpyxl has no error class for damage, and raises whatever it runs into.
        raise InputError(f"{file} is a damaged workbook ({error}). Save it again, or as CSV.") from error
