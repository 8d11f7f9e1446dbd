"""A table with one molecule in each row."""

from itertools import compress

import numpy as np

from unsmooth.data import molecules
from unsmooth.data.dataset import Dataset, Listing
from unsmooth.data.tables import features, leaks, limits, names, split_column
from unsmooth.data.tables.column import Column
from unsmooth.data.tables.messages import quote, some
from unsmooth.data.tables.reading import Reading
from unsmooth.data.tables.table import Table
from unsmooth.data.tables.targets import read_targets
from unsmooth.errors import InputError, warn


def is_smiles(cell: str) -> bool:
    return molecules.parse(cell) is not None


def find_smiles(table: Table, reading: Reading) -> Column | None:
    """By its name, or else by its content."""
    given = reading.options.smiles_column
    if named := table.choose(given, "--smiles-column", reading.remembered_heading("smiles"), *names.SMILES):
        return named
    found = [column for column in table if "smiles" in names.key(column.name)]
    found = found or [column for column in table.columns[:200] if _holds_smiles(column)]
    if len(found) > 1:
        listed = some(quote(column.name) for column in found)
        raise InputError(f"{table.file} has several columns of SMILES: {listed}. Choose one with --smiles-column.")
    if found and table.has_header:
        warn(f"{table.file}: the molecules were read from {quote(found[0].name)}. See --smiles-column.")
    return next(iter(found), None)


def _holds_smiles(column: Column) -> bool:
    """Letters such as N, F and B are valid SMILES too, but a column of them is more likely a category."""
    sample = column.text.drop_null()[:50].to_pylist()
    valid = [cell for cell in sample if is_smiles(cell)]
    return 2 * len(valid) > len(sample) and max(map(len, valid)) > 1


def read_compounds(name: str, table: Table, smiles: Column, reading: Reading) -> Dataset:
    texts = smiles.text.fill_null("").to_pylist()
    limits.check_memory(700 * sum(map(len, texts)), f"Making graphs of {len(texts):,} molecules")
    graphs = molecules.featurise(texts)
    skipped = np.isin(np.arange(table.rows), list(graphs.reasons))
    if skipped.all():
        smiles.refuse(
            skipped, "is not a valid SMILES, and nor is any other row's. Name the column with --smiles-column."
        )
    smiles.mention(skipped, "skipped for want of a valid SMILES")
    reading.assign(smiles, "smiles")
    reading.facts |= {"skipped": int(skipped.sum()), "copies": len(graphs.smiles) - len(set(graphs.smiles))}

    parts, rest = split_column.find(table.without(smiles).take(np.flatnonzero(~skipped)), reading)
    task, y, rest = read_targets(rest, reading, "graph")
    blocks = features.encode(rest, "graph_features", reading, on_request=True)
    if reading.saved is None:
        leaks.check(rest, reading.encoding["graph_features"], task, y)
    graph_of_atom = np.repeat(np.arange(len(y)), np.diff(graphs.ptr))
    x, unknown = features.assemble([features.complete(graphs.x), *features.take(blocks, graph_of_atom)])
    rows = np.where(skipped, -1, np.cumsum(~skipped) - 1)
    return Dataset(
        name=name,
        task=task,
        x=x,
        unknown=unknown,
        edges=graphs.edges,
        ptr=graphs.ptr,
        y=y,
        public_splits=split_column.splits(parts, y, graphs.smiles),
        groups=graphs.groups,
        smiles=tuple(compress(texts, ~skipped)),
        listing=Listing(id_name=smiles.name, ids=np.array(texts, dtype=object), rows=rows, reasons=graphs.reasons),
        **reading.finish(),
    )
