"""What `fit` found, in sentences for the terminal and the page."""

from unsmooth.durations import as_typed
from unsmooth.findings import Baseline, DepthComparison, FitFindings, ScoredRun
from unsmooth.report.wording import counted
from unsmooth.tasks.metrics import METRICS, PARTS, Metric

_DEPTH_ANSWERS = {"yes": "Depth helped.", "no": "Depth hurt.", "unclear": "Depth made no clear difference."}


def in_words(found: FitFindings) -> list[str]:
    return [headline(found), *gains(found), depth(found), *reliability(found), *limits(found)]


def model_name(run: ScoredRun) -> str:
    if run.learner == "kernel":
        return "a support-vector machine"
    if run.backbone == "overlap":
        return run.recipe
    if run.learner == "trees":
        return f"trees on features from {counted(run.depth, 'hop')}"
    return f"{run.method} on {run.backbone} at depth {run.depth}" if run.depth else "a model without edges"


def headline(found: FitFindings) -> str:
    metric, leader = METRICS[found.metric], found.members[0]
    winner = model_name(leader)
    if len(found.members) > 1:
        winner = f"an ensemble of {len(found.members)}, led by {winner} with {100 * leader.share:.0f} % of the weight"
    name, score = f"{PARTS[found.judged_on]} {metric.title}", getattr(found, found.judged_on)
    result = f"has no {name}" if score is None else f"reaches {name} {metric.score(score)}"
    if found.judged_on != "test":
        result += ", which is optimistic: the same labels chose it"
    return f"Of {counted(found.trials, 'run')} in {found.seconds:.0f} s, the winner is {winner}. It {result}."


def gains(found: FitFindings) -> list[str]:
    metric, part = METRICS[found.metric], found.judged_on

    def sentence(baseline: Baseline) -> str:
        name = f"Baseline “{baseline.recipe}”"
        if baseline.status == "timed-out":
            name += " (stopped at its time limit)"
        if baseline.gain is None:
            return f"{name} has no score."
        ours, theirs = getattr(found, part), getattr(baseline, part)
        return f"{name}: {metric.score(theirs)}. The winner is {_compared(metric, ours, theirs, baseline)}."

    return [sentence(baseline) for baseline in found.baselines]


def depth(found: FitFindings) -> str:
    metric, pair = METRICS[found.metric], found.depth_helped
    if pair.answer == "unknown" or not (pair.deep and pair.shallow):
        return "Whether depth helps is not known: the search has no scores for both a deep and a shallow model."
    deep, shallow = getattr(pair.deep, found.judged_on), getattr(pair.shallow, found.judged_on)
    limit = " It was stopped at its time limit." if pair.deep.status == "timed-out" else ""
    return (
        f"{_DEPTH_ANSWERS[pair.answer]} In a comparison, {model_name(pair.deep)} scores {metric.score(deep)}, and "
        f"{model_name(pair.shallow)} scores {metric.score(shallow)}. "
        f"The deep one is {_compared(metric, deep, shallow, pair)}.{limit}"
    )


def reliability(found: FitFindings) -> list[str]:
    """One sentence, or none if reliability was not measured."""
    measured, part = found.reliability, PARTS[found.judged_on]
    if measured.level is not None and measured.coverage is not None:
        level, coverage = 100 * measured.level, 100 * measured.coverage
        return [f"Its {level:.0f} % intervals hold {coverage:.0f} % of the {part} values."]
    if measured.calibration_error is not None:
        gap = 100 * measured.calibration_error
        return [f"On the {part} labels, its stated confidence is off by {gap:.1f} points on average."]
    return []


def limits(found: FitFindings) -> list[str]:
    """One sentence, or none if the budget was enough."""
    if found.better_budget is None:
        return []
    return [f"Time was too short for the networks to train in full. Try --budget {as_typed(found.better_budget)}."]


def _compared(metric: Metric, ours: float, theirs: float, difference: Baseline | DepthComparison) -> str:
    if not difference.gain:
        return "level with it"
    text = f"{'better' if difference.gain > 0 else 'worse'} by {metric.gap(ours, theirs)}"
    if difference.noise and abs(difference.gain) <= 2 * difference.noise:
        text += ", which is within the noise"
    return text
