"""The comparisons between controls that the causes rest on. Every threshold is the sampling noise or one half."""

from unsmooth.studies.diagnosis.controls import Controls, Scores
from unsmooth.studies.diagnosis.standard_error import Score


def depth_hurts(controls: Controls) -> bool:
    return controls.val.beats(controls.shallow.val, controls.deep.val) and controls.val.learns(controls.shallow.val)


def underfits(controls: Controls, deep: Scores, shallow: Scores) -> bool:
    """The training score falls with depth, by at least half as much as the validation score."""
    fall = controls.train.gain(shallow.train, deep.train)
    return controls.train.beats(shallow.train, deep.train) and fall >= controls.val.gain(shallow.val, deep.val) / 2


def fails_without_edges(controls: Controls) -> bool:
    edgeless = controls.deep_edgeless
    return bool(controls.hops) and (edgeless.diverged or underfits(controls, edgeless, controls.shallow_edgeless))


def overfits(controls: Controls) -> bool:
    """Depth hurts, but the training score falls by less than half as much as the validation score."""
    deep, shallow, train, val = controls.deep, controls.shallow, controls.train, controls.val
    keeps_fit = train.gain(shallow.train, deep.train) < val.gain(shallow.val, deep.val) / 2
    return depth_hurts(controls) and keeps_fit and train.learns(deep.train) and val.beats(deep.train, deep.val)


def hops_lose_the_signal(controls: Controls) -> bool:
    """Depth hurts, and the weightless hops lose at least half as large a share of their lead as the model does."""
    val, peak, last = controls.val, controls.weightless_peak.val, controls.weightless.val
    if not (depth_hurts(controls) and val.learns(peak) and val.beats(peak, last)):
        return False
    lost_by_model = min(1, val.gain(controls.shallow.val, controls.deep.val) / val.lead(controls.shallow.val))
    return val.gain(peak, last) / val.lead(peak) >= lost_by_model / 2


def misses_the_signal(controls: Controls) -> bool:
    """The model learns nothing, though as many weightless hops do. The shallow model may not reach that signal."""
    val, deep, weightless = controls.val, controls.deep, controls.weightless.val
    return not val.learns(deep.val) and val.learns(weightless) and val.beats(weightless, deep.train)


def edges_add_nothing(controls: Controls) -> bool:
    edgeless, with_edges = controls.best_edgeless.val, controls.best_with_edges.val
    return bool(controls.hops) and controls.val.learns(edgeless) and controls.val.matches(edgeless, with_edges)


def baseline(controls: Controls) -> Score:
    """The score that a control must beat to show that the model misses something in the graph."""
    return controls.val.best(controls.deep.val, controls.shallow.val, controls.best_edgeless.val, controls.val.guess)


def improves(controls: Controls, control: Scores) -> bool:
    return controls.val.beats(control.val, baseline(controls))


def gain_from_depth(controls: Controls) -> tuple[Scores, Scores] | None:
    """A deeper control that improves on the model, and its counterpart within the model's reach, which it beats."""
    pairs = [(controls.deeper, controls.deep), (controls.remedied_deeper, controls.remedied)]
    # The linear probe ignores scale, so it also gains from hops that only carry a faint signal across a bottleneck.
    if not relief_from_squashing(controls):
        pairs.append((controls.weightless_farther, controls.weightless_peak))
    for deeper, counterpart in pairs:
        if improves(controls, deeper) and controls.val.beats(deeper.val, counterpart.val):
            return deeper, counterpart
    return None


def outdoes_depth(controls: Controls, control: Scores) -> bool:
    """The control improves on the model, and beats the deeper model if that has a score."""
    deeper = controls.deeper.val
    return improves(controls, control) and (deeper.is_missing or controls.val.beats(control.val, deeper))


def relief_from_squashing(controls: Controls) -> Scores | None:
    """The control that recovers a signal from within the model's reach, where depth alone does not."""
    if not controls.deeper.name:
        return None
    if outdoes_depth(controls, controls.shortcut) and improves(controls, controls.deep_shortcut):
        return controls.shortcut
    if outdoes_depth(controls, controls.wider) and controls.val.beats(controls.wider.val, controls.wider_shallow.val):
        return controls.wider
    return None


def direction_helps(controls: Controls) -> bool:
    return controls.val.beats(controls.directed.val, controls.val.best(controls.deep.val, controls.shallow.val))


def better_control(controls: Controls) -> Scores | None:
    """The best of all controls, if it beats the model."""
    best = controls.best(*controls.trained, controls.weightless_peak, controls.weightless_farther)
    return best if controls.val.beats(best.val, controls.deep.val) else None
