"""Tell from a column's values whether it holds numbers, dates, categories or text, and fit the encoders of a table."""

import re
from itertools import chain

import msgspec
import numpy as np

from unsmooth.data.options import DataOptions
from unsmooth.data.tables import categories, cautions, names, strings
from unsmooth.data.tables.columns import Column, Table
from unsmooth.data.tables.dates import DATE
from unsmooth.data.tables.messages import quote, some
from unsmooth.data.tables.numbers import MISSING
from unsmooth.errors import InputError, warn
from unsmooth.features.blocks import WIDE
from unsmooth.features.encoders import (
    COMMON_CATEGORIES,
    ENCODERS,
    CategoryEncoder,
    CurrencyEncoder,
    Encoder,
    NumberEncoder,
)
from unsmooth.features.ngrams import IDEOGRAPHS

EXCLUDED = ("empty", "constant", "identifier", "free text")
_CODE_WORDS = {"id", "uuid", "guid", "cid", "zip", "zipcode", "postcode", "fips"}
_COUNTER_NAMES = r"(unnamed|level)\d+|column1|index|idx|row|rowid|rownumber|num|no|nr|number|#"
_WORD = rf"[{IDEOGRAPHS}]|(?<![^\s,;|(\"'])[^\W\d_]+(?:[-'’_][^\W\d_]+)?(?=[.:!?)\"']*(?:[\s,;|\]]|$))"
_SAMPLE = 2000


def fit_encoders(table: Table, options: DataOptions, on_request: bool = False) -> tuple[Encoder, ...]:
    """Fit an encoder to each feature column. With `on_request`, those are only the columns that the options name."""
    use, ignore = table.named(*options.use), table.named(*options.ignore)
    categorical, text = table.named(*options.categorical), table.named(*options.text)
    if both := sorted(quote(column.name) for column in text & (categorical | ignore)):
        raise InputError(f"{some(both)} is named by --text and also by --categorical or --ignore. Keep one of them.")
    named, chosen = use | categorical | text, dict.fromkeys(categorical, "category") | dict.fromkeys(text, "text")
    wanted = [column for column in table if column not in ignore and (column in named or not on_request)]
    columns = [part for column in wanted for part in ([column] if column in chosen else column.elements or [column])]
    encoders: list[Encoder] = []
    left_out, numeric = [], []
    for column in sorted(columns, key=lambda column: names.natural(column.name)):
        kind = chosen.get(column) or feature_kind(column)
        # A word that never occurs in a bag of words keeps its place, so the count of features is the expected one.
        if kind in EXCLUDED and ((column.whole or column) in use or (kind == "constant" and len(columns) >= WIDE)):
            kind = "category" if column.numbers.other.any() else "number"
        if column not in chosen and column.numbers.other.any():
            cautions.quantities(column)
        fitted = [] if kind in EXCLUDED else _fit(table, column, kind, column in categorical)
        if fitted and fitted[0].width:
            encoders += fitted
        else:
            left_out.append(f"{quote(column.name)} ({'empty' if fitted else kind})")
        if kind == "number" and column not in use:
            numeric.append(column)
    cautions.integer_codes(numeric)
    if left_out:
        warn(
            f"{table.file}: not used as features: {some(left_out)}. To include one, give --use or --text with its name."
        )
    return tuple(encoders)


def _fit(table: Table, column: Column, kind: str, categorical: bool) -> list[Encoder]:
    if kind == "category":
        return [CategoryEncoder.fit(column, _verbatim_spellings(column, categorical))]
    if kind != "number":
        return [ENCODERS[kind].fit(column)]
    cautions.mixed_units(table, column)
    cautions.mixed_percentages(column)
    length = len(table.elements(column.name.rpartition("[")[0])) if column.name.endswith("]") else 0
    number = msgspec.structs.replace(NumberEncoder.fit(column), vector_length=length or None)
    if len(signs := column.currencies[0]) < 2:
        return [number]
    column.caution(f"mixes the currencies {some(signs)}. Amount and sign are features, and none is converted.")
    return [number, CurrencyEncoder.fit(column)]


def _verbatim_spellings(column: Column, categorical: bool) -> list[str]:
    """The spellings that are neither missing nor merged with others. With `--categorical`, none is either."""
    spellings = column.spellings(())[0]
    groups = categories.look_alikes(spellings)
    if categorical:
        return [*(text for text in spellings if text.lower() in MISSING), *chain.from_iterable(groups)]
    special, apart = categories.special_words(spellings), list(filter(categories.are_formulas, groups))
    for word in special:
        column.caution(f"{quote(word)} was read as a category. If it means missing, give --na {word}.")
    if apart:
        column.caution(f"kept apart, as formulas are: {_listed(apart)}. If they are the same, spell them alike.")
    if merged := [group for group in groups if not categories.are_formulas(group)]:
        column.caution(f"read as one category: {_listed(merged)}. --categorical keeps them apart.")
    return [*special, *chain.from_iterable(apart)]


def _listed(groups: list[list[str]]) -> str:
    return some((" and ".join(map(quote, group[:3])) for group in groups), 5)


def feature_kind(column: Column) -> str:
    """Like `kind_of`, but a column with many different values is text if they are words and not names or codes."""
    kind = kind_of(column)
    if kind not in ("category", "free text", "identifier") or not column.numbers.other.any():
        return kind
    if column.holds_lists:
        return "text" if kind != "category" or column.lists.uneven.any() else kind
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
        return "category" if _holds_letters(column) else _kind_of_numbers(column, known)
    distinct = len(column.text.drop_null().unique())
    if distinct == 1 and present == len(column):
        return "constant"
    if _holds_dates(column, present):
        return "date"
    if distinct > max(present / 2, 10) or distinct == present > 3:
        return "identifier" if distinct > 0.9 * present else "free text"
    return "constant" if present == len(column) and len(column.categories[0]) == 1 else "category"


def _holds_dates(column: Column, present: int) -> bool:
    """Codes such as 40-47-84 have the shape of a date, but seldom a day and a month."""
    if strings.matches(column.text, DATE).sum() <= 0.8 * present:
        return False
    return any(np.count_nonzero(~np.isnan(days)) > present / 2 for days in column.dates.days.values())


def _holds_letters(column: Column) -> bool:
    """Y and N are yes and no, and so are T and F. Any other mix of these letters is a set of grades."""
    if column.values.type != strings.TEXT or np.nanmax(column.numbers.values) > 1:
        return False
    letters = {text.lower() for text in column.values.unique()[:100].to_pylist() if text} & set("yntf")
    return not (letters <= set("yn") or letters <= set("tf"))


def _kind_of_numbers(column: Column, known: np.ndarray) -> str:
    if known.min() == known.max():
        return "constant" if len(known) == len(column) and len(column.currencies[0]) < 2 else "number"
    if (known % 1).any() or known.max() <= 1:
        return "number"
    distinct = len(np.unique(known))
    counter = known.min() in (0, 1) and np.ptp(known) == distinct - 1 and distinct >= 10
    if distinct == len(known) > len(column) / 2 and (counter or re.fullmatch(_COUNTER_NAMES, names.key(column.name))):
        return "identifier"
    if _CODE_WORDS & set(names.words(column.name)[-1:]) or strings.matches(column.text, r"0\d\d+").any():
        return "identifier" if distinct > len(known) / 2 else "category"
    return "number"
