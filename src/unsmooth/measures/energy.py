"""Dirichlet energy: how much the states of neighbours differ."""

from typing import Literal, get_args

import numpy as np
from scipy import sparse

from unsmooth.errors import unknown
from unsmooth.measures.adjacency import adjacency
from unsmooth.measures.matrix import Array, divided, measure

Energy = Literal["symmetric", "plain"]


@measure
def dirichlet_energy(
    h: np.ndarray, edge_index: Array, edge_weight: Array | None = None, *, kind: Energy = "symmetric"
) -> float:
    """tr(Hᵀ L H) / ‖H‖²_F, or 0 for an all-zero state.

    Args:
        kind: `symmetric` has L = I − Â, and is 0 where GCN layers lead: rows proportional to √(degree + 1).
            `plain` has L = D − A, and is 0 where attention and mean aggregation lead: equal rows.
    """
    return rayleigh_quotient(h, laplacian(edge_index, len(h), edge_weight, kind))


def laplacian(edge_index: Array, num_nodes: int, edge_weight: Array | None, kind: Energy) -> sparse.csr_array:
    if kind not in get_args(Energy):
        raise unknown("energy", kind, get_args(Energy))
    a = adjacency(edge_index, num_nodes, edge_weight)
    degree = a.sum(axis=1)
    scale = sparse.diags_array((degree + 1) ** (-0.5 if kind == "symmetric" else 0))
    return sparse.csr_array(scale @ (sparse.diags_array(degree) - a) @ scale)  # I − Â = D̃^-1/2 (D − A) D̃^-1/2


def rayleigh_quotient(h: np.ndarray, matrix: sparse.csr_array) -> float:
    unit = divided(h, float(np.linalg.norm(h)))
    return max(float(np.vdot(unit, matrix @ unit)), 0.0)
