"""Edges as the user gave them, and the undirected form that a model takes by default."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse


@dataclass(frozen=True, kw_only=True, eq=False)
class Edges:
    """A list of directed edges, which may hold repeats and loops.

    Attributes:
        index: int64 [2, edges], the source and then the target.
        weight: float32 [edges], not negative.
        attr: float32 [edges, edge features].
        type: int64 [edges], each edge's position in `type_names`.
    """

    index: np.ndarray
    num_nodes: int
    weight: np.ndarray | None = None
    attr: np.ndarray | None = None
    type: np.ndarray | None = None
    type_names: tuple[str, ...] = ()

    def __len__(self) -> int:
        return self.index.shape[1]

    @property
    def num_features(self) -> int:
        return 0 if self.attr is None else self.attr.shape[1]

    @property
    def loops(self) -> int:
        """How many edges join a node to itself."""
        return int(np.count_nonzero(self.index[0] == self.index[1]))

    @property
    def repeats(self) -> int:
        """How many edges join a pair of nodes that an earlier edge joins, in either direction."""
        return len(self) - self.loops - len(self.undirected) // 2

    @cached_property
    def is_directed(self) -> bool:
        """Whether some edge has no return edge."""
        adjacency = sparse.csr_array((np.ones(len(self), dtype=bool), tuple(self.index)), shape=(self.num_nodes,) * 2)
        return (adjacency != adjacency.T).nnz > 0

    def take(self, edges: np.ndarray | slice) -> Self:
        weight, attr, kind = (
            None if values is None else values[edges] for values in (self.weight, self.attr, self.type)
        )
        return replace(self, index=self.index[:, edges], weight=weight, attr=attr, type=kind)

    def with_reverses(self, undirected: np.ndarray | bool = True) -> Self:
        """Add the reverse of each `undirected` edge but the loops, for a source that lists such an edge once."""
        reversible = np.flatnonzero(undirected & (self.index[0] != self.index[1]))
        both = self.take(np.append(np.arange(len(self)), reversible))
        return replace(both, index=np.hstack([self.index, self.index[::-1, reversible]]))

    @cached_property
    def undirected(self) -> "Edges":
        """Each pair of different nodes once in each direction, sorted by source and then target, without types.

        A pair's weight and attributes are the means over the edges that join it. The result depends neither on the
        order nor on the direction of the edges.
        """
        kept = self.index[0] != self.index[1]
        source, target = self.index[:, kept]
        keys = np.concatenate([source * self.num_nodes + target, target * self.num_nodes + source])
        del source, target

        origins = np.empty(0, dtype=np.int64)
        if self.weight is not None or self.attr is not None:
            origins = np.tile(np.flatnonzero(kept), 2)[np.argsort(keys)]
        keys.sort()
        is_first = np.ones(len(keys), dtype=bool)
        is_first[1:] = keys[1:] != keys[:-1]
        keys = keys[is_first]

        index = np.empty((2, len(keys)), dtype=np.int64)
        np.divmod(keys, max(self.num_nodes, 1), out=(index[0], index[1]))
        return Edges(
            index=index,
            num_nodes=self.num_nodes,
            weight=None if self.weight is None else _mean_of_runs(self.weight[origins], is_first),
            attr=None if self.attr is None else _mean_of_runs(self.attr[origins], is_first),
        )


def _mean_of_runs(values: np.ndarray, is_first: np.ndarray) -> np.ndarray:
    if is_first.all():
        return values.astype(np.float32)
    starts = np.flatnonzero(is_first)
    sums = np.add.reduceat(values, starts, axis=0, dtype=np.float64)
    return (sums.T / np.diff(starts, append=len(is_first))).T.astype(np.float32)
