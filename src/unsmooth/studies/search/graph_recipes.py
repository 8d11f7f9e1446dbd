"""The networks for a set of small graphs."""

from optuna.distributions import FloatDistribution

from unsmooth.data.dataset import Dataset, has_stereoisomers
from unsmooth.studies.search.recipe import Recipe, among, log_range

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
GRAPH_SPACE = {
    "depth": among(1, 2, 3, 4, 6),
    "width": among(64, 128),
    "dropout": FloatDistribution(0, 0.3),
    "lr": log_range(0.0005, 0.005),
    "pooling": among("mean", "max", "sum", "attention"),
}
GRAPH_RECIPES = (
    Recipe("residual sage", "batchnorm+residual", "sage", _GRAPH_SETTINGS | {"pooling": "mean"}, GRAPH_SPACE),
    Recipe("residual gin", "batchnorm+residual", "gin", _GRAPH_SETTINGS | {"pooling": "mean"}, GRAPH_SPACE),
    Recipe("dsgnn", "dsgnn+residual", "gat", _GRAPH_SETTINGS | {"depth": 6, "pooling": "max"}, GRAPH_SPACE),
    Recipe("jknet", "jknet+batchnorm", "gcn", _GRAPH_SETTINGS | {"pooling": "max"}, GRAPH_SPACE),
)
NARROW = GRAPH_RECIPES[0].changed("narrow sage", {"depth": 4, "width": 64, "lr": 0.004})


def on_molecules(data: Dataset) -> list[Recipe]:
    """Models with and without descriptors of the whole molecule take turns.

    With them a model learns fast but memorises. The two kinds err differently, so an ensemble gains much from both.
    Those without come first, since the trees have the descriptors too.
    """
    atoms = {"atom_descriptors": True} | ({"chirality": True} if has_stereoisomers(data) else {})
    sage, gin, *others = (recipe.changed(recipe.name, atoms | {"descriptors": True}) for recipe in GRAPH_RECIPES)
    narrow = NARROW.changed("narrow sage on atoms alone", atoms)
    return [narrow, sage, sage.changed("sage on atoms alone", {"descriptors": False}), gin, *others]
