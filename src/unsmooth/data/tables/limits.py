"""Limits on the size of tables. They are checked before the memory is taken."""

from unsmooth.errors import InputError
from unsmooth.memory import HARMLESS_BYTES, check_memory

MAX_LINE_BYTES = 8 * 2**20
MAX_COLUMNS = 50_000
MAX_EXPANSION = 200


def check_expansion(file: str, packed: int, unpacked: int) -> None:
    if unpacked > max(HARMLESS_BYTES, MAX_EXPANSION * packed):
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
