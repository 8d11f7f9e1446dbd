"""The TU Dortmund format (Morris et al. 2020): text files named `NAME_PART.txt`, with nodes counted from 1.

A node's features are its attributes, then its labels one-hot. The same goes for edges.
"""

import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from unsmooth.data.arrays import Arrays
from unsmooth.data.formats.text import read_numbers
from unsmooth.errors import InputError

FILE = re.compile(r"(?P<name>.+)_(A|graph_indicator|(graph|node|edge)_(labels|attributes))\.txt")
_MOST_ONE_HOT_CELLS = 1 << 29


def read(file: Path, vocabulary: Mapping[str, list[int]], node_labels: bool = True) -> Arrays:
    prefix = file.with_name(FILE.fullmatch(file.name)["name"])  # type: ignore[index]
    indicator = Path(f"{prefix}_graph_indicator.txt")
    graph = read_numbers(indicator, int, columns=1)[:, 0]
    ids, sizes = np.unique(graph, return_counts=True)
    if not len(ids) or not np.array_equal(ids, np.arange(1, len(ids) + 1)):
        raise InputError(f"{indicator} must give each node a graph, numbered from 1 without gaps.")
    edges = read_numbers(Path(f"{prefix}_A.txt"), int, columns=2)
    if len(outside := edges[(edges < 1) | (edges > len(graph))]):
        raise InputError(f"{prefix}_A.txt names node {outside[0]}, and the nodes are 1 to {len(graph):,}.")

    vocabulary = dict(vocabulary)
    x = _features(f"{prefix}_node", len(graph), vocabulary, node_labels)
    edge_attr = _features(f"{prefix}_edge", len(edges), vocabulary, True)
    classes = _optional(f"{prefix}_graph_labels.txt", float, len(ids))
    order = np.argsort(graph, kind="stable")
    return Arrays(
        x=None if x is None else x[order],
        edge_index=np.argsort(order)[edges.T - 1],
        edge_attr=edge_attr,
        ptr=np.concatenate([[0], sizes.cumsum()]),
        y=_optional(f"{prefix}_graph_attributes.txt", float, len(ids)) if classes is None else classes,
        kind="regression" if classes is None else "classification" if classes.shape[1] == 1 else None,
        vocabulary=vocabulary,
    )


def _optional(file: str, dtype: type, rows: int) -> np.ndarray | None:
    if not Path(file).exists():
        return None
    numbers = read_numbers(Path(file), dtype)
    if len(numbers) != rows:
        raise InputError(f"{file} has {len(numbers):,} rows, and the other files call for {rows:,}.")
    return numbers


def _features(prefix: str, rows: int, vocabulary: dict[str, list[int]], with_labels: bool) -> np.ndarray | None:
    """Adds the values of each column of labels to `vocabulary`, unless it has them. Another value sets no column."""
    attributes = _optional(f"{prefix}_attributes.txt", float, rows)
    labels = _optional(f"{prefix}_labels.txt", int, rows) if with_labels else None
    blocks = [] if attributes is None else [attributes]
    for index, column in enumerate([] if labels is None else labels.T):
        values = vocabulary.setdefault(f"{prefix.rpartition('_')[2]} label {index}", np.unique(column).tolist())
        if sum(block.size for block in blocks) + rows * len(values) > _MOST_ONE_HOT_CELLS:
            raise InputError(f"{prefix}_labels.txt has too many different values ({len(values):,}) to be categories.")
        blocks.append(column[:, None] == np.array(values))
    return np.hstack(blocks) if blocks and rows else None
