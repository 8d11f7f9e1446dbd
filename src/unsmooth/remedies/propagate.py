from dataclasses import dataclass

import torch
from torch import Tensor

from unsmooth.csr import Sparse
from unsmooth.data.dataset import Dataset
from unsmooth.fields import setting
from unsmooth.graph import Graph
from unsmooth.kernels.aggregate import aggregate
from unsmooth.nn.architecture import Site
from unsmooth.nn.component import Footprint
from unsmooth.remedies.remedy import Remedy


@dataclass(frozen=True, kw_only=True)
class Propagate(Remedy):
    """Feature propagation: fill in missing cells from the neighbours, before training.

    Each step multiplies by D^-1/2 A D^-1/2 and restores the known cells.
    """

    name = "propagate"
    source = "Rossi et al. 2022"
    needs_head = False
    dense_features = True

    steps: int = setting(40, "The number of propagation steps.", least=1)

    def footprint(self, site: Site) -> Footprint:
        return Footprint(feature_hops=self.steps)

    def notes(self, data: Dataset, graph: Graph) -> list[str]:
        return ["propagate changes nothing, because no feature is missing."] if data.unknown is None else []

    def features(self, x: Tensor, unknown: Tensor, graph: Graph) -> Tensor:
        adjacency, (source, target) = graph.adjacency, graph.edge_index
        scale = aggregate(adjacency, x.new_ones(len(x), 1))[:, 0].clamp_min(1e-30).rsqrt()
        diffusion, filled = Sparse(adjacency.pattern, scale[source] * adjacency.values * scale[target]), x
        for _ in range(self.steps):
            filled = torch.where(unknown, aggregate(diffusion, filled), x)
        return filled
