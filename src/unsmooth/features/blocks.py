"""Blocks of feature columns, and how they are put side by side in one matrix."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np
from scipy import sparse

from unsmooth.memory import check_memory

Features: TypeAlias = np.ndarray | sparse.csr_array

WIDE = 128  # A matrix with fewer columns is always dense.


@dataclass(frozen=True, eq=False)
class Block:
    """The features from one source, such as one column of a table.

    Attributes:
        x: float32 [rows, width]. A missing row holds zeros.
        missing: bool [rows].
    """

    x: Features
    missing: np.ndarray

    @classmethod
    def complete(cls, x: np.ndarray) -> Self:
        return cls(x, np.zeros(len(x), dtype=bool))

    def take(self, rows: np.ndarray) -> "Block":
        return Block(self.x[rows], self.missing[rows])


def stack(blocks: Sequence[Block]) -> tuple[Features, np.ndarray | None]:
    """Return the feature matrix and the mask of its missing cells. A wide matrix that is mostly zero is sparse."""
    widths, first_missing = [block.x.shape[1] for block in blocks], blocks[0].missing
    rows, width = len(first_missing), sum(widths)
    stored = sum(int(np.count_nonzero(b.x)) if isinstance(b.x, np.ndarray) else b.x.nnz for b in blocks)
    dense = width < WIDE or stored > 0.1 * rows * width
    whole_rows_missing = all(np.array_equal(block.missing, first_missing) for block in blocks)
    bytes_per_cell = (4 if dense else 0) + (0 if whole_rows_missing else 1)
    what = f"A table of {rows:,} by {width:,} features"
    check_memory(rows * width * bytes_per_cell, what, "Leave columns out with --ignore.")

    if whole_rows_missing:
        unknown = first_missing[:, None].copy() if first_missing.any() else None
    else:
        unknown = np.repeat(np.column_stack([block.missing for block in blocks]), widths, axis=1)
    if dense:
        return stack_dense(blocks), unknown
    matrix = sparse.csr_array(sparse.hstack([sparse.coo_array(block.x) for block in blocks], dtype=np.float32))
    matrix.sort_indices()
    return matrix, unknown


def stack_dense(blocks: Sequence[Block]) -> np.ndarray:
    widths = [block.x.shape[1] for block in blocks]
    matrix = np.empty((len(blocks[0].missing), sum(widths)), dtype=np.float32)
    for block, stop, width in zip(blocks, np.cumsum(widths), widths, strict=True):
        matrix[:, stop - width : stop] = block.x if isinstance(block.x, np.ndarray) else block.x.toarray()
    return matrix
