"""Numbers as people write them: 1,234.5, 1.234,5, 1 234,5, 12 %, <0.5, n/a, yes."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from unsmooth.data.tables import strings

_SPREADSHEET_ERRORS = ("#n/a", "#nv", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!")
MISSING = ("na", "n/a", "n.a.", "nan", "null", "<na>", "nat", "\\n", "?", "missing", *_SPREADSHEET_ERRORS)
CURRENCIES = "$€£¥"
_NO_NUMBER = (*MISSING, "none", "unknown", "-", "--", "–", "—", ".", "nd", "n.d.", "nt")
_INFINITE = r"(?i)[+-]?(inf|infinity|∞)"
_NO, _YES = ("false", "no", "n", "f", "falsch"), ("true", "yes", "y", "t", "wahr")
_BOUND = r"^([<>]=?|[≤≥~]) ?"
_SIGNS = rf"{_BOUND}|[{CURRENCIES}] ?| ?[{CURRENCIES}%]$"
_LARGEST = 1e38


def _grammar(mark: str, group: str) -> str:
    whole = rf"\d+|[1-9]\d{{0,2}}([{group} '’]\d{{3}})+|[1-9]\d?({group}\d\d)+{group}\d{{3}}"
    return rf"[+-]?(({whole})({mark}\d*)?|{mark}\d+)([eE][+-]?\d+)?"


_GRAMMARS = {".": _grammar(r"\.", ","), ",": _grammar(",", r"\.")}


@dataclass(frozen=True, eq=False)
class ParsedNumbers:
    """A column read as numbers. The masks have one entry for each cell.

    Attributes:
        values: float64. NaN where the cell is missing, infinite or `other`.
        other: Text that is no number.
        bounds: Cells such as `<0.5`. `values` holds their number.
        ambiguous: Cells such as `1,234`, where nothing in the table tells what the comma means.
        infinite: Infinite, or too large for float32.
    """

    values: np.ndarray
    other: np.ndarray
    bounds: np.ndarray
    ambiguous: np.ndarray
    infinite: np.ndarray


def parse(values: pa.Array, decimal: str | None, forced: bool) -> ParsedNumbers:
    """`decimal` is the table's mark, if it shows one. Unless it is `forced`, a column's own evidence comes first."""
    none = np.zeros(len(values), dtype=bool)
    if values.type != strings.TEXT:
        return _finite(_floats(values), none, none, none)
    if decimal != ",":
        with suppress(pa.ArrowInvalid):
            _floats(values[:100])  # Arrow is slow to fail on a long column of words.
            return _finite(_floats(values), none, none, none)

    distinct, codes = strings.factorise(values)
    distinct = pc.utf8_normalize(distinct, "NFKC")
    distinct = strings.blank(distinct, strings.among(distinct, _NO_NUMBER))
    filled = strings.mask(distinct.is_valid())
    no, yes = (strings.mask(strings.among(distinct, words)) for words in (_NO, _YES))
    if (no | yes)[filled].all():
        return _finite(np.append(np.where(filled, yes, np.nan), np.nan)[codes], none, none, none)

    bounds = strings.mask(pc.match_substring_regex(distinct, _BOUND))
    bare = pc.replace_substring_regex(pc.replace_substring(distinct, "−", "-"), _SIGNS, "")
    bare = pc.replace_substring_regex(bare, r"^\(([\d.,]+)\)$|^([\d.,]+)-$", r"-\1\2")  # Negative, in accounts.
    mark = decimal if forced else decimal_mark(bare) or decimal
    valid = strings.matches(bare, _GRAMMARS[mark or "."])
    ambiguous = valid & strings.mask(pc.match_substring(bare, ",")) & (mark is None)
    digits = pc.replace_substring_regex(
        strings.blank(bare, pa.array(~valid)), r"[. '’]" if mark == "," else "[, '’]", ""
    )
    infinite = strings.matches(bare, _INFINITE)
    numbers = np.where(infinite, np.inf, _floats(pc.replace_substring(digits, ",", ".")))
    flags = (np.append(flag, False)[codes] for flag in (filled & ~valid & ~infinite, bounds & valid, ambiguous))
    return _finite(np.append(numbers, np.nan)[codes], *flags)


def decimal_mark(values: pa.Array) -> str | None:
    """The mark that most of the values which can be read in one way only call for."""
    point, comma = (strings.matches(values, grammar) for grammar in _GRAMMARS.values())
    lead = int((point & ~comma).sum()) - int((comma & ~point).sum())
    return None if lead == 0 else "." if lead > 0 else ","


def _floats(values: pa.Array) -> np.ndarray:
    return values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)


def _finite(values: np.ndarray, other: np.ndarray, bounds: np.ndarray, ambiguous: np.ndarray) -> ParsedNumbers:
    infinite = np.abs(values) > _LARGEST
    return ParsedNumbers(np.where(infinite, np.nan, values), other, bounds, ambiguous, infinite)
