"""What a link model is asked: the scores of given pairs, or the best new links of each node."""

import numpy as np
import pandas as pd

from unsmooth import progress
from unsmooth.data.dataset import Dataset
from unsmooth.data.link_tasks import with_pairs
from unsmooth.data.tables.pairs import GivenPairs
from unsmooth.errors import InputError, warn
from unsmooth.links import NO_SIDE
from unsmooth.models.link_candidates import Candidates, best_of_each
from unsmooth.models.model import Model
from unsmooth.models.predictions import ends_table, with_kept_columns

_LEAST_PAIRS_AT_A_TIME = 2**18


def scored_pairs(model: Model, data: Dataset, given: GivenPairs) -> pd.DataFrame:
    """One row for each given pair. One that the graph already has is `known`, and is scored with its edge hidden."""
    assert data.links is not None
    space, nodes, (source, target) = data.links.space, given.nodes, given.ends.values()
    reasons = np.full(nodes.shape[1], "", object)
    reasons[~space.holds(nodes)] = "one node twice" if space.sides is None else "not one node of each side"
    for end, ids in ((nodes[1], target), (nodes[0], source)):
        reasons[end < 0] = [f"unknown id {name}" if name else "no id" for name in ids[end < 0]]
    rows, scores, known = np.flatnonzero(reasons == ""), np.full(len(reasons), np.nan), np.full(len(reasons), None)
    if len(rows):
        scores[rows] = model.task.target.decode(_logits(model, data, nodes[:, rows]))
    known[rows] = np.isin(space.numbers(nodes[:, rows]), space.numbers(data.links.pairs))
    table = pd.DataFrame(given.ends | {"score": scores, "known": known, "reason": reasons})
    return with_kept_columns(table, given.kept, len(table.columns))


def suggested_links(model: Model, data: Dataset, top: int) -> pd.DataFrame:
    """For each node, or each source of a two-sided graph, the `top` best links that it does not have yet."""
    if isinstance(top, bool) or not isinstance(top, int | np.integer) or top < 1:
        raise InputError(f"--top is the number of links to suggest for each node: a whole number from 1, not {top!r}.")
    assert data.links is not None
    if (sides := data.links.space.sides) is not None and (sideless := np.count_nonzero(sides == NO_SIDE)):
        warn(f"{sideless:,} nodes have no edge that shows their side, so they are in no suggestion.")
    candidates, tables = Candidates(data, top), []
    size = max(_pairs_at_a_time(data) // candidates.most, 1)
    groups = np.split(candidates.sources, range(size, len(candidates.sources), size))
    with progress.bar("Suggesting links", len(groups)) as advance:
        for sources in groups:
            pairs = candidates.of(sources)
            logits = _logits(model, data, pairs)
            best, ranks = best_of_each(pairs[0], logits, top)
            scores = pd.DataFrame({"rank": ranks, "score": model.task.target.decode(logits[best])})
            tables.append(pd.concat([ends_table(data, pairs[:, best]), scores], axis=1))
            advance("")
    return pd.concat(tables, ignore_index=True)


def _pairs_at_a_time(data: Dataset) -> int:
    """The model goes over the whole graph for each group of pairs, so a larger graph gets larger groups."""
    return max(_LEAST_PAIRS_AT_A_TIME, 2 * data.num_nodes + len(data.edges))


def _logits(model: Model, data: Dataset, pairs: np.ndarray) -> np.ndarray:
    size = _pairs_at_a_time(data)
    groups = (pairs[:, start : start + size] for start in range(0, pairs.shape[1], size))
    return np.concatenate([np.zeros(0), *(model.logits(with_pairs(data, some))[:, 0] for some in groups)])
