"""Work out which file, sheet or object holds the nodes, the edges, the features and the graphs."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from unsmooth.data.options import DataOptions
from unsmooth.data.tables import names, networks, typed, workbook
from unsmooth.data.tables.content import read_bytes, suffix
from unsmooth.data.tables.messages import some
from unsmooth.data.tables.opening import Sheet
from unsmooth.errors import InputError, warn

_WORDS = {
    "edges": "edges edge edgelist links link cites citations relationships relations interactions connections ties",
    "graphs": "graphs graphlabels",
    "features": "features feature feat feats attributes attrs",
    "labels": "labels label target targets classes split splits",
    "nodes": "nodes node nodelist vertices vertex content",
}
_TABLES = (
    ".csv .tsv .tab .txt .dat .xlsx .xlsm .xls .parquet .pq .sdf .sd .smi .graphml .edgelist .edges .cites .content"
)
_NOT_DATA = {"readme", "license", "licence", "notes", "requirements", "predictions", "embeddings"}


@dataclass
class Sources:
    """Each entry is a Path, a Sheet or a Table. Node tables are joined by id. `lone` has no known role yet."""

    name: str
    nodes: list[Any] = field(default_factory=list)
    edges: Any = None
    features: Any = None
    graphs: Any = None
    lone: Any = None


def locate(source: Any, options: DataOptions) -> Sources:
    folder = None
    if source is None:
        found = Sources(Path(options.nodes or options.edges or "data").absolute().parent.name or "data")
    elif isinstance(source, str | os.PathLike):
        folder = Path(os.path.expanduser(source))  # noqa: PTH111 - Path.expanduser raises for ~unknown.
        found = _at_path(folder, options)
    else:
        found = _in_memory(source, options)
    for role in ("nodes", "edges", "features", "graphs"):
        if (given := getattr(options, role)) is not None:
            path = _named_file(given, role, folder)
            setattr(found, role, [path] if role == "nodes" else path)
    if found.lone is not None and found.edges is not None:
        found.nodes, found.lone = found.nodes or [found.lone], None
    elif found.lone is not None and found.nodes:
        found.edges, found.lone = found.lone, None
    if found.edges is None and found.lone is None:
        if len(found.nodes) != 1:
            raise InputError("There is no edge table. Give a folder or a file, or name one with --edges.")
        found.lone = found.nodes.pop()
    return found


def _in_memory(source: Any, options: DataOptions) -> Sources:
    if hasattr(source, "iloc") and hasattr(source, "columns"):
        return Sources("table", lone=typed.from_frame(source, "the DataFrame", options))
    if hasattr(source, "number_of_edges"):
        nodes, edges = networks.from_networkx(source, "the graph", options)
        return Sources(str(source.name or "graph"), [nodes], edges)
    if isinstance(source, tuple | list) and len(source) in (2, 3) and all(hasattr(part, "iloc") for part in source):
        titles = ("the node table", "the edge table", "the graph table")
        nodes, edges, *graphs = (typed.from_frame(part, titles[at], options) for at, part in enumerate(source))
        return Sources("graph", [nodes], edges, graphs=next(iter(graphs), None))
    raise InputError(
        f"Cannot read a {type(source).__name__}. Give a path, a networkx graph, a DataFrame of molecules, "
        "or a (nodes, edges) pair of DataFrames."
    )


def _at_path(path: Path, options: DataOptions) -> Sources:
    if os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises for a name that is too long.
        name, files = path.resolve().name, _data_files(path) or _data_files(path / "raw")
        if len(files) != 1 or options.nodes or options.edges:
            return _assign(name, str(path), {file.name: file for file in files}, options)
        path = files[0]
    else:
        name = Path(path.name.removesuffix(".gz")).stem
    if suffix(path) in (".graphml", ".xml"):
        nodes, edges = networks.from_networkx(networks.parse_graphml(read_bytes(path), path.name), path.name, options)
        return Sources(name, [nodes], edges)
    if suffix(path) in (".xlsx", ".xlsm") and options.sheet is None:
        sheets = workbook.sheet_names(read_bytes(path), path.name)
        if len(sheets) > 1 and "edges" in map(_role, sheets):
            return _assign(name, path.name, {sheet: Sheet(path, sheet) for sheet in sheets}, options)
    return Sources(name, lone=path)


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


def _assign(name: str, place: str, entries: dict[str, Any], options: DataOptions) -> Sources:
    """Give out the roles by name. One entry whose name says nothing takes the one role that is still open."""
    given = {role: Path(value).name for role in _WORDS if (value := getattr(options, role, None))}
    by_role: dict[str | None, list[str]] = {role: [] for role in (*_WORDS, None)}
    for entry in entries:
        if entry not in given.values() and _role(entry) not in given:
            by_role[_role(entry)].append(entry)
    taken = {role for role in _WORDS if by_role[role] or role in given}
    if len(by_role[None]) == 1 and len(open_roles := {"nodes", "edges"} - taken) == 1:
        by_role[open_roles.pop()].append(by_role[None].pop())
    for role in ("nodes", "edges", "features", "graphs"):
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
    single = {role: entries[by_role[role][0]] for role in ("edges", "features", "graphs") if by_role[role]}
    return Sources(name, [entries[entry] for entry in nodes], **single)


def _named_file(given: str, role: str, folder: Path | None) -> Path:
    """A relative path is looked for in the data folder first."""
    path = Path(os.path.expanduser(given))  # noqa: PTH111
    for candidate in [path] if folder is None else [folder / path, path]:
        if os.path.lexists(candidate):
            return candidate
    raise InputError(f"--{role} {given}: there is no such file.")
