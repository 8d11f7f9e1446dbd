"""One column of a user's table. It remembers where each cell came from, so that any message can name the line."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa

from unsmooth.data.options import DataOptions
from unsmooth.data.tables import cells
from unsmooth.data.tables.messages import count, quote, some
from unsmooth.data.tables.numbers import MISSING, Numbers, parse
from unsmooth.errors import InputError, warn


@dataclass(frozen=True, kw_only=True, eq=False)
class Column:
    """`values` is text, or numbers if the source had types. A blank is null.

    Attributes:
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
        return values.cast(cells.TEXT)

    @cached_property
    def filled(self) -> np.ndarray:
        return cells.mask(self.values.is_valid())

    @cached_property
    def numbers(self) -> Numbers:
        parsed = parse(self._declared(), self.options.decimal or self.decimal, bool(self.options.decimal))
        for marker in self.options.na:
            with suppress(ValueError):
                parsed.values[parsed.values == float(marker)] = np.nan
        return parsed

    def strict_numbers(self, remedy: str) -> np.ndarray:
        """The column as numbers with NaN for the missing ones, or a refusal that ends in `remedy`."""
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
        distinct, codes = cells.factorise(cells.blank(text, cells.among(text, missing)))
        return distinct.to_pylist(), codes

    def take(self, rows: np.ndarray) -> Self:
        """Row -1 is a blank."""
        return replace(self, values=cells.take(self.values, rows), lines=np.append(self.lines, 0)[rows])

    def cell(self, row: int | np.integer) -> str:
        return quote(self.text[int(row)].as_py())

    def refuse(self, where: np.ndarray, problem: str) -> None:
        """Raise for the first marked cell, if there is one."""
        if where.any():
            row = int(where.argmax())
            place = f"{self.file}, {self.unit} {self.lines[row]}, column {quote(self.name)}"
            raise InputError(f"{place}: {self.cell(row)} {problem}")

    def mention(self, where: np.ndarray, what: str) -> None:
        """Warn of the marked cells, if there are any."""
        if len(rows := np.flatnonzero(where)):
            listed = some(f"{self.lines[row]}" + (f" ({self.cell(row)})" if self.filled[row] else "") for row in rows)
            unit = self.unit + "s" * (len(rows) > 1)
            warn(f"{self.file}, column {quote(self.name)}: {count(len(rows), 'row')} {what}: {unit} {listed}.")

    def _declared(self, values: pa.Array | None = None) -> pa.Array:
        """The values without those that `--na` declares missing."""
        values = self.values if values is None else values
        if not self.options.na or values.type != cells.TEXT:
            return values
        return cells.blank(values, cells.among(values, (marker.strip().lower() for marker in self.options.na)))


def fold(value: str) -> str:
    """What the spellings of one category have in common: `North`, `north.` and `ＮＯＲＴＨ`, or `2` and `2.0`."""
    folded = " ".join(unicodedata.normalize("NFKC", value).casefold().split())
    return "0" if re.fullmatch(r"-?0([.,]0+)?(e[+-]\d+)?", folded) else cells.whole(folded).removesuffix(".") or folded
