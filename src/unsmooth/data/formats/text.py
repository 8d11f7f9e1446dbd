"""Text files that hold nothing but rows of numbers."""

import codecs
import io
from pathlib import Path

import numpy as np

from unsmooth.errors import InputError

_SEPARATORS = str.maketrans(',;"', "   ")


def read_lines(file: Path) -> list[str]:
    try:
        content = file.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}.") from error
    utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = content.decode("utf-16" if utf16 else "utf-8-sig", errors="replace")
    return io.StringIO(text, newline=None).read().split("\n")


def read_numbers(file: Path, dtype: type, columns: int | None = None) -> np.ndarray:
    return parse_numbers(read_lines(file), file, dtype, columns)


def parse_numbers(lines: list[str], file: Path, dtype: type, columns: int | None = None) -> np.ndarray:
    """[rows, columns] from the lines of `file`. Commas, semicolons or spaces separate, and blank lines are skipped."""
    lines = [line.translate(_SEPARATORS).strip() for line in lines]
    if not any(lines):
        return np.empty((0, columns or 1), dtype)
    columns = columns or len(next(filter(None, lines)).split())
    if (numbers := _parse(lines, dtype, columns)) is not None:
        return numbers
    good, bad = 0, len(lines)
    while bad - good > 1:
        middle = (good + bad) // 2
        fine = not any(lines[good:middle]) or _parse(lines[good:middle], dtype, columns) is not None
        good, bad = (middle, bad) if fine else (good, middle)
    expected = f"{columns} {'whole ' * (dtype is int)}number{'s' * (columns > 1)}"
    raise InputError(f"{file}, line {bad}: expected {expected}, and found {lines[good][:60]!r}.")


def _parse(lines: list[str], dtype: type, columns: int) -> np.ndarray | None:
    try:
        numbers: np.ndarray = np.loadtxt(lines, dtype, comments=None, ndmin=2)
    except ValueError:
        return None
    return numbers if numbers.shape[1] == columns else None
