from dataclasses import dataclass

import numpy as np
from scipy import sparse
from torch import Tensor

from unsmooth.fields import setting
from unsmooth.graph import Graph
from unsmooth.nn.architecture import Architecture
from unsmooth.nn.backbones.backbone import Backbone
from unsmooth.remedies.remedy import Remedy
from unsmooth.tasks.task import Task


@dataclass(frozen=True, kw_only=True)
class AdaEdge(Remedy):
    """Train, rewire the graph by the predictions, and train again while validation improves.

    Edges between confident predictions of different classes are cut, and confident predictions of one class are
    joined. The paper joins such pairs in node order, up to a limit. We join those that share a neighbour of low
    degree, which bounds their number and does not depend on the order. No label is read.
    """

    name = "adaedge"
    source = "Chen et al. 2020 (MADGap)"
    needs_head = False
    needs_edges = True

    confidence: float = setting(0.9, "The probability from which a prediction counts as confident.", most=1)
    degree: int = setting(8, "Join two nodes only through a shared neighbour of at most this degree. 0 adds no edge.")
    repeats: int = setting(3, "The largest number of times that the graph is rewired.", least=1)

    def objection(self, task: Task, backbone: Backbone, architecture: Architecture) -> str | None:
        if str(task) != "node-classification":
            return f"it rewires by the nodes' predicted classes, and this task is {task}"
        return super().objection(task, backbone, architecture)

    def rounds(self) -> int:
        return self.repeats

    def rewire(self, graph: Graph, probabilities: Tensor) -> Graph:
        top, classes = (part.cpu().numpy() for part in probabilities.max(1))
        classes = np.where(top >= self.confidence, classes, -1)
        pattern, weights = graph.adjacency.pattern, graph.adjacency.values.cpu().numpy()
        a, b = classes[pattern.rows], classes[pattern.indices]
        kept = (a == b) | (a < 0) | (b < 0)

        links = pattern.scipy(np.ones(len(weights), np.float32))
        bridges = links[pattern.counts <= self.degree]
        pairs = sparse.coo_array((bridges.T @ bridges > 0) > links)
        new = (classes[pairs.row] == classes[pairs.col]) & (classes[pairs.row] >= 0) & (pairs.row != pairs.col)

        edges = np.hstack([[pattern.indices[kept], pattern.rows[kept]], [pairs.col[new], pairs.row[new]]])
        weights = np.concatenate([weights[kept], np.full(new.sum(), weights.mean() if len(weights) else 1)])
        attr = (
            None if graph.edge_attr is None else np.pad(graph.edge_attr.cpu().numpy()[kept], ((0, new.sum()), (0, 0)))
        )
        return Graph.from_edges(edges, graph.num_nodes, weights, attr, device=graph.device)
