"""Choose a table's feature columns, and put blocks of features side by side."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from unsmooth.data.dataset import Features
from unsmooth.data.tables import encoders, limits, names
from unsmooth.data.tables.encoders import Encoder
from unsmooth.data.tables.messages import quote, some
from unsmooth.data.tables.reading import Reading
from unsmooth.data.tables.table import Table
from unsmooth.errors import InputError, warn

Block = tuple[Features, np.ndarray]  # The features [rows, width], and which rows are missing.

_WIDE = 128


def encode(table: Table, part: str, reading: Reading, on_request: bool = False) -> list[Block]:
    """The blocks of `table`, whose columns have no other role. `part` is their key in the encoding."""
    chosen = reading.decide(part, lambda: _fit(table, reading, on_request))
    columns = [table.find(encoder["column"]) for encoder in chosen]
    if absent := [quote(encoder["column"]) for encoder, column in zip(chosen, columns, strict=True) if column is None]:
        raise InputError(
            f"{table.file} lacks columns that the model was trained with: {some(absent)}. "
            "Add them; their cells may be blank."
        )
    blocks = []
    for encoder, column in zip(chosen, filter(None, columns), strict=True):
        blocks.append(encoders.apply(encoder, column))
        reading.note(column, encoder["kind"], missing=blocks[-1][1])
    for column in table.without(*columns):
        reading.note(column, "unused", keep=True)
    return blocks


def _fit(table: Table, reading: Reading, on_request: bool) -> list[Encoder]:
    options = reading.options
    use, ignore, categorical = (reading.named(table, getattr(options, option)) for option in reading.LISTS)
    fitted, left_out = [], []
    for column in sorted(table, key=lambda column: names.natural(column.name)):
        if column in ignore or (on_request and column not in use | categorical):
            reading.note(column, "ignored" if column in ignore else "unused")
            continue
        kind = "category" if column in categorical else encoders.kind_of(column)
        # A word that never occurs in a bag of words keeps its place, so the count of features is the expected one.
        if kind in encoders.EXCLUDED and (column in use or (kind == "constant" and len(table.columns) >= _WIDE)):
            kind = "category" if column.numbers.other.any() else "number"
        if kind in encoders.EXCLUDED:
            reading.note(column, kind)
            left_out.append(f"{quote(column.name)} ({kind})")
        else:
            fitted.append(encoders.fit(column, kind))
    if left_out:
        warn(f"{table.file}: not used as features: {some(left_out)}. To include one, give --use with its name.")
    return [encoder for encoder in fitted if encoder.get("levels") != []]


def complete(x: np.ndarray) -> Block:
    return x, np.zeros(len(x), dtype=bool)


def take(blocks: Sequence[Block], rows: np.ndarray) -> list[Block]:
    return [(x[rows], missing[rows]) for x, missing in blocks]


def assemble(blocks: Sequence[Block]) -> tuple[Features, np.ndarray | None]:
    """`x`, which is sparse if it is wide and mostly zero, and `unknown`."""
    widths = [x.shape[1] for x, _ in blocks]
    rows, width = len(blocks[0][1]), sum(widths)
    stored = sum(int(np.count_nonzero(x)) if isinstance(x, np.ndarray) else x.nnz for x, _ in blocks)
    whole_rows = all(np.array_equal(missing, blocks[0][1]) for _, missing in blocks)
    dense = width < _WIDE or stored > 0.1 * rows * width
    needed = rows * width * (4 * dense + (not whole_rows))
    limits.check_memory(needed, f"A table of {rows:,} by {width:,} features", "Leave columns out with --ignore.")

    if whole_rows:
        unknown = blocks[0][1][:, None].copy() if blocks[0][1].any() else None
    else:
        unknown = np.repeat(np.column_stack([missing for _, missing in blocks]), widths, axis=1)
    if dense:
        return _dense(blocks, rows, widths), unknown
    matrix = sparse.csr_array(sparse.hstack([sparse.coo_array(x) for x, _ in blocks], dtype=np.float32))
    matrix.sort_indices()
    return matrix, unknown


def assemble_dense(blocks: Sequence[Block]) -> np.ndarray | None:
    return _dense(blocks, len(blocks[0][1]), [x.shape[1] for x, _ in blocks]) if blocks else None


def _dense(blocks: Sequence[Block], rows: int, widths: list[int]) -> np.ndarray:
    matrix = np.empty((rows, sum(widths)), dtype=np.float32)
    for (x, _), stop, width in zip(blocks, np.cumsum(widths), widths, strict=True):
        matrix[:, stop - width : stop] = x if isinstance(x, np.ndarray) else x.toarray()
    return matrix
