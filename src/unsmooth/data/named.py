"""The data sets that have a name. `sources.toml` says where their files come from."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from unsmooth.data.arrays import Arrays, Vocabulary
from unsmooth.data.digits import digits
from unsmooth.data.download import locate
from unsmooth.data.formats import geom_gcn, npz, planetoid, tu


@dataclass(frozen=True)
class Graphs:
    """A set in one of the benchmark formats. `classes` names the labels 0, 1, 2, ..."""

    folder: str
    reader: Callable[[Path, Vocabulary | None], Arrays]
    classes: tuple[str, ...] = ()
    metric: str | None = None

    def read(self, vocabulary: Vocabulary | None) -> Arrays:
        arrays = self.reader(locate(self.folder), vocabulary)
        return replace(arrays, classes=self.classes or arrays.classes)


@dataclass(frozen=True)
class Digits:
    metric: str | None = None

    def read(self, vocabulary: Vocabulary | None) -> Arrays:
        return digits()


@dataclass(frozen=True)
class Molecules:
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

NAMED: dict[str, Graphs | Digits | Molecules] = {
    "digits": Digits(),
    "cora": Graphs("Cora", planetoid.read, _CORA),
    "citeseer": Graphs("CiteSeer", planetoid.read, ("AI", "ML", "IR", "DB", "Agents", "HCI")),
    "pubmed": Graphs("PubMed", planetoid.read),
    "texas": Graphs("texas", geom_gcn.read),
    "wisconsin": Graphs("wisconsin", geom_gcn.read),
    "tolokers": Graphs("tolokers", npz.read, ("not banned", "banned"), metric="roc_auc"),
    "photo": Graphs("Photo", npz.read),
    "computers": Graphs("Computers", npz.read),
    "physics": Graphs("Physics", npz.read),
    "enzymes": Graphs("ENZYMES", _attributes_only),
    "esol": Molecules("esol", ("measured log solubility in mols per litre",)),
    "delaney_1144": Molecules("delaney_1144", ("measured log(solubility:mol/L)",)),
    "lipophilicity": Molecules("lipo", ("exp",)),
    "bbbp": Molecules("bbbp", ("p_np",), metric="roc_auc"),
    "tox21": Molecules("tox21", _TOX21),
}
