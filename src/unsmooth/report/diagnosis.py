"""The page of a diagnosis: the cause, the controls that show it, and what to try next."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from unsmooth.records import Study
from unsmooth.report import charts, layers
from unsmooth.report.content import Content
from unsmooth.report.figure import Figure, panel
from unsmooth.report.palette import GREY, Style, method_styles
from unsmooth.report.table import Entry, Table
from unsmooth.report.wording import Metric


def diagnosis_content(study: Study) -> Content:
    found = study.findings
    metric, advice = Metric(found["metric"]), found.get("advice") or {}
    style = method_styles([found["method"]])[found["method"]]
    controls, rows = found.get("controls") or [], found.get("layers") or []
    model = f"{found['method']} {found['backbone'].upper()} at depth {found['depth']}"
    verdict = f"Verdict: {', '.join(found['causes'])}."
    return Content(
        title=f"Diagnosis of {model} on {found['data']}",
        conclusion=[found["summary"], f"{verdict} It rests on training and validation scores. No test label was read."],
        reasons=[item["sentence"] for item in found.get("evidence") or []],
        advice=advice.get("sentence", ""),
        command=advice.get("command"),
        evidence=[
            _control_figure(controls, metric, style),
            _control_table(controls, metric),
            _score_by_hops(found.get("hops") or [], metric),
            layers.measures_by_layer(rows, style),
            layers.tsne_maps(study.runs),
            layers.layer_table(rows),
        ],
    )


def _control_figure(controls: Sequence[Mapping[str, Any]], metric: Metric, style: Style) -> Figure:
    legend = {"training": Style(GREY, "D", line=False), "validation": Style(style.colour, style.marker, line=False)}
    names = [control["name"] for control in controls]
    train, val = (metric.factor * np.array([c.get(part) for c in controls], float) for part in ("train", "val"))

    def draw(axes: Axes) -> None:
        rows = np.arange(len(names))
        axes.hlines(rows, train, val, color="#cccccc", linewidth=2)
        for scores, look in zip((train, val), legend.values(), strict=True):
            axes.plot(scores, rows, markersize=6, **charts.look(look))
        for row in rows[np.isnan(train) & np.isnan(val)]:
            axes.text(0.02, row, "no score", va="center", color=GREY, size=8, transform=axes.get_yaxis_transform())
        charts.name_axis(axes, names)
        charts.linear_ticks(axes.xaxis)
        axes.set_xlabel(metric.label())
        axes.grid(axis="x")

    return Figure(
        name="controls",
        title="The model beside its controls",
        caption="Each control changes one thing, such as the depth, the edges or the weights. A poor training score "
        "means that a model never fitted its labels. A good one far from the validation score means that it "
        "memorised them.",
        panels=[panel(draw, size=(230, 10 + 20 * len(names)), left=charts.name_margin(names))] if names else [],
        legend=legend,
    )


def _control_table(controls: Sequence[Mapping[str, Any]], metric: Metric) -> Table:
    def row(control: Mapping[str, Any]) -> list[Entry]:
        scores = (Entry(metric.digits(control.get(part))) for part in ("train", "val"))
        return [Entry(control["name"], note=control["description"]), *scores]

    return Table(
        name="controls",
        title="The controls",
        caption=f"{metric.label()}. A dash marks a score that was not taken, or a run that diverged or failed.",
        header=["Control", "Training", "Validation"],
        align="lrr",
        groups=[("", [row(control) for control in controls])],
        records=[{name: c.get(name) for name in ("name", "description", "train", "val")} for c in controls],
    )


def _score_by_hops(points: Sequence[Mapping[str, Any]], metric: Metric) -> Figure:
    hops = [point["hops"] for point in points]

    def draw(axes: Axes) -> None:
        charts.line(axes, hops, metric.factor * np.array([point["val"] for point in points], float), Style(GREY, "o"))
        charts.depth_axis(axes, "Hops of averaging, without weights", hops)
        charts.value_axis(axes, metric.label("val"))

    return Figure(
        name="hops",
        title="Smoothing alone",
        caption="The features are averaged over neighbours again and again, and a linear model is fitted on the "
        "result. No deep network is trained, so a score that worsens to the right is over-smoothing itself. If the "
        "score holds where the deep model fails, the cause lies elsewhere.",
        panels=[panel(draw, size=(300, 150))] if len(points) > 1 else [],
    )
