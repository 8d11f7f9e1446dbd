"""Communities by label propagation (Raghavan et al. 2007): each node takes its neighbours' commonest label."""

import numpy as np

from unsmooth.csr import Pattern
from unsmooth.kernels.launch import Kernel

_SWEEPS = 12
_SETTLED = 0.01  # The sweeps end once fewer than this share of the nodes change their label.


def communities(pattern: Pattern, labels: np.ndarray) -> np.ndarray:
    """Each node's community, under one of the starting `labels`, which are below the number of nodes."""
    found = labels.astype(np.int32)
    _propagate(1, 0, pattern.indptr, pattern.indices, found)
    return found


@Kernel
def _propagate(_start: int, _stop: int, indptr: np.ndarray, indices: np.ndarray, labels: np.ndarray) -> None:
    """A hash breaks ties, because a preference for low labels would let one label flood the graph."""
    votes = np.zeros(len(labels), np.int32)
    for _ in range(_SWEEPS):
        changes = 0
        for node in range(len(labels)):
            best, best_merit = labels[node], 0
            for edge in range(indptr[node], indptr[node + 1]):
                votes[labels[indices[edge]]] += 1
            for edge in range(indptr[node], indptr[node + 1]):
                label = labels[indices[edge]]
                merit = votes[label] * 2**32 + ((label ^ node) * 2654435761 & 0xFFFFFFFF)
                votes[label] = 0
                if merit > best_merit:
                    best, best_merit = label, merit
            changes += best != labels[node]
            labels[node] = best
        if changes < _SETTLED * len(labels):
            break
