"""Q-values on a map: each move colours the triangle of its cell on the side to which it goes."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import ListedColormap

from dpsolve.analysis.lookahead import restricted
from dpsolve.model.arrays import Floats
from dpsolve.model.solution import Decisions
from dpsolve.model.spaces import MOVES
from dpsolve.report.names import names
from dpsolve.report.parts.tables import Scale
from dpsolve.report.plots import maps
from dpsolve.report.plots.canvas import footnote, ink_on
from dpsolve.report.style import Style

MOST_CELLS = 10_000
CELL_INCHES = 1.0
_SQUARE = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) / 2


def panel_size(plane: maps.Plane) -> tuple[float, float]:
    rows, columns = plane.state.shape
    cell = _cell_inches(plane)
    return max(4.0, cell * columns + 1.5), max(2.4, cell * rows + 0.9)


def draw_q_values(axes: Axes, plane: maps.Plane, decisions: Decisions, name: str) -> None:
    """A diagonal move gets a corner of the cell, and staying its middle. A lone action, such as exit, gets it all."""
    problem, moves = plane.problem, plane.layout.moves or {}
    state, action, q, optimal = restricted(decisions.lookahead, plane.layout.states)
    q = q.astype(float)
    plane.paint(axes, np.zeros(len(problem.states)), "Q-values", cmap=ListedColormap(["0.95"]))
    if not len(q):
        return
    is_alone = np.bincount(state)[state] == 1
    named = names(problem.actions(decisions.t, state, action), brief=True)
    shapes = [_shape(MOVES[moves[n]] if n in moves else None, alone) for n, alone in zip(named, is_alone, strict=True)]
    shown = sorted((pair for pair, shape in enumerate(shapes) if len(shape)), key=lambda pair: len(shapes[pair]))
    centres, cell = np.array(plane.where(state)).T, np.array(plane.cell)
    corners = [centres[pair] + cell * shapes[pair] for pair in shown]
    colours, norm, beyond = maps.colour_scale(q, Scale.of(q))
    patches = PolyCollection(corners, cmap=colours, norm=norm, edgecolors="white", linewidths=0.6 * plane.is_written)
    patches.set_array(beyond[shown])
    axes.add_collection(patches, autolim=False)
    maps.colour_bar(axes, patches, name)
    if not plane.is_written:
        return
    maps.rule_cells(axes, plane)
    number = Style().numbers(q, 3, 1e-6, narrow=True)
    size = min(9.0, 38 * _cell_inches(plane) / max(len(number(x)) for x in q.tolist()))
    is_crowded = any(len(shape) == 4 and shape is not _SQUARE for shape in shapes)
    for pair in shown:
        middle, is_triangle = shapes[pair].mean(axis=0), len(shapes[pair]) == 3
        x, y = centres[pair] + cell * middle * ((1.15 if is_crowded else 0.9) if is_triangle else 1)
        look: dict[str, Any] = {"rotation": 90} if is_crowded and is_triangle and middle[0] else {}
        ink, weight = ink_on(colours(norm(beyond[pair]))), "bold" if optimal[pair] else "normal"
        axes.text(x, y, number(q[pair]), color=ink, fontsize=size, weight=weight, ha="center", va="center", **look)
    footnote(axes.figure, "bold: the best Q-value")


def _cell_inches(plane: maps.Plane) -> float:
    return min(CELL_INCHES, 9.0 / max(plane.state.shape))


def _shape(move: tuple[int, int] | None, is_alone: bool) -> Floats:
    """The corners, as x and y from the centre of a cell of side 1, where y points down."""
    if is_alone:
        return _SQUARE
    if move is None:
        return np.empty((0, 2))
    way = np.array(move[::-1])
    if abs(way).sum() != 1:
        return 0.35 * way + _SQUARE * (0.3 if way.any() else 0.44)
    return np.array([(0, 0), (way + way[::-1]) / 2, (way - way[::-1]) / 2])
