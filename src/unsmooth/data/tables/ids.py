"""Tables whose rows have ids. Repeated rows are merged, and ids are matched between tables as text."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from unsmooth.data.dataset import Listing
from unsmooth.data.tables import part_files, strings
from unsmooth.data.tables.columns import Column, Table
from unsmooth.data.tables.kinds import kind_of
from unsmooth.data.tables.messages import quote
from unsmooth.data.tables.stacking import stack_tables
from unsmooth.errors import InputError


@dataclass(frozen=True, eq=False)
class Keyed:
    """A table with one row for each of `ids`, and the way back to the user's rows.

    Attributes:
        listed: The id in each input row, followed by those that were added later.
        rows: The row of `table` for each of those, or -1 if the id is blank.
    """

    id_name: str
    ids: pa.Array
    table: Table
    listed: pa.Array
    rows: np.ndarray

    @classmethod
    def of(cls, key: Column, table: Table) -> Self:
        """Identical rows merge, and rows with one id that disagree are refused."""
        key.mention(~key.filled, "skipped for want of an id")
        ids, rows = strings.factorise(key.text)
        first = first_rows(rows, len(ids))
        repeats = (rows >= 0) & (np.append(first, -1)[rows] != np.arange(len(rows)))
        if repeats.any():
            for column in table:
                if (differs := disagreements(column, rows, first)).any() and not _is_counter(column):
                    row = differs.argmax()
                    earlier = first[rows[row]]
                    raise InputError(
                        f"{key.file}, {key.unit}s {key.lines[earlier]} and {key.lines[row]} both describe "
                        f"{key.cell(row)} but disagree on {quote(column.name)}: {column.cell(earlier)} and "
                        f"{column.cell(row)}. Keep one of them, or name the right column with --id-column. "
                        "If each row gives one of several labels, give --task multilabel."
                    )
            key.mention(repeats, "merged with an identical earlier row")
        return cls(key.name, ids, table.take(first), key.text, rows.astype(np.int64))

    def including(self, wanted: pa.Array) -> tuple[Self, np.ndarray]:
        """Add a blank row for each of the distinct `wanted` ids that is new. Also return where each one is."""
        rows = match(wanted, self.ids)
        if (rows >= 0).all():
            return self, rows
        strangers = strings.without_point(wanted.filter(rows < 0))
        new = strangers.unique().sort()
        rows[rows < 0] = len(self.ids) + strings.positions(strangers, new)
        grown = replace(
            self,
            ids=pa.concat_arrays([self.ids, new]),
            table=self.table.take(np.append(np.arange(len(self.ids)), np.full(len(new), -1))),
            listed=pa.concat_arrays([self.listed, new]),
            rows=np.append(self.rows, len(self.ids) + np.arange(len(new))),
        )
        return grown, rows

    def joined(self, other: Self) -> Self:
        """Make the outer join by id. A column that both tables have must agree, and each fills the other's blanks."""
        grown, rows = self.including(other.ids)
        theirs = np.full(len(grown.ids), -1)
        theirs[rows] = np.arange(len(rows))
        columns = {column: column for column in grown.table}
        for column in other.table:
            if (own := grown.table.find(column.name)) is None:
                columns[column] = column.take(theirs)
            elif not _is_counter(column):
                _refuse_differences(own.take(rows), column, other.ids)
                columns[own] = _filled_from(own, column, theirs)
        file = f"{self.table.file} and {other.table.file}"
        return replace(grown, table=replace(grown.table, file=file, columns=tuple(columns.values())))

    def listing(self) -> Listing:
        reasons = dict.fromkeys(np.flatnonzero(self.rows < 0).tolist(), "no id")
        ids = self.listed.fill_null("").to_numpy(zero_copy_only=False)
        return Listing(id_name=self.id_name, ids=ids, rows=self.rows, reasons=reasons)


def _refuse_differences(own: Column, column: Column, ids: pa.Array) -> None:
    differs = strings.mask(pc.not_equal(own.text, column.text)) & (own.numbers.values != column.numbers.values)
    if column.name == part_files.COLUMN:
        replace(column, name="id", values=ids).refuse(differs, "is in two parts of the split. Keep it in one file.")
    column.refuse(differs, f"disagrees with {own.file}. Keep the column in one of the two files.")


def _filled_from(own: Column, other: Column, rows: np.ndarray) -> Column:
    """`rows` gives the row of `other` for each row of `own`, or -1."""
    fills = ~own.filled & np.append(other.filled, False)[rows]
    if not fills.any():
        return own
    (both,) = stack_tables([Table(column.file, (column,), len(column)) for column in (own, other)])
    return both.take(np.where(fills, len(own) + rows, np.arange(len(own))))


def within(graph: Column | None, node: Column) -> Column:
    """Node ids may start again in each graph, so they are written as `graph / id`."""
    if graph is None:
        return node
    parts = strings.without_point(graph.text), strings.without_point(node.text), pa.scalar(" / ", strings.TEXT)
    return replace(node, values=pc.binary_join_element_wise(*parts))


def match(wanted: pa.Array, ids: pa.Array) -> np.ndarray:
    """The position of each of `wanted` in `ids`, or -1. An exact match comes before one of `12.0` with `12`."""
    rows = strings.positions(wanted, ids)
    if (absent := rows < 0).any():
        rows[absent] = strings.positions(strings.without_point(wanted.filter(absent)), strings.without_point(ids))
    return rows


def require_overlap(wanted: pa.Array, file: str, ids: pa.Array, other_file: str) -> None:
    if len(wanted) and len(ids) and (match(wanted[:1000], ids) < 0).all() and (match(wanted, ids) < 0).all():
        raise InputError(
            f"No id in {file} is in {other_file}: for example, {quote(wanted[0].as_py())} against "
            f"{quote(ids[0].as_py())}. {near_miss(wanted, ids)}Save the ids alike in both, or name the columns with "
            "--id-column, --edge-from and --edge-to."
        )


def near_miss(wanted: pa.Array, ids: pa.Array) -> str:
    """Return a sentence about an id that differs from a known one only in leading zeros or letter case, or ''."""
    rows = strings.positions(*(pc.utf8_ltrim(pc.utf8_lower(side), "0") for side in (wanted, ids)))
    if (rows < 0).all():
        return ""
    at = int((rows >= 0).argmax())
    return f"Ids are text, so {quote(wanted[at].as_py())} is not {quote(ids[int(rows[at])].as_py())}. "


def first_rows(codes: np.ndarray, count: int) -> np.ndarray:
    """The first row with each code, or -1."""
    first = np.full(count, len(codes))
    np.minimum.at(first, codes[codes >= 0], np.flatnonzero(codes >= 0))
    return np.where(first == len(codes), -1, first)


def disagreements(column: Column, codes: np.ndarray, first: np.ndarray) -> np.ndarray:
    """The rows whose cell is not that of the first row with their code. `1.5` agrees with `1.50`."""
    earlier = np.where(codes >= 0, np.append(first, -1)[codes], np.arange(len(codes)))
    cell, number = strings.factorise(column.values)[1], column.numbers.values
    return (cell != cell[earlier]) & (number != number[earlier])


def _is_counter(column: Column) -> bool:
    """A saved index differs between the copies of a row, and says nothing."""
    return not column.numbers.other.any() and kind_of(column) == "identifier"
