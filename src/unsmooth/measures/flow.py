"""Whether the signal gets through a layer, and the gradient gets back."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.autograd.graph import GradientEdge

from unsmooth.errors import InputError
from unsmooth.measures.matrix import as_numpy, measure


@measure
def signal(h: np.ndarray) -> float:
    """The root mean square of a state."""
    return math.sqrt(np.square(h).mean())


@measure
def dead_units(h: np.ndarray) -> float:
    """The share of columns that are zero on every node."""
    return float(np.mean(~h.any(axis=0)))


def gradient_norm(loss: Tensor, states: Sequence[Tensor | GradientEdge]) -> list[float]:
    """‖∂ loss / ∂ H‖_F for each state H, or 0 if the loss does not depend on it. No `.grad` is touched.

    Taken at the state, it is defined for layers that share their weights or have none. Weights may be passed too.
    """
    if not loss.requires_grad or any(isinstance(state, Tensor) and not state.requires_grad for state in states):
        raise InputError("The loss or a state has no gradient. Compute both outside torch.no_grad(), undetached.")
    gradients = torch.autograd.grad(loss, states, retain_graph=True, allow_unused=True)  # type: ignore[arg-type]
    return [0.0 if gradient is None else float(np.linalg.norm(as_numpy(gradient))) for gradient in gradients]
