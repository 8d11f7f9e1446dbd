"""The trees and kernel machines of a search, cut to what the budget affords."""

from unsmooth.models.problem import Problem
from unsmooth.models.tabular.graph_table import Descriptors, has_whole_molecules, seconds_to_describe
from unsmooth.studies.search.recipe import Recipe, among, log_range

_FEW_TO_VALIDATE = 2000  # With more validation rows, cross-validation would not change the choice.
_SHARE_FOR_DESCRIPTORS = 0.25
_LEAST_ROUNDS = 80  # Folds are given up before the trees get fewer rounds than this.
_BOOSTED_SPACE = {
    "trees.leaves": among(6, 12, 20, 40),
    "trees.leaf_size": among(3, 10, 30),
    "trees.columns": log_range(0.05, 0.6),
}
_EXTRA_SPACE = {"trees.leaf_size": among(1, 2, 4), "trees.columns": log_range(0.05, 0.6)}
_KERNEL_SPACE = {"kernel.c": log_range(0.5, 20), "kernel.share": among(0.2, 0.35, 0.5, 0.7, 0.9)}


def tabular_recipes(problem: Problem, seconds: float) -> tuple[list[Recipe], list[Recipe]]:
    """The baselines, and further recipes, for a budget of so many seconds."""
    data, descriptors = problem.data, _affordable_descriptors(problem, seconds)
    boosted = Recipe("boosted trees", "plain", "trees", {}, _BOOSTED_SPACE, share=0.15)
    extra_settings = {"trees.ensemble": "extra", "trees.rounds": 150, "trees.leaf_size": 1}
    extra = boosted.changed("extra trees", extra_settings, space=_EXTRA_SPACE, share=0.12)
    if has_whole_molecules(data):
        described = {"trees.descriptors": descriptors}
        variants = [{"kernel.descriptors": which} for which in dict.fromkeys([descriptors, "none"])]
        kernel = Recipe("support-vector machine", "plain", "kernel", variants[0], _KERNEL_SPACE, variants, share=0.2)
        baselines, others = [kernel, boosted.changed(boosted.name, described)], [extra.changed(extra.name, described)]
    elif data.task.level.many_graphs:
        baselines, others = [boosted], [extra]
    else:
        far = {"depth": 8}
        baselines = [boosted]
        others = [extra.changed(extra.name, far), boosted.changed("far boosted trees", far, share=0.12)]
    return [_within(problem, each, seconds) for each in baselines], [_within(problem, each, seconds) for each in others]


def _affordable_descriptors(problem: Problem, seconds: float) -> Descriptors:
    richest: tuple[Descriptors, ...] = ("all", "basic") if has_whole_molecules(problem.data) else ()
    limit = _SHARE_FOR_DESCRIPTORS * seconds
    return next((which for which in richest if seconds_to_describe(problem.data, which) <= limit), "none")


def _within(problem: Problem, recipe: Recipe, seconds: float) -> Recipe:
    """The recipe with the most folds that it has time for, and a learning rate that suits its number of rounds."""
    data, name, allowed = problem.data, recipe.backbone, recipe.share * seconds / len(recipe.variants)
    once = seconds_to_describe(data, recipe.settings[f"{name}.descriptors"]) if has_whole_molecules(data) else 0
    for folds in (5, 3, 0) if len(problem.split.val) < _FEW_TO_VALIDATE else (0,):
        changed = recipe.changed(recipe.name, {f"{name}.folds": folds})
        cost = changed.learner(data, {}).cost(data)
        rounds = (allowed + once - cost.seconds_to_prepare) / cost.seconds_per_epoch
        if rounds >= min(_LEAST_ROUNDS, cost.epochs):
            break
    if name == "trees" and rounds < 150:
        return changed.changed(recipe.name, {"trees.rate": round(min(10 / max(rounds, 1), 0.25), 2)})
    return changed
