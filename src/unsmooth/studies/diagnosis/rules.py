"""From the controls' scores to causes. Every threshold is either the sampling noise or one half."""

import math
from typing import Any

from unsmooth.findings import Evidence
from unsmooth.studies.diagnosis.controls import Controls, Scores

_HEADLINES = {
    "over-smoothing": "repeated aggregation erases what tells the labels apart",
    "untrainable": "it does not train",
    "overfitting": "it fits its training labels and not the others",
}
_NOTABLE_FACTOR = 100  # It decides only whether a sentence mentions the signal or the gradient.


def judge(controls: Controls) -> list[Evidence]:
    """One item for each cause that the controls support. There is always at least one."""
    found = [
        item for rule in (_over_smoothing, _untrainable, _overfitting, _graph_unhelpful) if (item := rule(controls))
    ]
    return found or [_none(controls) or _inconclusive(controls)]


def summarise(controls: Controls, causes: list[str]) -> str:
    """The conclusion, in a sentence or two."""
    say = controls.val.say
    outcome = (
        "diverges"
        if controls.deep.diverged
        else f"has a validation {controls.val.metric.title} of {say(controls.deep.val)}"
    )
    if math.isnan(controls.deep.val) and not controls.deep.diverged:
        outcome = f"has no validation {controls.val.metric.title}"
    if controls.shallow.depth < controls.deep.depth and not math.isnan(controls.shallow.val):
        outcome += f", against {say(controls.shallow.val)} at depth {controls.shallow.depth}"
    sentences = [f"At depth {controls.deep.depth} the model {outcome}."]
    if reasons := [_HEADLINES[cause] for cause in causes if cause in _HEADLINES]:
        sentences.append(f"It fails because {', and because '.join(reasons)}.")
    endings = {
        "graph-unhelpful": "The graph does not help it.",
        "none": "Depth does it no harm.",
        "inconclusive": "The evidence supports no verdict.",
    }
    return " ".join(sentences + [endings[cause] for cause in causes if cause in endings])


def _hurts(controls: Controls) -> bool:
    return controls.val.beats(controls.shallow.val, controls.deep.val) and controls.val.learns(controls.shallow.val)


def _underfits(controls: Controls, deep: Scores, shallow: Scores) -> bool:
    """The training score falls with depth, by at least half as much as the validation score."""
    fall = controls.train.gain(shallow.train, deep.train)
    return controls.train.beats(shallow.train, deep.train) and fall >= controls.val.gain(shallow.val, deep.val) / 2


def _over_smoothing(controls: Controls) -> Evidence | None:
    val, peak = controls.val, controls.val.best(*controls.hops.values())
    if not (_hurts(controls) and val.learns(peak) and val.beats(peak, controls.weightless)) or _overfitting(controls):
        return None
    lost_by_model = min(1, val.gain(controls.shallow.val, controls.deep.val) / val.lead(controls.shallow.val))
    if val.gain(peak, controls.weightless) / val.lead(peak) < lost_by_model / 2:
        return None
    hops = next(hops for hops, score in controls.hops.items() if score == peak)
    sentence = (
        f"The same hops lose the signal without any weights: a linear model scores {val.say(peak)} "
        f"{f'after hop {hops}' if hops else 'on the features themselves'} and {val.say(controls.weightless)} after hop "
        f"{controls.deep.depth}, where a constant guess scores {val.say(val.guess)}."
    )
    return _evidence(
        "over-smoothing", sentence, peak=peak, peak_hops=hops, weightless=controls.weightless, guess=val.guess
    )


def _untrainable(controls: Controls) -> Evidence | None:
    deep, edgeless, say = controls.deep, controls.deep_edgeless, controls.val.say
    if deep.diverged or (math.isnan(deep.val) and not math.isnan(controls.shallow.val)):
        depths = f"depth {deep.depth}"
        if controls.shallow.diverged and deep.depth > 1:
            depths += f", and at depth {controls.shallow.depth} too"
        return _evidence("untrainable", f"Its numbers stop being finite at {depths}.", diverged=True)
    fails_edgeless = bool(controls.hops) and (
        edgeless.diverged or _underfits(controls, edgeless, controls.shallow_edgeless)
    )
    underfits = (
        _hurts(controls)
        and _underfits(controls, deep, controls.shallow)
        and (fails_edgeless or not _over_smoothing(controls))
    )
    # Where the signal needs many hops, the shallow model fails too, and only the weightless control shows the loss.
    misses_signal = (
        not controls.val.learns(deep.val)
        and controls.val.learns(controls.weightless)
        and controls.val.beats(controls.weightless, deep.train)
    )
    if not (underfits or misses_signal):
        return None
    sentences = [f"It scores {say(deep.train)} on its own training labels"]
    sentences[0] += f", against {say(controls.shallow.train)} at depth {controls.shallow.depth}." if underfits else "."
    if fails_edgeless:
        outcome = "diverges" if edgeless.diverged else f"scores {say(edgeless.train)} on them"
        sentences += [
            f"Without edges this depth fails too: it {outcome}, against {say(controls.shallow_edgeless.train)}."
        ]
    if controls.val.beats(controls.weightless, deep.val):
        sentences += [
            f"The signal is there: the same hops without weights score {say(controls.weightless)} on validation."
        ]
    return _evidence(
        "untrainable",
        " ".join(sentences + _flow(controls)),
        train=deep.train,
        shallow_train=controls.shallow.train,
        edgeless_train=edgeless.train,
        weightless=controls.weightless,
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
    deep, shallow, say = controls.deep, controls.shallow, controls.val.say
    keeps_fit = controls.train.gain(shallow.train, deep.train) < controls.val.gain(shallow.val, deep.val) / 2
    if not (
        _hurts(controls)
        and keeps_fit
        and controls.train.learns(deep.train)
        and controls.val.beats(deep.train, deep.val)
    ):
        return None
    sentence = (
        f"It scores {say(deep.train)} on its training labels but {say(deep.val)} on validation. "
        f"At depth {shallow.depth} the two are {say(shallow.train)} and {say(shallow.val)}."
    )
    return _evidence(
        "overfitting", sentence, train=deep.train, val=deep.val, shallow_train=shallow.train, shallow_val=shallow.val
    )


def _graph_unhelpful(controls: Controls) -> Evidence | None:
    if not controls.has_edges:
        return _evidence("graph-unhelpful", "The data has no edges, so no layer can pass a message.", edges=0)
    edgeless, with_edges = controls.best_edgeless, controls.best_with_edges
    if not (controls.hops and controls.val.learns(edgeless) and controls.val.matches(edgeless, with_edges)):
        return None
    sentence = (
        f"Without edges the model scores {controls.val.say(edgeless)} on validation, and the best control with them "
        f"{controls.val.say(with_edges)}. {_noise(controls, edgeless, with_edges)}"
    )
    noise = controls.val.noise(edgeless, with_edges)
    return _evidence("graph-unhelpful", sentence, edgeless=edgeless, with_edges=with_edges, noise=noise)


def _none(controls: Controls) -> Evidence | None:
    deep, shallow, val = controls.deep.val, controls.shallow.val, controls.val
    if not (val.learns(deep) and (controls.shallow.diverged or val.matches(deep, shallow))):
        return None
    sentence = f"It scores {val.say(deep)} on validation, where a constant guess scores {val.say(val.guess)}."
    if controls.shallow.depth == controls.deep.depth:
        sentence += " No model is shallower."
    elif not controls.shallow.diverged:
        sentence += (
            f" At depth {controls.shallow.depth} it scores {val.say(shallow)}. {_noise(controls, deep, shallow)}"
        )
    return _evidence("none", sentence, val=deep, shallow_val=shallow, guess=val.guess, noise=val.noise(deep, shallow))


def _inconclusive(controls: Controls) -> Evidence:
    val, deep, shallow = controls.val, controls.deep, controls.shallow
    best = val.best(deep.val, shallow.val)
    if math.isnan(val.guess):
        sentence = f"The validation rows have no {val.metric.title}, because they hold one class only."
    elif not val.learns(best):
        sentence = (
            f"The model does not clearly beat a constant guess, deep or shallow: it reaches {val.say(best)} against "
            f"{val.say(val.guess)}. {_noise(controls, best, val.guess)}"
        )
    elif _hurts(controls):
        sentence = (
            f"Depth costs {val.say_gap(shallow.val - deep.val)} on validation, but the training scores, "
            f"{val.say(deep.train)} against {val.say(shallow.train)}, and the controls do not show why."
        )
    else:
        sentence = f"There are too few labels to tell whether depth hurts. {_noise(controls, deep.val, shallow.val)}"
    return _evidence("inconclusive", sentence, best=best, guess=val.guess, validation_rows=len(val.y))


def _noise(controls: Controls, a: float, b: float) -> str:
    val = controls.val
    return f"On {len(val.y):,} validation rows, a gap of up to {val.say_gap(val.noise(a, b))} is noise."


def _evidence(cause: str, sentence: str, **numbers: Any) -> Evidence:
    return Evidence(cause=cause, sentence=sentence, **{name: n for name, n in numbers.items() if not math.isnan(n)})
