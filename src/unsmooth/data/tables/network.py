"""Join the edge table, the node tables and the sparse listing by their ids."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from unsmooth.data import structure
from unsmooth.data.edges import Edges
from unsmooth.data.tables import cells, features, ids, names, node_table
from unsmooth.data.tables.column import Column
from unsmooth.data.tables.content import suffix
from unsmooth.data.tables.edge_table import EdgeTable
from unsmooth.data.tables.ids import Keyed
from unsmooth.data.tables.messages import count, quote, some
from unsmooth.data.tables.opening import open_table
from unsmooth.data.tables.reading import Reading
from unsmooth.data.tables.sources import Sources
from unsmooth.data.tables.sparse_listing import SparseListing
from unsmooth.data.tables.table import Table
from unsmooth.errors import InputError, warn


@dataclass(frozen=True, eq=False)
class Network:
    """Nodes are numbered as the rows of `nodes.table`.

    Attributes:
        ends: [2, rows of the edge table]: the nodes that each row joins.
        graph_name: The column of `nodes.table` that holds graph ids, if there is one.
        listing: The sparse features, and the node of each of their ids.
    """

    nodes: Keyed
    edges: EdgeTable
    ends: np.ndarray
    graph_name: str | None
    listing: tuple[SparseListing, np.ndarray] | None

    @classmethod
    def of(cls, sources: Sources, reading: Reading) -> Self:
        options = reading.options
        tables, listing = _node_inputs(sources, reading)
        known = [column.text for table in tables[:1] for column in (table.columns[0], table.find(*names.ID)) if column]
        table = open_table(sources.edges, options, lambda cell: any(pc.equal(text, cell).true_count for text in known))
        edges = EdgeTable.of(table, reading)
        graph = _graph_column(tables, edges, reading)
        edges = edges if graph else replace(edges, graph=None)

        ends = [node_table.within(edges.graph, end).text for end in (edges.source, edges.target)]
        distinct, codes = cells.factorise(pa.concat_arrays(ends))
        nodes = _join(tables, distinct if edges.graph is None else edges.source.text.unique(), edges, graph, reading)
        if listing is not None:
            ids.require_overlap(listing.ids, listing.file, nodes.ids, nodes.table.file)
            nodes, listed = _including(nodes, listing.ids, listing.file)
        ids.require_overlap(distinct, table.file, nodes.ids, nodes.table.file)
        nodes, rows = _including(nodes, distinct, table.file)
        reading.facts["skipped"] += int((nodes.rows < 0).sum())
        reading.facts["merged_rows"] = int((nodes.rows >= 0).sum()) - len(nodes.ids)
        graph_name = graph.name if graph else None
        return cls(nodes, edges, rows[codes].reshape(2, -1), graph_name, (listing, listed) if listing else None)

    def given_edges(self, reading: Reading, position: np.ndarray | None = None) -> Edges:
        """`position` gives the nodes new numbers."""
        attr = features.assemble_dense(features.encode(self.edges.rest, "edge_features", reading, on_request=True))
        index = self.ends if position is None else position[self.ends]
        edges = Edges(index=index, num_nodes=len(self.nodes.ids), weight=self.edges.weight, attr=attr)
        reading.facts |= {"edge_rows": len(edges), "loops": edges.loops, "repeated_edges": edges.repeats}
        if edges.loops or edges.repeats:
            warn(
                f"{self.edges.source.file}: merged {count(edges.repeats, 'repeated edge')} and dropped "
                f"{count(edges.loops, 'self-loop')}, "
                f"leaving {count(len(edges.undirected) // 2, 'undirected edge')}."
            )
        return edges

    def blocks(self, table: Table, reading: Reading) -> list[features.Block]:
        """The features from `table`, which has a row for each node, and from the listing."""
        blocks = features.encode(table, "node_features", reading)
        expected = None if reading.saved is None else reading.saved["listing"] is not None
        if expected and self.listing is None:
            raise InputError("The model was trained with a sparse feature listing. Name the new one with --features.")
        reading.encoding["listing"] = None
        if self.listing is not None and expected is not False:
            listing, rows = self.listing
            blocks.append(listing.block(rows, table.rows, reading))
        reading.facts["structural"] = reading.decide("structural", lambda: not blocks)
        if not blocks and reading.saved is None:
            warn("The nodes have no features, so features were made from the structure of the graph.")
        return blocks

    def structural_block(self, edge_index: np.ndarray) -> features.Block:
        node_names = cells.without_point(self.nodes.ids).to_pylist()
        return features.complete(structure.structural_features(edge_index, len(node_names), node_names))


def _node_inputs(sources: Sources, reading: Reading) -> tuple[list[Table], SparseListing | None]:
    tables = [open_table(source, reading.options) for source in sources.nodes]
    if sources.features is None:
        return tables, None
    if isinstance(sources.features, Path) and suffix(sources.features) == ".json":
        return tables, SparseListing.from_json(sources.features, reading.options)
    table = open_table(sources.features, reading.options)
    listing = None if table.find(*names.GRAPH) else SparseListing.from_table(table)
    return (tables, listing) if listing else ([*tables, table], None)


def _graph_column(tables: list[Table], edges: EdgeTable, reading: Reading) -> Column | None:
    if not tables or (reading.saved is not None and reading.remembered("graph") is None):
        return None
    options = reading.options
    free = tables[0].without(*reading.named(tables[0], (*options.target, *options.use, *options.categorical)))
    graph = free.choose(options.graph_column, "--graph-column", reading.remembered("graph"), *names.GRAPH)
    if graph is not None:
        graph.refuse(~graph.filled, "is blank, and each node needs its graph. See --graph-column.")
        reading.assign(graph, "graph")
        if edges.graph is not None:
            reading.note(edges.graph, "graph")
    return graph


def _join(tables: list[Table], ends: pa.Array, edges: EdgeTable, graph: Column | None, reading: Reading) -> Keyed:
    if not tables:
        nothing = cells.texts([])
        return Keyed("id", nothing, Table(edges.source.file, (), 0), nothing, np.empty(0, dtype=np.int64))
    keyed: list[Keyed] = []
    for table in tables:
        own_graph = graph and table.find(graph.name)
        if not (candidates := table.without(own_graph)).columns:
            raise InputError(f"{table.file} has no column of node ids.")
        column = node_table.id_column(candidates, ends, reading, first=not keyed)
        reading.assign(column, "id")
        rest = table.without(column, *reading.named(table, reading.options.ignore) - {own_graph})
        for ignored in table.without(column, *rest):
            reading.note(ignored, "ignored")
        keyed.append(Keyed.of(node_table.within(edges.graph and own_graph, column), rest))
    nodes, *others = keyed
    for other in others:
        nodes = nodes.joined(other)
    return nodes


def _including(nodes: Keyed, wanted: pa.Array, file: str) -> tuple[Keyed, np.ndarray]:
    grown, rows = nodes.including(wanted)
    if len(new := grown.ids[len(nodes.ids) :]) and len(nodes.ids):
        warn(
            f"{file} names {count(len(new), 'id')} not in {nodes.table.file}, added with missing cells: "
            f"{some(map(quote, new[:11].to_pylist()))}. {ids.near_miss(new, nodes.ids)}".strip()
        )
    return grown, rows
