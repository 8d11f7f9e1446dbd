import numpy as np
import pytest
from rdkit import Chem, rdBase

from unsmooth.features.molecules import canonical_molecule, featurise, scaffold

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


def spellings(smiles):
    molecule = Chem.MolFromSmiles(smiles)
    mapped, kekule = Chem.AddHs(molecule), Chem.Mol(molecule)
    for atom in mapped.GetAtoms():
        atom.SetAtomMapNum(atom.GetIdx() + 1)
    Chem.Kekulize(kekule, clearAromaticFlags=True)
    yield Chem.MolToSmiles(mapped)
    yield Chem.MolToSmiles(molecule, allHsExplicit=True, allBondsExplicit=True)
    yield from Chem.MolToRandomSmilesVect(kekule, 3, randomSeed=1, kekuleSmiles=True)
    yield from Chem.MolToRandomSmilesVect(Chem.AddHs(molecule), 3, randomSeed=1)


def sorted_bonds(graphs):
    return sorted(np.hstack([*graphs.x[graphs.edge_index], graphs.edge_attr]).tolist())


ORDINARY = ["N[C@@H](C)c1ccccc1", "C/C=C/C(=O)[O-].[Na+]", "c1ccc2[nH]ccc2c1", "[13CH3]S(=O)(=O)N", "N[Pt](N)(Cl)Cl"]


@pytest.mark.parametrize("smiles", ORDINARY)
def test_every_spelling_gives_one_graph(smiles):
    expected = featurise([smiles])
    for spelling in spellings(smiles):
        graphs = featurise([spelling])
        assert (graphs.smiles, sorted_bonds(graphs)) == (expected.smiles, sorted_bonds(expected)), spelling


@pytest.mark.parametrize("smiles", ORDINARY)
def test_an_ordinary_spelling_keeps_its_atoms_and_their_order(smiles):
    def atoms(molecule):
        return [(a.GetSymbol(), a.GetIsotope(), a.GetNumImplicitHs(), a.GetTotalNumHs()) for a in molecule.GetAtoms()]

    assert atoms(canonical_molecule(smiles)) == atoms(Chem.MolFromSmiles(smiles))
    assert Chem.MolToSmiles(canonical_molecule(smiles)) == Chem.CanonSmiles(smiles)


def test_stereochemistry_that_rests_on_atom_maps_goes_with_them():
    assert featurise(["[CH3:1][C@H]([CH3:2])O", "[H]/N=C(C)/C"]).smiles == ("CC(C)O", "CC(C)=N")
