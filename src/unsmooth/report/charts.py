"""The marks and axes that several figures share. A value of None leaves a gap."""

import math
import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis, YAxis
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from unsmooth.report.figure import FONT_SIZE, shortened, text_width
from unsmooth.report.palette import Style
from unsmooth.report.wording import number

Values = Sequence[float | None] | np.ndarray

_MAX_MARKERS = 16
_MAX_NAME_WIDTH = 100


def line(axes: Axes, x: Values, y: Values, style: Style, spread: Values | None = None) -> None:
    xs, ys = np.array(x, float), np.array(y, float)
    if spread is not None:
        half = np.nan_to_num(np.array(spread, float))
        axes.fill_between(xs, ys - half, ys + half, color=style.colour, alpha=0.12, linewidth=0)
        axes.vlines(xs, ys - half, ys + half, color=style.colour, linewidth=0.8)
    axes.plot(xs, ys, markevery=math.ceil(len(xs) / _MAX_MARKERS) or 1, **plot_options(style))


def plot_options(style: Style) -> dict[str, Any]:
    dashes = "--" if style.dashed else "-"
    return {"color": style.colour, "marker": style.marker, "linestyle": dashes if style.line else "none"}


def value_axis(axes: Axes, label: str, values: Iterable[float | None] = (), log_from: float = 100) -> None:
    """The vertical axis, logarithmic if the values are positive and span more than a factor of `log_from`."""
    known = [value for value in values if value is not None and math.isfinite(value)]
    positive = [value for value in known if value > 0]
    if positive and min(known) >= 0 and max(positive) > log_from * min(positive):
        axes.set_yscale("log", nonpositive="clip")
        axes.yaxis.set_major_locator(LogLocator(numticks=6))
        axes.yaxis.set_minor_locator(NullLocator())
        axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: number(value)))
    else:
        linear_ticks(axes.yaxis)
    axes.set_ylabel(label)
    axes.grid(axis="y")


def linear_ticks(axis: Axis, integer: bool = False) -> None:
    bins: Any = "auto" if isinstance(axis, YAxis) else 5  # Side by side, long numbers need more room.
    axis.set_major_locator(MaxNLocator(bins, steps=[1, 2, 5, 10], integer=integer, min_n_ticks=1 if integer else 3))
    axis.set_major_formatter(FuncFormatter(lambda value, _: re.sub("^-", "−", number(value, 5))))


def count_axis(axes: Axes, label: str) -> None:
    """A horizontal axis of whole numbers, such as layers or epochs."""
    linear_ticks(axes.xaxis, integer=True)
    axes.set_xlabel(label)


def depth_axis(axes: Axes, label: str, depths: Iterable[int]) -> None:
    """A horizontal axis with ticks at the depths. It is logarithmic if that spaces them more evenly."""
    ticks = np.array(sorted(set(depths)))
    places = ticks.astype(float)
    if len(ticks) > 2 and _unevenness(logs := _log(places)) < _unevenness(places):
        axes.set_xscale("function", functions=(_log, lambda y: np.where(y > 0, 2.0**y, y + 1)))
        places = logs
    shown = [0]
    for i in range(1, len(ticks)):
        if places[i] - places[shown[-1]] >= np.ptp(places) * (len(str(ticks[i])) + 1) / 48:
            shown.append(i)
    axes.set_xticks(ticks[shown], [str(tick) for tick in ticks[shown]])
    axes.set_xlabel(label)


def dot_plot_axes(axes: Axes, names: Sequence[str], label: str) -> None:
    """One name to a row, from the top at 0, 1, 2, ..., over a horizontal axis of values."""
    axes.set_yticks(range(len(names)), [tick_name(name) for name in names])
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)
    linear_ticks(axes.xaxis)
    axes.set_xlabel(label)
    axes.grid(axis="x")


def tick_name(name: str) -> str:
    return shortened(name, _MAX_NAME_WIDTH, FONT_SIZE - 1)


def name_margin(names: Iterable[str]) -> float:
    """The margin that these names need as tick labels."""
    return 10 + max(text_width(tick_name(name), FONT_SIZE - 1) for name in names)


def _log(x: np.ndarray) -> np.ndarray:
    """Base 2, continued as a straight line below 1 so that zero hops have a place."""
    return np.where(x > 1, np.log2(np.maximum(x, 1)), x - 1)


def _unevenness(places: np.ndarray) -> float:
    gaps = np.diff(places)
    return float(gaps.max() / gaps.min())
