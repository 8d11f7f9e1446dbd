"""The format of Geom-GCN (Pei et al. 2020): two text files with a header, and an npz of masks for each split.

A line of the node file has an id, features separated by commas, and a label. Where the header says
`feature(feature_amount:N)`, as in the Actor graph, the features are the indices of the ones.
"""

import re
from pathlib import Path

import numpy as np
from scipy import sparse

from unsmooth.data.arrays import Arrays, Vocabulary
from unsmooth.data.formats.npz import read_arrays
from unsmooth.data.formats.number_rows import parse_numbers, read_lines
from unsmooth.data.given_splits import PARTS
from unsmooth.errors import InputError

FILE = re.compile(r"(?P<name>)out1_(node_feature_label|graph_edges)\.txt")
_SPLIT_FILE = re.compile(r".*_split_[\d._]*_(\d+)\.npz")


def read(file: Path, vocabulary: Vocabulary | None) -> Arrays:
    node_file, edge_file = file.with_name("out1_node_feature_label.txt"), file.with_name("out1_graph_edges.txt")
    ids, x, y = _nodes(node_file)
    order = np.argsort(ids)
    if not np.array_equal(ids[order], np.arange(len(ids))):
        raise InputError(f"The first column of {node_file} must list each of the nodes 0 to {len(ids) - 1:,} once.")
    edges = parse_numbers(_without_header(edge_file)[1], edge_file, int, columns=2)
    return Arrays(
        x=x[order], y=y[order], edge_index=edges.T, kind="classification", masks=_masks(file.parent, len(ids))
    )


def _without_header(file: Path) -> tuple[str, list[str]]:
    """The header, and the lines with a blank in its place, so that they keep their numbers."""
    lines = read_lines(file)
    first = next((index for index, line in enumerate(lines) if line.strip()), 0)
    if not re.match(r"\W*[a-z]", lines[first], re.IGNORECASE):
        return "", lines
    return lines[first], [""] * (first + 1) + lines[first + 1 :]


def _nodes(file: Path) -> tuple[np.ndarray, np.ndarray | sparse.csr_array, np.ndarray]:
    header, lines = _without_header(file)
    cells = [re.fullmatch(r"(\S*)(.*\s|)(\S*)", line.strip()) for line in lines]
    ids, features, labels = ([cell[group] if cell else "?" for cell in cells] for group in (1, 2, 3))
    node, y = parse_numbers(ids, file, int, columns=1)[:, 0], parse_numbers(labels, file, int, columns=1)
    if amount := re.search(r"feature_amount:(\d{1,7})", header):
        x = _ones(file, [(number, features[number]) for number, line in enumerate(ids) if line], int(amount[1]))
    else:
        x = parse_numbers(features, file, float)
    if not 0 < len(node) == x.shape[0] == len(y):
        raise InputError(f"{file} needs a line for each node: its id, features and label, with tabs between them.")
    return node, x, y


def _ones(file: Path, listings: list[tuple[int, str]], last: int) -> sparse.csr_array:
    """The `feature_amount` in the header is the last index, and not the number of features."""
    x = sparse.lil_array((len(listings), last + 1))
    for row, (number, listing) in enumerate(listings):
        words = listing.replace(",", " ").split()
        if wrong := [word for word in words if not (word.isdecimal() and len(word) < 8 and int(word) <= last)]:
            raise InputError(f"{file}, line {number + 1}: {wrong[0][:60]!r} is not a feature from 0 to {last}.")
        x[row, list(map(int, words))] = 1
    return x.tocsr()


def _masks(folder: Path, nodes: int) -> dict[str, np.ndarray]:
    numbered = sorted((int(found[1]), file) for file in folder.iterdir() if (found := _SPLIT_FILE.fullmatch(file.name)))
    splits = []
    for _, file in numbered:
        masks = list(read_arrays(file, [f"{part}_mask" for part in PARTS]).values())
        if [mask.shape for mask in masks if mask.dtype.kind in "biuf"] != [(nodes,)] * len(PARTS):
            raise InputError(f"{file} must hold train_mask, val_mask and test_mask, each of {nodes:,} values.")
        splits.append(masks)
    return dict(zip(PARTS, np.stack(splits, axis=-1), strict=True)) if splits else {}
