"""Heat maps over two state variables, with arrows."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Colormap, ListedColormap, Normalize
from matplotlib.image import AxesImage
from matplotlib.patheffects import withStroke

from dpsolve.analysis.moves import LONGEST_STEP
from dpsolve.model.arrays import Bools, Floats, Ints
from dpsolve.model.mdp import NO_ACTION
from dpsolve.model.problem import ENDED, Problem
from dpsolve.model.solution import Decisions
from dpsolve.model.spaces import MOVES, Axis
from dpsolve.report.names import WALL, names
from dpsolve.report.parts.layout import Layout
from dpsolve.report.parts.tables import Scale, key, policy_cells
from dpsolve.report.plots.canvas import COLOURS, footnote, label, named_ticks, short
from dpsolve.report.plots.curves import Choice, mark_levels, positions
from dpsolve.report.style import Style

WRITTEN_SIDE = 12  # up to here every cell has its number and all its arrows
ARROWS_ACROSS = 24
KEYED_ACTIONS = 14
PIXELS = 1200
HOLE, PATH_COLOUR = "0.85", "#ff3b30"


class Plane(NamedTuple):
    """Two state variables. On a map y points down; elsewhere the first is x."""

    layout: Layout
    x: Axis
    y: Axis
    state: Ints  # by y and x; -1 where there is none

    @classmethod
    def of(cls, problem: Problem, style: Style | None = None) -> Plane:
        layout = Layout.of(problem, style, most_axes=2)
        first, second = layout.axes
        return cls(layout, second, first, layout.box) if layout.is_map else cls(layout, first, second, layout.box.T)

    @property
    def problem(self) -> Problem:
        return self.layout.problem

    @property
    def is_map(self) -> bool:
        return self.layout.is_map

    @property
    def cell(self) -> tuple[float, float]:
        """The width and height of a cell, in the units of the axes."""
        width, height = (float(np.ptp(edges(positions(axis)))) / len(axis.levels) for axis in (self.x, self.y))
        return width, height

    @property
    def is_written(self) -> bool:
        return max(self.state.shape) <= WRITTEN_SIDE

    @property
    def size(self) -> tuple[float, float]:
        """The width and height of a panel, in inches."""
        rows, columns = self.state.shape
        width = min(max(4.0, 0.55 * columns), 7.0) if self.is_map and self.is_written else 4.4
        return width, float(np.clip((width - 1.1) * rows / columns + 0.7, 1.8, 6)) if self.is_map else 3.5

    def paint(self, axes: Axes, numbers: Floats, title: str, **colours: Any) -> AxesImage:
        """Colour each cell by its state's number."""
        x, y = positions(self.x), positions(self.y)
        shown = self.state[:: 1 + len(y) // PIXELS, :: 1 + len(x) // PIXELS]
        (left, right), (bottom, top) = edges(x), edges(y)
        image = axes.imshow(
            np.where(shown < 0, np.nan, numbers[shown]), extent=(left, right, bottom, top), origin="lower",
            aspect=np.divide(*self.cell) if self.is_map and 1 / 20 < len(x) / len(y) < 20 else "auto",
            interpolation="nearest", **colours,
        )  # fmt: skip
        axes.set(facecolor=HOLE, xlim=(left, right), ylim=(top, bottom) if self.is_map else (bottom, top))
        label(axes, ", ".join(filter(None, [title, self.layout.where])), self.x.name, self.y.name)
        for ticks, axis in ((axes.xaxis, self.x), (axes.yaxis, self.y)):
            if len(axis.levels) <= WRITTEN_SIDE and np.array_equal(positions(axis), np.arange(len(axis.levels))):
                named_ticks(ticks, axis.levels)
            else:
                mark_levels(ticks, axis)
        return image

    def where(self, states: Ints) -> tuple[Floats, Floats]:
        """The x and y of these states."""
        first, second = self.layout.positions(states)
        x, y = (second, first) if self.is_map else (first, second)
        return positions(self.x)[x], positions(self.y)[y]

    def write(
        self, axes: Axes, states: Ints, texts: Sequence[str], inks: Sequence[str], rise: float, scale: float
    ) -> None:
        """Write a text in each state's cell, at most `scale` of its height, and raised by `rise` of it."""
        cell = 72 * min((self.size[0] - 1.3) / len(self.x.levels), (self.size[1] - 0.7) / len(self.y.levels))
        for x, y, text, ink in zip(*self.where(states), texts, inks, strict=True):
            size = min(scale * cell, 50 * scale, 1.35 * cell / max(len(text) * (1.3 if scale > 0.3 else 1), 1))
            axes.text(x, y - rise, short(text, 10), color=ink, fontsize=size, ha="center", va="center")


def heat_map(
    axes: Axes,
    plane: Plane,
    values: Floats | None,
    title: str,
    decisions: Decisions | None = None,
    scale: Scale | None = None,
) -> AxesImage:
    """Values as colours, with the policy if it is given. Infinite values are white or black."""
    if values is None:
        image = plane.paint(axes, np.zeros(len(plane.problem.states)), title, cmap=ListedColormap(["white"]))
        axes.spines[:].set_visible(True)
    else:
        values = np.asarray(values, float)
        colours, norm, beyond = colour_scale(values, scale or Scale.of(values[plane.layout.states]))
        image = plane.paint(axes, beyond, title, cmap=colours, norm=norm)
    if plane.is_written and (plane.is_map or decisions is None):
        _write_cells(axes, plane, image, values, decisions)
    elif decisions:
        _arrows(axes, plane, decisions)
    return image


def colour_scale(values: Floats, scale: Scale) -> tuple[Colormap, Normalize, Floats]:
    """The colours, their range, and the values with each infinity put beyond that range."""
    low, high = scale
    pad = (abs(high) or 1) / 2 if high - low <= 1e-9 * abs(high) else 0.0  # rounding error gets no colour
    beyond = np.nan_to_num(values, nan=np.nan, posinf=2 * high - low + 4 * pad, neginf=2 * low - high - 4 * pad)
    return colormaps["viridis"].with_extremes(over="white", under="black"), Normalize(low - pad, high + pad), beyond


def rule_cells(axes: Axes, plane: Plane) -> None:
    for lines, axis in ((axes.axvline, plane.x), (axes.axhline, plane.y)):
        for place in np.linspace(*edges(positions(axis)), len(axis.levels) + 1):
            lines(place, color="0.2", linewidth=0.9, linestyle="-")


def draw_path(axes: Axes, plane: Plane, states: Ints) -> None:
    """A band from the start through these states, under the cells' text. A jump across the map is left out."""
    if len(states) < 2 or plane.layout.held:
        return
    if states[-1] == ENDED:  # a table of Gymnasium does not say where a run ends, but a goal next door is the place
        goals = np.asarray(plane.problem.marks.get("goal", ()), int)
        away = np.abs(np.array(plane.layout.positions(goals)) - plane.layout.positions(states[-2:-1])).sum(axis=0)
        states = np.append(states[:-1], goals[away == 1][:1])
    x, y = np.array(plane.where(states), float)
    jumps = np.flatnonzero(np.abs(np.diff(plane.layout.positions(states))).max(axis=0) > LONGEST_STEP) + 1
    width = 5.0 if plane.is_written else 2.5
    look: dict[str, Any] = {"color": PATH_COLOUR, "alpha": 0.55 if plane.is_written else 0.9, "zorder": 1.5}
    axes.plot(
        np.insert(x, jumps, np.nan), np.insert(y, jumps, np.nan), "-", linewidth=width, solid_capstyle="round", **look
    )
    axes.plot(x[:1], y[:1], "o", markersize=2.6 * width, markeredgewidth=0, **look)
    footnote(axes.figure, "red: the likeliest path from the start")


def _write_cells(
    axes: Axes, plane: Plane, image: AxesImage, values: Floats | None, decisions: Decisions | None
) -> None:
    states, both = plane.state[plane.state >= 0], values is not None and decisions is not None
    inks = ["black"] * len(states)
    if values is not None:
        shown = values[states]
        light: Any = image.norm(np.nan_to_num(shown).clip(-1e300, 1e300))
        inks = ["black" if shade > 0.55 else "white" for shade in light]
        texts = list(map(Style().numbers(shown, 3, 1e-6, narrow=True), shown.tolist()))
        plane.write(axes, states, texts, inks, -0.27 if both else 0, 0.22 if both else 0.26)
    if decisions:
        signs = policy_cells(plane.layout, decisions, states)
        plane.write(axes, states, [sign.text for sign in signs], inks, 0.12 if both else 0, 0.42)
        for note in key(plane.layout, signs):
            for part in note.text.replace(WALL, "grey:").split(", "):
                footnote(axes.figure, "" if "arrows" in part else part)


def colour_bar(axes: Axes | list[Axes], image: ScalarMappable, name: str) -> None:
    numbers = np.asarray(image.get_array())
    under, over = bool((numbers < image.get_clim()[0]).any()), bool((numbers > image.get_clim()[1]).any())
    extend = "neither"
    if over:
        extend, name = "max", f"{name} (white: inf)"
    if under:
        extend, name = "both" if over else "min", f"{name} (black: -inf)"
    (axes[0] if isinstance(axes, list) else axes).figure.colorbar(
        image, ax=axes, label=short(name, 48), extend=extend, shrink=0.85
    )


def action_colours(axes: Axes, choice: Choice, paint: Any, row: int | slice = slice(None)) -> None:
    """Calls `paint(numbers[row], **colours)`, and adds a key that serves every row."""
    name, numbers, names = choice
    used = np.unique(numbers[~np.isnan(numbers)])
    if names is None and len(used) > KEYED_ACTIONS:
        colour_bar(axes, paint(numbers[row], cmap="cividis", vmin=used[0], vmax=used[-1]), name)
        return
    count = len(names or used) or 1
    colours = (
        ListedColormap(COLOURS[:count]) if names and count <= len(COLOURS) else colormaps["cividis"].resampled(count)
    )
    if names is None:
        names, numbers = used.tolist(), np.where(np.isnan(numbers), np.nan, used.searchsorted(numbers))
    bar = axes.figure.colorbar(paint(numbers[row], cmap=colours, vmin=-0.5, vmax=count - 0.5), ax=axes, shrink=0.85)
    bar.set_label(short(name))
    named_ticks(bar.ax.yaxis, names)


def mark(axes: Axes, plane: Plane, marked: Bools, meaning: str) -> None:
    """A box round each marked cell, if the cells are large enough."""
    states = plane.state[(plane.state >= 0) & marked[plane.state]]
    if not len(states) or not plane.is_written:
        return
    half_x, half_y = 0.45 * np.array(plane.cell)
    x, y = plane.where(states)
    box_x, box_y = np.array([-1, 1, 1, -1, -1, np.nan]), np.array([-1, -1, 1, 1, -1, np.nan])
    axes.plot(
        (x[:, None] + half_x * box_x).ravel(), (y[:, None] + half_y * box_y).ravel(), "-", color=COLOURS[1],
        linewidth=1.5, path_effects=[withStroke(linewidth=2.8, foreground="white")],
    )  # fmt: skip
    footnote(axes.figure, f"boxed: {meaning}")


def edges(centres: Floats) -> tuple[float, float]:
    half = (centres[1] - centres[0]) / 2 if len(centres) > 1 else 0.5
    return float(centres[0] - half), float(centres[-1] + half)


def _arrows(axes: Axes, plane: Plane, decisions: Decisions) -> None:
    """On a grid, the move; in a system, the direction in which the state goes on average."""
    down, across = (-(-length // ARROWS_ACROSS) for length in plane.state.shape)
    if plane.is_map:
        down = across = max(down, across)
    rows, columns = plane.state.shape
    states = plane.state[min(down, rows) // 2 :: down, min(across, columns) // 2 :: across].ravel()
    states = np.sort(states[(states >= 0) & (decisions.action[states] != NO_ACTION)])
    if not len(states):
        return
    if plane.is_map:
        moves = {name: MOVES[move] for name, move in (plane.layout.moves or {}).items()}
        named = names(plane.problem.actions(decisions.t, states, decisions.action[states]), brief=True)
        v, u = np.array([moves.get(name, (0, 0)) for name in named], float).T
    else:
        u, v = _drift(plane, decisions, states)
    width, height = (np.ptp(edges(positions(axis))) for axis in (plane.x, plane.y))
    stride = 0.75 * min(across / columns, down / rows)
    length = np.hypot(u, v) / (0.75 * across) if plane.is_map else np.hypot(u / width, v / height) / stride
    length[length < 1e-9] = np.inf
    axes.quiver(
        *plane.where(states), u / length, v / length, angles="xy", scale_units="xy", scale=1, pivot="middle",
        color="white", edgecolor="black", linewidth=0.3, width=0.007, headwidth=3.5, headlength=4, headaxislength=3.6,
    )  # fmt: skip


def _drift(plane: Plane, decisions: Decisions, states: Ints) -> list[Floats]:
    """The expected change of x and of y in one step from these states."""
    listed = plane.problem.outcomes(decisions.t, states, decisions.action[states])
    origin = listed.origin
    target = np.where(listed.next_state == ENDED, states[origin], listed.next_state)  # a run that ends goes nowhere
    drift = []
    for axis, here, there in zip((plane.x, plane.y), plane.where(states[origin]), plane.where(target), strict=True):
        step, span = there - here, np.ptp(edges(positions(axis)))
        if axis.continuous:  # so long a step is one across the seam of a periodic variable
            step = np.where(np.abs(step) > 0.75 * span, step - np.sign(step) * span, step)
        drift.append(np.bincount(origin, listed.probability.astype(float) * step, len(states)).astype(float))
    return drift
