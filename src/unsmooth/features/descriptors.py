"""RDKit's descriptors of whole molecules and of single atoms, as further features of the atoms."""

from collections.abc import Callable
from typing import Any

import numpy as np

from unsmooth.features.cache import cached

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
# Saved models depend on these lists and their order. RDKit's own grows, and its slowest entries quadruple the time.
NAMES = (
    *_WHOLE.split(),
    *(f"{kind}{number}" for kind, bins in _SURFACES.items() for number in range(1, bins + 1)),
    *(f"fr_{group}" for group in _GROUPS.split()),
)
_FURTHER_WHOLE = (
    "MaxAbsEStateIndex MinAbsEStateIndex SPS NumValenceElectrons MaxPartialCharge MinPartialCharge FpDensityMorgan1 "
    "FpDensityMorgan3 BalabanJ BertzCT Chi0n Chi1 Chi2n Chi2v Chi3n Chi3v Chi4v Kappa2 Kappa3 NumAliphaticRings "
    "NumAromaticRings NumBridgeheadAtoms NumSaturatedCarbocycles NumSaturatedHeterocycles NumSpiroAtoms"
)
_FURTHER_GROUPS = (
    "Al_OH_noTert COO C_O C_S HOCCN Imine N_O Ndealkylation1 Ndealkylation2 Nhpyrrole SH aldehyde alkyl_halide "
    "allylic_oxid aryl_methyl azo benzene bicyclic furan hdrzone imidazole imide lactam lactone methoxy morpholine "
    "para_hydroxylation phenol phos_acid priamide sulfide sulfone thiazole thiophene"
)
FURTHER_NAMES = (
    *_FURTHER_WHOLE.split(),
    *(f"EState_VSA{number}" for number in range(1, 12)),
    *(f"fr_{group}" for group in _FURTHER_GROUPS.split()),
)
_RING_SIZES = range(3, 8)
_OF_ATOMS = "logp refractivity polar_surface estate charge hydrogen_charge rings chiral"
ATOM_NAMES = (*_OF_ATOMS.split(), *(f"in_ring_of_{size}" for size in _RING_SIZES))


@cached
def molecule_descriptors(smiles: tuple[str, ...]) -> np.ndarray:
    """float32 [molecules, len(NAMES)]."""
    return _by_name(smiles, NAMES)


@cached
def further_descriptors(smiles: tuple[str, ...]) -> np.ndarray:
    """float32 [molecules, len(FURTHER_NAMES)]."""
    return _by_name(smiles, FURTHER_NAMES)


@cached
def atom_descriptors(smiles: tuple[str, ...]) -> np.ndarray:
    """float32 [atoms, len(ATOM_NAMES)]."""
    from rdkit.Chem import EState, rdMolDescriptors, rdPartialCharges

    def describe(molecule: Any) -> np.ndarray:
        rdPartialCharges.ComputeGasteigerCharges(molecule)
        rings = molecule.GetRingInfo()
        own = [
            [
                atom.GetDoubleProp("_GasteigerCharge"),
                atom.GetDoubleProp("_GasteigerHCharge"),
                rings.NumAtomRings(atom.GetIdx()),
                bool(atom.GetChiralTag()),
                *map(atom.IsInRingSize, _RING_SIZES),
            ]
            for atom in map(molecule.GetAtomWithIdx, range(molecule.GetNumAtoms()))
        ]
        shares = rdMolDescriptors._CalcCrippenContribs(molecule), rdMolDescriptors._CalcTPSAContribs(molecule)
        return np.column_stack([*shares, EState.EStateIndices(molecule), own])

    return _rows(smiles, describe)


def _by_name(smiles: tuple[str, ...], names: tuple[str, ...]) -> np.ndarray:
    from rdkit.Chem import Descriptors

    functions = [getattr(Descriptors, name) for name in names]
    return _rows(smiles, lambda molecule: [function(molecule) for function in functions])


def _rows(smiles: tuple[str, ...], describe: Callable[[Any], Any]) -> np.ndarray:
    """Values pass through asinh, so that a molecule far larger than those in training stays in range."""
    from rdkit import rdBase

    from unsmooth.features.molecules import canonical_molecule

    with rdBase.BlockLogs():
        values = np.vstack([describe(canonical_molecule(text)) for text in smiles])
    return np.arcsinh(np.nan_to_num(values, nan=0, posinf=0, neginf=0)).astype(np.float32)
