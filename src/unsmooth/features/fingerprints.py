"""Morgan fingerprints with counts, and the Tanimoto similarity between them."""

import numpy as np
from scipy import sparse

from unsmooth.features.cache import Smiles, cached

SIZE = 2**16  # Substructures seldom share a position among so many. Saved models depend on it.
_MOST_COUNT = 32
_COMMON = 0.02  # The columns that so large a share of the molecules has are multiplied as dense matrices.


@cached
def morgan_counts(smiles: Smiles) -> sparse.csr_array:
    """float32 [molecules, SIZE]: how often each substructure of radius 2 or less occurs. Chirality counts."""
    from rdkit import rdBase
    from rdkit.Chem import rdFingerprintGenerator

    from unsmooth.features.molecules import canonical_molecule

    generator = rdFingerprintGenerator.GetMorganGenerator(radius=2, fpSize=SIZE, includeChirality=True)
    positions, counts, starts = list[int](), list[int](), [0]
    with rdBase.BlockLogs():
        for text in smiles:
            found = generator.GetCountFingerprint(canonical_molecule(text)).GetNonzeroElements()
            positions += found.keys()
            counts += found.values()
            starts.append(len(positions))
    values = np.minimum(counts, _MOST_COUNT).astype(np.float32)
    return sparse.csr_array((values, np.array(positions, np.int32), np.array(starts, np.int32)), (len(smiles), SIZE))


def tanimoto(a: sparse.csr_array, b: sparse.csr_array) -> np.ndarray:
    """float32 [rows of a, rows of b]: Σ min(a, b) / Σ max(a, b) over the counts of each pair."""
    both = sparse.csc_array(_unary(sparse.csr_array(sparse.vstack([a, b]))))
    is_common = np.diff(both.indptr) > _COMMON * both.shape[0]
    common, rare = both[:, is_common].toarray(), sparse.csr_array(both[:, ~is_common])
    rows = a.shape[0]
    shared = common[:rows] @ common[rows:].T + (rare[:rows] @ rare[rows:].T).toarray()
    return shared / np.maximum(a.sum(1)[:, None] + b.sum(1) - shared, 1)


def _unary(counts: sparse.csr_array) -> sparse.csr_array:
    """A count of k becomes k columns of ones, so that the product of two rows is the sum of their minima."""
    repeats = counts.data.astype(np.int64)
    ends = np.append(0, np.cumsum(repeats))
    occurrence = np.arange(ends[-1]) - np.repeat(ends[:-1], repeats)
    used, columns = np.unique(np.repeat(counts.indices, repeats) + SIZE * occurrence, return_inverse=True)
    return sparse.csr_array((np.ones(ends[-1], np.float32), columns, ends[counts.indptr]), (counts.shape[0], len(used)))
