"""From the controls' scores to causes. Every threshold is either the sampling noise or one half."""

import math
from typing import Any

from unsmooth.studies.diagnosis.controls import Controls, Scores

Evidence = dict[str, Any]  # `cause`, `sentence`, and the numbers in that sentence.

_HEADLINES = {
    "over-smoothing": "repeated aggregation erases what tells the labels apart",
    "untrainable": "it does not train",
    "overfitting": "it fits its training labels and not the others",
}
_NOTABLE_FACTOR = 100  # It decides only whether a sentence mentions the signal or the gradient.


def judge(c: Controls) -> list[Evidence]:
    """One item for each cause that the controls support, and never none."""
    found = [item for rule in (_over_smoothing, _untrainable, _overfitting, _graph_unhelpful) if (item := rule(c))]
    return found or [_none(c) or _inconclusive(c)]


def summarise(c: Controls, causes: list[str]) -> str:
    """The conclusion, in a sentence or two."""
    say = c.val.say
    outcome = "diverges" if c.deep.diverged else f"has a validation {c.val.name} of {say(c.deep.val)}"
    if math.isnan(c.deep.val) and not c.deep.diverged:
        outcome = f"has no validation {c.val.name}"
    if c.shallow.depth < c.deep.depth and not math.isnan(c.shallow.val):
        outcome += f", against {say(c.shallow.val)} at depth {c.shallow.depth}"
    sentences = [f"At depth {c.deep.depth} the model {outcome}."]
    if reasons := [_HEADLINES[cause] for cause in causes if cause in _HEADLINES]:
        sentences.append(f"It fails because {', and because '.join(reasons)}.")
    endings = {
        "graph-unhelpful": "The graph does not help it.",
        "none": "Depth does it no harm.",
        "inconclusive": "The evidence supports no verdict.",
    }
    return " ".join(sentences + [endings[cause] for cause in causes if cause in endings])


def _hurts(c: Controls) -> bool:
    return c.val.beats(c.shallow.val, c.deep.val) and c.val.learns(c.shallow.val)


def _underfits(c: Controls, deep: Scores, shallow: Scores) -> bool:
    """The training score falls with depth, by at least half as much as the validation score."""
    fall = c.train.gain(shallow.train, deep.train)
    return c.train.beats(shallow.train, deep.train) and fall >= c.val.gain(shallow.val, deep.val) / 2


def _over_smoothing(c: Controls) -> Evidence | None:
    val, peak = c.val, c.val.best(*c.hops.values())
    if not (_hurts(c) and val.learns(peak) and val.beats(peak, c.weightless)) or _overfitting(c):
        return None
    lost_by_model = min(1, val.gain(c.shallow.val, c.deep.val) / val.lead(c.shallow.val))
    if val.gain(peak, c.weightless) / val.lead(peak) < lost_by_model / 2:
        return None
    hops = next(hops for hops, score in c.hops.items() if score == peak)
    sentence = (
        f"The same hops lose the signal without any weights: a linear model scores {val.say(peak)} "
        f"{f'after hop {hops}' if hops else 'on the features themselves'} and {val.say(c.weightless)} after hop "
        f"{c.deep.depth}, where a constant guess scores {val.say(val.guess)}."
    )
    return _evidence("over-smoothing", sentence, peak=peak, peak_hops=hops, weightless=c.weightless, guess=val.guess)


def _untrainable(c: Controls) -> Evidence | None:
    deep, edgeless, say = c.deep, c.deep_edgeless, c.val.say
    if deep.diverged or (math.isnan(deep.val) and not math.isnan(c.shallow.val)):
        depths = f"depth {deep.depth}" + f", and at depth {c.shallow.depth} too" * (
            c.shallow.diverged and deep.depth > 1
        )
        return _evidence("untrainable", f"Its numbers stop being finite at {depths}.", diverged=True)
    fails_edgeless = bool(c.hops) and (edgeless.diverged or _underfits(c, edgeless, c.shallow_edgeless))
    underfits = _hurts(c) and _underfits(c, deep, c.shallow) and (fails_edgeless or not _over_smoothing(c))
    # Where the signal needs many hops, the shallow model fails too, and only the weightless control shows the loss.
    misses_signal = not c.val.learns(deep.val) and c.val.learns(c.weightless) and c.val.beats(c.weightless, deep.train)
    if not (underfits or misses_signal):
        return None
    sentences = [f"It scores {say(deep.train)} on its own training labels"]
    sentences[0] += f", against {say(c.shallow.train)} at depth {c.shallow.depth}." if underfits else "."
    if fails_edgeless:
        outcome = "diverges" if edgeless.diverged else f"scores {say(edgeless.train)} on them"
        sentences += [f"Without edges this depth fails too: it {outcome}, against {say(c.shallow_edgeless.train)}."]
    if c.val.beats(c.weightless, deep.val):
        sentences += [f"The signal is there: the same hops without weights score {say(c.weightless)} on validation."]
    return _evidence(
        "untrainable",
        " ".join(sentences + _flow(c)),
        train=deep.train,
        shallow_train=c.shallow.train,
        edgeless_train=edgeless.train,
        weightless=c.weightless,
    )


def _flow(c: Controls) -> list[str]:
    """What vanishes or explodes between the first layer and the last."""
    sentences = []
    for column, name in (("signal", "size of the state"), ("gradient_norm", "gradient norm")):
        if len(values := c.layers[column].dropna()) > 1:
            first, last = values.iloc[0], values.iloc[-1]
            if max(first, last) > _NOTABLE_FACTOR * min(first, last):
                sentences.append(f"The {name} is {first:.2g} at the first layer and {last:.2g} at the last.")
    return sentences


def _overfitting(c: Controls) -> Evidence | None:
    deep, shallow, say = c.deep, c.shallow, c.val.say
    keeps_fit = c.train.gain(shallow.train, deep.train) < c.val.gain(shallow.val, deep.val) / 2
    if not (_hurts(c) and keeps_fit and c.train.learns(deep.train) and c.val.beats(deep.train, deep.val)):
        return None
    sentence = (
        f"It scores {say(deep.train)} on its training labels but {say(deep.val)} on validation. "
        f"At depth {shallow.depth} the two are {say(shallow.train)} and {say(shallow.val)}."
    )
    return _evidence(
        "overfitting", sentence, train=deep.train, val=deep.val, shallow_train=shallow.train, shallow_val=shallow.val
    )


def _graph_unhelpful(c: Controls) -> Evidence | None:
    if not c.has_edges:
        return _evidence("graph-unhelpful", "The data has no edges, so no layer can pass a message.", edges=0)
    edgeless, with_edges = c.best_edgeless, c.best_with_edges
    if not (c.hops and c.val.learns(edgeless) and c.val.matches(edgeless, with_edges)):
        return None
    sentence = (
        f"Without edges the model scores {c.val.say(edgeless)} on validation, and the best control with them "
        f"{c.val.say(with_edges)}. {_noise(c, edgeless, with_edges)}"
    )
    noise = c.val.noise(edgeless, with_edges)
    return _evidence("graph-unhelpful", sentence, edgeless=edgeless, with_edges=with_edges, noise=noise)


def _none(c: Controls) -> Evidence | None:
    deep, shallow, val = c.deep.val, c.shallow.val, c.val
    if not (val.learns(deep) and (c.shallow.diverged or val.matches(deep, shallow))):
        return None
    sentence = f"It scores {val.say(deep)} on validation, where a constant guess scores {val.say(val.guess)}."
    if c.shallow.depth == c.deep.depth:
        sentence += " No model is shallower."
    elif not c.shallow.diverged:
        sentence += f" At depth {c.shallow.depth} it scores {val.say(shallow)}. {_noise(c, deep, shallow)}"
    return _evidence("none", sentence, val=deep, shallow_val=shallow, guess=val.guess, noise=val.noise(deep, shallow))


def _inconclusive(c: Controls) -> Evidence:
    val, best = c.val, c.val.best(c.deep.val, c.shallow.val)
    if math.isnan(val.guess):
        sentence = f"The validation rows have no {val.name}, because they hold one class only."
    elif not val.learns(best):
        sentence = (
            f"The model does not clearly beat a constant guess, deep or shallow: it reaches {val.say(best)} against "
            f"{val.say(val.guess)}. {_noise(c, best, val.guess)}"
        )
    elif _hurts(c):
        sentence = (
            f"Depth costs {val.say_gap(c.shallow.val - c.deep.val)} on validation, but the training scores, "
            f"{val.say(c.deep.train)} against {val.say(c.shallow.train)}, and the controls do not show why."
        )
    else:
        sentence = f"There are too few labels to tell whether depth hurts. {_noise(c, c.deep.val, c.shallow.val)}"
    return _evidence("inconclusive", sentence, best=best, guess=val.guess, validation_rows=len(val.y))


def _noise(c: Controls, a: float, b: float) -> str:
    return f"On {len(c.val.y):,} validation rows, a gap of up to {c.val.say_gap(c.val.noise(a, b))} is noise."


def _evidence(cause: str, sentence: str, **numbers: float) -> Evidence:
    return {"cause": cause, "sentence": sentence} | {name: n for name, n in numbers.items() if not math.isnan(n)}
