"""The sum of the leaves that each row reaches in a set of decision trees."""

import numpy as np

from unsmooth.kernels.launch import Kernel

_ROWS_AT_ONCE = 128  # They stay in the cache while one tree after another passes over them.


@Kernel
def add_leaves(
    start: int,
    stop: int,
    x: np.ndarray,
    trees: np.ndarray,
    splits: np.ndarray,
    thresholds: np.ndarray,
    leaves: np.ndarray,
    out: np.ndarray,
) -> None:
    """The arrays are those of `Forest`, which checks their indices."""
    for first in range(start, stop, _ROWS_AT_ONCE):
        for tree in range(len(trees)):
            for row in range(first, min(first + _ROWS_AT_ONCE, stop)):
                node = trees[tree, 0]
                while node >= 0:
                    value = x[row, splits[node, 0]]
                    if np.isnan(value):
                        node = splits[node, 3]
                    else:
                        node = splits[node, 1] if value <= thresholds[node] else splits[node, 2]
                for output in range(leaves.shape[1]):
                    out[row, trees[tree, 1] + output] += leaves[-1 - node, output]
