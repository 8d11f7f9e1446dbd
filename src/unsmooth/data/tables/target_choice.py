"""Which columns to predict when no --target says so."""

import numpy as np

from unsmooth.data.tables import encoders, names
from unsmooth.data.tables.column import Column
from unsmooth.data.tables.messages import quote, some
from unsmooth.data.tables.reading import Reading
from unsmooth.data.tables.table import Table
from unsmooth.errors import InputError, warn

_MEASURED = {"measured", "experimental", "exp", "expt", "observed"}
_COMPUTED = {"predicted", "prediction", "pred", "calculated", "calc"}


def choose(table: Table, reading: Reading, level: str) -> list[Column]:
    options = reading.options
    if options.target:
        return list(dict.fromkeys(table.get(name, "--target") for name in options.target))
    table = table.without(*reading.named(table, (*options.use, *options.ignore)))
    chosen = _obvious(table, level)
    warn(f"No --target was given, so the target is {some((quote(column.name) for column in chosen), 20)}.")
    return chosen


def _obvious(table: Table, level: str) -> list[Column]:
    usual = [name for name in names.TARGET if name != "y" or table.find("x") is None]  # Else y is a coordinate.
    named = [column for column in table if names.key(column.name) in usual]
    named = [column for column in named if encoders.kind_of(column) not in encoders.EXCLUDED]
    if len(named) == 1:
        return named
    if not table.has_header and table.columns and encoders.kind_of(table.columns[-1]) not in encoders.EXCLUDED:
        return [table.columns[-1]]
    candidates = [column for column in table if encoders.kind_of(column) not in encoders.EXCLUDED]
    measured = [column for column in candidates if _MEASURED & set(names.words(column.name))]
    not_computed = [column for column in candidates if not _COMPUTED & set(names.words(column.name))]
    for shortlist in (candidates, measured, not_computed):
        if len(shortlist) == 1:
            return shortlist
    if level == "graph" and candidates and all(map(_is_flag, candidates)):
        return candidates
    if not candidates:
        raise InputError(f"{table.file} has no column that could be predicted. Add one, and name it with --target.")
    listed = some((quote(column.name) for column in candidates), 20)
    raise InputError(f"{table.file}: name the column to predict with --target. The candidates are {listed}.")


def _is_flag(column: Column) -> bool:
    values = column.numbers.values
    return not column.numbers.other.any() and bool(np.isin(values[~np.isnan(values)], (0, 1)).all())
