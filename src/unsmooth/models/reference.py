"""What a model remembers of its training data, to say how like it a new row is.

Every field is an array of bounded size, so a reference is saved among the model's tensors.
"""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import ClassVar

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from unsmooth.data.dataset import Dataset, Split
from unsmooth.data.schema import ArraySchema
from unsmooth.features.blocks import to_dense
from unsmooth.features.fingerprints import SIZE, morgan_counts, tanimoto
from unsmooth.models.row_keys import compound_ids, row_keys, scrambled

PREFIX = "reference."
MOST_KEYS, MOST_MOLECULES, MOST_LABELS, MOST_POINTS, MOST_WIDTH = 250_000, 50_000, 2_000_000, 1000, 128
_BLOCK_ROWS = 2000


@dataclass(frozen=True, eq=False, kw_only=True)
class Reference(ABC):
    """The training rows, or a sample of them.

    Attributes:
        unlike_below: A row with a lower similarity counts as unlike the training data.
        train_keys: The `row_keys` of the training rows. `val_keys` are those of the validation rows.
    """

    unlike_below: ClassVar[float]

    train_keys: np.ndarray
    val_keys: np.ndarray

    def similarity(self, data: Dataset) -> np.ndarray:
        """[rows], from 0 to 1. A training row has 1."""
        similarity, new = np.ones(len(data.y)), np.flatnonzero(~np.isin(row_keys(data), self.train_keys))
        if len(new):
            similarity[new] = self.similarity_of(data, new)
        return similarity.round(4)

    @abstractmethod
    def similarity_of(self, data: Dataset, rows: np.ndarray) -> np.ndarray: ...

    def tensors(self) -> dict[str, Tensor]:
        return {PREFIX + field.name: torch.tensor(getattr(self, field.name)).contiguous() for field in fields(self)}


@dataclass(frozen=True, eq=False, kw_only=True)
class Molecules(Reference):
    """The similarity is the Tanimoto similarity to the nearest training molecule.

    Attributes:
        names: The UTF-8 bytes of a JSON list, which has each molecule's SMILES and id.
        starts: With `positions` and `counts`, the sparse matrix of their fingerprints.
    """

    unlike_below = 0.3

    names: np.ndarray
    y: np.ndarray
    starts: np.ndarray
    positions: np.ndarray
    counts: np.ndarray

    @cached_property
    def smiles_and_ids(self) -> np.ndarray:
        """object [molecules, 2]."""
        return np.array(json.loads(self.names.tobytes()), object)

    @cached_property
    def fingerprints(self) -> sparse.csr_array:
        return sparse.csr_array((self.counts.astype(np.float32), self.positions, self.starts), (len(self.y), SIZE))

    def similarity_of(self, data: Dataset, rows: np.ndarray) -> np.ndarray:
        return self.nearest(data, rows, 1)[1][:, 0]

    def nearest(self, data: Dataset, rows: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """[rows, count] twice: the positions of the nearest molecules, the nearest first, and their similarities."""
        assert data.smiles is not None
        wanted = morgan_counts(data.smiles)[rows]
        found = [self._nearest(wanted[block], min(count, len(self.y))) for block in _blocks(len(rows))]
        return np.vstack([positions for positions, _ in found]), np.vstack([values for _, values in found])

    def _nearest(self, wanted: sparse.csr_array, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Of equally near molecules the earliest wins, whatever other rows are asked for."""
        positions, values, rows = [], [], np.arange(wanted.shape[0])
        for block in _blocks(len(self.y)):
            similarities = tanimoto(wanted, self.fingerprints[block])
            for _ in range(count):
                best = similarities.argmax(1)
                positions.append(block.start + best)
                values.append(similarities[rows, best])
                similarities[rows, best] = -1
        order = np.argsort(-np.array(values), axis=0, kind="stable")[:count]
        return np.array(positions)[order, rows].T, np.array(values, float)[order, rows].T


@dataclass(frozen=True, eq=False, kw_only=True)
class Points(Reference):
    """The similarity is the share of training rows that lie at least as far from the other training rows.

    A row's distance is the Euclidean one to the nearest of `points`. A graph stands at the mean of its nodes.

    Attributes:
        mean: Each feature's mean in training, and `scale` what it is divided by.
        spacings: Each point's distance to the nearest other one, in rising order.
    """

    unlike_below = 0.01

    mean: np.ndarray
    scale: np.ndarray
    points: np.ndarray
    spacings: np.ndarray

    def similarity_of(self, data: Dataset, rows: np.ndarray) -> np.ndarray:
        vectors = _vectors(data, self.scale)[rows]
        distances = np.concatenate([_distances(vectors[block], self.points).min(1) for block in _blocks(len(rows))])
        tolerance = 1e-4 * (1 + distances)  # Categories make many distances equal, but for rounding.
        return 1 - np.searchsorted(self.spacings, distances - tolerance) / len(self.spacings)


def remember(data: Dataset, split: Split) -> Reference:
    """The reference of a model that was trained on this split. It reads no label but those of training."""
    keys = row_keys(data)
    seen = {"train_keys": keys[_sample(split.train, MOST_KEYS)], "val_keys": keys[_sample(split.val, MOST_KEYS)]}
    if data.smiles is not None:
        rows = _sample(split.train, min(MOST_MOLECULES, MOST_LABELS // data.y.shape[1]))
        fingerprints, ids = morgan_counts(data.smiles)[rows], compound_ids(data)
        return Molecules(
            **seen,
            names=np.frombuffer(json.dumps([(data.smiles[row], ids[row]) for row in rows]).encode(), np.uint8),
            y=data.y[rows],
            starts=fingerprints.indptr,
            positions=fingerprints.indices,
            counts=fingerprints.data.astype(np.uint8),
        )
    rows = _sample(split.train, MOST_POINTS)
    x, scale = data.x[data.task.level.nodes_of(data, rows)], np.ones(data.x.shape[1], np.float32)
    if isinstance(data.encoding, ArraySchema) and isinstance(x, np.ndarray):  # The table reader has scaled its columns.
        spread, is_flag = x.std(0), np.isin(x, (0, 1)).all(0)
        scale = np.where(is_flag | (spread == 0), scale, spread)
    points = _vectors(data, scale)[rows]
    spacings = np.sort((_distances(points, points) + np.diag(np.full(len(rows), np.inf))).min(1))
    return Points(**seen, mean=np.asarray(x.mean(0), np.float32), scale=scale, points=points, spacings=spacings)


def saved_reference(tensors: Mapping[str, Tensor]) -> Reference | None:
    """None for a model that was saved without one."""
    arrays = {name.removeprefix(PREFIX): tensor.numpy() for name, tensor in tensors.items() if name.startswith(PREFIX)}
    if not arrays:
        return None
    return Molecules(**arrays) if "names" in arrays else Points(**arrays)


def _sample(rows: np.ndarray, most: int) -> np.ndarray:
    return rows if len(rows) <= most else np.sort(np.random.default_rng(0).choice(rows, most, replace=False))


def _blocks(rows: int) -> list[slice]:
    return [slice(start, start + _BLOCK_ROWS) for start in range(0, rows, _BLOCK_ROWS)]


def _vectors(data: Dataset, scale: np.ndarray) -> np.ndarray:
    """float32 [rows, at most MOST_WIDTH]. Further features are added in with random signs, which keeps distances."""
    features = np.arange(len(scale))
    hashes = scrambled(features)
    columns = np.where(features < MOST_WIDTH, features, (hashes >> 1).astype(np.int64) % MOST_WIDTH)
    projection = sparse.csr_array((np.where(hashes % 2, 1, -1) / scale, (features, columns)), dtype=np.float32)
    return data.task.level.mean_by_row(data, to_dense(data.x @ projection)).astype(np.float32)


def _distances(vectors: np.ndarray, points: np.ndarray) -> np.ndarray:
    centre = points.mean(0, dtype=np.float64)
    return torch.cdist(torch.from_numpy(vectors - centre), torch.from_numpy(points - centre)).numpy()
