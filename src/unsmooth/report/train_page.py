"""The page of one trained model: how good it is, how it trained and where it errs."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from unsmooth.records import Run
from unsmooth.report import charts, layer_figures
from unsmooth.report.content import Content
from unsmooth.report.figure import Figure, panel
from unsmooth.report.mean_scores import value_of
from unsmooth.report.palette import GREY, INK, Style, method_styles
from unsmooth.report.report_table import Entry, ReportTable
from unsmooth.report.target_scores import target_table
from unsmooth.report.wording import capitalised, counted, listed
from unsmooth.tasks.metrics import METRICS, PARTS

_MAX_CLASSES_WITH_COUNTS = 15
_MAX_CLASSES_NAMED = 50


def train_content(run: Run) -> Content:
    style = method_styles([run.method])[run.method]
    rows = run.details.get("layers") or []
    paragraphs = [_headline(run), " ".join(filter(None, [_training(run), _heads(run), _errors(run)]))]
    return Content(
        title=f"{run.method} on {run.data}",
        conclusion=list(filter(None, paragraphs)),
        evidence=[
            _score_table(run),
            target_table(run.targets, run.held_out_part),
            _training_curves(run, style),
            _score_by_head(run, style),
            confusion_matrix(run.details),
            predicted_against_measured(run.details, style),
            layer_figures.measures_by_layer(rows, style),
            layer_figures.tsne_maps([run]),
            layer_figures.layer_table(rows),
        ],
    )


def _scores(run: Run) -> dict[str, float]:
    return {part: value for part in PARTS if (value := value_of(run, part)) is not None}


def _headline(run: Run) -> str:
    metric, scores = METRICS[run.metric], _scores(run)
    model = f"The model ({run.method}, {run.backbone.upper()}, depth {run.depth})"
    if not scores:
        reason = f": its training {run.status}" if run.status in ("diverged", "failed") else ""
        return f"{model} has no score{reason}."
    part, *others = scores
    text = f"{model} reaches {PARTS[part]} {metric.title} {metric.score(scores[part])}"
    if others:
        text += ", beside " + listed(f"{metric.score(scores[other])} on the {PARTS[other]} labels" for other in others)
    if part != "test":
        text += ". There is no test score, and this one is optimistic: the same labels shaped the model"
    return f"{text}."


def _training(run: Run) -> str:
    if not _scores(run):
        return " ".join(run.notes)
    if not (run.has_epochs and run.best_epoch):
        return ""
    verb = "was interrupted after" if run.status == "interrupted" else "ran for"
    return f"Training {verb} {counted(run.epochs, 'epoch')}, and the weights are those of epoch {run.best_epoch}."


def _heads(run: Run) -> str:
    metric, prefixes = METRICS[run.metric], np.array(run.prefixes, float)
    if len(prefixes) < 2 or np.isnan(prefixes).any():
        return ""
    enough = 1 + int(np.argmax(metric.sign * prefixes >= metric.sign * prefixes[-1]))
    if enough == len(prefixes):
        return f"On validation, all {len(prefixes)} heads together do better than stopping at an earlier one."
    first = "head does" if enough == 1 else f"{enough} heads do"
    return f"On validation, the first {first} as well as all {len(prefixes)} together."


def _errors(run: Run) -> str:
    if not (confusion := run.details.get("confusion")):
        return ""
    mistakes = np.array(confusion["counts"])
    np.fill_diagonal(mistakes, 0)
    if not mistakes.any():
        return ""
    measured, predicted = (confusion["classes"][i] for i in np.unravel_index(mistakes.argmax(), mistakes.shape))
    return (
        f"Its commonest mistake is to take “{measured}” for “{predicted}”: "
        f"{mistakes.max():,} of {counted(mistakes.sum(), 'mistake')}."
    )


def _score_table(run: Run) -> ReportTable:
    metric, scores = METRICS[run.metric], dict(reversed(_scores(run).items()))
    return ReportTable(
        name="scores",
        title="Scores",
        caption="The model learned from the training labels and was selected on the validation labels. "
        "Only a test score estimates how it does on new data.",
        header=["Labels", metric.label()],
        align="lr",
        groups=[("", [[Entry(capitalised(PARTS[p])), Entry(metric.digits(value))] for p, value in scores.items()])],
        records=[{"part": part, "metric": run.metric, "score": value} for part, value in scores.items()],
    )


def _training_curves(run: Run, style: Style) -> Figure:
    metric = METRICS[run.metric]
    curves = {name: np.array(values, float) for name, values in run.history.items() if run.has_epochs and any(values)}
    marker = style.marker if max(map(len, curves.values()), default=0) < 3 else ""
    training, validation, kept = Style(GREY, marker), Style(style.colour, marker), Style(INK, dashed=True)

    def draw(label: str, lines: Mapping[str, Style], factor: int, axes: Axes) -> None:
        values = {name: factor * curves[name] for name in lines if name in curves}
        for name, curve in values.items():
            charts.line(axes, range(1, len(curve) + 1), curve, lines[name])
        if run.best_epoch:
            axes.axvline(run.best_epoch, linewidth=0.8, **charts.plot_options(kept))
        charts.count_axis(axes, "Epoch")
        charts.value_axis(axes, label, np.concatenate(list(values.values())) if factor == 1 else ())

    plots = [
        ("Loss", {"train_loss": training, "val_loss": validation}, 1),
        (metric.label("val"), {"val": validation}, metric.factor),
    ]
    return Figure(
        name="training",
        title="Training curves",
        caption="A training loss that does not fall means that the model is not learning. A validation loss that "
        "rises while the training loss falls means that it is starting to memorise its training labels.",
        panels=[panel(partial(draw, *plot)) for plot in plots if curves.keys() & plot[1].keys()],
        legend={"training": training, "validation": validation} | ({"epoch kept": kept} if run.best_epoch else {}),
    )


def _score_by_head(run: Run, style: Style) -> Figure:
    metric = METRICS[run.metric]
    lines = {
        "this head alone": (run.heads, replace(style, colour=GREY, dashed=True)),
        "mean of the heads up to this one": (run.prefixes, style),
    }
    shown = {label: line for label, line in lines.items() if len(line[0]) > 1}

    def draw(axes: Axes) -> None:
        for scores, line_style in shown.values():
            charts.line(axes, range(1, len(scores) + 1), metric.factor * np.array(scores, float), line_style)
        charts.count_axis(axes, "Head (shallowest first)")
        charts.value_axis(axes, metric.label("val"))

    return Figure(
        name="heads",
        title="Score by head",
        caption="Under deep supervision each layer has its own head, and the model predicts with their mean. "
        "Where the solid line levels off, deeper layers add nothing.",
        panels=[panel(draw, size=(300, 150))] if shown else [],
        legend={label: line_style for label, (_, line_style) in shown.items()},
    )


def confusion_matrix(details: Mapping[str, Any]) -> Figure:
    confusion = details.get("confusion") or {"part": "test", "classes": [], "counts": []}
    names = [str(name) for name in confusion["classes"]]
    panels = []
    if names:
        side = float(np.clip(24 * len(names), 110, max(260, min(9.5 * len(names), 420))))
        margin = charts.name_margin(names)
        rotated = margin - 8 > side / len(names)
        draw = partial(_draw_confusion, np.array(confusion["counts"]), names, rotated)
        panels = [panel(draw, size=(side, side), left=margin + 22, bottom=margin + 22 if rotated else 36)]
    return Figure(
        name="confusion",
        title=f"Confusion matrix of the {PARTS.get(confusion['part'], confusion['part'])} labels",
        caption="Each row is a true class, and shows what its members were taken for. The darker a cell, the larger "
        "its share of the row. Right answers lie on the diagonal.",
        panels=panels,
    )


def _draw_confusion(counts: np.ndarray, names: Sequence[str], rotated: bool, axes: Axes) -> None:
    shares = counts / np.maximum(counts.sum(1, keepdims=True), 1)
    edges = np.arange(len(names) + 1) - 0.5
    few = len(names) <= _MAX_CLASSES_WITH_COUNTS
    axes.pcolormesh(edges, edges, shares, cmap="Blues", vmin=0, vmax=1, rasterized=not few)
    if few:
        size = 8 if counts.max() < 1000 else 6
        for row, column in np.argwhere(counts):
            colour = "white" if shares[row, column] > 0.55 else INK
            axes.text(column, row, str(counts[row, column]), ha="center", va="center_baseline", color=colour, size=size)
    named = range(0, len(names), math.ceil(len(names) / _MAX_CLASSES_NAMED))
    labels = [charts.tick_name(names[i]) for i in named]
    rotation: dict[str, Any] = {"rotation": 90, "rotation_mode": "anchor", "ha": "right", "va": "center"}
    axes.set_xticks(named, labels, **(rotation if rotated else {}))
    axes.set_yticks(named, labels)
    axes.set(xlabel="Predicted class", ylabel="True class", ylim=(edges[-1], edges[0]))
    axes.tick_params(length=0)
    axes.spines[:].set(visible=True, color="#cccccc")


def predicted_against_measured(details: Mapping[str, Any], style: Style) -> Figure:
    scatter = details.get("scatter") or {"part": "test", "targets": {}}
    side = 200 if len(scatter["targets"]) < 3 else 122

    def draw(points: Mapping[str, Sequence[float]], axes: Axes) -> None:
        measured, predicted = np.array(points["measured"], float), np.array(points["predicted"], float)
        size = np.clip(2500 / len(measured), 3, 14)
        axes.scatter(measured, predicted, size, style.colour, alpha=0.55, linewidths=0, rasterized=len(measured) > 300)
        limits = min(axes.get_xlim()[0], axes.get_ylim()[0]), max(axes.get_xlim()[1], axes.get_ylim()[1])
        axes.plot(limits, limits, color=GREY, linewidth=0.8, linestyle="--")
        axes.set(xlim=limits, ylim=limits, xlabel="Measured", ylabel="Predicted")
        charts.linear_ticks(axes.xaxis)
        charts.linear_ticks(axes.yaxis)

    targets = {name: points for name, points in scatter["targets"].items() if points["measured"]}
    return Figure(
        name="predicted",
        title=f"Predicted against measured, for the {PARTS.get(scatter['part'], scatter['part'])} labels",
        caption="A perfect model would put every point on the dashed line. A cloud that is flatter than the line "
        "means that predictions are pulled towards the average.",
        panels=[panel(partial(draw, points), name, size=(side, side)) for name, points in targets.items()],
        columns=2 if len(scatter["targets"]) < 3 else 3,
    )
