"""The control without weights: aggregate the features again and again, and fit a linear model on the result."""

from dataclasses import replace

import numpy as np
import torch
from scipy import sparse
from sklearn.utils.extmath import randomized_svd
from torch import Tensor

from unsmooth.data.dataset import Dataset, Split
from unsmooth.graph import Operator, Sparse
from unsmooth.measures.linear import ROUNDING, linear_probe
from unsmooth.measures.matrix import task_rows
from unsmooth.measures.probe import SYMMETRIC
from unsmooth.nn.backbones import GCN
from unsmooth.studies.diagnosis.own_model import build
from unsmooth.studies.diagnosis.recipe import Recipe
from unsmooth.training.inputs import Scaler, prepare
from unsmooth.training.run import CPU
from unsmooth.training.settings import Settings

MOST_COLUMNS = 128
_OPERATORS: dict[str, Operator | None] = {"gin": "loops", "mlp": None}


def operator_of(recipe: Recipe, settings: Settings) -> Operator | None:
    """How the model aggregates once its weights are gone: attention becomes the mean. None if it reads no edges."""
    if recipe.model is not None:
        with torch.random.fork_rng(devices=[]):
            modules = build(recipe, settings.depth).modules()
        return "symmetric" if any(isinstance(module, SYMMETRIC) for module in modules) else "row"
    if getattr(settings.backbone, "factory", None) in SYMMETRIC:
        return "symmetric"
    return getattr(settings.backbone, "normalization", _OPERATORS.get(settings.backbone.name, "row"))


def scores_by_hops(data: Dataset, split: Split, settings: Settings, operator: Operator) -> dict[int, float]:
    """The probe's validation score after 0, 1, 2, 4, ... hops, and after as many as the model's depth."""
    settings = replace(settings, backbone=GCN())  # The features as they are before ppr's steps.
    x, graph = prepare(data, settings, Scaler.fit(settings.scaling, data, split.train), CPU)
    h, matrix = _narrow(x), _scipy(graph.operator(operator))
    data, scores = replace(data, task=replace(data.task, metric=settings.metric)), {}
    # The probe ignores scale, so it would read differences that a network in float32 has long rounded away.
    largest, rounding = np.abs(h).max(), ROUNDING * h.std(axis=0)
    for hops in range(settings.depth + 1):
        if hops.bit_count() <= 1 or hops == settings.depth:
            scores[hops] = _probe(h * (h.std(axis=0) > rounding), data, split)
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


def _probe(h: np.ndarray, data: Dataset, split: Split) -> float:
    if data.ptr is None:
        return linear_probe(h, data, split)
    # Averaging barely moves a graph's mean. What it erases shows in the maximum.
    pooled = np.hstack([task_rows(h, data.ptr), np.maximum.reduceat(h, data.ptr[:-1])])
    return linear_probe(pooled, replace(data, x=pooled, ptr=None), split)
