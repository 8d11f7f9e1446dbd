"""What a search tries, in an order that follows the data's statistics."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from optuna.distributions import BaseDistribution

from unsmooth.data.dataset import Dataset
from unsmooth.data.inspection import homophily
from unsmooth.models.problem import Problem
from unsmooth.models.tabular.graph_table import has_whole_molecules, seconds_to_describe
from unsmooth.studies.search import graph_recipes, link_recipes, node_recipes
from unsmooth.studies.search.recipe import Recipe, among
from unsmooth.studies.search.tabular_recipes import tabular_recipes

_LEAST_STEPS, _STEPS_PER_EPOCH = 1500, 300


@dataclass(frozen=True, kw_only=True)
class Portfolio:
    """What a search tries on one data set. It may go on to refine a baseline like any other recipe.

    Attributes:
        probe: It is trained at its own depth and at depth 2, to find out whether depth pays.
        deep: The long runs that follow if it does.
        tabular: Further trees.
        recipes: The networks. The most promising comes first.
        least_epochs: A network that has no time for so many epochs is not started.
    """

    baselines: list[Recipe]
    probe: Recipe
    deep: list[Recipe] = field(default_factory=list)
    tabular: list[Recipe] = field(default_factory=list)
    recipes: list[Recipe]
    least_epochs: int

    @property
    def by_name(self) -> dict[str, Recipe]:
        return {
            recipe.name: recipe for recipe in (*self.baselines, self.probe, *self.deep, *self.tabular, *self.recipes)
        }


def portfolio(problem: Problem, seconds: float) -> Portfolio:
    """For a budget of so many seconds."""
    data, train = problem.data, problem.split.train
    if data.links is not None:
        networks = _for_links(data)
    elif data.task.level.many_graphs:
        networks = _for_a_set_of_graphs(data, train, seconds)
    else:
        networks = _for_one_graph(data, train)
    recipes = [recipe for recipe in networks.recipes if recipe.fits(data)]
    if data.task.target.kind == "classification":
        of_classes = {"label_smoothing": among(0.0, 0.1), "class_weights": among("none", "balanced")}
        recipes = [replace(recipe, space={**recipe.space, **of_classes}) for recipe in recipes]
    if data.unknown is not None and data.unknown.mean() > 0.01:
        recipes[2:2] = [replace(r, name=f"{r.name}, filled in", method=f"{r.method}+propagate") for r in recipes[:2]]
    strong, further = tabular_recipes(problem, seconds)
    return replace(networks, baselines=[*strong, *networks.baselines], tabular=further, recipes=recipes)


def _for_one_graph(data: Dataset, train: np.ndarray) -> Portfolio:
    plain = _plain_networks(node_recipes.LAYER_SPACE | {"weight_decay": node_recipes.DECAY})
    baselines = [node_recipes.linear_baseline(data, len(train)), *plain]
    prenorm = node_recipes.prenorm_recipe(data, len(train))
    learning = [prenorm, prenorm.changed("prenorm", {}, method="prenorm"), *node_recipes.HETEROPHILY_RECIPES]
    if _suits_smoothing(data, train):
        probe, recipes = node_recipes.PAGERANK_PROBE, [*node_recipes.HOMOPHILY_RECIPES, *learning]
    else:
        probe, recipes = node_recipes.depth_probe(prenorm), [*learning, *node_recipes.HOMOPHILY_RECIPES]
    deep = [] if probe is node_recipes.PAGERANK_PROBE else node_recipes.deep_recipes(prenorm)
    return Portfolio(baselines=baselines, probe=probe, deep=deep, recipes=recipes, least_epochs=100)


def _for_a_set_of_graphs(data: Dataset, train: np.ndarray, seconds: float) -> Portfolio:
    """A large set gets larger batches and fewer epochs, and descriptors only if there is time to compute them."""
    recipes = [*graph_recipes.GRAPH_RECIPES]
    if has_whole_molecules(data) and seconds_to_describe(data, "basic") < seconds / 4:
        recipes = graph_recipes.on_molecules(data)
    elif len(train) > 32 * _STEPS_PER_EPOCH:
        recipes.insert(0, graph_recipes.NARROW)
    batch_size = int(np.clip(len(train) / _STEPS_PER_EPOCH, 32, 128))
    recipes = [recipe.changed(recipe.name, {"batch_size": batch_size}) for recipe in recipes]
    probe = recipes[0].changed("narrow sage at two depths", {"depth": 8, "width": 64, "lr": 0.004, "epochs": 60})
    return Portfolio(
        baselines=_plain_networks(graph_recipes.GRAPH_SPACE),
        probe=probe,
        recipes=recipes,
        least_epochs=int(np.clip(_LEAST_STEPS * batch_size / len(train), 5, 20)),
    )


def _for_links(data: Dataset) -> Portfolio:
    recipes = link_recipes.networks(data)
    probe = recipes[0].changed(f"{recipes[0].name} at two depths", {"depth": 8})
    return Portfolio(baselines=link_recipes.BASELINES, probe=probe, recipes=recipes, least_epochs=15)


def _plain_networks(space: Mapping[str, BaseDistribution]) -> list[Recipe]:
    return [
        Recipe("no edges", "plain", "mlp", {"depth": 2}, space, share=0.06),
        Recipe("2-layer GCN", "plain", "gcn", {"depth": 2}, space, share=0.06),
    ]


def _suits_smoothing(data: Dataset, train: np.ndarray) -> bool:
    """Linked nodes are alike, and labels are few. With many, a model can afford to learn how to treat neighbours."""
    found = homophily(data)
    alike = found["neighbour_correlation"]
    if (share := found["homophily"]) is not None and (chance := found["homophily_by_chance"] or 0) < 1:
        alike = (share - chance) / (1 - chance)
    return (alike is None or alike > 0.3) and len(train) < min(0.25 * data.num_nodes, max(10 * data.x.shape[1], 500))
