"""A sparse matrix from stored parts. SciPy's compiled routines trust the indices, so they are checked first."""

import numpy as np
from scipy import sparse


def checked_csr(data: np.ndarray, indices: np.ndarray, indptr: np.ndarray, shape: np.ndarray) -> sparse.csr_array:
    """Raises `ValueError` if the parts do not make a matrix."""
    if any(part.ndim != 1 or part.dtype.kind not in "iu" for part in (indices, indptr, shape)) or len(shape) != 2:
        raise ValueError("its shape and indices are not lists of integers")
    if data.dtype.kind not in "biuf" or data.shape != indices.shape:
        raise ValueError("it does not have one number for each index")
    indices, indptr, (rows, columns) = indices.astype(np.int64), indptr.astype(np.int64), shape.astype(np.int64)
    if rows < 0 or len(indptr) - 1 != rows or indptr[0] or indptr[-1] != len(data) or (indptr[1:] < indptr[:-1]).any():
        raise ValueError("its row offsets do not fit its shape")
    if len(outside := indices[(indices < 0) | (indices >= columns)]):
        raise ValueError(f"it names column {outside[0]}, and has {columns:,} columns")
    with np.errstate(all="ignore"):
        return sparse.csr_array((data.astype(np.float64), indices, indptr), shape=(rows, columns))
