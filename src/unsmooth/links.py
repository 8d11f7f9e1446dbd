"""The pairs of nodes that a link task scores, and how pairs without a link are drawn."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np
from scipy import sparse

LinkKind = Literal["undirected", "directed", "two-sided"]

FOLDS = 10
SOURCE_SIDE, TARGET_SIDE, NO_SIDE = 0, 1, -1
_ENTRIES_AT_A_TIME = 2**22


@dataclass(frozen=True, eq=False)
class PairSpace:
    """All the pairs that could be links. They are numbered, so that a sample needs no retries however dense a graph is.

    An undirected pair has its lower node first, and a two-sided one its source.

    Attributes:
        sides: For a two-sided graph, int8 [nodes]: the side of each node.
    """

    kind: LinkKind
    num_nodes: int
    sides: np.ndarray | None = None

    @property
    def size(self) -> int:
        return int(self._starts[-1])

    def oriented(self, pairs: np.ndarray) -> np.ndarray:
        """The pairs [2, pairs], each in the order in which this space holds it."""
        if self.sides is not None:
            return np.where(self.sides[pairs[0]] == TARGET_SIDE, pairs[::-1], pairs)
        return np.sort(pairs, axis=0) if self.kind == "undirected" else pairs

    def holds(self, pairs: np.ndarray) -> np.ndarray:
        if self.sides is None:
            return pairs[0] != pairs[1]
        return self.sides[pairs[0]] + self.sides[pairs[1]] == SOURCE_SIDE + TARGET_SIDE

    def numbers(self, pairs: np.ndarray) -> np.ndarray:
        source, target = self.oriented(pairs)
        if self.sides is not None:
            return self._starts[source] + np.searchsorted(self._targets, target)
        return self._starts[source] + target - (source + 1 if self.kind == "undirected" else target > source)

    def pairs(self, numbers: np.ndarray) -> np.ndarray:
        source = np.searchsorted(self._starts, numbers, side="right") - 1
        place = numbers - self._starts[source]
        if self.sides is not None:
            return np.stack([source, self._targets[place]])
        return np.stack([source, place + (source + 1 if self.kind == "undirected" else place >= source)])

    def sample(self, count: int, barred: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """Pairs whose numbers are not among the sorted, distinct `barred`. They repeat only if there are too few."""
        free = self.size - len(barred)
        ranks = np.sort(random.choice(free, count, replace=count > free))
        numbers = ranks + np.searchsorted(barred - np.arange(len(barred)), ranks, side="right")
        return self.pairs(random.permutation(numbers))

    @cached_property
    def _targets(self) -> np.ndarray:
        return np.flatnonzero(self.sides == TARGET_SIDE)

    @cached_property
    def _starts(self) -> np.ndarray:
        """The number of each node's first pair, and then the number of all pairs."""
        if self.sides is not None:
            counts = len(self._targets) * (self.sides == SOURCE_SIDE)
        elif self.kind == "undirected":
            counts = np.arange(self.num_nodes)[::-1]
        else:
            counts = np.full(self.num_nodes, self.num_nodes - 1)
        return np.append(0, np.cumsum(counts, dtype=np.int64))


@dataclass(frozen=True, kw_only=True, eq=False)
class Links:
    """The rows of a link task. As they are read, they are the distinct links. `hold_out` adds pairs without a link.

    No pair is scored while its own edge can be seen. So the edges fall into `FOLDS` folds, and a row whose nodes are
    neighbours is scored on the graph without that fold. The training rows without a link are treated alike.

    Attributes:
        pairs: int64 [2, rows].
        folds: int8 [rows]: the fold that is hidden from each row, or −1. None until links are held out.
        visible: The sorted numbers in `space` of the links that a model may see. None until then, too.
        withheld: bool [edges]: the edges that are hidden even if their link trains, such as its later repeats.
    """

    space: PairSpace
    pairs: np.ndarray
    folds: np.ndarray | None = None
    visible: np.ndarray | None = None
    withheld: np.ndarray | None = None

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, pairs=self.pairs[:, rows], folds=None if self.folds is None else self.folds[rows])


def pair_keys(pairs: np.ndarray, num_nodes: int) -> np.ndarray:
    """A number for each pair, which is the same in both directions."""
    return pairs.min(0).astype(np.int64) * num_nodes + pairs.max(0)


def fold_of(pairs: np.ndarray) -> np.ndarray:
    """The fold of the edge between each pair of nodes. It depends on nothing else, and not on their order."""
    low, high = np.sort(pairs, axis=0).astype(np.uint64)
    mixed = (low * 0x9E3779B97F4A7C15 + high) * 0xBF58476D1CE4E5B9
    return ((mixed ^ (mixed >> 29)) * 0x94D049BB133111EB >> 32).astype(np.int64) % FOLDS


def row_products(left: sparse.csr_array, right: sparse.csr_array, pairs: np.ndarray) -> sparse.csr_array:
    """[pairs, columns]: for each pair (i, j), row i of `left` times row j of `right`, entry by entry.

    On an adjacency matrix, that gives each pair's common neighbours.
    """
    entries = np.diff(left.indptr)[pairs[0]] + np.diff(right.indptr)[pairs[1]]
    products = [left[pairs[0, block]].multiply(right[pairs[1, block]]) for block in blocks(entries)]
    return products[0] if len(products) == 1 else sparse.vstack(products, format="csr")


def blocks(entries: np.ndarray) -> Iterator[np.ndarray]:
    """Consecutive rows, as many at a time as have a few million of these entries between them."""
    block_of_row = np.cumsum(entries, dtype=np.int64) // _ENTRIES_AT_A_TIME
    return iter(np.split(np.arange(len(entries)), np.flatnonzero(np.diff(block_of_row)) + 1))
