"""The first step of reading: find and open the tables of nodes, edges, features, graphs or molecules."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pyarrow.compute as pc

from unsmooth.data.options import DataOptions
from unsmooth.data.schema import TableSchema
from unsmooth.data.tables import frames, names, sparse_features
from unsmooth.data.tables.columns import Table
from unsmooth.data.tables.files import Sheet, TableSource, open_table, parse_graphml, read_bytes, sheet_names, suffix
from unsmooth.data.tables.messages import some
from unsmooth.data.tables.sparse_features import SparseFeatures
from unsmooth.errors import InputError, warn

_WORDS = {
    "edges": "edges edge edgelist links link cites citations relationships relations interactions connections ties",
    "graphs": "graphs graphlabels",
    "features": "features feature feat feats attributes attrs",
    "labels": "labels label target targets classes split splits",
    "nodes": "nodes node nodelist vertices vertex content",
}
_TABLES = (
    ".csv .tsv .tab .txt .dat .xlsx .xlsm .xls .parquet .pq .sdf .sd .smi .graphml .edgelist .edges .cites .content "
    ".sif"
)
_NOT_DATA = {"readme", "license", "licence", "notes", "requirements", "predictions", "embeddings"}


@dataclass(frozen=True, kw_only=True, eq=False)
class Tables:
    """The opened tables of one source. It has either `molecules` alone, or `edges` and any of the others.

    Attributes:
        nodes: Tables about the nodes, which are joined by id.
        undirected: Whether the source declares that its edges have no direction.
    """

    name: str
    molecules: Table | None = None
    nodes: tuple[Table, ...] = ()
    edges: tuple[Table, ...] = ()
    graphs: Table | None = None
    sparse: SparseFeatures | None = None
    undirected: bool = False

    @property
    def all(self) -> list[Table]:
        return [table for table in (self.molecules, *self.nodes, *self.edges, self.graphs) if table is not None]


@dataclass(frozen=True)
class _Sources:
    """Where each table is. `single` is a table that came alone, so its role is not known yet."""

    name: str
    nodes: tuple[TableSource, ...] = ()
    edges: tuple[TableSource, ...] = ()
    features: TableSource | None = None
    graphs: TableSource | None = None
    single: TableSource | None = None
    undirected: bool = False


def open_tables(source: Any, options: DataOptions, saved: TableSchema | None) -> Tables:
    """A single table holds molecules, unless the saved model was trained on a graph without node columns."""
    found = _locate(source, options)
    if found.single is not None and (saved is None or saved.input == "molecules"):
        from unsmooth.features.molecules import is_smiles  # Only molecules need RDKit.

        return Tables(name=found.name, molecules=open_table(found.single, options, is_smiles))
    if saved is not None and saved.input == "molecules":
        raise InputError("This model is for molecules. Give one table with a column of SMILES, or an SDF file.")
    if saved is not None and found.single is not None and (saved.node_features or saved.input == "graphs"):
        raise InputError("This model needs a node table and an edge table. Give their folder, or --nodes and --edges.")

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

    edges = tuple(
        open_table(table, options, is_id) for table in (found.edges if found.single is None else [found.single])
    )
    return Tables(
        name=found.name, nodes=tuple(nodes), edges=edges, graphs=graphs, sparse=sparse, undirected=found.undirected
    )


def _locate(source: Any, options: DataOptions) -> _Sources:
    folder = None
    if source is None:
        found = _Sources(Path(options.nodes or next(iter(options.edges), "data")).absolute().parent.name or "data")
    elif isinstance(source, str | os.PathLike):
        folder = Path(os.path.expanduser(source))  # noqa: PTH111 - Path.expanduser raises for ~unknown.
        found = _at_path(folder, options)
    else:
        found = _in_memory(source, options)
    if options.edges:
        found = replace(found, edges=tuple(dict.fromkeys(_named_file(file, "edges", folder) for file in options.edges)))
    for role in ("nodes", "features", "graphs"):
        if (given := getattr(options, role)) is not None:
            path: Any = _named_file(given, role, folder)
            found = replace(found, **{role: (path,) if role == "nodes" else path})  # type: ignore[arg-type]
    if found.single is not None and found.edges:
        return replace(found, nodes=found.nodes or (found.single,), single=None)
    if found.single is not None and found.nodes:
        return replace(found, edges=(found.single,), single=None)
    if not found.edges and found.single is None:
        if len(found.nodes) != 1:
            raise InputError("There is no edge table. Give a folder or a file, or name one with --edges.")
        return replace(found, nodes=(), single=found.nodes[0])
    return found


def _in_memory(source: Any, options: DataOptions) -> _Sources:
    if isinstance(source, Table):
        return _Sources("table", single=source)
    if hasattr(source, "iloc") and hasattr(source, "columns"):
        return _Sources("table", single=frames.from_frame(source, "the DataFrame", options))
    if hasattr(source, "number_of_edges"):
        return _of_networkx(str(source.name or "graph"), source, "the graph", options)
    if isinstance(source, tuple | list) and len(source) in (2, 3) and all(hasattr(part, "iloc") for part in source):
        titles = ("the node table", "the edge table", "the graph table")
        nodes, edges, *graphs = (frames.from_frame(part, titles[at], options) for at, part in enumerate(source))
        return _Sources("graph", (nodes,), (edges,), graphs=next(iter(graphs), None))
    raise InputError(
        f"Cannot read a {type(source).__name__}. Give a path, a networkx graph, a DataFrame of molecules, "
        "or a (nodes, edges) pair of DataFrames."
    )


def _of_networkx(name: str, graph: Any, file: str, options: DataOptions) -> _Sources:
    nodes, edges = frames.from_networkx(graph, file, options)
    return _Sources(name, (nodes,), (edges,), undirected=not graph.is_directed() and not options.edges)


def _at_path(path: Path, options: DataOptions) -> _Sources:
    if os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises for a name that is too long.
        name, files = path.resolve().name, _data_files(path) or _data_files(path / "raw")
        if len(files) != 1 or options.nodes or options.edges:
            return _assign(name, str(path), {file.name: file for file in files}, options)
        path = files[0]
    else:
        name = Path(path.name.removesuffix(".gz")).stem
    if suffix(path) in (".graphml", ".xml"):
        return _of_networkx(name, parse_graphml(read_bytes(path), path.name), path.name, options)
    if suffix(path) in (".xlsx", ".xlsm") and options.sheet is None:
        sheets = sheet_names(read_bytes(path), path.name)
        if len(sheets) > 1 and "edges" in map(_role, sheets):
            return _assign(name, path.name, {sheet: Sheet(path, sheet) for sheet in sheets}, options)
    return _Sources(name, single=path)


def _data_files(folder: Path) -> list[Path]:
    try:
        files = sorted(file for file in folder.iterdir() if file.is_file()) if folder.is_dir() else []
    except OSError as error:
        raise InputError(f"Cannot read {folder}: {error.strerror}.") from error
    return [
        file
        for file in files
        if not file.name.startswith((".", "~$"))
        and names.key(file.stem) not in _NOT_DATA
        and (suffix(file) in _TABLES.split() or (suffix(file) == ".json" and _role(file.name) == "features"))
    ]


def _role(name: str) -> str | None:
    words = names.words(name)
    words += map(str.__add__, words, words[1:])
    return next((role for role, usual in _WORDS.items() if set(usual.split()) & set(words)), None)


def _assign(name: str, place: str, entries: dict[str, Any], options: DataOptions) -> _Sources:
    """Give each file or sheet the role that its name suggests. If one entry and one role are left, they are paired."""
    given = {role for role in _WORDS if getattr(options, role, None)}
    named = {Path(file).name for file in (options.nodes, *options.edges, options.features, options.graphs) if file}
    by_role: dict[str | None, list[str]] = {role: [] for role in (*_WORDS, None)}
    for entry in entries:
        if entry not in named and _role(entry) not in given:
            by_role[_role(entry)].append(entry)
    taken = {role for role in _WORDS if by_role[role] or role in given}
    if len(by_role[None]) == 1 and len(open_roles := {"nodes", "edges"} - taken) == 1:
        by_role[open_roles.pop()].append(by_role[None].pop())
    for role in ("nodes", "features", "graphs"):
        if len(by_role[role]) > 1:
            raise InputError(f"{place} has several tables of {role}: {some(by_role[role])}. Choose one with --{role}.")
    if not (by_role["edges"] or "edges" in given):
        raise InputError(
            f"{place} has no table called edges or links. It holds: {some(entries) or 'no tables'}. "
            "Name the files with --nodes and --edges, or give the one file of molecules."
        )
    nodes = [] if "nodes" in given else by_role["nodes"] + by_role["labels"]
    if unused := by_role[None] + (by_role["labels"] if "nodes" in given else []):
        warn(f"Not read from {place}: {some(unused)}. Name a table with --nodes, --edges, --features or --graphs.")
    single = {role: entries[by_role[role][0]] for role in ("features", "graphs") if by_role[role]}
    return _Sources(
        name, tuple(entries[entry] for entry in nodes), tuple(entries[entry] for entry in by_role["edges"]), **single
    )


def _named_file(given: str, role: str, folder: Path | None) -> Path:
    """A relative path is looked for in the data folder first."""
    path = Path(os.path.expanduser(given))  # noqa: PTH111
    for candidate in [path] if folder is None else [folder / path, path]:
        if os.path.lexists(candidate):
            return candidate
    raise InputError(f"--{role} {given}: there is no such file.")
