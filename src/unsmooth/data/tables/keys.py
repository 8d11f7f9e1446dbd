"""Find the columns that define the graphs: edge ends, weights, node ids and SMILES.

New data may name them otherwise than the training data did, so the `saved` names are only the first guess.
"""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa

from unsmooth.data.options import DataOptions
from unsmooth.data.schema import KeyColumns
from unsmooth.data.tables import ids, names
from unsmooth.data.tables.columns import Column, Table
from unsmooth.data.tables.messages import quote, some
from unsmooth.errors import InputError, warn


def edge_ends(table: Table, options: DataOptions, saved: KeyColumns | None) -> tuple[Column, Column]:
    if options.edge_from is not None or options.edge_to is not None:
        if options.edge_from is None or options.edge_to is None or options.edge_from == options.edge_to:
            raise InputError("--edge-from and --edge-to go together, and name two different columns.")
        return table.get(options.edge_from, "--edge-from"), table.get(options.edge_to, "--edge-to")
    if saved and (source := table.find(_heading(saved.source))) and (target := table.find(_heading(saved.target))):
        return source, target
    if len(table.columns) > 4 and len(table.columns) - table.rows in (0, 1) and not table.find(*sum(names.ENDS, ())):
        raise InputError(f"{table.file} looks like an adjacency matrix. Save it with one row for each edge.")
    if ends := _named_ends(table):
        return ends
    columns = table.without(table.find(options.weight_column, *names.WEIGHT)).columns
    columns = columns[1:] if len(columns) > 2 and table.has_header and _is_index(columns[0]) else columns
    if len(columns) < 2:
        raise InputError(
            f"{table.file} needs a column for each end of an edge, and has {table.listed()}. See --delimiter."
        )
    if len(columns) > 2 and table.has_header:
        warn(
            f"{table.file}: the ends of the edges were read from {quote(columns[0].name)} and "
            f"{quote(columns[1].name)}. If that is wrong, give --edge-from and --edge-to."
        )
    return columns[0], columns[1]


def _named_ends(table: Table) -> tuple[Column, Column] | None:
    """Find two columns named like source and target, like source_id and target_id, or like id_1 and id_2."""
    for first, second in names.ENDS:
        if (source := table.find(first)) and (target := table.find(second)):
            return source, target
    columns = table.columns[:50] if table.has_header else ()
    pairs = [
        (column, other)
        for first, second in (*names.ENDS[:-1], ("1", "2"), ("a", "b"), ("0", "1"))
        for column in columns
        if first in (words := [word for name in names.words(column.name) for word in re.findall(r"\d+|\D+", name)])
        and (other := table.find("".join(second if word == first else word for word in words)))
        and not _is_index(column)
    ]
    return min(pairs, key=lambda pair: not {"id", "node"} & set(names.words(pair[0].name)), default=None)


def _is_index(column: Column) -> bool:
    return bool(re.fullmatch(r"(column|unnamed)\d+|index|id|edgeid", names.key(column.name)))


def weight_column(table: Table, options: DataOptions, saved: KeyColumns | None) -> Column | None:
    if options.weight_column is not None:
        return table.choose(options.weight_column, "--weight-column")
    if saved is not None:
        if saved.weight is None:
            return None
        if (column := table.find(saved.weight, *names.WEIGHT, "column 3")) is None:
            raise InputError(
                f"{table.file} lacks the weights {quote(saved.weight)} that the model was trained with. "
                "Add them, or give --weight-column with their name or with none."
            )
        return column
    column = table.find(*names.WEIGHT)
    if not table.has_header and len(table.columns) == 1 and not table.columns[0].numbers.other.any():
        warn(f"{table.file}: the third column was read as the weight. If it is not, give --weight-column none.")
        column = table.columns[0]
    claimed = table.named(*options.use, *options.ignore, *options.categorical)
    if unused := [other for other in table.without(column, *claimed) if not _is_index(other)]:
        warn(f"{table.file}: not used: {some(quote(other.name) for other in unused)}. See --weight-column and --use.")
    return column if column and column not in claimed and column.filled.any() else None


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

    usual = [column for name in (_heading(saved.id if saved else None), *names.ID) if (column := table.find(name))]
    if usual and share(usual[0]) > 0.5:
        return usual[0]
    free = table.without(*table.named(*options.target, *options.use)).columns
    distinct = [column for column in dict.fromkeys((*free[:20], *free[-1:])) if _could_be_ids(column, table)]
    shares = {column: share(column) for column in (*usual, *distinct)}
    # A saved index comes last: it holds every small whole number, and so matches ids that are not its own.
    best = max(shares, key=lambda c: (shares[c] > 0.5 and not _is_position(c), shares[c]), default=None)
    if best is not None and shares[best] > 0 and (shares[best] > 0.5 or best in usual or best is table.columns[0]):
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


def _is_position(column: Column) -> bool:
    unnamed = names.key(column.name).startswith(("column", "unnamed", "index"))
    return unnamed and np.array_equal(column.numbers.values - column.numbers.values[0], np.arange(len(column)))


def smiles_column(table: Table, options: DataOptions, saved: KeyColumns | None) -> Column:
    """The column of SMILES is found by its name, or else by its content."""
    usual = _heading(saved.smiles if saved else None), *names.SMILES
    if named := table.choose(options.smiles_column, "--smiles-column", *usual):
        return named
    found = [column for column in table if "smiles" in names.key(column.name)]
    found = found or [column for column in table.columns[:200] if _holds_smiles(column)]
    if not found:
        raise InputError(
            f"{table.file} has no column of SMILES among {table.listed()}. For molecules, name it with "
            "--smiles-column. For a graph, give the folder of the node and edge tables, or --nodes and --edges."
        )
    if len(found) > 1:
        listed = some(quote(column.name) for column in found)
        raise InputError(f"{table.file} has several columns of SMILES: {listed}. Choose one with --smiles-column.")
    if table.has_header:
        warn(f"{table.file}: the molecules were read from {quote(found[0].name)}. See --smiles-column.")
    return found[0]


def _holds_smiles(column: Column) -> bool:
    """Letters such as N, F and B are valid SMILES too, but a column of them is more likely a category."""
    from unsmooth.features.molecules import is_smiles

    sample = column.text.drop_null()[:50].to_pylist()
    valid = [cell for cell in sample if is_smiles(cell)]
    return 2 * len(valid) > len(sample) and max(map(len, valid)) > 1


def _heading(saved_name: str | None) -> str | None:
    """A column that was known only by its position is no guide, since a new table may have another one there."""
    return None if re.fullmatch(r"column \d+", saved_name or "") else saved_name
