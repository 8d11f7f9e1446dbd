"""What a search found, in sentences for the terminal and the page. `found` is the object that `--json` prints."""

from collections.abc import Mapping
from typing import Any

from unsmooth.report.wording import PARTS, Metric, counted

Found = Mapping[str, Any]


def in_words(found: Found) -> list[str]:
    return [headline(found), *gains(found), depth(found), *filter(None, [reliability(found)])]


def model_name(entry: Found) -> str:
    if entry["backbone"] == "mlp":
        return "a model without edges"
    return f"{entry['method']} on {entry['backbone']} at depth {entry['depth']}"


def headline(found: Found) -> str:
    metric, part, members = Metric(found["metric"]), found["judged_on"], found["members"]
    winner = model_name(members[0])
    if len(members) > 1:
        winner = f"an ensemble of {len(members)}, led by {winner} with {100 * members[0]['share']:.0f} % of the weight"
    reached = f"has no {PARTS[part]} {metric.name}"
    if found[part] is not None:
        reached = f"reaches {PARTS[part]} {metric.name} {metric.score(found[part])}"
    optimistic = ", which is optimistic: the same labels chose it" * (part != "test")
    effort = f"{counted(found['trials'], 'run')} in {found['seconds']:.0f} s"
    return f"Of {effort}, the winner is {winner}. It {reached}{optimistic}."


def gains(found: Found) -> list[str]:
    metric, part = Metric(found["metric"]), found["judged_on"]

    def sentence(baseline: Found) -> str:
        name = f"Baseline “{baseline['recipe']}”" + " (stopped for want of time)" * (baseline["status"] == "timed-out")
        if baseline["gain"] is None:
            return f"{name} has no score."
        compared = _compared(metric, found[part], baseline[part], baseline)
        return f"{name}: {metric.score(baseline[part])}. The winner is {compared}."

    return [sentence(baseline) for baseline in found["baselines"]]


def depth(found: Found) -> str:
    metric, part, pair = Metric(found["metric"]), found["judged_on"], found["depth_helped"]
    if pair["answer"] == "unknown":
        return "Whether depth helps is not known: the search has no scores for both a deep and a shallow model."
    answer = {"yes": "Depth helped.", "no": "Depth hurt.", "unclear": "Depth made no clear difference."}[pair["answer"]]
    deep, shallow = pair["deep"], pair["shallow"]
    return (
        f"{answer} The best single model of more than 2 steps ({model_name(deep)}) scores {metric.score(deep[part])}, "
        f"and the best other one ({model_name(shallow)}) {metric.score(shallow[part])}. "
        f"The deep one is {_compared(metric, deep[part], shallow[part], pair)}."
    )


def reliability(found: Found) -> str:
    measured, part = found["reliability"], PARTS[found["judged_on"]]
    if "coverage" in measured:
        level, held = 100 * measured["level"], 100 * measured["coverage"]
        return f"Its {level:.0f} % intervals hold {held:.0f} % of the {part} values."
    if "calibration_error" in measured:
        gap = 100 * measured["calibration_error"]
        return f"On the {part} labels, its stated confidence is off by {gap:.1f} points on average."
    return ""


def _compared(metric: Metric, ours: float, theirs: float, difference: Found) -> str:
    if not difference["gain"]:
        return "level with it"
    within = ", which is within the noise" * (abs(difference["gain"]) <= 2 * difference["noise"])
    return f"{'better' if difference['gain'] > 0 else 'worse'} by {metric.gap(ours, theirs)}{within}"
