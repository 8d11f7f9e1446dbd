"""The rows of a text file or worksheet, and how to find the table among their titles, comments and totals."""

import re
from array import array
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from unsmooth.data.options import DataOptions
from unsmooth.data.tables import limits, names, strings
from unsmooth.data.tables.columns import Table
from unsmooth.data.tables.messages import count, quote, some
from unsmooth.data.tables.numbers import MISSING
from unsmooth.errors import InputError, warn

IsValue = Callable[[str], bool]

COMMENT = r"(#+|%+|//)(\s.*)?|%%.*|```.*|sep=.?"
_NUMBER = re.compile(r"[<>]?[+-]?[.,]?\d[\d.,]*([eE][+-]?\d+)?")
_TOTAL = re.compile(r"(?i)(grand )?(totals?|sum|summe|gesamt|average|mean):?")
_SAMPLE_ROWS, _TITLE_ROWS = 100, 30
_CELLS_PER_BATCH = 2**18


@dataclass(frozen=True, eq=False)
class Grid:
    """Row r is the `widths[r]` cells from `starts[r]` on, and began on line `lines[r]`. No row is blank."""

    cells: pa.Array
    starts: np.ndarray
    widths: np.ndarray
    lines: np.ndarray

    @classmethod
    def of(cls, numbered_rows: Iterable[tuple[int, list[str]]]) -> Self:
        batches, batch, row_widths, row_lines = [], [], array("i"), array("i")
        for line, row in numbered_rows:
            if any(row):
                batch += row
                row_widths.append(len(row))
                row_lines.append(line)
                if len(batch) > _CELLS_PER_BATCH:
                    batches.append(strings.clean(strings.texts(batch)))
                    batch = []
        flat = pa.concat_arrays([*batches, strings.clean(strings.texts(batch))])
        widths = np.array(row_widths, dtype=np.int32)
        starts = np.cumsum(widths, dtype=np.int64) - widths
        grid = cls(flat, starts, widths, np.array(row_lines, dtype=np.int32))
        return grid[np.logical_or.reduceat(strings.mask(flat.is_valid()), starts)] if flat.null_count else grid

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, rows: slice | np.ndarray) -> Self:
        return replace(self, starts=self.starts[rows], widths=self.widths[rows], lines=self.lines[rows])

    def row(self, index: int) -> list[str]:
        return [cell or "" for cell in self.cells.slice(self.starts[index], self.widths[index]).to_pylist()]

    def column(self, index: int) -> pa.Array:
        return strings.take(self.cells, np.where(index < self.widths, self.starts + index, -1))


def table_of(grid: Grid, file: str, delimiter: str | None, options: DataOptions, is_value: IsValue) -> Table:
    """A worksheet has no `delimiter`. `is_value` recognises cells that cannot be headings."""
    unit = "line" if delimiter else "row"
    if not len(grid):
        raise InputError(f"{file} is empty.")
    limits.check_shape(file, 1, int(grid.widths.max()))
    grid, header = _without_comments(grid, file, unit)
    rows = [grid.row(index) for index in range(min(len(grid), _SAMPLE_ROWS))]
    if header is None and rows:
        position = _header_position(rows, options, is_value)
        titles = _lone_titles(rows) if position is None else position
        _left_out(file, unit, grid, np.arange(titles), "above the table")
        header = None if position is None else rows[position]
        grid = grid[titles if position is None else position + 1 :]
    if header is not None:
        grid = _without_repeated_header(grid, header, file, unit)
    if not len(grid):
        raise InputError(f"{file} has no rows of data." + (" If it has no header, give --header no." if header else ""))
    if header is None and options.header is None:
        warn(
            f"{file} has no header, so {unit} {grid.lines[0]} was read as data. If it is the header, give --header yes."
        )
    if _is_total(grid):
        _left_out(file, unit, grid, np.array([-1]), "of totals")
        grid = grid[:-1]
    if header and delimiter in (" ", "\t") and _has_row_names(grid, header):
        header = ["", *header]
    if delimiter is None:  # The rows of a worksheet simply end at their last value.
        width = int(max(grid.widths.max(), len(header or ())))
        header = header and header + [""] * (width - len(header))
    else:
        width = len(header) if header else int(np.bincount(grid.widths).argmax())
        _check_widths(grid, width, header, file)
    limits.check_shape(file, len(grid), width)
    return Table.of(file, header, [grid.column(index) for index in range(width)], grid.lines, unit, options)


def _has_row_names(grid: Grid, header: list[str]) -> bool:
    """R writes a first column of row names that has no heading."""
    return bool((grid.widths == len(header) + 1).all()) and not grid.column(len(header)).null_count


def _without_comments(grid: Grid, file: str, unit: str) -> tuple[Grid, list[str] | None]:
    """Return the other rows, and the header if it is the last comment at the top, as NumPy and SNAP write it."""
    usual = np.bincount(grid.widths[-1000:]).argmax()
    top = len(list(takewhile(lambda row: _is_comment(grid.row(row), usual), range(min(len(grid), 1000)))))
    header = None
    if top:
        first, *rest = grid.row(top - 1)
        row = [*filter(None, [first.lstrip("#%/ ")]), *rest]
        header = row if len(row) == usual and names.key(row[0]) in names.HEADINGS else None
    odd = np.flatnonzero((grid.widths != usual) | (usual == 1))
    comments = np.union1d(np.arange(top), odd[strings.matches(grid[odd].column(0), COMMENT)])
    _left_out(file, unit, grid, comments[comments != top - 1] if header else comments, "of comment")
    return (grid[np.delete(np.arange(len(grid)), comments)] if len(comments) else grid), header


def _is_comment(row: list[str], usual_width: np.integer) -> bool:
    """A lone # before other cells may be the heading of a column of row numbers."""
    return bool(re.fullmatch(COMMENT, row[0])) and not (row[0] == "#" and len(row) == usual_width > 2)


def _header_position(rows: list[list[str]], options: DataOptions, is_value: IsValue) -> int | None:
    """Find the header among the first rows. A row with a usual column name wins, and then the fullest row."""
    if options.header == "no":
        return None
    width = max(map(_filled, rows))
    given = (*options.target, *options.use, options.id_column, options.smiles_column, options.edge_from)
    usual = names.HEADINGS | {names.key(name) for name in given if name and not _NUMBER.fullmatch(name)}
    scores = {}
    for position, row in enumerate(rows[:_TITLE_ROWS]):
        below = [other for other in rows[position + 1 :] if other != row]
        unnamed_index = 0 if row[0] else 1
        if 2 * _filled(row) + unnamed_index > width:
            named = any(names.key(cell) in usual and cell not in _cells(below, at) for at, cell in enumerate(row[:50]))
            if named or options.header or _looks_like_header(row, below, is_value):
                scores[position] = named, _filled(row) + unnamed_index
            elif _filled(row) == width and len(row) == len(rows[-1]):
                break
        if scores and _filled(row) == width and any(map(_NUMBER.fullmatch, row)):
            break
    return max(scores, key=scores.__getitem__, default=None)


def _looks_like_header(row: list[str], below: list[list[str]], is_value: IsValue) -> bool:
    numbered = [cell for cell in row if cell.isdigit()]
    if numbered == [str(number) for number in range(len(numbered))] and len(numbered) >= (4 if row[0] else 2):
        return True  # The column names that pandas makes up.
    values = [cell for cell in row[:20] if is_value(cell)]
    if any(len(value) > 2 for value in values):  # A short one, such as S, may still be a heading.
        return False
    words = {at: cell for at, cell in enumerate(row) if cell and cell.lower() not in MISSING}
    words = {at: cell for at, cell in words.items() if not _NUMBER.fullmatch(cell)}
    for at in words:
        if (column := _cells(below, at)) and sum(bool(_NUMBER.fullmatch(cell)) for cell in column) > 0.8 * len(column):
            return True
    if len(words) < _filled(row) or values:
        return False
    shapes = {_shape(cell) for other in below for cell in other}
    return not any(_shape(cell) in shapes for cell in words.values())


def _shape(cell: str) -> str:
    return re.sub(r"\d+", "0", cell)


def _cells(rows: list[list[str]], at: int) -> list[str]:
    return [row[at] for row in rows if at < len(row) and row[at] and row[at].lower() not in MISSING]


def _filled(row: list[str]) -> int:
    return len(row) - row.count("")


def _lone_titles(rows: list[list[str]]) -> int:
    return len(list(takewhile(lambda row: len(row) == 1 < len(rows[-1]) and " " in row[0], rows)))


def _without_repeated_header(grid: Grid, header: list[str], file: str, unit: str) -> Grid:
    """Files that were joined end to end repeat their header."""
    repeats = np.arange(len(grid))
    for at, heading in [(at, heading) for at, heading in enumerate(header) if heading][:5]:
        repeats = repeats[strings.mask(pc.equal(grid[repeats].column(at), heading))]
    _left_out(file, unit, grid, repeats, "repeating the header")
    return grid[np.delete(np.arange(len(grid)), repeats)] if len(repeats) else grid


def _is_total(grid: Grid) -> bool:
    """The last row starts with Total, holds nothing else but numbers, and is the only one to start so."""
    first, *rest = grid.row(-1)
    if not (len(grid) > 2 and _TOTAL.fullmatch(first) and all(map(_NUMBER.fullmatch, filter(None, rest)))):
        return False
    return pc.equal(grid.cells, first).true_count == 1


def _check_widths(grid: Grid, width: int, header: list[str] | None, file: str) -> None:
    long = np.flatnonzero(grid.widths > width)
    if len(long):
        seen = np.append(0, np.cumsum(strings.mask(grid.cells.is_valid())))
        for row in long[seen[grid.starts[long] + grid.widths[long]] > seen[grid.starts[long] + width]][:1]:
            raise InputError(
                f"{file}, line {grid.lines[row]} has {grid.widths[row]} cells where the table has {width}: "
                f"{some(map(quote, grid.row(row)))}. Put cells that hold the delimiter in quotation marks, "
                "or give the right --delimiter."
            )
    named = max((at + 1 for at, heading in enumerate(header) if heading), default=0) if header else width
    if len(short := grid.lines[grid.widths < named]):
        warn(f"{file}: {count(len(short), 'row')} with too few cells, the rest read as blank: line {some(short)}.")


def _left_out(file: str, unit: str, grid: Grid, rows: np.ndarray, what: str) -> None:
    if len(rows):
        first = quote(" ".join(filter(None, grid.row(rows[0]))))
        warn(f"{file}: left out {count(len(rows), 'row')} {what}: {unit} {some(grid.lines[rows])} ({first}).")
