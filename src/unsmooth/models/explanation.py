"""The columns of `--explain`: the nearest training molecules, or the columns and neighbours that mattered most.

An effect is the prediction minus the one that the model makes when something is hidden from it.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import lsqr

from unsmooth import progress
from unsmooth.data.dataset import Dataset
from unsmooth.errors import InputError
from unsmooth.models.model import Model
from unsmooth.models.occlusion import effects_of_columns, input_columns, without_columns, without_edges
from unsmooth.models.reference import Molecules
from unsmooth.models.row_keys import row_ids
from unsmooth.tasks.targets import Classes

SHOWN = 3
COLUMN_PASSES = 64
ROUNDS, GROUPS = 5, 12  # In each round the edges are dealt into groups, and each group is hidden once.
_DAMPING = 0.5
_NOISE = 1e-5  # As a share of the largest prediction.

Effect = Callable[[Dataset], np.ndarray]


def explanation(model: Model, data: Dataset) -> dict[str, np.ndarray]:
    if data.smiles is not None:
        return _nearest_molecules(model, data)
    model = model.pinned_to(data)
    columns, has_neighbours = input_columns(data), not data.task.level.many_graphs
    passes = min(len(columns), COLUMN_PASSES) + (ROUNDS * GROUPS if has_neighbours else 0)
    with progress.bar("Explaining", passes) as advance:
        effect = _effect_on_predictions(model, data, advance)
        effects = effects_of_columns(columns, lambda some: effect(without_columns(model, data, some)), COLUMN_PASSES)
        by_row = np.column_stack(list(effects.values()))
        names, order = np.array([some.name for some in effects], object), np.argsort(-abs(by_row), 1, kind="stable")
        found = _numbered("column", names[order[:, :SHOWN]], np.take_along_axis(by_row, order[:, :SHOWN], 1))
        return found | (_neighbours(data, effect) if has_neighbours else {})


def _nearest_molecules(model: Model, data: Dataset) -> dict[str, np.ndarray]:
    if not isinstance(reference := model.reference, Molecules):
        raise InputError("This model was saved without its training molecules, so it cannot --explain. Train it again.")
    positions, similarities = reference.nearest(data, np.arange(len(data.y)), SHOWN)
    target, (smiles, ids), found = model.task.target, reference.smiles_and_ids.T, {}
    for rank, (nearest, similarity) in enumerate(zip(positions.T, similarities.T, strict=True), start=1):
        found[f"nearest_{rank}"] = smiles[nearest]
        if any(ids):
            found[f"nearest_{rank}_id"] = ids[nearest]
        found[f"nearest_{rank}_similarity"] = similarity.round(4)
        found |= target.by_target(f"nearest_{rank}_measured", target.label_values(reference.y[nearest]))
    return found


def _effect_on_predictions(model: Model, data: Dataset, advance: Callable[[str], None]) -> Effect:
    """The effect on each row's value, or on the probability of its predicted class.

    With several targets it is the mean size of the effects, in probabilities or in standard deviations.
    """
    target = model.task.target
    outputs_of = target.decode if len(target.names) == 1 else target.link
    whole = outputs_of(model.logits(data))
    shown = np.arange(len(whole)), whole.argmax(1) if isinstance(target, Classes) else 0

    def effect(occluded: Dataset) -> np.ndarray:
        change = whole - outputs_of(model.logits(occluded))
        change[abs(change) < _NOISE * abs(whole).max()] = 0
        advance("")
        return (change[shown] if len(target.names) == 1 else abs(change).mean(1)).astype(np.float32)

    return effect


def _neighbours(data: Dataset, effect: Effect) -> dict[str, np.ndarray]:
    """Hiding one edge at a time would take a pass for each. So many are hidden at once, in several rounds.

    The effect of a pass on a node is then taken as the sum of the effects of its hidden neighbours, and those are found
    by ridge regression.
    """
    ends = np.sort(data.edges.index, axis=0)
    keys, pair_of_edge = np.unique(ends[0] * data.num_nodes + ends[1], return_inverse=True)
    pairs = np.array(np.divmod(keys, data.num_nodes))
    groups = np.random.default_rng(0).integers(GROUPS, size=(ROUNDS, len(keys)), dtype=np.int8)
    observed = np.concatenate(
        [effect(without_edges(data, (of_pair == group)[pair_of_edge])) for of_pair in groups for group in range(GROUPS)]
    )
    nodes, neighbours = pairs.ravel(), pairs[::-1].ravel()
    passes = np.tile(groups, 2).T + GROUPS * np.arange(ROUNDS)
    entries = (passes * data.num_nodes + nodes[:, None]).ravel()
    starts = ROUNDS * np.arange(len(nodes) + 1)
    hidden = sparse.csc_array((np.ones(len(entries), np.float32), entries, starts), (len(observed), len(nodes)))
    effects = lsqr(hidden, observed, damp=_DAMPING, iter_lim=30)[0]
    return _strongest(row_ids(data), nodes, neighbours, effects * (nodes != neighbours))


def _strongest(
    ids: np.ndarray, nodes: np.ndarray, neighbours: np.ndarray, effects: np.ndarray
) -> dict[str, np.ndarray]:
    order = np.lexsort((-abs(effects), nodes))
    ranks = np.arange(len(order)) - np.searchsorted(nodes[order], nodes[order])
    chosen, ranks = order[ranks < SHOWN], ranks[ranks < SHOWN]
    names, values = np.full((len(ids), SHOWN), None), np.zeros((len(ids), SHOWN), np.float32)
    names[nodes[chosen], ranks], values[nodes[chosen], ranks] = ids[neighbours[chosen]], effects[chosen]
    return _numbered("neighbour", names, values)


def _numbered(heading: str, names: np.ndarray, effects: np.ndarray) -> dict[str, np.ndarray]:
    """From two arrays [rows, ranks]. What had no effect is left blank."""
    found = {}
    for rank, (name, effect) in enumerate(zip(names.T, effects.T, strict=True), start=1):
        found[f"{heading}_{rank}"] = np.where(effect != 0, name, np.array(None))
        found[f"{heading}_{rank}_effect"] = np.where(effect != 0, effect, np.nan)
    return found
