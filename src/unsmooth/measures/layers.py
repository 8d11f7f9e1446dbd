"""Every measure of every layer, as one table."""

import math
from collections.abc import Callable, Collection, Sequence
from functools import cache

import numpy as np
import pandas as pd
from torch import Tensor

from unsmooth.data.dataset import Dataset, Split
from unsmooth.errors import InputError, unknown
from unsmooth.measures.cosine import HopPairs, mad
from unsmooth.measures.energy import Energy, laplacian, rayleigh_quotient
from unsmooth.measures.euclidean import col_diff, group_distance_ratio, row_diff
from unsmooth.measures.flow import dead_units, signal
from unsmooth.measures.matrix import as_matrix, check_rows
from unsmooth.measures.probe_score import linear_probe
from unsmooth.measures.rank import effective_rank

MEASURES = (
    "row_diff",
    "col_diff",
    "mad",
    "mad_gap",
    "dirichlet_energy",
    "effective_rank",
    "group_distance_ratio",
    "signal",
    "dead_units",
    "gradient_norm",
    "linear_probe",
)


def measure_layers(
    states: Sequence[Tensor],
    data: Dataset,
    split: Split | None,
    *,
    gradient_norms: Sequence[float] | None = None,
    energy: Energy = "symmetric",
    only: Collection[str] | None = None,
) -> pd.DataFrame:
    """One row per state [nodes, width]: `layer`, counted from 1, and the `MEASURES`. Test labels are never read.

    A measure is NaN where it does not apply, where `only` leaves it out, and on a state that is not finite.

    Args:
        split: None leaves out the measures that need labels.
        gradient_norms: One per state, from `gradient_norm`.
        energy: The kind of `dirichlet_energy`.
    """
    wanted = set(MEASURES if only is None else only)
    if strangers := wanted.difference(MEASURES):
        raise unknown("measure", min(strangers), MEASURES)
    if gradient_norms is not None and len(gradient_norms) != len(states):
        raise InputError(f"There are {len(gradient_norms)} gradient norms for {len(states)} states.")
    formulas = {name: formula for name, formula in _formulas(data, split, energy).items() if name in wanted}
    rows = []
    for state in states:
        h = as_matrix(state)
        check_rows(h, data.num_nodes, "nodes")
        rows.append({name: formula(h) for name, formula in formulas.items()} if np.isfinite(h).all() else {})
    table = pd.DataFrame(rows, columns=MEASURES, dtype=float)
    if gradient_norms is not None and "gradient_norm" in wanted:
        table["gradient_norm"] = np.asarray(gradient_norms, float)
    table.insert(0, "layer", range(1, len(states) + 1))
    return table


def visible_labels(data: Dataset, split: Split | None) -> np.ndarray:
    """The first target of the training and validation rows, and NaN on all others."""
    labels = np.full(len(data.y), math.nan)
    if split is not None and data.y.size:
        for rows in (split.train, split.val):
            labels[rows] = data.y[rows, 0]
    return labels


def _formulas(data: Dataset, split: Split | None, energy: Energy) -> dict[str, Callable[[np.ndarray], float]]:
    """The measures that apply to `data`. What depends on the graph alone is computed once, at its first use."""
    edges, batch = data.edges.undirected, None if data.ptr is None else data.graph_of_node
    pairs = cache(lambda: HopPairs(edges.index, data.num_nodes, batch))
    matrix = cache(lambda: laplacian(edges.index, data.num_nodes, edges.weight, energy))
    formulas: dict[str, Callable[[np.ndarray], float]] = {
        "row_diff": row_diff,
        "col_diff": col_diff,
        "mad": mad,
        "mad_gap": lambda h: pairs().gap(h),
        "dirichlet_energy": lambda h: rayleigh_quotient(h, matrix()),
        "effective_rank": effective_rank,
        "signal": signal,
        "dead_units": dead_units,
    }
    if split is not None:
        formulas["linear_probe"] = lambda h: linear_probe(h, data, split)
        if data.task.target.kind == "classification":
            labels = visible_labels(data, split)
            formulas["group_distance_ratio"] = lambda h: group_distance_ratio(
                data.task.level.mean_by_row(data, h), labels
            )
    return formulas
