"""How one column becomes numbers. An encoder is plain JSON, so that it can be saved with a model.

    {"column": name, "kind": "number" or "date", "log": bool, "centre": float, "scale": float}
    {"column": name, "kind": "category", "levels": [folded text, ...]}

Saved models depend on `apply` never changing its result for these. Nothing in `fit` depends on the order of the rows.
"""

import re
from collections import Counter
from typing import Any

import numpy as np
import pyarrow.compute as pc
from scipy import sparse

from unsmooth.data.dataset import Features
from unsmooth.data.tables import cells, limits, names
from unsmooth.data.tables.column import Column, fold
from unsmooth.data.tables.messages import quote
from unsmooth.data.tables.numbers import MISSING
from unsmooth.errors import warn

Encoder = dict[str, Any]

EXCLUDED = ("empty", "constant", "identifier", "free text")
_CODE_WORDS = {"id", "uuid", "guid", "cid", "zip", "zipcode", "postcode", "fips"}
_COUNTER_NAMES = r"(unnamed|level)\d+|column1|index|idx|row|rowid|rownumber|num|no|nr|number|#"
_DATE = r"\d{4}-\d\d-\d\d([T ].*)?"
_LIMIT = 1e4


def kind_of(column: Column) -> str:
    """`number`, `date`, `category`, or one of `EXCLUDED`."""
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
    if cells.matches(column.text, _DATE).sum() > 0.8 * present:
        return "date"
    if distinct > max(present / 2, 10) or distinct == present > 3:
        return "identifier" if distinct > 0.9 * present else "free text"
    return "constant" if present == len(column) and len(_level_counts(column)) == 1 else "category"


def _kind_of_numbers(column: Column, known: np.ndarray) -> str:
    if known.min() == known.max():
        return "constant" if len(known) == len(column) else "number"
    if (known % 1).any() or known.max() <= 1:
        return "number"
    distinct = len(np.unique(known))
    counter = known.min() in (0, 1) and np.ptp(known) == distinct - 1 and distinct >= 10
    if distinct == len(known) > len(column) / 2 and (counter or re.fullmatch(_COUNTER_NAMES, names.key(column.name))):
        return "identifier"
    if _CODE_WORDS & set(names.words(column.name)[-1:]) or cells.matches(column.text, r"0\d\d+").any():
        return "identifier" if distinct > len(known) / 2 else "category"
    return "number"


def fit(column: Column, kind: str) -> Encoder:
    if kind == "category":
        counts = _level_counts(column)
        common = sorted(counts, key=lambda level: (-counts[level], level))[: limits.MAX_CATEGORIES]
        if len(counts) > len(common):
            warn(f"{quote(column.name)} has {len(counts):,} categories. The {len(common)} commonest are features.")
        return {"column": column.name, "kind": kind, "levels": sorted(common, key=names.natural)}
    values = _days(column) if kind == "date" else column.numbers.values
    if column.options.bounds == "unknown":
        values = np.where(column.numbers.bounds, np.nan, values)
    return {"column": column.name, "kind": kind, **_scaling(np.sort(values[~np.isnan(values)]))}


def _scaling(values: np.ndarray) -> dict[str, Any]:
    """Standardise, after a logarithm if the tail is long. Flags and mostly zero columns keep their zeros."""
    size = float(np.abs(values).max(initial=0))
    if size == 0 or values[0] == values[-1] or np.isin(values, (0, 1)).all() or np.mean(values == 0) >= 0.9:
        return {"log": False, "centre": 0.0, "scale": size or 1.0}
    log = bool(values[0] >= 0 and size > 10 and is_skewed(values))
    values = np.log1p(values) if log else values
    return {"log": log, "centre": float(values.mean()), "scale": float(values.std()) or 1.0}


def is_skewed(values: np.ndarray) -> bool:
    return bool(values.std() > 1e-30 and np.mean(((values - values.mean()) / values.std()) ** 3) > 3)


def apply(encoder: Encoder, column: Column) -> tuple[Features, np.ndarray]:
    """The features [rows, width], and which rows are missing. Those and unseen categories hold zeros."""
    if encoder["kind"] == "category":
        spellings, codes = column.spellings()
        position = {level: at for at, level in enumerate(encoder["levels"])}
        levels = np.array([*(position.get(fold(spelling), -1) for spelling in spellings), -1])[codes]
        if len(position) < limits.MAX_CATEGORIES:
            column.mention((levels < 0) & (codes >= 0), "with a category that the model has not seen")
        rows = np.flatnonzero(levels >= 0)
        entries = np.ones(len(rows), dtype=np.float32), (rows, levels[rows])
        return sparse.csr_array(entries, shape=(len(column), len(position))), codes < 0
    remedy = "In training, --categorical or --ignore with the column's name also settles it."
    values = _days(column) if encoder["kind"] == "date" else column.strict_numbers(remedy)
    values = np.sign(values) * np.log1p(np.abs(values)) if encoder["log"] else values
    reach = _LIMIT * encoder["scale"]
    scaled = np.clip(values - encoder["centre"], -reach, reach) / encoder["scale"]
    return np.nan_to_num(scaled).astype(np.float32)[:, None], np.isnan(values)


def _level_counts(column: Column) -> Counter[str]:
    spellings, codes = column.spellings()
    counts: Counter[str] = Counter()
    for spelling, rows in zip(spellings, np.bincount(codes[codes >= 0]).tolist(), strict=True):
        counts[fold(spelling)] += rows
    return counts


def _days(column: Column) -> np.ndarray:
    dates = pc.strptime(pc.utf8_slice_codeunits(column.text, 0, 10), "%Y-%m-%d", "s", error_is_null=True)
    days = dates.cast("int64").cast("float64").to_numpy(zero_copy_only=False) / 86400
    declared = cells.mask(cells.among(column.text, (*MISSING, *map(str.lower, column.options.na))))
    column.refuse(
        np.isnan(days) & column.filled & ~declared, "is not a date like 2024-12-31. Correct it, or give --na."
    )
    return np.where(declared, np.nan, days)
