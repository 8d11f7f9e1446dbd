"""Measures of a layer's state [nodes, width], in float64 and in memory that grows linearly with the graph."""

from unsmooth.measures.cosine import mad, mad_gap
from unsmooth.measures.energy import dirichlet_energy
from unsmooth.measures.euclidean import col_diff, group_distance_ratio, row_diff
from unsmooth.measures.flow import dead_units, gradient_norm, signal
from unsmooth.measures.layers import measure_layers
from unsmooth.measures.probe_score import linear_probe
from unsmooth.measures.rank import effective_rank

__all__ = [
    "col_diff",
    "dead_units",
    "dirichlet_energy",
    "effective_rank",
    "gradient_norm",
    "group_distance_ratio",
    "linear_probe",
    "mad",
    "mad_gap",
    "measure_layers",
    "row_diff",
    "signal",
]
