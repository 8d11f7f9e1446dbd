"""Arrays of text cells. They are Arrow arrays, since ten million Python strings would not fit the memory budget."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

TEXT = pa.large_string()
_SCIENTIFIC = r"(-?\d)(?:\.(\d+))?[eE]\+(\d\d?)"
_INVISIBLE = re.compile("\x1b\\[[0-9;]*m|[\x00\x1a\u200b\ufeff]")


def texts(values: Sequence[str | None]) -> pa.Array:
    try:
        return pa.array(values, TEXT)
    except UnicodeEncodeError:  # Half of a surrogate pair, which JSON and Python allow and UTF-8 does not.
        return pa.array([value and value.encode(errors="replace") for value in values], TEXT)


def clean(cells: pa.Array) -> pa.Array:
    """Remove the differences that nobody can see, and make blank cells null."""
    unusual = pc.invert(pc.ascii_is_printable(cells)).fill_null(False)
    if unusual.true_count:
        cells = pc.replace_with_mask(cells, unusual, texts([tidy(cell) for cell in cells.filter(unusual).to_pylist()]))
    cells = pc.ascii_trim_whitespace(cells)
    return blank(cells, pc.equal(cells, ""))


def tidy(text: str) -> str:
    return unicodedata.normalize("NFC", _INVISIBLE.sub("", text)).replace("\xa0", " ").strip()


def blank(cells: pa.Array, where: pa.Array) -> pa.Array:
    return pc.if_else(where, pa.scalar(None, cells.type), cells) if where.true_count else cells


def mask(flags: pa.Array) -> np.ndarray:
    return flags.fill_null(False).to_numpy(zero_copy_only=False)


def matches(cells: pa.Array, pattern: str) -> np.ndarray:
    return mask(pc.match_substring_regex(cells, f"^(?:{pattern})$"))


def among(cells: pa.Array, lower_case: Iterable[str]) -> pa.Array:
    return pc.is_in(pc.utf8_lower(cells), texts(list(lower_case)))


def take(cells: pa.Array, rows: np.ndarray) -> pa.Array:
    """Select these rows. Row -1 gives a blank cell."""
    return cells.take(pa.array(rows, pa.int64(), mask=rows < 0))


def factorise(cells: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """The distinct values in order of appearance, and each cell's position among them. A blank is -1."""
    encoded = cells.dictionary_encode()
    return encoded.dictionary, encoded.indices.fill_null(-1).to_numpy()


def positions(cells: pa.Array, known: pa.Array) -> np.ndarray:
    """Where each cell first occurs in `known`, or -1."""
    return pc.index_in(cells, known, skip_nulls=True).fill_null(-1).to_numpy().astype(np.int64)


def without_point(cells: pa.Array) -> pa.Array:
    """`12.0` becomes `12`, as text: a blank cell makes pandas and spreadsheets save whole numbers that way."""
    scientific = pa.array(matches(cells, _SCIENTIFIC))
    if scientific.true_count:
        cells = pc.replace_with_mask(cells, scientific, texts(list(map(whole, cells.filter(scientific).to_pylist()))))
    return pc.replace_substring_regex(cells, r"^(-?\d+)[.,]0+$", r"\1")


def whole(text: str) -> str:
    """`without_point` for one text. `1.2000e+01` becomes `12`, but `1.2E+11` has lost digits and stays."""
    if found := re.fullmatch(_SCIENTIFIC, text):
        lead, digits, exponent = found[1], found[2] or "", int(found[3])
        if len(digits) >= exponent and not digits[exponent:].strip("0"):
            return lead + digits[:exponent]
    return re.sub(r"^\+?(-?\d+)([.,]0+)?$", r"\1", text)
