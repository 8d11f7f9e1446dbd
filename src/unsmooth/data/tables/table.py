"""A table whose cells are still as the user wrote them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa

from unsmooth.data.options import DataOptions
from unsmooth.data.tables import cells, names, numbers
from unsmooth.data.tables.column import Column
from unsmooth.data.tables.messages import quote, some
from unsmooth.errors import InputError, unknown, warn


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
        headings = [cells.tidy(name) for name in header] if header else [""] * len(arrays)
        sample = [array[:200] for array in arrays[:200] if array.type == cells.TEXT]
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
        """The first of these that is a column's name, letter case, spaces and punctuation aside."""
        for name in filter(None, wanted):
            alike = self._by_key.get(names.key(name), [])
            exact = [column for column in alike if column.name == name]
            if len(found := exact or alike) == 1:
                return found[0]
        return None

    def get(self, name: str, option: str) -> Column:
        if (column := self.find(name)) is None:
            raise InputError(f"{self.file}, {option}: {unknown('column', name, (column.name for column in self))}")
        return column

    def choose(self, given: str | None, option: str, *usual: str | None) -> Column | None:
        """The column that an option names, or that `none` rules out, or else one of the usual ones."""
        if given is None:
            return self.find(*usual)
        return None if given.casefold() == "none" else self.get(given, option)

    def without(self, *columns: Column | None) -> Self:
        dropped = set(columns)
        return replace(self, columns=tuple(column for column in self if column not in dropped))

    def take(self, rows: np.ndarray) -> Self:
        """Row -1 is a row of blanks."""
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
