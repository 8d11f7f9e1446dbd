"""Each target's scores beside those of a constant guess, as a table for the page and the terminal."""

from rich.console import Console

from unsmooth.report.report_table import Entry, ReportTable
from unsmooth.tasks.metrics import NO_VALUE, PARTS, Metric
from unsmooth.tasks.scores import TargetScores, scored_metrics

_MOST_TARGETS_UNSCROLLED = 8


def target_table(targets: TargetScores, part: str) -> ReportTable:
    """`part` says which labels were scored, such as `test`."""
    metrics = scored_metrics(targets)
    rows, records = [], []
    for name, scores in targets.items():
        cells = [[Entry(_digits(metric, of[metric.name])) for metric in metrics] for of in (scores, scores["constant"])]
        rows += [[Entry(name), Entry(f"{scores['rows']:,}"), *cells[0]], [Entry("", note="constant guess"), Entry("")]]
        rows[-1] += cells[1]
        records += [
            {"target": name, "rows": scores["rows"], "metric": metric.name}
            | {"score": scores[metric.name], "constant": scores["constant"][metric.name]}
            for metric in metrics
        ]
    return ReportTable(
        name="targets",
        title=f"Scores of each target, on the {PARTS.get(part, part)} labels",
        caption="Below each target is the best score that one prediction for all its rows can reach.",
        header=["Target", "Rows", *(metric.heading for metric in metrics)],
        align="lr" + "r" * len(metrics),
        groups=[("", rows)],
        records=records,
        long=len(targets) > _MOST_TARGETS_UNSCROLLED,
    )


def print_targets(targets: TargetScores, part: str) -> None:
    if targets:
        Console().print("", target_table(targets, part), end="")


def _digits(metric: Metric, score: float | None) -> str:
    """An error has the target's units. The other scores are at most 1, so they all get the same decimals."""
    if score is None:
        return NO_VALUE
    return metric.digits(score, like=0.5 if metric.higher_is_better else None)
