"""Decision trees on a table of each node's, graph's or pair's features."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, Literal, Self

import numpy as np
import torch
from scipy import special
from torch import Tensor

from unsmooth.data.dataset import Dataset
from unsmooth.errors import InputError
from unsmooth.fields import setting
from unsmooth.models.learner import Cost
from unsmooth.models.model import Model
from unsmooth.models.problem import Problem
from unsmooth.models.tabular.forest import Forest
from unsmooth.models.tabular.graph_table import Descriptors, GraphTable
from unsmooth.models.tabular.growing import Examples, Growth
from unsmooth.models.tabular.learner import Fold, FoldFitter, TabularLearner, sample_rows
from unsmooth.models.tabular.node_table import NodeTable
from unsmooth.models.tabular.pair_table import PairTable
from unsmooth.nn.component import Component

MOST_ROWS, _MOST_HELD_OUT_ROWS = 60_000, 5000
_LEAST_PROBABILITY = 0.004  # Extra trees can vote unanimously, which has no finite logit.
_TABLE = "table."

Table = GraphTable | NodeTable | PairTable


@dataclass(frozen=True, kw_only=True)
class Trees(Component):
    """Boosted or extremely randomised trees, on features that sum up each node's surroundings, each graph or each pair.

    A node has its own columns, its neighbours' means after 1, 2, 4, ... `depth` hops, its degrees, and the known labels
    spread over 1, 2 and 4 · `depth` hops, also by direction and type. Text enters through a ridge regression on TF-IDF.
    A graph has its pooled features, and a molecule its descriptors and commonest Morgan counts too. A pair has its
    nodes' degrees, measures of how close they are in the graph, and how alike their features are after each hop.
    """

    name = "trees"
    source = "Ke et al. 2017 and Geurts et al. 2006, as scikit-learn has them"
    graph_defaults = {"depth": 1}

    ensemble: Literal["boosted", "extra"] = setting("boosted", "Gradient boosting, or extremely randomised trees.")
    rounds: int = setting(300, "The number of extra trees, or the largest number of boosting rounds.", least=1)
    rate: float = setting(0.07, "The learning rate of boosting.", zero=False, most=1)
    leaves: int = setting(20, "The largest number of leaves of a boosted tree.", least=2)
    leaf_size: int = setting(10, "The fewest training rows in a leaf.", least=1)
    columns: float = setting(0.25, "The share of the columns that each split chooses from.", zero=False, most=1)
    descriptors: Descriptors = setting(
        "all", "For molecules, which of RDKit's descriptors it gets: none, basic or all."
    )
    folds: int = setting(0, "Cross-validate over the training and validation rows, and then learn from them all.")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TreeModel(Model):
    learner: "TreeLearner"
    table: Table
    forest: Forest

    def __repr__(self) -> str:
        return f"Model({self.learner}, {self.task})"

    @property
    def libraries_of_features(self) -> set[str]:
        return self.table.libraries

    @property
    def takes_labels(self) -> bool:
        return isinstance(self.table, NodeTable)

    def logits(self, data: Dataset) -> np.ndarray:
        return self.logits_of(self.table.values(data))

    def logits_of(self, values: np.ndarray) -> np.ndarray:
        outputs, kind = self.forest(values), self.task.target.kind
        if self.learner.own.ensemble == "boosted" or kind == "regression":
            return outputs
        probabilities = _LEAST_PROBABILITY + (1 - 2 * _LEAST_PROBABILITY) * outputs
        return np.log(probabilities) if kind == "classification" else special.logit(probabilities)

    def pinned_to(self, data: Dataset) -> Self:
        return replace(self, table=self.table.pinned_to(data)) if isinstance(self.table, NodeTable) else self

    def embeddings(self, data: Dataset) -> np.ndarray:
        if data.links is not None:
            raise InputError("Trees on pairs have no embeddings of nodes. Train a network for those.")
        return self.logits(data)

    def tensors(self) -> dict[str, Tensor]:
        arrays = vars(self.forest) | {_TABLE + name: array for name, array in self.table.arrays().items()}
        return {name: torch.tensor(array).contiguous() for name, array in arrays.items()}

    def description(self) -> dict[str, Any]:
        return super().description() | self.learner.description() | {"table": self.table.description()}


@dataclass(frozen=True)
class TreeLearner(TabularLearner):
    kind = "trees"
    component = Trees

    def cost(self, data: Dataset) -> Cost:
        """An epoch is one round in every fold."""
        if data.task.level.many_graphs:
            width, shared, each_fold = GraphTable.estimate(data, self.depth, self.own.descriptors)
        elif data.links is not None:
            width, shared, each_fold = PairTable.estimate(data, self.depth)
        else:
            width, shared, each_fold = NodeTable.for_data(data, self.depth).estimate(data)
        rows, target = min(0.8 * len(data.labelled), MOST_ROWS), data.task.target
        if self.own.ensemble == "extra":
            trees = len(target.names) if np.isnan(data.y[data.labelled]).any() else 1
            tree = 1e-3 + (2.5e-8 + 3e-10 * target.outputs) * rows * width * self.own.columns * np.log10(rows + 1)
        else:
            trees = 1 if target.kind == "classification" and target.outputs == 2 else target.outputs
            tree = self.own.leaves * (1e-4 + 7e-7 * width) + 3e-9 * rows * width
            each_fold += 2e-7 * rows * width * len(target.names)
        return Cost(
            seconds_to_prepare=shared + self.fits * each_fold,
            seconds_per_epoch=trees * (self.fits * tree + 6e-8 * len(data.y)),
            epochs=self.own.rounds,
            least_bytes=int(width * (12 * len(data.y) + 24 * rows)),
        )

    def prepare(self, problem: Problem) -> FoldFitter:
        import sklearn.ensemble  # noqa: F401 (It is slow, and must not use up the first fold's time.)

        data, target, own = problem.data, problem.task.target, self.own
        table_for: Callable[[np.ndarray], tuple[Table, np.ndarray]]
        if data.task.level.many_graphs:
            table_for = GraphTable.fitter(data, problem.split.train, self.depth, own.descriptors)
        elif data.links is not None:
            table_for = PairTable.fitter(data, self.depth)
        else:
            table_for = NodeTable.fitter(problem, self.depth)
        shape = {name: getattr(own, name) for name in ("rounds", "rate", "leaves", "leaf_size", "columns")}
        growth, best_rounds = Growth(kind=target.kind, seed=problem.origin.seed, **shape), list[int]()

        def fit_fold(train: np.ndarray, held_out: np.ndarray, deadline: float) -> Fold:
            """The first fold chooses the number of rounds. The others keep it, so that their scores stay honest."""
            table, values = table_for(train)

            def examples(rows: np.ndarray) -> Examples:
                labels = target.ideal_predictions(target.scaled(data.y[rows]))
                return Examples(values[rows], labels, self.row_weights(problem, rows))

            learned = examples(sample_rows(problem, train, MOST_ROWS))
            if own.ensemble == "extra":
                grown = growth.extra(learned, deadline)
            elif best_rounds:
                grown = replace(growth, rounds=max(best_rounds[0], 1)).boosted(learned, None, deadline)
            else:
                grown = growth.boosted(learned, examples(sample_rows(problem, held_out, _MOST_HELD_OUT_ROWS)), deadline)
                best_rounds.append(min(round(1.2 * grown.rounds), own.rounds) if grown.in_time else own.rounds)
            model = TreeModel(**problem.model_fields(), learner=self, table=table, forest=grown.forest)
            return Fold(model, lambda rows: model.logits_of(values[rows]), grown.in_time)

        return fit_fold

    def load(self, description: Mapping[str, Any], tensors: dict[str, Tensor], device: torch.device) -> Model:
        common, arrays = Model.described_fields(description), {name: each.numpy() for name, each in tensors.items()}
        forest = Forest(**{field.name: arrays.pop(field.name) for field in fields(Forest)})
        task, arrays = common["task"], {name.removeprefix(_TABLE): array for name, array in arrays.items()}
        table: Table
        if task.level.many_graphs:
            table = GraphTable.load(description["table"], arrays)
        elif task.level.name == "link":
            table = PairTable(hops=description["table"]["hops"], **arrays)
        else:
            table = NodeTable.load(description["table"], arrays, task.target)
        return TreeModel(**common, learner=self, table=table, forest=forest)
