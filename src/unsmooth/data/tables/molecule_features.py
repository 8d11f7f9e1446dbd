"""Line up a table of `--features` with a table of molecules."""

import warnings

import numpy as np
import pyarrow as pa

from unsmooth.data.options import DataOptions
from unsmooth.data.tables import ids, keys, names, strings
from unsmooth.data.tables.columns import Column, Table
from unsmooth.data.tables.kinds import kind_of
from unsmooth.data.tables.messages import quote, some
from unsmooth.errors import InputError, InputWarning, warn


def aligned(features: Table, molecules: Table, options: DataOptions) -> tuple[Column, ...]:
    """The new columns of `features`, with one row for each row of `molecules`.

    Rows are matched by an id column that both tables have, or else by the molecule, or else by their order.
    """
    with warnings.catch_warnings(action="ignore", category=InputWarning):  # The layout reports which column it is.
        smiles = keys.smiles_column(molecules, options, None)
    own_smiles = features.find(smiles.name, *names.SMILES)
    shared = [column for column in features if features.has_header and molecules.find(column.name)]
    new = features.without(own_smiles, *shared)
    own_id = next((column for column in shared if column is not own_smiles and _is_id(column, options)), None)
    if not new.columns:
        raise InputError(f"--features: {features.file} has no column that {molecules.file} lacks.")
    if repeated := [quote(column.name) for column in shared if column not in (own_smiles, own_id)]:
        warn(f"{features.file}: left out {some(repeated)}, which {molecules.file} has too.")

    if own_id is not None:
        key, wanted = own_id, molecules.get(own_id.name, "--features")
        found = own_id.text, wanted.text
    elif own_smiles is not None:
        key, wanted = own_smiles, smiles
        found = _canonical(own_smiles), _canonical(smiles)
    elif features.rows == molecules.rows:
        warn(f"{features.file} has no SMILES and no id, so its rows were matched with the molecules by their order.")
        return new.columns
    else:
        raise InputError(
            f"{features.file} has {features.rows:,} rows and {molecules.file} has {molecules.rows:,}. "
            "Give it a column of SMILES, or the id column of the molecules."
        )
    if found[0].equals(found[1]):  # Copies of a molecule may then have features of their own, such as a temperature.
        return new.columns
    ids.require_overlap(found[1].drop_null(), molecules.file, found[0].drop_null(), features.file)
    _refuse_disagreements(key, found[0], new)
    rows = ids.match(found[1], found[0])
    wanted.mention(wanted.filled & (rows < 0), f"not in {features.file}, whose features are missing there")
    return new.take(rows).columns


def _is_id(column: Column, options: DataOptions) -> bool:
    """A saved index is no id: it counts the rows of each file in that file's own order."""
    if options.id_column is not None:
        return names.key(column.name) == names.key(options.id_column)
    is_named = bool({"id", "name"} & set(names.words(column.name)))
    return kind_of(column) == "identifier" and (is_named or bool(column.numbers.other.any()))


def _canonical(smiles: Column) -> pa.Array:
    from rdkit import Chem

    from unsmooth.features.molecules import canonical_molecule

    texts = smiles.text.to_pylist()
    molecules = (canonical_molecule(text) if text else None for text in texts)
    return strings.texts([text if m is None else Chem.MolToSmiles(m) for text, m in zip(texts, molecules, strict=True)])


def _refuse_disagreements(key: Column, values: pa.Array, table: Table) -> None:
    distinct, codes = strings.factorise(values)
    first = ids.first_rows(codes, len(distinct))
    differs = np.any([ids.disagreements(column, codes, first) for column in table], axis=0)
    key.refuse(differs, "has other features in an earlier row. Keep one of them, or give both files an id column.")
