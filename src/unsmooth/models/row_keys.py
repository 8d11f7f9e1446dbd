"""A 64-bit key for each row, by which a model knows the rows that it was trained on. Saved models depend on it."""

import numpy as np
from scipy import sparse

from unsmooth.data.dataset import Dataset
from unsmooth.features.blocks import Features
from unsmooth.features.fingerprints import morgan_counts

_CELLS_PER_BLOCK = 2**22
_HOPS = 3


def row_keys(data: Dataset) -> np.ndarray:
    """int64 [rows]. The key does not depend on the order of the rows, the nodes or the atoms.

    A molecule is known by its fingerprint, another graph by its nodes' features and their neighbourhoods, and a node
    by its id and its features.
    """
    if data.smiles is not None:
        keys = _hash_rows(morgan_counts(data.smiles))
    elif data.task.level.many_graphs:
        keys = _hash_graphs(data)
    else:
        keys = _hash_rows(data.x) + _hash_ids(data)
    return keys.view(np.int64)


def scrambled(values: np.ndarray) -> np.ndarray:
    """uint64: the output function of SplitMix64."""
    values = values.astype(np.uint64) + 0x9E3779B97F4A7C15
    values = (values ^ (values >> 30)) * 0xBF58476D1CE4E5B9
    values = (values ^ (values >> 27)) * 0x94D049BB133111EB
    return values ^ (values >> 31)


def _hash_rows(x: Features) -> np.ndarray:
    """The sum of a hash of each cell that is not zero, so that a dense and a sparse matrix agree."""
    step, parts = 1 + _CELLS_PER_BLOCK * x.shape[0] // max(x.size, 1), []
    for start in range(0, x.shape[0], step):
        block = sparse.csr_array(x[start : start + step], dtype=np.float32)
        cells = scrambled(scrambled(block.indices) + block.data.view(np.uint32)) * (block.data != 0)
        parts.append(np.diff(np.append(np.uint64(0), np.cumsum(cells))[block.indptr]))
    return np.concatenate(parts)


def _hash_graphs(data: Dataset) -> np.ndarray:
    """As in the Weisfeiler-Lehman test."""
    keys, (source, target) = _hash_rows(data.x), data.edges.undirected.index
    for _ in range(_HOPS):
        around = np.zeros_like(keys)
        np.add.at(around, target, scrambled(keys)[source])
        keys = scrambled(keys + scrambled(around))
    return np.add.reduceat(keys, data.offsets[:-1])


def _hash_ids(data: Dataset) -> np.ndarray:
    if data.listing is None:
        return scrambled(np.arange(len(data.y)))
    from pandas.util import hash_array

    return hash_array(by_row(data, data.listing.ids), categorize=False)


def by_row(data: Dataset, cells: np.ndarray) -> np.ndarray:
    """From one cell for each of the listing's input rows to one for each node or graph."""
    assert data.listing is not None
    rows, found = data.listing.rows, np.full(len(data.y), "", object)
    found[rows[rows >= 0]] = cells[rows >= 0]
    return found


def row_ids(data: Dataset) -> np.ndarray:
    """Each node's or graph's id, or its number if it has none."""
    return np.arange(len(data.y)) if data.listing is None else by_row(data, data.listing.ids)


def compound_ids(data: Dataset) -> list[str]:
    """Each molecule's id in training data, whose only kept column is that. It is empty where there is none."""
    kept = list(data.listing.kept.values()) if data.listing else []
    return ["" if cell is None else str(cell) for cell in by_row(data, kept[0])] if kept else [""] * len(data.y)
