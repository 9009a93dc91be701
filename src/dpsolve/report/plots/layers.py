"""Per-state numbers and policies, as maps or as curves, whichever suits the states."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dpsolve.model.arrays import Bools, Floats, Ints
from dpsolve.model.problem import Problem
from dpsolve.model.solution import Decisions
from dpsolve.model.spaces import States
from dpsolve.report.parts.layout import Layout
from dpsolve.report.parts.tables import Scale
from dpsolve.report.plots import maps
from dpsolve.report.plots.canvas import PANEL, panels
from dpsolve.report.plots.curves import Choice, action_curves, choices, curves
from dpsolve.report.style import Style


class Layer(NamedTuple):
    """What one map or one curve shows."""

    title: str
    problem: Problem
    values: Floats | None
    decisions: Decisions | None = None
    marked: Bools | None = None
    path: Ints | None = None  # states, to trace on a map


class Line(NamedTuple):
    """The states along one variable, where any others are held."""

    problem: Problem  # with these states alone, for drawing
    states: Ints
    where: str

    @classmethod
    def of(cls, problem: Problem, style: Style | None) -> Line | None:
        """None if two variables are drawn."""
        layout = Layout.of(problem, style, most_axes=2)
        if layout.is_grid:
            return None
        along = States(tuple(layout.axes), np.flatnonzero(layout.box >= 0))
        return cls(replace(problem, states=along), layout.states, layout.where)

    def choice(self, whole: Choice) -> Choice:
        return whole._replace(numbers=whole.numbers[:, self.states])


def draw(
    title: str,
    layers: Sequence[Layer],
    name: str = "value",
    spare: int = 0,
    marks: str = "",
    scale: Scale | None = None,
    style: Style | None = None,
) -> tuple[Figure, list[Axes]]:
    """A figure of the layers, and `spare` empty panels after them.

    `name` is what their numbers are called, and `marks` what a marked state means. `style` chooses the variables.
    """
    if Layout.of(layers[0].problem, style, most_axes=2).is_grid:
        return _maps(title, layers, name, spare, marks, scale, style)
    return _curves(title, layers, name, spare, scale, style)


def _choices(layers: Sequence[Layer]) -> list[Choice]:
    policies = [(layer.problem, layer.decisions.t, layer.decisions.action) for layer in layers if layer.decisions]
    return choices(policies) if policies else []


def _curves(
    title: str, layers: Sequence[Layer], name: str, spare: int, scale: Scale | None, style: Style | None
) -> tuple[Figure, list[Axes]]:
    placed = [(layer, line) for layer in layers if (line := Line.of(layer.problem, style))]
    values = [
        (layer.title, line.problem, layer.values[line.states]) for layer, line in placed if layer.values is not None
    ]
    acting, actions, where = (
        [(layer.title, line) for layer, line in placed if layer.decisions],
        _choices(layers),
        placed[0][1].where,
    )
    figure, axes = panels(bool(values) + len(actions) + spare or 1, title, size=PANEL)
    if values:
        first = axes.pop(0)
        curves(first, values, ", ".join(filter(None, [name.capitalize(), where])), name)
        if scale and scale.low < scale.high:
            first.set_ylim(np.array(scale) + np.array([-0.05, 0.05]) * (scale.high - scale.low))
    for choice in actions:
        rows = [
            (text, line.problem, row[line.states]) for (text, line), row in zip(acting, choice.numbers, strict=True)
        ]
        action_curves(axes.pop(0), choice, rows)
    return figure, axes


def _maps(
    title: str, layers: Sequence[Layer], name: str, spare: int, marks: str, scale: Scale | None, style: Style | None
) -> tuple[Figure, list[Axes]]:
    """A map has its actions as arrows. Any other grid gets a further panel for each action variable."""
    planes = [maps.Plane.of(layer.problem, style) for layer in layers]
    acting = [(layer, plane) for layer, plane in zip(layers, planes, strict=True) if layer.decisions]
    actions = [] if planes[0].is_map else _choices(layers)
    painted = [layer.values is not None or not actions for layer in layers]
    count = sum(painted) + len(actions) * len(acting) + spare
    width, height = planes[0].size
    across = 3 if width < 5 else 2
    if actions and 1 < len(layers) <= 4:  # each layer's maps then stand in one column
        across = len(layers)
    shares_bar = scale is not None and len(layers) > 1 and not actions and not spare
    if (layers[0].values is None or shares_bar) and not actions:  # no room is needed for a colour bar each
        width -= 0.5
    figure, every = panels(count, title, across, (width, max(height, 2.8) if spare else height), stretch=not shares_bar)
    axes = list(every)
    for layer, plane, paint in zip(layers, planes, painted, strict=True):
        if paint:
            panel = axes.pop(0)
            image = maps.heat_map(panel, plane, layer.values, layer.title, layer.decisions, scale)
            if layer.values is not None and (not shares_bar or not axes):
                maps.colour_bar(every if shares_bar else panel, image, name)
            if layer.marked is not None and not actions:
                maps.mark(panel, plane, layer.marked, marks)
            if layer.path is not None and plane.is_map:
                maps.draw_path(panel, plane, layer.path)
    for choice in actions:
        for row, (layer, plane) in enumerate(acting):
            panel = axes.pop(0)
            paint_on = partial(plane.paint, panel, title=layer.title if len(layers) > 1 else "Policy")
            maps.action_colours(panel, choice, paint_on, row)
            if layer.marked is not None:
                maps.mark(panel, plane, layer.marked, marks)
    return figure, axes
