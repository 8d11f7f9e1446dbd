"""Check the arrays that a file or a PyG object holds, and make a `Dataset` of them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import sparse

from unsmooth.data import labels
from unsmooth.data.dataset import Dataset, SourceFacts
from unsmooth.data.edges import Edges
from unsmooth.data.given_splits import from_masks
from unsmooth.data.link_tasks import link_task, with_links
from unsmooth.data.schema import ArraySchema, Vocabulary
from unsmooth.errors import InputError, warn
from unsmooth.features.blocks import Features
from unsmooth.features.structure import identity_features, role_features, structural_features
from unsmooth.tasks.inference import asks_for_links, parse_kind
from unsmooth.tasks.levels import GRAPH, NODE, Level
from unsmooth.tasks.task import Task

_SPARSE_SHARE = 0.15
_SPARSE_WIDTH = 128
_MOST_FEATURES = 10**7
_MOST_IMPLIED_NODES = 10**6


@dataclass(frozen=True, kw_only=True, eq=False)
class Arrays:
    """What a format holds, with PyG's names and conventions.

    Attributes:
        num_nodes: The number of nodes. It is needed only where neither `x` nor `y` shows it.
        unknown: As in `Dataset`.
        undirected: Whether each listed edge stands for both directions.
        expect_undirected: Warn if an edge is listed in one direction only. In most files that is the custom.
        masks: For any of train, val and test: bool [rows] or [rows, splits], or the indices of the rows.
        other: Returns another array of the source by its name, or None. A split by time or group reads one.
        kind: The kind of task, where the format says it.
        classes: The names of the labels 0, 1, 2, ...
        vocabulary: The values behind one-hot columns, which new input must share.
    """

    edge_index: np.ndarray
    x: Features | None = None
    y: np.ndarray | None = None
    num_nodes: int | None = None
    unknown: np.ndarray | None = None
    edge_weight: np.ndarray | None = None
    edge_attr: np.ndarray | None = None
    edge_type: np.ndarray | None = None
    ptr: np.ndarray | None = None
    undirected: bool = False
    expect_undirected: bool = False
    masks: dict[str, np.ndarray] = field(default_factory=dict)
    other: Callable[[str], np.ndarray | None] = lambda name: None
    kind: str | None = None
    classes: tuple[str, ...] = ()
    vocabulary: Vocabulary = field(default_factory=dict)

    @property
    def level(self) -> Level:
        return NODE if self.ptr is None else GRAPH


def assemble(name: str, arrays: Arrays, kind: str | None = None, directed: str | None = None) -> Dataset:
    """Make a data set to train on. `kind` is the `--task` option, and `directed` is an option too."""
    if kind is None and arrays.y is None and arrays.ptr is None and arrays.edge_index.size:
        warn(f"{name} has no labels (y), so the task is to predict its links.")
        kind = "link"
    if asks_for_links(kind):
        with about(name):
            if arrays.ptr is not None:
                raise InputError("it is a set of graphs, and --task link predicts the links of one graph.")
            edges = _edges(arrays, _count_nodes(arrays))
            task = link_task(edges.with_reverses() if arrays.undirected else edges, directed)
            return _graph(name, arrays, task)
    kind = arrays.kind if kind is None else parse_kind(kind, arrays.level)
    with about(name):
        if arrays.y is None:
            raise InputError("it has no labels (y), so there is nothing to learn.")
        rows = _count_nodes(arrays) if arrays.ptr is None else len(arrays.ptr) - 1
        task, y = labels.encode(
            _matrix("y", arrays.y, rows, f"{arrays.level.name}s"), arrays.level, kind, arrays.classes
        )
        splits = from_masks(arrays.masks, y)
        return replace(_graph(name, arrays, task), y=y, public_splits=splits)


def assemble_like(name: str, arrays: Arrays, task: Task, encoding: ArraySchema) -> Dataset:
    """Make a data set without labels, for a model that has this task and encoding to predict on."""
    if task.level.many_graphs and arrays.ptr is None:
        with about(name):
            arrays = replace(arrays, ptr=np.array([0, _count_nodes(replace(arrays, y=None))]))
    elif not task.level.many_graphs:
        arrays = replace(arrays, ptr=None, y=arrays.y if arrays.ptr is None else None)
    if encoding.structural:
        if arrays.x is not None:
            warn(f"The features of {name} are left out, since the model was trained on structural ones.")
        with about(name):
            arrays = replace(arrays, x=None, unknown=None, num_nodes=_count_nodes(arrays))
    elif arrays.x is None:
        raise InputError(f"{name} has no node features, and the model was trained on {encoding.features}.")
    with about(name):
        return _graph(name, arrays, task)


@contextmanager
def about(name: str) -> Iterator[None]:
    """Put the name of the data before the cause of a refusal."""
    try:
        yield
    except InputError as error:
        raise InputError(f"Cannot use {name}: {error}") from None


def _graph(name: str, arrays: Arrays, task: Task) -> Dataset:
    nodes, ptr = _count_nodes(arrays), arrays.ptr
    edges = _edges(arrays, nodes)
    if arrays.expect_undirected:
        _report_changes(name, edge_ends(arrays.edge_index, nodes), nodes, edges)
    if arrays.x is not None:
        x = _features(arrays.x, nodes)
    elif task.level.name == "link":
        x = identity_features(map(str, range(nodes)))
    else:
        warn(f"{name} has no node features, so structural ones are made from its edges.")
        x = (structural_features if ptr is None else role_features)(edges.undirected.index, nodes)
    data = Dataset(
        name=name,
        task=task,
        x=x,
        unknown=arrays.unknown,
        edges=edges.with_reverses() if arrays.undirected else edges,
        ptr=None if ptr is None else ptr.astype(np.int64),
        y=np.full((nodes if ptr is None else len(ptr) - 1, len(task.target.names)), np.nan),
        encoding=ArraySchema(
            features=x.shape[1],
            edge_features=edges.num_features,
            weighted=edges.weight is not None,
            structural=arrays.x is None,
            vocabulary=arrays.vocabulary,
            edge_types=edges.type_names,
        ),
        facts=SourceFacts(loops=edges.loops),
    )
    return with_links(data) if task.level.name == "link" else data


def _count_nodes(arrays: Arrays) -> int:
    if arrays.ptr is not None:
        if len(empty := np.flatnonzero(np.diff(arrays.ptr) < 1)):
            raise InputError(f"graph {empty[0]} has no nodes. Leave it out.")
        count = int(arrays.ptr[-1])
    elif arrays.num_nodes is not None:
        count = arrays.num_nodes
    elif shapes := [array.shape for array in (arrays.x, arrays.y) if array is not None and array.ndim]:
        count = shapes[0][0]
    else:
        ends = edge_ends(arrays.edge_index, max(arrays.edge_index.size, _MOST_IMPLIED_NODES))
        count = int(ends.max(initial=-1)) + 1
    if count < 1:
        raise InputError("it has no nodes.")
    return count


def _matrix(what: str, array: Features, rows: int, of: str) -> Any:
    shape = array.shape
    if len(shape) not in (1, 2) or shape[0] != rows or 0 in shape[1:]:
        raise InputError(f"{what} has the shape {list(shape)}, and needs one row for each of the {rows:,} {of}.")
    return array[:, None] if len(shape) == 1 else array


def _finite(what: str, array: np.ndarray) -> np.ndarray:
    """Return a float32 copy, and refuse values that are not finite in it."""
    if array.dtype.kind not in "biuf":
        raise InputError(f"{what} is of type {array.dtype}, and must hold numbers.")
    with np.errstate(all="ignore"):
        numbers = array.astype(np.float32, order="C")
    if not (finite := np.isfinite(numbers)).all():
        raise InputError(
            f"{what} holds {array[~finite][0]} ({np.count_nonzero(~finite):,} values are not finite in float32). "
            "Replace them, or give the data as tables, in which cells may be missing."
        )
    return numbers


def _features(given: Features, nodes: int) -> Features:
    x = _matrix("x", given, nodes, "nodes")
    if x.shape[1] > _MOST_FEATURES:
        raise InputError(f"x has {x.shape[1]:,} columns, and the limit is {_MOST_FEATURES:,}.")
    if sparse.issparse(x):
        x = sparse.csr_array((_finite("x", x.data), x.indices.copy(), x.indptr.copy()), shape=x.shape)
        x.sum_duplicates()
        x.eliminate_zeros()
        _finite("x", x.data)  # A sum of duplicates may overflow.
    else:
        x = _finite("x", x)
    filled = x.nnz if sparse.issparse(x) else np.count_nonzero(x)
    if x.shape[1] >= _SPARSE_WIDTH and filled <= _SPARSE_SHARE * nodes * x.shape[1]:
        return sparse.csr_array(x)
    return x.toarray() if sparse.issparse(x) else x


def edge_ends(edge_index: np.ndarray, nodes: int) -> np.ndarray:
    """int64 [2, edges], each end one of the nodes."""
    if not edge_index.size:
        return np.empty((2, 0), np.int64)
    if edge_index.ndim != 2 or len(edge_index) != 2 or edge_index.dtype.kind not in "iu":
        raise InputError(
            f"edge_index must be integers of shape [2, edges], and is {edge_index.dtype} {list(edge_index.shape)}."
        )
    if len(outside := edge_index[(edge_index < 0) | (edge_index >= nodes)]):
        raise InputError(f"an edge names node {outside[0]}, and the nodes are 0 to {nodes - 1:,}.")
    return edge_index.astype(np.int64)


def _edges(arrays: Arrays, nodes: int) -> Edges:
    source, target = index = edge_ends(arrays.edge_index, nodes)
    weight, attr = arrays.edge_weight, arrays.edge_attr
    if weight is not None:
        weight = _finite("edge_weight", _matrix("edge_weight", weight, len(source), "edges"))
        if weight.shape[1] > 1:
            raise InputError(f"edge_weight has {weight.shape[1]} columns. Give several as edge_attr.")
        if (weight < 0).any():
            raise InputError(f"edge {weight.argmin()} has the weight {weight.min():g}, and none may be negative.")
    if attr is not None:
        attr = _finite("edge_attr", _matrix("edge_attr", attr, len(source), "edges"))
    if arrays.ptr is not None:
        graph = np.repeat(np.arange(len(arrays.ptr) - 1), np.diff(arrays.ptr))
        if len(across := np.flatnonzero(graph[source] != graph[target])):
            raise InputError(f"edge {across[0]} (counting from 0) joins two different graphs.")
    edges = Edges(index=index, num_nodes=nodes, weight=None if weight is None else weight[:, 0], attr=attr)
    return edges if arrays.edge_type is None else _with_types(edges, arrays.edge_type)


def _with_types(edges: Edges, given: np.ndarray) -> Edges:
    types = _matrix("edge_type", given, len(edges), "edges")
    if types.dtype.kind in "bf" and np.isfinite(types).all() and not (types % 1).any():
        types = types.astype(np.int64)
    if types.shape[1] > 1 or types.dtype.kind not in "iuU":
        raise InputError(f"edge_type is {given.dtype} {list(given.shape)}, and must be a whole number for each edge.")
    distinct, numbers = np.unique(types[:, 0], return_inverse=True)
    return replace(edges, type=numbers.astype(np.int64), type_names=tuple(map(str, distinct)))


def _report_changes(name: str, given: np.ndarray, nodes: int, edges: Edges) -> None:
    keys = np.sort((given[0] * nodes + given[1])[given[0] != given[1]])
    repeated = int(np.count_nonzero(keys[1:] == keys[:-1]))
    counts = {
        "one-way edges were made two-way": len(edges.undirected) - (len(keys) - repeated),
        "repeated edges were merged": repeated,
        "self-loops were dropped": edges.loops,
    }
    if changes := [f"{count:,} {change}" for change, count in counts.items() if count]:
        warn(f"For the undirected graph of {name} that models use by default, {', '.join(changes)}.")
