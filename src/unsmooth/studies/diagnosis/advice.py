"""Which remedy to try for the causes found, and what to run next once it has been tried."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from unsmooth.data.splits import split_name
from unsmooth.errors import InputError
from unsmooth.progress import say
from unsmooth.studies.diagnosis.controls import Controls, Scores
from unsmooth.studies.diagnosis.recipe import Invocation, Recipe
from unsmooth.studies.diagnosis.trial import Bench, Trial

# For the first key that applies, the first remedy that the method lacks and can take is tried.
REMEDIES = {
    "diverged": ("batchnorm", "dsgnn"),
    "over-smoothing": ("dsgnn", "pairnorm", "residual"),
    "untrainable": ("dsgnn", "residual", "batchnorm"),
    "overfitting": ("dsgnn", "dropedge"),
}
CAUTIOUS_LR = 0.001
WIDE_VALIDATION = "0.5/0.4/0.1"
IMBALANCED = 2 / 3


def try_remedy(bench: Bench, deep: Trial, c: Controls, causes: list[str]) -> Trial | None:
    """None if there is nothing to cure, or no remedy fits."""
    for recipe in _candidates(deep, c, causes):
        with suppress(InputError):  # It conflicts with the method, or would not fit in memory.
            recipe.settings(bench.data)
            say(f"Trying {describe(recipe, deep)}.")
            return bench.train(recipe)
    return None


def describe(recipe: Recipe, deep: Trial) -> str:
    """What sets a remedy apart from the model as given."""
    if recipe.backbone != deep.recipe.backbone:
        return f"an MLP of depth {recipe.overrides['depth']}"
    if recipe.method == deep.recipe.method:
        return f"a learning rate of {recipe.overrides['lr']:g}"
    return f"{'DeepSupervision' if recipe.model else recipe.method} at depth {deep.run.depth}"


def advise(
    bench: Bench, call: Invocation, trials: list[Trial], remedy: Trial | None, c: Controls, causes: list[str]
) -> dict[str, Any]:
    """`method`, `depth`, `val` and `gain` are those of the model that the command trains."""
    deep, outputs = trials[0], bench.data.task.outputs
    if causes == ["inconclusive"]:
        sentence, call, recipe = _look_again(bench, call, deep.recipe, c)
        found = {"sentence": sentence, "command": call.command("diagnose", recipe, outputs)}
        return found | {"method": deep.run.method, "depth": deep.run.depth, "val": None, "gain": None}
    shallow = next(trial for trial in trials if trial.run.depth == c.shallow.depth)
    chosen = _choose(c, deep, shallow, remedy)
    sentences = [_outcome(c, describe(remedy.recipe, deep), Scores.of(remedy.run))] if remedy else []
    sentences += _worth_of_depth(c, remedy)
    if chosen is remedy:
        sentences += [f"This {'builds' if remedy.recipe.model else 'trains'} {describe(remedy.recipe, deep)}."]
    else:
        sentences += [f"{'Keep' if chosen is deep else 'Use'} depth {chosen.run.depth}."]
    gain = c.val.gain(Scores.of(chosen.run).val, c.deep.val)
    return {
        "sentence": " ".join(sentences),
        "command": call.command("train", chosen.recipe, outputs),
        "method": chosen.run.method,
        "depth": chosen.run.depth,
        "val": chosen.run.val,
        "gain": None if math.isnan(gain) else gain,
    }


def _candidates(deep: Trial, c: Controls, causes: list[str]) -> Iterator[Recipe]:
    recipe = deep.recipe
    if c.deep.diverged and c.shallow.diverged:
        yield recipe.with_settings(lr=min(deep.run.settings["lr"] / 10, CAUTIOUS_LR))
    if "graph-unhelpful" in causes and recipe.backbone != "mlp":
        shared = {name: value for name, value in recipe.overrides.items() if "." not in name}
        yield Recipe(backbone="mlp", overrides=shared | {"depth": c.shallow.depth})
    present = [name for name in deep.run.method.split("+") if name != "plain"]
    for name in next((names for key, names in REMEDIES.items() if key in causes + ["diverged"] * c.deep.diverged), ()):
        if name not in present and (recipe.model is None or name == "dsgnn"):
            yield replace(recipe, method="+".join([*present, name]))


def _choose(c: Controls, deep: Trial, shallow: Trial, remedy: Trial | None) -> Trial:
    """The remedy if nothing beats it, and it either helps or does without the graph. Else the best of the others."""
    best = c.val.best(c.shallow.val, c.deep.val)
    if remedy and (cured := remedy.run.val) is not None and not c.val.beats(best, cured):
        simpler = remedy.recipe.backbone != deep.recipe.backbone
        if simpler or math.isnan(c.deep.val) or c.val.beats(cured, c.deep.val):
            return remedy
    return deep if c.deep.val == best != c.shallow.val else shallow


def _outcome(c: Controls, name: str, tried: Scores) -> str:
    val, gain = c.val, c.val.gain(tried.val, c.deep.val)
    if math.isnan(tried.val):
        return f"The remedy tried, {name}, {'diverged' if tried.diverged else 'has no score'}."
    result = f"The remedy tried, {name}, scores {val.say(tried.val)} on validation"
    if math.isnan(gain):
        return f"{result}."
    if gain <= 0:
        return f"{result}, which is no gain."
    return f"{result}, a gain of {val.say_gap(gain)}{'' if val.beats(tried.val, c.deep.val) else ', within the noise'}."


def _worth_of_depth(c: Controls, remedy: Trial | None) -> list[str]:
    cured = Scores.of(remedy.run).val if remedy and remedy.run.depth == c.deep.depth else math.nan
    val, best = c.val, c.val.best(c.deep.val, cured)
    if c.shallow.depth == c.deep.depth or math.isnan(c.shallow.val):
        return []
    shallow = f"the {val.say(c.shallow.val)} of depth {c.shallow.depth}"
    if val.beats(best, c.shallow.val):
        return [f"Depth helps on this data: {val.say(best)} clearly beats {shallow}."]
    near = val.best(c.shallow.val, *(score for hops, score in c.hops.items() if hops <= c.shallow.depth))
    if val.beats(peak := val.best(*c.hops.values()), near):
        return [f"No deep model tried clearly beats {shallow}, though more hops without weights reach {val.say(peak)}."]
    return [f"Depth does not help on this data: no deep model tried clearly beats {shallow}."]


def _look_again(bench: Bench, call: Invocation, recipe: Recipe, c: Controls) -> tuple[str, Invocation, Recipe]:
    if c.val.metric == "accuracy" and c.val.guess >= IMBALANCED:
        sentence = "One class is so common that accuracy says little. Repeat the diagnosis with ROC AUC."
        return sentence, call, recipe.with_settings(metric="roc_auc")
    is_drawn = split_name(bench.data) not in ("public", "scaffold")
    if is_drawn and len(bench.split.val) < len(bench.data.labelled) / 3:
        options = replace(call.options, split=WIDE_VALIDATION)
        sentence = "Repeat the diagnosis with more validation rows. Some present test rows will be among them."
        return sentence, replace(call, options=options), recipe
    return "Repeat the diagnosis with another seed, or label more rows.", replace(call, seed=call.seed + 1), recipe
