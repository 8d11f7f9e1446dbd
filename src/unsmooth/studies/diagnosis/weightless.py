"""The control without weights: aggregate the features again and again, and fit a linear model on the result."""

from dataclasses import replace

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd
from torch import Tensor

from unsmooth.csr import Sparse
from unsmooth.graph import Operator
from unsmooth.measures.probe_score import ROUNDING, score_of_rows
from unsmooth.models.problem import Problem
from unsmooth.training.preparation import prepare
from unsmooth.training.process import CPU
from unsmooth.training.settings import Settings

MOST_COLUMNS = 128
LEAST_HOPS = 32


def scores_by_hops(problem: Problem, settings: Settings, operator: Operator) -> dict[int, float]:
    """The probe's validation score after 0, 1, 2, 4, ... hops, after the model's depth, and after the last hop.

    The last hop is twice the model's depth, and at least `LEAST_HOPS`.
    """
    data, split, depth = replace(problem.data, task=problem.task), problem.split, settings.architecture.depth
    x, graph = prepare(data, settings.preparation.fit_scaler(data, split.train), CPU, settings.at("features"))
    h, matrix, scores = _narrow(x), _scipy(graph.operator(operator)), {}
    # The probe ignores scale, so it would read differences that a network in float32 has long rounded away.
    largest, rounding = np.abs(h).max(), ROUNDING * h.std(axis=0)
    last = max(2 * depth, LEAST_HOPS)
    for hops in range(last + 1):
        if hops.bit_count() <= 1 or hops in (depth, last):
            rows = data.task.level.summary_by_row(data, np.where(h.std(axis=0) > rounding, h, 0))
            scores[hops] = score_of_rows(rows, data, split)
        h = matrix @ h
        if (size := np.abs(h).max()) > largest:  # Sums would overflow.
            h *= largest / size
    return scores


def _scipy(matrix: Sparse) -> sparse.csr_array:
    return matrix.pattern.scipy(matrix.values.double().numpy())


def _narrow(x: Tensor | Sparse) -> np.ndarray:
    """Wide features go onto their leading singular vectors. That is linear, so it commutes with the hops."""
    matrix = _scipy(x) if isinstance(x, Sparse) else x.numpy()
    if matrix.shape[1] <= MOST_COLUMNS:
        return (x.to_dense() if isinstance(x, Sparse) else x).double().numpy()
    vectors, values, _ = randomized_svd(matrix, MOST_COLUMNS, n_iter=2, random_state=0)
    return (vectors * values).astype(np.float64)
