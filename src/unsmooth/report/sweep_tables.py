"""The tables that compare methods."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from unsmooth.records import Run
from unsmooth.report.mean_scores import (
    SIGNIFICANCE,
    Condition,
    MeanScore,
    best_per_method,
    grouped,
    p_value,
    ranking,
    scores_by_condition,
    within_noise,
)
from unsmooth.report.report_table import Entry, ReportTable
from unsmooth.report.wording import capitalised
from unsmooth.tasks.metrics import NO_VALUE, PARTS


def score_table(runs: Sequence[Run]) -> ReportTable:
    """Methods against depths, with a group of rows for each condition."""
    gathered = scores_by_condition(runs)
    depths = sorted({run.depth for run in runs})

    def row(label: str, scores: Sequence[MeanScore]) -> list[Entry]:
        entries = {score.depth: _entry(score) for score in scores}
        return [Entry(label), *(entries.get(depth, Entry(NO_VALUE)) for depth in depths)]

    return ReportTable(
        name="scores",
        title="Score at each depth",
        caption=_how_to_read(gathered),
        header=["Method", *(f"Depth {depth}" for depth in depths)],
        align="l" + "r" * len(depths),
        groups=[
            (_heading(scores[0], gathered), [row(*line) for line in grouped(scores, lambda s: s.label).items()])
            for scores in gathered.values()
        ],
        records=[_record(score) for scores in gathered.values() for score in scores],
    )


def best_table(runs: Sequence[Run]) -> ReportTable:
    """Each method at the depth and settings with the best mean validation score, best method first."""
    gathered = scores_by_condition(runs)
    reported = {scores[0].part for scores in gathered.values()}
    parts = [part for part in reversed(PARTS) if part in reported | {"val"}]
    groups, records = [], []
    for scores in gathered.values():
        ranked = ranking(scores)
        unscored = [score for score in best_per_method(scores) if not score.values()]
        rows = [_best_row(score, ranked, parts) for score in ranked] + [
            _unscored_row(s.method, parts) for s in unscored
        ]
        groups.append((_heading(scores[0], gathered, with_part=False), rows))
        records += [_record(score) | _rank_columns(score, ranked) for score in ranked + unscored]
    return ReportTable(
        name="best",
        title="Each method at its best depth",
        caption=(
            "Depth, and any setting that was varied, is chosen by the mean validation score. The best result is bold "
            f"and the second best is underlined. {_how_to_read(gathered)} A gap to the best is within noise when "
            f"Welch's t-test over the seeds gives p ≥ {SIGNIFICANCE}."
        ),
        header=["Method", "Depth", *(capitalised(PARTS[part]) for part in parts), "Gap to best"],
        align="lr" + "r" * len(parts) + "l",
        groups=groups,
        records=records,
    )


def _entry(score: MeanScore) -> Entry:
    return Entry(score.text() if score.values() or not score.status_note else "", note=score.status_note)


def _best_row(score: MeanScore, ranked: Sequence[MeanScore], parts: Sequence[str]) -> list[Entry]:
    best, result = ranked[0], Entry(score.text(), note=score.status_note)
    if len(ranked) > 1 and (rank := _rank(score, ranked)) <= 2:
        result = replace(result, mark="best" if rank == 1 else "second")
    noise = {True: "within noise", False: "beyond noise", None: "too few seeds"}[within_noise(score, best)]
    gap = Entry(score.metric.digits(abs(score.mean() - best.mean()), like=best.mean()), note=noise)
    return [
        Entry(score.method, note=score.variant),
        Entry(str(score.depth)),
        *(result if part == score.part else Entry(score.text(part)) for part in parts),
        Entry(NO_VALUE) if score is best else gap,
    ]


def _unscored_row(method: str, parts: Sequence[str]) -> list[Entry]:
    return [Entry(method), *[Entry(NO_VALUE)] * (1 + len(parts)), Entry("", note="no run gave a score")]


def _rank(score: MeanScore, ranked: Sequence[MeanScore]) -> int:
    """Ranks count from 1. Equal means share a rank."""
    return 1 + [other.mean() for other in ranked].index(score.mean())


def _rank_columns(score: MeanScore, ranked: Sequence[MeanScore]) -> dict[str, Any]:
    if not score.values():
        return {"depth": None}
    has_gap = score is not ranked[0]
    return {
        "val_mean": score.mean("val") if score.values("val") else None,
        "rank": _rank(score, ranked),
        "p_value": p_value(score.values(), ranked[0].values()) if has_gap else None,
        "within_noise": within_noise(score, ranked[0]) if has_gap else None,
    }


def _record(score: MeanScore) -> dict[str, Any]:
    statuses = [run.status for run in score.runs]
    return {
        **score.condition._asdict(),
        "method": score.method,
        "settings": score.variant,
        "depth": score.depth,
        "part": score.part,
        "mean": score.mean() if score.values() else None,
        "std": score.spread(),
        "runs": len(score.values()),
        **{status: statuses.count(status) for status in ("interrupted", "diverged", "failed")},
    }


def _heading(score: MeanScore, among: Mapping[Condition, object], with_part: bool = True) -> str:
    return f"{score.condition.name(among)} · {score.metric.label(score.part if with_part else '')}"


def _how_to_read(gathered: Mapping[Condition, Sequence[MeanScore]]) -> str:
    if any(len(score.values()) > 1 for scores in gathered.values() for score in scores):
        return "Scores are the mean ± the standard deviation over the seeds that gave a score."
    return "Each score is from one seed, so its spread is unknown."
