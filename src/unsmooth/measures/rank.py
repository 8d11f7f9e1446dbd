"""Effective rank (Roy and Vetterli 2007): how many directions a state really uses."""

import numpy as np
from scipy.special import entr

from unsmooth.measures.matrix import measure


@measure
def effective_rank(h: np.ndarray) -> float:
    """exp(−Σ p_k ln p_k), where p holds the singular values divided by their sum. 1 if collapsed, 0 if all zero."""
    values = np.linalg.svd(h, compute_uv=False)
    return np.exp(entr(values / values.sum()).sum()) if values.any() else 0.0
