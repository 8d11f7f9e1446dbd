"""The input columns that come back beside the predictions: a molecule's id, and those that `--keep` names."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from unsmooth.data.options import DataOptions
from unsmooth.data.tables import names
from unsmooth.data.tables.columns import Column, Table
from unsmooth.data.tables.kinds import kind_of
from unsmooth.data.tables.layout import Layout
from unsmooth.data.tables.sources import Tables

_SAMPLE_ROWS = 200
_ID_WORDS = {"id", "identifier", "cid", "sid", "molid", "compoundid", "chemblid", "zincid", "idnumber", "regno", "cas"}
_NAME_WORDS = {"name", "title", "compound"}


def with_kept_columns(layout: Layout, tables: Tables, options: DataOptions, keep: Sequence[str]) -> Layout:
    """The layout, with these columns in its listing. An id column that the listing already shows is not repeated."""
    listing = layout.listing
    keep = [name for name in keep if names.key(name) != names.key(listing.id_name)]
    if tables.molecules is None:
        columns = [layout.rows.get(name, "--keep").take(listing.rows) for name in keep]
    else:
        table = tables.molecules.without(tables.molecules.find(listing.id_name))
        columns = [*filter(None, [compound_id_column(table, options)]), *(table.get(name, "--keep") for name in keep)]
    kept = {column.name: np.array(column.values.to_pylist(), object) for column in columns}
    return replace(layout, listing=replace(listing, kept=kept))


def compound_id_column(table: Table, options: DataOptions) -> Column | None:
    """Among the columns beside the SMILES, the first that is named like an id, or whose texts all differ.

    Only the first rows are looked at, so that a file has the same id whether it is read whole or in chunks.
    """
    if options.id_column is not None:
        return table.choose(options.id_column, "--id-column")
    free = table.without(*table.named(*options.target, *options.use, *names.TARGET, *names.SPLIT))
    for words in (_ID_WORDS, _NAME_WORDS):
        for column in free:
            if words & set(names.words(column.name)[-1:]):
                return column
    for column in free:
        sample = column.take(np.arange(min(table.rows, _SAMPLE_ROWS)))
        is_text = sample.numbers.other.mean() > 0.5 and column.name != "index"
        if is_text and (kind_of(sample) == "identifier" or not table.has_header):
            return column
    return None
