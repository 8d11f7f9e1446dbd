"""One row of features for each node: its own, the means of its neighbours', its degrees, and the labels around it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from scipy import sparse

from unsmooth.data.dataset import Dataset
from unsmooth.data.schema import feature_spans
from unsmooth.errors import InputError
from unsmooth.features.blocks import WIDE, Features, to_dense
from unsmooth.features.neighbourhoods import has_direction, mean_operator, means_by_hop
from unsmooth.graph import KnownLabels
from unsmooth.models.problem import Problem
from unsmooth.models.saved_labels import FOLDS, SavedLabels
from unsmooth.models.tabular.graph_table import commonest_columns
from unsmooth.models.tabular.wide import OutOfFoldRidge, tf_idf_scale, unit_rows
from unsmooth.tasks.targets import Target
from unsmooth.training.process import CPU

_MOST_RELATIONS, _MOST_SPREAD_OUTPUTS, _MOST_EDGE_FEATURES = 6, 12, 32
_MOST_MEANS, _MOST_CELLS_OF_MEANS = 256, 1.5e8
_ARRAYS = "own", "averaged", "wide", "wide_scale", "spread_outputs"


class Relation(NamedTuple):
    """The edges of one type, or of any. `direction` is `along`, `against` or `both`."""

    type: str | None
    direction: str

    def operator(self, data: Dataset) -> sparse.csr_array:
        edges = data.edges
        if self.type is not None:
            if edges.type is None:
                raise InputError(f"The model reads the types of edges, and those of {data.name} have none.")
            edges = edges.take(np.isin(edges.type_names, self.type)[edges.type])
        edges = edges.undirected if self.direction == "both" else edges
        index = edges.index[::-1] if self.direction == "against" else edges.index
        return mean_operator(index, data.num_nodes, edges.weight)


@dataclass(frozen=True, kw_only=True, eq=False)
class NodeTable:
    """A labelled node's features come from the labels of the other folds, so no row holds its own label.

    Attributes:
        relations: Each gets means of its own, beside those over all edges in both directions.
        own: The columns of `Dataset.x` that are used as they are. `averaged` are those whose means are taken too.
        wide: The other columns, which `ridge` sums up.
        spread_outputs: The outputs whose labels are spread over the graph: the commonest classes, or the first targets.
    """

    hops: int
    relations: list[Relation]
    own: np.ndarray
    averaged: np.ndarray
    wide: np.ndarray
    wide_scale: np.ndarray
    spread_outputs: np.ndarray
    target: Target
    labels: SavedLabels | None = None
    ridge: OutOfFoldRidge | None = None

    @classmethod
    def for_data(cls, data: Dataset, hops: int) -> Self:
        """The choice of columns, before any label is known."""
        is_narrow = np.ones(data.x.shape[1], bool)
        for span in feature_spans(data.encoding, data.x.shape[1]):
            is_narrow[span.features] = not span.wide
        narrow = np.flatnonzero(is_narrow)
        own = narrow if len(narrow) <= WIDE else narrow[commonest_columns(data.x[:, narrow], WIDE // 2)]
        wide = np.arange(data.x.shape[1]) if len(narrow) > WIDE else np.flatnonzero(~is_narrow)
        relations = _relations(data) if hops else []
        means = min(_MOST_MEANS, _MOST_CELLS_OF_MEANS / data.num_nodes) / max(len(_doubling(hops)) + len(relations), 1)
        return cls(
            hops=hops,
            relations=relations,
            own=own,
            averaged=own[commonest_columns(data.x[:, own], int(means))],
            wide=wide,
            wide_scale=tf_idf_scale(data.x[:, wide]),
            spread_outputs=np.arange(min(data.task.target.outputs, _MOST_SPREAD_OUTPUTS)),
            target=data.task.target,
        )

    @classmethod
    def fitter(cls, problem: Problem, hops: int) -> Callable[[np.ndarray], tuple[Self, np.ndarray]]:
        """A function from the rows whose labels may be read to the table and its values."""
        data, target = problem.data, problem.task.target
        table = replace(cls.for_data(data, hops), target=target)
        labels = target.ideal_predictions(target.scaled(data.y))
        if target.kind == "classification":
            table = replace(table, spread_outputs=commonest_columns(labels[problem.split.train], _MOST_SPREAD_OUTPUTS))
        operators, wide = table._operators(data), unit_rows(data.x[:, table.wide], table.wide_scale)
        without_labels = table._without_labels(data, operators)

        def with_labels(rows: np.ndarray) -> tuple[Self, np.ndarray]:
            saved = SavedLabels.of(data, rows, problem.origin.missing is not None)
            known = saved.on(data, target, CPU)
            ridge = OutOfFoldRidge.fit(wide, labels, known.folds, FOLDS) if len(table.wide) else None
            fitted = replace(table, labels=saved, ridge=ridge)
            return fitted, np.hstack([*without_labels, fitted._from_labels(known, wide, operators)], dtype=np.float32)

        return with_labels

    def estimate(self, data: Dataset) -> tuple[int, float, float]:
        """The number of columns, the seconds that all folds share, and those of each fold."""
        means, spread = len(_doubling(self.hops)) + len(self.relations), len(self.spread_outputs) + 1
        width = len(self.own) + means * len(self.averaged) + spread * (len(self._label_hops) + len(self.relations))
        hop = 1e-9 * (len(data.edges.undirected) + 4 * data.num_nodes)
        each_fold = 3e-6 * data.num_nodes + (1 + FOLDS) * hop * spread * (max(self._label_hops, default=0) + 2)
        if len(self.wide):
            width += self.target.outputs + means * spread
            cells = data.x[:, self.wide].size * len(data.labelled) / data.num_nodes
            each_fold += FOLDS * self.target.outputs * (2e-8 * cells + 1e-7 * len(self.wide))
        return width, hop * (100 + len(self.averaged) * (self.hops + 2)), each_fold

    @property
    def libraries(self) -> set[str]:
        return set()

    def values(self, data: Dataset) -> np.ndarray:
        assert self.labels is not None
        known, operators = self.labels.on(data, self.target, CPU), self._operators(data)
        wide = unit_rows(data.x[:, self.wide], self.wide_scale)
        columns = *self._without_labels(data, operators), self._from_labels(known, wide, operators)
        return np.hstack(columns, dtype=np.float32)

    def pinned_to(self, data: Dataset) -> Self:
        assert self.labels is not None
        return replace(self, labels=self.labels.pinned_to(data))

    def arrays(self) -> dict[str, np.ndarray]:
        assert self.labels is not None
        ridge = {} if self.ridge is None else {"ridge_weights": self.ridge.weights, "ridge_bias": self.ridge.bias}
        labels = {name: tensor.numpy() for name, tensor in self.labels.tensors().items()}
        return {name: getattr(self, name) for name in _ARRAYS} | ridge | labels

    def description(self) -> dict[str, Any]:
        return {"hops": self.hops, "relations": self.relations}

    @classmethod
    def load(cls, description: Mapping[str, Any], arrays: Mapping[str, np.ndarray], target: Target) -> Self:
        return cls(
            hops=description["hops"],
            relations=[Relation(*relation) for relation in description["relations"]],
            **{name: arrays[name] for name in _ARRAYS},
            target=target,
            labels=SavedLabels.from_tensors({name: torch.from_numpy(array) for name, array in arrays.items()}),
            ridge=OutOfFoldRidge(arrays["ridge_weights"], arrays["ridge_bias"]) if len(arrays["wide"]) else None,
        )

    @property
    def _label_hops(self) -> list[int]:
        return sorted({1, 2, 4 * self.hops}) if self.hops else []

    def _operators(self, data: Dataset) -> list[sparse.csr_array]:
        """The mean over all neighbours comes first."""
        edges = data.edges.undirected
        every = mean_operator(edges.index, data.num_nodes, edges.weight)
        return [every, *(relation.operator(data) for relation in self.relations)] if self.hops else []

    def _around(self, values: np.ndarray, operators: list[sparse.csr_array], hops: list[int]) -> list[np.ndarray]:
        if not operators:
            return []
        return [*means_by_hop(operators[0], values, hops), *(operator @ values for operator in operators[1:])]

    def _without_labels(self, data: Dataset, operators: list[sparse.csr_array]) -> list[np.ndarray]:
        own, hops = to_dense(data.x[:, self.own]), _doubling(self.hops)
        if data.unknown is not None:
            unknown = data.unknown if data.unknown.shape[1] == 1 else data.unknown[:, self.own]
            own = np.where(to_dense(unknown), np.float32(np.nan), own)
        if not operators:
            return [own]
        degrees = np.column_stack([np.diff(operator.indptr) for operator in operators]).astype(np.float32)
        averaged = np.hstack([own[:, np.searchsorted(self.own, self.averaged)], degrees[:, :1]])
        means = self._around(np.nan_to_num(averaged), operators, hops)
        if (is_missing := np.isnan(averaged)).any():
            means = list(map(_ratio, means, self._around((~is_missing).astype(np.float32), operators, hops)))
        return [own, degrees, *means, *_of_edges(data)]

    def _from_labels(self, known: KnownLabels, wide: Features, operators: list[sparse.csr_array]) -> np.ndarray:
        """The columns that depend on labels. The rows of each fold get them from the labels of the other folds."""
        count, values = len(self.spread_outputs), known.values.numpy()
        labels_and_flags = np.hstack([values[:, self.spread_outputs], values[:, self.target.outputs :][:, :count]])

        def without(fold: int) -> np.ndarray:
            shown = labels_and_flags * (known.folds != fold)[:, None]
            around = self._around(shown, operators, self._label_hops)
            columns = [shown[:, :0], *(_ratio(sums[:, :count], sums[:, count:]) for sums in around)]
            if self.ridge is not None:
                predicted = self.ridge(wide, fold)
                columns += predicted, *self._around(predicted[:, self.spread_outputs], operators, _doubling(self.hops))
            return np.hstack(columns)

        table = without(-1)  # The rows without a label.
        for fold in range(FOLDS):
            table[known.folds == fold] = without(fold)[known.folds == fold]
        return table


def _doubling(hops: int) -> list[int]:
    """1, 2, 4, ... and `hops` itself."""
    return sorted({2**power for power in range(hops.bit_length())} | {hops} - {0})


def _ratio(sums: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The mean of what is known, or NaN where nothing is."""
    return sums / np.where(weights > 0, weights, np.float32(np.nan))


def _relations(data: Dataset) -> list[Relation]:
    """The commonest types, each along and against its edges if those have a direction."""
    edges = data.edges
    directions = ("along", "against") if has_direction(edges.index, data.num_nodes) else ("both",)
    if edges.type is None or len(edges.type_names) < 2:
        return [Relation(None, direction) for direction in directions if direction != "both"]
    types = (edges.type_names[kind] for kind in np.argsort(-np.bincount(edges.type), kind="stable"))
    return [Relation(kind, direction) for kind in types for direction in directions][:_MOST_RELATIONS]


def _of_edges(data: Dataset) -> list[np.ndarray]:
    """The total weight of each node's edges, and the mean of their attributes."""
    edges, columns = data.edges.undirected, []
    target = edges.index[1]
    if edges.weight is not None:
        columns.append(np.bincount(target, edges.weight, data.num_nodes))
    if edges.attr is not None:
        degrees = np.bincount(target, minlength=data.num_nodes)
        attributes = edges.attr.T[:_MOST_EDGE_FEATURES]
        columns += (_ratio(np.bincount(target, values, data.num_nodes), degrees) for values in attributes)
    return [column[:, None] for column in columns]
