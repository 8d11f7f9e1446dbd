"""Detect which benchmark format a path is in."""

from pathlib import Path

from unsmooth.data.arrays import Arrays, Vocabulary
from unsmooth.data.formats import geom_gcn, npz, planetoid, tu
from unsmooth.errors import InputError

_FORMATS = (planetoid, tu, geom_gcn, npz)
_TABLES = {".csv", ".tsv", ".xlsx", ".parquet", ".graphml", ".sdf", ".gz"}


def read(path: Path, vocabulary: Vocabulary | None) -> tuple[str, Arrays] | None:
    """The name and content of the data set in a file, a folder, or its `raw` folder. None for any other format."""
    for files in [[path]] if path.is_file() else map(_files, (path, path / "raw")):
        for module in _FORMATS:
            named = {found["name"]: file for file in files if (found := module.FILE.fullmatch(file.name))}
            if not named or (path.is_dir() and _are_strays(named, files)):
                continue
            if len(named) > 1:
                examples = ", ".join(file.name for file in list(named.values())[:3])
                raise InputError(f"{path} holds {len(named)} data sets. Give a file of the one you mean: {examples}.")
            ((name, file),) = named.items()
            folder = file.resolve().parent
            return name or (folder.parent if folder.name == "raw" else folder).name, module.read(file, vocabulary)
    return None


def _files(folder: Path) -> list[Path]:
    try:
        return sorted(file for file in folder.iterdir() if not file.name.startswith(".") and file.is_file())
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        raise InputError(f"Cannot read {folder}: {error.strerror}.") from error


def _are_strays(named: dict[str, Path], files: list[Path]) -> bool:
    """Whether the matches merely lie among a user's tables, like saved embeddings or a `my_node_labels.txt`."""
    if any(npz.FILE.fullmatch(file.name) for file in named.values()):
        return any(file.suffix.casefold() in _TABLES for file in files)
    of_tu = any(tu.FILE.fullmatch(file.name) for file in named.values())
    return of_tu and not any(file.name.endswith("_graph_indicator.txt") for file in files)
