"""The handedness of atoms, which the 74 atom features leave out. RDKit is imported only when it is needed."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache

import numpy as np

CHIRALITY_NAMES = ("R", "S", "r", "s")
_MOST_STEPS = 1_250_000  # RDKit's advice: about a second for one molecule.


@lru_cache(maxsize=1)  # A search, and each member of an ensemble, asks again.
def chirality_features(smiles: tuple[str, ...]) -> np.ndarray:
    """float32 [atoms, 4]: whether the atom's Cahn-Ingold-Prelog label is R, S, r or s.

    RDKit's chiral tag, clockwise or anticlockwise, would change with the order of the atoms in the SMILES.
    """
    labels = np.array([label for text in smiles for label in _labels(text)], dtype=str)
    return (labels[:, None] == np.array(CHIRALITY_NAMES)).astype(np.float32)


def _labels(smiles: str) -> list[str]:
    from rdkit.Chem import rdCIPLabeler

    from unsmooth.features.molecules import canonical_molecule

    molecule = canonical_molecule(smiles)
    assert molecule is not None
    if "@" not in smiles:
        return [""] * molecule.GetNumAtoms()
    with suppress(RuntimeError):  # RDKit gives up on a large symmetric cage, whose atoms then have no label.
        rdCIPLabeler.AssignCIPLabels(molecule, maxRecursiveIterations=_MOST_STEPS)
    return [atom.GetProp("_CIPCode") if atom.HasProp("_CIPCode") else "" for atom in molecule.GetAtoms()]


@lru_cache(maxsize=1)
def count_stereoisomers(smiles: tuple[str, ...]) -> int:
    """How many different molecules differ from another one in their stereocentres and in nothing else."""
    isomers = defaultdict(set)
    for text in smiles:
        if "@" in text:
            isomer, achiral = _with_and_without_centres(text)
            isomers[achiral].add(isomer)
    return sum(len(group) for group in isomers.values() if len(group) > 1)


def isomer_groups(canonical: Sequence[str]) -> np.ndarray:
    """int64 [molecules]: one number for the copies of a molecule and for its stereoisomers, given canonical SMILES.

    They have the same atom features, so a split that parted them would test a model on its training inputs.
    """
    first: dict[str, str] = {}
    achiral = {text: _with_and_without_centres(text)[1] if "@" in text else text for text in sorted(set(canonical))}
    leader = {text: first.setdefault(plain, text) for text, plain in achiral.items()}
    return np.unique(np.array([leader[text] for text in canonical], object), return_inverse=True)[1].astype(np.int64)


def _with_and_without_centres(smiles: str) -> tuple[str, str]:
    from rdkit import Chem

    from unsmooth.features.molecules import canonical_molecule

    if (molecule := canonical_molecule(smiles)) is None:  # RDKit cannot read back a few of its own SMILES.
        return smiles, smiles
    isomer = Chem.MolToSmiles(molecule)
    for atom in molecule.GetAtoms():
        atom.SetChiralTag(Chem.ChiralType.CHI_UNSPECIFIED)
    return isomer, Chem.MolToSmiles(molecule)
