"""The look that all figures share."""

import re
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from cycler import cycler
from matplotlib import get_backend
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullFormatter
from PIL import Image

from dpsolve.report.document import visible
from dpsolve.report.names import goal_words, level
from dpsolve.report.parts import steps
from dpsolve.report.style import significant

# Okabe and Ito's colours, which colour-blind readers can tell apart. The dashes tell them apart in grey print.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999")
DASHES = ("-", "--", "-.", ":") * 2
STYLE: Any = {
    "text.parse_math": False,  # a $ in a user's name is a dollar
    "text.usetex": False,
    "axes.formatter.use_mathtext": False,
    "axes.formatter.useoffset": False,
    "axes.prop_cycle": cycler(color=COLOURS, linestyle=DASHES),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "figure.constrained_layout.w_pad": 0.1,
    "font.size": 9,
    "legend.fontsize": 8,
    "legend.framealpha": 0.85,
    "image.cmap": "viridis",
    "savefig.dpi": 150,
    "pdf.fonttype": 42,
}
PANEL = (4.0, 3.3)  # inches
WIDEST_ROW = 14.0
LEGEND_ENTRIES = 8
FRAME_DPI, MOST_FRAMES = 150, 40


class _Figure(Figure):
    def _repr_mimebundle_(self, include: object = None, exclude: object = None) -> None:
        """IPython calls this when it shows the figure as the value of a cell.

        The inline backend shows every open figure when the cell ends. Closing this one keeps it from appearing twice.
        """
        if self.canvas.manager and "inline" in get_backend():
            from matplotlib import pyplot

            pyplot.close(self)


def panels(
    count: int, title: str, across: int = 3, size: tuple[float, float] = PANEL, stretch: bool = True
) -> tuple[Figure, list[Axes]]:
    """A titled figure with so many panels, each of this size in inches. If `stretch`, a short last row is filled."""
    rows = 2 if count == 4 and across < 4 else -(-count // across)
    columns = -(-count // rows)
    figure = _titled(title, size[0] * columns, size[1] * rows)
    if not stretch or count == rows * columns:
        return figure, [figure.add_subplot(rows, columns, place + 1) for place in range(count)]
    last = count - columns * (rows - 1)
    cells = figure.add_gridspec(rows, 1)
    by_row = [cells[row].subgridspec(1, columns if row < rows - 1 else last) for row in range(rows)]
    return figure, [figure.add_subplot(by_row[place // columns][place % columns]) for place in range(count)]


def row_of_panels(title: str, sizes: Sequence[tuple[float, float]]) -> tuple[Figure, list[Axes]]:
    """Panels of different widths side by side, or one above the other if that would be too wide to read."""
    widths, heights = zip(*sizes, strict=True)
    if sum(widths) <= WIDEST_ROW:
        figure = _titled(title, sum(widths), max(heights))
        return figure, list(figure.subplots(1, len(sizes), squeeze=False, width_ratios=widths).flat)
    figure = _titled(title, max(widths), sum(heights))
    return figure, list(figure.subplots(len(sizes), squeeze=False, height_ratios=heights).flat)


def _titled(title: str, width: float, height: float) -> Figure:
    figure = _Figure(figsize=(width, height + 0.4), layout="constrained")
    lines = [textwrap.fill(visible(line), int(11 * width), max_lines=2) for line in title.split("\n")]
    figure.suptitle("\n".join(lines), fontsize=11)
    return figure


def ink_on(colour: Sequence[float]) -> str:
    """Black or white, whichever reads better on this RGB colour."""
    return "black" if np.dot(colour[:3], (0.299, 0.587, 0.114)) > 0.48 else "white"


def footnote(figure: Any, text: str) -> None:
    """Add the text to the key under the whole figure, unless it is there already."""
    parts = [*re.split(";  |\n", figure.get_supxlabel()), *re.split(";  |\n", text)]
    room, lines = int(14 * figure.get_figwidth()), [""]
    for part in dict.fromkeys(short(part, room) for part in parts if part):
        if lines[-1] and len(lines[-1]) + len(part) + 3 > room:
            lines.append("")
        lines[-1] += f";  {part}" if lines[-1] else part
    figure.supxlabel("\n".join(lines), fontsize=9)


def heading(problem: Any, what: str = "") -> str:
    """The problem's name, over what the figure shows: by default, its criterion."""
    what = what or goal_words(problem)
    return "\n".join(filter(None, [" ".join(problem.name.split()), what]))


def short(text: str, most: int = 24) -> str:
    return visible(text if len(text) <= most else text[: most - 1] + "…")


def label(axes: Axes, title: str, x: str, y: str) -> None:
    axes.set(title=short(title, 52), xlabel=short(x, 48), ylabel=short(y, 40))


def legend(axes: Axes) -> None:
    """A legend, if the labelled lines are few. They are passed by hand, or a name that starts with _ would be lost."""
    lines = [line for line in axes.lines if not str(line.get_label()).startswith("_child")]
    if 1 <= len(lines) <= LEGEND_ENTRIES:
        axes.legend(lines, [short(str(line.get_label()), 36) for line in lines])


def whole_ticks(axis: Any) -> None:
    axis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))


def named_ticks(axis: Any, names: Sequence[str] | Any, most: int = 14) -> None:
    """Names at 0, 1, 2, ..., thinned to what fits."""
    places = range(0, len(names), -(-len(names) // most) or 1)
    shown = [short(level(names[place]), 18) for place in places]
    crowded = axis.axis_name == "x" and len(shown) * max(map(len, shown), default=0) > 40
    axis.set_ticks(places, shown, **({"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if crowded else {}))


def logarithmic(axes: Axes) -> None:
    """Make the y axis logarithmic, unless nothing on it is positive. Its default labels would need mathtext."""
    heights = [np.asarray(line.get_ydata(), float) for line in axes.lines]
    if any((np.isfinite(y) & (y > 0)).any() for y in heights):
        axes.set_yscale("log", nonpositive="mask")
        axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: significant(value, 2)))
        low, high = axes.get_ylim()
        axes.yaxis.set_minor_formatter(axes.yaxis.get_major_formatter() if high < 10 * low else NullFormatter())


def spread(items: Sequence[Any], most: int) -> list[Any]:
    """At most so many of the items, evenly spaced, with the first and the last."""
    return [items[place] for place in np.linspace(0, len(items) - 1, min(most, len(items))).round().astype(int)]


def early(items: Sequence[Any], most: int = MOST_FRAMES) -> list[Any]:
    return steps.early(items, most)


def picture(figure: Figure) -> Image.Image:
    figure.set_dpi(FRAME_DPI)
    canvas: Any = FigureCanvasAgg(figure)
    canvas.draw()
    return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
