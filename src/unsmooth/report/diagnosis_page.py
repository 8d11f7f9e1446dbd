"""The page of a diagnosis: the cause, the controls that show it, and what to try next."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from unsmooth.findings import Control, DiagnosisFindings, HopScore, decode, encode
from unsmooth.records import Study
from unsmooth.report import charts, layer_figures
from unsmooth.report.content import Content
from unsmooth.report.figure import Figure, panel
from unsmooth.report.palette import GREY, Style, method_styles
from unsmooth.report.report_table import Entry, ReportTable
from unsmooth.tasks.metrics import METRICS, Metric


def diagnosis_content(study: Study) -> Content:
    if not study.findings:
        return Content(title="No verdict yet", conclusion=["The diagnosis has not finished. Repeat the command."])
    found = decode(study.findings, DiagnosisFindings)
    metric, style = METRICS[found.metric], method_styles([found.method])[found.method]
    verdict = f"Verdict: {', '.join(found.causes)}."
    return Content(
        title=f"Diagnosis of {found.method} {found.backbone.upper()} at depth {found.depth} on {found.data}",
        conclusion=[found.summary, f"{verdict} It rests on training and validation scores. No test label was read."],
        reasons=[item.sentence for item in found.evidence],
        advice=found.advice.sentence,
        command=found.advice.command,
        evidence=[
            _control_figure(found.controls, metric, style),
            _control_table(found.controls, found.seeds, metric),
            _score_by_hops(found.hops, found.depth, metric),
            layer_figures.influence_by_hop(found.influence, found.range, style),
            layer_figures.measures_by_layer(found.layers, style),
            layer_figures.tsne_maps(study.runs),
            layer_figures.layer_table(found.layers),
        ],
    )


def _control_figure(controls: Sequence[Control], metric: Metric, style: Style) -> Figure:
    legend = {"training": Style(GREY, "D", line=False), "validation": Style(style.colour, style.marker, line=False)}
    names = [control.name for control in controls]
    train = metric.factor * np.array([control.train for control in controls], float)
    val = metric.factor * np.array([control.val for control in controls], float)

    def draw(axes: Axes) -> None:
        rows = np.arange(len(names))
        axes.hlines(rows, train, val, color="#cccccc", linewidth=2)
        for scores, line_style in zip((train, val), legend.values(), strict=True):
            axes.plot(scores, rows, markersize=6, **charts.plot_options(line_style))
        for row in rows[np.isnan(train) & np.isnan(val)]:
            axes.text(0.02, row, "no score", va="center", color=GREY, size=8, transform=axes.get_yaxis_transform())
        charts.dot_plot_axes(axes, names, metric.label())

    return Figure(
        name="controls",
        title="The model beside its controls",
        caption="Each control changes the depth, the width, the edges or the weights. A poor training score "
        "means that a model never fitted its labels. A good one far from the validation score means that it "
        "memorised them.",
        panels=[panel(draw, size=(230, 10 + 20 * len(names)), left=charts.name_margin(names))] if names else [],
        legend=legend,
    )


def _control_table(controls: Sequence[Control], seeds: int, metric: Metric) -> ReportTable:
    def row(control: Control) -> list[Entry]:
        val = metric.digits(control.val)
        if control.val_spread is not None:
            val += f" ± {metric.digits(control.val_spread, like=control.val)}"
        return [Entry(control.name, note=control.description), Entry(metric.digits(control.train)), Entry(val)]

    over_seeds = f", as the mean of {seeds} seeds ± their standard deviation" if seeds > 1 else ""
    return ReportTable(
        name="controls",
        title="The controls",
        caption=f"{metric.label()}{over_seeds}. A dash marks a score that was not taken, or a run that diverged.",
        header=["Control", "Training", "Validation"],
        align="lrr",
        groups=[("", [row(control) for control in controls])],
        records=encode(controls),
    )


def _score_by_hops(points: Sequence[HopScore], depth: int, metric: Metric) -> Figure:
    hops = [point.hops for point in points]

    def draw(axes: Axes) -> None:
        charts.line(axes, hops, metric.factor * np.array([point.val for point in points], float), Style(GREY, "o"))
        axes.axvline(depth, color=GREY, linestyle=":", linewidth=1)
        charts.depth_axis(axes, "Hops of averaging, without weights", hops)
        charts.value_axis(axes, metric.label("val"))

    return Figure(
        name="hops",
        title="Smoothing alone",
        caption="The features are averaged over neighbours again and again, and a linear model is fitted on the "
        "result. No deep network is trained, so a score that worsens to the right is over-smoothing itself. If the "
        "score holds where the deep model fails, the cause lies elsewhere. The dotted line is the model's depth, and a "
        "score that improves beyond it shows a signal out of the model's reach.",
        panels=[panel(draw, size=(300, 150))] if len(points) > 1 else [],
    )
