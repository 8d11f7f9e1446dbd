"""Find the data options that these tables give nothing to act on."""

from collections.abc import Iterator

from unsmooth.data.options import DataOptions
from unsmooth.data.tables.sources import Tables
from unsmooth.errors import InputError, unknown, warn

_OF_EDGES = ("edge_from", "edge_to", "weight_column", "type_column", "bipartite")
_OF_TEXT_FILES = ("delimiter", "text_encoding")
_OF_TRAINING = ("use", "categorical", "text", "split_column")


def check(tables: Tables, options: DataOptions) -> None:
    """Refuse such an option in training, and one that names a column which no table has."""
    for flags, why in _without_effect(tables, options):
        raise InputError(f"Leave out {flags}: {why}.")
    for option in ("use", "ignore", "categorical", "text", "bipartite"):
        for name in getattr(options, option):
            holders = tables.edges if option == "bipartite" else tables.all
            if not any(table.named(name) for table in holders) and (option, name.casefold()) != ("bipartite", "none"):
                known = (column.name for table in holders for column in table)
                raise InputError(f"--{option}: {unknown('column', name, known)}")


def mention(tables: Tables, options: DataOptions) -> None:
    """In prediction it is only a warning, since a script may well repeat the options of its training."""
    for flags, why in _without_effect(tables, options):
        warn(f"{flags} had no effect: {why}.")
    if flags := _given(options, (*_OF_TRAINING, "bipartite")):
        warn(f"{flags} had no effect: the model reads the columns as it did in training.")


def _without_effect(tables: Tables, options: DataOptions) -> Iterator[tuple[str, str]]:
    is_graph = tables.molecules is None
    has_text, has_workbook = "text" in tables.formats, "workbook" in tables.formats
    rules = (
        (not is_graph, (*_OF_EDGES, "graphs", "graph_column"), "the data is one table of molecules"),
        (is_graph, ("smiles_column",), "the data has an edge table, so it is not read as molecules"),
        (is_graph and not (tables.nodes or tables.parts), ("id_column", "graph_column"), "there is no node table"),
        (tables.lists_links, ("target", "graphs"), "a link task predicts the edges of one graph"),
        (not has_text, _OF_TEXT_FILES, "no table is read from a text file"),
        (not (has_text or has_workbook), ("header",), "no table is read from a text file or a workbook"),
        (not has_workbook, ("sheet",), "no table is read from a workbook"),
    )
    for applies, option_names, why in rules:
        if applies and (flags := _given(options, option_names)):
            yield flags, why


def _given(options: DataOptions, option_names: tuple[str, ...]) -> str:
    """`none` asks for what would happen anyway."""
    given = [name for name in option_names if getattr(options, name) not in (None, (), "none", ("none",))]
    return " and ".join(f"--{name.replace('_', '-')}" for name in given)
