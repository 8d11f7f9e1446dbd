"""The first step of reading: open the tables of nodes, edges, features, graphs or molecules."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pyarrow.compute as pc

from unsmooth.data.options import DataOptions
from unsmooth.data.schema import TableSchema
from unsmooth.data.tables import graph_files, link_tables, molecule_features, names, part_files, sparse_features
from unsmooth.data.tables.columns import Table
from unsmooth.data.tables.files import TableSource, open_table, suffix
from unsmooth.data.tables.grid import IsValue
from unsmooth.data.tables.locations import Sources, locate
from unsmooth.data.tables.sparse_features import SparseFeatures
from unsmooth.data.tables.stacking import stack_tables
from unsmooth.errors import InputError
from unsmooth.tasks.inference import asks_for_links


@dataclass(frozen=True, kw_only=True, eq=False)
class Tables:
    """The opened tables of one source. It has either `molecules` alone, or `edges` and any of the others.

    Attributes:
        added_features: The columns of `molecules` that came from `--features`.
        nodes: Tables about the nodes, which are joined by id.
        parts: Tables about nodes or graphs, each of which is a part of the split.
        undirected: Whether the source declares that its edges have no direction.
        lists_links: Whether the edges are what is predicted, as far as the options and the kinds of table show it.
        formats: Which of text and workbook are among the formats of the files.
    """

    name: str
    molecules: Table | None = None
    added_features: tuple[str, ...] = ()
    nodes: tuple[Table, ...] = ()
    edges: tuple[Table, ...] = ()
    graphs: Table | None = None
    parts: tuple[Table, ...] = ()
    sparse: SparseFeatures | None = None
    undirected: bool = False
    lists_links: bool = False
    formats: frozenset[str] = frozenset()

    @property
    def all(self) -> list[Table]:
        tables = self.molecules, *self.nodes, *self.edges, self.graphs, *self.parts
        return [table for table in tables if table is not None]


def open_tables(source: Any, options: DataOptions, saved: TableSchema | None) -> Tables:
    """A single table holds molecules, unless it lists edges or the saved model was trained on a graph."""
    found = locate(source, options)
    is_chunk = isinstance(source, Table)  # It was read with these options, from a file of any format.
    return replace(_open(found, options, saved), formats=frozenset(("text", "workbook")) if is_chunk else found.formats)


def _open(found: Sources, options: DataOptions, saved: TableSchema | None) -> Tables:
    for_links = asks_for_links(options.task)
    for_molecules = not for_links and (saved is None or saved.input == "molecules")
    if found.single is not None:
        single = open_table(found.single, options, _is_smiles if for_molecules else lambda cell: False)
        if export := graph_files.split_neo4j_export(single):
            found = replace(found, nodes=export[:1], edges=export[1:])
        elif for_molecules and not (saved is None and link_tables.is_edge_list(single, options)):
            return _molecules(found, [single], _parts(found, options, _is_smiles), options)
        elif saved is not None and (saved.node_features or saved.input == "graphs"):
            raise InputError(
                "This model needs a node table and an edge table. Give their folder, or --nodes and --edges."
            )
        else:
            found, for_molecules = replace(found, edges=(single,)), False
    if not found.edges and for_molecules:
        parts = _parts(found, options, _is_smiles)
        if saved is not None or not link_tables.is_edge_list(parts[0].without(parts[0].columns[-1]), options):
            return _molecules(found, [], parts, options)
        return Tables(name=found.name, edges=link_tables.with_parts([], parts), lists_links=True)
    if not found.edges and not (for_links and found.parts):
        raise InputError("This model is for graphs, and there is no edge table. Name one with --edges.")
    if saved is not None and saved.input == "molecules":
        raise InputError("This model is for molecules. Give one table with a column of SMILES, or an SDF file.")
    tables = _graph(found, options)
    if for_links or (saved is None and _has_only_edges(tables, options)):
        return replace(tables, edges=link_tables.with_parts(tables.edges, tables.parts), parts=(), lists_links=True)
    return tables


def _has_only_edges(tables: Tables, options: DataOptions) -> bool:
    """Whether no table could hold another target. The files of a split may, unless they have the edges' columns."""
    if options.task or options.target or tables.graphs or any(len(table.columns) > 1 for table in tables.nodes):
        return False
    return all(part.find(column.name) for part in tables.parts for column in tables.edges[0].columns[:2])


def _is_smiles(cell: str) -> bool:
    from unsmooth.features.molecules import is_smiles  # Only molecules need RDKit.

    return is_smiles(cell)


def _parts(found: Sources, options: DataOptions, is_value: IsValue) -> tuple[Table, ...]:
    return tuple(part_files.marked(open_table(table, options, is_value), part) for part, table in found.parts)


def _molecules(found: Sources, tables: list[Table], parts: tuple[Table, ...], options: DataOptions) -> Tables:
    part_files.require_same_columns(parts)
    molecules = stack_tables([*tables, *parts])
    if found.features is None:
        return Tables(name=found.name, molecules=molecules)
    added = molecule_features.aligned(open_table(found.features, options, _is_smiles), molecules, options)
    molecules = replace(molecules, columns=molecules.columns + added)
    return Tables(name=found.name, molecules=molecules, added_features=tuple(column.name for column in added))


def _graph(found: Sources, options: DataOptions) -> Tables:
    graphs = None if found.graphs is None else open_table(found.graphs, options)
    nodes, sparse = [open_table(table, options) for table in found.nodes], None
    if isinstance(found.features, Path) and suffix(found.features) == ".json":
        sparse = sparse_features.from_json(found.features, options)
    elif found.features is not None:
        features = open_table(found.features, options)
        if (sparse := sparse_features.from_table(features)) is None:
            nodes.append(features)
    ids = [column.text for table in nodes[:1] for column in (table.columns[0], table.find(*names.ID)) if column]

    def is_id(cell: str) -> bool:
        return any(pc.equal(known, cell).true_count for known in ids)

    def open_edges(source: TableSource) -> Table:
        if isinstance(source, Path) and suffix(source) == ".mtx":
            return graph_files.read_matrix_market(source, next(iter(nodes), None), options)
        if isinstance(source, Path) and suffix(source) in graph_files.NETWORKX_FORMATS:
            return graph_files.read_edges_alone(source, options)
        return open_table(source, options, is_id)

    return Tables(
        name=found.name,
        nodes=tuple(nodes),
        edges=tuple(map(open_edges, found.edges)),
        graphs=graphs,
        parts=_parts(found, options, is_id),
        sparse=sparse,
        undirected=found.undirected,
    )
