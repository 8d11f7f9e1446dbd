"""Tell from a column's values whether it holds numbers, dates or categories, and fit the encoders of a table."""

import re

import numpy as np

from unsmooth.data.options import DataOptions
from unsmooth.data.tables import names, strings
from unsmooth.data.tables.columns import Column, Table
from unsmooth.data.tables.messages import quote, some
from unsmooth.errors import warn
from unsmooth.features.blocks import WIDE
from unsmooth.features.encoders import ENCODERS, Encoder

EXCLUDED = ("empty", "constant", "identifier", "free text")
_CODE_WORDS = {"id", "uuid", "guid", "cid", "zip", "zipcode", "postcode", "fips"}
_COUNTER_NAMES = r"(unnamed|level)\d+|column1|index|idx|row|rowid|rownumber|num|no|nr|number|#"
_DATE = r"\d{4}-\d\d-\d\d([T ].*)?"


def fit_encoders(table: Table, options: DataOptions, on_request: bool = False) -> tuple[Encoder, ...]:
    """Fit an encoder to each feature column. With `on_request`, those are only the columns that the options name."""
    use, ignore, categorical = (table.named(*given) for given in (options.use, options.ignore, options.categorical))
    encoders, left_out = [], []
    for column in sorted(table, key=lambda column: names.natural(column.name)):
        if column in ignore or (on_request and column not in use and column not in categorical):
            continue
        kind = "category" if column in categorical else kind_of(column)
        # A word that never occurs in a bag of words keeps its place, so the count of features is the expected one.
        if kind in EXCLUDED and (column in use or (kind == "constant" and len(table.columns) >= WIDE)):
            kind = "category" if column.numbers.other.any() else "number"
        if kind in EXCLUDED:
            left_out.append(f"{quote(column.name)} ({kind})")
        elif kind != "category" or column.categories[0]:
            encoders.append(ENCODERS[kind].fit(column))
    if left_out:
        warn(f"{table.file}: not used as features: {some(left_out)}. To include one, give --use with its name.")
    return tuple(encoders)


def kind_of(column: Column) -> str:
    """Return the kind of encoder that suits the column, or else the reason in `EXCLUDED` why none does."""
    parsed = column.numbers
    known = parsed.values[~np.isnan(parsed.values)]
    present = len(known) + int(parsed.other.sum())
    if not present:
        return "empty"
    if len(known) > 0.8 * present or (len(known) > 1 and present - len(known) == 1):
        return _kind_of_numbers(column, known)
    distinct = len(column.text.drop_null().unique())
    if distinct == 1 and present == len(column):
        return "constant"
    if strings.matches(column.text, _DATE).sum() > 0.8 * present:
        return "date"
    if distinct > max(present / 2, 10) or distinct == present > 3:
        return "identifier" if distinct > 0.9 * present else "free text"
    return "constant" if present == len(column) and len(column.categories[0]) == 1 else "category"


def _kind_of_numbers(column: Column, known: np.ndarray) -> str:
    if known.min() == known.max():
        return "constant" if len(known) == len(column) else "number"
    if (known % 1).any() or known.max() <= 1:
        return "number"
    distinct = len(np.unique(known))
    counter = known.min() in (0, 1) and np.ptp(known) == distinct - 1 and distinct >= 10
    if distinct == len(known) > len(column) / 2 and (counter or re.fullmatch(_COUNTER_NAMES, names.key(column.name))):
        return "identifier"
    if _CODE_WORDS & set(names.words(column.name)[-1:]) or strings.matches(column.text, r"0\d\d+").any():
        return "identifier" if distinct > len(known) / 2 else "category"
    return "number"
