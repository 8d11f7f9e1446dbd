"""Figures made of separately drawn panels, so that the page can rearrange them for a phone and keep the text legible.

Lengths are in points. Text stays text in the SVG: the viewer's fonts then cover every script.
"""

import io
import re
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any

import matplotlib.style
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure as Page
from matplotlib.lines import Line2D
from matplotlib.patheffects import Normal
from matplotlib.transforms import Affine2D
from rich.cells import cell_len

from unsmooth.report.palette import INK, Style
from unsmooth.report.templating import render
from unsmooth.report.wording import printable

FONT_SIZE = 9
_LINE_HEIGHT = 14
_DPI = 220  # For the parts that are pixels, such as large point clouds.
_STYLE: dict[str, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "unsmooth",
    "text.parse_math": False,
    "font.family": "DejaVu Sans",  # Matplotlib ships it, so every machine lays a figure out alike.
    "font.size": FONT_SIZE,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.7,
    "axes.axisbelow": True,
    "grid.color": "#e6e6e6",
    "grid.linewidth": 0.6,
    "lines.linewidth": 1.4,
    "lines.markersize": 4.5,
    "lines.markeredgewidth": 0,
    **dict.fromkeys(["xtick.labelsize", "ytick.labelsize"], FONT_SIZE - 1),
    **dict.fromkeys(["xtick.major.size", "ytick.major.size"], 3),
    **dict.fromkeys(["text.color", "axes.edgecolor", "axes.labelcolor", "xtick.color", "ytick.color"], INK),
}
_PDF_STYLE: dict[Any, Any] = {
    "path.effects": [Normal()],
    **dict.fromkeys(["xtick.labelsize", "ytick.labelsize"], FONT_SIZE - 1.5),  # The margins suit a narrower font.
}


@dataclass(frozen=True)
class Panel:
    """One set of axes with its title.

    Attributes:
        drawing: The inside of an SVG element of this width and height.
        draw_at: Draws it again on a page, with its bottom left corner at these coordinates.
    """

    title: str
    drawing: str
    width: float
    height: float
    draw_at: Callable[[Page, float, float], None]


@dataclass(frozen=True, kw_only=True)
class Figure:
    """Panels in reading order, under one legend.

    Attributes:
        name: The stem of its file.
        columns: How many panels stand side by side where there is room.
    """

    name: str
    title: str
    caption: str
    panels: Sequence[Panel]
    legend: Mapping[str, Style] = field(default_factory=dict)
    columns: int = 2

    def html(self) -> str:
        width, columns = max(panel.width for panel in self.panels), min(self.columns, len(self.panels))
        on_phone = min(columns, 2) if width < 200 else 1
        if width < 140 and columns % 3 == 0:
            on_phone = 3
        layout = {"width": width, "columns": columns, "on_phone": on_phone}
        return render("figure.html", figure=self, drawings=self._drawings(), **layout)

    def svg(self) -> str:
        """The legend and all panels as one file."""
        width, height, keys, corners = self._layout()
        panels = [(*corner, drawing) for corner, drawing in zip(corners, self._drawings(), strict=True)]
        return render("figure.svg", title=self.title, width=width, height=height, keys=keys, panels=panels)

    def pdf(self) -> bytes:
        """The same as one page. Its text is outlines, since publishers refuse Type 3 fonts and others embed slowly."""
        width, height, keys, corners = self._layout()
        stream = io.BytesIO()
        with _page(width, height) as page, matplotlib.rc_context(_PDF_STYLE):
            for x, y, text, style in keys:
                _draw_key(page, x + 6, height - y - 11, text, style)
            for (x, y), panel in zip(corners, self.panels, strict=True):
                panel.draw_at(page, x, height - y - panel.height)
            page.savefig(stream, format="pdf", dpi=_DPI, metadata={"Title": self.title, "CreationDate": None})
        return stream.getvalue()

    def _layout(self) -> tuple[float, float, list[tuple[float, float, str, Style]], list[tuple[float, float]]]:
        """The file's width and height, the legend's keys, and each panel's corner, measured from the top left."""
        step = max(panel.width for panel in self.panels)
        width = step * min(self.columns, len(self.panels))
        keys, x, y = [], 0.0, 0.0
        for label, style in self.legend.items():
            text = shortened(label, width - 50)
            if x and x + 34 + text_width(text) > width:
                x, y = 0, y + _LINE_HEIGHT
            keys.append((x, y, text, style))
            x += 34 + text_width(text)
        rows = [self.panels[i : i + self.columns] for i in range(0, len(self.panels), self.columns)]
        heights = (max(panel.height for panel in row) for row in rows)
        tops = list(accumulate(heights, initial=y + _LINE_HEIGHT + 6 if keys else 0))
        corners = [(i % self.columns * step, tops[i // self.columns]) for i in range(len(self.panels))]
        return width, tops[-1], keys, corners

    def _drawings(self) -> list[Markup]:
        """The panels' SVG, with ids made unique across the page."""
        ids = re.compile(r'(<[^<>]*?(?: id="|href="#|url\(#))')
        return [Markup(ids.sub(rf"\1{self.name}-{i}-", panel.drawing)) for i, panel in enumerate(self.panels)]


def panel(
    draw: Callable[[Axes], object],
    title: str = "",
    *,
    size: tuple[float, float] = (216, 140),
    left: float = 48,
    bottom: float = 36,
    right: float = 12,
) -> Panel:
    """Call `draw` on axes of this size. Fixed margins are faster than a layout engine, and line panels up."""
    top = 22 if title else 8
    width, height = left + size[0] + right, bottom + size[1] + top

    def draw_at(page: Page, x: float, y: float) -> None:
        page_width, page_height = 72 * page.get_size_inches()
        draw(axes_at(page, x + left, y + bottom, *size))
        indent = left if text_width(title) * 1.1 < width - left else 4
        heading = shortened(title, (width - indent) / 1.1)
        page.text((x + indent) / page_width, (y + height - 14) / page_height, heading, weight="bold")

    stream = io.StringIO()
    with _page(width, height) as page:
        draw_at(page, 0, 0)
        page.savefig(stream, format="svg", dpi=_DPI)
    svg = stream.getvalue()
    body = svg[svg.index('<g id="figure_1"') : svg.rindex("</svg>")]
    body = re.sub('<g id="[^"]*"', "<g", body)
    body = re.sub(r"(<text [^<>]*?) font-family: 'DejaVu Sans';?", r"\1", body)
    return Panel(printable(title), re.sub(r">\n\s*<", ">\n<", body), width, height, draw_at)


def axes_at(page: Page, x: float, y: float, width: float, height: float) -> Axes:
    """New axes, whose bottom left corner is at these coordinates."""
    page_width, page_height = 72 * page.get_size_inches()
    return page.add_axes((x / page_width, y / page_height, width / page_width, height / page_height))


@contextmanager
def _page(width: float, height: float) -> Iterator[Page]:
    """An empty page, and our style in place of the user's for as long as it is drawn on."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        page = Page((width / 72, height / 72), frameon=False)
        FigureCanvasSVG(page)
        yield page


def _draw_key(page: Page, x: float, y: float, text: str, style: Style) -> None:
    """One key of a legend, which starts at `x` and is centred on `y`."""
    points = Affine2D().scale(1 / 72) + page.dpi_scale_trans
    if style.line:
        page.add_artist(Line2D([x, x + 20], [y, y], c=style.colour, ls="--" if style.dashed else "-", transform=points))
    centre = x + (10 if style.line else 16)
    page.add_artist(Line2D([centre], [y], c=style.colour, marker=style.marker, ms=5.5, transform=points))
    page.text(x + 24, y - 3, text, transform=points, size=FONT_SIZE - 0.5)


def text_width(text: str, size: float = FONT_SIZE) -> float:
    """A generous estimate, since the font is the viewer's."""
    return size * (sum(map(_width_in_ems, text)) + 0.16 * sum(character.isupper() for character in text))


def _width_in_ems(character: str) -> float:
    if cell_len(character) > 1 or character in "MWmw@%":
        return 1.0
    if character in " .,:;'ijlft()/":
        return 0.33
    return 0.56 if character.isascii() else 0.7


def shortened(text: str, max_width: float, size: float = FONT_SIZE) -> str:
    """Shorten the text in its middle, since long names tend to differ at their ends."""
    text = short = printable(text)
    keep = min(len(text) // 2, int(max_width))
    while keep and text_width(short, size) > max_width:
        short, keep = f"{text[:keep]}…{text[-keep:]}", keep - 1
    return short
