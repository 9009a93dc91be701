"""One run step by step, or the totals of many beside the exact value."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke

from dpsolve.analysis.simulation.off_grid import OffGridSimulation
from dpsolve.analysis.simulation.result import Simulation, Trajectory
from dpsolve.model.arrays import Ints
from dpsolve.model.problem import Problem
from dpsolve.report.names import EXIT, TERMINAL
from dpsolve.report.parts.layout import Layout
from dpsolve.report.parts.tables import ROLE_SIGNS
from dpsolve.report.plots import maps
from dpsolve.report.plots.canvas import (
    COLOURS,
    PANEL,
    footnote,
    heading,
    label,
    legend,
    named_ticks,
    panels,
    whole_ticks,
)
from dpsolve.report.style import counted, significant

DRAWN_STEPS = 5000
DRAWN_VARIABLES = 3


def figure(result: Simulation) -> Figure:
    if result.trajectory is None:
        return histogram(result)
    run = first_steps(result.trajectory)
    drawn, last = _visits(title(result), result.problem, run.states[run.states >= 0])
    draw_running_total(last, run, result.problem.objective)
    return drawn


def off_grid_figure(result: OffGridSimulation) -> Figure:
    if result.trajectory is None:
        return histogram(result)
    columns = [*result.variables[:DRAWN_VARIABLES], *result.choices[:1]]
    drawn, (*parts, last) = panels(len(columns) + 1, f"{title(result)}, off the grid")
    for index, (axes, column) in enumerate(zip(parts, columns, strict=True)):
        is_state, values = index < len(columns) - len(result.choices[:1]), column.values[: DRAWN_STEPS + 1]
        axes.plot(
            values if values.dtype.kind in "if" else values.astype(str),
            drawstyle="default" if is_state else "steps-post",
        )
        label(axes, "State" if is_state else "Action", "time t", column.name)
        whole_ticks(axes.xaxis)
    draw_running_total(last, first_steps(result.trajectory), result.problem.objective)
    return drawn


def title(result: Simulation) -> str:
    policy = "the optimal policy" if result.policy_name is None else "the given policy"
    text = f"{counted(result.runs, 'run')} of {policy}, seed {result.seed}"
    if result.trajectory is not None and len(result.trajectory.amounts) > DRAWN_STEPS:
        text += f", the first {DRAWN_STEPS:,} steps"
    return heading(result.problem, text)


def first_steps(run: Trajectory) -> Trajectory:
    return Trajectory(run.states[: DRAWN_STEPS + 1], run.actions[:DRAWN_STEPS], run.amounts[:DRAWN_STEPS])


def draw_running_total(axes: Axes, run: Trajectory, objective: str) -> None:
    axes.plot(np.append(0, np.cumsum(run.amounts)))
    label(axes, f"{objective.capitalize()} so far, not discounted", "time t", objective)
    whole_ticks(axes.xaxis)


def _visits(title: str, problem: Problem, states: Ints) -> tuple[Figure, Axes]:
    """The path on a grid, or else each variable against time; and a spare panel."""
    if Layout.of(problem).is_map:
        plane = maps.Plane.of(problem)
        drawn, (axes, last) = panels(2, title, size=(plane.size[0], max(plane.size[1], PANEL[1] - 0.7)))
        plane.paint(axes, np.zeros(len(problem.states)), "Path", cmap="Greys", vmin=0, vmax=1)
        for role, sign in ({"terminal": TERMINAL, "exit": EXIT} | ROLE_SIGNS).items():
            if plane.is_written and len(cells := np.asarray(problem.marks.get(role, ()), int)):
                plane.write(axes, cells, [sign] * len(cells), ["0.5"] * len(cells), 0.28, 0.28)
                footnote(drawn, f"{sign} {role}")
        x, y = plane.where(states)
        axes.plot(x, y, ".-", path_effects=[withStroke(linewidth=3, foreground="white")])
        axes.plot(x[0], y[0], "o", color=COLOURS[2], markersize=9, label="start")
        axes.plot(x[-1], y[-1], "s", color=COLOURS[1], markersize=9, fillstyle="none", markeredgewidth=2, label="end")
        axes.spines[:].set_visible(True)
        legend(axes)
        return drawn, last
    columns = problem.states.columns(states)[:DRAWN_VARIABLES]
    drawn, (*parts, last) = panels(len(columns) + 1, title)
    for axes, column in zip(parts, columns, strict=True):
        numeric = column.levels.dtype.kind in "if"
        axes.plot(column.values if numeric else column.codes, drawstyle="steps-post")
        label(axes, "State", "time t", column.name)
        whole_ticks(axes.xaxis)
        if not numeric:
            named_ticks(axes.yaxis, column.levels)
    return drawn, last


def histogram(result: Simulation) -> Figure:
    """The totals of many runs, with their mean and the exact value."""
    drawn, (axes,) = panels(1, title(result), size=(5.5, 3.4))
    totals = result.totals[np.isfinite(result.totals)]
    middle = totals.mean() if len(totals) else 0.0
    if len(totals) and np.ptp(totals) > 1e-9 * abs(middle):
        span = float(totals.min()), float(totals.max())
    else:  # all are equal, up to rounding
        span = middle - (abs(middle) or 1) / 2, middle + (abs(middle) or 1) / 2
    axes.hist(totals, 41, range=span, color=COLOURS[5])
    for name, value, dashes, colour in (("mean", result.mean, "-", "black"), ("exact", result.exact, "--", COLOURS[1])):
        if np.isfinite(value):
            axes.axvline(value, linestyle=dashes, color=colour, label=f"{name} {significant(value, 5)}")
    what = f"mean {result.problem.objective} per step" if result.per_step else f"total {result.problem.objective}"
    label(axes, f"{result.cut_short:,} cut short" if result.cut_short else "", what, "runs")
    legend(axes)
    return drawn
