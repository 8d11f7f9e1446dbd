"""Small random graphs and data sets, and the dense matrices that the oracles are written in."""

from dataclasses import replace

import numpy as np
import pandas as pd
import torch

from unsmooth.data.dataset import Dataset, Split
from unsmooth.data.edges import Edges
from unsmooth.data.schema import ArraySchema
from unsmooth.graph import Graph
from unsmooth.tasks.task import Task


def random_edges(nodes, chance, seed=0):
    """Undirected, in both directions, without loops."""
    upper = np.triu(np.random.default_rng(seed).random((nodes, nodes)) < chance, 1)
    return np.stack(np.nonzero(upper | upper.T))


def dense(edges, nodes):
    matrix = torch.zeros(nodes, nodes, dtype=torch.float64)
    matrix[edges[1], edges[0]] = 1
    return matrix


def normalised(adjacency):
    looped = adjacency + torch.eye(len(adjacency))
    scale = looped.sum(1) ** -0.5
    return scale[:, None] * looped * scale


def with_edges(data, index, **values):
    return replace(data, edges=Edges(index=index, num_nodes=data.num_nodes, **values))


def graph_of(data, device="cpu"):
    edges = data.edges.undirected
    return Graph.from_edges(edges.index, data.num_nodes, edges.weight, edges.attr, data.ptr, device)


def node_data(kind="classification", nodes=60, seed=0):
    """Three blocks, whose features and edges both tell them apart. The last node is isolated."""
    random = np.random.default_rng(seed)
    block = np.arange(nodes) % 3
    upper = np.triu(random.random((nodes, nodes)) < np.where(block[:, None] == block, 9, 0.3) / nodes, 1)
    upper[:, -1] = False
    x = (np.eye(3, 6)[block] + 0.4 * random.normal(size=(nodes, 6))).astype(np.float32)
    return _labelled("node", kind, np.eye(3)[block], x=x, edge_index=np.stack(np.nonzero(upper | upper.T)))


def graph_data(kind="regression", graphs=30, seed=0):
    """Graphs of one to eight nodes with edge features. The first is a single node, and the second has no edge."""
    random = np.random.default_rng(seed)
    sizes, block = np.r_[1, 3, random.integers(2, 9, graphs - 2)], np.arange(graphs) % 3
    ptr = np.r_[0, sizes.cumsum()]
    edges = np.hstack([random_edges(n, 0.5 * (g != 1), seed + g) + ptr[g] for g, n in enumerate(sizes)])
    x = (np.eye(3, 6)[block].repeat(sizes, 0) + 0.2 * random.normal(size=(ptr[-1], 6))).astype(np.float32)
    attr = np.cos(edges.sum(0)[:, None] * [1, 2]).astype(np.float32)
    return _labelled("graph", kind, np.eye(3)[block], x=x, edge_index=edges, edge_attr=attr, ptr=ptr)


def _labelled(level, kind, one_hot, edge_index, edge_attr=None, **arrays):
    y, targets, metric = {
        "classification": (one_hot.argmax(1)[:, None].astype(float), ("class",), "accuracy"),
        "regression": (one_hot @ [[1000, 1], [1100, 3], [1300, 2]], ("large", "small"), "rmse"),
        "multilabel": (one_hot[:, :2].copy(), ("p", "q"), "roc_auc"),
    }[kind]
    if kind == "multilabel":
        y[::7, 0] = np.nan
    task = Task.of(
        level=level, kind=kind, targets=targets, classes=("a", "b", "c") * (len(targets) == 1), metric=metric
    )
    split = Split(*np.split(np.arange(len(y)), [len(y) // 2, len(y) * 3 // 4]))
    encoding = ArraySchema(features=6, edge_features=2 * (level == "graph"))
    edges = Edges(index=edge_index, num_nodes=len(arrays["x"]), attr=edge_attr)
    return Dataset(name="sample", edges=edges, task=task, y=y, public_splits=(split,), encoding=encoding, **arrays)


def edge_list(nodes=90, seed=0):
    """A table of undirected links between named nodes. Nodes whose numbers are close on a ring are likely to link."""
    gap = abs(np.arange(nodes)[:, None] - np.arange(nodes))
    chance = np.where(np.minimum(gap, nodes - gap) <= 5, 0.75, 0.002)
    source, target = np.nonzero(np.triu(np.random.default_rng(seed).random((nodes, nodes)) < chance, 1))
    return pd.DataFrame({"source": [f"n{i}" for i in source], "target": [f"n{i}" for i in target]})


def purchases(users=60, items=40, seed=0):
    """Users and items that are both numbered from 0. A user mostly buys items of the same remainder by 4."""
    is_liked = np.arange(users)[:, None] % 4 == np.arange(items) % 4
    user, item = np.nonzero(np.random.default_rng(seed).random((users, items)) < np.where(is_liked, 0.7, 0.01))
    return pd.DataFrame({"user_id": user, "item_id": item})
