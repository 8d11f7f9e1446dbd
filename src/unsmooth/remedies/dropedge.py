from dataclasses import dataclass

import numpy as np
import torch

from unsmooth.fields import setting
from unsmooth.graph import Graph
from unsmooth.remedies.remedy import Remedy


@dataclass(frozen=True, kw_only=True)
class DropEdge(Remedy):
    """Drop a random share of the edges before each training step, and normalise what is left again.

    Both directions of an edge go together. Evaluation sees the whole graph.
    """

    name = "dropedge"
    source = "Rong et al. 2020"
    needs_head = False
    needs_edges = True

    rate: float = setting(0.3, "The chance that an edge is dropped.", below=1)

    def graph(self, graph: Graph) -> Graph:
        # The pattern is symmetric and sorted, so an entry of the transpose stands where its reverse edge does.
        reverse = graph.adjacency.pattern.transposed[1]
        keep = (torch.rand(len(reverse)) >= self.rate).numpy()
        return graph.keep_edges(keep[np.minimum(reverse, np.arange(len(reverse)))])
