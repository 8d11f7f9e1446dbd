"""A support-vector machine on the similarity of molecules."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from unsmooth.data.dataset import Dataset
from unsmooth.errors import InputError
from unsmooth.features import fingerprints
from unsmooth.features.fingerprints import morgan_counts, tanimoto
from unsmooth.fields import setting
from unsmooth.models.learner import Cost
from unsmooth.models.model import Model
from unsmooth.models.problem import Problem
from unsmooth.models.tabular.graph_table import Descriptors, descriptor_table, has_whole_molecules, seconds_to_describe
from unsmooth.models.tabular.learner import Fold, FoldFitter, TabularLearner, sample_rows
from unsmooth.nn.component import Component

MOST_ROWS = 6000  # The kernel matrix grows with the square of the training rows.
_CHUNK = 2000
_MOST_DEVIATIONS = 4
_LOGIT_PER_MARGIN = 2.0


@dataclass(frozen=True, kw_only=True)
class Kernel(Component):
    """For molecules: a support-vector machine with the Tanimoto kernel on Morgan counts.

    With descriptors, the kernel is (1 − share) · Tanimoto + share · exp(−‖a − b‖² / 2d), over d standardised
    descriptors. Each target, or each class against the others, has a machine of its own.
    """

    name = "kernel"
    source = "Ralaivola et al. 2005"
    defaults = {"depth": 0}

    c: float = setting(4.0, "The penalty C on training errors. A smaller one gives a smoother model.", zero=False)
    descriptors: Descriptors = setting("none", "Which of RDKit's descriptors it compares too: none, basic or all.")
    share: float = setting(0.5, "The share of the descriptors in the kernel, if it has any.", most=1)
    folds: int = setting(0, "Cross-validate over the training and validation rows, and then learn from them all.")


@dataclass(frozen=True, kw_only=True, eq=False)
class Points:
    """Molecules as the kernel sees them: their Morgan counts, and their standardised descriptors."""

    counts: sparse.csr_array
    descriptors: np.ndarray

    @classmethod
    def of(cls, data: Dataset, which: Descriptors, centre: np.ndarray, scale: np.ndarray) -> "Points":
        assert data.smiles is not None
        standard = (descriptor_table(data.smiles, which) - centre) / scale
        return cls(counts=morgan_counts(data.smiles), descriptors=standard.clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS))

    def __getitem__(self, rows: np.ndarray | slice) -> "Points":
        return Points(counts=self.counts[rows], descriptors=self.descriptors[rows])

    def similarity(self, other: "Points", share: float) -> np.ndarray:
        kernel, width = tanimoto(self.counts, other.counts), self.descriptors.shape[1]
        if not width:
            return kernel
        a, b = self.descriptors, other.descriptors  # scikit-learn has this kernel, but takes a second to import.
        squared_distances = np.square(a).sum(1)[:, None] + np.square(b).sum(1) - 2 * a @ b.T
        return (1 - share) * kernel + share * np.exp(squared_distances.clip(min=0) / (-2 * width))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class KernelModel(Model):
    """Its logits are the similarities to the `support` molecules, times `weights`, plus `bias`."""

    learner: "KernelMachine"
    support: Points
    centre: np.ndarray
    scale: np.ndarray
    weights: np.ndarray
    bias: np.ndarray

    def __repr__(self) -> str:
        return f"Model({self.learner}, {self.task})"

    @property
    def libraries_of_features(self) -> set[str]:
        return {"rdkit"}

    def logits(self, data: Dataset) -> np.ndarray:
        return self.logits_of(Points.of(data, self.learner.own.descriptors, self.centre, self.scale))

    def logits_of(self, points: Points) -> np.ndarray:
        chunks = (points[start : start + _CHUNK] for start in range(0, len(points.descriptors), _CHUNK))
        parts = [chunk.similarity(self.support, self.learner.own.share) @ self.weights for chunk in chunks]
        return np.concatenate([self.weights[:0], *parts]) + self.bias

    def embeddings(self, data: Dataset) -> np.ndarray:
        return self.logits(data)

    def tensors(self) -> dict[str, Tensor]:
        arrays = {name: getattr(self, name) for name in _ARRAYS} | {"descriptors": self.support.descriptors}
        arrays |= {name: getattr(self.support.counts, name) for name in ("data", "indices", "indptr")}
        return {name: torch.tensor(array).contiguous() for name, array in arrays.items()}

    def description(self) -> dict[str, Any]:
        return super().description() | self.learner.description()


_ARRAYS = [field.name for field in fields(KernelModel) if field.type is np.ndarray]


@dataclass(frozen=True)
class KernelMachine(TabularLearner):
    kind = "kernel"
    component = Kernel

    def check(self, data: Dataset) -> None:
        super().check(data)
        if not has_whole_molecules(data):
            raise InputError("The backbone kernel compares whole molecules, so it needs SMILES, and no --missing.")
        if self.depth:
            raise InputError("The backbone kernel passes no messages, so its depth is 0.")

    def cost(self, data: Dataset) -> Cost:
        rows, outputs = min(len(data.labelled), MOST_ROWS), data.task.target.outputs
        return Cost(
            seconds_to_prepare=seconds_to_describe(data, self.own.descriptors) + 3e-8 * rows * (rows + len(data.y)),
            seconds_per_epoch=0.02 + self.fits * outputs * 6e-8 * rows**2,
            epochs=1,
            least_bytes=28 * rows**2,
        )

    def prepare(self, problem: Problem) -> FoldFitter:
        data, split, target = problem.data, problem.split, problem.task.target
        assert data.smiles is not None
        pool = sample_rows(problem, np.union1d(split.train, split.val) if self.own.folds else split.train, MOST_ROWS)
        table = descriptor_table(data.smiles, self.own.descriptors)[pool]
        centre, scale = table.mean(0), np.where(np.ptp(table, axis=0) > 1e-6, table.std(0), 1)
        points = Points.of(data, self.own.descriptors, centre, scale)
        kernel = points[pool].similarity(points[pool], self.own.share)

        def fit_fold(train: np.ndarray, held_out: np.ndarray, deadline: float) -> Fold:
            rows = pool[inside := np.isin(pool, train)]
            labels, row_weights = target.ideal_predictions(target.scaled(data.y[rows])), self.row_weights(problem, rows)
            weights, bias = self._machines(kernel[np.ix_(inside, inside)], labels, row_weights, target.kind)
            used = weights.any(1) | (np.arange(len(rows)) == 0)  # Even a constant model keeps one molecule.
            model = KernelModel(
                **problem.model_fields(),
                learner=self,
                support=points[rows[used]],
                centre=centre,
                scale=scale,
                weights=weights[used],
                bias=bias,
            )
            return Fold(model, lambda wanted: model.logits_of(points[wanted]))

        return fit_fold

    def load(self, description: Mapping[str, Any], tensors: dict[str, Tensor], device: torch.device) -> Model:
        arrays = {name: tensor.numpy() for name, tensor in tensors.items()}
        shape = len(arrays["descriptors"]), fingerprints.SIZE
        counts = sparse.csr_array((arrays["data"], arrays["indices"], arrays["indptr"]), shape)
        counts.check_format()
        support = Points(counts=counts, descriptors=arrays["descriptors"])
        own: dict[str, Any] = {name: arrays[name] for name in _ARRAYS}
        return KernelModel(**Model.described_fields(description), learner=self, support=support, **own)

    def _machines(
        self, kernel: np.ndarray, labels: np.ndarray, row_weights: np.ndarray, kind: str
    ) -> tuple[np.ndarray, np.ndarray]:
        """The weights [rows, outputs] and the bias [outputs]."""
        from sklearn.svm import SVC, SVR

        weights, bias = np.zeros(labels.shape, np.float32), np.zeros(labels.shape[1], np.float32)
        is_binary = kind == "classification" and labels.shape[1] == 2  # The first of two classes keeps the logit 0.
        for output in range(1 if is_binary else 0, labels.shape[1]):
            known = np.flatnonzero(~np.isnan(labels[:, output]))
            y = labels[known, output] if kind == "regression" else 2 * labels[known, output] - 1
            if len(np.unique(y)) < 2:
                bias[output] = y[0] if len(y) else 0
                continue
            machine = (SVR if kind == "regression" else SVC)(kernel="precomputed", C=self.own.c)
            machine.fit(kernel[np.ix_(known, known)], y, row_weights[known])
            weights[known[machine.support_], output], bias[output] = machine.dual_coef_[0], machine.intercept_[0]
        factor = 1 if kind == "regression" else _LOGIT_PER_MARGIN
        return factor * weights, factor * bias
