import numpy as np
import pytest
from rdkit import Chem, rdBase

from unsmooth.features.molecules import featurise, scaffold

DEGREE, VALENCE, CHARGE, RADICALS, HYBRID, AROMATIC, HYDROGENS = 43, 54, 61, 62, 63, 68, 69


@pytest.mark.parametrize(
    ("smiles", "first_atom"),
    [
        ("CO", {0: 1, DEGREE + 1: 1, VALENCE + 3: 1, HYBRID + 2: 1, HYDROGENS + 3: 1}),
        ("n1ccccc1", {1: 1, DEGREE + 2: 1, VALENCE: 1, HYBRID + 1: 1, AROMATIC: 1, HYDROGENS: 1}),
        ("[O-]C", {2: 1, DEGREE + 1: 1, VALENCE: 1, CHARGE: -1, HYBRID + 2: 1, HYDROGENS: 1}),
        ("[CH3]", {0: 1, DEGREE: 1, VALENCE: 1, RADICALS: 1, HYBRID + 2: 1, HYDROGENS + 3: 1}),
        ("[Xe]", {DEGREE: 1, VALENCE: 1, HYBRID + 2: 1, HYDROGENS: 1}),
    ],
)
def test_atom_features(smiles, first_atom):
    assert featurise([smiles]).x[0].tolist() == [first_atom.get(at, 0) for at in range(74)]


def test_molecules_are_blocks_of_one_graph():
    graphs = featurise(["O", "oops", "C/C=C/C", "", "C(=C/C)\\C", "C" * 5000])
    assert (graphs.ptr.tolist(), list(graphs.reasons)) == ([0, 1, 5, 9], [1, 3, 5])
    assert graphs.edge_index[:, :6].tolist() == [[1, 2, 2, 3, 3, 4], [2, 1, 3, 2, 4, 3]]
    assert [np.flatnonzero(bond).tolist() for bond in graphs.edge_attr[1:3]] == [[0, 6], [1, 9]]
    assert graphs.smiles[1] == graphs.smiles[2] != graphs.smiles[0]


def test_rdkit_is_quiet_and_its_logging_is_left_alone(capfd):
    before = rdBase.LogStatus()
    featurise(["C1CC", "CN(C)(C)(C)C", "[H]", "CCO"])
    assert (capfd.readouterr().err, rdBase.LogStatus()) == ("", before)


def test_scaffolds():
    assert scaffold("CCO") == ""
    assert scaffold("Cc1ccccc1") == scaffold("OC1=CC=CC=C1") == "c1ccccc1"
    assert scaffold("Clc1ccccc1C[C@H]1CCCN1C") == Chem.CanonSmiles("c1ccccc1CC1CCCN1")
