"""The figures of what a model relies on, and of the molecules that it gets most wrong."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

from markupsafe import escape
from matplotlib.axes import Axes
from matplotlib.image import imread

from unsmooth.findings import decode
from unsmooth.report import charts
from unsmooth.report.figure import FONT_SIZE, Figure, Page, Panel, axes_at, panel, shortened
from unsmooth.report.palette import GREY, INK, class_style
from unsmooth.report.wording import number, printable
from unsmooth.tasks.insights import Insights, Mistake, Reliance
from unsmooth.tasks.metrics import PARTS, Metric

_MOST_BARS = 14
_WIDTH, _DRAWING_HEIGHT, _LINE_HEIGHT = 190, 130, 12


def insight_figures(details: Mapping[str, Any], metric: Metric, part: str) -> list[Figure]:
    """`details` are those of a record, and `part` says which labels they were scored on."""
    found = decode(details.get("insights", {}), Insights)
    several_targets = len(details.get("targets", ())) > 1
    return [_reliance(found.reliance, metric, PARTS[part]), _mistakes(found.mistakes, PARTS[part], several_targets)]


def _reliance(reliance: Sequence[Reliance], metric: Metric, part: str) -> Figure:
    shown = reliance[:_MOST_BARS]
    names = [each.name for each in shown]

    def draw(axes: Axes) -> None:
        colours = [class_style(0).colour if each.kind == "column" else GREY for each in shown]
        axes.barh(range(len(shown)), [metric.factor * each.loss for each in shown], 0.7, color=colours)
        axes.axvline(0, color=INK, linewidth=0.7)
        change = "Fall" if metric.higher_is_better else "Rise"
        unit = " (points)" if metric.factor == 100 else ""
        charts.dot_plot_axes(axes, names, f"{change} in {part} {metric.title} without it{unit}")

    return Figure(
        name="reliance",
        title="What the model relies on",
        caption="Each bar is how much worse the trained model scores when that input is hidden from it. Columns that "
        "repeat each other's information may each look unimportant, and a model trained without one would lose less.",
        panels=[panel(draw, size=(280, 16 * len(shown) + 8), left=charts.name_margin(names))] if shown else [],
    )


def _mistakes(mistakes: Sequence[Mistake], part: str, several_targets: bool) -> Figure:
    return Figure(
        name="mistakes",
        title=f"The {part} molecules that the model gets most wrong",
        caption="The worst comes first. Check their measurements and their structures, and look for a kind of "
        "molecule that the training data lacks.",
        panels=[_drawing(mistake, several_targets) for mistake in mistakes],
        columns=3,
    )


def _drawing(mistake: Mistake, several_targets: bool) -> Panel:
    from rdkit.Chem.Draw import rdMolDraw2D

    from unsmooth.features.molecules import parse

    def drawn(kind: Any, scale: int) -> Any:
        canvas = kind(scale * _WIDTH, scale * _DRAWING_HEIGHT)
        options = canvas.drawOptions()
        options.clearBackground, options.padding, options.maxFontSize = False, 0.06, scale * options.maxFontSize
        options.bondLineWidth, options.fixedBondLength = scale, scale * 18
        rdMolDraw2D.PrepareAndDrawMolecule(canvas, parse(mistake.smiles))
        canvas.FinishDrawing()
        return canvas.GetDrawingText()

    structure = drawn(rdMolDraw2D.MolDraw2DSVG, 1).partition("<!-- END OF HEADER -->")[2].rpartition("</svg>")[0]

    measured, predicted = (v if isinstance(v, str) else number(v) for v in (mistake.measured, mistake.predicted))
    if mistake.probability is not None:
        predicted += f" ({100 * mistake.probability:.0f} %)"
    name = mistake.id or mistake.smiles
    lines = [name, *([mistake.target] if several_targets else []), f"measured {measured}, predicted {predicted}"]
    texts = [
        f'<text x="{_WIDTH / 2}" y="{_DRAWING_HEIGHT + _LINE_HEIGHT * position}" text-anchor="middle" fill="{INK}" '
        f'font-size="{FONT_SIZE - 1}">{escape(shortened(line, _WIDTH - 10, FONT_SIZE - 1))}</text>'
        for position, line in enumerate(lines, start=1)
    ]
    height = _DRAWING_HEIGHT + _LINE_HEIGHT * (len(lines) + 1)

    def draw(axes: Axes) -> None:
        """For the PDF. RDKit writes none, so the structure is in pixels there."""
        axes.imshow(imread(io.BytesIO(drawn(rdMolDraw2D.MolDraw2DCairo, 4))), interpolation="none")
        axes.set_axis_off()
        for position, line in enumerate(lines, start=1):
            text, below = shortened(line, _WIDTH - 10, FONT_SIZE - 1), -_LINE_HEIGHT * position / _DRAWING_HEIGHT
            axes.text(0.5, below, text, transform=axes.transAxes, ha="center", size=FONT_SIZE - 1.5)

    def draw_at(page: Page, x: float, y: float) -> None:
        draw(axes_at(page, x, y + height - _DRAWING_HEIGHT, _WIDTH, _DRAWING_HEIGHT))

    return Panel(printable(name), "\n".join([structure.strip(), *texts]), _WIDTH, height, draw_at)
