"""The TU Dortmund format (Morris et al. 2020): text files named `NAME_PART.txt`, with nodes counted from 1.

A node's features are its attributes, then its labels one-hot. The same goes for edges.
"""

import re
from pathlib import Path

import numpy as np

from unsmooth.data.arrays import Arrays, Vocabulary
from unsmooth.data.formats.number_rows import read_numbers
from unsmooth.errors import InputError
from unsmooth.memory import check_memory

FILE = re.compile(r"(?P<name>.+)_(A|graph_indicator|(graph|node|edge)_(labels|attributes))\.txt")
_MOST_ONE_HOT_CELLS = 1 << 29


def read(file: Path, vocabulary: Vocabulary | None) -> Arrays:
    prefix = file.with_name(FILE.fullmatch(file.name)["name"])  # type: ignore[index]
    indicator = Path(f"{prefix}_graph_indicator.txt")
    graph = read_numbers(indicator, int, columns=1)[:, 0]
    ids, sizes = np.unique(graph, return_counts=True)
    if not len(ids) or not np.array_equal(ids, np.arange(1, len(ids) + 1)):
        raise InputError(f"{indicator} must give each node a graph, numbered from 1 without gaps.")
    edges = read_numbers(Path(f"{prefix}_A.txt"), int, columns=2)
    if len(outside := edges[(edges < 1) | (edges > len(graph))]):
        raise InputError(f"{prefix}_A.txt names node {outside[0]}, and the nodes are 1 to {len(graph):,}.")

    x, node_words = _features(prefix, "node", len(graph), vocabulary)
    edge_attr, edge_words = _features(prefix, "edge", len(edges), vocabulary)
    classes = _optional(f"{prefix}_graph_labels.txt", float, len(ids))
    order = np.argsort(graph, kind="stable")
    return Arrays(
        x=None if x is None else x[order],
        edge_index=np.argsort(order)[edges.T - 1],
        edge_attr=edge_attr,
        ptr=np.concatenate([[0], sizes.cumsum()]),
        y=_optional(f"{prefix}_graph_attributes.txt", float, len(ids)) if classes is None else classes,
        kind="regression" if classes is None else "classification" if classes.shape[1] == 1 else None,
        vocabulary=node_words | edge_words,
    )


def _optional(file: str, dtype: type, rows: int) -> np.ndarray | None:
    if not Path(file).exists():
        return None
    numbers = read_numbers(Path(file), dtype)
    if len(numbers) != rows:
        raise InputError(f"{file} has {len(numbers):,} rows, and the other files call for {rows:,}.")
    return numbers


def _features(prefix: Path, of: str, rows: int, given: Vocabulary | None) -> tuple[np.ndarray | None, Vocabulary]:
    """With a vocabulary, only its columns of labels are used, and a value that it lacks sets no one-hot column."""
    attributes = _optional(f"{prefix}_{of}_attributes.txt", float, rows)
    labels = _optional(f"{prefix}_{of}_labels.txt", int, rows)
    blocks, used = [] if attributes is None else [attributes], {}
    for index, column in enumerate([] if labels is None else labels.T):
        key = f"{of} label {index}"
        if values := np.unique(column).tolist() if given is None else given.get(key):
            used[key] = values
            if rows * sum(map(len, used.values())) > _MOST_ONE_HOT_CELLS:
                raise InputError(f"{prefix}_{of}_labels.txt has {len(values):,} different values: too many categories.")
            check_memory(6 * rows * sum(map(len, used.values())), f"Encoding {prefix.name}_{of}_labels.txt")
            blocks.append(column[:, None] == np.array(values))
    return np.hstack(blocks) if blocks and rows else None, used
