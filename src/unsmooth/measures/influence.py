"""A model's range: from how many hops away the features come that move its outputs (Bamberger et al. 2025).

With I(v, u) = Σ |∂y_v / ∂x_u| over all outputs and features, the influence of hop k on node v is the sum of I(v, u)
over the nodes u that are k hops from v. The range is the mean over v of the influence-weighted distance.
"""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from scipy.sparse.csgraph import dijkstra
from torch import Tensor

from unsmooth.csr import Sparse
from unsmooth.data.dataset import Dataset
from unsmooth.measures.adjacency import adjacency
from unsmooth.measures.matrix import as_numpy, sample

MOST_NODES = 32
MOST_GRAPHS = 256
MOST_OUTPUTS = 16
MOST_BACKWARD_PASSES = 128
MOST_DENSE_CELLS = 2**24


@dataclass(frozen=True)
class Influence:
    """For 0, 1, 2, ... hops, the mean share of a node's influence that comes from there. Empty if there is none."""

    shares: list[float] = field(default_factory=list)

    @property
    def range(self) -> float:
        return float(np.arange(len(self.shares)) @ self.shares) if self.shares else math.nan

    def attrs(self) -> dict[str, Any]:
        """What `probe` stores in the `attrs` of its table."""
        return {"range": self.range, "influence": self.shares}


def with_gradient(x: Tensor | Sparse) -> Tensor | Sparse:
    """Features to differentiate by. Sparse ones that are too large to make dense count only their stored values."""
    if isinstance(x, Sparse) and math.prod(x.shape) > MOST_DENSE_CELLS:
        return Sparse(x.pattern, x.values.detach().requires_grad_())
    return x.to_dense().detach().requires_grad_()


def influence_by_hop(outputs: Tensor, x: Tensor | Sparse, data: Dataset) -> Influence:
    """The influence on sampled nodes. It holds one gradient at a time, and never a Jacobian.

    Nodes that nothing influences are left out, and so is influence between nodes that no path joins.

    Args:
        outputs: [nodes, outputs], computed from `x` with gradients.
    """
    if not outputs.requires_grad:
        return Influence()
    outputs = outputs[:, sample(outputs.size(1), MOST_OUTPUTS)]
    neighbours, by_node = adjacency(data.edges.index, data.num_nodes), []
    for nodes in _sampled_groups(data, min(MOST_NODES, MOST_BACKWARD_PASSES // outputs.size(1))):
        influence = np.sum([_gradient_by_node(column.sum(), x) for column in outputs[nodes].T], axis=0)
        hops, _, nearest = dijkstra(neighbours, indices=nodes, unweighted=True, min_only=True, return_predecessors=True)
        for node in nodes:
            sources = np.flatnonzero((nearest == node) & (influence != 0))
            by_node.append(np.bincount(hops[sources].astype(int), influence[sources]))
    shares = [by_hop / by_hop.sum() for by_hop in by_node if 0 < by_hop.sum() < math.inf]
    if not shares:
        return Influence()
    length = max(map(len, shares))
    return Influence(np.mean([np.pad(share, (0, length - len(share))) for share in shares], axis=0).tolist())


def farthest_distance(data: Dataset) -> int:
    """The most hops between a sampled node and any node that a path joins it to."""
    neighbours, farthest = adjacency(data.edges.index, data.num_nodes), 0
    for nodes in _sampled_groups(data, MOST_NODES):
        hops = dijkstra(neighbours, indices=nodes, unweighted=True, min_only=True)
        farthest = max(farthest, int(hops[np.isfinite(hops)].max()))
    return farthest


def _sampled_groups(data: Dataset, most_nodes: int) -> list[np.ndarray]:
    """Nodes in different graphs of a set share one group, because one backward pass serves them all.

    In a single graph each node is a group, and the labelled nodes are sampled if there are any.
    """
    if data.ptr is not None:
        graphs = sample(len(data.ptr) - 1, MOST_GRAPHS)
        return [np.random.default_rng(0).integers(data.ptr[graphs], data.ptr[graphs + 1])]
    nodes = data.task.level.nodes_of(data, data.labelled) if len(data.labelled) else np.arange(data.num_nodes)
    return list(nodes[sample(len(nodes), most_nodes), None])


def _gradient_by_node(output: Tensor, x: Tensor | Sparse) -> np.ndarray:
    """For each node, the sum of |∂ output / ∂ feature| over its features."""
    values = x.values if isinstance(x, Sparse) else x
    (gradient,) = torch.autograd.grad(output, values, retain_graph=True, materialize_grads=True)
    if isinstance(x, Sparse):
        return np.bincount(x.pattern.rows, as_numpy(gradient.abs()), x.shape[0])
    return as_numpy(gradient.abs().reshape(len(gradient), -1).sum(1))
