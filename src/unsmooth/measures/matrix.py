"""What the measures share: the state as a float64 matrix, and samples that are the same on every call."""

import functools
import math
from collections.abc import Callable
from typing import Concatenate, ParamSpec

import numpy as np
from torch import Tensor

from unsmooth.errors import InputError

P = ParamSpec("P")
Array = Tensor | np.ndarray


def as_numpy(array: Array) -> np.ndarray:
    if not isinstance(array, Tensor):
        return np.asarray(array)
    array = array.detach().cpu()
    return (array.double() if array.is_floating_point() else array).numpy()


def as_matrix(state: Array) -> np.ndarray:
    h = as_numpy(state).astype(np.float64, copy=False)
    if h.ndim != 2 or not h.size:
        raise InputError(f"A state has the shape [nodes, width], with at least one of each, not {list(h.shape)}.")
    return h


def measure(formula: Callable[Concatenate[np.ndarray, P], float]) -> Callable[Concatenate[Array, P], float]:
    """Let a formula over a finite float64 matrix take any tensor. A state that has overflowed measures NaN."""

    @functools.wraps(formula)
    def measured(state: Array, /, *args: P.args, **kwargs: P.kwargs) -> float:
        h = as_matrix(state)
        return float(formula(h, *args, **kwargs)) if np.isfinite(h).all() else math.nan

    return measured


def divided(numerator: np.ndarray, denominator: np.ndarray | float) -> np.ndarray:
    """The quotient, with 0 / 0 = 0. Adding an epsilon instead would make a measure depend on scale."""
    return numerator / np.where(denominator == 0, 1, denominator)


def centred(h: np.ndarray) -> np.ndarray:
    """`h` less its mean row. Equal rows become exact zeros, which the rounded mean alone would not give."""
    shifted = h - h[0]
    return shifted - shifted.mean(axis=0)


def sample(count: int, most: int) -> np.ndarray:
    """The indices below `count`, or a fixed random choice of `most` of them, in order."""
    return np.arange(count) if count <= most else np.sort(np.random.default_rng(0).choice(count, most, replace=False))


def check_rows(h: Array, expected: int, what: str) -> None:
    if len(h) != expected:
        raise InputError(f"The state has {len(h):,} rows, but there are {expected:,} {what}.")
