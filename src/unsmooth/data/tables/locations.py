"""Find where each table is: in a folder, a workbook, a file of a whole graph, or memory."""

import os
import zipfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from unsmooth.data.given_splits import PARTS
from unsmooth.data.options import DataOptions, InMemory
from unsmooth.data.tables import frames, graph_files, names
from unsmooth.data.tables.columns import Table
from unsmooth.data.tables.files import Sheet, TableSource, read_bytes, sheet_names, suffix
from unsmooth.data.tables.messages import some
from unsmooth.data.tables.part_files import part_of_file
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
    ".sif .mtx .gexf .gml"
)
_WHOLE_GRAPHS = (".graphml", ".gexf", ".gml", ".mtx")
_NOT_DATA = "readme license licence notes requirements predictions embeddings submission samplesubmission"


@dataclass(frozen=True)
class Sources:
    """Where each table is. `single` is a table that came alone, so its role is not known yet.

    Attributes:
        parts: The tables that are each a part of the split, after the name of that part.
        whole: The file of a whole graph, if the tables were made from one.
    """

    name: str
    nodes: tuple[TableSource, ...] = ()
    edges: tuple[TableSource, ...] = ()
    features: TableSource | None = None
    graphs: TableSource | None = None
    single: TableSource | None = None
    parts: tuple[tuple[str, TableSource], ...] = ()
    whole: Path | None = None
    undirected: bool = False

    @property
    def formats(self) -> frozenset[str]:
        parts = (table for _, table in self.parts)
        sources = *self.nodes, *self.edges, self.features, self.graphs, self.single, self.whole, *parts
        return frozenset(map(_format, sources))


def _format(source: TableSource | None) -> str:
    if not isinstance(source, Path):
        return "workbook" if isinstance(source, Sheet) else "other"
    if suffix(source) in (".xlsx", ".xlsm") or (source.is_file() and zipfile.is_zipfile(source)):
        return "workbook"
    return "other" if suffix(source) in (".parquet", ".pq", ".graphml", ".gexf") else "text"


def locate(source: Any, options: DataOptions) -> Sources:
    folder = None
    if source is None:
        found = Sources(Path(options.nodes or next(iter(options.edges), "data")).absolute().parent.name or "data")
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
    for part, given in (("val", options.val), ("test", options.test)):
        if given is not None:
            found = replace(found, parts=(*found.parts, (part, _part_source(given, part, folder, options))))
    if found.single is not None and found.edges:
        return replace(found, nodes=found.nodes or (found.single,), single=None)
    if found.single is not None and found.nodes:
        return replace(found, edges=(found.single,), single=None)
    if not found.edges and found.single is None and (found.nodes or not found.parts):
        if len(found.nodes) != 1:
            raise InputError("There is no edge table. Give a folder or a file, or name one with --edges.")
        return replace(found, nodes=(), single=found.nodes[0])
    return found


def _part_source(given: str, part: str, folder: Path | None, options: DataOptions) -> TableSource:
    if not isinstance(given, InMemory):
        return _named_file(given, part, folder)
    if not hasattr(given.value, "columns"):
        raise InputError(f"{part}= takes a file or a DataFrame. Give ids or the numbers of rows in split={{...}}.")
    return frames.from_frame(given.value, f"the {part} table", options)


def _in_memory(source: Any, options: DataOptions) -> Sources:
    if isinstance(source, Table):
        return Sources("table", single=source)
    if hasattr(source, "iloc") and hasattr(source, "columns"):
        return Sources("table", single=frames.from_frame(source, "the DataFrame", options))
    if hasattr(source, "number_of_edges"):
        return _of_networkx(str(source.name or "graph"), source, "the graph", options)
    if isinstance(source, tuple | list) and len(source) in (2, 3) and all(hasattr(part, "iloc") for part in source):
        titles = ("the node table", "the edge table", "the graph table")
        nodes, edges, *graphs = (frames.from_frame(part, titles[at], options) for at, part in enumerate(source))
        return Sources("graph", (nodes,), (edges,), graphs=next(iter(graphs), None))
    raise InputError(
        f"Cannot read a {type(source).__name__}. Give a path, a networkx graph, a DataFrame of molecules, "
        "or a (nodes, edges) pair of DataFrames."
    )


def _of_networkx(name: str, graph: Any, file: str, options: DataOptions) -> Sources:
    nodes, edges = frames.from_networkx(graph, file, options)
    return Sources(name, (nodes,), (edges,), undirected=not graph.is_directed() and not options.edges)


def _at_path(path: Path, options: DataOptions) -> Sources:
    if os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises for a name that is too long.
        name, files = path.resolve().name, _data_files(path) or _data_files(path / "raw")
        if len(files) != 1 or options.nodes or options.edges:
            return _assign(name, str(path), {file.name: file for file in files}, options)
        path = files[0]
    else:
        name = Path(path.name.removesuffix(".gz")).stem
    if suffix(path) in graph_files.NETWORKX_FORMATS:
        return replace(_of_networkx(name, graph_files.read_networkx(path, options), path.name, options), whole=path)
    if suffix(path) == ".mtx":
        return Sources(name, edges=(path,))
    if suffix(path) in (".xlsx", ".xlsm") and options.sheet is None:
        sheets = sheet_names(read_bytes(path), path.name)
        if len(sheets) > 1 and "edges" in map(_role, sheets):
            return _assign(name, path.name, {sheet: Sheet(path, sheet) for sheet in sheets}, options)
    return Sources(name, single=path)


def _data_files(folder: Path) -> list[Path]:
    try:
        files = sorted(file for file in folder.iterdir() if file.is_file()) if folder.is_dir() else []
    except OSError as error:
        raise InputError(f"Cannot read {folder}: {error.strerror}.") from error
    return [
        file
        for file in files
        if not file.name.startswith((".", "~$"))
        and names.key(file.stem) not in _NOT_DATA.split()
        and (suffix(file) in _TABLES.split() or (suffix(file) == ".json" and _role(file.name) == "features"))
        and not (suffix(file) == ".mtx" and _role(file.name) != "edges")
    ]


def _role(name: str) -> str | None:
    words = names.words(name)
    words += map(str.__add__, words, words[1:])
    by_suffix = "edges" if suffix(Path(name)) in (*_WHOLE_GRAPHS, ".sif") else None
    return next((role for role, usual in _WORDS.items() if set(usual.split()) & set(words)), by_suffix)


def _assign(name: str, place: str, entries: dict[str, Any], options: DataOptions) -> Sources:
    """Give each file or sheet the role that its name suggests. If one entry and one role are left, they are paired."""
    given = {role for role in _WORDS if getattr(options, role, None)}
    files = options.nodes, *options.edges, options.features, options.graphs, options.val, options.test
    named = {Path(file).name for file in files if file}
    free = [entry for entry in entries if entry not in named and _role(entry) not in given]
    parts = _parts_among(free, options)
    by_role: dict[str | None, list[str]] = {role: [] for role in (*_WORDS, None)}
    for entry in free:
        if entry not in parts:
            by_role[_role(entry)].append(entry)
    copies = [entry for entry in by_role["edges"] if suffix(Path(entry)) in _WHOLE_GRAPHS]
    copies = copies if len(copies) < len(by_role["edges"]) else []  # Beside an edge table they are likely its exports.
    by_role["edges"] = [entry for entry in by_role["edges"] if entry not in copies]
    taken = {role for role in _WORDS if by_role[role] or role in given}
    open_roles = {"nodes", "edges"} - taken
    if len(by_role[None]) == 1 and len(open_roles) == 1:
        by_role[open_roles.pop()].append(by_role[None].pop())
    for role in ("nodes", "features", "graphs"):
        if len(by_role[role]) > 1:
            raise InputError(f"{place} has several tables of {role}: {some(by_role[role])}. Choose one with --{role}.")
    single = {role: entries[by_role[role][0]] for role in ("features", "graphs") if by_role[role]}
    has_edges = by_role["edges"] or "edges" in given
    if not (has_edges or parts) and len(by_role[None]) == 1 and len(free) == 1 + len(single):
        return Sources(name, single=entries[by_role[None][0]], **single)
    if not (has_edges or parts):
        raise InputError(
            f"{place} has no table called edges or links. It holds: {some(entries) or 'no tables'}. "
            "Name the files with --nodes and --edges, or give the one file of molecules."
        )
    nodes = [] if "nodes" in given else by_role["nodes"] + by_role["labels"]
    if unused := by_role[None] + copies + (by_role["labels"] if "nodes" in given else []):
        warn(f"Not read from {place}: {some(unused)}. Name a table with --nodes, --edges, --features or --test.")
    return Sources(
        name,
        tuple(entries[entry] for entry in nodes),
        tuple(entries[entry] for entry in by_role["edges"]),
        parts=tuple((part, entries[entry]) for entry, part in parts.items()),
        **single,
    )


def _parts_among(entries: list[str], options: DataOptions) -> dict[str, str]:
    """The part of the split that each file is, if there is a file for training and one for another part."""
    tables = [entry for entry in entries if _role(entry) != "edges" and suffix(Path(entry)) != ".json"]
    parts = {entry: part for entry in tables if (part := part_of_file(entry))}
    given = {part for part in ("val", "test") if getattr(options, part) is not None}
    if "train" not in parts.values() or len({*parts.values(), *given}) < 2:
        return {}
    kept = sorted((PARTS.index(part), entry) for entry, part in parts.items() if part not in given)
    return {entry: PARTS[number] for number, entry in kept}


def _named_file(given: str, role: str, folder: Path | None) -> Path:
    """A relative path is looked for in the data folder first."""
    path = Path(os.path.expanduser(given))  # noqa: PTH111
    for candidate in [path] if folder is None else [folder / path, path]:
        if os.path.lexists(candidate):
            return candidate
    raise InputError(f"--{role} {given}: there is no such file.")
