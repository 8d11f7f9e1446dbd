"""Which remedy to try for the causes found, and what to run next once it has been tried."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from unsmooth.data.splits import split_name
from unsmooth.errors import InputError
from unsmooth.findings import Advice
from unsmooth.progress import say
from unsmooth.studies.diagnosis.controls import Controls, Scores
from unsmooth.studies.diagnosis.experiments import Experiment, Experimenter
from unsmooth.studies.diagnosis.model_spec import Invocation, ModelSpec

# For the first key that applies, the first remedy that the method lacks and can take is tried.
REMEDIES = {
    "diverged": ("batchnorm", "dsgnn"),
    "over-smoothing": ("dsgnn", "pairnorm", "residual"),
    "untrainable": ("dsgnn", "residual", "batchnorm"),
    "overfitting": ("dsgnn", "dropedge"),
}
WRAPPERS = ("dsgnn",)  # These remedies can wrap a model of the user's own.
CAUTIOUS_LR = 0.001
WIDE_VALIDATION = "0.5/0.4/0.1"
IMBALANCED = 2 / 3


def try_remedy(
    experimenter: Experimenter, deep: Experiment, controls: Controls, causes: list[str]
) -> Experiment | None:
    """None if there is nothing to cure, or no remedy fits."""
    for spec in _candidates(deep, controls, causes):
        with suppress(InputError):  # It conflicts with the method, or would not fit in memory.
            spec.learner(experimenter.data)
            say(f"Trying {describe(spec, deep)}.")
            return experimenter.train(spec)
    return None


def describe(spec: ModelSpec, deep: Experiment) -> str:
    """What sets a remedy apart from the model as given."""
    if spec.backbone != deep.spec.backbone:
        return f"an MLP of depth {spec.overrides['depth']}"
    if spec.method == deep.spec.method:
        return f"a learning rate of {spec.overrides['lr']:g}"
    return f"{'DeepSupervision' if spec.model else spec.method} at depth {deep.run.depth}"


def advise(
    experimenter: Experimenter,
    call: Invocation,
    experiments: list[Experiment],
    remedy: Experiment | None,
    controls: Controls,
    causes: list[str],
) -> Advice:
    """`method`, `depth`, `val` and `gain` are those of the model that the command trains."""
    deep, outputs = experiments[0], experimenter.data.task.target.outputs
    if causes == ["inconclusive"]:
        sentence, call, spec = _look_again(experimenter, call, deep.spec, controls)
        command = call.command("diagnose", spec, outputs)
        return Advice(sentence=sentence, command=command, method=deep.run.method, depth=deep.run.depth)
    shallow = next(experiment for experiment in experiments if experiment.run.depth == controls.shallow.depth)
    chosen = _choose(controls, deep, shallow, remedy)
    sentences = [_outcome(controls, describe(remedy.spec, deep), Scores.of(remedy.run))] if remedy else []
    sentences += _worth_of_depth(controls, remedy)
    if chosen is remedy:
        sentences += [f"This {'builds' if remedy.spec.model else 'trains'} {describe(remedy.spec, deep)}."]
    else:
        sentences += [f"{'Keep' if chosen is deep else 'Use'} depth {chosen.run.depth}."]
    gain = controls.val.gain(Scores.of(chosen.run).val, controls.deep.val)
    return Advice(
        sentence=" ".join(sentences),
        command=call.command("train", chosen.spec, outputs),
        method=chosen.run.method,
        depth=chosen.run.depth,
        val=chosen.run.val,
        gain=None if math.isnan(gain) else gain,
    )


def _candidates(deep: Experiment, controls: Controls, causes: list[str]) -> Iterator[ModelSpec]:
    spec = deep.spec
    if controls.deep.diverged and controls.shallow.diverged:
        yield spec.with_settings(lr=min(deep.run.settings["lr"] / 10, CAUTIOUS_LR))
    if "graph-unhelpful" in causes and spec.backbone != "mlp":
        shared = {name: value for name, value in spec.overrides.items() if "." not in name}
        yield ModelSpec(backbone="mlp", overrides=shared | {"depth": controls.shallow.depth})
    present = [name for name in deep.run.method.split("+") if name != "plain"]
    symptoms = [*causes, "diverged"] if controls.deep.diverged else causes
    for name in next((names for symptom, names in REMEDIES.items() if symptom in symptoms), ()):
        if name not in present and (spec.model is None or name in WRAPPERS):
            yield replace(spec, method="+".join([*present, name]))


def _choose(controls: Controls, deep: Experiment, shallow: Experiment, remedy: Experiment | None) -> Experiment:
    """The remedy if nothing beats it, and it either helps or does without the graph. Else the best of the others."""
    best = controls.val.best(controls.shallow.val, controls.deep.val)
    if remedy and (cured := remedy.run.val) is not None and not controls.val.beats(best, cured):
        simpler = remedy.spec.backbone != deep.spec.backbone
        if simpler or math.isnan(controls.deep.val) or controls.val.beats(cured, controls.deep.val):
            return remedy
    return deep if controls.deep.val == best != controls.shallow.val else shallow


def _outcome(controls: Controls, name: str, tried: Scores) -> str:
    val, gain = controls.val, controls.val.gain(tried.val, controls.deep.val)
    if math.isnan(tried.val):
        return f"The remedy tried, {name}, {'diverged' if tried.diverged else 'has no score'}."
    result = f"The remedy tried, {name}, scores {val.say(tried.val)} on validation"
    if math.isnan(gain):
        return f"{result}."
    if gain <= 0:
        return f"{result}, which is no gain."
    doubt = "" if val.beats(tried.val, controls.deep.val) else ", within the noise"
    return f"{result}, a gain of {val.say_gap(gain)}{doubt}."


def _worth_of_depth(controls: Controls, remedy: Experiment | None) -> list[str]:
    cured = Scores.of(remedy.run).val if remedy and remedy.run.depth == controls.deep.depth else math.nan
    val, best = controls.val, controls.val.best(controls.deep.val, cured)
    if controls.shallow.depth == controls.deep.depth or math.isnan(controls.shallow.val):
        return []
    shallow = f"the {val.say(controls.shallow.val)} of depth {controls.shallow.depth}"
    if val.beats(best, controls.shallow.val):
        return [f"Depth helps on this data: {val.say(best)} clearly beats {shallow}."]
    near = val.best(
        controls.shallow.val, *(score for hops, score in controls.hops.items() if hops <= controls.shallow.depth)
    )
    if val.beats(peak := val.best(*controls.hops.values()), near):
        return [f"No deep model tried clearly beats {shallow}, though more hops without weights reach {val.say(peak)}."]
    return [f"Depth does not help on this data: no deep model tried clearly beats {shallow}."]


def _look_again(
    experimenter: Experimenter, call: Invocation, spec: ModelSpec, controls: Controls
) -> tuple[str, Invocation, ModelSpec]:
    if controls.val.metric.name == "accuracy" and controls.val.guess >= IMBALANCED:
        sentence = "One class is so common that accuracy says little. Repeat the diagnosis with ROC AUC."
        return sentence, call, spec.with_settings(metric="roc_auc")
    is_drawn = split_name(experimenter.data) not in ("public", "scaffold")
    if is_drawn and len(experimenter.problem.split.val) < len(experimenter.data.labelled) / 3:
        options = replace(call.options, split=WIDE_VALIDATION)
        sentence = "Repeat the diagnosis with more validation rows. Some present test rows will be among them."
        return sentence, replace(call, options=options), spec
    return "Repeat the diagnosis with another seed, or label more rows.", replace(call, seed=call.seed + 1), spec
