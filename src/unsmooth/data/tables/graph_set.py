"""A task on whole graphs, given as node and edge tables with a graph id."""

from dataclasses import replace

import numpy as np

from unsmooth.data import structure
from unsmooth.data.dataset import Dataset, Listing
from unsmooth.data.tables import cells, features, ids, leaks, names, split_column
from unsmooth.data.tables.column import Column
from unsmooth.data.tables.ids import Keyed
from unsmooth.data.tables.messages import quote, some
from unsmooth.data.tables.network import Network
from unsmooth.data.tables.reading import Reading
from unsmooth.data.tables.table import Table
from unsmooth.data.tables.targets import read_targets
from unsmooth.errors import InputError, warn


def targets_are_per_graph(network: Network, reading: Reading) -> bool:
    """Whether the node table's target, so far as it is known yet, is the same throughout each graph."""
    table, options = network.nodes.table, reading.options
    if (graph := table.find(network.graph_name)) is None or names.key(options.task or "").startswith("node"):
        return False
    targets = reading.named(table, options.target) or reading.named(table, () if options.target else names.TARGET)
    codes = cells.factorise(graph.text)[1]
    return codes.max() > 0 and all(_per_graph(column, codes, codes.max() + 1) for column in targets)


def read_graph_set(name: str, network: Network, graph_table: Table | None, reading: Reading) -> Dataset:
    nodes = network.nodes.table
    if (graph := nodes.find(network.graph_name)) is None:
        raise InputError(f"{nodes.file} needs a column that says which graph each node is in. See --graph-column.")
    nodes = nodes.without(graph)
    graph_ids, graph_of = _membership(network, graph)
    table, listing = _graph_rows(graph, graph_ids, graph_table, reading)

    # The target and the split may be repeated on each node of a graph instead of standing in a table of graphs.
    lifted = {column: row for column in nodes if (row := _per_graph(column, graph_of, len(graph_ids)))}
    offered = table.columns + tuple(row for row in lifted.values() if table.find(row.name) is None)
    parts, rest = split_column.find(replace(table, columns=offered), reading)
    task, y, rest = read_targets(rest, reading, "graph")
    taken = set(offered) - set(rest)
    nodes = nodes.without(*(column for column, row in lifted.items() if row in taken or table.find(row.name) in taken))
    rest = rest.without(*lifted.values())

    order = np.argsort(graph_of, kind="stable")
    edges = network.given_edges(reading, position=np.argsort(order))
    blocks = features.take(network.blocks(nodes, reading), order)
    blocks = blocks or [features.complete(structure.role_features(edges.undirected.index, len(order)))]
    blocks += features.take(features.encode(rest, "graph_features", reading, on_request=True), graph_of[order])
    if reading.saved is None:
        leaks.check(rest, reading.encoding["graph_features"], task, y)
        leaks.check(nodes, reading.encoding["node_features"], task, y[graph_of])
    x, unknown = features.assemble(blocks)
    reading.facts["skipped"] += len(listing.reasons)
    return Dataset(
        name=name,
        task=task,
        x=x,
        unknown=unknown,
        edges=edges,
        ptr=np.append(0, np.cumsum(np.bincount(graph_of))),
        y=y,
        public_splits=split_column.splits(parts, y, graph_ids),
        listing=listing,
        **reading.finish(),
    )


def _membership(network: Network, graph: Column) -> tuple[list[str], np.ndarray]:
    """The graphs' ids, and each node's graph. A node that only the edges name joins its edge's graph."""
    distinct, codes = cells.factorise(cells.without_point(graph.text))
    graph_of, ends, edges = codes.astype(np.int64), network.ends, network.edges
    for own, other in (ends, ends[::-1]):
        source = graph_of[other] if edges.graph is None else ids.match(edges.graph.text, distinct)
        new = (graph_of[own] < 0) & (source >= 0)
        graph_of[own[new]] = source[new]
    if (graph_of < 0).any():
        node = network.nodes.ids[int(graph_of.argmin())].as_py()
        raise InputError(f"The node {quote(node)} is in none of the graphs of {graph.file}. Add it there.")
    edges.source.refuse(
        graph_of[ends[0]] != graph_of[ends[1]], "is joined to a node of another graph. See --graph-column."
    )
    return distinct.to_pylist(), graph_of


def _graph_rows(graph: Column, graph_ids: list[str], table: Table | None, reading: Reading) -> tuple[Table, Listing]:
    """The table of graphs with one row for each graph that has nodes, and the way back to the user's rows."""
    wanted = cells.texts(graph_ids)
    if table is None:
        listing = Listing(id_name=graph.name, ids=np.array(graph_ids, dtype=object), rows=np.arange(len(wanted)))
        return Table(graph.file, (), len(wanted)), listing
    key = table.find(graph.name, *names.GRAPH, "id", "name") or table.columns[0]
    reading.note(key, "graph")
    keyed = Keyed.of(key, table.without(key))
    ids.require_overlap(wanted, graph.file, keyed.ids, table.file)
    grown, rows = keyed.including(wanted)
    if new := grown.ids[len(keyed.ids) :].to_pylist():
        warn(f"{graph.file} has graphs that are not in {table.file}, and so have no label: {some(map(quote, new))}.")
    graph_of_row = np.full(len(grown.ids) + 1, -1)
    graph_of_row[rows] = np.arange(len(rows))
    listing = grown.listing()
    empty = (listing.rows >= 0) & (graph_of_row[listing.rows] < 0)
    key.mention(empty[: len(key)], "skipped because the graph has no nodes")
    reasons = listing.reasons | dict.fromkeys(np.flatnonzero(empty).tolist(), "no nodes")
    return grown.table.take(rows), replace(listing, rows=graph_of_row[listing.rows], reasons=reasons)


def _per_graph(column: Column, graph_of: np.ndarray, graphs: int) -> Column | None:
    """The column with one row for each graph, if its filled cells agree within every graph."""
    codes = np.where(column.filled, graph_of, -1)
    first = ids.first_rows(codes, graphs)
    return None if ids.disagreements(column, codes, first).any() else column.take(first)
