"""From the edges as they were given to the graph that a network passes messages over."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch

from unsmooth.csr import Pattern, Sparse
from unsmooth.data.dataset import Dataset
from unsmooth.data.edges import Edges
from unsmooth.errors import InputError, warn
from unsmooth.fields import setting
from unsmooth.graph import Graph, Relations
from unsmooth.index import offsets


@dataclass(frozen=True, kw_only=True)
class Wiring:
    """A relation is a set of edges with weights of its own: one direction, one type, or one direction of one type."""

    direction: Literal["ignore", "keep"] = setting(
        "ignore", "With keep, the messages along the edges and those against them have separate weights."
    )
    edge_types: Literal["ignore", "keep"] = setting("ignore", "With keep, each type of edge has its own weights.")
    max_edge_types: int = setting(
        8, "With edge_types=keep, the largest number of sets of weights. The rarest types share the last.", least=2
    )
    repeated_edges: Literal["mean", "sum", "count"] = setting(
        "mean", "The weight of a pair that several edges join: the mean or the sum of their weights, or their number."
    )
    return_features: Literal["mean", "own"] = setting(
        "mean",
        "Whether an edge and its return edge get the mean of their features, or each keeps its own. "
        "It is own by default wherever edges have features, except for bonds.",
    )

    @property
    def kept(self) -> list[str]:
        """The settings by which it tells relations apart."""
        return [f"{name}=keep" for name in ("direction", "edge_types") if getattr(self, name) == "keep"]

    def count_relations(self, types: int) -> int:
        """The number of relations among so many types of edge. It is 0 if the edges are not told apart."""
        if not self.kept:
            return 0
        directions = 2 if self.direction == "keep" else 1
        return directions * (min(types, self.max_edge_types) if self.edge_types == "keep" else 1)

    def ranked_types(self, edges: Edges) -> tuple[str, ...]:
        """The types that a model tells apart, the commonest first. The model saves them."""
        if self.edge_types == "ignore" or edges.type is None:
            return ()
        counts = np.bincount(edges.type, minlength=len(edges.type_names))
        return tuple(name for _, name in sorted(zip(-counts, edges.type_names, strict=True)))

    def notes(self, edges: Edges) -> list[str]:
        notes = []
        if self.direction == "keep" and _lists_both_directions(edges):
            notes.append("Every edge has its return edge, so direction=keep finds the same neighbours both ways.")
        if len(rare := self.ranked_types(edges)[self.max_edge_types - 1 :]) > 1:
            notes.append(f"The {len(rare)} rarest types of edge share their weights. See max_edge_types.")
        return notes

    def graph(self, data: Dataset, types: Sequence[str], device: torch.device) -> Graph:
        """The undirected graph without loops, and its relations. `types` are the model's `ranked_types`."""
        merged = data.edges.undirected
        weight, attr = merged.weight, merged.attr
        keeps_features = self.return_features == "own" and attr is not None
        if not (self.kept or keeps_features or self.repeated_edges != "mean"):
            return Graph.from_edges(merged.index, data.num_nodes, weight, attr, data.ptr, device)
        edges = data.edges.take(np.flatnonzero(data.edges.index[0] != data.edges.index[1]))
        # Each edge carries one message forward and one back. Their entries are numbered as in the adjacency matrix.
        pairs, (source, target) = merged.index[0] * data.num_nodes + merged.index[1], edges.index
        messages = np.concatenate([target * data.num_nodes + source, source * data.num_nodes + target])
        entries = np.searchsorted(pairs, messages)
        weight, attr = self._merge(edges, entries, len(pairs), counts_twice=_lists_both_directions(edges))
        graph = Graph.from_edges(merged.index[::-1], data.num_nodes, weight, attr, data.ptr, device)
        graph.relations = self._relations(edges, entries, len(pairs), types, device) if self.kept else None
        return graph

    def _relations(
        self, edges: Edges, entries: np.ndarray, num_entries: int, types: Sequence[str], device: torch.device
    ) -> Relations:
        count, directed = self.count_relations(len(types)), self.direction == "keep"
        slots = self._type_slots(edges, types) if self.edge_types == "keep" else np.zeros(len(edges), int)
        relations = np.r_[2 * slots, 2 * slots + 1] if directed else np.r_[slots, slots]
        cells, cell_of_message = np.unique(entries * count + relations, return_inverse=True)
        weight, attr = self._merge(edges, cell_of_message, len(cells), not directed and _lists_both_directions(edges))
        pattern = Pattern(offsets(np.bincount(cells // count, minlength=num_entries)), cells % count, count)
        features = None if attr is None else torch.as_tensor(attr, device=device)
        return Relations(Sparse(pattern, torch.as_tensor(weight, device=device)), features)

    def _type_slots(self, edges: Edges, types: Sequence[str]) -> np.ndarray:
        """Which set of weights each edge has. Types are matched by name, since new data may number them differently."""
        if edges.type is None:
            raise InputError(
                "The model was trained with edge_types=keep, and these edges have no types. "
                "Give the column or the edge files that name them."
            )
        last = min(len(types), self.max_edge_types) - 1
        slots = {name: min(rank, last) for rank, name in enumerate(types)}
        if new := [edges.type_names[kind] for kind in np.unique(edges.type) if edges.type_names[kind] not in slots]:
            warn(f"Types of edge that are new to the model get the weights of {types[last]!r}: {', '.join(new[:5])}.")
        return np.array([slots.get(name, last) for name in edges.type_names], int)[edges.type]

    def _merge(
        self, edges: Edges, groups: np.ndarray, count: int, counts_twice: bool
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """The weight and the features of each group of messages. `groups` has the forward messages first."""
        sizes = np.bincount(groups, minlength=count)
        is_weighted = edges.weight is not None and self.repeated_edges != "count"
        totals = np.bincount(groups, np.tile(np.asarray(edges.weight), 2), count) if is_weighted else sizes
        weight = totals / (sizes if self.repeated_edges == "mean" else 2 if counts_twice else 1)
        if edges.attr is None:
            return weight.astype(np.float32), None
        messages = np.arange(len(groups))
        if self.return_features == "own":  # A message back borrows its edge's features only if no edge goes that way.
            messages = messages[(messages < len(edges)) | ~np.isin(groups, groups[: len(edges)])]
        sums = np.zeros((count, edges.num_features))
        np.add.at(sums, groups[messages], edges.attr[messages % max(len(edges), 1)])
        attr = sums / np.bincount(groups[messages], minlength=count)[:, None]
        return weight.astype(np.float32), attr.astype(np.float32)


def _lists_both_directions(edges: Edges) -> bool:
    """Whether the list equals its reverse, which is how PyG writes an undirected graph. Each pair then counts once."""
    source, target = edges.index
    forward, back = source * edges.num_nodes + target, target * edges.num_nodes + source
    ties = [values for values in (edges.weight, edges.type) if values is not None]
    one, other = np.lexsort((*ties, forward)), np.lexsort((*ties, back))
    return np.array_equal(forward[one], back[other]) and all(np.array_equal(tie[one], tie[other]) for tie in ties)
