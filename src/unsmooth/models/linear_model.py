"""The linear baseline: propagate the features once, before training, and fit a model that reads no edges."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import torch
from torch.nn import functional

from unsmooth.batches import Inputs
from unsmooth.data.dataset import Dataset
from unsmooth.fields import setting
from unsmooth.graph import Operator
from unsmooth.kernels.diffusion import diffuse
from unsmooth.models.network import Network
from unsmooth.nn.architecture import Site
from unsmooth.nn.backbones.identity import Identity
from unsmooth.nn.component import Component, Footprint
from unsmooth.remedies import Remedy
from unsmooth.training.cost import Estimate
from unsmooth.training.scaler import Scaler
from unsmooth.training.settings import Settings


@dataclass(frozen=True, kw_only=True)
class PageRank(Component):
    """Propagate the features by personalised PageRank before training, and fit a linear model on the result.

    Z₀ = X and Z' = (1 − α) Â Z + α X, for `depth` steps. Each row of Z is then scaled to length 1. With `encoder=mlp`
    the model has a hidden layer.
    """

    name = "ppr"
    source = "Wu et al. 2019, with the propagation of Gasteiger, Bojchevski and Günnemann 2019"
    dense_features = True
    defaults = {"encoder": "linear", "depth": 16, "dropout": 0.0}
    node_defaults = {"lr": 0.1}

    alpha: float = setting(0.1, "The teleport probability α of personalised PageRank.", most=1)

    def footprint(self, site: Site) -> Footprint:
        return Footprint(feature_hops=site.architecture.depth)


@dataclass(frozen=True)
class Linear(Network):
    """It trains in the networks' loop, so it has their settings and takes the remedies that need no edges."""

    kind = "linear"
    component = PageRank

    pagerank: PageRank = PageRank()

    @classmethod
    def with_remedies(cls, remedies: tuple[Remedy, ...]) -> Self:
        return cls(Settings(backbone=Identity(), remedies=remedies))

    @property
    def backbone(self) -> str:
        return self.pagerank.name

    @property
    def aggregation(self) -> Operator:
        return "symmetric"

    def flat(self) -> dict[str, Any]:
        return super().flat() | self.pagerank.flat()

    def changed(self, values: Mapping[str, Any]) -> Self:
        return replace(super().changed(values), pagerank=self.pagerank.changed(values))

    def defaults(self, data: Dataset) -> dict[str, Any]:
        return self.settings.defaults(data, [self.pagerank])

    def estimate(self, data: Dataset) -> Estimate:
        return Estimate(data, self.settings, [self.pagerank])

    def inputs(self, data: Dataset, scaler: Scaler, device: torch.device, edge_types: Sequence[str] = ()) -> Inputs:
        features, graph = super().inputs(data, scaler, device, edge_types)
        z = x = features.to_dense()
        for _ in range(self.depth):
            z = diffuse(graph.operator(self.aggregation), z, x, self.pagerank.alpha)
        return Inputs(functional.normalize(z), graph)
