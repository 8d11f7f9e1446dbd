"""Warn of columns that can be read, but may not mean what they were read as."""

from collections.abc import Iterable

import numpy as np

from unsmooth.data.options import DataOptions
from unsmooth.data.tables import names, strings
from unsmooth.data.tables.columns import Column, Table
from unsmooth.data.tables.messages import quote, some
from unsmooth.errors import warn

_CODE_WORDS = {"code", "type", "category", "kind", "class"}
_UNIT_WORDS = ("unit", "units", "uom", "currency")
_QUANTITY = r"[+-]?\d[\d.,]* ?[\pL°][\pL/]{0,5}"


def integer_codes(columns: Iterable[Column]) -> None:
    if codes := [column for column in columns if _holds_codes(column)]:
        warn(
            f"{codes[0].file}: read as numbers, but perhaps codes of categories: "
            f"{some(quote(column.name) for column in codes)}. If so, give --categorical with each name."
        )


def _holds_codes(column: Column) -> bool:
    """Codes are a few whole numbers that repeat. They lie far apart and are not round, or the name says so."""
    known = column.numbers.values[~np.isnan(column.numbers.values)]
    if not len(known) or known.max() < 2 or known.min() < 0 or (known % 1).any():
        return False
    distinct, counts = np.unique(known, return_counts=True)
    if len(distinct) < 3 or len(known) < 4 * len(distinct):
        return False
    if _CODE_WORDS & set(names.words(column.name)[-1:]):
        return True
    is_round = (distinct % 5 == 0) | (distinct % 8 == 0)
    return len(distinct) <= 50 and counts.min() > 1 and np.median(np.diff(distinct)) > 10 and is_round.mean() < 0.7


def quantities(column: Column) -> None:
    """Cells such as `5 mg` are no numbers, and a few of them, such as `5 mg` and `10 mg`, make good categories."""
    sample = column.text.drop_null()[:200]
    if strings.matches(sample, _QUANTITY).sum() > 0.8 * len(sample) and len(column.spellings()[0]) > 10:
        warn(
            f"{column.file}, column {quote(column.name)} seems to hold numbers with units, such as "
            f"{quote(sample[0].as_py())}, and was not read as numbers. Save it as bare numbers in one unit."
        )


def mixed_percentages(column: Column) -> None:
    if (marked := column.has("%")).any():
        bare = ~marked & (np.abs(column.numbers.values) > 0)
        column.mention(bare, "without a percent sign, read on the scale on which 12% is 12")


def mixed_units(table: Table, column: Column, is_target: bool = False) -> None:
    """The unit of `dose` is in `dose_unit`. That of a target may also be in `unit`, or in ChEMBL's `Standard Units`."""
    stems = [column.name]
    if is_target:
        stems += [" ".join(names.words(column.name)[:-1]), ""]
    units = table.find(*(f"{stem} {word}" for stem in stems for word in _UNIT_WORDS))
    if units is not None and units is not column:
        _several(units, column, "units", "Convert the values to one unit.")
    if is_target and names.key(column.name) == "standardvalue" and (kinds := table.find("standard_type")):
        _several(kinds, column, "kinds of measurement", "Keep the rows of one kind.")


def _several(qualifier: Column, column: Column, what: str, remedy: str) -> None:
    spellings, codes = qualifier.spellings()
    used = sorted(spellings[code] for code in np.unique(codes[column.filled & (codes >= 0)]))
    if len(used) > 1:
        warn(
            f"{column.file}: {quote(column.name)} was read as one quantity, but {quote(qualifier.name)} gives it "
            f"{len(used)} {what}: {some(map(quote, used))}. {remedy}"
        )


def other_smiles(table: Table, options: DataOptions) -> None:
    """`table` holds the columns beside the one that the molecules were read from."""
    from unsmooth.features.molecules import is_smiles

    for column in table.without(*table.named(*options.ignore, *options.use, *options.categorical, *options.text)):
        if column.values.type != strings.TEXT:
            continue
        sample = column.values.drop_null()[:50].to_pylist()
        valid = [cell for cell in sample if is_smiles(cell)]
        if 2 * len(valid) > len(sample) and max(map(len, valid)) > 1 and column.numbers.other.any():
            warn(
                f"{column.file}: {quote(column.name)} holds SMILES too, and is not used. To read the molecules from "
                "it, give --smiles-column. To use its values as categories, give --categorical with its name."
            )


def refuse_reactions(column: Column) -> None:
    """A few reactions among molecules are skipped like any invalid SMILES. A column of them is refused."""
    from unsmooth.features.molecules import is_reaction

    if column.values.type == strings.TEXT:
        reactions = np.array([is_reaction(cell or "") for cell in column.values[:50].to_pylist()])
        if 2 * reactions.sum() > column.filled[:50].sum():
            column.refuse(
                reactions,
                "is a reaction SMILES, and only molecules can be read. Give a column of the products or of the "
                "reactants, with a point between the molecules of one row.",
            )
