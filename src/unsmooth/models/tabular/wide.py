"""A linear model that sums up the features that are too many for trees, such as those of a text."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from unsmooth.features.blocks import Features

_MOST_ROWS, _ITERATIONS = 50_000, 30


def tf_idf_scale(x: Features) -> np.ndarray:
    """For each column, its inverse document frequency over the typical size of its cells that are not zero."""
    counts = np.asarray((x != 0).sum(0))
    size = np.sqrt(np.asarray((x * x).sum(0), float) / np.maximum(counts, 1))
    return ((1 + np.log((1 + x.shape[0]) / (1 + counts))) / np.where(size > 0, size, 1)).astype(np.float32)


def unit_rows(x: Features, scale: np.ndarray) -> Features:
    if not len(scale):
        return x
    scaled = x @ sparse.diags_array(scale)
    lengths = np.sqrt(np.asarray((scaled * scaled).sum(1)))
    return sparse.diags_array(1 / np.maximum(lengths, 1e-12)) @ scaled


@dataclass(frozen=True, eq=False)
class OutOfFoldRidge:
    """One ridge regression for each fold, which has seen the labels of the other folds.

    Attributes:
        weights: float32 [folds, features, outputs].
        bias: float32 [folds, outputs].
    """

    weights: np.ndarray
    bias: np.ndarray

    @classmethod
    def fit(cls, x: Features, labels: np.ndarray, folds: np.ndarray, count: int) -> Self:
        """`folds` is −1 for a row without a label. A missing label among known ones counts as their mean."""
        weights = np.zeros((count, x.shape[1], labels.shape[1]), np.float32)
        bias = np.zeros((count, labels.shape[1]), np.float32)
        for fold in range(count):
            rows = np.flatnonzero((folds >= 0) & (folds != fold))
            if len(rows := rows[:: 1 + len(rows) // _MOST_ROWS]):
                known = np.ma.masked_invalid(labels[rows])
                bias[fold] = known.mean(0).filled(0)
                weights[fold] = _ridge(x[rows], (known - bias[fold]).filled(0).astype(np.float32))
        return cls(weights, bias)

    def __call__(self, x: Features, fold: int) -> np.ndarray:
        """The predictions of the model that has not seen this fold. For −1, the mean of all the models."""
        if fold < 0:
            return x @ self.weights.mean(0) + self.bias.mean(0)
        return x @ self.weights[fold] + self.bias[fold]


def _ridge(x: Features, y: np.ndarray) -> np.ndarray:
    """Solve (XᵀX + I) W = XᵀY by conjugate gradients. scikit-learn solves for one output at a time, which is slower."""
    residual = x.T @ y
    weights, direction, size = np.zeros_like(residual), residual.copy(), np.square(residual).sum(0) + 1e-20
    for _ in range(_ITERATIONS):
        product = x.T @ (x @ direction) + direction
        step = size / ((direction * product).sum(0) + 1e-20)
        weights += step * direction
        residual -= step * product
        size, last_size = np.square(residual).sum(0) + 1e-20, size
        direction = residual + size / last_size * direction
    return weights
