"""Text files that hold nothing but rows of numbers."""

import io
from pathlib import Path

import numpy as np

from unsmooth.errors import InputError
from unsmooth.memory import check_memory
from unsmooth.text import decode


def read_lines(file: Path) -> list[str]:
    try:
        check_memory(10 * file.stat().st_size, f"Reading {file.name}")
        content = file.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}.") from error
    return io.StringIO(decode(content, file.name), newline=None).read().split("\n")


def read_numbers(file: Path, dtype: type, columns: int | None = None) -> np.ndarray:
    return parse_numbers(read_lines(file), file, dtype, columns)


def parse_numbers(lines: list[str], file: Path, dtype: type, columns: int | None = None) -> np.ndarray:
    """Return the numbers [rows, columns] in the lines of `file`. Blank lines are skipped.

    The delimiter is the first of semicolon, comma and space that occurs. Beside semicolons, a comma is a decimal mark.
    """
    rows = [line.replace('"', "").strip().rstrip(",; \t") for line in lines]
    if not any(rows):
        return np.empty((0, columns or 1), dtype)
    delimiter = next((mark for mark in ";," if any(mark in row for row in rows)), None)
    rows = [row.replace(",", ".") for row in rows] if delimiter == ";" else rows
    width = columns or len(next(filter(None, rows)).split(delimiter))

    def parse(part: list[str]) -> np.ndarray | None:
        try:
            numbers: np.ndarray = np.loadtxt(part, dtype, comments=None, delimiter=delimiter, ndmin=2)
        except ValueError:
            return None
        return numbers if numbers.shape[1] == width else None

    if (numbers := parse(rows)) is not None:
        return numbers
    good, bad = 0, len(rows)  # Bisect for the first bad line.
    while bad - good > 1:
        middle = (good + bad) // 2
        fine = not any(rows[good:middle]) or parse(rows[good:middle]) is not None
        good, bad = (middle, bad) if fine else (good, middle)
    noun = "whole number" if dtype is int else "number"
    expected = f"1 {noun}" if width == 1 else f"{width} {noun}s"
    raise InputError(f"{file}, line {bad}: expected {expected}, and found {lines[good].strip()[:60]!r}.")
