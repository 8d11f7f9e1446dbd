"""The training labels that a model takes as inputs, and how it recognises the graph that they belong to."""

import hashlib
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from unsmooth.data.dataset import Dataset
from unsmooth.errors import warn
from unsmooth.graph import KnownLabels
from unsmooth.tasks.targets import Target

PREFIX = "labels."
FOLDS = 4
_SAMPLED_EDGES = 256
_LEAST_SHARE_OF_EDGES, _LEAST_SHARE_OF_FEATURES = 0.5, 0.9


@dataclass(frozen=True, eq=False, kw_only=True)
class SavedLabels:
    """Ids alone do not identify a graph, because many graphs number their nodes 0, 1, 2, ...

    So data counts as the training graph, perhaps grown or in another order, only if most of the training edges are
    there, and nearly all the labelled nodes that are there have the features that they had.

    Attributes:
        ids: The hash of each labelled node's id.
        y: Their labels.
        signatures: One number from each one's features. It is NaN where the features cannot be compared.
        edges: The smallest hashes of the pairs of ids that an edge joins, which are a random sample.
    """

    ids: np.ndarray
    y: np.ndarray
    signatures: np.ndarray
    edges: np.ndarray

    @classmethod
    def of(cls, data: Dataset, train: np.ndarray, is_blanked: bool) -> Self:
        """Features are not compared if `--missing` blanked some, or if they were made from the graph's structure."""
        ids, is_comparable = _id_hashes(data), not (is_blanked or data.encoding.structural)
        signatures = _signatures(data, train) if is_comparable else np.full(len(train), np.nan)
        edges = np.sort(_edge_hashes(data, ids))[:_SAMPLED_EDGES].copy()
        return cls(ids=ids[train], y=data.y[train], signatures=signatures, edges=edges)

    @classmethod
    def from_tensors(cls, tensors: dict[str, Tensor]) -> Self:
        return cls(**{field.name: tensors[PREFIX + field.name].numpy() for field in fields(cls)})

    def tensors(self) -> dict[str, Tensor]:
        return {PREFIX + field.name: torch.tensor(getattr(self, field.name)) for field in fields(self)}

    def pinned_to(self, data: Dataset) -> Self:
        """The labels that apply to this data, to be found by id alone however its features and edges are altered."""
        ids = _id_hashes(data)
        y = self._labels_of(data, ids)
        nodes = np.flatnonzero(~np.isnan(y).all(1))
        return replace(self, ids=ids[nodes], y=y[nodes], signatures=np.full(len(nodes), np.nan), edges=self.edges[:0])

    def on(self, data: Dataset, target: Target, device: torch.device) -> KnownLabels:
        ids = _id_hashes(data)
        y = self._labels_of(data, ids)
        known = ~np.isnan(y)
        values = np.hstack([np.nan_to_num(target.ideal_predictions(target.scaled(y))), known])
        folds = np.where(known.any(1), ids % FOLDS, -1)
        return KnownLabels(torch.as_tensor(values, dtype=torch.float32, device=device), folds)

    def _labels_of(self, data: Dataset, ids: np.ndarray) -> np.ndarray:
        """The saved labels if this is their graph, and otherwise the labels that came with the data."""
        _, nodes, saved = np.intersect1d(ids, self.ids, return_indices=True)
        if self._is_training_graph(data, ids, nodes, saved):
            y = np.full((data.num_nodes, self.y.shape[1]), np.nan)
            y[nodes] = self.y[saved]
            return y
        given = len(data.labelled)
        instead = f"the {given:,} labels given with it" if given else "none, and will be less accurate"
        warn(
            f"The model takes known labels as inputs. The ids, edges or features of {data.name} are not those that it "
            f"was trained on, so its saved labels do not apply. It uses {instead}."
        )
        return data.y

    def _is_training_graph(self, data: Dataset, ids: np.ndarray, nodes: np.ndarray, saved: np.ndarray) -> bool:
        edges_found = np.isin(self.edges, _edge_hashes(data, ids)).sum()
        if (len(self.ids) and not len(nodes)) or edges_found < _LEAST_SHARE_OF_EDGES * len(self.edges):
            return False
        before = self.signatures[saved]
        unchanged = np.isnan(before) | np.isclose(_signatures(data, nodes), before, rtol=1e-5, atol=1e-6)
        return bool(unchanged.sum() >= _LEAST_SHARE_OF_FEATURES * len(nodes))


def _id_hashes(data: Dataset) -> np.ndarray:
    """A node without an id is known by its number."""
    ids = np.arange(data.num_nodes).astype(object)
    if data.listing is not None:
        is_node = data.listing.rows >= 0
        ids[data.listing.rows[is_node]] = data.listing.ids[is_node]
    digests = b"".join(hashlib.blake2b(str(name).encode(), digest_size=8).digest() for name in ids)
    return np.frombuffer(digests, "<i8").astype(np.int64)


def _edge_hashes(data: Dataset, ids: np.ndarray) -> np.ndarray:
    source, target = data.edges.undirected.index
    once = source < target
    return ids[source[once]] ^ ids[target[once]]


def _signatures(data: Dataset, nodes: np.ndarray) -> np.ndarray:
    return data.x[nodes] @ np.cos(np.arange(data.x.shape[1]))
