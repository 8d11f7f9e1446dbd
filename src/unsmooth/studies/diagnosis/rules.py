"""From the symptoms that the controls show to causes, each with the sentence and the numbers that make its case."""

import math
from typing import Any

from unsmooth.findings import Evidence
from unsmooth.studies.diagnosis import symptoms
from unsmooth.studies.diagnosis.controls import Controls
from unsmooth.studies.diagnosis.standard_error import Score

_NOTABLE_FACTOR = 100  # It decides only whether a sentence mentions the signal or the gradient.


def judge(controls: Controls) -> list[Evidence]:
    """One item for each cause that the controls support. There is always at least one."""
    rules = _over_smoothing, _untrainable, _overfitting, _too_shallow, _over_squashing, _graph_unhelpful
    found = [item for rule in rules if (item := rule(controls))]
    return found or [_none(controls) or _inconclusive(controls)]


def _over_smoothing(controls: Controls) -> Evidence | None:
    if not symptoms.hops_lose_the_signal(controls) or symptoms.overfits(controls):
        return None
    val, peak, last = controls.val, controls.weightless_peak, controls.weightless
    sentence = (
        f"The same hops lose the signal without any weights: {peak.description} scores {val.say(peak.val)}, and "
        f"after hop {last.depth} it scores {val.say(last.val)}. A constant guess scores {val.say(val.guess)}."
    )
    return _evidence(
        "over-smoothing", sentence, peak=peak.val, peak_hops=peak.depth, weightless=last.val, guess=val.guess
    )


def _untrainable(controls: Controls) -> Evidence | None:
    deep, shallow, edgeless, say = controls.deep, controls.shallow, controls.deep_edgeless, controls.val.say
    if deep.diverged or (deep.val.is_missing and not shallow.val.is_missing):
        depths = f"depth {deep.depth}"
        if shallow.diverged and deep.depth > 1:
            depths += f", and at depth {shallow.depth} too"
        return _evidence("untrainable", f"Its numbers stop being finite at {depths}.", diverged=True)

    fails_edgeless, weightless = symptoms.fails_without_edges(controls), controls.weightless.val
    underfits = symptoms.depth_hurts(controls) and symptoms.underfits(controls, deep, shallow)
    if underfits and (fails_edgeless or not _over_smoothing(controls)):
        comparison = f", against {say(shallow.train)} at depth {shallow.depth}"
    elif symptoms.misses_the_signal(controls) and not symptoms.relief_from_squashing(controls):
        comparison = ""
    else:
        return None

    sentences = [f"It scores {say(deep.train)} on its own training labels{comparison}."]
    if fails_edgeless:
        outcome = "diverges" if edgeless.diverged else f"scores {say(edgeless.train)} on them"
        sentences.append(
            f"Without edges this depth fails too: it {outcome}, against {say(controls.shallow_edgeless.train)}."
        )
    if controls.val.beats(weightless, deep.val):
        sentences.append(f"The signal is there: the same hops without weights score {say(weightless)} on validation.")
    return _evidence(
        "untrainable",
        " ".join(sentences + _flow(controls)),
        train=deep.train,
        shallow_train=shallow.train,
        edgeless_train=edgeless.train,
        weightless=weightless,
    )


def _flow(controls: Controls) -> list[str]:
    """What vanishes or explodes between the first layer and the last."""
    sentences = []
    for column, name in (("signal", "size of the state"), ("gradient_norm", "gradient norm")):
        if len(values := controls.layers[column].dropna()) > 1:
            first, last = values.iloc[0], values.iloc[-1]
            if max(first, last) > _NOTABLE_FACTOR * min(first, last):
                sentences.append(f"The {name} is {first:.2g} at the first layer and {last:.2g} at the last.")
    return sentences


def _overfitting(controls: Controls) -> Evidence | None:
    if not symptoms.overfits(controls):
        return None
    deep, shallow, say = controls.deep, controls.shallow, controls.val.say
    sentence = (
        f"It scores {say(deep.train)} on its training labels but {say(deep.val)} on validation. "
        f"At depth {shallow.depth} the two are {say(shallow.train)} and {say(shallow.val)}."
    )
    return _evidence(
        "overfitting", sentence, train=deep.train, val=deep.val, shallow_train=shallow.train, shallow_val=shallow.val
    )


def _too_shallow(controls: Controls) -> Evidence | None:
    if not (pair := symptoms.gain_from_depth(controls)):
        return None
    (deeper, counterpart), deep, say = pair, controls.deep, controls.val.say
    sentence = f"It scores {say(deep.val)} on validation, and {deeper.description} scores {say(deeper.val)}."
    if counterpart is not deep:
        sentence += f" That gain needs the depth: {counterpart.description} scores {say(counterpart.val)}."
    return _evidence(
        "too-shallow",
        sentence,
        val=deep.val,
        deeper=deeper.val,
        deeper_depth=deeper.depth,
        within_reach=counterpart.val,
    )


def _over_squashing(controls: Controls) -> Evidence | None:
    if not (relief := symptoms.relief_from_squashing(controls)):
        return None
    deep, deeper, say = controls.deep, controls.deeper, controls.val.say
    sentence = (
        f"It scores {say(deep.val)} on validation, against {say(deeper.val)} at depth {deeper.depth}. "
        f"Yet {relief.description} reaches no farther than the model and scores {say(relief.val)}. "
    )
    if relief is controls.wider:
        sentence += f"That gain comes from far nodes: {controls.wider_shallow.description} scores "
        sentence += f"{say(controls.wider_shallow.val)}."
    else:
        sentence += f"With those shortcuts depth {deep.depth} trains too, and scores {say(controls.deep_shortcut.val)}."
    return _evidence(
        "over-squashing",
        sentence,
        val=deep.val,
        deeper=deeper.val,
        deeper_depth=deeper.depth,
        shortcut=controls.shortcut.val,
        wider=controls.wider.val,
    )


def _graph_unhelpful(controls: Controls) -> Evidence | None:
    if not controls.has_edges:
        return _evidence("graph-unhelpful", "The data has no edges, so no layer can pass a message.", edges=0)
    if not symptoms.edges_add_nothing(controls):
        return None
    val, edgeless, with_edges = controls.val, controls.best_edgeless.val, controls.best_with_edges.val
    sentence = (
        f"Without edges the model scores {val.say(edgeless)} on validation, and the best control with them "
        f"{val.say(with_edges)}. {val.say_noise(edgeless, with_edges)}"
    )
    noise = val.noise(edgeless, with_edges)
    return _evidence("graph-unhelpful", sentence, edgeless=edgeless, with_edges=with_edges, noise=noise)


def _none(controls: Controls) -> Evidence | None:
    deep, shallow, val = controls.deep.val, controls.shallow.val, controls.val
    holds_up = controls.shallow.diverged or val.matches(deep, shallow)
    if not (val.learns(deep) and holds_up) or symptoms.better_control(controls):
        return None
    sentence = f"It scores {val.say(deep)} on validation, where a constant guess scores {val.say(val.guess)}."
    if controls.shallow.depth == controls.deep.depth:
        sentence += " No model is shallower."
    elif not controls.shallow.diverged:
        sentence += f" At depth {controls.shallow.depth} it scores {val.say(shallow)}. {val.say_noise(deep, shallow)}"
    return _evidence("none", sentence, val=deep, shallow_val=shallow, guess=val.guess, noise=val.noise(deep, shallow))


def _inconclusive(controls: Controls) -> Evidence:
    val, deep, shallow = controls.val, controls.deep, controls.shallow
    best = val.best(deep.val, shallow.val)
    if val.guess.is_missing:
        sentence = f"The validation rows have no {val.metric.title}, because they hold one class only."
    elif symptoms.depth_hurts(controls):
        sentence = (
            f"Depth costs {val.say_gap(val.gain(shallow.val, deep.val))} on validation, but the training scores, "
            f"{val.say(deep.train)} against {val.say(shallow.train)}, and the controls do not show why."
        )
    elif (better := symptoms.better_control(controls)) and val.learns(better.val):
        sentence = (
            f"The model scores {val.say(deep.val)} on validation, and {better.description} scores "
            f"{val.say(better.val)}. No control shows that depth is the reason."
        )
    elif not val.learns(best):
        sentence = (
            f"The model does not clearly beat a constant guess, deep or shallow: it reaches {val.say(best)} against "
            f"{val.say(val.guess)}. {val.say_noise(best, val.guess)}"
        )
    else:
        sentence = f"The noise is too large to tell whether depth hurts. {val.say_noise(deep.val, shallow.val)}"
    return _evidence("inconclusive", sentence, best=best, guess=val.guess, validation_rows=len(val.y))


def _evidence(cause: str, sentence: str, **numbers: Score | float) -> Evidence:
    """The evidence with those of the numbers that are not missing."""
    plain: dict[str, Any] = {name: n.mean if isinstance(n, Score) else n for name, n in numbers.items()}
    return Evidence(cause=cause, sentence=sentence, **{name: n for name, n in plain.items() if not math.isnan(n)})
