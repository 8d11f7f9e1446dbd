"""The second step of reading: join the tables by their ids, so that nodes, edges and graphs have numbers."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import compress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from unsmooth.data.dataset import Listing
from unsmooth.data.options import DataOptions
from unsmooth.data.schema import InputKind, KeyColumns, TableSchema
from unsmooth.data.tables import ids, keys, names, node_tables, part_files, strings
from unsmooth.data.tables.columns import Column, Table
from unsmooth.data.tables.edge_rows import EdgeRows, Roles, read_edges
from unsmooth.data.tables.ids import Keyed
from unsmooth.data.tables.messages import count, quote, some
from unsmooth.data.tables.sources import Tables
from unsmooth.data.tables.sparse_features import SparseFeatures
from unsmooth.errors import InputError, warn
from unsmooth.memory import check_memory

_NO_TABLE = Table("", (), 0)


@dataclass(frozen=True, kw_only=True, eq=False)
class Layout:
    """The structure of the data, and the columns that are left to be targets, splits or features.

    Attributes:
        keys: The role and the column of each key, such as an id or an edge's end, and of each column set aside.
        rows: The columns with one value for each node or graph that is predicted. They hold the targets and the split.
        row_ids: What identifies each of those rows, whatever their order. For a molecule it is its canonical SMILES.
        nodes: The columns with one value for each node. `edges` and `graphs` are alike.
        lifted: Each node column that is constant within every graph, and its copy with one value for each graph.
        graph: Where the rows are the nodes of several graphs, the column that names each one's graph.
        edge_index: int64 [2, edges], as the source lists them.
        undirected: Whether each listed edge stands for both directions.
        graph_of: The graph of each node, in rising order. It is None if the rows are nodes.
        atoms: The features of molecules' atoms, and `bonds` those of their bonds.
        skipped: How many rows of the input were left out, and `merged` how many node rows repeated another.
    """

    input: InputKind
    keys: Roles
    rows: Table
    row_ids: pa.Array
    listing: Listing
    nodes: Table = _NO_TABLE
    edges: Table = _NO_TABLE
    graphs: Table = _NO_TABLE
    lifted: dict[Column, Column] = field(default_factory=dict)
    graph: Column | None = None
    sparse: SparseFeatures | None = None
    edge_index: np.ndarray
    edge_weight: np.ndarray | None = None
    edge_type: np.ndarray | None = None
    type_names: tuple[str, ...] = ()
    other_kinds: tuple[str, ...] = ()
    undirected: np.ndarray | bool = False
    graph_of: np.ndarray | None = None
    atoms: np.ndarray | None = None
    bonds: np.ndarray | None = None
    smiles: tuple[str, ...] | None = None
    skipped: int
    merged: int | None = None

    def without(self, *columns: Column) -> "Layout":
        """Remove columns of `rows` that have a role, and the node columns that repeat them."""
        taken = {column.whole or column for column in columns}
        repeats = [column for column, copy in self.lifted.items() if self.rows.find(copy.name) in taken]
        return replace(
            self,
            rows=self.rows.without(*taken),
            nodes=self.nodes.without(*taken, *repeats),
            edges=self.edges.without(*taken),
            graphs=self.graphs.without(*taken),
        )


def arrange(tables: Tables, options: DataOptions, saved: TableSchema | None) -> Layout:
    saved_keys = saved.columns if saved else None
    if tables.molecules is not None:
        return _molecules(tables.molecules, options, saved_keys)
    edges = read_edges(tables.edges, tables.nodes or tables.parts, options, saved)
    first = next(iter(tables.nodes or tables.parts), None)
    graph = keys.graph_column(first, options, saved_keys) if first else None
    edges = edges if graph else replace(edges, graph=None)
    graph_parts = [part for part in tables.parts if _lists_graphs(part, tables, graph, options)]
    of_nodes = [*tables.nodes, *(part for part in tables.parts if part not in graph_parts)]
    of_graphs = [*filter(None, [tables.graphs]), *graph_parts]
    layout = _one_graph(replace(tables, nodes=tuple(of_nodes)), edges, graph, options, saved)
    graph = graph and layout.nodes.find(graph.name)
    if saved is None:
        describes_graphs = graph and not tables.lists_links and _targets_describe_graphs(layout.nodes, graph, options)
        is_set = bool(of_graphs or describes_graphs)
    else:
        is_set = saved.input == "graphs"
    if graph is not None:
        layout = replace(layout.without(graph), graph=graph)
    if not is_set:
        return layout
    if graph is None:
        raise InputError(
            f"{layout.nodes.file} needs a column that says which graph each node is in. See --graph-column."
        )
    return _set_of_graphs(layout, graph, edges, of_graphs)


def _molecules(table: Table, options: DataOptions, saved: KeyColumns | None) -> Layout:
    from unsmooth.features.molecules import featurise

    smiles = keys.smiles_column(table, options, saved)
    texts = smiles.text.fill_null("").to_pylist()
    check_memory(700 * sum(map(len, texts)), f"Making graphs of {len(texts):,} molecules")
    molecules = featurise(texts)
    skipped = np.isin(np.arange(table.rows), list(molecules.reasons))
    if skipped.all():
        problem = "is not a valid SMILES, and nor is any other row's. Name the column with --smiles-column."
        smiles.refuse(skipped, problem)
    part_files.require_molecules_in_each(table, ~skipped)
    smiles.mention(skipped, "skipped for want of a valid SMILES")
    rest = table.without(smiles).take(np.flatnonzero(~skipped))
    rows = np.where(skipped, -1, np.cumsum(~skipped) - 1)
    return Layout(
        input="molecules",
        keys=(("smiles", smiles),),
        rows=rest,
        row_ids=strings.texts(molecules.smiles),
        listing=Listing(id_name=smiles.name, ids=np.array(texts, dtype=object), rows=rows, reasons=molecules.reasons),
        graphs=rest,
        edge_index=molecules.edge_index,
        graph_of=np.repeat(np.arange(rest.rows), np.diff(molecules.ptr)),
        atoms=molecules.x,
        bonds=molecules.edge_attr,
        smiles=tuple(compress(texts, ~skipped)),
        skipped=len(molecules.reasons),
    )


def _one_graph(
    tables: Tables, edges: EdgeRows, graph: Column | None, options: DataOptions, saved: TableSchema | None
) -> Layout:
    """Number the nodes: first the rows of the node tables, then the ids that only the other files name."""
    ends = pa.concat_arrays([ids.within(edges.graph, end).text for end in (edges.source, edges.target)])
    distinct, codes = strings.factorise(ends)
    nodes, node_roles = node_tables.join(tables.nodes, edges, distinct, graph, options, saved)
    roles = [*edges.keys, *(("graph", column) for column in (graph, edges.graph) if column), *node_roles]
    if sparse := tables.sparse:
        nodes, listed = _add_nodes(nodes, sparse.ids, sparse.file)
    nodes, rows = _add_nodes(nodes, distinct, edges.source.file, edges.other_kinds)
    edge_type, type_names = edges.numbered_types()
    return Layout(
        input="graph",
        keys=tuple(roles),
        rows=nodes.table,
        row_ids=nodes.ids,
        listing=nodes.listing(),
        nodes=nodes.table,
        edges=edges.rest,
        sparse=sparse.on_nodes(listed, len(nodes.ids)) if sparse else None,
        edge_index=rows[codes].reshape(2, -1),
        edge_weight=edges.weight,
        edge_type=edge_type,
        type_names=type_names,
        other_kinds=edges.other_kinds,
        undirected=edges.undirected | tables.undirected,
        skipped=edges.skipped + int((nodes.rows < 0).sum()),
        merged=int((nodes.rows >= 0).sum()) - len(nodes.ids),
    )


def _add_nodes(nodes: Keyed, wanted: pa.Array, file: str, other_kinds: Sequence[str] = ()) -> tuple[Keyed, np.ndarray]:
    """Return the nodes with those of the `wanted` ids that are new, and the node of each of these ids."""
    ids.require_overlap(wanted, file, nodes.ids, nodes.table.file)
    grown, rows = nodes.including(wanted)
    new = grown.ids[len(nodes.ids) :]
    for kind in other_kinds:  # The node table is not expected to have these.
        new = new.filter(pc.invert(pc.starts_with(new, f"{kind}:")))
    if len(new) and len(nodes.ids):
        warn(
            f"{file} names {count(len(new), 'id')} not in {nodes.table.file}, added with missing cells: "
            f"{some(map(quote, new[:11].to_pylist()))}. {ids.near_miss(new, nodes.ids)}".strip()
        )
    return grown, rows


def _lists_graphs(part: Table, tables: Tables, graph: Column | None, options: DataOptions) -> bool:
    """Whether a file of the split lists graphs and not nodes."""
    if graph is None or not tables.nodes:
        return False
    if (own_graph := part.find(graph.name)) is not None:
        return len(own_graph.values.unique()) == len(own_graph)
    return tables.graphs is not None or _targets_describe_graphs(tables.nodes[0], graph, options)


def _targets_describe_graphs(nodes: Table, graph: Column, options: DataOptions) -> bool:
    """Whether the given targets, or else the columns with a target's usual name, are constant within each graph."""
    if names.key(options.task or "").startswith("node"):
        return False
    targets = nodes.named(*(options.target or names.TARGET))
    codes = strings.factorise(graph.text)[1]
    return codes.max() > 0 and all(_per_graph(column, codes, codes.max() + 1) for column in targets)


def _set_of_graphs(layout: Layout, graph: Column, edges: EdgeRows, tables: list[Table]) -> Layout:
    """Cut one graph into the graphs that the node column `graph` names, and sort the nodes by their graph."""
    graph_ids, graph_of = _membership(layout, graph, edges)
    if not tables:
        roles, graphs = layout.keys, Table(graph.file, (), len(graph_ids))
        listing = Listing(
            id_name=graph.name, ids=graph_ids.to_numpy(zero_copy_only=False), rows=np.arange(len(graph_ids))
        )
    else:
        id_columns = [table.find(graph.name, *names.GRAPH, "id", "name") or table.columns[0] for table in tables]
        roles = (*layout.keys, *(("graph", key) for key in id_columns))
        graphs, listing = _graph_rows(tables, id_columns, graph_ids, graph.file)

    order = np.argsort(graph_of, kind="stable")
    position, nodes, graph_of = np.argsort(order), layout.nodes.take(order), graph_of[order]
    # The target and the split may be repeated on each node of a graph instead of standing in a table of graphs.
    lifted = {column: copy for column in nodes if (copy := _per_graph(column, graph_of, len(graph_ids)))}
    offered = graphs.columns + tuple(copy for copy in lifted.values() if graphs.find(copy.name) is None)
    return replace(
        layout,
        input="graphs",
        keys=roles,
        rows=replace(graphs, columns=offered),
        row_ids=graph_ids,
        listing=listing,
        nodes=nodes,
        graphs=graphs,
        lifted=lifted,
        graph=None,
        sparse=layout.sparse.on_nodes(position, len(order)) if layout.sparse else None,
        edge_index=position[layout.edge_index],
        graph_of=graph_of,
        skipped=layout.skipped + len(listing.reasons),
    )


def _membership(layout: Layout, graph: Column, edges: EdgeRows) -> tuple[pa.Array, np.ndarray]:
    """Return the graphs' ids, and each node's graph. A node that only the edges name joins its edge's graph."""
    graph_ids, codes = strings.factorise(strings.without_point(graph.text))
    graph_of, ends = codes.astype(np.int64), layout.edge_index
    for own, other in (ends, ends[::-1]):
        of_edge = graph_of[other] if edges.graph is None else ids.match(edges.graph.text, graph_ids)
        new = (graph_of[own] < 0) & (of_edge >= 0)
        graph_of[own[new]] = of_edge[new]
    if (graph_of < 0).any():
        node = layout.row_ids[int(graph_of.argmin())].as_py()
        raise InputError(f"The node {quote(node)} is in none of the graphs of {graph.file}. Add it there.")
    across = graph_of[ends[0]] != graph_of[ends[1]]
    edges.source.refuse(across, "is joined to a node of another graph. See --graph-column.")
    return graph_ids, graph_of


def _graph_rows(
    tables: list[Table], id_columns: list[Column], graph_ids: pa.Array, node_file: str
) -> tuple[Table, Listing]:
    """Return the table of graphs with one row for each of `graph_ids`, and the way back to the user's rows."""
    each = (Keyed.of(key, table.without(key)) for table, key in zip(tables, id_columns, strict=True))
    keyed, key = reduce(Keyed.joined, each), id_columns[0]
    table = keyed.table
    ids.require_overlap(graph_ids, node_file, keyed.ids, table.file)
    grown, rows = keyed.including(graph_ids)
    if new := grown.ids[len(keyed.ids) :].to_pylist():
        warn(f"{node_file} has graphs that are not in {table.file}, and so have no label: {some(map(quote, new))}.")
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
