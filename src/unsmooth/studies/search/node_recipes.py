"""The networks for one large graph."""

from collections.abc import Mapping
from typing import Any

from optuna.distributions import FloatDistribution

from unsmooth.data.dataset import Dataset
from unsmooth.features.blocks import WIDE
from unsmooth.features.neighbourhoods import has_direction
from unsmooth.studies.search.recipe import Recipe, among, log_range

_MANY_ROWS = 1500
DROPOUT = FloatDistribution(0, 0.8)
DECAY = log_range(1e-6, 0.03)
_HOP_SPACE = {
    "depth": among(2, 4, 6, 10, 16, 24),
    "dropout": FloatDistribution(0.2, 0.85),
    "weight_decay": log_range(1e-4, 0.03),
}
_PROPAGATION_SPACE = {"depth": among(2, 4, 8, 16, 32), "ppr.alpha": log_range(0.03, 0.5), "weight_decay": DECAY}
LAYER_SPACE = {
    "depth": among(1, 2, 3, 4, 6, 8),
    "width": among(32, 64, 128),
    "dropout": DROPOUT,
    "lr": log_range(0.002, 0.03),
}
_SHORT = {"epochs": 600, "patience": 100}
_TO_CONVERGENCE = {"lr": 1, "epochs": 300, "schedule": "cosine", "select": "last"}
_MANY_LABELS = {"encoder": "dense", "depth": 3, "dropout": 0.2, "lr": 0.01, "epochs": 400, "schedule": "cosine"}


def _consistent(name: str, changes: Mapping[str, Any]) -> Recipe:
    settings = {**_SHORT, "dropout": 0.6, "consistency.temperature": 0.3, **changes}
    space = {
        "appnp.alpha": log_range(0.04, 0.4),
        "consistency.weight": log_range(0.3, 3),
        "consistency.relative": among(True, False),
        "scaling": among("rows", "unit", "none", "standard"),
        "select": among("loss", "score"),
    }
    return Recipe(name, "appnp+consistency", "gcn", settings, _HOP_SPACE | space)


HOMOPHILY_RECIPES = (
    _consistent("consistent appnp", {"dropout": 0.7, "weight_decay": 3e-4, "consistency.weight": 2}),
    Recipe("dagnn", "dagnn", "gcn", _SHORT, _HOP_SPACE),
    _consistent("confident appnp", {"consistency.relative": False, "consistency.temperature": 0.5}),
    _consistent("near appnp", {"appnp.alpha": 0.25, "scaling": "unit", "weight_decay": 3e-4}),
    _consistent(
        "far appnp", {"depth": 24, "appnp.alpha": 0.06, "scaling": "unit", "dropout": 0.8, "weight_decay": 0.002}
    ),
    Recipe(
        "mlp on propagated features",
        "plain",
        "ppr",
        {"encoder": "mlp", "lr": 0.01, "dropout": 0.5, "select": "loss"},
        _PROPAGATION_SPACE | {"dropout": DROPOUT},
    ),
    Recipe(
        "gcnii",
        "gcnii",
        "gcn",
        {"depth": 32, "epochs": 1000},
        {
            "depth": among(2, 8, 16, 32, 64),
            "dropout": FloatDistribution(0.3, 0.8),
            "gcnii.alpha": log_range(0.05, 0.5),
            "weight_decay": log_range(5e-5, 2e-3),
        },
    ),
    Recipe("appnp", "appnp", "gcn", _SHORT, _HOP_SPACE | {"appnp.alpha": log_range(0.05, 0.5)}),
    Recipe("gat", "plain", "gat", {"dropout": 0.6}, LAYER_SPACE | {"weight_decay": DECAY}),
    Recipe(
        "dsgnn",
        "dsgnn+residual",
        "gcn",
        {"depth": 8, "dropout": 0.5, "epochs": 300},
        LAYER_SPACE | {"weight_decay": DECAY},
    ),
)
HETEROPHILY_RECIPES = (
    Recipe(
        "residual sage",
        "batchnorm+residual",
        "sage",
        _MANY_LABELS | {"weight_decay": 1e-5},
        LAYER_SPACE | {"weight_decay": DECAY},
    ),
    Recipe("sage", "plain", "sage", {"head": "linear"}, LAYER_SPACE | {"weight_decay": DECAY}),
    Recipe(
        "residual gcn",
        "dsgnn+batchnorm+residual",
        "gcn",
        _MANY_LABELS | {"depth": 4, "weight_decay": 1e-5},
        LAYER_SPACE | {"weight_decay": DECAY},
    ),
    Recipe(
        "light gcnii",
        "gcnii",
        "gcn",
        _SHORT | {"depth": 8, "gcnii.alpha": 0.5, "gcnii.strength": 1, "dropout": 0.5, "layer_decay": "same"},
        {"depth": among(2, 4, 8, 16), "dropout": DROPOUT, "gcnii.alpha": log_range(0.1, 0.9), "weight_decay": DECAY},
    ),
    Recipe(
        "residual gat",
        "batchnorm+residual",
        "gat",
        _MANY_LABELS | {"weight_decay": 1e-5, "gat.heads": 4, "gat.dropout": 0},
        LAYER_SPACE | {"weight_decay": DECAY},
    ),
)

PAGERANK_PROBE = Recipe("appnp at two depths", "appnp", "gcn", {"epochs": 200, "patience": 0, "depth": 16}, _HOP_SPACE)


def linear_baseline(data: Dataset, training_rows: int) -> Recipe:
    settings = _TO_CONVERGENCE | ({"class_weights": "balanced"} if data.task.target.kind == "classification" else {})
    decays = [{"weight_decay": 1 / (c * training_rows)} for c in (1, 10, 100)]  # c is scikit-learn's C.
    return Recipe("linear on propagated features", "plain", "ppr", settings, _PROPAGATION_SPACE, decays, share=0.15)


def prenorm_recipe(data: Dataset, training_rows: int) -> Recipe:
    """Pre-norm GraphSAGE, with the known labels, and with the direction and the types of edges if they have any."""
    settings: dict[str, Any] = {"depth": 3, "width": 64, "epochs": 300}
    if data.x.shape[1] >= WIDE or training_rows < _MANY_ROWS:  # It could learn these by heart.
        settings |= {"epochs": 150, "dropout": 0.4, "prenorm.feature_dropout": 0.4}
    space = {
        "depth": among(2, 3, 4, 6, 8),
        "width": among(32, 64, 128),
        "dropout": FloatDistribution(0, 0.6),
        "prenorm.feature_dropout": among(0.0, 0.2, 0.4, 0.7),
        "lr": log_range(0.003, 0.03),
    }
    edges = data.edges
    found = {"direction": has_direction(edges.index, data.num_nodes), "edge_types": len(edges.type_names) > 1}
    for name, is_there in found.items():
        if is_there:
            settings[name], space[name] = "keep", among("keep", "ignore")
    return Recipe("prenorm with labels", "prenorm+labels", "sage", settings, space)


def depth_probe(prenorm: Recipe) -> Recipe:
    return prenorm.changed("prenorm at two depths", {"depth": 10, "width": 32, "epochs": 300, "patience": 0})


def deep_recipes(prenorm: Recipe) -> list[Recipe]:
    """Long runs for a task on which depth pays."""
    space = {**prenorm.space, "depth": among(8, 12, 16, 24, 32), "width": among(32, 48, 64)}
    long = {"depth": 16, "width": 32, "epochs": 1000, "patience": 300}
    supervised = long | {"depth": 20, "dsgnn.layers": "deeper_half", "weight_decay": 0.3}
    return [
        prenorm.changed("deep prenorm with labels", long, space=space),
        prenorm.changed("deep prenorm with dsgnn", supervised, method="prenorm+labels+dsgnn", space=space),
    ]
