"""Features that are added to the atoms of molecules."""

import numpy as np
import pandas as pd
import pytest

import unsmooth
from unsmooth.data.dataset import Split, with_atom_descriptors, with_chirality, with_descriptors
from unsmooth.data.missing import blank

SPLIT = Split(np.array([0, 1]), np.array([2]), np.array([3]))
SMILES = ["C[C@H](N)c1ccccc1", "C[C@@H](N)c1ccccc1", "OCC(=O)c1cc[nH]c1", "CCCCS"]


def load(smiles, **options):
    return unsmooth.load(pd.DataFrame({"smiles": smiles, "y": [0.5, 1.5, 2.5, 3.5]}), target="y", **options)


def described(data):
    return with_chirality(with_atom_descriptors(with_descriptors(data)))


def test_added_features_do_not_depend_on_the_spelling():
    spelled = [
        "[CH3:1][C@H:2]([NH2:3])C1=CC=CC=C1",
        "[H]C([H])([H])[C@@]([H])(N([H])[H])c1ccccc1",
        "[OH][CH2][C](=[O])C1C=CNC=1",
        "[CH3][CH2][CH2][CH2][SH]",
    ]
    np.testing.assert_allclose(described(load(spelled)).x, described(load(SMILES)).x, atol=1e-6)


def test_missing_rows_lose_their_added_features():
    whole, data = described(load(SMILES)), described(blank(load(SMILES, missing="held-out:1"), SPLIT, 0))
    held_out = whole.graph_of_node[:, None] >= 2
    np.testing.assert_array_equal(data.x, np.where(held_out, 0, whole.x))
    np.testing.assert_array_equal(data.unknown, np.broadcast_to(held_out, whole.x.shape))


def test_missing_cells_are_drawn_among_the_added_features_too():
    whole, blanked = described(load(SMILES)), blank(load(SMILES, missing="cells:0.3"), SPLIT, 0)
    data = described(blanked)
    assert data.unknown[:, 74:].mean() == pytest.approx(0.3, abs=0.03)
    np.testing.assert_array_equal(data.x, np.where(data.unknown, 0, whole.x))
    np.testing.assert_array_equal(data.x, described(blanked).x)
