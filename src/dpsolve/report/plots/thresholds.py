"""The policy in each range."""

from functools import partial

import numpy as np
from matplotlib.figure import Figure

from dpsolve.analysis.thresholds.result import Thresholds
from dpsolve.report.plots import maps
from dpsolve.report.plots.canvas import heading, label, panels, spread
from dpsolve.report.plots.curves import choices
from dpsolve.report.plots.layers import Layer, draw
from dpsolve.report.plots.solution import bands
from dpsolve.report.results.thresholds import boundaries, first_stage
from dpsolve.report.style import Style

MOST_MAPS = 12


def figure(result: Thresholds, style: Style) -> Figure:
    regimes, problem = result.regimes, result.regimes[0].problem
    when = "" if problem.criterion.horizon is None else " at time 0"
    caveat = "" if result.complete else " (not complete)"
    title = heading(problem, f"optimal policy{when} by {result.name}{caveat}")
    if not problem.drawing and {regime.problem.states.shape for regime in regimes} == {(len(problem.states),)}:
        actions = choices([(regime.problem, 0, regime.decisions.action) for regime in regimes])
        drawn, axes = panels(len(actions) or 1, title, size=(6.5, 3.6))
        edges = np.array([regimes[0].low, *result.at, regimes[-1].high])
        for panel, choice in zip(axes, actions, strict=False):
            maps.action_colours(panel, choice, partial(bands, panel, problem, edges))
            # A window too narrow to have a colour still has its ticks.
            panel.secondary_xaxis("top").set_ticks(result.at, [""] * len(result.at))
            label(panel, "", f"{result.name} (ticks on top: thresholds)", problem.states.axes[0].name)
        return drawn
    shown = first_stage(result, boundaries(result, Style()))
    if len(shown) > MOST_MAPS:
        title += f", {MOST_MAPS} of {len(shown)} ranges"
    layers = [
        Layer(text, regime.problem, None, regime.decisions, marks) for text, regime, marks in spread(shown, MOST_MAPS)
    ]
    return draw(title, layers, marks="changed from the range before", style=style)[0]
