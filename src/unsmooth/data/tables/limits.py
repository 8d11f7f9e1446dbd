"""Limits on size, checked before the memory is taken."""

import psutil

from unsmooth.errors import InputError

MAX_LINE_BYTES = 8 * 2**20
MAX_COLUMNS = 50_000
MAX_CLASSES = 1000
MAX_CATEGORIES = 100
MAX_EXPANSION = 200
_HARMLESS_BYTES = 32 * 2**20


def check_memory(needed: int, what: str, remedy: str = "Use a part of it, or a machine with more memory.") -> None:
    if needed > _HARMLESS_BYTES and needed > (free := psutil.virtual_memory().available):
        raise InputError(
            f"{what} needs about {needed / 1e9:,.1f} GB of memory and {free / 1e9:,.1f} GB is free. {remedy}"
        )


def check_expansion(file: str, packed: int, unpacked: int) -> None:
    if unpacked > max(_HARMLESS_BYTES, MAX_EXPANSION * packed):
        raise InputError(
            f"{file} unpacks to more than {MAX_EXPANSION} times its size, as a decompression bomb does. "
            "If you trust it, save it as plain CSV."
        )


def check_shape(file: str, rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(
            f"{file} has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. Give wide features as a sparse listing "
            "with --features."
        )
    check_memory(32 * rows * columns, f"{file}, with {rows:,} rows and {columns:,} columns,")
