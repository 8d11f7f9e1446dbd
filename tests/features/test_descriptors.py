import numpy as np
import pandas as pd
import pytest

import unsmooth
from unsmooth.data.dataset import with_atom_descriptors, with_descriptors
from unsmooth.features.descriptors import ATOM_NAMES, NAMES


def test_each_atom_gets_its_molecules_descriptors_even_of_salts_and_metals():
    table = pd.DataFrame(
        {"smiles": ["CCO", "c1ccccc1", "[Na+].[Cl-]", "[U]", "[H][H]"], "y": [0.1, 0.2, 0.3, 0.5, 0.7]}
    )
    data = unsmooth.load(table, target="y")
    x = with_descriptors(data).x
    named = pd.DataFrame(np.sinh(x[:, 74:]), columns=NAMES)
    assert np.array_equal(x[:, :74], data.x)
    assert np.isfinite(x).all()
    assert list(named["MolWt"][:11]) == pytest.approx([46.07] * 3 + [78.11] * 6 + [58.44] * 2, abs=0.01)
    assert list(named["RingCount"][2:4]) == pytest.approx([0, 1])


def atoms_of(*smiles):
    data = unsmooth.load(pd.DataFrame({"smiles": smiles, "y": np.arange(len(smiles)) + 0.5}), target="y")
    return pd.DataFrame(np.sinh(with_atom_descriptors(data).x[:, 74:]), columns=ATOM_NAMES)


def test_atom_descriptors_follow_the_atoms_however_a_molecule_is_spelled():
    with pytest.warns(unsmooth.InputWarning, match="skipped"):
        atoms = atoms_of("OCC", "nonsense", "CCO", "C1CC1[C@H](F)Cl")
    assert list(atoms["polar_surface"][:6]) == pytest.approx([20.23, 0, 0, 0, 0, 20.23])  # Ertl's value for OH.
    assert atoms[:3].to_numpy() == pytest.approx(atoms[3:6].to_numpy()[::-1], abs=1e-6)
    assert (atoms["charge"] + atoms["hydrogen_charge"])[:3].sum() == pytest.approx(0, abs=1e-6)
    assert list(atoms["in_ring_of_3"][6:]) == pytest.approx([1, 1, 1, 0, 0, 0])
    assert list(atoms["chiral"][6:]) == pytest.approx([0, 0, 0, 1, 0, 0])


def test_atoms_that_rdkit_has_no_parameters_for_get_finite_descriptors():
    atoms = atoms_of("[Na+].[Cl-]", "[U]", "[H][H]", "*C", "[2H]O[2H]", "C[Sn](C)(C)C", "N->[Pt](<-N)(Cl)Cl")
    assert len(atoms) == 20
    assert np.isfinite(atoms.to_numpy()).all()


def test_a_saved_model_makes_both_kinds_for_new_molecules(tmp_path):
    table = pd.DataFrame({"smiles": ["O" + "C" * n for n in range(1, 31)], "y": np.linspace(0.1, 3, 30)})
    settings = {"descriptors": True, "atom_descriptors": True}
    unsmooth.train(table, target="y", epochs=2, settings=settings).model.save(tmp_path / "model")
    first, second, other = unsmooth.load_model(tmp_path / "model").predict(
        pd.DataFrame({"smiles": ["NCCO", "OCCN", "CCCC"]})
    )["prediction"]
    assert first == pytest.approx(second, abs=1e-5)
    assert first != pytest.approx(other, abs=1e-5)
