import numpy as np
import pytest

from unsmooth.features.chirality import chirality_features, count_stereoisomers, isomer_groups


@pytest.mark.parametrize(
    ("smiles", "atom", "label"),
    [
        ("N[C@@H](C)C(=O)O", 1, "S"),  # L-alanine
        ("OC(=O)[C@H](C)N", 3, "S"),
        ("[H][C@@:7]([NH2:1])(C(=O)O)C", 0, "S"),
        ("N[C@H](C)C(=O)O", 1, "R"),
    ],
)
def test_a_centre_has_its_label_however_it_is_spelled(smiles, atom, label):
    assert np.argwhere(chirality_features((smiles, "CCO"))).tolist() == [[atom, "RS".index(label)]]


def test_cis_and_trans_rings_differ():
    cis, trans = chirality_features(("C[C@H]1CC[C@@H](O)CC1", "C[C@H]1CC[C@H](O)CC1")).reshape(2, 8, 4).sum(axis=1)
    assert (cis.tolist(), trans.tolist()) == ([0, 0, 0, 2], [0, 0, 2, 0])


def test_stereoisomers_are_counted_and_copies_are_none():
    assert count_stereoisomers(("N[C@@H](C)C(=O)O", "CCO", "N[C@H](C)C(=O)O")) == 2
    assert count_stereoisomers(("N[C@@H](C)C(=O)O", "OC(=O)[C@H](C)N")) == 0


def test_enantiomers_and_their_racemate_are_one_group():
    assert isomer_groups(["C[C@H](N)O", "CCO", "C[C@@H](N)O", "CC(N)O", "CCO"]).tolist() == [0, 1, 0, 0, 1]
