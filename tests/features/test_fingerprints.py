import numpy as np
from rdkit import Chem, DataStructs
from rdkit.Chem import rdFingerprintGenerator

from unsmooth.features import cache
from unsmooth.features.fingerprints import SIZE, morgan_counts, tanimoto

FEW = "C", "CCO", "c1ccccc1O", "C[C@H](N)C(=O)O", "C[C@@H](N)C(=O)O", "[Na+].[Cl-]", "CC(=O)Nc1ccc(O)cc1"
MANY = tuple("C" * length + end for length in range(1, 21) for end in ("O", "N", "Cl", "c1ccncc1"))


def test_the_similarity_is_that_of_rdkit_on_counts():
    generator = rdFingerprintGenerator.GetMorganGenerator(radius=2, fpSize=SIZE, includeChirality=True)
    few, every = ([generator.GetCountFingerprint(Chem.MolFromSmiles(s)) for s in texts] for texts in (FEW, FEW + MANY))
    expected = [DataStructs.BulkTanimotoSimilarity(one, every) for one in few]
    found = tanimoto(morgan_counts(FEW), morgan_counts(FEW + MANY))
    assert np.allclose(found, expected)
    assert found[3, 4] < 1 == found[3, 3]


def test_only_the_latest_molecules_are_cached():
    first = morgan_counts(FEW)
    assert morgan_counts(tuple(list(FEW))) is first  # noqa: C414
    morgan_counts(MANY)
    assert cache.computed(FEW) == {}
