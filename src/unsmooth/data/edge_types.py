"""Number the types of edges, so that a type has the same number in training and in prediction."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from unsmooth.data.edges import Edges
from unsmooth.errors import warn


def numbered_like(edges: Edges, trained: Sequence[str], name: str) -> Edges:
    """Give new edges the type numbers of the training data, whose types were `trained`.

    Types that are new come after those. Edges without types stay so. A model that reads types must check for both.
    """
    if edges.type is None or not trained:
        return replace(edges, type=None, type_names=())
    number = {kind: at for at, kind in enumerate(dict.fromkeys((*trained, *edges.type_names)))}
    if new := list(number)[len(trained) :]:
        warn(f"{name} has types of edges that the training data did not have: {', '.join(map(repr, new[:10]))}.")
    renumbered = np.array([number[kind] for kind in edges.type_names], dtype=np.int64)
    return replace(edges, type=renumbered[edges.type], type_names=tuple(number))
