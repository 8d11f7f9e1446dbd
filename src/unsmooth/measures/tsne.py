"""Two-dimensional t-SNE maps of chosen layers, for the report."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.manifold import TSNE
from torch import Tensor

from unsmooth.data.dataset import Dataset, Split
from unsmooth.errors import InputError
from unsmooth.measures.layers import visible_labels
from unsmooth.measures.matrix import as_matrix, centred, check_rows, divided, sample
from unsmooth.measures.probe_score import ROUNDING
from unsmooth.tasks.targets import Flags

PERPLEXITY = 30


def tsne(
    states: Sequence[Tensor], data: Dataset, split: Split | None, layers: Sequence[int], points: int = 500
) -> dict[str, Any]:
    """`{"classes": [name], "labels": [class index, value or None], "layers": {"5": [[x, y]]}}`, within ±1.

    Every layer shows the same sample: nodes, the means of graphs, or pairs. It is drawn from the training and
    validation rows first, and only these show a label, that of the first target. A collapsed state is drawn as one
    point, and a state that is not finite is left out.

    Args:
        layers: Which of `states` to draw, counted from 1.
    """
    if outside := [layer for layer in layers if not 1 <= layer <= len(states)]:
        raise InputError(f"There is no layer {outside[0]}: the model has layers 1 to {len(states)}.")
    if points < 1:
        raise InputError(f"t-SNE needs at least 1 point, not {points}.")
    labels = visible_labels(data, split)
    shown, hidden = np.flatnonzero(~np.isnan(labels)), np.flatnonzero(np.isnan(labels))
    shown = shown[sample(len(shown), points)]
    rows = np.union1d(shown, hidden[sample(len(hidden), points - len(shown))])
    maps = {}
    for layer in layers:
        h = as_matrix(states[layer - 1])
        check_rows(h, data.num_nodes, "nodes")
        if np.isfinite(h).all():
            maps[str(layer)] = _embed(data.task.level.mean_by_row(data, h)[rows]).round(3).tolist()
    target = data.task.target
    number = float if target.kind == "regression" else int
    return {
        "classes": list(target.answers if isinstance(target, Flags) else target.classes),
        "labels": [None if math.isnan(label) else number(label) for label in labels[rows]],
        "layers": maps,
    }


def _embed(h: np.ndarray) -> np.ndarray:
    deviations = centred(h)
    spread = np.abs(deviations).max()
    if spread <= ROUNDING * np.abs(h).max():
        return np.zeros((len(h), 2))
    x = np.pad(deviations / spread, ((0, 0), (0, 1)))  # The start from two principal components needs two columns.
    model = TSNE(perplexity=min(PERPLEXITY, (len(x) - 1) / 3), max_iter=400, angle=0.8, random_state=0)
    xy = centred(model.fit_transform(x).astype(np.float64))
    return divided(xy, np.abs(xy).max())
