"""Files that hold a graph in another form than tables of nodes and edges. Each is turned into those tables."""

import io
import re
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from unsmooth.data.options import DataOptions
from unsmooth.data.tables import frames, ids, names, strings
from unsmooth.data.tables.columns import Column, Table
from unsmooth.data.tables.files import read_bytes, suffix, text_of
from unsmooth.data.tables.messages import quote
from unsmooth.errors import InputError, warn
from unsmooth.memory import check_memory

NETWORKX_FORMATS = {".graphml": "GraphML", ".xml": "GraphML", ".gexf": "GEXF", ".gml": "GML"}
_NEO4J_KEYS = ("_id", "_start", "_end")


def read_networkx(path: Path, options: DataOptions) -> Any:
    import networkx

    kind, content = NETWORKX_FORMATS[suffix(path)], read_bytes(path)
    if b"<!ENTITY" in content.replace(b"\0", b""):
        raise InputError(f"{path.name} defines XML entities, which can expand without limit. Save it without them.")
    text = text_of(content, path.name, options) if kind == "GML" else ""
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="networkx")  # About ports, and keys without a type.
            if kind == "GraphML":
                return networkx.read_graphml(io.BytesIO(content))
            graph = _parse_gml(text) if kind == "GML" else networkx.read_gexf(io.BytesIO(content))
    except Exception as error:  # networkx passes on whatever its parsers and its type conversions raise.
        raise InputError(f"{path.name} is not valid {kind}: {error}.") from error
    for node, attributes in graph.nodes(data=True):
        for drawing in ("viz", "graphics"):
            attributes.pop(drawing, None)
        if attributes.get("label") == node:
            del attributes["label"]
    return graph


def read_edges_alone(path: Path, options: DataOptions) -> Table:
    """The edges of a GraphML, GEXF or GML file that stands beside a node table."""
    graph = read_networkx(path, options)
    nodes, edges = frames.from_networkx(graph, path.name, options)
    if unused := nodes.without(nodes.columns[0]).listed():
        warn(f"Only the edges of {path.name} were read, and not its nodes' attributes: {unused}.")
    if graph.is_directed():
        return edges
    undirected = pa.repeat(pa.scalar("undirected", strings.TEXT), edges.rows)
    return replace(edges, columns=(*edges.columns, replace(edges.columns[0], name="direction", values=undirected)))


def _parse_gml(text: str) -> Any:
    """In GML the `label` is a node's name. It becomes the id if every node has one of its own."""
    import networkx

    if not re.search(r"\bmultigraph\s+\d", text):  # networkx refuses a repeated edge unless this is declared.
        text = re.sub(r"(?m)^\s*graph\s*\[", r"\g<0> multigraph 1 ", text, count=1)
    graph = networkx.parse_gml(text, label="id")
    labels = dict(graph.nodes(data="label"))
    return networkx.relabel_nodes(graph, labels) if len(set(labels.values()) - {None}) == len(graph) else graph


def read_matrix_market(path: Path, nodes: Table | None, options: DataOptions) -> Table:
    """The entries of an adjacency matrix as edges from row to column. The values are weights unless all are 1."""
    from scipy.io import mminfo, mmread

    content = text_of(read_bytes(path), path.name, options).encode(errors="replace")
    try:
        rows, columns, entries, _, field, symmetry = mminfo(io.BytesIO(content))
        if rows != columns or field == "complex":
            raise ValueError(f"it is {field}, {rows:,} by {columns:,}, and must be real and square")
        if entries > len(content):
            raise ValueError(f"it is too short for the {entries:,} entries that it states")
        check_memory(100 * (entries + rows), f"Reading {path.name}")
        matrix = sparse.coo_array(mmread(io.BytesIO(content)))
    except InputError:
        raise
    except (ValueError, OverflowError) as error:
        raise InputError(
            f"{path.name} is not an adjacency matrix in the Matrix Market format: {str(error).rstrip('.')}."
        ) from error
    matrix.eliminate_zeros()
    matrix = sparse.tril(matrix, format="coo") if symmetry == "symmetric" else matrix
    node_ids = _ids_of_matrix_rows(path.name, rows, nodes, options)
    table = {"source": node_ids.take(matrix.row), "target": node_ids.take(matrix.col)}
    if (matrix.data != 1).any():
        table["weight"] = pa.array(matrix.data)
    if symmetry == "symmetric":
        table["direction"] = pa.repeat("undirected", matrix.nnz)
    return frames.from_arrow(path.name, table.items(), np.arange(matrix.nnz) + 1, "entry", options)


def _ids_of_matrix_rows(file: str, count: int, nodes: Table | None, options: DataOptions) -> pa.Array:
    """The file counts rows from 1. The node table may count from 1 or from 0, or simply be in the same order."""
    from_zero, from_one = (pa.array(np.arange(count) + start).cast(strings.TEXT) for start in (0, 1))
    if nodes is None:
        return from_one
    named = nodes.choose(options.id_column, "--id-column", *names.ID)
    key = named or nodes.columns[0]
    if named is None and (key.numbers.values % 1 > 0).any() | (len(key.values.unique()) < len(key)):
        return _in_order(file, count, nodes, from_zero)
    listed = key.text.drop_null()
    if (ids.match(listed, from_one) >= 0).all():
        return from_one
    if (ids.match(listed, from_zero) >= 0).all():
        warn(f"{nodes.file} counts nodes from 0, so row 1 of {file} was read as the node 0, and so on.")
        return from_zero
    return _in_order(file, count, nodes, key.text)


def _in_order(file: str, count: int, nodes: Table, node_ids: pa.Array) -> pa.Array:
    if nodes.rows != count:
        raise InputError(
            f"{file} has {count:,} rows and {nodes.file} has {nodes.rows:,}. Give the nodes in the order of the "
            f"matrix, or with ids from 1 to {count:,}."
        )
    warn(f"The rows of {file} were read as the rows of {nodes.file}, in their order.")
    return node_ids


def split_neo4j_export(table: Table) -> tuple[Table, Table] | None:
    """The nodes and the edges of APOC's `export.csv`, which writes both in one table. None for any other table."""
    own = {column.name: column for column in table}
    if not all(name in own for name in _NEO4J_KEYS):
        return None
    is_edge = own["_start"].filled | own["_end"].filled
    if is_edge.all() or not is_edge.any():
        raise InputError(f"{table.file} is a Neo4j export that lacks nodes or relationships. Export both.")
    nodes = _part_of_export(table, ~is_edge, {"_id": "id", "_labels": "node kind"})
    return nodes, _part_of_export(table, is_edge, {"_start": "source", "_end": "target", "_type": "type"})


def _part_of_export(table: Table, chosen: np.ndarray, roles: dict[str, str]) -> Table:
    """Neo4j's own columns get our usual names, and a property with such a name gives way."""
    taken = {names.key(name) for name in roles.values()}

    def renamed(column: Column) -> Column:
        if column.name not in roles and names.key(column.name) in taken:
            warn(f"{table.file}: the property {quote(column.name)} is called {quote(f'{column.name} attribute')} here.")
            return replace(column, name=f"{column.name} attribute")
        return replace(column, name=roles.get(column.name, column.name))

    part = table.take(np.flatnonzero(chosen))
    return replace(part, columns=tuple(renamed(column) for column in part if column.filled.any()))
