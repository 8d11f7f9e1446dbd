"""What to run next, once the controls and the remedy have been trained."""

import math
from dataclasses import replace

from unsmooth.data.splits import split_column, split_name
from unsmooth.findings import Advice
from unsmooth.studies.diagnosis import symptoms
from unsmooth.studies.diagnosis.controls import Controls, Scores
from unsmooth.studies.diagnosis.experiments import Experimenter
from unsmooth.studies.diagnosis.model_spec import Invocation, ModelSpec

WIDE_VALIDATION = "0.5/0.4/0.1"
IMBALANCED = 2 / 3


def advise(
    experimenter: Experimenter, call: Invocation, controls: Controls, remedy: Scores | None, causes: list[str]
) -> Advice:
    """`method`, `depth`, `val` and `gain` are those of the model that the command trains."""
    chosen, outputs = _choose(controls, remedy, causes), experimenter.data.task.target.outputs
    is_new = chosen is not controls.deep and chosen is not controls.shallow
    if causes == ["inconclusive"] and not is_new:
        deep = experimenter.experiments[0]
        sentence, call, spec = _look_again(experimenter, call, deep.spec, controls)
        command = call.command("diagnose", spec, outputs)
        return Advice(sentence=sentence, command=command, method=deep.run.method, depth=deep.run.depth)

    assert chosen.experiment is not None
    spec, run = chosen.experiment.spec, chosen.experiment.run
    sentences = [_outcome(controls, remedy)] if remedy else []
    sentences += _worth_of_the_graph(controls, remedy, causes)
    if is_new:
        sentences.append(f"This {'builds' if spec.model else 'trains'} {chosen.description}.")
    else:
        sentences.append(f"{'Keep' if chosen is controls.deep else 'Use'} depth {chosen.depth}.")
    gain = controls.val.gain(chosen.val, controls.deep.val)
    return Advice(
        sentence=" ".join(sentences),
        command=call.command("train", spec, outputs),
        method=run.method,
        depth=run.depth,
        val=run.val,
        gain=None if math.isnan(gain) else gain,
    )


def _choose(controls: Controls, remedy: Scores | None, causes: list[str]) -> Scores:
    """The best model that a command can train, where a new one must be clearly better than the user's to count."""
    val, given = controls.val, controls.best(controls.shallow, controls.deep)
    on_given_graph = [each for each in controls.trained if each.experiment and each.experiment.rewiring is None]
    candidates = [each for each in on_given_graph if val.beats(each.val, given.val)]
    if remedy and not remedy.val.is_missing and not val.beats(given.val, remedy.val):
        helps = controls.deep.val.is_missing or val.beats(remedy.val, controls.deep.val)
        if "graph-unhelpful" in causes:  # The remedy is then the MLP, which is preferred for being simpler.
            candidates = [remedy, *(each for each in candidates if val.beats(each.val, remedy.val))]
        elif helps:
            candidates.insert(0, remedy)
    return controls.best(*candidates) if candidates else given


def _outcome(controls: Controls, remedy: Scores) -> str:
    val, gain = controls.val, controls.val.gain(remedy.val, controls.deep.val)
    if remedy.val.is_missing:
        return f"The remedy tried, {remedy.description}, {'diverged' if remedy.diverged else 'has no score'}."
    result = f"The remedy tried, {remedy.description}, scores {val.say(remedy.val)} on validation"
    if math.isnan(gain):
        return f"{result}."
    if gain <= 0:
        return f"{result}, which is no gain."
    doubt = "" if val.beats(remedy.val, controls.deep.val) else ", within the noise"
    return f"{result}, a gain of {val.say_gap(gain)}{doubt}."


def _worth_of_the_graph(controls: Controls, remedy: Scores | None, causes: list[str]) -> list[str]:
    """What depth, shortcuts and the edges as given are worth. None of them helps where the graph does not."""
    if "graph-unhelpful" in causes:
        return []
    sentences, say = [], controls.val.say
    if "too-shallow" in causes:
        sentences.append(_worth_of_more_depth(controls, remedy))
    elif controls.shallow is not controls.deep and not controls.shallow.val.is_missing:
        sentences.append(_worth_of_depth(controls, remedy))
    if symptoms.relief_from_squashing(controls) is controls.shortcut:
        sentences.append(f"Consider adding edges: {controls.shortcut.description} scores {say(controls.shortcut.val)}.")
    if symptoms.direction_helps(controls):
        sentences.append(f"The edges hold more: {controls.directed.description} scores {say(controls.directed.val)}.")
    return sentences


def _worth_of_more_depth(controls: Controls, remedy: Scores | None) -> str:
    best = controls.best(controls.deeper, controls.remedied_deeper, remedy or Scores())
    if controls.val.beats(best.val, controls.deep.val):
        return "More depth helps on this data."
    return "There is a signal beyond the model's reach, but no deeper network tried has clearly learned it."


def _worth_of_depth(controls: Controls, remedy: Scores | None) -> str:
    """The deep model and its remedy are compared with a shallow model that reads the edges as they do."""
    val, best = controls.val, controls.deep.val
    if remedy and remedy.depth == controls.deep.depth and not symptoms.direction_helps(controls):
        best = val.best(best, remedy.val)
    shallow = f"the {val.say(controls.shallow.val)} of depth {controls.shallow.depth}"
    if val.beats(best, controls.shallow.val):
        return f"Depth helps on this data: {val.say(best)} clearly beats {shallow}."
    near = [score for hop, score in controls.hops.items() if hop <= controls.shallow.depth]
    peak = val.best(*controls.hops.values())
    if val.beats(peak, val.best(controls.shallow.val, *near)):
        return f"No deep model tried clearly beats {shallow}, though more hops without weights reach {val.say(peak)}."
    if any(val.beats(each.val, controls.shallow.val) for each in filter(None, [*controls.trained, remedy])):
        return f"Depth alone does not clearly beat {shallow}."
    return f"Depth does not help on this data: no deep model tried clearly beats {shallow}."


def _look_again(
    experimenter: Experimenter, call: Invocation, spec: ModelSpec, controls: Controls
) -> tuple[str, Invocation, ModelSpec]:
    if controls.val.metric.name == "accuracy" and controls.val.guess.mean >= IMBALANCED:
        sentence = "One class is so common that accuracy says little. Repeat the diagnosis with ROC AUC."
        return sentence, call, spec.with_settings(metric="roc_auc")
    split = split_name(experimenter.data)
    is_drawn = split not in ("public", "scaffold") and not split_column(split)
    if is_drawn and len(experimenter.problem.split.val) < len(experimenter.data.labelled) / 3:
        options = replace(call.options, split=WIDE_VALIDATION)
        sentence = "Repeat the diagnosis with more validation rows. Some present test rows will be among them."
        return sentence, replace(call, options=options), spec
    return (
        "Repeat the diagnosis with another seed, or label more rows.",
        replace(call, seed=call.seed + call.seeds),
        spec,
    )
