"""The figures of a sweep. A figure has no panels if the runs do not vary along its axis."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from statistics import median

import numpy as np
from matplotlib.axes import Axes

from unsmooth.records import Run
from unsmooth.report import charts
from unsmooth.report.figure import Figure, Panel, panel
from unsmooth.report.mean_scores import (
    Condition,
    MeanScore,
    best_on_validation,
    best_per_method,
    by_depth,
    grouped,
    ranking,
)
from unsmooth.report.palette import Style
from unsmooth.report.wording import counted

Gathered = Mapping[Condition, Sequence[MeanScore]]
Styles = Mapping[str, Style]
Lines = Mapping[str, Sequence[MeanScore]]

_SINGLE_PANEL_SIZE = (300, 180)
_PANEL_SIZE = (216, 140)


def score_by_depth(gathered: Gathered, styles: Styles) -> Figure:
    shown = [(c.name(gathered), scores) for c, scores in gathered.items() if _depths_scored(scores) > 1]

    def draw(scores: Sequence[MeanScore], axes: Axes) -> None:
        _score_lines(axes, by_depth(scores), styles, lambda score: score.depth)
        charts.depth_axis(axes, "Depth (message-passing steps)", (score.depth for score in scores))

    caption = "Each line is a method. One that stays level, or improves, to the right can be made deep."
    return _comparison("score-by-depth", "Score against depth", caption, shown, draw, styles)


def score_by_method(gathered: Gathered, styles: Styles) -> Figure:
    """This replaces score against depth for a condition with only one depth."""
    flat = [scores for scores in gathered.values() if _depths_scored(scores) == 1]
    shown = [ranked for scores in flat if len(ranked := ranking(scores)) > 1]

    def draw(ranked: Sequence[MeanScore], axes: Axes) -> None:
        for row, score in enumerate(ranked):
            (mean,), (spread,) = _means_and_spreads([score])
            axes.errorbar(
                mean, row, xerr=spread, elinewidth=1, markersize=6, **charts.plot_options(styles[score.method])
            )
        charts.dot_plot_axes(axes, [score.method for score in ranked], ranked[0].metric.label(ranked[0].part))

    def ranking_panel(ranked: Sequence[MeanScore]) -> Panel:
        left = max(48, charts.name_margin(score.method for score in ranked))
        title = f"{ranked[0].condition.name(gathered)}, depth {ranked[0].depth}"
        return panel(partial(draw, ranked), title, size=(264 - left, 12 + 15 * len(ranked)), left=left)

    return Figure(
        name="score-by-method",
        title="Score by method",
        caption="The best method is at the top. " + _how_to_read([score for ranked in shown for score in ranked]),
        panels=[ranking_panel(ranked) for ranked in shown],
    )


def score_by_backbone(gathered: Gathered, styles: Styles) -> Figure:
    families = grouped(_best_scores(gathered), lambda score: score.condition._replace(backbone=""))
    shown = [scores for scores in families.values() if len({score.condition for score in scores}) > 1]

    def draw(scores: Sequence[MeanScore], axes: Axes) -> None:
        backbones = list(dict.fromkeys(score.condition.backbone for score in scores))
        methods = list(dict.fromkeys(score.method for score in scores))
        for score in scores:
            shift = (methods.index(score.method) - (len(methods) - 1) / 2) * min(0.15, 0.75 / len(methods))
            (mean,), (spread,) = _means_and_spreads([score])
            place = backbones.index(score.condition.backbone) + shift
            axes.errorbar(
                place, mean, spread, elinewidth=1, markersize=5.5, **charts.plot_options(styles[score.method])
            )
        axes.set_xticks(range(len(backbones)), [backbone.upper() for backbone in backbones])
        axes.set(xlim=(-0.5, len(backbones) - 0.5), xlabel="Backbone")

    caption = (
        "The backbone is the kind of layer that is stacked. "
        "Each method is at the depth chosen on validation for that backbone."
    )
    titled = [(scores[0].condition.name(gathered, without="backbone"), scores) for scores in shown]
    return _comparison("score-by-backbone", "Score by backbone", caption, titled, draw, styles)


def score_by_missing(gathered: Gathered, styles: Styles) -> Figure:
    shown = []
    for family in grouped(_best_scores(gathered), lambda score: score.condition._replace(missing=None)).values():
        for mode in dict.fromkeys(_missing_mode(score) for score in family if _missing_mode(score)):
            scores = sorted((score for score in family if _missing_mode(score) in (mode, "")), key=_percent_missing)
            if _percent_missing(scores[0]) < _percent_missing(scores[-1]):
                shown.append((scores[0].condition.name(gathered, without="missing"), scores))

    def draw(scores: Sequence[MeanScore], axes: Axes) -> None:
        _score_lines(axes, grouped(scores, lambda score: score.method), styles, _percent_missing)
        mode = _missing_mode(scores[-1])
        axes.set_xlabel(f"Missing {mode if mode in ('rows', 'cells') else f'{mode} rows'} (%)")
        charts.linear_ticks(axes.xaxis)

    caption = (
        "The flatter a line, the better that method makes up for missing features from a node's neighbours. "
        "Depth is chosen on validation at each share."
    )
    return _comparison("score-by-missing", "Score against the share of missing features", caption, shown, draw, styles)


def time_by_depth(gathered: Gathered, styles: Styles) -> Figure:
    choices = (score for scores in gathered.values() for line in by_depth(scores).values() for score in line)
    timed = [run for score in choices for run in score.runs if run.seconds_per_epoch and run.status == "done"]
    families = grouped(timed, lambda run: (Condition.of(run), run.kernels))
    shown = {key: runs for key, runs in families.items() if len({run.depth for run in runs}) > 1}
    mixed = len({kernels for _, kernels in shown}) > 1
    titles = [f"{c.name(gathered)}, {kernels} kernels" if mixed else c.name(gathered) for c, kernels in shown]

    def draw(family: Sequence[Run], axes: Axes) -> None:
        for method, runs in grouped(family, lambda run: run.method).items():
            at = grouped(runs, lambda run: run.depth)
            times = [1000 * median(run.seconds_per_epoch or 0 for run in repeats) for repeats in at.values()]
            charts.line(axes, list(at), times, styles[method])
        charts.count_axis(axes, "Depth (message-passing steps)")
        charts.value_axis(axes, "Time per epoch (ms)")
        axes.set(xlim=(0, None), ylim=(0, None))

    return Figure(
        name="time-by-depth",
        title="Time against depth",
        caption="One epoch is a training pass and an evaluation; points are medians over the seeds. Both axes are "
        "linear, so a straight line means that every further layer costs the same.",
        panels=_panels([(title, partial(draw, runs)) for title, runs in zip(titles, shown.values(), strict=True)]),
        legend={run.method: styles[run.method] for runs in shown.values() for run in runs},
    )


def _comparison(
    name: str,
    title: str,
    caption: str,
    shown: Sequence[tuple[str, Sequence[MeanScore]]],
    draw: Callable[[Sequence[MeanScore], Axes], None],
    styles: Styles,
) -> Figure:
    """A panel for each titled group of scores. `draw` makes the marks and the horizontal axis."""

    def draw_panel(scores: Sequence[MeanScore], axes: Axes) -> None:
        draw(scores, axes)
        _score_axis(axes, _on_same_data(scores[0], (group for _, group in shown)))

    everything = [score for _, scores in shown for score in scores]
    methods = {score.method for score in everything if score.values()}
    return Figure(
        name=name,
        title=title,
        caption=f"{caption} {_how_to_read(everything)}",
        panels=_panels([(heading, partial(draw_panel, scores)) for heading, scores in shown]),
        legend={method: style for method, style in styles.items() if method in methods},
    )


def _panels(drawings: Sequence[tuple[str, Callable[[Axes], None]]]) -> list[Panel]:
    return [
        panel(draw, title, size=_SINGLE_PANEL_SIZE if len(drawings) == 1 else _PANEL_SIZE) for title, draw in drawings
    ]


def _best_scores(gathered: Gathered) -> list[MeanScore]:
    """Each method's best score on validation under each condition, where it has one."""
    return [score for scores in gathered.values() for score in best_per_method(scores) if score.values()]


def _depths_scored(scores: Sequence[MeanScore]) -> int:
    return len({score.depth for score in scores if score.values()})


def _missing_mode(score: MeanScore) -> str:
    return (score.condition.missing or "").partition(":")[0]


def _percent_missing(score: MeanScore) -> float:
    return 100 * float((score.condition.missing or ":0").partition(":")[2])


def _means_and_spreads(scores: Sequence[MeanScore]) -> np.ndarray:
    """[2, scores] in the units that are shown. A score without values has a mean of NaN."""
    pairs = [(score.mean() if score.values() else np.nan, score.spread() or 0) for score in scores]
    return scores[0].metric.factor * np.array(pairs).T


def _score_lines(axes: Axes, lines: Lines, styles: Styles, place: Callable[[MeanScore], float]) -> None:
    for method, scores in lines.items():
        means, spreads = _means_and_spreads(scores)
        charts.line(axes, [place(score) for score in scores], means, styles[method], spreads)
    axes.dataLim.update_from_data_x([place(score) for scores in lines.values() for score in scores], ignore=False)


def _on_same_data(score: MeanScore, panels: Iterable[Sequence[MeanScore]]) -> list[MeanScore]:
    """The scores of every panel that should share a vertical range with this one's."""
    same = (scores for scores in panels if len({(s.condition.data, s.metric, s.part) for s in (score, scores[0])}) == 1)
    at = grouped((s for scores in same for s in scores if s.values()), lambda s: (s.condition, s.method, s.depth))
    return [best_on_validation(variants) for variants in at.values()]


def _score_axis(axes: Axes, scores: Sequence[MeanScore]) -> None:
    means, spreads = _means_and_spreads(scores)
    metric = scores[0].metric
    charts.value_axis(axes, metric.label(scores[0].part), means if metric.sign < 0 else (), log_from=30)
    axes.dataLim.update_from_data_y(np.r_[means - spreads, means + spreads], ignore=False)
    axes.autoscale_view()


def _how_to_read(scores: Sequence[MeanScore]) -> str:
    lost = sum(run.status in ("diverged", "failed") for score in scores for run in score.runs)
    text = "Each point is from one seed."
    if any(len(score.values()) > 1 for score in scores):
        text = "Points are means over the seeds, and bars reach one standard deviation to each side."
    if any(score.variant for score in scores):
        text += " Where settings were varied, each point has the best on validation."
    if lost:
        text += f" Left out: {counted(lost, 'run')} that diverged or failed."
    return text
