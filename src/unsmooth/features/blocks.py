"""Blocks of feature columns, and how they are put side by side in one matrix."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np
from scipy import sparse

from unsmooth.memory import check_memory

Features: TypeAlias = np.ndarray | sparse.csr_array
Mask: TypeAlias = np.ndarray | sparse.csr_array

WIDE = 128  # A matrix with fewer columns is always dense.


@dataclass(frozen=True, eq=False)
class Block:
    """The features from one source, such as one column of a table.

    Attributes:
        x: float32 [rows, width]. A missing row holds zeros.
        missing: bool [rows].
        wide: Whether the features are many and nearly all zero, as those of a text are.
    """

    x: Features
    missing: np.ndarray
    wide: bool = False

    @classmethod
    def complete(cls, x: np.ndarray) -> Self:
        return cls(x, np.zeros(len(x), dtype=bool))

    def take(self, rows: np.ndarray) -> "Block":
        return Block(self.x[rows], self.missing[rows], self.wide)


def stack(blocks: Sequence[Block]) -> tuple[Features, Mask | None]:
    """Return the feature matrix and the mask of its missing cells. A wide matrix that is mostly zero is sparse.

    If a sparse matrix has wide blocks, the mask is sparse too and leaves them out: a blank text simply has no terms.
    """
    widths, first_missing = [block.x.shape[1] for block in blocks], blocks[0].missing
    rows, width = len(first_missing), sum(widths)
    stored = sum(int(np.count_nonzero(b.x)) if isinstance(b.x, np.ndarray) else b.x.nnz for b in blocks)
    dense = width < WIDE or stored > 0.1 * rows * width
    whole_rows_missing = all(np.array_equal(block.missing, first_missing) for block in blocks)
    sparse_mask = not dense and any(block.wide for block in blocks)
    bytes_per_cell = (4 if dense else 0) + (0 if whole_rows_missing or sparse_mask else 1)
    what = f"A table of {rows:,} by {width:,} features"
    check_memory(rows * width * bytes_per_cell, what, "Leave columns out with --ignore.")

    unknown: Mask | None
    if whole_rows_missing:
        unknown = first_missing[:, None].copy() if first_missing.any() else None
    elif sparse_mask:
        unknown = _sparse_mask(blocks)
    else:
        unknown = np.repeat(np.column_stack([block.missing for block in blocks]), widths, axis=1)
    if dense:
        return stack_dense(blocks), unknown
    matrix = sparse.csr_array(sparse.hstack([sparse.coo_array(block.x) for block in blocks], dtype=np.float32))
    matrix.sort_indices()
    return matrix, unknown


def _sparse_mask(blocks: Sequence[Block]) -> sparse.csr_array | None:
    parts = [
        sparse.coo_array(block.x.shape if block.wide else np.broadcast_to(block.missing[:, None], block.x.shape))
        for block in blocks
    ]
    mask = sparse.csr_array(sparse.hstack(parts, dtype=bool))
    return mask if mask.nnz else None


def to_dense(matrix: Features) -> np.ndarray:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def stack_dense(blocks: Sequence[Block]) -> np.ndarray:
    widths = [block.x.shape[1] for block in blocks]
    matrix = np.empty((len(blocks[0].missing), sum(widths)), dtype=np.float32)
    for block, stop, width in zip(blocks, np.cumsum(widths), widths, strict=True):
        matrix[:, stop - width : stop] = to_dense(block.x)
    return matrix
