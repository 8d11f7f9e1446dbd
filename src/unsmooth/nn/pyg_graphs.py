"""The PyG `Data` that a user's own model is given: the user's own objects if there are any, and else our reading."""

import copy
import hashlib
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Batch, Data
from torch_geometric.utils import scatter

from unsmooth.data.dataset import Dataset
from unsmooth.data.edges import Edges
from unsmooth.data.pyg_objects import is_pyg, to_pyg
from unsmooth.errors import InputError, InputWarning
from unsmooth.features.blocks import Features, to_dense
from unsmooth.nn.calling import LABELS, refuse_heterogeneous

_MATRICES = "adj_t", "adj"


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class PyGDataset(Dataset):
    """A data set that keeps the objects that it was read from.

    Attributes:
        graphs: One graph at node level, or one for each row. They are shallow copies without labels and masks.
        x_as_read: `x`, unless features have been blanked or hidden since.
        edges_as_read: `edges`, unless a diagnosis or an explanation has replaced those.
    """

    graphs: tuple[Data, ...]
    x_as_read: Features
    edges_as_read: Edges

    @cached_property
    def digest(self) -> str:
        digest = hashlib.sha256(super().digest.encode())
        for graph in self.graphs:
            for name, value in sorted(graph.items()):
                digest.update(name.encode() + _as_bytes(value))
        return digest.hexdigest()


def read_keeping_graphs(source: Any, read: Callable[[Any], Dataset], held_out: Sequence[Any] = ()) -> Dataset:
    """`read(source)`, which also keeps the source if that is made of PyG objects.

    Args:
        held_out: The options `val` and `test`, whose graphs `read` puts after those of the source.
    """
    if not is_pyg(source):
        return read(source)
    given = _listed(source)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "For the undirected graph of", InputWarning)  # The model gets its own edges.
        data = read(list(map(with_edge_index, given)) if any(map(_matrix_name, given)) else source)
    given += [graph for part in held_out if is_pyg(part) for graph in _listed(part)]
    if data.ptr is None and len(given) > 1:
        given = [Batch.from_data_list(given)]
    elif data.ptr is not None and len(given) == 1:
        given = given[0].to_data_list() if isinstance(given[0], Batch) else _separated(given[0], data.ptr)
    if len(given) > 1 and [graph.num_nodes for graph in given] != np.diff(data.offsets).tolist():
        raise InputError(f"The graphs of {data.name} change from one reading to the next. Give list(dataset).")
    values = {field.name: getattr(data, field.name) for field in fields(Dataset)}
    return PyGDataset(**values, graphs=tuple(map(_without_labels, given)), x_as_read=data.x, edges_as_read=data.edges)


def graphs_of(data: Dataset) -> list[Data]:
    """Copies that a model may change: one graph at node level, or one for each row. Unknown features are 0."""
    if not isinstance(data, PyGDataset):
        whole = _without_labels(to_pyg(replace(data, y=np.full_like(data.y, np.nan))))
        return [whole] if data.ptr is None else _separated(whole, data.ptr)
    graphs = [graph.clone() for graph in data.graphs]
    if data.unknown is not None or data.x is not data.x_as_read:
        x = to_dense(data.x)
        changed = (x != to_dense(data.x_as_read)) | (False if data.unknown is None else to_dense(data.unknown))
        for graph, (start, stop) in zip(graphs, pairwise(data.offsets), strict=True):
            if graph.x is None or graph.x.numel() != x[start:stop].size:
                raise InputError("Features can be blanked or hidden only where the PyG Data has them as x.")
            values, cells = (torch.tensor(array[start:stop]).view(graph.x.shape) for array in (x, changed))
            graph.x = torch.where(cells, values.to(graph.x.dtype), graph.x.to_dense().cpu())
    return graphs


def is_rewired(data: Dataset) -> bool:
    """Whether `graphs_of` gives other edges than the data set has."""
    return isinstance(data, PyGDataset) and data.edges is not data.edges_as_read


def with_edge_index(graph: Data) -> Data:
    """For our own reading, a graph that holds its edges as a matrix also lists them."""
    if (name := _matrix_name(graph)) is None or "edge_index" in graph:
        return graph
    graph = copy.copy(graph)
    graph.edge_index = _entries(graph, name)[0]
    return graph


def with_pairs(graph: Data, pairs: Tensor) -> Data:
    """The graph with edges only between these pairs of nodes, which are listed in both directions.

    Its own edges keep their direction and attributes, and its loops stay. A new edge has the mean weight, and zeros
    for its other attributes.
    """
    changed, nodes = copy.copy(graph), graph.num_nodes
    if "edge_index" in graph:
        kept, changed.edge_index = _edges_between(graph.edge_index, pairs, nodes)
        for name in set(graph.edge_attrs()) - {"edge_index", *_MATRICES}:
            if name == "edge_weight":
                changed[name] = _weights(graph.edge_index, graph[name], kept, changed.edge_index, nodes)
            elif isinstance(values := graph[name], Tensor) and len(values) == len(kept):
                added = values.new_zeros(changed.edge_index.size(1) - int(kept.sum()), *values.shape[1:])
                changed[name] = torch.cat([values[kept], added])
    if name := _matrix_name(graph):
        index, weight = _entries(graph, name)
        kept, edges = _edges_between(index, pairs, nodes)
        weight = _weights(index, weight, kept, edges, nodes)
        matrix = torch.sparse_coo_tensor(
            edges.flip(0) if name == "adj_t" else edges, weight, (nodes, nodes), check_invariants=True
        ).coalesce()
        layout = graph[name].layout
        changed[name] = matrix.to_dense() if layout == torch.strided else matrix.to_sparse(layout=layout)
    return changed


def _listed(source: Any) -> list[Data]:
    refuse_heterogeneous(source)
    graphs = [source] if isinstance(source, Data) else list(source)
    refuse_heterogeneous(*graphs)
    return graphs


def _edges_between(index: Tensor, pairs: Tensor, nodes: int) -> tuple[Tensor, Tensor]:
    """Which edges are kept, and those edges followed by the new ones."""
    own, reverse, wanted = (ends[0].long() * nodes + ends[1] for ends in (index, index.flip(0), pairs))
    kept = torch.isin(own, wanted) | (own == reverse)
    added = pairs[:, ~torch.isin(wanted, torch.cat([own, reverse]))]
    return kept, torch.cat([index[:, kept], added.to(index.dtype)], 1)


def _weights(index: Tensor, weight: Tensor, kept: Tensor, edges: Tensor, nodes: int) -> Tensor:
    """Unequal weights with a loop on every node are those of a normalised graph, and keep their sum at each node."""
    added = weight.float().mean().to(weight.dtype).expand(edges.size(1) - int(kept.sum()), *weight.shape[1:])
    new = torch.cat([weight[kept], added])
    if len(index[0, index[0] == index[1]].unique()) < nodes or (weight == 1).all():
        return new
    before, after = scatter(weight, index[1], dim_size=nodes), scatter(new, edges[1], dim_size=nodes)
    return new * (before / after).nan_to_num(1)[edges[1]]


def _matrix_name(graph: Data) -> str | None:
    return next((name for name in _MATRICES if name in graph), None)


def _entries(graph: Data, name: str) -> tuple[Tensor, Tensor]:
    """The edges of a matrix, from source to target, and their weights."""
    if not isinstance(matrix := graph[name], Tensor):
        raise InputError(
            f"{name} is a {type(matrix).__name__}. Give a PyTorch tensor, as ToSparseTensor(layout=torch.sparse_csr) "
            "makes."
        )
    entries = matrix.to_sparse_coo().coalesce()
    return entries.indices().flip(0) if name == "adj_t" else entries.indices(), entries.values()


def _without_labels(graph: Data) -> Data:
    graph = copy.copy(graph)
    for name in LABELS.intersection(graph.keys()):
        del graph[name]
    return graph


def _separated(whole: Data, ptr: np.ndarray) -> list[Data]:
    """The graphs of a `Data` that has a batch vector and is no `Batch`."""
    graphs = [Data(num_nodes=int(stop - start)) for start, stop in pairwise(ptr)]
    owner = whole.batch[whole.edge_index[0]]
    order, edge_counts = owner.argsort(stable=True), owner.bincount(minlength=len(graphs)).tolist()
    for name in set(whole.keys()) - {"batch", "ptr", "num_nodes", *LABELS}:
        value = whole[name]
        if name == "edge_index":
            parts = (value - torch.tensor(ptr)[owner])[:, order].split(edge_counts, 1)
        elif isinstance(value, Tensor) and whole.is_edge_attr(name):
            parts = value[order].split(edge_counts)
        elif isinstance(value, Tensor) and value.shape[:1] in ((ptr[-1],), (len(graphs),)):
            parts = value.split(np.diff(ptr).tolist() if len(value) == ptr[-1] else 1)
        else:
            raise InputError(f"The attribute {name!r} cannot be divided among the graphs. Give a list of graphs.")
        for graph, part in zip(graphs, parts, strict=True):
            graph[name] = part.clone()
    return graphs


def _as_bytes(value: Any) -> bytes:
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if not isinstance(value, Tensor):
        return repr(value).encode()
    if value.layout != torch.strided:
        entries = value.to_sparse_coo().coalesce()
        return _as_bytes(entries.indices()) + _as_bytes(entries.values())
    content = value.detach().cpu().as_subclass(Tensor).contiguous().reshape(-1).view(torch.uint8)
    return f"{value.dtype}{value.shape}".encode() + content.numpy().tobytes()
