"""One row of features for each graph of a set: pooled features of its nodes, and those of a whole molecule."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from scipy import sparse

from unsmooth.data.dataset import Dataset
from unsmooth.features import cache
from unsmooth.features.blocks import to_dense
from unsmooth.features.descriptors import FURTHER_NAMES, NAMES, further_descriptors, molecule_descriptors
from unsmooth.features.fingerprints import morgan_counts
from unsmooth.features.neighbourhoods import mean_operator

Descriptors = Literal["none", "basic", "all"]

_TABLES = {"none": (), "basic": (molecule_descriptors,), "all": (molecule_descriptors, further_descriptors)}
_WIDTHS = {"none": 0, "basic": len(NAMES), "all": len(NAMES) + len(FURTHER_NAMES)}
_MOST_NODE_FEATURES, _MOST_SUBSTRUCTURES = 128, 384


def has_whole_molecules(data: Dataset) -> bool:
    """Whether features may be computed from the SMILES. They would bring back what `--missing` removed."""
    return data.smiles is not None and data.removal is None


def descriptor_table(smiles: tuple[str, ...], which: Descriptors) -> np.ndarray:
    return np.hstack([np.zeros((len(smiles), 0), np.float32), *(table(smiles) for table in _TABLES[which])])


def seconds_to_describe(data: Dataset, which: Descriptors) -> float:
    """For the Morgan counts and these descriptors, as far as they are yet to be computed."""
    assert data.smiles is not None
    known = cache.computed(data.smiles)
    seconds_per_atom = {morgan_counts: 1.5e-5} | dict.fromkeys(_TABLES[which], 1e-4)
    return data.num_nodes * sum(each for table, each in seconds_per_atom.items() if table.__name__ not in known)


@dataclass(frozen=True, kw_only=True, eq=False)
class GraphTable:
    """The mean and the sum of the nodes' features, their maximum after each hop, and the size of the graph.

    Attributes:
        descriptors: None if the graphs are not described as molecules.
        node_features: The columns of `Dataset.x` that it pools.
        substructures: The columns of the Morgan counts that it keeps: the commonest in training.
    """

    hops: int
    descriptors: Descriptors | None
    node_features: np.ndarray
    substructures: np.ndarray

    @classmethod
    def fitter(
        cls, data: Dataset, train: np.ndarray, hops: int, descriptors: Descriptors
    ) -> Callable[[np.ndarray], tuple[Self, np.ndarray]]:
        """A function from the rows whose labels are known to the table and its values. No label is read here."""
        substructures = np.zeros(0, np.int64)
        if data.smiles is not None and has_whole_molecules(data):
            substructures = commonest_columns(morgan_counts(data.smiles)[train], _MOST_SUBSTRUCTURES)
        table = cls(
            hops=hops,
            descriptors=descriptors if has_whole_molecules(data) else None,
            node_features=commonest_columns(data.x[data.task.level.nodes_seen(data, train)], _MOST_NODE_FEATURES),
            substructures=substructures,
        )
        values = table.values(data)
        return lambda rows: (table, values)

    @staticmethod
    def estimate(data: Dataset, hops: int, descriptors: Descriptors) -> tuple[int, float, float]:
        """The number of columns, the seconds that all folds share, and those of each fold."""
        pooled = min(data.x.shape[1], _MOST_NODE_FEATURES)
        seconds = 1e-8 * data.num_nodes * pooled * (1 + hops)
        if not has_whole_molecules(data):
            return pooled * (3 + hops), seconds, 0
        width = pooled * (2 + hops) // 2 + _WIDTHS[descriptors] + _MOST_SUBSTRUCTURES  # Half the elements never occur.
        return width, seconds + seconds_to_describe(data, descriptors), 0

    @property
    def libraries(self) -> set[str]:
        return set() if self.descriptors is None else {"rdkit"}

    def values(self, data: Dataset) -> np.ndarray:
        x, starts, sizes = to_dense(data.x[:, self.node_features]), data.offsets[:-1], np.diff(data.offsets)[:, None]
        total = np.add.reduceat(x, starts, dtype=np.float64)  # In float32 the order of the nodes would matter.
        edges = data.edges.undirected
        edge_counts = np.bincount(data.graph_of_node[edges.index[0]], minlength=len(sizes))[:, None]
        parts = [sizes, edge_counts, edge_counts / sizes, total, total / sizes]
        if self.descriptors is None:
            parts.append(np.maximum.reduceat(x, starts))
        else:
            assert data.smiles is not None
            parts.append(descriptor_table(data.smiles, self.descriptors))
            parts.append(morgan_counts(data.smiles)[:, self.substructures].toarray())
        for _ in range(self.hops):
            x = mean_operator(edges.index, data.num_nodes) @ x
            parts.append(np.maximum.reduceat(x, starts))
        return np.hstack(parts, dtype=np.float32)

    def arrays(self) -> dict[str, np.ndarray]:
        return {"node_features": self.node_features, "substructures": self.substructures}

    def description(self) -> dict[str, Any]:
        return {"hops": self.hops, "descriptors": self.descriptors}

    @classmethod
    def load(cls, description: Mapping[str, Any], arrays: Mapping[str, Any]) -> Self:
        return cls(**description, **arrays)


def commonest_columns(x: np.ndarray | sparse.csr_array, most: int) -> np.ndarray:
    """The columns with the most cells that are not zero, in their own order. One of zeros alone is left out."""
    counts = np.asarray((x != 0).sum(0))
    return np.sort(np.argsort(-counts, kind="stable")[: min(most, np.count_nonzero(counts))])
