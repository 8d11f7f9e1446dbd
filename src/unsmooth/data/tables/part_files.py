"""A split that is given as files. Each file's rows get a column that names its part, like a user's split column."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from unsmooth.data.given_splits import PART_OF_WORD, PARTS
from unsmooth.data.tables import names, strings
from unsmooth.data.tables.columns import Table
from unsmooth.errors import InputError

COLUMN = "(split by file)"


def part_of_file(name: str) -> str | None:
    """`train_val.csv` is for training, and `nodes_test.csv` for the test."""
    stem = Path(name.removesuffix(".gz")).stem
    words = [word.rstrip("0123456789") for word in names.words(stem.lower().replace("trainval", "train"))]
    words += [word.removesuffix("set").removesuffix("data") for word in names.words(stem)]
    found = [PART_OF_WORD[word] for word in words if word in PART_OF_WORD]
    return PARTS[min(found)] if found else None


def marked(table: Table, part: str) -> Table:
    values = pa.repeat(pa.scalar(part, strings.TEXT), table.rows)
    return replace(table, columns=(*table.columns, replace(table.columns[0], name=COLUMN, values=values)))


def require_same_columns(tables: Sequence[Table]) -> None:
    """Several files of one part are stacked. That would be wrong for files that describe the same molecules."""
    first: dict[str, Table] = {}
    for table in tables:
        other = first.setdefault(table.columns[-1].text[0].as_py(), table)
        if {names.key(column.name) for column in table} != {names.key(column.name) for column in other}:
            raise InputError(
                f"{other.file} and {table.file} are for one part of the split and have different columns. "
                "Join them in one file, or give the training file with --test and --features."
            )


def require_molecules_in_each(table: Table, valid: np.ndarray) -> None:
    """A file whose SMILES stand under another heading has only blanks in the stacked table."""
    if (column := table.find(COLUMN)) is None:
        return
    if lost := set(column.text.drop_null().to_pylist()) - set(column.text.filter(valid).to_pylist()):
        raise InputError(
            f"Of {table.file}, the {min(lost)} file has no valid SMILES. Give each file the same column of SMILES."
        )
