"""From a graph to a link task: its links as rows, the links that are held out, and the pairs that are asked about."""

from dataclasses import replace

import numpy as np

from unsmooth.data.dataset import Dataset, Split
from unsmooth.data.edges import Edges
from unsmooth.data.splits import make_split
from unsmooth.errors import InputError, warn
from unsmooth.links import NO_SIDE, SOURCE_SIDE, TARGET_SIDE, LinkKind, Links, PairSpace, fold_of, pair_keys
from unsmooth.tasks.link_level import LinkLevel
from unsmooth.tasks.task import Task

MOST_TRAINING_ROWS = 100_000  # A network trains on all the visible links. These rows are for trees and for scores.
_STREAM = 3  # Splits and `--missing` draw from the streams 0 to 2 of the same seed.


def link_task(edges: Edges, directed: str | None, has_two_kinds: bool = False) -> Task:
    """`directed` is the option. Without it, links have a direction if some have a return edge and others have none."""
    source, target = edges.index[:, edges.index[0] != edges.index[1]]
    if not len(source):
        raise InputError("There are no edges between different nodes, so there is no link to learn from.")
    kind: LinkKind
    if has_two_kinds or (directed is None and not np.isin(source, target).any()):
        if directed is not None:
            raise InputError("Leave out --directed: these links join two kinds of node. See --bipartite.")
        if not has_two_kinds:
            warn(
                "No node is both a source and a target, so links were taken to join two kinds of node. If they are "
                "one kind, give --directed no or --directed yes."
            )
        kind = "two-sided"
    elif directed is not None or not edges.is_directed:
        kind = "directed" if directed == "yes" else "undirected"
    elif np.isin(source * edges.num_nodes + target, target * edges.num_nodes + source).any():
        warn("Only some edges have a return edge, so links were taken to be directed. If not, give --directed no.")
        kind = "directed"
    else:
        warn("No edge has a return edge, so links were taken to be undirected. If not, give --directed yes.")
        kind = "undirected"
    return Task.of(level="link", links=kind, kind="multilabel", targets=("link",), metric="roc_auc")


def with_links(data: Dataset, is_other_kind: np.ndarray | None = None) -> Dataset:
    """The data, whose task is on links, with a row for each distinct link. Its two directions are one group.

    `is_other_kind` marks the nodes of the second kind, if their ids show it.
    """
    assert isinstance(data.task.level, LinkLevel)
    kind, index = data.task.level.kind, data.edges.index[:, data.edges.index[0] != data.edges.index[1]]
    space = PairSpace(kind, data.num_nodes, _sides(data, index, is_other_kind) if kind == "two-sided" else None)
    pairs = space.pairs(np.unique(space.numbers(index)))
    groups = np.unique(pair_keys(pairs, data.num_nodes), return_inverse=True)[1]
    links = Links(space=space, pairs=pairs)
    return replace(data, links=links, y=np.ones((len(groups), 1)), groups=groups, ptr=None, public_splits=())


def _sides(data: Dataset, index: np.ndarray, is_other_kind: np.ndarray | None) -> np.ndarray:
    sides = np.full(data.num_nodes, NO_SIDE, np.int8)
    if is_other_kind is not None and index.size:
        sides[:] = np.where(is_other_kind == is_other_kind[index[0, 0]], SOURCE_SIDE, TARGET_SIDE)
    else:
        sides[index[0]], sides[index[1]] = SOURCE_SIDE, TARGET_SIDE
    if (sides[index[0]] == sides[index[1]]).any():
        raise InputError(
            f"The links were taken to join two kinds of node, and some edges of {data.name} join nodes of one kind. "
            "Remove those edges, or train with --directed no or --directed yes."
        )
    return sides


def row_of_each_edge(data: Dataset) -> np.ndarray:
    """The row of the link that each edge gives, or −1 for a loop."""
    assert data.links is not None
    space, index = data.links.space, data.edges.index
    rows = np.searchsorted(space.numbers(data.links.pairs), space.numbers(index))
    return np.where(index[0] == index[1], -1, rows)


def hold_out(data: Dataset, seed: int) -> Dataset:
    """A link task as a model may see it with this seed. Any other data comes back as it is.

    Only the edges of the training links are left. Each part gets as many pairs without a link as it has links. They
    avoid the links of that part and of the earlier ones, so nothing that is held out shapes an earlier part.
    """
    if (links := data.links) is None or links.visible is not None:
        return data
    split, space = make_split(data, seed), links.space
    numbers, pairs, labels = space.numbers(links.pairs), [], []
    if (free := space.size - len(numbers)) < (needed := max(len(split.val), len(split.test))):
        raise InputError(
            f"{data.name} is too dense to predict links: {free:,} of its {space.size:,} pairs have no link, and "
            f"{needed:,} are needed to compare the held-out links with. Keep the strongest edges, or hold out fewer "
            "with --split."
        )
    barred = numbers[split.train], numbers[np.union1d(split.train, split.val)], numbers
    for part, rows in enumerate((split.train, split.val, split.test)):
        random = np.random.default_rng([seed % 2**64, _STREAM, part])
        if part == 0 and 2 * len(rows) > MOST_TRAINING_ROWS:
            rows = np.sort(random.choice(rows, MOST_TRAINING_ROWS // 2, replace=False))
        pairs.append(np.hstack([links.pairs[:, rows], space.sample(len(rows), barred[part], random)]))
        labels.append(np.repeat([1.0, 0.0], len(rows)))

    is_visible = np.isin(row_of_each_edge(data), split.train)
    is_visible &= True if links.withheld is None else ~links.withheld
    seen = with_pairs(replace(data, edges=data.edges.take(np.flatnonzero(is_visible))), np.hstack(pairs))
    train, val, test = np.split(np.arange(len(seen.y)), np.cumsum([len(each) for each in labels[:2]]))
    assert seen.links is not None and seen.links.folds is not None
    seen.links.folds[train] = fold_of(pairs[0])
    return replace(
        seen,
        links=replace(seen.links, visible=barred[0]),
        y=np.concatenate(labels)[:, None],
        public_splits=(Split(train, val, test),),
    )


def with_pairs(data: Dataset, pairs: np.ndarray) -> Dataset:
    """The same graph, whose rows are these pairs, without labels."""
    assert data.links is not None
    space, keys = data.links.space, pair_keys(pairs, data.num_nodes)
    are_neighbours = np.isin(keys, pair_keys(data.edges.index, data.num_nodes))
    links = Links(space=space, pairs=space.oriented(pairs), folds=np.where(are_neighbours, fold_of(pairs), -1))
    return replace(data, links=links, y=np.full((len(keys), 1), np.nan), groups=None, public_splits=())


def node_ids(data: Dataset) -> np.ndarray:
    """Each node's id, or its number if it has none."""
    if data.listing is None:
        return np.arange(data.num_nodes)
    ids, kept = np.empty(data.num_nodes, object), data.listing.rows >= 0
    ids[data.listing.rows[kept]] = data.listing.ids[kept]
    return ids
