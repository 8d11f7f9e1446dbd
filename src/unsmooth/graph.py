"""The prepared graph: CSR structure, its transpose and its normalisations, each built once."""

from copy import copy
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from unsmooth.csr import Pattern, Sparse, edge_arrays
from unsmooth.errors import InputError
from unsmooth.index import Index, is_host, offsets, ranges, take, upload
from unsmooth.links import Links, row_products

Operator = Literal["symmetric", "row", "loops", "mean", "sum"]


@dataclass(frozen=True, eq=False)
class Relations:
    """Which relations join each pair of neighbours. A relation is a direction of the edges, a type, or both.

    Attributes:
        weights: [edges, relations], with a row for each entry of the graph's adjacency.
        attr: The edge features of each entry of `weights`.
    """

    weights: Sparse
    attr: Tensor | None

    def take(self, edges: np.ndarray | Index) -> "Relations":
        part, cells = self.weights.pattern.take_rows(Index.of(edges, self.weights.values.device))
        attr = None if self.attr is None else take(self.attr, cells)
        return Relations(Sparse(part, take(self.weights.values, cells)), attr)


@dataclass(frozen=True, eq=False)
class KnownLabels:
    """The labels that a model takes as inputs.

    Attributes:
        values: [nodes, channels], with zeros for a node whose label is not shown.
        folds: The fold of each node that has a label, and −1 for the others. A fold's labels are hidden together.
    """

    values: Tensor
    folds: np.ndarray

    def take(self, nodes: np.ndarray) -> "KnownLabels":
        return KnownLabels(take(self.values, nodes), self.folds[nodes])


class Graph:
    """One graph without loops, or several as the diagonal blocks of one.

    Attributes:
        edge_attr: [edges, features], in the order of the adjacency's entries.
        ptr: Graph g has the nodes from ptr[g] up to ptr[g + 1].
        relations: None unless a model tells directions or types of edges apart.
        labels: None unless a model takes known labels as inputs.
        links: In a link task, the pairs that are scored on it.
    """

    def __init__(self, adjacency: Sparse, edge_attr: Tensor | None = None, ptr: np.ndarray | None = None) -> None:
        self.adjacency = adjacency
        self.edge_attr = edge_attr
        self.num_nodes = adjacency.shape[0]
        self.device = adjacency.values.device
        self.ptr = np.array([0, self.num_nodes]) if ptr is None else ptr
        self._operators: dict[Operator, Sparse] = {"sum": adjacency}
        self.relations: Relations | None = None
        self.labels: KnownLabels | None = None
        self.links: Links | None = None
        self._by_relation: list[Graph] = []

    @staticmethod
    def from_edges(
        edge_index: np.ndarray,
        num_nodes: int,
        weight: np.ndarray | None = None,
        attr: np.ndarray | None = None,
        ptr: np.ndarray | None = None,
        device: torch.device | str = "cpu",
    ) -> "Graph":
        source, target = edge_arrays(edge_index)
        pattern, order = Pattern.of(target, source, (num_nodes, num_nodes))
        values = np.ones(len(order), np.float32) if weight is None else weight[order]
        edge_attr = None if attr is None else torch.as_tensor(attr[order], dtype=torch.float32, device=device)
        return Graph(Sparse(pattern, torch.as_tensor(values, dtype=torch.float32, device=device)), edge_attr, ptr)

    @cached_property
    def edge_index(self) -> Tensor:
        _, target, source = self.adjacency.pattern.tensors(self.device)
        return torch.stack([source, target])

    @cached_property
    def nodes(self) -> np.ndarray:
        """Its nodes' numbers in the graph that it was cut from."""
        return np.arange(self.num_nodes)

    @property
    def num_graphs(self) -> int:
        return len(self.ptr) - 1

    @cached_property
    def members(self) -> Pattern:
        """[graphs, nodes]: which nodes each graph has."""
        return Pattern(self.ptr, np.arange(self.num_nodes), self.num_nodes)

    @property
    def batch(self) -> Tensor:
        """The graph of each node."""
        return self.members.tensors(self.device)[1]

    def operator(self, kind: Operator) -> Sparse:
        """`sum` is A and `mean` is D⁻¹A. `loops` is Ã = A + I, `row` is D̃⁻¹Ã and `symmetric` is D̃^-1/2 Ã D̃^-1/2."""
        if kind not in self._operators:
            self._operators[kind] = self._build(kind)
        return self._operators[kind]

    @torch.inference_mode(False)
    def by_relation(self) -> list["Graph"]:
        """A graph for each relation, with all the nodes. Its edges need not have their reverses."""
        assert self.relations is not None
        if not self._by_relation:
            pattern, weights, attr = self.adjacency.pattern, self.relations.weights, self.relations.attr
            edges_of, order = weights.pattern.transposed
            for start, stop in pairwise(edges_of.indptr):
                edges, cells = edges_of.indices[start:stop], order[start:stop]
                part = Pattern(np.searchsorted(edges, pattern.indptr), pattern.indices[edges], self.num_nodes)
                features = None if attr is None else take(attr, cells)
                self._by_relation.append(Graph(Sparse(part, take(weights.values, cells)), features, self.ptr))
        return self._by_relation

    def hiding_labels(self, nodes: np.ndarray | Tensor) -> "Graph":
        """The same graph without the labels of these nodes. It shares this one's operators."""
        assert self.labels is not None
        hidden, index = copy(self), upload(nodes, self.device)
        hidden.labels = KnownLabels(self.labels.values.index_fill(0, index, 0), self.labels.folds)
        return hidden

    def scoring(self, links: Links) -> "Graph":
        """The same graph with other pairs to score. It shares this one's operators."""
        graph = copy(self)
        graph.links = links
        vars(graph).pop("pair_matrices", None)
        return graph

    @cached_property
    @torch.inference_mode(False)
    def pair_matrices(self) -> tuple[Sparse, Sparse, Sparse]:
        """[pairs, nodes] three times: each scored pair's first node, its second node, and their common neighbours."""
        assert self.links is not None
        pairs, pattern = self.links.pairs, self.adjacency.pattern
        neighbours = pattern.scipy(np.ones(len(pattern.indices), bool))
        common, starts = row_products(neighbours, neighbours, pairs), np.arange(pairs.shape[1] + 1)
        first, second, third = (
            Sparse(Pattern(indptr, nodes, self.num_nodes), self.adjacency.values.new_ones(len(nodes)))
            for indptr, nodes in ((starts, pairs[0]), (starts, pairs[1]), (common.indptr, common.indices))
        )
        return first, second, third

    def select(self, graphs: np.ndarray | Index) -> "GraphBatch":
        return GraphBatch(self, Index.of(graphs, self.device))

    def keep_edges(self, keep: np.ndarray) -> "Graph":
        """The graph with only the edges that the mask keeps, to be normalised afresh."""
        pattern, entries = self.adjacency.pattern, np.flatnonzero(keep)
        kept = Pattern(offsets(keep)[pattern.indptr], pattern.indices[entries], self.num_nodes)
        graph = Graph(Sparse(kept, take(self.adjacency.values, entries)), self._attr_of(entries), self.ptr)
        graph.nodes, graph.relations, graph.labels = self.nodes, self._relations_of(entries), self.labels
        graph.links = self.links
        return graph

    def induced(self, nodes: np.ndarray) -> "Graph":
        """The subgraph on these sorted nodes, to be normalised afresh."""
        pattern = self.adjacency.pattern
        renamed = np.full(self.num_nodes, -1)
        renamed[nodes] = np.arange(len(nodes))
        entries = ranges(pattern.indptr[nodes], pattern.indptr[nodes + 1])
        inside = renamed[pattern.indices[entries]] >= 0
        indptr, entries = offsets(inside)[offsets(pattern.counts[nodes])], entries[inside]
        part = Pattern(indptr, renamed[pattern.indices[entries]], len(nodes))
        graph = Graph(Sparse(part, take(self.adjacency.values, entries)), self._attr_of(entries))
        graph.nodes, graph.relations = nodes, self._relations_of(entries)
        graph.labels = None if self.labels is None else self.labels.take(nodes)
        return graph

    def partition(self, parts: int) -> np.ndarray:
        """Each node's part, in a METIS cut."""
        try:
            import pymetis
        except ImportError as error:
            raise InputError("partitions needs METIS. Install the package with its extra [partitions].") from error
        if parts > self.num_nodes:
            raise InputError(f"partitions={parts} is more than the graph's {self.num_nodes:,} nodes.")
        pattern, index = self.adjacency.pattern, pymetis.zero_copy_dtype()
        adjacency = pymetis.CSRAdjacency(pattern.indptr.astype(index), pattern.indices.astype(index))
        return np.asarray(pymetis.part_graph(parts, adjacency, options=pymetis.Options(seed=0)).vertex_part)

    def _attr_of(self, entries: np.ndarray | Index) -> Tensor | None:
        return None if self.edge_attr is None else take(self.edge_attr, entries)

    def _relations_of(self, entries: np.ndarray | Index) -> Relations | None:
        return None if self.relations is None else self.relations.take(entries)

    def _build(self, kind: Operator) -> Sparse:
        if kind == "loops":
            return _with_loops(self.adjacency)
        return _normalised(self.operator("sum" if kind == "mean" else "loops"), kind == "symmetric")


class GraphBatch(Graph):
    """A mini-batch of graphs, whose operators are cut from those of the whole set.

    Attributes:
        index: `nodes`, with their copy on the device.
    """

    def __init__(self, whole: Graph, graphs: Index) -> None:
        members, self.index = whole.members.take_rows(graphs)
        self._whole, self._ranges = whole, (whole.ptr[graphs.array], whole.ptr[graphs.array + 1], self.index)
        pattern, entries = self._blocks = whole.adjacency.pattern.blocks(*self._ranges)
        adjacency = Sparse(pattern, take(whole.adjacency.values, entries))
        super().__init__(adjacency, whole._attr_of(entries), members.indptr.astype(np.int64))
        self.nodes, self.relations = self.index.array, whole._relations_of(entries)
        self.members = members.spread(self.device)

    def _build(self, kind: Operator) -> Sparse:
        matrix = self._whole.operator(kind)
        has_same_edges = matrix.pattern is self._whole.adjacency.pattern
        pattern, entries = self._blocks if has_same_edges else matrix.pattern.blocks(*self._ranges)
        return Sparse(pattern, take(matrix.values, entries))


def _with_loops(matrix: Sparse) -> Sparse:
    """A + I, in which each row ends with its loop."""
    pattern, values = matrix.pattern, matrix.values
    ends, nodes = pattern.indptr[1:], np.arange(pattern.shape[0] + 1)
    looped = Pattern(pattern.indptr + nodes, np.insert(pattern.indices, ends, nodes[:-1]), pattern.shape[0])
    if is_host(values.device):
        return Sparse(looped, torch.from_numpy(np.insert(values.numpy(), ends, 1)))
    places = torch.arange(len(values), device=values.device) + pattern.tensors(values.device)[1]
    return Sparse(looped, values.new_ones(len(looped.indices)).index_copy(0, places, values))


def _normalised(matrix: Sparse, symmetric: bool) -> Sparse:
    """D^-1/2 A D^-1/2, or D⁻¹A. The host uses NumPy, to keep no 64-bit copies of the indices."""
    pattern, values, tiny = matrix.pattern, matrix.values, float(np.finfo(np.float32).tiny)
    if is_host(values.device):
        rows = pattern.rows
        degree = np.bincount(rows, values.numpy(), pattern.shape[0]).clip(min=tiny)
        divisor = np.sqrt(degree[rows] * degree[pattern.indices]) if symmetric else degree[rows]
        return Sparse(pattern, torch.from_numpy(values.numpy() / divisor).to(values))
    _, target, source = pattern.tensors(values.device)
    total = values.new_zeros(pattern.shape[0]).index_add(0, target, values).clamp_min(tiny)
    return Sparse(pattern, values / ((total[target] * total[source]).sqrt() if symmetric else total[target]))
