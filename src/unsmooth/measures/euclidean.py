"""Euclidean distances: row-diff and col-diff (Zhao and Akoglu 2020), group distance ratio (Zhou et al. 2020)."""

import math

import numpy as np

from unsmooth.measures.matrix import Array, as_numpy, centred, check_rows, divided, measure, sample

MOST_ROWS = 4096
TILE = 256
LARGEST_RATIO = 1e6


@measure
def row_diff(h: np.ndarray) -> float:
    """(1 / n²) Σ_ij ‖h_i − h_j‖ over the rows of a state [n, width]. Estimated from 4,096 rows if there are more."""
    rows = h[sample(len(h), MOST_ROWS)]
    return _distance_sum(rows) / max(math.comb(len(rows), 2), 1) * (len(h) - 1) / len(h)


@measure
def col_diff(h: np.ndarray) -> float:
    """`row_diff` of the columns, each first divided by its L1 norm. A dead column stays zero."""
    return row_diff(divided(h, np.abs(h).sum(axis=0)).T)


@measure
def group_distance_ratio(h: np.ndarray, labels: Array) -> float:
    """The mean distance between rows of different classes over that between different rows of one class.

    It is 1 on noise and on a collapsed state, at most 10⁶, and NaN without a pair of each kind.

    Args:
        labels: [n] class indices. Rows with a negative or NaN label are left out.
    """
    classes = as_numpy(labels).reshape(-1)
    check_rows(h, len(classes), "labels")
    known = np.flatnonzero(classes >= 0)
    known = known[sample(len(known), MOST_ROWS)]
    h, classes = h[known], classes[known]
    groups = [h[classes == label] for label in np.unique(classes)]
    pairs_within = sum(math.comb(len(group), 2) for group in groups)
    pairs_between = math.comb(len(h), 2) - pairs_within
    if not pairs_within or not pairs_between:
        return math.nan
    sum_within = sum(map(_distance_sum, groups))
    within, between = sum_within / pairs_within, (_distance_sum(h) - sum_within) / pairs_between
    return between / max(within, between / LARGEST_RATIO) if between else 1.0


def _distance_sum(h: np.ndarray) -> float:
    """Σ_{i<j} ‖h_i − h_j‖, one tile of pairs at a time."""
    h = centred(h)  # Or ‖a‖² + ‖b‖² − 2 a·b would cancel to noise on a state that has nearly collapsed.
    squares, ones = np.square(h).sum(axis=1), np.ones(len(h))
    left, right = np.column_stack([-2 * h, squares, ones]), np.column_stack([h, ones, squares])
    total = 0.0
    for i in range(0, len(h), TILE):
        for j in range(i, len(h), TILE):
            tile = left[i : i + TILE] @ right[j : j + TILE].T
            np.sqrt(np.maximum(tile, 0, out=tile), out=tile)
            total += (np.triu(tile, 1) if i == j else tile).sum()
    return total
