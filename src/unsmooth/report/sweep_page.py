"""The page of a sweep: which method wins, and what depth does to each."""

from collections import Counter
from collections.abc import Sequence

from unsmooth.records import Run
from unsmooth.report import layer_figures, sweep_figures
from unsmooth.report.content import Content
from unsmooth.report.mean_scores import (
    MeanScore,
    best_on_validation,
    by_depth,
    ranking,
    scores_by_condition,
    within_noise,
)
from unsmooth.report.palette import method_styles
from unsmooth.report.sweep_tables import best_table, score_table
from unsmooth.report.wording import counted, listed
from unsmooth.tasks.metrics import PARTS

_MAX_CONDITIONS_IN_FULL = 2


def sweep_content(runs: Sequence[Run]) -> Content:
    gathered, styles = scores_by_condition(runs), method_styles(run.method for run in runs)
    scored = {c.name(gathered): scores for c, scores in gathered.items() if ranking(scores)}
    winners = [_winner(place, ranking(scores)) for place, scores in scored.items()]
    if len(scored) > _MAX_CONDITIONS_IN_FULL:
        conclusion, reasons = [_count_wins([ranking(scores) for scores in scored.values()])], winners
    else:
        pairs = zip(winners, map(_effect_of_depth, scored.values()), strict=True)
        conclusion, reasons = [paragraph for pair in pairs for paragraph in pair if paragraph], []
    return Content(
        title=f"Methods and depths on {listed(dict.fromkeys(run.data for run in runs), most=4)}",
        conclusion=conclusion or ["No run gave a score."],
        reasons=reasons,
        caveats=_caveats(runs, list(scored.values())),
        evidence=[
            sweep_figures.score_by_depth(gathered, styles),
            sweep_figures.score_by_method(gathered, styles),
            best_table(runs),
            score_table(runs),
            sweep_figures.score_by_backbone(gathered, styles),
            sweep_figures.score_by_missing(gathered, styles),
            layer_figures.diffs_by_layer(runs, styles),
            layer_figures.tsne_maps(
                [run for models in layer_figures.side_by_side(runs, "tsne").values() for run in models]
            ),
            sweep_figures.time_by_depth(gathered, styles),
        ],
    )


def _winner(place: str, ranked: Sequence[MeanScore]) -> str:
    best, metric = ranked[0], ranked[0].metric
    result = f"{PARTS[best.part]} {metric.title} {metric.score(best.mean())} at depth {best.depth}"
    if best.status_note:
        result += f" ({best.status_note})"
    if len(ranked) == 1:
        return f"On {place}, {best.label} reaches {result}."
    if tied := [score.label for score in ranked[1:] if score.mean() == best.mean()]:
        return f"On {place}, {best.label} reaches {result}, and ties with {listed(tied)}."
    second = ranked[1]
    lead = f"Its lead of {metric.gap(best.mean(), second.mean())} over {second.label} (depth {second.depth})"
    verdict = {
        True: "is within the seeds' noise",
        False: "is beyond the seeds' noise",
        None: "may be noise: there are too few seeds to tell",
    }[within_noise(best, second)]
    return f"On {place}, {best.label} scores best, with {result}. {lead} {verdict}."


def _count_wins(rankings: Sequence[Sequence[MeanScore]]) -> str:
    if all(len(ranked) == 1 for ranked in rankings):
        return f"The sweep covers {len(rankings)} conditions, with one method in each."
    wins = Counter(score.method for ranked in rankings for score in ranked if score.mean() == ranked[0].mean())
    clear = sum(len(ranked) > 1 and within_noise(ranked[0], ranked[1]) is False for ranked in rankings)
    (leader, most), *others = wins.most_common()
    leads = [f"{leader} scores best in {'all of them' if most == len(rankings) else most}"]
    leads += [f"{method} in {count}" for method, count in others]
    return (
        f"The sweep covers {len(rankings)} conditions, and {', '.join(leads)}. "
        f"The winner's lead is beyond the seeds' noise in {clear or 'none'} of them."
    )


def _effect_of_depth(scores: Sequence[MeanScore]) -> str:
    """Each method's deepest model against its shallowest, the largest loss first."""
    lines = [[score for score in line if score.values()] for line in by_depth(scores).values()]
    ends = [(line[0], line[-1]) for line in lines if len(line) > 1]
    if not ends:
        return ""
    ends.sort(key=lambda pair: pair[0].metric.sign * (pair[1].mean() - pair[0].mean()))
    spans = {(first.depth, last.depth) for first, last in ends}
    shown = ends if len(ends) <= 5 else [*ends[:2], *ends[-2:]]
    changes = [_change(first, last, with_depths=len(spans) > 1) for first, last in shown]
    opening = "With depth" if len(spans) > 1 else "From depth {} to {}".format(*min(spans))
    text = f"{opening}, {'; '.join(changes)}."
    if len(shown) < len(ends):
        text += f" The other {len(ends) - len(shown)} methods lie between these."
    best_depths = {best_on_validation(line).depth for line in lines if line}
    if best_depths == {min(score.depth for score in scores)} and all(first.values("val") for first, _ in ends):
        text += " Depth does not help here: validation prefers the shallowest model of every method."
    return text


def _change(first: MeanScore, last: MeanScore, with_depths: bool) -> str:
    metric, start, end = first.metric, first.mean(), last.mean()
    depths = f" between depths {first.depth} and {last.depth}" if with_depths else ""
    if metric.score(start) == metric.score(end):
        return f"{first.method} stays at {metric.score(end)}{depths}"
    span = f"from {metric.score(start)} to {metric.score(end)}{depths}"
    if within_noise(first, last):
        return f"{first.method} goes {span} (within noise)"
    worse = "falls" if metric.sign > 0 else "worsens"
    return f"{first.method} {'improves' if metric.sign * (end - start) > 0 else worse} {span}"


def _caveats(runs: Sequence[Run], scored: Sequence[Sequence[MeanScore]]) -> list[str]:
    statuses = Counter(run.status for run in runs)
    caveats = []
    if lost := [f"{statuses[status]} {status}" for status in ("diverged", "failed") if statuses[status]]:
        caveats.append(f"Of {counted(len(runs), 'run')}, {listed(lost)}. No mean includes such a run.")
    if gaps := dict.fromkeys(f"{s.method} at depth {s.depth}" for scores in scored for s in scores if not s.values()):
        caveats.append(f"No seed gave a score for {listed(gaps)}.")
    if statuses["interrupted"]:
        caveats.append(f"Training was interrupted in {counted(statuses['interrupted'], 'run')}, which may score low.")
    if untested := {scores[0].condition.data: PARTS[scores[0].part] for scores in scored if scores[0].part != "test"}:
        caveats.append(
            f"Test scores are lacking on {listed(untested)}, so {listed(dict.fromkeys(untested.values()))} scores are "
            "shown. They are optimistic, because the same labels shaped the models."
        )
    if unvalidated := dict.fromkeys(s[0].condition.data for s in scored if not any(score.values("val") for score in s)):
        caveats.append(
            f"There are no validation scores on {listed(unvalidated)}, so the shallowest depth counts as best."
        )
    return caveats
