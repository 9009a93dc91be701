"""Per-state numbers and policies, as maps or as curves, whichever suits the states."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dpsolve.model.arrays import Bools, Floats
from dpsolve.model.problem import Problem
from dpsolve.model.solution import Decisions
from dpsolve.report.parts.tables import Scale
from dpsolve.report.plots import maps
from dpsolve.report.plots.canvas import PANEL, panels
from dpsolve.report.plots.curves import action_curves, choices, curves


class Layer(NamedTuple):
    """What one map or one curve shows."""

    title: str
    problem: Problem
    values: Floats | None
    decisions: Decisions | None = None
    marked: Bools | None = None


def draw(
    title: str,
    layers: Sequence[Layer],
    name: str = "value",
    spare: int = 0,
    marks: str = "",
    scale: Scale | None = None,
) -> tuple[Figure, list[Axes]]:
    """A figure of the layers, and `spare` empty panels after them.

    `name` is what their numbers are called, and `marks` what a marked state means.
    """
    acting = [layer for layer in layers if layer.decisions]
    policies = [(layer.problem, layer.decisions.t, layer.decisions.action) for layer in layers if layer.decisions]
    actions = choices(policies) if policies and layers[0].problem.kind != "grid" else []
    if len(layers[0].problem.states.axes) == 1:
        lines = [(layer.title, layer.problem, layer.values) for layer in layers if layer.values is not None]
        figure, axes = panels(bool(lines) + len(actions) + spare or 1, title, size=PANEL)
        if lines:
            first = axes.pop(0)
            curves(first, lines, name.capitalize(), name)
            if scale and scale.low < scale.high:
                first.set_ylim(np.array(scale) + np.array([-0.05, 0.05]) * (scale.high - scale.low))
        for choice in actions:
            action_curves(axes.pop(0), choice, [layer[:2] for layer in acting])
        return figure, axes

    planes = [maps.Plane.of(layer.problem) for layer in layers]
    painted = [layer.values is not None or not actions for layer in layers]
    count = sum(painted) + len(actions) * len(acting) + spare
    width, height = planes[0].size
    across = 3 if width < 5 else 2
    if actions and 1 < len(layers) <= 4:  # each layer's maps then stand in one column
        across = len(layers)
    if layers[0].values is None and not actions:  # no room is needed for a colour bar
        width -= 0.7
    figure, axes = panels(count, title, across, (width, height))
    for layer, plane, paint in zip(layers, planes, painted, strict=True):
        if paint:
            panel = axes.pop(0)
            image = maps.heat_map(panel, plane, layer.values, layer.title, layer.decisions, scale)
            if layer.values is not None:
                maps.colour_bar(panel, image, name)
            if layer.marked is not None and not actions:
                maps.mark(panel, plane, layer.marked, marks)
    for choice in actions:
        for row, layer in enumerate(acting):
            plane, panel = maps.Plane.of(layer.problem), axes.pop(0)
            paint_on = partial(plane.paint, panel, title=layer.title if len(layers) > 1 else "Policy")
            maps.action_colours(panel, choice, paint_on, row)
            if layer.marked is not None:
                maps.mark(panel, plane, layer.marked, marks)
    return figure, axes
