"""From a data set to the tensors that a stack takes."""

import textwrap
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from unsmooth.data.dataset import Dataset, Features
from unsmooth.data.descriptors import with_atom_descriptors, with_descriptors
from unsmooth.errors import InputError
from unsmooth.graph import Graph, Pattern, Sparse, offsets, ranges, take
from unsmooth.nn.backbones.ppr import PPR
from unsmooth.training.settings import Settings


class Inputs(NamedTuple):
    x: Tensor | Sparse
    graph: Graph

    def features_of(self, nodes: np.ndarray) -> Tensor | Sparse:
        if isinstance(self.x, Tensor):
            return take(self.x, nodes)
        pattern = self.x.pattern
        entries = ranges(pattern.indptr[nodes], pattern.indptr[nodes + 1])
        rows = Pattern(offsets(pattern.counts[nodes]), pattern.indices[entries], pattern.shape[1])
        return Sparse(rows, take(self.x.values, entries))


@dataclass(frozen=True, eq=False)
class Scaler:
    """The `scaling` setting, with its statistics. Sparse features are not centred, and missing cells stay 0."""

    kind: str
    centre: np.ndarray
    scale: np.ndarray

    @classmethod
    def fit(cls, kind: str, data: Dataset, train: np.ndarray) -> Self:
        """From every node of a node task, which sees them all anyway, and from the training graphs of a graph task."""
        width = data.x.shape[1]
        if kind != "standard":
            return cls(kind, np.zeros(width, np.float32), np.ones(width, np.float32))
        nodes = slice(None) if data.ptr is None else ranges(data.ptr[train], data.ptr[train + 1])
        x = data.x[nodes]
        count = np.maximum(x.shape[0] if data.unknown is None else (~data.unknown[nodes]).sum(0), 1)
        if isinstance(x, sparse.csr_array):
            centre, squares = np.zeros(width), x.astype(np.float64).power(2).sum(0)
            varied = np.bincount(x.indices, (x.data != 0) & (x.data != 1), width) > 0
        else:
            centre, varied = x.sum(0, dtype=np.float64) / count, ((x != 0) & (x != 1)).any(0)
            squares = np.square(
                x - centre, where=True if data.unknown is None else ~data.unknown[nodes], out=np.zeros(x.shape)
            ).sum(0)
        scale = np.where(varied & (squares > 0), np.sqrt(squares / count), 1)
        return cls(kind, (centre * varied).astype(np.float32), scale.astype(np.float32))

    def __call__(self, x: Features, unknown: np.ndarray | None) -> Features:
        if self.kind == "none":
            return x
        if self.kind == "standard":
            if isinstance(x, sparse.csr_array):
                return sparse.csr_array(x * (1 / self.scale))
            return (x - self.centre) / self.scale * (True if unknown is None else ~unknown)
        norms = abs(x).sum(1) if self.kind == "rows" else np.sqrt((x * x).sum(1))
        scaled = x * (1 / np.where(norms > 0, norms, 1))[:, None]
        return sparse.csr_array(scaled) if isinstance(x, sparse.csr_array) else scaled


def featured(data: Dataset, settings: Settings) -> Dataset:
    """With the features that the settings add. The scaler comes after this."""
    data = with_descriptors(data) if settings.descriptors else data
    return with_atom_descriptors(data) if settings.atom_descriptors else data


def prepare(data: Dataset, settings: Settings, scaler: Scaler, device: torch.device) -> Inputs:
    graph = Graph.from_edges(data.edge_index, data.num_nodes, data.edge_weight, data.edge_attr, data.ptr, device)
    scaled = scaler(data.x, data.unknown)
    x: Tensor | Sparse
    if isinstance(scaled, sparse.csr_array):
        x = Sparse.from_scipy(scaled, device)
    else:
        x = torch.as_tensor(np.require(scaled, np.float32, ["C", "W"]), device=device)
    if data.unknown is not None:
        for remedy in settings.at("features"):
            unknown = torch.tensor(data.unknown, device=device)
            x = remedy.features(x.to_dense() if isinstance(x, Sparse) else x, unknown, graph)
    if isinstance(settings.backbone, PPR):
        x = settings.backbone.propagated(x.to_dense() if isinstance(x, Sparse) else x, graph, settings.depth)
    return Inputs(x, graph)


def parse_device(name: str | torch.device) -> torch.device:
    try:
        device = torch.device(name)
        torch.empty(1, device=device).cpu()
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:
        cause = textwrap.shorten(str(error), 120)
        raise InputError(f"The device {str(name)!r} cannot be used ({cause}). Use --device cpu.") from error
    return device
