"""To and from PyTorch Geometric's `Data`. PyTorch is imported only when one of these is called."""

import sys
import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from unsmooth.data.arrays import Arrays, about, assemble, edge_ends
from unsmooth.data.dataset import Dataset
from unsmooth.data.given_splits import PART_OF_KEY, PARTS, as_mask, named_masks, part_named
from unsmooth.data.link_tasks import hold_out
from unsmooth.data.missing import blank
from unsmooth.data.splits import make_split
from unsmooth.errors import InputError, warn


def is_pyg(source: object) -> bool:
    """Whether this is a PyG graph, data set, list of graphs, or PyTorch `Subset` of one."""
    if (pyg := sys.modules.get("torch_geometric.data")) is None:
        return False
    source = _whole(source)[0]
    first = source[0] if isinstance(source, list | tuple) and source else source
    return isinstance(first, pyg.Data | pyg.HeteroData | pyg.Dataset)


def from_pyg(source: Any, task: str | None = None) -> Dataset:
    """One `Data` is a node task. Several, in a list, `Dataset` or `Batch`, are a graph task if each has one label."""
    return assemble(*read(source), task)


def to_pyg(data: Dataset, seed: int = 0) -> Any:
    """A `Data` with dense `x` and with the masks and missing features of this seed.

    For classification `y` is int64 [rows], with -1 for unknown. Otherwise it is float32 [rows, targets], with NaN.
    A graph task has `batch` and `ptr`, and its masks are over graphs. Data without labels has no masks.
    A link task has only its training edges. Its `y` and masks are over the pairs in `edge_label_index`.
    """
    import torch
    from torch_geometric.data import Data

    data, masks = hold_out(data, seed), {}
    if len(data.labelled):
        split = make_split(data, seed)
        data = blank(data, split, seed)
        masks = {f"{part}_mask": np.isin(np.arange(len(data.y)), getattr(split, part)) for part in PARTS}
    classes, edges = data.task.target.kind == "classification", data.edges.undirected
    arrays = {
        "x": data.x.toarray() if isinstance(data.x, sparse.csr_array) else data.x,
        "edge_index": edges.index,
        "edge_weight": edges.weight,
        "edge_attr": edges.attr,
        "y": np.nan_to_num(data.y[:, 0], nan=-1).astype(np.int64) if classes else data.y.astype(np.float32),
        "batch": None if data.ptr is None else data.graph_of_node,
        "ptr": data.ptr,
        "edge_label_index": None if data.links is None else data.links.pairs,
    }
    return Data(**{key: torch.tensor(array) for key, array in (arrays | masks).items() if array is not None})


def read(source: Any, held_out: Mapping[str, Any] | None = None) -> tuple[str, Arrays]:
    """The name and the unchecked content of anything that `is_pyg`.

    `held_out` may have further graphs under val and test, and the graphs of `source` then train.
    """
    from torch_geometric.data import Dataset as GraphSet

    whole, chosen = _whole(source)
    name = str(getattr(whole, "name", type(whole).__name__)) if isinstance(whole, GraphSet) else "PyG data"
    parts = {part: _graphs(given) for part, given in {"train": source, **(held_out or {})}.items()}
    if empty := [part for part, graphs in parts.items() if not graphs]:
        raise InputError(f"Cannot use {name if empty[0] == 'train' else f'{empty[0]}='}: it holds no graphs.")
    if held_out:
        if any(graph.ptr is not None for graphs in parts.values() for graph in graphs):
            raise InputError("With val= or test=, give lists or data sets of graphs. Batch.to_data_list makes one.")
        parts = {part: [replace(graph, masks={}) for graph in graphs] for part, graphs in parts.items()}
    graphs = [graph for part in parts.values() for graph in part]
    arrays = graphs[0] if len(graphs) == 1 else _side_by_side(graphs)
    if held_out:
        rows = 1 if arrays.ptr is not None else [graph.num_nodes or 0 for graph in graphs]
        part_of_row = np.repeat([part for part, members in parts.items() for _ in members], rows)
        arrays = replace(arrays, masks={part: part_of_row == part for part in parts})
    elif hasattr(whole, "get_idx_split"):
        arrays = replace(arrays, masks=_index_split(name, whole, chosen))
    return name, replace(arrays, expect_undirected=True)


def _whole(source: Any) -> tuple[Any, np.ndarray | None]:
    """The data set behind a PyTorch `Subset` and the positions that it chose, or else `source` itself and None."""
    from torch.utils.data import Subset

    if not isinstance(source, Subset):
        return source, None
    whole, chosen = _whole(source.dataset)
    own = _numpy(source.indices).astype(np.int64)
    return whole, own if chosen is None else chosen[own]


def _graphs(source: Any) -> list[Arrays]:
    from torch_geometric.data import Batch, Data, HeteroData

    whole, chosen = _whole(source)
    if chosen is not None:
        return [_arrays(whole[position]) for position in chosen.tolist()]
    is_one = isinstance(source, Data | HeteroData | Batch)
    return [_arrays(graph) for graph in ([source] if is_one else source)]


def _index_split(name: str, dataset: Any, chosen: np.ndarray | None) -> dict[str, np.ndarray]:
    """OGB's `get_idx_split` numbers the graphs as they were before any slicing or shuffling."""
    masks = {}
    for key, members in dataset.get_idx_split().items():
        if part := part_named(key):
            masks[part] = _numpy(members)
        else:
            warn(f"The split of {name} has a part {key!r}, which will not be used.")
    if dataset.len() == 1:  # The indices are those of nodes.
        return masks
    positions = np.array(dataset.indices())[slice(None) if chosen is None else chosen]
    masks = {part: np.isin(positions, members) for part, members in masks.items()}
    if "train" in masks and not masks["train"].any():
        warn(f"These graphs of {name} are all outside its training part, so its split cannot be used.")
        return {}
    return masks


def _numpy(value: Any) -> Any:
    import torch

    if sparse.issparse(value):
        return sparse.csr_array(value)
    if not isinstance(value, torch.Tensor):
        return None if value is None else np.asarray(value)
    value = value.detach().cpu()
    value = value.float() if value.is_floating_point() and value.element_size() < 4 else value
    if value.layout == torch.strided or value.ndim != 2:
        return value.to_dense().as_subclass(torch.Tensor).numpy()
    entries = value.to_sparse_coo().coalesce()
    return sparse.csr_array((entries.values().numpy(), tuple(entries.indices().numpy())), shape=tuple(value.shape))


def _arrays(graph: Any) -> Arrays:
    from torch_geometric.data import Data

    if not isinstance(graph, Data):
        raise InputError(f"Cannot use a {type(graph).__name__}: give a PyG Data, as HeteroData.to_homogeneous makes.")
    keys = ("x", "y", "edge_index", "edge_weight", "edge_attr", "edge_type", "batch", *PART_OF_KEY)
    held = {key: _numpy(graph[key]) for key in keys if key in graph}
    held |= {key: array.toarray() for key, array in held.items() if key != "x" and sparse.issparse(array)}
    if "edge_index" not in held and ("adj_t" in graph or "adj" in graph):
        raise InputError("This PyG Data holds its edges as a matrix. Give edge_index: leave out ToSparseTensor.")
    if "y" in held:
        held["y"] = np.atleast_1d(held["y"])
    y, batch = held.get("y"), held.get("batch")
    with warnings.catch_warnings(action="ignore"):  # PyG warns when it has to count the nodes from the edges.
        nodes = int(graph.num_nodes or 0)
    if "x" not in held and "num_nodes" not in graph and y is not None:
        nodes = max(nodes, len(y))  # The last nodes may have no edges.
    ptr = None if batch is None else _ptr(batch, nodes)
    if ptr is not None and y is not None and len(ptr) - 1 != len(y) == nodes:
        ptr = None
    return Arrays(
        x=held.get("x"),
        y=y,
        num_nodes=nodes,
        edge_index=held.get("edge_index", np.empty((2, 0), np.int64)),
        edge_weight=held.get("edge_weight"),
        edge_attr=held.get("edge_attr"),
        edge_type=held.get("edge_type"),
        ptr=ptr,
        masks=named_masks(held),
        other=lambda name: np.atleast_1d(_numpy(graph[name])) if name in graph else None,
    )


def _ptr(batch: np.ndarray, nodes: int) -> np.ndarray:
    if batch.shape != (nodes,) or batch.dtype.kind not in "iu" or not np.isin(np.diff(batch, prepend=0), (0, 1)).all():
        raise InputError("The batch vector must give each node its graph, counting up from 0 without gaps.")
    return np.concatenate([[0], np.bincount(batch).cumsum()])


def _side_by_side(graphs: list[Arrays]) -> Arrays:
    """With a label for each node, the graphs become the components of one. Otherwise each is a row."""
    sizes = [graph.num_nodes or 0 for graph in graphs]
    ptr, edges = np.cumsum([0, *sizes]), []
    for number, graph in enumerate(graphs):
        with about(f"graph {number}"):
            edges.append(edge_ends(graph.edge_index, sizes[number]) + ptr[number])
    of_nodes = max(sizes) > 1 and all(graph.y is not None and len(graph.y) == graph.num_nodes for graph in graphs)
    labels, counts = [graph.y for graph in graphs], [ends.shape[1] for ends in edges]
    label_rows = sizes if of_nodes else [1] * len(graphs)
    if not of_nodes and (width := next((y.size for y in labels if y is not None), 0)):
        labels = [np.full((1, width), np.nan) if y is None else y.reshape(1, -1) for y in labels]
    masks = {}
    for part in PARTS:
        given = zip((graph.masks.get(part) for graph in graphs), label_rows, strict=True)
        own = [None if mask is None else as_mask(f"{part}_mask", np.atleast_1d(mask), rows) for mask, rows in given]
        masks[part] = _stack(f"{part}_mask", own, label_rows)
    return Arrays(
        x=_stack("x", [graph.x for graph in graphs], sizes),
        y=_stack("y", labels, label_rows),
        num_nodes=int(ptr[-1]),
        edge_index=np.hstack(edges),
        edge_weight=_stack("edge_weight", [graph.edge_weight for graph in graphs], counts),
        edge_attr=_stack("edge_attr", [graph.edge_attr for graph in graphs], counts),
        edge_type=_stack("edge_type", [graph.edge_type for graph in graphs], counts),
        ptr=None if of_nodes else ptr,
        masks={part: mask for part, mask in masks.items() if mask is not None},
        other=lambda name: _stack(name, [graph.other(name) for graph in graphs], label_rows),
    )


def _stack(what: str, blocks: list[Any], rows: list[int]) -> Any:
    """A block that should have no rows, such as the bond features of one atom, may have any shape or be absent."""
    due = [(number, block) for number, block in enumerate(blocks) if rows[number]]
    if (example := next((block for _, block in due if block is not None), None)) is None:
        return None
    for number, block in due:
        if block is None or block.shape != (rows[number], *example.shape[1:]):
            found = "none" if block is None else f"the shape {list(block.shape)}"
            raise InputError(
                f"Cannot use graph {number}: {what} should have the shape {[rows[number], *example.shape[1:]]}, "
                f"like that of the other graphs, and has {found}."
            )
    if any(sparse.issparse(block) for _, block in due):
        return sparse.vstack([sparse.csr_array(block) for _, block in due], format="csr")
    return np.concatenate([block for _, block in due])
