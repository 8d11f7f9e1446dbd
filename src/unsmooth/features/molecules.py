"""Molecules as graphs of heavy atoms, with the 74 atom features that the deep-supervision paper uses."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from rdkit import Chem, rdBase
from rdkit.Chem.Scaffolds import MurckoScaffold

MAX_SMILES_LENGTH = 4000  # RDKit recurses along chains, and a much longer one can overflow its stack.

_CANONICAL_SMILES = "_canonicalSmiles"
_SDF_FIELD = re.compile(r"^>[^<\n]*<([^>\n]+)>[^\n]*((?:\n[^\n]+)*)", re.MULTILINE)
_USUAL_VALENCES = {"B": 3, "C": 4, "N": 3, "O": 2, "P": 3, "S": 2}
_ELEMENTS = (
    "C N O S F Si P Cl Br Mg Na Ca Fe As Al I B V K Tl Yb Sb Sn Ag Pd Co Se Ti Zn H Li Ge Cu Au Ni Cd In Mn "
    "Zr Cr Pt Hg Pb"
)
# Each property is one-hot over the listed values, or the number itself where there is no list.
_ATOM_BLOCKS = (
    _ELEMENTS.split(),
    range(11),
    range(7),
    None,
    None,
    ("SP", "SP2", "SP3", "SP3D", "SP3D2"),
    None,
    range(5),
)
_BOND_BLOCKS = (
    ("SINGLE", "DOUBLE", "TRIPLE", "AROMATIC"),
    None,
    None,
    ("STEREONONE", "STEREOANY", "STEREOZ", "STEREOE", "STEREOCIS", "STEREOTRANS"),
)


@dataclass(frozen=True, kw_only=True, eq=False)
class Molecules:
    """The molecules that parsed, side by side as the blocks of one graph.

    Attributes:
        x: float32 [atoms, 74]: element (43), degree (11), implicit valence (7), formal charge, radical electrons,
            hybridisation (5), aromatic, hydrogens (5). A value that is not listed leaves its block zero.
        edge_index: int64 [2, edges]: each bond in both directions, sorted by source and then target.
        edge_attr: float32 [edges, 12]: bond type (4), conjugated, in a ring, stereo (6).
        smiles: The canonical SMILES.
        reasons: Why each input that was left out is no molecule, by its position.
    """

    x: np.ndarray
    edge_index: np.ndarray
    edge_attr: np.ndarray
    ptr: np.ndarray
    smiles: tuple[str, ...]
    reasons: dict[int, str]


def featurise(smiles: Iterable[str]) -> Molecules:
    atoms: list[tuple] = []
    bonds: list[tuple] = []
    ends: list[tuple[int, int]] = []
    ptr, canonical, reasons = [0], [], {}
    for position, text in enumerate(smiles):
        if (molecule := canonical_molecule(text)) is None:
            reasons[position] = _reason(text)
            continue
        atoms += (_atom(molecule.GetAtomWithIdx(index)) for index in range(molecule.GetNumAtoms()))
        for bond in map(molecule.GetBondWithIdx, range(molecule.GetNumBonds())):
            bonds.append((bond.GetBondType().name, bond.GetIsConjugated(), bond.IsInRing(), bond.GetStereo().name))
            ends.append((ptr[-1] + bond.GetBeginAtomIdx(), ptr[-1] + bond.GetEndAtomIdx()))
        ptr.append(len(atoms))
        canonical.append(molecule.GetProp(_CANONICAL_SMILES))
    pairs = np.array(ends, dtype=np.int64).reshape(-1, 2).T
    edge_index = np.hstack([pairs, pairs[::-1]])
    order = np.lexsort(edge_index[::-1])
    return Molecules(
        x=_encode(atoms, _ATOM_BLOCKS),
        edge_index=edge_index[:, order],
        edge_attr=np.tile(_encode(bonds, _BOND_BLOCKS), (2, 1))[order],
        ptr=np.array(ptr, dtype=np.int64),
        smiles=tuple(canonical),
        reasons=reasons,
    )


def canonical_molecule(smiles: str) -> Chem.Mol | None:
    """The one RDKit molecule that all spellings of a SMILES stand for, or None if the text is no molecule.

    RDKit remembers how an atom was written: `[CH3]` in a chain has no implicit hydrogens, and `C` has three. So the
    molecule is read again from its canonical SMILES, without atom maps. Stereochemistry and isotopes are kept, and
    the atoms keep the order that they have in `smiles`.
    """
    if (written := parse(smiles)) is None:
        return None
    with rdBase.BlockLogs():
        if ":" in smiles or written.GetNumAtoms() > written.GetNumHeavyAtoms():
            written = _without_atom_maps(written)
        text = Chem.MolToSmiles(written)
        molecule = written if text == smiles else _read_again(written, text)
    if re.search(r"\[[BCNOPS]H\d?\]", text):
        _restore_implicit_hydrogens(molecule)
    molecule.SetProp(_CANONICAL_SMILES, text)
    return molecule


def _without_atom_maps(molecule: Chem.Mol) -> Chem.Mol:
    """Stereochemistry that only the maps made possible goes with them, and so do the hydrogens that marked it."""
    for atom in molecule.GetAtoms():
        atom.SetAtomMapNum(0)
    Chem.AssignStereochemistry(molecule, cleanIt=True, force=True)
    return Chem.RemoveHs(molecule)


def _read_again(written: Chem.Mol, text: str) -> Chem.Mol:
    """Parse the SMILES that RDKit has just made of `written`. It cannot for a few unusual aromatic rings."""
    molecule = Chem.MolFromSmiles(text)
    if molecule is None or molecule.GetNumAtoms() != written.GetNumAtoms():
        return written
    order = [int(index) for index in re.findall(r"\d+", written.GetProp("_smilesAtomOutputOrder"))]
    return Chem.RenumberAtoms(molecule, np.argsort(order).tolist())


def _restore_implicit_hydrogens(molecule: Chem.Mol) -> None:
    """Recent versions of RDKit put the neighbours of a metal in brackets, which published data sets do not."""
    for atom in molecule.GetAtoms():
        marked = atom.GetFormalCharge() or atom.GetIsotope() or atom.GetChiralTag() or atom.GetIsAromatic()
        if not marked and atom.GetTotalValence() == _USUAL_VALENCES.get(atom.GetSymbol()):
            atom.SetNumExplicitHs(0)
            atom.SetNoImplicit(False)
            atom.UpdatePropertyCache()


def parse(smiles: str) -> Chem.Mol | None:
    """Return None unless the whole text is a molecule. RDKit alone would read `CC O` as ethane with the name O."""
    if not (smiles.isascii() and smiles.isprintable() and len(smiles) <= MAX_SMILES_LENGTH):
        return None
    parameters = Chem.SmilesParserParams()
    parameters.parseName = False
    with rdBase.BlockLogs():
        molecule = Chem.MolFromSmiles(smiles, parameters)
    return molecule if molecule is not None and molecule.GetNumAtoms() else None


def is_smiles(text: str) -> bool:
    return parse(text) is not None


def is_reaction(text: str) -> bool:
    """Whether the text has the form `reactants>agents>products`."""
    parts = re.split("(?<!-)>", text.partition(" |")[0])
    return len(parts) == 3 and is_smiles(parts[0]) and is_smiles(parts[2])


def sdf_records(text: str) -> Iterator[tuple[str, dict[str, str], int]]:
    """Yield each SDF record's SMILES, its name and data fields, and its number of lines."""
    supplier = Chem.SDMolSupplier()
    supplier.SetData(text, sanitize=False, strictParsing=False)
    for index in range(len(supplier)):
        with rdBase.BlockLogs():
            block = supplier.GetItemText(index)
        # RDKit gives no fields for a record whose structure it cannot read, so they are read here.
        fields = dict(_SDF_FIELD.findall(block.partition("M  END")[2].partition("\n$$$$")[0]))
        yield _smiles_of_block(block), {"name": block.partition("\n")[0]} | fields, block.count("\n")


def _smiles_of_block(block: str) -> str:
    """The SMILES of one record of an SDF file, or an empty text if it holds no valid structure."""
    with rdBase.BlockLogs():
        molecule = Chem.MolFromMolBlock(block)
        if molecule is None or molecule.GetNumAtoms() > MAX_SMILES_LENGTH:
            return ""
        return Chem.MolToSmiles(molecule)


def scaffold(smiles: str) -> str:
    """The Bemis-Murcko scaffold: the rings and the linkers between them, without stereo. Empty if there is no ring."""
    if (molecule := canonical_molecule(smiles)) is None:
        raise ValueError(f"{smiles!r} is not a valid SMILES")
    with rdBase.BlockLogs():
        Chem.RemoveStereochemistry(molecule)
        return MurckoScaffold.MurckoScaffoldSmiles(mol=molecule)


def _reason(text: str) -> str:
    if len(text) > MAX_SMILES_LENGTH:
        return f"SMILES longer than {MAX_SMILES_LENGTH:,} characters"
    if is_reaction(text):
        return "a reaction, not a molecule"
    return "invalid SMILES" if text else "no structure"


def _atom(atom: Chem.Atom) -> tuple:
    return (
        atom.GetSymbol(),
        atom.GetDegree(),
        atom.GetValence(Chem.ValenceType.IMPLICIT),
        atom.GetFormalCharge(),
        atom.GetNumRadicalElectrons(),
        atom.GetHybridization().name,
        atom.GetIsAromatic(),
        atom.GetTotalNumHs(),
    )


def _encode(items: list[tuple], blocks: Sequence[Sequence | None]) -> np.ndarray:
    """Atoms and bonds come in few kinds, so each kind is encoded once."""
    kinds: dict[tuple, int] = {}
    codes = [kinds.setdefault(item, len(kinds)) for item in items]
    vectors = np.zeros((len(kinds), sum(len(block) if block else 1 for block in blocks)), dtype=np.float32)
    for kind, code in kinds.items():
        parts = ([value == v for v in block] if block else [value] for value, block in zip(kind, blocks, strict=True))
        vectors[code] = [number for part in parts for number in part]
    return vectors[codes]
