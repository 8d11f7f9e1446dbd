"""The data sets that have a name. `sources.toml` says where their files come from."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from unsmooth.data.arrays import Arrays, Vocabulary
from unsmooth.data.download import locate
from unsmooth.data.formats import geom_gcn, npz, planetoid, tu

_NEIGHBOURS, _TRAIN_PER_CLASS, _VALIDATION = 5, 5, 500


@dataclass(frozen=True)
class NamedGraphs:
    """A classification data set in one of the benchmark formats.

    Attributes:
        classes: The names of the labels 0, 1, 2, ...
        undirected: Whether its files list each undirected edge in one direction only.
    """

    folder: str
    reader: Callable[[Path, Vocabulary | None], Arrays]
    classes: tuple[str, ...] = ()
    undirected: bool = False
    metric: str | None = None

    def read(self, vocabulary: Vocabulary | None) -> Arrays:
        arrays = self.reader(locate(self.folder), vocabulary)
        return replace(
            arrays, kind="classification", classes=self.classes or arrays.classes, undirected=self.undirected
        )


@dataclass(frozen=True)
class Digits:
    """scikit-learn's 1,797 images of 8 × 8 pixels, each joined to its nearest neighbours. They need no download."""

    metric: str | None = None

    def read(self, vocabulary: Vocabulary | None) -> Arrays:
        from sklearn.datasets import load_digits

        pixels, labels = load_digits(return_X_y=True)
        count = len(labels)
        # Pixels are whole numbers, so the distances are exact, and a tie goes to the earlier image on every machine.
        squares = (pixels**2).sum(axis=1)
        distances = squares[:, None] + squares - 2 * pixels @ pixels.T
        np.fill_diagonal(distances, np.inf)
        nearest = np.argpartition(distances * count + np.arange(count), _NEIGHBOURS, axis=1)[:, :_NEIGHBOURS]

        order = np.random.RandomState(0).permutation(count)  # NumPy will never change this generator's stream.
        train = np.concatenate([order[labels[order] == digit][:_TRAIN_PER_CLASS] for digit in range(10)])
        val, test = np.split(order[~np.isin(order, train)], [_VALIDATION])
        return Arrays(
            x=pixels / 16,
            edge_index=np.stack([np.arange(count).repeat(_NEIGHBOURS), nearest.ravel()]),
            y=labels,
            kind="classification",
            masks={"train": train, "val": val, "test": test},
        )


@dataclass(frozen=True)
class NamedMolecules:
    """A table of SMILES. It is read like a user's own, so that a model trained on it can predict on theirs."""

    folder: str
    targets: tuple[str, ...]
    metric: str | None = None


def _attributes_only(file: Path, vocabulary: Vocabulary | None) -> Arrays:
    return tu.read(file, vocabulary or {})


_CORA = (
    *("Theory", "Reinforcement_Learning", "Genetic_Algorithms", "Neural_Networks"),
    *("Probabilistic_Methods", "Case_Based", "Rule_Learning"),
)
_TOX21 = (
    *("NR-AR", "NR-AR-LBD", "NR-AhR", "NR-Aromatase", "NR-ER", "NR-ER-LBD", "NR-PPAR-gamma"),
    *("SR-ARE", "SR-ATAD5", "SR-HSE", "SR-MMP", "SR-p53"),
)

NAMED: dict[str, NamedGraphs | Digits | NamedMolecules] = {
    "digits": Digits(),
    "cora": NamedGraphs("Cora", planetoid.read, _CORA),
    "citeseer": NamedGraphs("CiteSeer", planetoid.read, ("AI", "ML", "IR", "DB", "Agents", "HCI")),
    "pubmed": NamedGraphs("PubMed", planetoid.read),
    "texas": NamedGraphs("texas", geom_gcn.read),
    "wisconsin": NamedGraphs("wisconsin", geom_gcn.read),
    "tolokers": NamedGraphs("tolokers", npz.read, ("not banned", "banned"), undirected=True, metric="roc_auc"),
    "minesweeper": NamedGraphs("minesweeper", npz.read, ("no mine", "mine"), undirected=True, metric="roc_auc"),
    "photo": NamedGraphs("Photo", npz.read),
    "computers": NamedGraphs("Computers", npz.read),
    "physics": NamedGraphs("Physics", npz.read),
    "enzymes": NamedGraphs("ENZYMES", _attributes_only),
    "esol": NamedMolecules("esol", ("measured log solubility in mols per litre",)),
    "delaney_1144": NamedMolecules("delaney_1144", ("measured log(solubility:mol/L)",)),
    "lipophilicity": NamedMolecules("lipo", ("exp",)),
    "bbbp": NamedMolecules("bbbp", ("p_np",), metric="roc_auc"),
    "tox21": NamedMolecules("tox21", _TOX21),
}
