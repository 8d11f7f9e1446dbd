"""The handedness of atoms, which the 74 atom features leave out. RDKit is imported only when it is needed."""

from collections import defaultdict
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
def stereoisomers(smiles: tuple[str, ...]) -> list[list[int]]:
    """The groups of positions whose molecules differ in their stereocentres and in nothing else."""
    from rdkit import Chem

    from unsmooth.features.molecules import canonical_molecule

    isomers: dict[str, dict[int, str]] = defaultdict(dict)
    for position, text in enumerate(smiles):
        if "@" in text and (molecule := canonical_molecule(text)) is not None:
            isomer = Chem.MolToSmiles(molecule)
            for atom in molecule.GetAtoms():
                atom.SetChiralTag(Chem.ChiralType.CHI_UNSPECIFIED)
            isomers[Chem.MolToSmiles(molecule)][position] = isomer
    return [list(group) for group in isomers.values() if len(set(group.values())) > 1]
