"""A table and its columns, with cells as the user wrote them. Each cell remembers its line, for messages."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from unsmooth.data.options import DataOptions
from unsmooth.data.tables import names, numbers, strings
from unsmooth.data.tables.messages import count, quote, some
from unsmooth.data.tables.numbers import MISSING, ParsedNumbers, parse
from unsmooth.errors import InputError, unknown, warn


@dataclass(frozen=True, kw_only=True, eq=False)
class Column:
    """One column of a table.

    Attributes:
        values: Text, or numbers if the source had types. A blank cell is null.
        lines: Each cell's line or row in `file`, counted from 1.
        unit: What `lines` counts: line or row.
        decimal: The decimal mark that the table as a whole shows, if any.
    """

    name: str
    values: pa.Array
    file: str
    lines: np.ndarray
    unit: str
    decimal: str | None
    options: DataOptions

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
    def days(self) -> np.ndarray:
        """The days since 1970, with NaN for the missing ones."""
        dates = pc.strptime(pc.utf8_slice_codeunits(self.text, 0, 10), "%Y-%m-%d", "s", error_is_null=True)
        days = dates.cast("int64").cast("float64").to_numpy(zero_copy_only=False) / 86400
        missing = strings.mask(strings.among(self.text, (*MISSING, *map(str.lower, self.options.na))))
        self.refuse(np.isnan(days) & self.filled & ~missing, "is not a date like 2024-12-31. Correct it, or give --na.")
        return np.where(missing, np.nan, days)

    @cached_property
    def categories(self) -> tuple[list[str], np.ndarray]:
        """The sorted categories, in which spellings that `fold` alike are one, and each cell's category or -1."""
        spellings, codes = self.spellings()
        folded = [fold(spelling) for spelling in spellings]
        position = {name: at for at, name in enumerate(sorted(set(folded), key=names.natural))}
        return list(position), np.array([*map(position.get, folded), -1], dtype=np.int32)[codes]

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
            warn(f"{self.file}, column {quote(self.name)}: {count(len(rows), 'row')} {what}: {unit} {listed}.")

    def _declared(self, values: pa.Array | None = None) -> pa.Array:
        """The values without those that `--na` declares missing."""
        values = self.values if values is None else values
        if not self.options.na or values.type != strings.TEXT:
            return values
        return strings.blank(values, strings.among(values, (marker.strip().lower() for marker in self.options.na)))


def fold(value: str) -> str:
    """Reduce the spellings of one category to one: `North`, `north.` and `ＮＯＲＴＨ`, or `2` and `2.0`."""
    folded = " ".join(unicodedata.normalize("NFKC", value).casefold().split())
    return (
        "0" if re.fullmatch(r"-?0([.,]0+)?(e[+-]\d+)?", folded) else strings.whole(folded).removesuffix(".") or folded
    )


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
        """Return the column with the first of these names, ignoring letter case, spaces and punctuation."""
        for name in filter(None, wanted):
            alike = self._by_key.get(names.key(name), [])
            exact = [column for column in alike if column.name == name]
            if len(found := exact or alike) == 1:
                return found[0]
        return None

    def named(self, *wanted: str) -> set[Column]:
        """The columns that have one of these names. An option may also name columns of another table."""
        return {column for name in wanted if (column := self.find(name)) is not None}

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
        dropped = set(columns)
        return replace(self, columns=tuple(column for column in self if column not in dropped))

    def take(self, rows: np.ndarray) -> Self:
        """Select these rows. Row -1 gives blank cells."""
        if np.array_equal(rows, np.arange(self.rows)):
            return self
        return replace(self, columns=tuple(column.take(rows) for column in self), rows=len(rows))

    def listed(self) -> str:
        return some((quote(column.name) for column in self), 20)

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
