"""A solution: its values and policy, and the convergence of its iterations."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dpsolve.model.arrays import Floats
from dpsolve.model.solution import Solution
from dpsolve.report.parts.tables import Scale
from dpsolve.report.plots import maps
from dpsolve.report.plots.canvas import early, heading, label, legend, logarithmic, spread, whole_ticks
from dpsolve.report.plots.curves import choices, mark_levels, positions
from dpsolve.report.plots.layers import Layer, draw
from dpsolve.report.style import Style

DRAWN_STAGES = 5


def figure(solution: Solution, style: Style) -> Figure:
    problem, name = solution.problem, value_name(solution)
    title = heading(problem) if solution.converged else f"{heading(problem)}, not converged"
    if len(problem.states.axes) == 1 and len(solution.stages) > 1:
        return _stages(solution, title)
    has_iterations = len(solution.trace) > 2 and not solution.stages
    what = ""
    if len(problem.states.axes) > 1:
        arrows = "policy" if problem.kind == "grid" else "mean motion"
        what = f"{name.capitalize()} and {arrows}{' at t = 0' if solution.stages else ''}"
    drawn, spare = draw(title, [Layer(what, problem, solution.values, solution.decisions)], name, int(has_iterations))
    if has_iterations:
        _convergence(spare[0], solution)
    return drawn


def frames(solution: Solution, style: Style, with_policy: bool = True) -> Iterator[Figure]:
    problem = solution.problem
    if solution.stages:
        steps = [(f"{s.to_go} steps to go, t = {s.t}", s.values) for s in early(solution.stages[::-1])]
    else:
        steps = [(f"iteration k = {step.k}", step.values) for step in early(solution.trace)]
    scale = Scale.of([Scale.of(values) for _, values in steps])
    for place, (text, values) in enumerate(steps, 1):
        decisions = solution.decisions if with_policy and place == len(steps) and problem.kind == "grid" else None
        layer = Layer("", problem, values, decisions)
        yield draw(heading(problem, text), [layer], value_name(solution), scale=scale)[0]


def value_name(solution: Solution) -> str:
    return "bias" if solution.problem.criterion.average else "value"


def errors(solution: Solution) -> Floats:
    """Each iterate's distance from the answer if that is certified, or else its error bound."""
    if not solution.converged or solution.gain is not None:
        return np.array([step.bound for step in solution.trace])
    finite = np.isfinite(solution.values)
    distances = np.array(
        [np.abs(step.values[finite] - solution.values[finite]).max(initial=0) for step in solution.trace]
    )
    return np.maximum(distances, solution.error_bound)


def _convergence(axes: Axes, solution: Solution) -> None:
    k, gamma = np.array([step.k for step in solution.trace]), solution.problem.criterion.gamma
    error, bounds = errors(solution), np.array([step.bound for step in solution.trace])
    # The last step of `auto` is exact, and would flatten the rest.
    shown = np.array([step.method == solution.trace[0].method for step in solution.trace])
    k, error, bounds = k[shown], error[shown], bounds[shown]
    if not np.array_equal(error, bounds):
        axes.plot(k, error, marker="o" if len(k) <= 40 else "", markersize=3, label="error")
    axes.plot(k, bounds, label="certified bound")
    axes.plot(k, [step.change or np.nan for step in solution.trace[: len(k)]], label="last change")
    if 0 < gamma < 1:
        axes.plot(k, error[0] * gamma ** (k - k[0]), color="black", label="γ^k bound")
    label(axes, "Convergence", "iteration k", "largest over the states")
    whole_ticks(axes.xaxis)
    logarithmic(axes)
    legend(axes)


def _stages(solution: Solution, title: str) -> Figure:
    """The values at a few times, and the action at every time."""
    problem = solution.problem
    layers = [Layer(f"t = {stage.t}", problem, stage.values) for stage in spread(solution.stages, DRAWN_STAGES)]
    acting = spread([stage.decisions for stage in solution.stages if stage.decisions], maps.PIXELS)
    actions = choices([(problem, decisions.t, decisions.action) for decisions in acting])
    drawn, spare = draw(title, layers, spare=len(actions))
    for axes, choice in zip(spare, actions, strict=True):
        maps.action_colours(
            axes, choice, partial(bands, axes, problem, np.array([s.t for s in acting] + [acting[-1].t + 1]) - 0.5)
        )
        label(axes, "Policy", "time t", problem.states.axes[0].name)
        whole_ticks(axes.xaxis)
    return drawn


def bands(axes: Axes, problem: Any, edges: Floats, numbers: Floats, **colours: Any) -> Any:
    """Colour one vertical strip between each pair of edges, from a row of `numbers`, which has one per state."""
    (axis,) = problem.states.axes
    table = np.array([problem.states.boxed(row, np.nan) for row in numbers]).T[:: 1 + len(axis.levels) // maps.PIXELS]
    mesh = axes.pcolormesh(
        edges, np.linspace(*maps.edges(positions(axis)), len(table) + 1), table, rasterized=True, **colours
    )
    axes.set_facecolor(maps.HOLE)
    mark_levels(axes.yaxis, axis)
    return mesh
