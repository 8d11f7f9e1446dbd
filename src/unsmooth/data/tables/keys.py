"""Find the columns that define the graphs: node ids, graph ids and SMILES.

New data may name them otherwise than the training data did, so the `saved` names are only the first guess.
"""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from unsmooth.data.options import DataOptions
from unsmooth.data.schema import KeyColumns
from unsmooth.data.tables import cautions, ids, names
from unsmooth.data.tables.columns import Column, Table
from unsmooth.data.tables.messages import quote, some
from unsmooth.errors import InputError, warn


def graph_column(table: Table, options: DataOptions, saved: KeyColumns | None) -> Column | None:
    """The column of a node table that says which graph each node is in."""
    if saved is not None and saved.graph is None:
        return None
    free = table.without(*table.named(*options.target, *options.use, *options.categorical))
    graph = free.choose(options.graph_column, "--graph-column", saved.graph if saved else None, *names.GRAPH)
    if graph is not None:
        graph.refuse(~graph.filled, "is blank, and each node needs its graph. See --graph-column.")
    return graph


def id_column(table: Table, ends: pa.Array, options: DataOptions, saved: KeyColumns | None, first: bool) -> Column:
    """The column with a usual name if the edges use its values, else the one that they use most, else row numbers.

    `--id-column` must name a column of the `first` node table. Further node tables may call it otherwise.
    """
    if not table.columns:
        raise InputError(f"{table.file} has no column of node ids.")
    if options.id_column is not None and (first or table.find(options.id_column)):
        return table.get(options.id_column, "--id-column")
    sample = ends[:: 1 + len(ends) // 1000]

    def share(column: Column) -> float:
        return float(np.mean(ids.match(sample, column.text) >= 0))

    usual = [column for name in (names.heading(saved.id if saved else None), *names.ID) if (column := table.find(name))]
    if usual and share(usual[0]) > 0.5:
        return usual[0]
    free = table.without(*table.named(*options.target, *options.use)).columns
    distinct = [column for column in dict.fromkeys((*free[:20], *free[-1:])) if _could_be_ids(column, table)]
    shares = {column: share(column) for column in (*usual, *distinct)}
    # A saved index comes last: it holds every small whole number, and so matches ids that are not its own.
    best = max(shares, key=lambda c: (shares[c] > 0.5 and not _is_position(c), shares[c]), default=None)
    is_likely = best is not None and (best in usual or (best is table.columns[0] and not _has_fractions(best)))
    if best is not None and shares[best] > (0 if is_likely else 0.5):
        if table.has_header and best not in usual[:1]:
            warn(f"{table.file}: the node ids were read from {quote(best.name)}. If that is wrong, give --id-column.")
        return best
    if not usual and (numbers := _row_numbers(table, ends)):
        return numbers
    column = usual[0] if usual else table.columns[0]
    if not (column.filled.any() and (usual or len(column.values.unique()) == len(column))):
        raise InputError(
            f"No column of {table.file} holds the ids that the edges use, such as {quote(ends[0].as_py())}. "
            f"It has {table.listed()}. Add the ids, or name their column with --id-column."
        )
    return column  # The caller refuses it, with an example from each side.


def _row_numbers(table: Table, ends: pa.Array) -> Column | None:
    for start in (0, 1):
        numbers = replace(table.columns[0], name="row", values=pa.array(np.arange(table.rows) + start))
        if (ids.match(ends, numbers.text) >= 0).all():
            warn(
                f"{table.file} has no id column, so the edges refer to its rows, counted from {start}. See --id-column."
            )
            return numbers
    return None


def _could_be_ids(column: Column, table: Table) -> bool:
    """Some rows may be repeated. Ids usually come first, so the first column has more benefit of the doubt."""
    return len(column.values.unique()) > (0.5 if column is table.columns[0] else 0.9) * len(column)


def _has_fractions(column: Column) -> bool:
    """A measurement such as 2.0 matches the id 2 by chance."""
    return bool((column.numbers.values % 1 > 0).any())


def _is_position(column: Column) -> bool:
    unnamed = names.key(column.name).startswith(("column", "unnamed", "index"))
    return unnamed and np.array_equal(column.numbers.values - column.numbers.values[0], np.arange(len(column)))


def smiles_column(table: Table, options: DataOptions, saved: KeyColumns | None) -> Column:
    """The column of SMILES is found by its name, or else by its content."""
    usual = names.heading(saved.smiles if saved else None), *names.SMILES
    if named := table.choose(options.smiles_column, "--smiles-column", *usual):
        cautions.refuse_reactions(named)
        return named
    found = _like_smiles(table)
    for column in found or table.columns[:200]:
        cautions.refuse_reactions(column)
    if not found:
        raise InputError(
            f"{table.file} has no column of SMILES among {table.listed()}. For molecules, name it with "
            "--smiles-column. For a graph, give the folder of the node and edge tables, or --nodes and --edges. "
            "For the links of an edge list, give --task link."
        )
    if len(found) > 1:
        listed = some(quote(column.name) for column in found)
        raise InputError(f"{table.file} has several columns of SMILES: {listed}. Choose one with --smiles-column.")
    if table.has_header:
        warn(f"{table.file}: the molecules were read from {quote(found[0].name)}. See --smiles-column.")
    return found[0]


def has_smiles(table: Table, options: DataOptions) -> bool:
    return bool(options.smiles_column or table.find(*names.SMILES) or _like_smiles(table))


def _like_smiles(table: Table) -> list[Column]:
    found = [column for column in table if "smiles" in names.key(column.name)]
    return found or [column for column in table.columns[:200] if _holds_smiles(column)]


def _holds_smiles(column: Column) -> bool:
    """Letters such as N, F and B are valid SMILES too, but a column of them is more likely a category."""
    from unsmooth.features.molecules import is_smiles

    sample = column.text.drop_null()[:50].to_pylist()
    valid = [cell for cell in sample if is_smiles(cell)]
    return 2 * len(valid) > len(sample) and max(map(len, valid)) > 1
