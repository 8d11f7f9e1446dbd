"""What is particular to the tables of a link task: how an edge list is known, and the columns that split its links."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from unsmooth.data import link_splits
from unsmooth.data.dataset import Dataset
from unsmooth.data.options import DataOptions
from unsmooth.data.splits import split_column
from unsmooth.data.tables import edge_columns, keys, names, part_files
from unsmooth.data.tables.columns import Column, Table
from unsmooth.data.tables.messages import quote
from unsmooth.data.tables.node_kinds import names_a_node
from unsmooth.data.tables.split_column import GivenSplit, find_split, followed_column, times_of
from unsmooth.data.tables.stacking import stack_tables
from unsmooth.errors import InputError

_LEAST_SHARED_IDS = 10  # Two columns of categories, such as yes and no, share fewer values.


def is_edge_list(table: Table, options: DataOptions) -> bool:
    """Whether a table that came alone lists edges: it has no SMILES, and two columns that are named or look so."""
    if options.task or options.target or keys.has_smiles(table, options):
        return False
    if options.edge_from or options.bipartite or edge_columns.named_ends(table):
        return True
    ends = [column for column in table.columns[:3] if not edge_columns.is_index(column)][:2]
    if len(ends) < 2 or table.find(*names.TARGET) in ends or any(np.nansum(end.numbers.values % 1) for end in ends):
        return False
    if not table.has_header or len(table.columns) == 2:
        return any(len(end.values.unique()) < table.rows for end in ends)
    is_named_like_nodes = all(names_a_node(end.name) for end in ends)
    shared_words = (
        {*ends[0].spellings()[0]} & {*ends[1].spellings()[0]} if np.isnan(ends[0].numbers.values).all() else ()
    )
    return is_named_like_nodes or len(shared_words) >= _LEAST_SHARED_IDS


def with_parts(edges: Sequence[Table], parts: Sequence[Table]) -> tuple[Table, ...]:
    """The tables of edges. Those that are parts of a split, by an option or by their names, become one table."""
    named = [part_files.part_of_file(table.file) for table in edges]
    if "train" in named and all(named) and len({*named}) + len(parts) > 1:
        edges, parts = [], [*map(part_files.marked, edges, filter(None, named)), *parts]
    if not parts:
        return tuple(edges)
    if len(edges) > 1:
        raise InputError("Links that are split by files need one file for each part, with any types in a column.")
    first, *others = *edges, *parts
    for table in others:
        if not all(table.find(column.name) for column in first.columns[:2]):
            raise InputError(f"{table.file} needs the columns of {first.file}: {first.listed()}.")
    return (stack_tables([first, *others]),)


def split_of_edges(table: Table, options: DataOptions) -> GivenSplit:
    """The columns of an edge table that give the split. The column of `--split time:` or `group:` comes last."""
    followed = followed_column(table, None, options)
    split = find_split(table.without(followed), options)
    return split if followed is None else replace(split, used=(*split.used, followed))


def refuse_labels(table: Table, options: DataOptions) -> None:
    """A table of pairs with a label of 0 or 1 would have its negatives read as links."""
    for column in table.without(*table.named(*options.use, *options.ignore)):
        if names.key(column.name) in (*names.TARGET, "link", "islink", "exists") and _holds_both_answers(column):
            raise InputError(
                f"{table.file}, column {quote(column.name)} holds 0 and 1, but every row of an edge table is read as a "
                "link, and pairs without one are drawn for you. Keep the rows with a link, or --ignore the column."
            )


def _holds_both_answers(column: Column) -> bool:
    return {text.casefold() for text in column.spellings()[0]} in ({"0", "1"}, {"0.0", "1.0"}, {"false", "true"})


def split_links(data: Dataset, split: GivenSplit, option: str | None) -> Dataset:
    if by_column := split_column(option):
        column = split.used[-1]
        if by_column[0] == "time":
            return link_splits.by_time(data, _for_each_edge(times_of(column), data), column.name)
        return link_splits.by_group(data, _for_each_edge(column.categories[1].astype(np.int64), data), column.name)
    if split.parts is None or option not in (None, "public"):
        return data
    return link_splits.by_parts(data, _for_each_edge(split.parts, data))


def _for_each_edge(values: np.ndarray, data: Dataset) -> np.ndarray:
    """The reverses of undirected edges follow the table's rows, and take the values of their originals."""
    listed, reverses = np.split(data.edges.index, [len(values)], axis=1)
    keys = listed[0] * data.num_nodes + listed[1]
    order = np.argsort(keys, kind="stable")
    return np.append(values, values[order[np.searchsorted(keys[order], reverses[1] * data.num_nodes + reverses[0])]])
