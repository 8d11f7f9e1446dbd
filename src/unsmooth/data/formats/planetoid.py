"""Planetoid (Yang, Cohen and Salakhutdinov 2016): eight files named `ind.NAME.PART`, seven of them pickles.

`allx` and `ally` describe the first nodes, of which the first `len(y)` train and the next 500 validate.
`tx` and `ty` describe the nodes listed in `test.index`. A node in neither, like 15 of CiteSeer's, has no label and
unknown features here. PyG gives such a node class 0.
"""

import re
from pathlib import Path

import numpy as np
from scipy import sparse

from unsmooth.data.arrays import Arrays, Vocabulary
from unsmooth.data.formats.number_rows import read_numbers
from unsmooth.data.formats.pickles import unpickle
from unsmooth.errors import InputError

FILE = re.compile(r"ind\.(?P<name>.+?)\.(x|y|tx|ty|allx|ally|graph|test\.index)")
_VALIDATION = 500


def read(file: Path, vocabulary: Vocabulary | None) -> Arrays:
    prefix = f"ind.{FILE.fullmatch(file.name)['name']}"  # type: ignore[index]
    allx, ally, tx, ty, y = (_matrix(file.with_name(f"{prefix}.{part}")) for part in ("allx", "ally", "tx", "ty", "y"))
    test = read_numbers(file.with_name(f"{prefix}.test.index"), int, columns=1)[:, 0]
    edge_index, listed = _edges(file.with_name(f"{prefix}.graph"))
    first, trained = allx.shape[0], y.shape[0]
    if (tx.shape, ty.shape) != ((len(test), allx.shape[1]), (len(test), ally.shape[1])) or ally.shape[0] != first:
        raise InputError(f"The files {file.with_name(prefix)}.* disagree in size. Replace them with fresh copies.")
    nodes = max(listed, first + len(test))
    if ((test < first) | (test >= nodes)).any() or len(np.unique(test)) < len(test):
        raise InputError(f"{file.with_name(prefix)}.test.index must list different nodes from {first} to {nodes - 1}.")

    absent = first + len(test)  # The number of an empty row, added at the end.
    row = np.full(nodes, absent)
    row[:first], row[test] = np.arange(first), np.arange(first, absent)
    x = sparse.vstack([allx, tx, sparse.csr_array((1, allx.shape[1]))], format="csr")[row]
    labelled, classes = sparse.vstack([ally, ty]).nonzero()
    if len(np.unique(labelled)) < len(labelled):
        raise InputError(f"{file.with_name(prefix)}.ally and .ty must give each node at most one class.")
    labels, node = np.full(absent + 1, np.nan), np.arange(nodes)
    labels[labelled] = classes
    return Arrays(
        x=x,
        unknown=(row == absent)[:, None] if nodes > absent else None,
        edge_index=edge_index,
        y=labels[row],
        kind="classification",
        masks={
            "train": node < trained,
            "val": (node >= trained) & (node < min(trained + _VALIDATION, first)),
            "test": np.isin(node, test),
        },
    )


def _matrix(file: Path) -> sparse.csr_array:
    matrix = unpickle(file)
    if not isinstance(matrix, np.ndarray | sparse.csr_array) or matrix.ndim != 2 or 0 in matrix.shape:
        raise InputError(f"{file} does not hold a matrix. Replace it with a fresh copy.")
    with np.errstate(all="ignore"):
        return sparse.csr_array(matrix.astype(np.float64))


def _edges(file: Path) -> tuple[np.ndarray, int]:
    """The edges, and how many nodes have a list of neighbours."""
    graph = unpickle(file)
    # A pickle can repeat one list at no cost, so a small file could otherwise stand for any number of edges.
    lists = isinstance(graph, dict) and all(isinstance(others, list) for others in graph.values())
    if lists and sum(map(len, graph.values())) <= file.stat().st_size:
        ends = [end for node, others in graph.items() for other in others for end in (node, other)]
        if all(type(end) is int and abs(end) < 2**63 for end in ends):
            return np.array(ends, np.int64).reshape(-1, 2).T, len(graph)
    raise InputError(f"{file} does not hold each node's list of neighbours. Replace it with a fresh copy.")
