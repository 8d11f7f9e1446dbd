"""The page of a search: what won, by how much over the baselines, and whether depth helped."""

from collections.abc import Sequence
from dataclasses import replace

from matplotlib.axes import Axes

from unsmooth.records import Run, Study
from unsmooth.report import charts, verdict
from unsmooth.report.content import Content
from unsmooth.report.figure import Figure, panel
from unsmooth.report.model import confusion_matrix, predicted_against_measured
from unsmooth.report.palette import GREY, INK, Style, class_style
from unsmooth.report.table import Entry, Table
from unsmooth.report.wording import Metric

_MEMBER = replace(class_style(0), marker="o")
_LOOKS = {"in the ensemble": _MEMBER, "baseline": Style(INK, "s", line=False), "other": Style(GREY, "X", line=False)}


def search_content(study: Study) -> Content:
    found = study.findings
    if "members" not in found or not study.runs:
        return Content(title="No winner yet", conclusion=["The search has not finished. Repeat the command."])
    metric, winner = Metric(found["metric"]), replace(study.runs[0], details=found["details"])
    caveats = [
        "The noise is twice the standard error of a difference, from resampling the scored rows.",
        "Validation scores are optimistic, since those labels chose and calibrated the models.",
    ]
    return Content(
        title=f"The best model for {found['data']}",
        conclusion=list(filter(None, [verdict.headline(found), verdict.depth(found), verdict.reliability(found)])),
        reasons=verdict.gains(found),
        caveats=caveats + ["The search was interrupted."] * (found["status"] == "interrupted"),
        evidence=[
            _winner_table(found, metric),
            _score_by_depth(study.runs, found, metric),
            confusion_matrix(winner),
            predicted_against_measured(winner, _MEMBER),
            _trial_table(study.runs, metric),
        ],
    )


def _winner_table(found: verdict.Found, metric: Metric) -> Table:
    def row(entry: verdict.Found) -> list[Entry]:
        name = Entry(entry["recipe"], note=verdict.model_name(entry) if "key" in entry else "")
        share = Entry(f"{entry['share']:.0%}" if "share" in entry else "")
        return [name, share, *(Entry(metric.digits(entry[part])) for part in ("val", "test"))]

    winner = {"recipe": "all members together", "val": found["val"], "test": found["test"]}
    groups = {"Winner": [winner], "Its members": found["members"], "Baselines": found["baselines"]}
    columns = "recipe", "method", "backbone", "depth", "share", "val", "test"
    return Table(
        name="best",
        title="The winner, its members and the baselines",
        caption=f"{metric.label()}. The test labels were read after the members and their weights were fixed.",
        header=["Model", "Weight", "Validation", "Test"],
        align="lrrr",
        groups=[(title, [row(entry) for entry in entries]) for title, entries in groups.items()],
        records=[
            {"group": title} | {c: e.get(c) for c in columns} for title, entries in groups.items() for e in entries
        ],
    )


def _score_by_depth(runs: Sequence[Run], found: verdict.Found, metric: Metric) -> Figure:
    kinds = {entry["key"]: "baseline" for entry in found["baselines"]}
    kinds |= {entry["key"]: "in the ensemble" for entry in found["members"]}
    points = [(kinds.get(run.key, "other"), run.steps, metric.factor * run.val) for run in runs if run.val is not None]

    def draw(axes: Axes) -> None:
        for kind, style in reversed(_LOOKS.items()):
            own = [point for point in points if point[0] == kind]
            axes.plot([point[1] for point in own], [point[2] for point in own], **charts.look(style))
        charts.depth_axis(axes, "Message-passing steps", (point[1] for point in points))
        charts.value_axis(axes, metric.label("val"))

    return Figure(
        name="score-by-depth",
        title="Every run, by depth",
        caption="Runs differ in their recipes and settings too, and some were stopped early. The best point at each "
        "depth says more than the spread below it.",
        panels=[panel(draw, size=(340, 190))] if points else [],
        legend=_LOOKS,
    )


def _trial_table(runs: Sequence[Run], metric: Metric) -> Table:
    ordered = sorted(runs, key=lambda run: run.details["search"]["number"])
    records = [
        run.details["search"] | {"depth": run.steps, "status": run.status, "val": run.val, "key": run.key}
        for run in ordered
    ]
    rows = [
        [
            Entry(record["recipe"], note=record["role"]),
            Entry(str(record["depth"])),
            Entry(f"{record['seconds']:.0f}"),
            Entry(metric.digits(record["val"]), note="" if record["status"] == "done" else record["status"]),
        ]
        for record in records
    ]
    return Table(
        name="scores",
        title="The search",
        caption=f"{metric.label('val')} of each run, in the order in which they started.",
        header=["Recipe", "Depth", "Seconds", "Validation"],
        align="lrrr",
        groups=[("", rows)],
        records=records,
        long=len(rows) > 12,
    )
