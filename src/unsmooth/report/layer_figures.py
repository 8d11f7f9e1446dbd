"""Figures of what happens inside a model, layer by layer."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from unsmooth.records import Run
from unsmooth.report import charts
from unsmooth.report.figure import Figure, panel, shortened
from unsmooth.report.mean_scores import Condition, best_on_validation, grouped, scores_by_condition
from unsmooth.report.palette import GREY, Style, class_style
from unsmooth.report.report_table import Entry, ReportTable
from unsmooth.report.wording import listed, number

Rows = Sequence[Mapping[str, Any]]

MEASURES = {
    "row_diff": ("Row-diff", "is the mean distance between nodes: near zero, they have become alike"),
    "col_diff": ("Col-diff", "is the mean distance between features: near zero, they all say the same"),
    "mad": ("MAD", "is the mean cosine distance between nodes, which ignores their size"),
    "mad_gap": ("MADGap", "is how much more distant nodes differ than close ones"),
    "dirichlet_energy": ("Dirichlet energy", "is how much neighbours differ, for the size of the state"),
    "effective_rank": ("Effective rank", "counts the directions in use"),
    "group_distance_ratio": ("Group distance ratio", "is 1 when classes are no further apart than their members"),
    "signal": ("Signal", "is the size of the state: a steady fall or rise means that it vanishes or explodes"),
    "dead_units": ("Dead units", "is the share of features that are zero for every node"),
    "gradient_norm": ("Gradient norm", "is how strongly training moves the layer"),
    "linear_probe": ("Linear probe", "is the validation score of a linear model on the layer's state"),
}
_MAX_LAYERS_SHOWN = 6
_MAX_CLASSES_NAMED = 45


def side_by_side(runs: Sequence[Run], detail: str) -> dict[Condition, list[Run]]:
    """One run per method that has this detail, at or nearest to the greatest depth where most methods have it."""
    picked: dict[Condition, list[Run]] = {}
    for condition, scores in scores_by_condition([run for run in runs if run.details.get(detail)]).items():
        at_depth = grouped(scores, lambda score: score.depth).values()
        most_methods = max(at_depth, key=lambda alike: (len({score.method for score in alike}), alike[0].depth))
        picked[condition] = []
        for own in grouped(scores, lambda score: score.method).values():
            _, depth = min((abs(score.depth - most_methods[0].depth), score.depth) for score in own)
            variants = [score for score in own if score.depth == depth]
            picked[condition].append(min(best_on_validation(variants).runs, key=lambda run: run.seed))
    return picked


def diffs_by_layer(runs: Sequence[Run], styles: Mapping[str, Style]) -> Figure:
    picked = side_by_side(runs, "layers")
    panels = []
    for condition, models in picked.items():
        lines = [(run.details["layers"], styles[run.method]) for run in models]
        title = f"{condition.name(picked)}, depth {listed(sorted({run.depth for run in models}))}"
        measures = [m for m in ("row_diff", "col_diff") if any(m in _measured(rows) for rows, _ in lines)]
        panels += [panel(partial(_draw_measure, lines, m, MEASURES[m][0]), title) for m in measures]
    return Figure(
        name="diffs-by-layer",
        title="Row-diff and col-diff by layer",
        caption=f"{_explained(['row_diff', 'col_diff'])} Each line is one trained model.",
        panels=panels,
        legend={run.method: styles[run.method] for models in picked.values() for run in models},
    )


def measures_by_layer(rows: Rows, style: Style) -> Figure:
    measures = _measured(rows)
    return Figure(
        name="measures-by-layer",
        title="Inside the model, layer by layer",
        caption=_explained(measures),
        panels=[
            panel(partial(_draw_measure, [(rows, style)], m, ""), MEASURES[m][0], size=(128, 84), left=42, right=10)
            for m in measures
        ],
        columns=3,
    )


def influence_by_hop(shares: Sequence[float], mean_hops: float | None, style: Style) -> Figure:
    def draw(axes: Axes) -> None:
        axes.bar(range(len(shares)), 100 * np.array(shares), color=style.colour, alpha=0.35)
        axes.axvline(mean_hops or 0, color="black", linestyle=":", linewidth=1)
        charts.count_axis(axes, "Hops from the node")
        charts.value_axis(axes, "Share of the influence (%)")

    return Figure(
        name="range",
        title="How far the model looks",
        caption="A node's influence on another is how strongly its features move the other's outputs. The bars give "
        "the share that comes from each distance, averaged over sampled nodes. The dotted line is their mean, the "
        f"model's range: {mean_hops or 0:.1f} hops. A range far below the depth means that distant nodes hardly count.",
        panels=[panel(draw, size=(300, 150))] if shares else [],
    )


def layer_table(rows: Rows) -> ReportTable:
    measures = _measured(rows)
    return ReportTable(
        name="layers",
        title="Measures of each layer",
        caption="A dash marks a measure that was not taken, or is undefined at that layer.",
        header=["Layer", *(MEASURES[m][0] for m in measures)],
        align="l" + "r" * len(measures),
        groups=[("", [[Entry(str(row["layer"])), *(Entry(number(row.get(m))) for m in measures)] for row in rows])],
        records=[{name: row.get(name) for name in ["layer", *measures]} for row in rows],
        long=True,
    )


def tsne_maps(runs: Sequence[Run]) -> Figure:
    """A row of maps for each run, if they have the same number of layers, and a column for each layer."""
    runs = [run for run in runs if (run.details.get("tsne") or {}).get("layers")]
    conditions = scores_by_condition(runs)
    variants = {id(run): score.variant for scores in conditions.values() for score in scores for run in score.runs}
    classes = list(dict.fromkeys(str(name) for run in runs for name in run.details["tsne"].get("classes") or []))
    styles = {name: class_style(index) for index, name in enumerate(classes)}
    shown = [_evenly_spaced(sorted(run.details["tsne"]["layers"], key=int)) for run in runs]
    widest = max(map(len, shown), default=1)
    columns = widest if widest > 1 else min(len(runs), 4)
    side = min(126, 540 // max(columns, 1) - 8)
    panels = []
    for run, layers in zip(runs, shown, strict=True):
        where = Condition.of(run).name(conditions) if len(conditions) > 1 else ""
        for layer in layers:
            below = list(filter(None, [f"layer {layer} of {run.depth}", variants[id(run)], where]))
            draw = partial(_draw_map, run.details["tsne"], layer, styles, below, side)
            panels.append(panel(draw, run.method, size=(side, side), left=4, right=4, bottom=8 + 11 * len(below)))
    return Figure(
        name="tsne",
        title="The layers' states as maps (t-SNE)",
        caption="Each point is a node, or a graph in a graph task, and points that the layer represents alike lie "
        "close. Patches of one colour mean that the layer keeps the labels apart; mixed colours mean that it has lost "
        "them. Distances between patches mean nothing. Colours are "
        + ("classes" if classes else "values, from dark (low) to light (high)")
        + ", and grey is an unknown label.",
        panels=panels,
        legend=styles if len(styles) <= _MAX_CLASSES_NAMED else {},
        columns=columns,
    )


def _measured(rows: Rows) -> list[str]:
    return [measure for measure in MEASURES if any(row.get(measure) is not None for row in rows)]


def _explained(measures: Sequence[str]) -> str:
    return " ".join(f"{' '.join(MEASURES[measure])}." for measure in measures)


def _evenly_spaced(layers: list[str]) -> list[str]:
    places = np.linspace(0, len(layers) - 1, min(len(layers), _MAX_LAYERS_SHOWN))
    return [layers[round(place)] for place in places]


def _draw_measure(lines: Sequence[tuple[Rows, Style]], measure: str, label: str, axes: Axes) -> None:
    for rows, style in lines:
        charts.line(axes, [row["layer"] for row in rows], [row.get(measure) for row in rows], style)
    charts.count_axis(axes, "Layer")
    values = (row.get(measure) for rows, _ in lines for row in rows)
    charts.value_axis(axes, label, () if measure == "dead_units" else values)


def _draw_map(
    tsne: Mapping[str, Any], layer: str, styles: Mapping[str, Style], below: Sequence[str], side: float, axes: Axes
) -> None:
    x, y = np.array(tsne["layers"][layer], float).reshape(-1, 2).T
    labels = np.array(tsne.get("labels") or [None] * len(x), float)
    known = ~np.isnan(labels)
    marks: dict[str, Any] = {"s": np.clip(3500 / max(len(x), 1), 1.5, 12), "linewidths": 0, "rasterized": True}
    axes.scatter(x[~known], y[~known], color=GREY, alpha=0.4, **marks)
    if names := tsne.get("classes"):
        points = [(i, styles[str(names[int(labels[i])])]) for i in np.flatnonzero(known)]
        for marker, alike in grouped(points, lambda point: point[1].marker).items():
            index = [i for i, _ in alike]
            axes.scatter(x[index], y[index], c=[style.colour for _, style in alike], marker=marker, **marks)
    else:
        axes.scatter(x[known], y[known], c=labels[known], cmap="viridis", **marks)
    axes.set(xticks=[], yticks=[])
    axes.spines[:].set(visible=True, color="#cccccc")
    for i, text in enumerate(below):
        axes.text(0, -11 * (i + 1) / side, shortened(text, side, 8), size=8, transform=axes.transAxes)
