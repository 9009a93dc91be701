"""A solution: its values and policy, and the convergence of its iterations."""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dpsolve.analysis.routes import likeliest_path
from dpsolve.errors import InputError
from dpsolve.model.arrays import Floats
from dpsolve.model.options import KEEP_ALL
from dpsolve.model.solution import Solution
from dpsolve.report.parts.diagram import Diagram, diagram_of
from dpsolve.report.parts.layout import Layout
from dpsolve.report.parts.steps import decisions_of, early, method_name
from dpsolve.report.parts.tables import Scale
from dpsolve.report.plots import graph, maps, triangles
from dpsolve.report.plots.canvas import (
    LEGEND_ENTRIES,
    MOST_FRAMES,
    PANEL,
    footnote,
    heading,
    label,
    legend,
    logarithmic,
    row_of_panels,
    spread,
    whole_ticks,
)
from dpsolve.report.plots.curves import choices, mark_levels, positions
from dpsolve.report.plots.layers import Layer, Line, draw
from dpsolve.report.style import Style

DRAWN_STEPS = 12
DRAWN_STAGES = 5


def figure(solution: Solution, style: Style) -> Figure:
    problem, name = solution.problem, value_name(solution)
    title = heading(problem) if solution.converged else f"{heading(problem)}, not converged"
    line = Line.of(problem, style)
    if style.show and style.show.ranges and not (style.trace and style.show == KEEP_ALL):
        return _chosen_steps(solution, style, title, line is None)
    has_iterations = len(solution.trace) > 2 and not solution.stages
    if diagram := diagram_of(problem):
        return _with_diagram(solution, diagram, title, has_iterations)
    if line and len(solution.stages) > 1:
        return _stages(solution, line, title, style)
    layer = Layer("", problem, solution.values, solution.decisions)
    if not line:
        plane = maps.Plane.of(problem, style)
        what = f"{name.capitalize()} and {'policy' if plane.is_map else 'mean motion'}"
        path = likeliest_path(solution) if plane.is_map else None
        layer = layer._replace(title=what + (" at t = 0" if solution.stages else ""), path=path)
        if style.q and plane.is_map:
            return _with_q_values(solution, plane, layer, title)
    drawn, spare = draw(title, [layer], name, int(has_iterations), style=style)
    if has_iterations:
        _convergence(spare[0], solution)
    return drawn


def frames(solution: Solution, style: Style, with_policy: bool = True) -> Iterator[Figure]:
    """One for each step, all on one scale. On a map or a diagram each has its arrows."""
    problem, diagram = solution.problem, diagram_of(solution.problem)
    is_map = Layout.of(problem, style, most_axes=2).is_map
    layers = _steps(solution, style, MOST_FRAMES, with_policy and (is_map or diagram is not None))
    scale = _scale(layers)
    for layer in layers:
        title = heading(problem, layer.title)
        if diagram and layer.values is not None:
            drawn, (axes,) = row_of_panels(title, [graph.panel_size(diagram)])
            graph.draw_diagram(axes, diagram, problem, layer.values, layer.decisions, scale)
            yield drawn
        else:
            yield draw(title, [layer._replace(title="")], value_name(solution), scale=scale, style=style)[0]


def value_name(solution: Solution) -> str:
    return "bias" if solution.problem.criterion.average else "value"


def errors(solution: Solution) -> Floats:
    """Each iterate's distance from the answer if that is certified, or else its error bound.

    Relative values tend to the bias plus a constant, so they are measured against the nearest such sum.
    """
    if not (solution.converged and solution.bias_is_certified):
        return np.array([step.bound for step in solution.trace])
    answer = solution.values.astype(float)
    finite = np.isfinite(answer)
    gaps = np.array([step.values.astype(float)[finite] - answer[finite] for step in solution.trace])
    if solution.gain is not None and gaps.size:
        gaps -= (gaps.max(axis=1, keepdims=True) + gaps.min(axis=1, keepdims=True)) / 2
    return np.maximum(np.abs(gaps).max(axis=-1, initial=0), solution.error_bound)


def _steps(solution: Solution, style: Style, most: int, with_policy: bool) -> list[Layer]:
    """The iterations or stages that --show picks, or else all; but at most so many."""
    problem, show = solution.problem, style.show if style.show and style.show.ranges else KEEP_ALL
    if solution.stages:
        stages = [stage for stage in list(solution.stages)[::-1] if show.picks(stage.to_go, solution.iterations)]
        return [
            Layer(f"k = {to_go} to go, t = {t}", problem, values, decisions if with_policy else None)
            for t, to_go, values, decisions in early(stages, most)
        ]
    layers, states = [], np.arange(len(problem.states))
    for step in early([step for step in solution.trace if show.picks(step.k, solution.iterations)], most):
        method = "" if step.method == solution.trace[0].method else f", {method_name(step, problem)}"
        layer = Layer(f"k = {step.k}{method}", problem, step.values)
        if with_policy:
            is_last = step.k == solution.iterations
            layer = layer._replace(decisions=solution.decisions if is_last else decisions_of(step, problem, states))
        layers.append(layer)
    return layers


def _scale(layers: list[Layer]) -> Scale:
    return Scale.of([Scale.of(layer.values) for layer in layers if layer.values is not None])


def _chosen_steps(solution: Solution, style: Style, title: str, is_grid: bool) -> Figure:
    is_map = Layout.of(solution.problem, style, most_axes=2).is_map
    layers = _steps(solution, style, DRAWN_STEPS if is_grid else LEGEND_ENTRIES, is_map)
    if not layers:  # the run was shorter
        return figure(solution, style._replace(show=None))
    if not is_grid:  # several policies would hide one another
        layers[-1] = _steps(solution, style, 2, with_policy=True)[-1]
    if len(layers) == (DRAWN_STEPS if is_grid else LEGEND_ENTRIES):
        title += f"; a figure holds {len(layers)} steps"
    return draw(title, layers, value_name(solution), scale=_scale(layers), style=style)[0]


def _with_diagram(solution: Solution, diagram: Diagram, title: str, has_iterations: bool) -> Figure:
    drawn, (axes, *rest) = row_of_panels(title, [graph.panel_size(diagram), *[PANEL] * has_iterations])
    graph.draw_diagram(axes, diagram, solution.problem, solution.values.astype(float), solution.decisions, None)
    axes.set_title(f"{value_name(solution).capitalize()} and policy{' at t = 0' if solution.stages else ''}")
    for panel in rest:
        _convergence(panel, solution)
    return drawn


def _with_q_values(solution: Solution, plane: maps.Plane, layer: Layer, title: str) -> Figure:
    if plane.state.size > triangles.MOST_CELLS:
        cause = (
            f"the Q-values of {plane.state.size:,} cells are too many to draw; the limit is {triangles.MOST_CELLS:,}"
        )
        raise InputError(cause, "Draw the figure without --q.")
    drawn, (left, right) = row_of_panels(title, [triangles.panel_size(plane)] * 2)
    maps.colour_bar(left, maps.heat_map(left, plane, layer.values, layer.title, layer.decisions), value_name(solution))
    maps.draw_path(left, plane, likeliest_path(solution))
    triangles.draw_q_values(right, plane, solution.decisions, "Q")
    return drawn


def _convergence(axes: Axes, solution: Solution) -> None:
    """Every iteration that was kept, with a rule where another method takes over."""
    trace, gamma = solution.trace, float(solution.problem.criterion.gamma)
    k, error, bounds = np.array([step.k for step in trace]), errors(solution), np.array([step.bound for step in trace])
    look: dict[str, Any] = {"marker": "o" if len(k) <= 40 else "", "markersize": 3}
    if not np.array_equal(error, bounds):
        axes.plot(k, error, label="error", **look)
    if solution.gain is None or not axes.lines:
        axes.plot(k, bounds, label="certified bound", **({} if axes.lines else look))
    axes.plot(k, [step.change or np.nan for step in trace], label="last change")
    if 0 < gamma < 1 and trace[0].method in ("vi", "gs"):
        swept = k[[step.method == trace[0].method for step in trace]]
        axes.plot(swept, error[0] * gamma ** (swept - k[0]), color="black", label="γ^k bound")
    if solution.converged and solution.bias_is_certified and 0 < solution.error_bound < error[-1]:
        axes.plot(k[-1], solution.error_bound, "*", markersize=9, color="black", label="answer, made from the last")
    label(axes, "Convergence", "iteration k", "largest over the states")
    whole_ticks(axes.xaxis)
    logarithmic(axes)
    legend(axes)
    for before, step in pairwise(trace):
        if step.method != before.method:
            axes.axvline(before.k, color="0.6", linewidth=0.8, linestyle="-")
            footnote(axes.figure, f"after k = {before.k}: {method_name(step, solution.problem)}")


def _stages(solution: Solution, line: Line, title: str, style: Style) -> Figure:
    """The values at a few times, and the action at every time."""
    problem = solution.problem
    layers = [Layer(f"t = {stage.t}", problem, stage.values) for stage in spread(solution.stages, DRAWN_STAGES)]
    acting = spread([stage.decisions for stage in solution.stages if stage.decisions], maps.PIXELS)
    actions = choices([(problem, decisions.t, decisions.action) for decisions in acting])
    drawn, spare = draw(title, layers, spare=len(actions), style=style)
    for axes, choice in zip(spare, actions, strict=True):
        times = np.array([s.t for s in acting] + [acting[-1].t + 1]) - 0.5
        maps.action_colours(axes, line.choice(choice), partial(bands, axes, line.problem, times))
        label(axes, "Policy", "time t", line.problem.states.axes[0].name)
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
