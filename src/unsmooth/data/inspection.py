"""What a data set holds, as JSON. It is what `unsmooth inspect` prints."""

from typing import Any

import msgspec
import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from unsmooth.data.dataset import Dataset
from unsmooth.data.link_tasks import hold_out
from unsmooth.data.splits import make_split, split_name
from unsmooth.errors import InputError


def summary(data: Dataset) -> dict[str, Any]:
    """`edges` counts undirected pairs without loops. The split is that of seed 0. A key that does not apply is None."""
    task, pairs = data.task, _pairs(data)
    sizes = np.bincount(connected_components(pairs, directed=False)[1])
    counts = {
        "name": data.name,
        "task": str(task),
        "graphs": len(data.offsets) - 1,
        "nodes": data.num_nodes,
        "edges": pairs.nnz,
        "features": data.x.shape[1],
        "edge_features": data.edges.num_features,
        "weighted": data.edges.weight is not None,
        "directed": data.edges.is_directed,
        "links": data.links and data.links.space.kind,
        "edge_types": len(data.edges.type_names),
        "labelled": len(data.labelled),
        "classes": len(task.target.classes) if task.target.kind == "classification" else None,
        "class_counts": _class_counts(data),
        "targets": [_target(data, name, values) for name, values in zip(task.target.names, data.y.T, strict=True)],
        "metric": task.metric,
        "log_target": task.target.log_scale,
        "missing_share": 0.0 if data.unknown is None else float(data.unknown.mean()),
        "split": _split(data),
        "components": len(sizes),
        "largest_component": int(sizes.max(initial=0)),
        "isolated": int((sizes == 1).sum()),
        **homophily(data, pairs),
    }
    return {"skipped": 0, "columns": []} | msgspec.json.decode(msgspec.json.encode(data.facts)) | counts


def _pairs(data: Dataset) -> sparse.csr_array:
    """The upper triangle of the undirected adjacency."""
    low, high = data.edges.index.min(axis=0), data.edges.index.max(axis=0)
    kept = low < high
    return sparse.csr_array((np.ones(kept.sum(), dtype=bool), (low[kept], high[kept])), shape=(data.num_nodes,) * 2)


def _class_counts(data: Dataset) -> dict[str, int] | None:
    if data.task.target.kind != "classification":
        return None
    counts = np.bincount(data.y[data.labelled, 0].astype(np.int64), minlength=len(data.task.target.classes))
    return dict(zip(data.task.target.classes, counts.tolist(), strict=True))


def _target(data: Dataset, name: str, values: np.ndarray) -> dict[str, Any]:
    known = values[~np.isnan(values)]
    facts: dict[str, Any] = {"name": name, "labelled": len(known)}
    if data.task.target.kind == "multilabel":
        facts["positive"] = int(known.sum())
    elif data.task.target.kind == "regression" and len(known):
        facts |= {"min": float(known.min()), "median": float(np.median(known)), "max": float(known.max())}
    return facts


def _split(data: Dataset) -> dict[str, Any]:
    """Data that cannot be split can still be inspected, and `problem` then says why."""
    name = split_name(data)
    try:
        split = make_split(data, 0)
        hold_out(data, 0)
    except InputError as error:
        return {"name": name, "train": None, "val": None, "test": None, "problem": str(error)}
    return {"name": name, "train": len(split.train), "val": len(split.val), "test": len(split.test)}


def homophily(data: Dataset, pairs: sparse.csr_array | None = None) -> dict[str, float | None]:
    """Return the share of edges between labelled nodes that stay within a class, and that share for random edges.

    For other kinds of target, return the correlation of the first target between the two ends of an edge.
    """
    result: dict[str, float | None] = dict.fromkeys(("homophily", "homophily_by_chance", "neighbour_correlation"))
    if not data.task.level.rows_are_nodes:
        return result
    first, second = (data.y[ends, 0] for ends in (_pairs(data) if pairs is None else pairs).nonzero())
    known = ~np.isnan(first + second)
    ends = np.concatenate([first[known], second[known]])
    if len(ends) and data.task.target.kind == "classification":
        shares = np.bincount(ends.astype(np.int64)) / len(ends)
        result |= {"homophily": float(np.mean((first == second)[known])), "homophily_by_chance": float(shares @ shares)}
    elif len(ends):
        ends = np.log(ends) if data.task.target.log_scale else ends
        if ends.var() > 0:
            centred = (ends - ends.mean()).reshape(2, -1)
            result["neighbour_correlation"] = float(np.mean(centred[0] * centred[1]) / ends.var())
    return result
