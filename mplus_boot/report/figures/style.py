"""How every figure looks: the width of a page's text, legible in grey and without colour vision."""

import io
import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from mplus_boot.report.elements import printable
from mplus_boot.report.wording import proportion

WIDTH = 6.25  # inches: fits between the margins of A4 and of US Letter
DPI = 300
DARK, LIGHT, GREY = "#2b7bba", "#bcd7ec", "#6b6b6b"

# Okabe and Ito's colours. No series relies on its colour: each has a marker and a dash too.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#000000", "#cc79a7", "#e69f00", "#56b4e9")
_MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*")
_DASHES = ("-", "--", "-.", ":", (0, (6, 1.5, 1, 1.5, 1, 1.5)))
_LABEL_LINES = 3
_SETTINGS = {
    "font.size": 8.5,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.axisbelow": True,
    "grid.color": "#e3e3e3",
    "grid.linewidth": 0.6,
    "legend.frameon": False,
    "legend.handlelength": 3,
    "lines.linewidth": 1.3,
    "lines.markersize": 4,
    "pdf.fonttype": 42,  # TrueType: publishers refuse Type 3 fonts
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "text.parse_math": False,  # a `$` in a name is a `$`
}


@dataclass(frozen=True)
class Picture:
    """A figure at print quality, in pixels and as vector graphics."""

    png: bytes
    pdf: bytes


def render(draw: Callable[[], Figure]) -> Picture:
    """Call `draw` under our style, whatever the user's own matplotlib settings are."""
    with matplotlib.style.context(["default", _SETTINGS]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # one for each letter that the font lacks
        figure = draw()
        png, pdf = io.BytesIO(), io.BytesIO()
        figure.savefig(png, format="png", dpi=DPI)
        figure.set_layout_engine("none")  # it is laid out now
        figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return Picture(png.getvalue(), pdf.getvalue())


def new_figure(height: float) -> Figure:
    return Figure(figsize=(WIDTH, height), layout="constrained")


def series(index: int) -> dict[str, Any]:
    """The keyword arguments of `plot` for one of several lines."""
    return {
        "color": _COLOURS[index % len(_COLOURS)],
        "marker": _MARKERS[index % len(_MARKERS)],
        "linestyle": _DASHES[index % len(_DASHES)],
    }


def label(name: str, width: int = 32) -> str:
    """A name of any length, broken into lines that leave room for the plot."""
    lines = [""]
    for piece in re.findall(rf"[^ _/-]{{1,{width}}}[ _/-]?|.", " ".join(printable(name).split())):
        if lines[-1] and len(lines[-1] + piece.rstrip()) > width:
            lines.append("")
        lines[-1] += piece
    if len(lines) > _LABEL_LINES:  # names often differ only at their ends
        lines[_LABEL_LINES - 1 :] = [f"…{lines[-1]}"]
    return "\n".join(line.rstrip() for line in lines)


def rate_axis(axes: Axes, which: str) -> None:
    """Make the `x` or `y` axis one of rates, without their leading zeros."""
    axis = axes.xaxis if which == "x" else axes.yaxis
    axis.set_major_formatter(FuncFormatter(lambda value, _: proportion(value, 2)))
    axis.grid(visible=True)
