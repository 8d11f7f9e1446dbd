from dataclasses import dataclass

import numpy as np
import torch
from scipy.sparse.csgraph import dijkstra
from torch import Tensor

from unsmooth.batches import Penalty
from unsmooth.csr import Pattern
from unsmooth.data.dataset import Dataset
from unsmooth.fields import setting
from unsmooth.graph import Graph
from unsmooth.kernels.aggregate import edge_dot
from unsmooth.remedies.remedy import Remedy
from unsmooth.remedies.tgcl import unit_rows

_DISTANCES = 2**24  # The most that are held at once.


@dataclass(frozen=True, kw_only=True)
class MADReg(Remedy):
    """Reward a gap between the cosine distances of remote and of nearby nodes.

    The loss is the task's − λ MADGap, where MADGap is the last state's mean cosine distance over remote pairs less
    that over nearby ones. The pairs are sampled once for a graph, and never join two graphs of a batch.
    """

    name = "madreg"
    source = "Chen et al. 2020 (MADGap)"

    strength: float = setting(0.5, "The weight λ of the MADGap term in the loss.")
    near: int = setting(3, "Nearby pairs are at most this many hops apart.", least=1)
    far: int = setting(8, "Remote pairs are at least this many hops apart, or not connected.", least=2)
    pairs: int = setting(8192, "The largest number of nearby pairs, and of remote pairs, that are sampled.", least=1)

    def notes(self, data: Dataset, graph: Graph) -> list[str]:
        if graph.num_graphs > 1 or all(len(pairs.indices) for pairs in self._sample(graph)):
            return []
        return [f"madreg adds nothing: it found no nearby pair, or none {self.far} hops apart. Lower madreg.far."]

    def penalty(self, graph: Graph) -> Penalty:
        near, far = self._sample(graph)

        def negative_gap(state: Tensor) -> Tensor:
            if not (len(near.indices) and len(far.indices)):
                return state.new_zeros(())
            u = unit_rows(state)
            return self.strength * (edge_dot(far, u, u).mean() - edge_dot(near, u, u).mean())

        return negative_gap

    def _sample(self, graph: Graph) -> list[Pattern]:
        nodes, pattern = graph.num_nodes, graph.adjacency.pattern
        anchors = torch.randperm(nodes)[: max(1, min(1024, _DISTANCES // nodes))].numpy()
        hops = dijkstra(pattern.scipy(np.ones(len(pattern.indices))), indices=anchors, limit=max(self.far, self.near))
        owner = graph.members.rows
        samples = []
        for wanted in ((hops > 0) & (hops <= self.near), (hops >= self.far) & (owner[anchors, None] == owner)):
            found = np.flatnonzero(wanted)
            if len(found) > self.pairs:
                found = found[torch.randint(len(found), (self.pairs,)).numpy()]
            samples.append(Pattern.of(anchors[found // nodes], found % nodes, (nodes, nodes))[0])
        return samples
