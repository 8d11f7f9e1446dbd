"""From a data set to the tensors that a stack takes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from unsmooth.batches import Inputs
from unsmooth.csr import Sparse
from unsmooth.data.dataset import Dataset, with_atom_descriptors, with_chirality, with_descriptors
from unsmooth.data.schema import feature_spans
from unsmooth.features.blocks import to_dense
from unsmooth.features.chirality import CHIRALITY_NAMES
from unsmooth.features.descriptors import ATOM_NAMES, NAMES
from unsmooth.fields import setting
from unsmooth.remedies import Remedy
from unsmooth.training.scaler import Scaler
from unsmooth.training.wiring import Wiring

_MERGED = Wiring()


@dataclass(frozen=True, kw_only=True)
class Preparation:
    scaling: Literal["none", "rows", "unit", "standard"] = setting(
        "none",
        "How the features are scaled: each row to sum 1 (rows), each row to length 1 (unit), or each column that is "
        "not 0/1 to variance 1 (standard).",
    )
    descriptors: bool = setting(False, "For molecules: add RDKit's descriptors of the whole molecule to each atom.")
    atom_descriptors: bool = setting(
        False,
        "For molecules: add each atom's share of logP, refractivity and polar surface, its charge, E-state and rings.",
    )
    chirality: bool = setting(False, "For molecules: add each stereocentre's label, R or S, to tell enantiomers apart.")

    @property
    def added_features(self) -> int:
        groups = (self.descriptors, NAMES), (self.atom_descriptors, ATOM_NAMES), (self.chirality, CHIRALITY_NAMES)
        return sum(len(names) for is_added, names in groups if is_added)

    def with_added_features(self, data: Dataset) -> Dataset:
        data = with_descriptors(data) if self.descriptors else data
        data = with_atom_descriptors(data) if self.atom_descriptors else data
        return with_chirality(data) if self.chirality else data

    def fit_scaler(self, data: Dataset, train: np.ndarray) -> Scaler:
        if self.scaling != "standard":
            return Scaler.without_statistics(self.scaling, data.x.shape[1])
        nodes = data.task.level.nodes_seen(data, train)
        scaler = Scaler.standard(data.x[nodes], None if data.unknown is None else data.unknown[nodes])
        for span in feature_spans(data.encoding, data.x.shape[1] - self.added_features):
            if span.kind == "text":  # Variance 1 would make the rarest terms the largest features.
                scaler.centre[span.features], scaler.scale[span.features] = 0, 1
        return scaler


def prepare(
    data: Dataset,
    scaler: Scaler,
    device: torch.device,
    fillers: Sequence[Remedy] = (),
    wiring: Wiring = _MERGED,
    edge_types: Sequence[str] = (),
) -> Inputs:
    """Merge the edges into a graph, scale the features, and let the `fillers` fill in missing cells."""
    graph = wiring.graph(data, edge_types, device)
    graph.links = data.links
    scaled = scaler(data.x, data.unknown)
    x: Tensor | Sparse
    if isinstance(scaled, sparse.csr_array):
        x = Sparse.from_scipy(scaled, device)
    else:
        x = torch.as_tensor(np.require(scaled, np.float32, ["C", "W"]), device=device)
    if data.unknown is not None:
        for remedy in fillers:
            x = remedy.features(x.to_dense(), torch.tensor(to_dense(data.unknown), device=device), graph)
    return Inputs(x, graph)
