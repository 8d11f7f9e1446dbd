"""Tell from a column's values whether it holds numbers, dates, categories or text, and fit the encoders of a table."""

import re

import numpy as np

from unsmooth.data.options import DataOptions
from unsmooth.data.tables import names, strings
from unsmooth.data.tables.columns import Column, Table
from unsmooth.data.tables.messages import quote, some
from unsmooth.errors import InputError, warn
from unsmooth.features.blocks import WIDE
from unsmooth.features.encoders import COMMON_CATEGORIES, ENCODERS, Encoder
from unsmooth.features.ngrams import IDEOGRAPHS

EXCLUDED = ("empty", "constant", "identifier", "free text")
_CODE_WORDS = {"id", "uuid", "guid", "cid", "zip", "zipcode", "postcode", "fips"}
_COUNTER_NAMES = r"(unnamed|level)\d+|column1|index|idx|row|rowid|rownumber|num|no|nr|number|#"
_WORD = rf"[{IDEOGRAPHS}]|(?<![^\s,;|(\"'])[^\W\d_]+(?:[-'’_][^\W\d_]+)?(?=[.:!?)\"']*(?:[\s,;|\]]|$))"
_SAMPLE = 2000
_DATE = r"\d{4}-\d\d-\d\d([T ].*)?"


def fit_encoders(table: Table, options: DataOptions, on_request: bool = False) -> tuple[Encoder, ...]:
    """Fit an encoder to each feature column. With `on_request`, those are only the columns that the options name."""
    use, ignore = table.named(*options.use), table.named(*options.ignore)
    categorical, text = table.named(*options.categorical), table.named(*options.text)
    if both := sorted(quote(column.name) for column in text & (categorical | ignore)):
        raise InputError(f"{some(both)} is named by --text and also by --categorical or --ignore. Keep one of them.")
    encoders, left_out, named = [], [], use | categorical | text
    for column in sorted(table, key=lambda column: names.natural(column.name)):
        if column in ignore or (on_request and column not in named):
            continue
        kind = "text" if column in text else "category" if column in categorical else feature_kind(column)
        # A word that never occurs in a bag of words keeps its place, so the count of features is the expected one.
        if kind in EXCLUDED and (column in use or (kind == "constant" and len(table.columns) >= WIDE)):
            kind = "category" if column.numbers.other.any() else "number"
        if kind in EXCLUDED:
            left_out.append(f"{quote(column.name)} ({kind})")
        elif (encoder := ENCODERS[kind].fit(column)).width:
            encoders.append(encoder)
        else:
            left_out.append(f"{quote(column.name)} (empty)")
    if left_out:
        warn(
            f"{table.file}: not used as features: {some(left_out)}. To include one, give --use or --text with its name."
        )
    return tuple(encoders)


def feature_kind(column: Column) -> str:
    """Like `kind_of`, but a column with many different values is text if they are words and not names or codes."""
    kind = kind_of(column)
    if kind not in ("category", "free text", "identifier") or not column.numbers.other.any():
        return kind
    values = sorted(column.spellings()[0])
    if kind == "category" and len(values) <= COMMON_CATEGORIES:
        return kind
    sample = values[:: 1 + len(values) // _SAMPLE]
    words = [word for value in sample for word in re.findall(_WORD, value)]
    per_value = len(words) / len(sample)
    proper_names = per_value < 5 and sum(map(str.istitle, words)) > 0.6 * len(words)
    phrases = per_value >= 1.5 and not proper_names
    common_words = kind != "identifier" and sum(map(str.islower, words)) > 0.4 * len(sample)
    if phrases or (common_words and not proper_names):
        return "text"
    return "category" if kind == "category" else "identifier"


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
