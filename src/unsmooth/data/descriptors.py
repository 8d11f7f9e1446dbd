"""RDKit's descriptors of whole molecules, as further features of each of their atoms."""

from dataclasses import replace
from functools import lru_cache

import numpy as np
from scipy import sparse

from unsmooth.data.dataset import Dataset

_WHOLE = (
    "MolWt MolLogP MolMR TPSA LabuteASA FractionCSP3 HallKierAlpha Kappa1 Chi0v Chi1v MaxEStateIndex MinEStateIndex "
    "HeavyAtomCount NHOHCount NOCount NumHAcceptors NumHDonors NumHeteroatoms NumRotatableBonds RingCount "
    "NumAromaticCarbocycles NumAromaticHeterocycles NumAliphaticCarbocycles NumAliphaticHeterocycles"
)
_SURFACES = {"PEOE_VSA": 14, "SMR_VSA": 10, "SlogP_VSA": 12, "VSA_EState": 10}
_GROUPS = (
    "Al_COO Ar_COO Al_OH Ar_OH Ar_N Ar_NH ArN NH0 NH1 NH2 C_O_noCOO amide amidine aniline ester ether guanido halogen "
    "ketone nitrile nitro piperdine piperzine pyridine quatN sulfonamd tetrazole unbrch_alkane urea"
)
# Saved models depend on this list and its order. RDKit's own grows, and its slowest entries would quadruple the time.
NAMES = (
    *_WHOLE.split(),
    *(f"{kind}{number}" for kind, bins in _SURFACES.items() for number in range(1, bins + 1)),
    *(f"fr_{group}" for group in _GROUPS.split()),
)


def with_descriptors(data: Dataset) -> Dataset:
    assert data.smiles is not None and data.ptr is not None
    added = np.repeat(_describe(data.smiles), np.diff(data.ptr), axis=0)
    x, unknown = data.x.toarray() if isinstance(data.x, sparse.csr_array) else data.x, data.unknown
    if unknown is not None:
        unknown = np.hstack([np.broadcast_to(unknown, x.shape), np.zeros(added.shape, bool)])
    return replace(data, x=np.hstack([x, added]), unknown=unknown)


@lru_cache(maxsize=1)  # A search, and each member of an ensemble, asks again.
def _describe(smiles: tuple[str, ...]) -> np.ndarray:
    """asinh tames the long tails, so that a molecule far larger than those in training stays in range."""
    from rdkit import rdBase
    from rdkit.Chem import Descriptors

    from unsmooth.data.molecules import parse

    functions, values = [getattr(Descriptors, name) for name in NAMES], np.zeros((len(smiles), len(NAMES)))
    with rdBase.BlockLogs():
        for row, molecule in enumerate(map(parse, smiles)):
            if molecule is not None:  # RDKit cannot read back every SMILES that it writes.
                values[row] = [function(molecule) for function in functions]
    return np.arcsinh(np.nan_to_num(values, nan=0, posinf=0, neginf=0)).astype(np.float32)
