"""Colours and markers. The colours are Okabe and Ito's and Paul Tol's, made for colour-blind readers."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import count

from matplotlib.markers import MarkerStyle
from matplotlib.path import Path
from matplotlib.transforms import Affine2D

INK = "#222222"
GREY = "#8a8a8a"
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#332288", "#882255", "#999933")
_MARKERS = "s^DvPX<>p*"  # One more than the colours, so that 90 pairs pass before one repeats.
_SAME_IN_EVERY_REPORT = ("dsgnn", "residual+tgcl", "tgcl", "residual", "jknet", "dsgnn+tgcl")


@dataclass(frozen=True)
class Style:
    colour: str
    marker: str = ""
    line: bool = True
    dashed: bool = False

    def outline(self, size: float = 5.5) -> str:
        """The marker as SVG path data around the origin, for legends."""
        marker = MarkerStyle(self.marker)
        path = marker.get_path().transformed(marker.get_transform() + Affine2D().scale(size, -size))
        letters = {Path.MOVETO: "M", Path.LINETO: "L", Path.CURVE3: "Q", Path.CURVE4: "C"}
        return "".join(
            letters[code] + " ".join(f"{value:.2f}" for value in points) if code in letters else "Z"
            for points, code in path.iter_segments(simplify=False)
        )


def method_styles(methods: Iterable[str]) -> dict[str, Style]:
    """`plain` is black, the common methods have fixed styles, and the others take the free ones in name order."""
    spelled = {method: "+".join(sorted(method.split("+"))) for method in methods}
    names = set(spelled.values()) - {"plain"}
    slots = {name: slot for slot, name in enumerate(_SAME_IN_EVERY_REPORT) if name in names}
    taken = set(slots.values())
    slots |= zip(sorted(names - set(slots)), (slot for slot in count() if slot not in taken), strict=False)
    styles = {name: Style(_COLOURS[i % len(_COLOURS)], _MARKERS[i % len(_MARKERS)]) for name, i in slots.items()}
    return {method: styles.get(name, Style(INK, "o")) for method, name in spelled.items()}


def class_style(index: int) -> Style:
    """Once the colours run out, they repeat under another marker."""
    markers = "o" + _MARKERS.replace("s^", "^s")
    return Style(_COLOURS[index % len(_COLOURS)], markers[index // len(_COLOURS) % len(markers)], line=False)
