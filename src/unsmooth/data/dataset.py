"""The one value that every reader returns. It holds NumPy and SciPy arrays, so reading needs no PyTorch."""

import hashlib
from dataclasses import dataclass, field, replace
from functools import cached_property

import msgspec
import numpy as np
from scipy import sparse

from unsmooth.data.edges import Edges
from unsmooth.data.schema import ArraySchema, Encoding
from unsmooth.features.blocks import Features, Mask, to_dense
from unsmooth.features.chirality import chirality_features, count_stereoisomers
from unsmooth.features.descriptors import atom_descriptors, molecule_descriptors
from unsmooth.links import Links
from unsmooth.memory import check_memory
from unsmooth.tasks.task import Task

_CELLS_PER_DRAW = 1 << 22


@dataclass(frozen=True, eq=False)
class Split:
    """Sorted, disjoint indices of labelled rows."""

    train: np.ndarray
    val: np.ndarray
    test: np.ndarray


@dataclass(frozen=True, kw_only=True, eq=False)
class Removal:
    """What `--missing` takes away: the features of the marked `nodes`, or else each cell with the chance `share`."""

    nodes: np.ndarray | None
    share: float
    seed: tuple[int, ...]

    def mask(self, rows: int, columns: int, first_column: int = 0) -> np.ndarray:
        """bool [rows, columns] or [rows, 1], for the features from `first_column` on."""
        if self.nodes is not None:
            return self.nodes[:, None]
        check_memory(rows * columns, "Marking the cells of --missing", "Remove whole rows instead, with rows:P.")
        rng = np.random.default_rng([*self.seed, first_column] if first_column else self.seed)
        gone = np.empty((rows, columns), bool)
        for start in range(0, gone.size, _CELLS_PER_DRAW):  # The random numbers are four times the size of the mask.
            piece = gone.reshape(-1)[start : start + _CELLS_PER_DRAW]
            np.less(rng.random(len(piece), np.float32), self.share, out=piece)
        return gone


@dataclass(frozen=True, kw_only=True, eq=False)
class Listing:
    """The user's input rows in their order, which is how predictions are written.

    Attributes:
        id_name: The heading of the id or SMILES column.
        ids: The text of each input row's id.
        rows: The node or graph that each input row became, or -1 if it was skipped.
        reasons: Why each skipped row was skipped, by its position in `ids`.
        kept: Further input columns that come back with the predictions, with one cell for each of `ids`.
    """

    id_name: str
    ids: np.ndarray
    rows: np.ndarray
    reasons: dict[int, str] = field(default_factory=dict)
    kept: dict[str, np.ndarray] = field(default_factory=dict)


class ColumnRole(msgspec.Struct, frozen=True):
    """How a column of a table is used, and the share of its cells that are missing."""

    file: str
    name: str
    role: str
    missing: float


class SparseFacts(msgspec.Struct, frozen=True):
    file: str
    features: int


class SourceFacts(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What a reader found. The names are keys of `inspect --json`, and None does not apply to the source.

    Attributes:
        skipped: How many rows of the input were left out.
        copies: How many molecules repeat an earlier one.
        merged_rows: How many rows of the node table repeated an earlier one.
        structural: Whether the features were made from the structure of the graph.
        listing: The file of sparse features, and their number.
    """

    skipped: int = 0
    columns: tuple[ColumnRole, ...] = ()
    copies: int | None = None
    merged_rows: int | None = None
    edge_rows: int | None = None
    loops: int | None = None
    repeated_edges: int | None = None
    structural: bool | None = None
    listing: SparseFacts | None = None


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Dataset:
    """One graph, or many side by side as the blocks of one.

    Attributes:
        x: float32 [nodes, features], finite. A missing cell holds 0.
        unknown: bool [nodes, features], or [nodes, 1] for whole rows: the missing cells. None if there are none.
            It is sparse if `x` is sparse and has the features of a text or of hundreds of categories.
        edges: As they were given. A model decides whether to merge them.
        ptr: At graph level, int64 [graphs + 1]: graph g has the nodes from ptr[g] up to ptr[g + 1], at least one.
        links: At link level, the pairs of nodes that are its rows. `listing` is then about the nodes.
        y: float64 [rows, targets]: a class index, a 0 or 1, or a measurement. NaN is unknown.
        public_splits: The splits that came with the data. Seed s uses number s modulo their count.
        groups: int64 [rows]: rows with one value, such as copies of a molecule, share a part of any split.
        smiles: For molecules, the SMILES of each graph as it was given, whose atoms are in the order of the nodes.
        split: The `--split` option. None is the public split if there is one, else a stratified random one.
        missing: The `--missing` option.
        removal: What that option has taken away, once it is applied. Features that are added later lose the same.
        listing: None if the input rows are simply the rows 0, 1, 2, ...
        encoding: How the features were made. A model saves it, to make the same features from new input.
        facts: What the reader found in the source, for `inspect`.
    """

    name: str
    task: Task
    x: Features
    unknown: Mask | None = None
    edges: Edges
    ptr: np.ndarray | None = None
    links: Links | None = None
    y: np.ndarray
    public_splits: tuple[Split, ...] = ()
    groups: np.ndarray | None = None
    smiles: tuple[str, ...] | None = None
    split: str | None = None
    missing: str | None = None
    removal: Removal | None = None
    listing: Listing | None = None
    encoding: Encoding = field(default_factory=ArraySchema)
    facts: SourceFacts = field(default_factory=SourceFacts)

    def __repr__(self) -> str:
        return f"Dataset({self.name!r}, {self.task}, {self.num_nodes:,} nodes, {self.x.shape[1]:,} features)"

    @property
    def num_nodes(self) -> int:
        return self.x.shape[0]

    @property
    def offsets(self) -> np.ndarray:
        """`ptr`, also where there is only one graph."""
        return np.array([0, self.num_nodes]) if self.ptr is None else self.ptr

    @property
    def graph_of_node(self) -> np.ndarray:
        sizes = np.diff(self.offsets)
        return np.repeat(np.arange(len(sizes)), sizes)

    @property
    def labelled(self) -> np.ndarray:
        """The rows with at least one known target."""
        return np.flatnonzero(~np.isnan(self.y).all(axis=1))

    @cached_property
    def digest(self) -> str:
        """A hash of everything that can change a run's result."""
        splits = [part for split in self.public_splits for part in (split.train, split.val, split.test)]
        edges = self.edges.index, self.edges.weight, self.edges.attr, self.edges.type
        digest = hashlib.sha256(repr((self.task, self.x.shape, self.split, self.missing, self.smiles)).encode())
        links = () if self.links is None else (self.links.pairs, self.links.withheld, self.links.space.sides)
        features = *_arrays(self.x), *_arrays(self.unknown)
        for array in (*features, *edges, self.ptr, self.y, self.groups, *splits, *links):
            digest.update(b"none" if array is None else repr((array.shape, array.dtype.str)).encode())
            digest.update(b"" if array is None else np.ascontiguousarray(array).data)
        return digest.hexdigest()


def _arrays(matrix: Features | None) -> tuple[np.ndarray | None, ...]:
    return (matrix.indptr, matrix.indices, matrix.data) if isinstance(matrix, sparse.csr_array) else (matrix,)


def with_descriptors(data: Dataset) -> Dataset:
    """Give each atom the descriptors of its whole molecule as further features."""
    assert data.smiles is not None
    return _with_features(data, molecule_descriptors(data.smiles)[data.graph_of_node])


def with_atom_descriptors(data: Dataset) -> Dataset:
    assert data.smiles is not None
    return _with_features(data, atom_descriptors(data.smiles))


def with_chirality(data: Dataset) -> Dataset:
    assert data.smiles is not None
    return _with_features(data, chirality_features(data.smiles))


def has_stereoisomers(data: Dataset) -> bool:
    """Whether some molecules differ only in their stereocentres, which the 74 atom features leave out."""
    return data.smiles is not None and count_stereoisomers(data.smiles) > 0


def _with_features(data: Dataset, added: np.ndarray) -> Dataset:
    x, unknown = to_dense(data.x), data.unknown
    gone = np.zeros(added.shape, bool)
    if data.removal is not None:
        gone |= data.removal.mask(len(added), added.shape[1], first_column=x.shape[1])
    if unknown is not None or gone.any():
        unknown = np.hstack([np.broadcast_to(False if unknown is None else to_dense(unknown), x.shape), gone])
    return replace(data, x=np.hstack([x, np.where(gone, np.float32(0), added)]), unknown=unknown)
