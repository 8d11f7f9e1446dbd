"""The classical scores of a link, which count the short paths between its nodes and learn nothing."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from torch import Tensor

from unsmooth.data.dataset import Dataset
from unsmooth.data.edges import Edges
from unsmooth.errors import InputError
from unsmooth.features.closeness import adjacency_of, degrees, overlap
from unsmooth.fields import setting
from unsmooth.links import FOLDS
from unsmooth.models.learner import Cost
from unsmooth.models.model import Model
from unsmooth.models.problem import Problem
from unsmooth.models.tabular.learner import Fold, FoldFitter, TabularLearner
from unsmooth.models.tabular.pair_table import by_fold
from unsmooth.nn.component import Component


@dataclass(frozen=True, kw_only=True)
class Overlap(Component):
    """For links: count a pair's common neighbours, or weigh each by one over its degree (resource allocation).

    The two sides of a two-sided graph have no common neighbours, so there the paths of three hops are counted. The
    logit is log((1 + s / m) / 2), where s is the score and m is its mean over the training rows.
    """

    name = "overlap"
    source = "Liben-Nowell and Kleinberg 2007; Zhou, Lü and Zhang 2009"
    defaults = {"depth": 1}
    folds: ClassVar[int] = 0

    measure: Literal["resource_allocation", "common_neighbours"] = setting(
        "resource_allocation", "Whether a neighbour counts as one over its degree, or as 1."
    )

    def scores(self, data: Dataset) -> np.ndarray:
        assert data.links is not None
        hops = 3 if data.links.space.kind == "two-sided" else 2

        def score(edges: Edges, pairs: np.ndarray) -> np.ndarray:
            adjacency = adjacency_of(edges.undirected.index, edges.num_nodes)
            weights = np.maximum(degrees(adjacency), 1) ** (-1 if self.measure == "resource_allocation" else 0)
            return overlap(adjacency, pairs, weights, hops)

        return by_fold(data, score)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class OverlapModel(Model):
    learner: "OverlapLearner"
    mean_score: float

    def __repr__(self) -> str:
        return f"Model({self.learner.own.measure}, {self.task})"

    def logits(self, data: Dataset) -> np.ndarray:
        return self.logits_of(self.learner.own.scores(data))

    def logits_of(self, scores: np.ndarray) -> np.ndarray:
        return np.log((1 + scores[:, None] / self.mean_score) / 2)

    def embeddings(self, data: Dataset) -> np.ndarray:
        raise InputError("A count of neighbours has no embeddings of nodes. Train a network for those.")

    def tensors(self) -> dict[str, Tensor]:
        return {}

    def description(self) -> dict[str, Any]:
        return super().description() | self.learner.description() | {"mean_score": self.mean_score}


@dataclass(frozen=True)
class OverlapLearner(TabularLearner):
    kind = "linear"
    component = Overlap

    def check(self, data: Dataset) -> None:
        if data.links is None:
            raise InputError(f"overlap scores pairs of nodes, and this is {data.task}. See --task link.")
        if self.depth != 1:
            raise InputError("overlap looks at a pair's own neighbours, so its depth is 1.")
        super().check(data)

    def cost(self, data: Dataset) -> Cost:
        seconds = (1 + FOLDS) * (2e-3 + 3e-7 * len(data.edges)) + 5e-6 * len(data.y)
        bytes_needed = 200 * (len(data.edges) + len(data.y))
        return Cost(seconds_to_prepare=seconds, seconds_per_epoch=1e-3, epochs=1, least_bytes=bytes_needed)

    def prepare(self, problem: Problem) -> FoldFitter:
        scores = self.own.scores(problem.data)
        mean_score = float(scores[problem.split.train].mean()) or 1.0
        model = OverlapModel(**problem.model_fields(), learner=self, mean_score=mean_score)
        return lambda train, held_out, deadline: Fold(model, lambda rows: model.logits_of(scores[rows]))

    def load(self, description: Mapping[str, Any], tensors: dict[str, Tensor], device: torch.device) -> Model:
        return OverlapModel(**Model.described_fields(description), learner=self, mean_score=description["mean_score"])
