import numpy as np
import pandas as pd
import pytest

import unsmooth
from unsmooth.data.descriptors import NAMES, with_descriptors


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
