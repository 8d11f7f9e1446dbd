"""A table and its columns, with cells as the user wrote them. Each cell remembers its line, for messages."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from unsmooth.data.options import DataOptions
from unsmooth.data.tables import dates, limits, lists, names, numbers, strings
from unsmooth.data.tables.categories import fold
from unsmooth.data.tables.dates import ParsedDates
from unsmooth.data.tables.lists import Lists
from unsmooth.data.tables.messages import count, quote, some
from unsmooth.data.tables.numbers import MISSING, ParsedNumbers, parse
from unsmooth.errors import InputError, unknown, warn
from unsmooth.features.encoders import DateOrder

_ELEMENT = r"(.+)\[([0-9]{1,6})\]"


@dataclass(frozen=True, kw_only=True, eq=False)
class Column:
    """One column of a table.

    Attributes:
        values: Text, or numbers if the source had types. A blank cell is null.
        lines: Each cell's line or row in `file`, counted from 1.
        unit: What `lines` counts: line or row.
        decimal: The decimal mark that the table as a whole shows, if any.
        whole: The column of lists that this one was cut from, if any.
    """

    name: str
    values: pa.Array
    file: str
    lines: np.ndarray
    unit: str
    decimal: str | None
    options: DataOptions
    whole: "Column | None" = None

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def text(self) -> pa.Array:
        values = self.values
        if pa.types.is_floating(values.type):
            with suppress(pa.ArrowInvalid):
                values = values.cast(pa.int64())
        return values.cast(strings.TEXT)

    @cached_property
    def filled(self) -> np.ndarray:
        return strings.mask(self.values.is_valid())

    @cached_property
    def numbers(self) -> ParsedNumbers:
        parsed = parse(self._declared(), self.options.decimal or self.decimal, bool(self.options.decimal))
        for marker in self.options.na:
            with suppress(ValueError):
                parsed.values[parsed.values == float(marker)] = np.nan
        return parsed

    @cached_property
    def measurements(self) -> np.ndarray:
        return self.strict_numbers("In training, --categorical or --ignore with the column's name also settles it.")

    @cached_property
    def dates(self) -> ParsedDates:
        return dates.parse(self._present)

    @property
    def date_order(self) -> DateOrder | None:
        return self.options.date_order or self.dates.order

    @cached_property
    def days(self) -> np.ndarray:
        """The days since 1970, with NaN for the missing ones."""
        return self.days_in(None)

    @property
    def times(self) -> np.ndarray:
        """`days`, with the time of day as a fraction."""
        return self.days + dates.time_of_day(self._present)

    def days_in(self, order: DateOrder | None) -> np.ndarray:
        if (order := self.date_order or order) is None:
            problem = "may have the day or the month first. Give --date-order dmy or --date-order mdy."
            self.refuse(self.dates.ambiguous, problem)
        days = self.dates.days[order or "dmy"]
        example = {None: "2024-12-31", "dmy": "31/12/2024", "mdy": "12/31/2024"}[order]
        problem = f"is not a date like {example}. Correct it, or declare it missing with --na."
        self.refuse(np.isnan(days) & strings.mask(self._present.is_valid()), problem)
        return days

    @cached_property
    def categories(self) -> tuple[list[str], np.ndarray]:
        """The sorted categories, in which spellings that `fold` alike are one, and each cell's category or -1."""
        return self.categories_with(())

    def categories_with(self, verbatim: Collection[str]) -> tuple[list[str], np.ndarray]:
        spellings, codes = self.spellings(())
        kept = set(verbatim)
        found = [text if text in kept else None if text.lower() in MISSING else fold(text) for text in spellings]
        distinct = sorted({name for name in found if name is not None}, key=names.natural)
        position: dict[str | None, int] = {name: at for at, name in enumerate(distinct)}
        return distinct, np.array([*(position.get(name, -1) for name in found), -1], dtype=np.int32)[codes]

    @cached_property
    def currencies(self) -> tuple[list[str], np.ndarray]:
        codes = np.full(len(self), -1)
        signs = [sign for sign in numbers.CURRENCIES if self.has(sign).any()]
        for position, sign in enumerate(signs):
            codes[self.has(sign)] = position
        return signs, codes

    def has(self, sign: str) -> np.ndarray:
        """The cells that contain `sign`."""
        if self.values.type != strings.TEXT:
            return np.zeros(len(self), dtype=bool)
        return strings.mask(pc.match_substring(self.values, sign))

    @cached_property
    def holds_lists(self) -> bool:
        """One word in brackets, as in `(none)`, is no list."""
        if 2 * self.numbers.other.sum() <= np.count_nonzero(~np.isnan(self.numbers.values)):
            return False
        return lists.are_lists(self._present) and (self.lists.are_numbers or bool(self.lists.lengths.max() > 1))

    @cached_property
    def lists(self) -> Lists:
        return lists.split(self._present)

    @cached_property
    def elements(self) -> tuple["Column", ...]:
        """If the cells are vectors, the columns `name[0]`, `name[1]`, ..."""
        if not (self.holds_lists and self.lists.are_vectors):
            return ()
        problem = f"does not have {self.lists.usual_length} numbers, as most rows do. Correct it, or give --ignore."
        self.refuse(self.lists.uneven, problem)
        limits.check_shape(self.file, len(self), self.lists.usual_length)
        return tuple(self._part(f"{self.name}[{at}]", values) for at, values in enumerate(self.lists.elements()))

    def member(self, item: str) -> "Column":
        """The column `name=item`, which says whether each cell lists `item`."""
        return self._part(f"{self.name}={item}", self.lists.contain(item))

    def _part(self, name: str, values: pa.Array) -> "Column":
        return replace(self, name=name, values=values, whole=self, options=replace(self.options, decimal="."))

    def texts(self, verbatim: bool) -> tuple[list[str], np.ndarray]:
        return self.spellings(() if verbatim else MISSING)

    def strict_numbers(self, remedy: str) -> np.ndarray:
        """Return numbers, with NaN for the missing ones. Other cells are refused, with `remedy` as the advice."""
        parsed = self.numbers
        self.refuse(parsed.other, f"is not a number. Correct it, or declare it missing with --na. {remedy}".strip())
        self.refuse(parsed.ambiguous, "may have a decimal comma or a thousands comma. Give --decimal , or --decimal .")
        if self.options.bounds is None:
            self.refuse(parsed.bounds, "is a bound, not a measurement. Give --bounds value or --bounds unknown.")
        self.mention(
            parsed.bounds, f"with a bound, read as {'its value' if self.options.bounds == 'value' else 'unknown'}"
        )
        self.mention(parsed.infinite, "with an infinite value, read as missing")
        return parsed.values if self.options.bounds == "value" else np.where(parsed.bounds, np.nan, parsed.values)

    def spellings(self, missing: Iterable[str] = MISSING) -> tuple[list[str], np.ndarray]:
        """The distinct texts, and each cell's position among them. Blank and `missing` cells are -1."""
        text = self._declared(self.text)
        distinct, codes = strings.factorise(strings.blank(text, strings.among(text, missing)))
        return distinct.to_pylist(), codes

    def take(self, rows: np.ndarray) -> Self:
        """Select these rows. Row -1 gives a blank cell."""
        return replace(self, values=strings.take(self.values, rows), lines=np.append(self.lines, 0)[rows])

    def cell(self, row: int | np.integer) -> str:
        return quote(self.text[int(row)].as_py())

    def refuse(self, where: np.ndarray, problem: str) -> None:
        """Raise an `InputError` that names the first marked cell, if there is one."""
        if where.any():
            row = int(where.argmax())
            place = f"{self.file}, {self.unit} {self.lines[row]}, column {quote(self.name)}"
            raise InputError(f"{place}: {self.cell(row)} {problem}")

    def mention(self, where: np.ndarray, what: str) -> None:
        """Warn of the marked cells, if there are any."""
        if len(rows := np.flatnonzero(where)):
            listed = some(f"{self.lines[row]}" + (f" ({self.cell(row)})" if self.filled[row] else "") for row in rows)
            unit = self.unit if len(rows) == 1 else f"{self.unit}s"
            self.caution(f"{count(len(rows), 'row')} {what}: {unit} {listed}.")

    def caution(self, what: str) -> None:
        warn(f"{self.file}, column {quote(self.name)}: {what}")

    @cached_property
    def _present(self) -> pa.Array:
        """The text without the missing cells."""
        text = self._declared(self.text)
        return strings.blank(text, strings.among(text, MISSING))

    def _declared(self, values: pa.Array | None = None) -> pa.Array:
        """The values without those that `--na` declares missing."""
        values = self.values if values is None else values
        if not self.options.na or values.type != strings.TEXT:
            return values
        return strings.blank(values, strings.among(values, (marker.strip().lower() for marker in self.options.na)))


@dataclass(frozen=True, eq=False)
class Table:
    """Columns of one length, with distinct names. Without a header they are `column 1`, `column 2` and so on."""

    file: str
    columns: tuple[Column, ...]
    rows: int
    has_header: bool = True

    @classmethod
    def of(
        cls,
        file: str,
        header: Sequence[str] | None,
        arrays: Sequence[pa.Array],
        lines: np.ndarray,
        unit: str,
        options: DataOptions,
    ) -> Self:
        headings = [strings.tidy(name) for name in header] if header else [""] * len(arrays)
        sample = [array[:200] for array in arrays[:200] if array.type == strings.TEXT]
        decimal = numbers.decimal_mark(pa.concat_arrays(sample).unique()) if sample else None
        columns = tuple(
            Column(name=name, values=array, file=file, lines=lines, unit=unit, decimal=decimal, options=options)
            for name, heading, array in zip(_distinct(file, headings), headings, arrays, strict=True)
            if heading or array.null_count < len(array)
        )
        if not (columns and len(lines)):
            raise InputError(f"{file} has no rows of data.")
        return cls(file, columns, len(lines), header is not None)

    def __iter__(self) -> Iterator[Column]:
        return iter(self.columns)

    def find(self, *wanted: str | None) -> Column | None:
        """Return the column with the first of these names, ignoring letter case, spaces and punctuation.

        `name[3]` and `name=item` are parts of a column of lists.
        """
        for name in filter(None, wanted):
            alike = self._by_key.get(names.key(name), [])
            exact = [column for column in alike if column.name == name] or self._parts(name)
            if len(found := exact or alike) == 1:
                return found[0]
        return None

    def named(self, *wanted: str) -> set[Column]:
        """The columns that have one of these names. An option may also name columns of another table."""
        return {column for name in wanted for column in self.all_of(name)}

    def all_of(self, name: str) -> list[Column]:
        """The column of this name, or `name[0]`, `name[1]`, ... if the source had vectors as a type of their own."""
        return [column] if (column := self.find(name)) is not None else self._vectors.get(names.key(name), [])

    def elements(self, name: str) -> list[Column]:
        """The columns `name[0]`, `name[1]`, ... of a vector, whether the source had it as text or as a type."""
        return list(column.elements) if (column := self.find(name)) is not None else self.all_of(name)

    def get(self, name: str, option: str) -> Column:
        if (column := self.find(name)) is None:
            raise InputError(f"{self.file}, {option}: {unknown('column', name, (column.name for column in self))}")
        return column

    def choose(self, given: str | None, option: str, *usual: str | None) -> Column | None:
        """Return the column that the option names, or None for `none`. Without the option, try the usual names."""
        if given is None:
            return self.find(*usual)
        return None if given.casefold() == "none" else self.get(given, option)

    def without(self, *columns: Column | None) -> Self:
        """A part of a column of lists takes that whole column with it."""
        dropped = {column.whole or column for column in columns if column is not None}
        return replace(self, columns=tuple(column for column in self if column not in dropped))

    def take(self, rows: np.ndarray) -> Self:
        """Select these rows. Row -1 gives blank cells."""
        if np.array_equal(rows, np.arange(self.rows)):
            return self
        return replace(self, columns=tuple(column.take(rows) for column in self), rows=len(rows))

    def listed(self) -> str:
        return some((quote(column.name) for column in self), 20)

    def _parts(self, name: str) -> list[Column]:
        if (element := re.fullmatch(_ELEMENT, name)) and (column := self.find(element[1])):
            if not column.filled.any():
                return [replace(column, name=name, whole=column)]
            return list(column.elements[int(element[2]) :][:1])
        if (member := re.fullmatch(r"(.+?)=(.+)", name)) and (column := self.find(member[1])):
            return [column.member(member[2])]
        return []

    @cached_property
    def _vectors(self) -> dict[str, list[Column]]:
        vectors = defaultdict(list)
        for column in self:
            if element := re.fullmatch(_ELEMENT, column.name):
                vectors[names.key(element[1])].append(column)
        return vectors

    @cached_property
    def _by_key(self) -> dict[str, list[Column]]:
        by_key = defaultdict(list)
        for column in self:
            by_key[names.key(column.name)].append(column)
        return by_key


def _distinct(file: str, headings: Iterable[str]) -> list[str]:
    seen: dict[str, None] = {}
    renamed = []
    for position, heading in enumerate(headings, start=1):
        name = heading or f"column {position}"
        while name in seen:
            name = f"{name} (column {position})"
            renamed.append(name)
        seen[name] = None
    if renamed:
        warn(f"{file} repeats column names. The later ones are called {some(map(quote, renamed))}.")
    return list(seen)
