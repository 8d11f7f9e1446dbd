"""The tables that compare methods."""

from collections.abc import Mapping, Sequence
from typing import Any

from unsmooth.records import Run
from unsmooth.report.scores import (
    SIGNIFICANCE,
    Condition,
    Score,
    chosen,
    gather,
    grouped,
    p_value,
    ranking,
    within_noise,
)
from unsmooth.report.table import Entry, Table
from unsmooth.report.wording import NO_VALUE, PARTS, capitalised


def score_table(runs: Sequence[Run]) -> Table:
    """Methods against depths, with a group of rows for each condition."""
    gathered = gather(runs)
    depths = sorted({run.depth for run in runs})

    def row(label: str, scores: Sequence[Score]) -> list[Entry]:
        entries = {score.depth: _entry(score) for score in scores}
        return [Entry(label), *(entries.get(depth, Entry(NO_VALUE)) for depth in depths)]

    return Table(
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


def best_table(runs: Sequence[Run]) -> Table:
    """Each method at the depth and settings with the best mean validation score, best method first."""
    gathered = gather(runs)
    reported = {scores[0].part for scores in gathered.values()}
    parts = [part for part in reversed(PARTS) if part in reported | {"val"}]
    groups, records = [], []
    for scores in gathered.values():
        ranked = ranking(scores)
        choices = map(chosen, grouped(scores, lambda score: score.method).values())
        lost = [score for score in choices if not score.values()]
        rows = [_best_row(score, ranked, parts) for score in ranked] + [_lost_row(s.method, parts) for s in lost]
        groups.append((_heading(scores[0], gathered, with_part=False), rows))
        records += [_record(score) | _standing(score, ranked) for score in ranked + lost]
    return Table(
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


def _entry(score: Score) -> Entry:
    return Entry(score.text() if score.values() or not score.mishaps else "", note=score.mishaps)


def _best_row(score: Score, ranked: Sequence[Score], parts: Sequence[str]) -> list[Entry]:
    rank, best = _rank(score, ranked), ranked[0]
    result = Entry(
        score.text(), "" if len(ranked) < 2 or rank > 2 else "best" if rank == 1 else "second", score.mishaps
    )
    noise = {True: "within noise", False: "beyond noise", None: "too few seeds"}[within_noise(score, best)]
    gap = Entry(score.metric.digits(abs(score.mean() - best.mean()), like=best.mean()), note=noise)
    return [
        Entry(score.method, note=score.variant),
        Entry(str(score.depth)),
        *(result if part == score.part else Entry(score.text(part)) for part in parts),
        Entry(NO_VALUE) if score is best else gap,
    ]


def _lost_row(method: str, parts: Sequence[str]) -> list[Entry]:
    return [Entry(method), *[Entry(NO_VALUE)] * (1 + len(parts)), Entry("", note="no run gave a score")]


def _rank(score: Score, ranked: Sequence[Score]) -> int:
    """From 1. Equal means share a rank."""
    return 1 + [other.mean() for other in ranked].index(score.mean())


def _standing(score: Score, ranked: Sequence[Score]) -> dict[str, Any]:
    if not score.values():
        return {"depth": None}
    rival = score is not ranked[0]
    return {
        "val_mean": score.mean("val") if score.values("val") else None,
        "rank": _rank(score, ranked),
        "p_value": p_value(score.values(), ranked[0].values()) if rival else None,
        "within_noise": within_noise(score, ranked[0]) if rival else None,
    }


def _record(score: Score) -> dict[str, Any]:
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


def _heading(score: Score, among: Mapping[Condition, object], with_part: bool = True) -> str:
    return f"{score.condition.name(among)} · {score.metric.label(score.part if with_part else '')}"


def _how_to_read(gathered: Mapping[Condition, Sequence[Score]]) -> str:
    if any(len(score.values()) > 1 for scores in gathered.values() for score in scores):
        return "Scores are the mean ± the standard deviation over the seeds that gave a score."
    return "Each score is from one seed, so its spread is unknown."
