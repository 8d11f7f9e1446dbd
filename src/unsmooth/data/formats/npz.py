"""One graph in an npz archive, under the keys that any of three families of benchmarks use.

Shchur et al. 2018 store CSR matrices in parts: `adj_data`, `adj_indices`, `adj_indptr`, `adj_shape`, the same for
`attr`, and `labels`. Platonov et al. 2023 store `node_features`, `node_labels`, `edges` [edges, 2] and `train_masks`
[splits, nodes]. The third family has PyG's names: `x`, `y`, `edge_index`, `train_mask`.
"""

import re
from pathlib import Path

import numpy as np
from scipy import sparse

from unsmooth.data.arrays import PARTS, Arrays, Vocabulary
from unsmooth.data.formats.archive import read_arrays
from unsmooth.data.formats.csr import checked_csr
from unsmooth.errors import InputError

FILE = re.compile(r"(?P<name>(?!.*_split_[\d._]+\.npz$)[^.].*)\.npz", re.IGNORECASE)
_FEATURES = ("x", "node_features", "features", "attr_matrix")
_LABELS = ("y", "node_labels", "labels", "label", "target")
_CSR = ("data", "indices", "indptr", "shape")
_KEYS = (
    *_FEATURES,
    *_LABELS,
    *("edge_index", "edges", "edge_weight", "edge_attr", "class_names"),
    *(f"{matrix}{joint}{part}" for matrix in ("adj", "attr") for joint in ("_", "_matrix.") for part in _CSR),
    *(f"{part}_{mask}" for part in PARTS for mask in ("mask", "masks")),
)


def read(file: Path, vocabulary: Vocabulary | None) -> Arrays:
    held = {key.replace("_matrix.", "_"): array for key, array in read_arrays(file, _KEYS).items()}
    nodes, weight = None, held.get("edge_weight")
    if "edge_index" in held:
        edge_index = held["edge_index"]
    elif "edges" in held:
        edge_index = held["edges"].T if held["edges"].shape[-1:] == (2,) else held["edges"]
    elif (adjacency := _csr(file, held, "adj")) is not None:
        adjacency.eliminate_zeros()
        nodes, edge_index = adjacency.shape[0], np.stack(adjacency.tocoo().coords)
        weight = None if (adjacency.data == 1).all() else adjacency.data
    else:
        raise InputError(
            f"{file} holds no edges: it needs edge_index, edges, or adj_data, adj_indices, adj_indptr and adj_shape."
        )
    return Arrays(
        x=next((held[key] for key in _FEATURES if key in held), _csr(file, held, "attr")),
        y=next((held[key] for key in _LABELS if key in held), None),
        classes=tuple(map(str, held["class_names"].ravel())) if "class_names" in held else (),
        num_nodes=nodes,
        edge_index=edge_index,
        edge_weight=weight,
        edge_attr=held.get("edge_attr"),
        masks={part: held[f"{part}_masks"].T for part in PARTS if f"{part}_masks" in held}
        | {part: held[f"{part}_mask"] for part in PARTS if f"{part}_mask" in held},
    )


def _csr(file: Path, held: dict[str, np.ndarray], matrix: str) -> sparse.csr_array | None:
    lacking = [f"{matrix}_{part}" for part in _CSR if f"{matrix}_{part}" not in held]
    if len(lacking) == len(_CSR):
        return None
    if lacking:
        raise InputError(f"{file} holds only part of the sparse matrix {matrix}: it lacks {lacking[0]}.")
    try:
        return checked_csr(*(held[f"{matrix}_{part}"] for part in _CSR))
    except ValueError as error:
        raise InputError(f"The sparse matrix {matrix} in {file} is damaged: {error}.") from error
