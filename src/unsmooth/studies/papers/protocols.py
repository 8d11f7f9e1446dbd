"""How each paper trains a cell. The full profile is the paper's text; the reduced one takes a part of it."""

from collections.abc import Mapping, Sequence
from typing import Any

from unsmooth.models.registry import parse_method
from unsmooth.studies.papers.cell import Candidate, Cell, Profile

NODE_LAYERS = (*range(2, 13), 15, 20, 25)
GRAPH_LAYERS = tuple(range(2, 21, 2))
TGCL_LAYERS = (*range(2, 16), 20, 25, 30, 40, 50, 60)
GRAPH_SETS = "esol", "lipophilicity", "enzymes"
_LARGE = "pubmed", "photo"  # Under TGCL's protocol, the reduced profile gives these fewer epochs at a higher rate.
_GRAPH_LENGTHS = {
    "esol": {"epochs": 150, "patience": 50},
    "lipophilicity": {"epochs": 250, "patience": 0},
    "enzymes": {"epochs": 500, "patience": 0},
}
# The TGCL paper gives no method's own settings, so each method gets four choices.
_OWN_SETTINGS: dict[str, Sequence[Candidate]] = {
    "tgcl": [{"tgcl.alpha": alpha, "tgcl.tau": tau} for alpha, tau in ((0.1, 0.5), (0.3, 0.5), (1, 0.5), (0.1, 0.2))],
    "pairnorm": [{"pairnorm.mode": mode, "pairnorm.scale": scale} for mode in ("si", "pn") for scale in (1, 10)],
    "dropedge": [{"dropedge.rate": rate} for rate in (0.1, 0.05, 0.3, 0.5)],
    "dgn": [{"dgn.strength": strength} for strength in (0.003, 0.001, 0.01, 0.03)],
    "gcnii": [{"gcnii.alpha": alpha, "gcnii.strength": strength} for alpha in (0.1, 0.2) for strength in (0.5, 1.5)],
}


def dsgnn(profile: Profile, data: str, method: str, layers: Sequence[int], **cell: Any) -> Cell:
    """The paper's DSGNN and JKNet count their linear output as a layer. Its plain GNN has only GAT layers."""
    has_readout, full, on_graphs = _has_stage(method, "readout"), profile == "full", data in GRAPH_SETS
    settings, grid = _on_graphs(full, data) if on_graphs else _on_nodes(full, has_readout)
    repeats = (100 if on_graphs else 20) if full else 3
    return Cell(
        data=data,
        split="10-fold" if on_graphs else "public",
        method=method,
        backbone="gat",
        layers=layers,
        uncounted=int(has_readout),
        settings=settings | ({"pairnorm.mode": "pn"} if "pairnorm" in method else {}),
        grid=grid,
        trials=repeats if full else 1,
        repeats=repeats,
        **cell,
    )


def _has_stage(method: str, stage: str) -> bool:
    return any(stage in remedy.stages() for remedy in parse_method(method))


def _on_nodes(full: bool, has_readout: bool) -> tuple[dict[str, Any], dict[str, Any]]:
    model = {"width": 64, "gat.heads": 8, "activation": "elu", "head": "linear" if has_readout else "none"}
    training = {"scaling": "rows", "optimizer": "adam", "epochs": 1000, "schedule": "halve", "halve_every": 250}
    if not full:  # One point of the grid that suits shallow models, and one at which deep plain ones train at all.
        points = {"lr": 0.005, "dropout": 0.5}, {"lr": 0.002, "dropout": 0.2}
        return model | training | {"patience": 100, "weight_decay": 0.0005}, {"point": points}
    grid = {"lr": (0.01, 0.005, 0.002), "weight_decay": (0, 0.0005, 0.005), "dropout": (0.2, 0.5)}
    return model | training | {"patience": 0}, grid | _joined_or_averaged(8, 8)


def _on_graphs(full: bool, data: str) -> tuple[dict[str, Any], dict[str, Any]]:
    model = {"gat.heads": 4, "activation": "relu", "pooling": "max", "dropout": 0}
    training = {"optimizer": "sgd", "momentum": 0.9, "batch_size": 64, "loss": "rmse"}
    if not full:
        shorter = {"width": 128, "schedule": "cosine", **_GRAPH_LENGTHS[data]}
        return model | training | shorter, {"lr": (0.01,), "weight_decay": (0.0001,)}
    grid = {"lr": (0.01, 0.001, 0.0001), "weight_decay": (0.001, 0.0001)}
    return model | training | {"epochs": 500, "patience": 0, "schedule": "constant"}, grid | _joined_or_averaged(4, 512)


def _joined_or_averaged(heads: int, channels: int) -> dict[str, Any]:
    return {"heads": ({"gat.combine": "join", "width": heads * channels}, {"gat.combine": "mean", "width": channels})}


def tgcl(
    profile: Profile,
    data: str,
    method: str,
    layers: Sequence[int],
    backbone: str = "gcn",
    repeats: int = 5,
    settings: Mapping[str, Any] | None = None,
    **cell: Any,
) -> Cell:
    """The paper counts hidden layers. It gives no initialisation, dropout, decay, epochs, α or τ."""
    full, contrastive = profile == "full", "tgcl" in method
    model = {"width": 50, "head": "linear", "activation": "relu", "scaling": "none"}
    training = {"optimizer": "adam", "lr": 0.0005, "weight_decay": 0, "layer_decay": "same", "select": "score"}
    length: dict[str, Any] = {"epochs": 1500, "patience": 0}
    if not full:
        length = {"lr": 0.002, "epochs": 150, "patience": 50} if data in _LARGE else {"epochs": 600, "patience": 100}
        length["validate_every"] = 5
    negatives = {"tgcl.negatives": "all" if full else 256} if contrastive else {}
    grid: dict[str, Any] = {"point": ({"gain": 2, "dropout": 0.2}, {"gain": 1.414, "dropout": 0.5})}
    if full:
        grid = {"gain": (1.414, 2), "dropout": (0.2, 0.5), "weight_decay": (0, 0.0005)}
    own = [_OWN_SETTINGS[remedy.name] for remedy in parse_method(method) if remedy.name in _OWN_SETTINGS]
    return Cell(
        data=data,
        split="0.03/0.10/0.87",
        method=method,
        backbone=backbone,
        layers=layers,
        settings={**model, **training, **length, **negatives, **(settings or {})},
        grid=grid,
        own=own[0] if own else ({},),
        trials=repeats if full else 1,
        repeats=repeats if full else 3,
        **cell,
    )
