"""Cells that hold several values: `[0.5, 1.5]`, `[0.5 1.5]` as NumPy prints it, `['a', 'b']` or `a|b`."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from unsmooth.data.tables import strings

_NUMBER = r"([+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?|(?i:nan|none|null|true|false|[+-]?inf))"
_FRACTION = r"[+-]?\d*\.\d+([eE][+-]?\d+)?"
_BRACKETED = r"(?s)\[.*\]|\(.*\)|\{.*\}"
# Without brackets it takes fractions to tell a list from a telephone number.
_BARE_NUMBERS = rf"({_NUMBER}[,;| ] ?)*{_FRACTION}([,;| ] ?{_NUMBER})+"
_PYTHON_TYPES = r"(array|tensor|np\.\w+)\(|, ?dtype=[\w.]+"
_QUOTED = r'"((\\.|[^"\\])*)"' + r"|'((\\.|[^'\\])*)'"
_GAP, _BREAK = r"[\s,;|()\[\]]", "\x1f"
_SAMPLE = 100


@dataclass(frozen=True, eq=False)
class Lists:
    """The items of all cells, one after another. Cell r has `lengths[r]` of them, and a blank cell has none."""

    items: pa.Array
    lengths: np.ndarray
    filled: np.ndarray

    @cached_property
    def usual_length(self) -> int:
        return int(np.bincount(self.lengths[self.lengths > 0], minlength=1).argmax())

    @cached_property
    def are_numbers(self) -> bool:
        return bool(len(self.items) and strings.matches(self.items[:10_000], _NUMBER).mean() > 0.8)

    @property
    def are_vectors(self) -> bool:
        """Whole numbers in lists of several lengths are ids, unless so few differ that they look damaged."""
        fractions = strings.matches(strings.without_point(self.items[:10_000]), _FRACTION).any()
        damaged = self.usual_length > 2 and self.uneven.mean() < 0.05
        return self.are_numbers and bool(fractions or damaged or not self.uneven.any())

    @property
    def uneven(self) -> np.ndarray:
        """The cells whose length is not the usual one. An empty list counts as a blank."""
        return (self.lengths > 0) & (self.lengths != self.usual_length)

    def elements(self) -> list[pa.Array]:
        """The first items of all cells, the second items, and so on."""
        starts = np.cumsum(self.lengths) - self.lengths
        return [
            strings.take(self.items, np.where(at < self.lengths, starts + at, -1)) for at in range(self.usual_length)
        ]

    @cached_property
    def members(self) -> tuple[list[str], np.ndarray]:
        """The distinct items, and the position of every item among them."""
        distinct, codes = strings.factorise(strings.without_point(self.items))
        return distinct.to_pylist(), codes

    def contain(self, member: str) -> pa.Array:
        """1 for each cell that lists `member`, 0 for the others, and a blank for a blank."""
        distinct, codes = self.members
        flags = np.zeros(len(self.lengths), dtype=np.int8)
        if member in distinct:
            flags[np.repeat(np.arange(len(flags)), self.lengths)[codes == distinct.index(member)]] = 1
        return pa.array(flags, mask=~self.filled)


def are_lists(cells: pa.Array) -> bool:
    sample = _without_types(cells.drop_null()[:_SAMPLE])
    return bool(strings.matches(sample, f"{_BRACKETED}|{_BARE_NUMBERS}").sum() > 0.8 * len(sample))


def split(cells: pa.Array) -> Lists:
    """Items are separated by commas, semicolons or bars. Numbers, and items in quotation marks, also by spaces."""
    cells = _without_types(cells)
    bracketed = strings.matches(cells, _BRACKETED)
    bare = pc.if_else(bracketed, pc.replace_substring_regex(cells, r"^[\[({\s]+|[\])},\s]+$", ""), cells)
    separated = pc.replace_substring_regex(bare, "[,;|]", _BREAK)
    for item, kept_part in ((f"({_NUMBER})", r"\1"), (_QUOTED, r"\1\3")):
        if (chosen := strings.matches(bare, f"(?:(?:{item})(?:{_GAP}+|$))+")).any():
            marked = pc.replace_substring_regex(bare, f"(?:{item}){_GAP}*", kept_part + _BREAK)
            separated = pc.if_else(chosen, marked, separated)
    parts = pc.split_pattern(separated, _BREAK)
    items = pc.utf8_trim_whitespace(parts.flatten())
    kept = strings.mask(pc.not_equal(items, ""))
    lengths = np.bincount(pc.list_parent_indices(parts).to_numpy()[kept], minlength=len(cells))
    return Lists(items.filter(kept), lengths, strings.mask(cells.is_valid()))


def _without_types(cells: pa.Array) -> pa.Array:
    """`tensor([1.5])` and `[np.float64(1.5)]` are what Python writes for a list that is not a plain one."""
    return pc.replace_substring_regex(cells, _PYTHON_TYPES, "(")
