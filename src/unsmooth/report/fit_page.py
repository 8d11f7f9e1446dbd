"""The page of `fit`: what won, by how much over the baselines, and whether depth helped."""

from collections.abc import Sequence
from dataclasses import replace

from matplotlib.axes import Axes

from unsmooth.findings import FitFindings, ScoredRun, decode, encode, search_entry
from unsmooth.records import Run, Study
from unsmooth.report import charts, fit_summary
from unsmooth.report.content import Content
from unsmooth.report.figure import Figure, panel
from unsmooth.report.insight_figures import insight_figures
from unsmooth.report.palette import GREY, INK, Style, class_style
from unsmooth.report.report_table import Entry, ReportTable
from unsmooth.report.target_scores import target_table
from unsmooth.report.train_page import confusion_matrix, predicted_against_measured
from unsmooth.tasks.metrics import METRICS, Metric

_MEMBER = replace(class_style(0), marker="o")
_STYLES = {"in the ensemble": _MEMBER, "baseline": Style(INK, "s", line=False), "other": Style(GREY, "X", line=False)}


def fit_content(study: Study) -> Content:
    if "members" not in study.findings or not study.runs:
        return Content(title="No winner yet", conclusion=["The search has not finished. Repeat the command."])
    found = decode(study.findings, FitFindings)
    metric, member_keys = METRICS[found.metric], {member.key for member in found.members}
    caveats = [
        "The noise is twice the standard error of a difference, from resampling the scored rows.",
        "Validation scores are optimistic, since those labels chose and calibrated the models.",
    ]
    if any(run.out_of_fold for run in (*found.members, *found.baselines)):
        caveats.append(
            "The trees and kernel machines learned from the validation rows too. Their scores there are out of fold."
        )
    caveats += fit_summary.limits(found)
    if found.status == "interrupted":
        caveats.append("The search was interrupted.")
    return Content(
        title=f"The best model for {found.data}",
        conclusion=[fit_summary.headline(found), fit_summary.depth(found), *fit_summary.reliability(found)],
        reasons=fit_summary.gains(found),
        caveats=caveats,
        evidence=[
            _winner_table(found, metric),
            target_table(found.details.get("targets", {}), found.judged_on),
            _score_by_depth(study.runs, found, metric),
            confusion_matrix(found.details),
            predicted_against_measured(found.details, _MEMBER),
            *insight_figures(found.details, metric, found.judged_on),
            _search_table(study.runs, metric),
        ],
        appendix_runs=[run for run in study.runs if run.key in member_keys],
    )


def _winner_table(found: FitFindings, metric: Metric) -> ReportTable:
    def row(name: str, note: str, share: str, scored: FitFindings | ScoredRun) -> list[Entry]:
        scores = Entry(metric.digits(scored.val)), Entry(metric.digits(scored.test))
        return [Entry(name, note=note), Entry(share), *scores]

    winner, model_name = "all members together", fit_summary.model_name
    records = [{"group": "Winner", "recipe": winner, "val": found.val, "test": found.test}]
    records += [{"group": "Its members", **encode(member)} for member in found.members]
    records += [{"group": "Baselines", **encode(baseline)} for baseline in found.baselines]
    columns = "group", "recipe", "method", "backbone", "depth", "share", "val", "test", "learner"
    return ReportTable(
        name="best",
        title="The winner, its members and the baselines",
        caption=f"{metric.label()}. The test labels were read after the members and their weights were fixed.",
        header=["Model", "Weight", "Validation", "Test"],
        align="lrrr",
        groups=[
            ("Winner", [row(winner, "", "", found)]),
            ("Its members", [row(run.recipe, model_name(run), f"{run.share:.0%}", run) for run in found.members]),
            ("Baselines", [row(run.recipe, model_name(run), "", run) for run in found.baselines]),
        ],
        records=[{column: record.get(column) for column in columns} for record in records],
    )


def _score_by_depth(runs: Sequence[Run], found: FitFindings, metric: Metric) -> Figure:
    kinds = {baseline.key: "baseline" for baseline in found.baselines}
    kinds |= {member.key: "in the ensemble" for member in found.members}
    points = [(kinds.get(run.key, "other"), run.steps, metric.factor * run.val) for run in runs if run.val is not None]

    def draw(axes: Axes) -> None:
        for kind, style in reversed(_STYLES.items()):
            own = [point for point in points if point[0] == kind]
            axes.plot([point[1] for point in own], [point[2] for point in own], **charts.plot_options(style))
        charts.depth_axis(axes, "Message-passing steps", (point[1] for point in points))
        charts.value_axis(axes, metric.label("val"))

    return Figure(
        name="score-by-depth",
        title="Every run, by depth",
        caption="Runs differ in their recipes and settings too, and some were stopped early. The best point at each "
        "depth says more than the spread below it.",
        panels=[panel(draw, size=(340, 190))] if points else [],
        legend=_STYLES,
    )


def _search_table(runs: Sequence[Run], metric: Metric) -> ReportTable:
    rows, records = [], []
    for run in sorted(runs, key=lambda run: search_entry(run).number):
        entry = search_entry(run)
        score = Entry(metric.digits(run.val), note="" if run.status == "done" else run.status)
        rows.append([Entry(entry.recipe, note=entry.role), Entry(str(run.steps)), Entry(f"{entry.seconds:.0f}"), score])
        records.append(encode(entry) | {"depth": run.steps, "status": run.status, "val": run.val, "key": run.key})
    return ReportTable(
        name="scores",
        title="The search",
        caption=f"{metric.label('val')} of each run, in the order in which they started.",
        header=["Recipe", "Depth", "Seconds", "Validation"],
        align="lrrr",
        groups=[("", rows)],
        records=records,
        long=len(rows) > 12,
    )
