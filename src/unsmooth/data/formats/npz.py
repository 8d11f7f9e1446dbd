"""One graph in an npz archive, under the keys that any of three families of benchmarks use.

Shchur et al. 2018 store CSR matrices in parts: `adj_data`, `adj_indices`, `adj_indptr`, `adj_shape`, the same for
`attr`, and `labels`. Platonov et al. 2023 store `node_features`, `node_labels`, `edges` [edges, 2] and `train_masks`
[splits, nodes]. The third family has PyG's names: `x`, `y`, `edge_index`, `train_mask`.
"""

import math
import re
import zipfile
from collections.abc import Collection
from pathlib import Path

import numpy as np
from numpy.lib import format as npy
from scipy import sparse

from unsmooth.data.arrays import Arrays, Vocabulary
from unsmooth.data.formats.csr import checked_csr
from unsmooth.data.given_splits import PART_OF_KEY, named_masks
from unsmooth.errors import InputError
from unsmooth.memory import check_memory

FILE = re.compile(r"(?P<name>(?!.*_split_[\d._]+\.npz$)[^.].*)\.npz", re.IGNORECASE)
FREE_BYTES = 1 << 28
MOST_EXPANSION = 200
_FEATURES = ("x", "node_features", "features", "attr_matrix")
_LABELS = ("y", "node_labels", "labels", "label", "target")
_CSR = ("data", "indices", "indptr", "shape")
_DISPENSABLE = ("class_names",)  # Shchur et al. saved these as a pickle, which is skipped unread.
_KEYS = (
    *_FEATURES,
    *_LABELS,
    *("edge_index", "edges", "edge_weight", "edge_attr", "edge_type", "class_names"),
    *(f"{matrix}{joint}{part}" for matrix in ("adj", "attr") for joint in ("_", "_matrix.") for part in _CSR),
    *PART_OF_KEY,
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
        edge_type=held.get("edge_type"),
        masks=named_masks(held),
        other=lambda name: read_arrays(file, [name]).get(name),
    )


def read_arrays(file: Path, keys: Collection[str]) -> dict[str, np.ndarray]:
    """Read those of `keys` that the archive has, without unpickling and without trusting the sizes that it states."""
    try:
        with zipfile.ZipFile(file) as archive:
            members = {key: archive.getinfo(f"{key}.npy") for key in keys if f"{key}.npy" in archive.namelist()}
            size = sum(member.file_size for member in members.values())
            if size > (limit := max(FREE_BYTES, MOST_EXPANSION * file.stat().st_size)):
                raise ValueError(
                    f"it unpacks to {size / 1e6:,.0f} MB, and the limit for a file of its size is {limit / 1e6:,.0f} "
                    "MB. If it is real data, save it without compression"
                )
            check_memory(2 * size, f"Reading {file.name}")
            return {
                key: _read_member(archive, member)
                for key, member in members.items()
                if not (key in _DISPENSABLE and _header(archive, member)[1].hasobject)
            }
    except InputError:
        raise
    except Exception as error:  # zipfile and NumPy's header parser raise a dozen types between them.
        raise InputError(f"Cannot read {file} as an npz archive: {error}.") from error


def _header(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> tuple[tuple[int, ...], np.dtype]:
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # zipfile cannot bound the others.
        raise ValueError(f"{member.filename} is compressed in a way that NumPy never uses")
    with archive.open(member) as stream:
        first_version = npy.read_magic(stream) == (1, 0)
        shape, _, dtype = (npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0)(stream)
    return shape, dtype


def _read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> np.ndarray:
    shape, dtype = _header(archive, member)
    if dtype.hasobject:
        raise ValueError(f"{member.filename} is a pickle, which could run code. Save it as a plain array")
    if math.prod(max(length, 1) for length in shape) * max(dtype.itemsize, 1) > member.file_size:
        raise ValueError(f"{member.filename} is shorter than its header says")
    with archive.open(member) as stream:
        return npy.read_array(stream, allow_pickle=False)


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
