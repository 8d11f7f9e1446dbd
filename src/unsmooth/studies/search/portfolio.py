"""The recipes that a search starts from, ordered by the data's statistics."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution

from unsmooth.data.dataset import Dataset
from unsmooth.data.inspection import homophily
from unsmooth.errors import InputError
from unsmooth.models.learner import Learner
from unsmooth.models.registry import resolve


@dataclass(frozen=True)
class Recipe:
    """A model that works well on some data, and the settings in which it may be refined.

    Attributes:
        variants: Each changes the settings, and is run once. The best on validation stands for a baseline.
    """

    name: str
    method: str
    backbone: str
    settings: Mapping[str, Any] = field(default_factory=dict)
    space: Mapping[str, BaseDistribution] = field(default_factory=dict)
    variants: Sequence[Mapping[str, Any]] = ({},)

    def learner(self, data: Dataset, changes: Mapping[str, Any]) -> Learner:
        return resolve(data, self.method, self.backbone, {**self.settings, **changes})

    def fits(self, data: Dataset) -> bool:
        try:
            self.learner(data, {})
        except InputError:  # One of its remedies objects to the task.
            return False
        return True


@dataclass(frozen=True, kw_only=True)
class Portfolio:
    """What a search tries on one data set. It may go on to refine a baseline like any other recipe.

    Attributes:
        recipes: The most promising comes first.
        least_epochs: A candidate that has no time for so many epochs is not started.
        share_of_a_baseline: The largest share of the budget that one baseline may take.
    """

    baselines: list[Recipe]
    recipes: list[Recipe]
    least_epochs: int
    share_of_a_baseline: float


def _among(*values: Any) -> BaseDistribution:
    return CategoricalDistribution(values)


def _log(low: float, high: float) -> BaseDistribution:
    return FloatDistribution(low, high, log=True)


_DROPOUT = FloatDistribution(0, 0.8)
_DECAY = _log(1e-6, 0.03)
_HOP_SPACE = {
    "depth": _among(2, 4, 6, 10, 16, 24),
    "dropout": FloatDistribution(0.2, 0.85),
    "weight_decay": _log(1e-4, 0.03),
}
_PROPAGATION_SPACE = {"depth": _among(2, 4, 8, 16, 32), "ppr.alpha": _log(0.03, 0.5), "weight_decay": _DECAY}
_LAYER_SPACE = {
    "depth": _among(1, 2, 3, 4, 6, 8),
    "width": _among(32, 64, 128),
    "dropout": _DROPOUT,
    "lr": _log(0.002, 0.03),
}
_SHORT = {"epochs": 600, "patience": 100}
_TO_CONVERGENCE = {"lr": 1, "epochs": 300, "schedule": "cosine", "select": "last"}
_MANY_LABELS = {"encoder": "dense", "depth": 3, "dropout": 0.2, "lr": 0.01, "epochs": 400, "schedule": "cosine"}


def _consistent(name: str, changes: Mapping[str, Any]) -> Recipe:
    settings = {**_SHORT, "dropout": 0.6, "consistency.temperature": 0.3, **changes}
    space = {
        "appnp.alpha": _log(0.04, 0.4),
        "consistency.weight": _log(0.3, 3),
        "consistency.relative": _among(True, False),
        "scaling": _among("rows", "unit", "none", "standard"),
        "select": _among("loss", "score"),
    }
    return Recipe(name, "appnp+consistency", "gcn", settings, _HOP_SPACE | space)


_HOMOPHILY_RECIPES = (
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
        _PROPAGATION_SPACE | {"dropout": _DROPOUT},
    ),
    Recipe(
        "gcnii",
        "gcnii",
        "gcn",
        {"depth": 32, "epochs": 1000},
        {
            "depth": _among(2, 8, 16, 32, 64),
            "dropout": FloatDistribution(0.3, 0.8),
            "gcnii.alpha": _log(0.05, 0.5),
            "weight_decay": _log(5e-5, 2e-3),
        },
    ),
    Recipe("appnp", "appnp", "gcn", _SHORT, _HOP_SPACE | {"appnp.alpha": _log(0.05, 0.5)}),
    Recipe("gat", "plain", "gat", {"dropout": 0.6}, _LAYER_SPACE | {"weight_decay": _DECAY}),
    Recipe(
        "dsgnn",
        "dsgnn+residual",
        "gcn",
        {"depth": 8, "dropout": 0.5, "epochs": 300},
        _LAYER_SPACE | {"weight_decay": _DECAY},
    ),
)
_HETEROPHILY_RECIPES = (
    Recipe(
        "residual sage",
        "batchnorm+residual",
        "sage",
        _MANY_LABELS | {"weight_decay": 1e-5},
        _LAYER_SPACE | {"weight_decay": _DECAY},
    ),
    Recipe("sage", "plain", "sage", {"head": "linear"}, _LAYER_SPACE | {"weight_decay": _DECAY}),
    Recipe(
        "residual gcn",
        "dsgnn+batchnorm+residual",
        "gcn",
        _MANY_LABELS | {"depth": 4, "weight_decay": 1e-5},
        _LAYER_SPACE | {"weight_decay": _DECAY},
    ),
    Recipe(
        "light gcnii",
        "gcnii",
        "gcn",
        _SHORT | {"depth": 8, "gcnii.alpha": 0.5, "gcnii.strength": 1, "dropout": 0.5, "layer_decay": "same"},
        {"depth": _among(2, 4, 8, 16), "dropout": _DROPOUT, "gcnii.alpha": _log(0.1, 0.9), "weight_decay": _DECAY},
    ),
    Recipe(
        "residual gat",
        "batchnorm+residual",
        "gat",
        _MANY_LABELS | {"weight_decay": 1e-5, "gat.heads": 4, "gat.dropout": 0},
        _LAYER_SPACE | {"weight_decay": _DECAY},
    ),
)

_GRAPH_SETTINGS = {
    "encoder": "dense",
    "depth": 3,
    "width": 128,
    "lr": 0.002,
    "epochs": 120,
    "patience": 0,
    "batch_size": 32,
    "scaling": "standard",
}
_GRAPH_SPACE = {
    "depth": _among(1, 2, 3, 4, 6),
    "width": _among(64, 128),
    "dropout": FloatDistribution(0, 0.3),
    "lr": _log(0.0005, 0.005),
    "pooling": _among("mean", "max", "sum", "attention"),
}
_GRAPH_RECIPES = (
    Recipe("residual sage", "batchnorm+residual", "sage", _GRAPH_SETTINGS | {"pooling": "mean"}, _GRAPH_SPACE),
    Recipe("residual gin", "batchnorm+residual", "gin", _GRAPH_SETTINGS | {"pooling": "mean"}, _GRAPH_SPACE),
    Recipe("dsgnn", "dsgnn+residual", "gat", _GRAPH_SETTINGS | {"depth": 6, "pooling": "max"}, _GRAPH_SPACE),
    Recipe("jknet", "jknet+batchnorm", "gcn", _GRAPH_SETTINGS | {"pooling": "max"}, _GRAPH_SPACE),
)


def portfolio(data: Dataset, train: np.ndarray) -> Portfolio:
    """`data` holds no test label."""
    chosen = _for_a_set_of_graphs(data) if data.task.level.many_graphs else _for_one_graph(data, train)
    recipes = [recipe for recipe in chosen.recipes if recipe.fits(data)]
    if data.task.target.kind == "classification":
        of_classes = {"label_smoothing": _among(0.0, 0.1), "class_weights": _among("none", "balanced")}
        recipes = [replace(recipe, space={**recipe.space, **of_classes}) for recipe in recipes]
    if data.unknown is not None and data.unknown.mean() > 0.01:
        recipes[2:2] = [replace(r, name=f"{r.name}, filled in", method=f"{r.method}+propagate") for r in recipes[:2]]
    return replace(chosen, recipes=recipes)


def _for_one_graph(data: Dataset, train: np.ndarray) -> Portfolio:
    settings = _TO_CONVERGENCE | ({"class_weights": "balanced"} if data.task.target.kind == "classification" else {})
    decays = [{"weight_decay": 1 / (c * len(train))} for c in (1, 10, 100)]  # c is scikit-learn's C.
    linear = Recipe("linear on propagated features", "plain", "ppr", settings, _PROPAGATION_SPACE, decays)
    baselines = [linear, *_plain_networks(_LAYER_SPACE | {"weight_decay": _DECAY})]
    if _suits_smoothing(data, train):
        recipes = [*_HOMOPHILY_RECIPES, *_HETEROPHILY_RECIPES]
    else:
        recipes = [*_HETEROPHILY_RECIPES, *_HOMOPHILY_RECIPES]
    return Portfolio(baselines=baselines, recipes=recipes, least_epochs=100, share_of_a_baseline=0.2)


def _for_a_set_of_graphs(data: Dataset) -> Portfolio:
    """A baseline gets a smaller share here, since on a set of graphs it seldom stops by itself."""
    # Descriptors would bring missing features back by another way.
    recipes = _on_molecules() if data.smiles is not None and data.unknown is None else list(_GRAPH_RECIPES)
    return Portfolio(baselines=_plain_networks(_GRAPH_SPACE), recipes=recipes, least_epochs=20, share_of_a_baseline=0.1)


def _plain_networks(space: Mapping[str, BaseDistribution]) -> list[Recipe]:
    return [
        Recipe("no edges", "plain", "mlp", {"depth": 2}, space),
        Recipe("2-layer GCN", "plain", "gcn", {"depth": 2}, space),
    ]


def _suits_smoothing(data: Dataset, train: np.ndarray) -> bool:
    """Linked nodes are alike, and labels are few. With many, a model can afford to learn how to treat neighbours."""
    found = homophily(data)
    alike = found["neighbour_correlation"]
    if (share := found["homophily"]) is not None and (chance := found["homophily_by_chance"] or 0) < 1:
        alike = (share - chance) / (1 - chance)
    return (alike is None or alike > 0.3) and len(train) < 0.25 * data.num_nodes


def _on_molecules() -> list[Recipe]:
    """Models with and without descriptors of the whole molecule take turns.

    With them a model learns fast but memorises. The two kinds err differently, so an ensemble gains much from both.
    """

    def described(recipe: Recipe, name: str, **changes: Any) -> Recipe:
        settings = {**recipe.settings, "atom_descriptors": True, **changes}
        return replace(recipe, name=name, settings=settings)

    sage, gin, *others = (described(recipe, recipe.name, descriptors=True) for recipe in _GRAPH_RECIPES)
    narrow = described(sage, "narrow sage on atoms alone", descriptors=False, depth=4, width=64, lr=0.004)
    return [sage, narrow, gin, described(sage, "sage on atoms alone", descriptors=False), *others]
