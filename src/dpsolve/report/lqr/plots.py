"""The figure of each LQR result: mostly the states and inputs of the closed loop against time."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import AutoLocator

from dpsolve.analysis.lqr.comparison import LQRComparison
from dpsolve.analysis.lqr.evaluation import LQREvaluation
from dpsolve.analysis.lqr.explanation import HJBExplanation, LQRExplanation
from dpsolve.analysis.lqr.responses import finite_horizon_paths, noise_free_path, settling_time
from dpsolve.analysis.lqr.simulation import LQRSimulation
from dpsolve.analysis.lqr.turnpike import LQRTurnpike
from dpsolve.model.arrays import Floats
from dpsolve.model.lqr import LQRProblem, LQRSolution, largest
from dpsolve.report.lqr.problem import per_time
from dpsolve.report.plots import comparison, simulation, turnpike
from dpsolve.report.plots.canvas import (
    LEGEND_ENTRIES,
    early,
    heading,
    label,
    legend,
    logarithmic,
    named_ticks,
    panels,
    spread,
    whole_ticks,
)
from dpsolve.report.results.comparison import answer_label
from dpsolve.report.style import significant

MOST_LINES = 24
STATES_AND_INPUTS = 5
TURNPIKE_STATES = 2
DRAWN_INPUTS = 4
WRITTEN_SIDE = 6  # up to this size, a matrix has its entries written on it


def solution_figure(solution: LQRSolution) -> Figure:
    drawn, (states, inputs, gains, last) = panels(4, heading(solution.problem))
    problem, path = solution.problem, noise_free_path(solution)
    origin = "the start" if problem.start is not None else f"x {'- x0 ' if problem.plant else ''}= (1, ..., 1)"
    model = "linear model" if problem.plant and problem.start is None else "without noise"
    over_time(states, problem, path.times, path.states, "x", f"State from {origin}, {model}")
    over_time(inputs, problem, path.times, path.inputs, "u", "Input")
    if by_time := [(stage.t, stage.feedback.K) for stage in solution.stages if stage.feedback]:
        if solution.schedule:
            by_time = [(t, solution.schedule(t).K) for t in path.times]
        times, K = map(np.array, zip(*by_time, strict=True))
        for i, j in list(np.ndindex(solution.K.shape))[:MOST_LINES]:
            gains.plot(times, K[:, i, j], label=f"K[{i},{j}]", marker="o" if len(times) == 1 else "")
        label(gains, "Gains of u = -Kx - k", "time t", "gain")
        time_ticks(gains, problem)
        legend(gains)
    else:
        matrix(gains, solution.K, "Gains of u = -Kx - k", "input")
    if len(solution.trace) > 2 and not solution.stages and solution.converged and solution.method != "auto":
        last.plot([step.k for step in solution.trace], errors(solution), "o-", markersize=3)
        label(last, "Convergence", "iteration k", "error, max |P_k - P|")
        whole_ticks(last.xaxis)
        logarithmic(last)
    else:
        eigenvalues(last, [solution])
    return drawn


def solution_frames(solution: LQRSolution) -> Iterator[Figure]:
    steps = [(stage.to_go, stage.value.P) for stage in solution.stages[::-1]] or [(s.k, s.P) for s in solution.trace]
    size = max((largest(P) for _, P in steps), default=0)
    for k, P in early(steps):
        drawn, (axes,) = panels(
            1, heading(solution.problem, f"{k:.6g} to go" if solution.schedule else f"iteration k = {k}")
        )
        matrix(axes, P, "P", "state", size)
        yield drawn


def evaluation_figure(result: LQREvaluation) -> Figure:
    title = heading(result.problem, "the given policy beside the best")
    return side_by_side(title, [("given", result), ("optimal", result.best)])[0]


def comparison_figure(result: LQRComparison) -> Figure:
    named = [(answer_label(trial, result), trial.solution) for trial in spread(result.distinct, LEGEND_ENTRIES)]
    drawn, spare = side_by_side(comparison.title(result), named, spare=2 if result.by_method else 0)
    if spare:
        comparison.draw_methods(spare[0], spare[1], result, errors)
    return drawn


def explanation_figure(result: LQRExplanation) -> Figure:
    title = heading(result.problem, "one backup: the cost of each input")
    return _along_inputs(title, result.problem, result.u, result.backup, result.hessian, "Q: cost now and later")


def hjb_figure(result: HJBExplanation) -> Figure:
    title, R = heading(result.problem, "the Hamilton-Jacobi-Bellman equation: each input"), result.problem.stage(0).R
    return _along_inputs(title, result.problem, result.u, result.hamiltonian, R, "cost, plus the change in V")


def _along_inputs(title: str, problem: LQRProblem, u: Floats, least: float, hessian: Floats, what: str) -> Figure:
    """A quadratic along each input, with the others at their best."""
    inputs = u[:DRAWN_INPUTS].tolist()
    drawn, axes = panels(len(inputs), title)
    for index, (panel, best) in enumerate(zip(axes, inputs, strict=True)):
        shift = np.linspace(-1, 1, 101) * (abs(best) or 1)
        panel.plot(best + shift, least + hessian[index, index] * shift**2)
        panel.plot(best, least, "*", markersize=12, label=f"best: {significant(best, 4)}")
        label(panel, "", line_names(problem, "u")[index], what)
        legend(panel)
    return drawn


def simulation_figure(result: LQRSimulation) -> Figure:
    if result.trajectory is None:
        return simulation.histogram(result)
    run, problem = simulation.first_steps(result.trajectory), result.problem
    times: Floats = np.arange(len(run.states), dtype=np.float64) * (result.dt or 1)
    drawn, (states, inputs, cost) = panels(3, simulation.title(result))
    over_time(
        states, problem, times, run.states, "x", "State" if result.estimates is None else "State (dots: estimate)"
    )
    if result.estimates is not None:
        for line, estimate in zip(list(states.lines), result.estimates[: len(times)].T, strict=False):
            states.plot(times, estimate, ".", color=line.get_color(), markersize=2, alpha=0.6)
    over_time(inputs, problem, times, run.actions, "u", "Input")
    cost.plot(times, np.append(0, np.cumsum(run.amounts)))
    label(cost, "Cost so far, not discounted", "time t", "cost")
    time_ticks(cost, problem)
    return drawn


def turnpike_figure(result: LQRTurnpike) -> Figure:
    problem = result.problem
    title = heading(problem, f"steady cost V_s = {significant(result.steady_cost, 5)} {per_time(problem)}")
    drawn, (approach, *paths) = panels(1 + min(problem.size[0], TURNPIKE_STATES), title)
    limit = None if result.limit is None else np.array([result.limit(result.point)])
    followed = {"x = 0" if problem.start is None else "at the start": 0}
    turnpike.draw_approach(approach, result.history, result.period, followed, limit)
    time_ticks(approach, problem)
    runs = finite_horizon_paths(result.steady)
    for index, (panel, name) in enumerate(zip(paths, line_names(problem, "x"), strict=False)):
        for run in runs:
            panel.plot(run.times, run.states[:, index], label=f"T = {run.times[-1]:g}")
        if result.steady_state:
            panel.axhline(result.steady_state[0][index], color="0.6", linewidth=0.8, zorder=0, label="turnpike")
        label(panel, "Optimal paths, without noise", "time t", name)
        time_ticks(panel, problem)
    legend(paths[0])
    return drawn


def side_by_side(title: str, named: list[tuple[str, LQRSolution]], spare: int = 0) -> tuple[Figure, list[Axes]]:
    """A panel for each of the first states and inputs, with a line for each setting."""
    length, problem = max(settling_time(solution) for _, solution in named), named[0][1].problem
    runs = [noise_free_path(solution, length) for _, solution in named]
    states, inputs = np.min([solution.problem.size for _, solution in named], axis=0)
    parts = [("x", i) for i in range(min(states, STATES_AND_INPUTS - 1))] + [("u", i) for i in range(inputs)]
    parts = parts[:STATES_AND_INPUTS]
    drawn, axes = panels(len(parts) + 1 + spare, title)
    for panel, (symbol, place) in zip(axes, parts, strict=False):
        for (text, _), run in zip(named, runs, strict=True):
            line = (run.states if symbol == "x" else run.inputs)[:, place]
            panel.plot(run.times[: len(line)], line, label=text or "optimal", drawstyle=drawstyle(problem, symbol))
        what = f"{'State' if symbol == 'x' else 'Input'} {place}, without noise"
        label(panel, what, "time t", line_names(problem, symbol)[place])
        time_ticks(panel, problem)
    legend(axes[0])
    eigenvalues(axes[len(parts)], [solution for _, solution in named])
    return drawn, axes[len(parts) + 1 :]


def errors(solution: LQRSolution) -> Floats:
    """Each iterate's distance from the answer."""
    return np.array([largest(step.P - solution.P) for step in solution.trace])


def over_time(axes: Axes, problem: LQRProblem, times: Floats, series: Floats, symbol: str, title: str) -> None:
    for name, line in zip(line_names(problem, symbol), series.T[:MOST_LINES], strict=False):
        axes.plot(times[: len(line)], line, label=name, drawstyle=drawstyle(problem, symbol))
    label(axes, title, "time t", f"{symbol} (the first {MOST_LINES})" if series.shape[1] > MOST_LINES else symbol)
    axes.grid(alpha=0.25)
    time_ticks(axes, problem)
    legend(axes)


def line_names(problem: LQRProblem, symbol: str) -> list[str]:
    """Of the states for "x", and of the inputs for "u"."""
    names = problem.state_names if symbol == "x" else problem.input_names
    return names if problem.plant else [f"{symbol}[{place}]" for place in range(len(names))]


def drawstyle(problem: LQRProblem, symbol: str) -> str:
    return "steps-post" if symbol == "u" and not problem.continuous else "default"


def time_ticks(axes: Axes, problem: LQRProblem) -> None:
    if problem.continuous:
        axes.xaxis.set_major_locator(AutoLocator())
    else:
        whole_ticks(axes.xaxis)


def matrix(axes: Axes, entries: Floats, title: str, rows: str, size: float = 0.0) -> None:
    size = size or largest(entries) or 1
    axes.figure.colorbar(axes.imshow(entries, cmap="PuOr_r", vmin=-size, vmax=size, aspect="auto"), ax=axes)
    label(axes, title, "state", rows)
    named_ticks(axes.xaxis, range(entries.shape[1]), 10)
    named_ticks(axes.yaxis, range(len(entries)), 10)
    if max(entries.shape) <= WRITTEN_SIDE:
        for (i, j), entry in np.ndenumerate(entries):
            ink = "white" if abs(entry) > 0.6 * size else "black"
            axes.text(j, i, significant(entry, 3), ha="center", va="center", color=ink)


def eigenvalues(axes: Axes, solutions: list[LQRSolution]) -> None:
    """Beside the stability boundary."""
    first = solutions[0]
    if first.problem.continuous:
        axes.axvline(0, color="0.6", linewidth=0.8)
    else:
        circle = np.exp(1j * np.linspace(0, 2 * np.pi, 200))
        axes.plot(circle.real, circle.imag, "-", color="0.6", linewidth=0.8)
        axes.set_aspect("equal", "datalim")
    for solution, marker in zip(solutions, "x+osD^v*", strict=False):
        modes = solution.eigenvalues
        axes.plot(modes.real, modes.imag, marker, fillstyle="none")
    if len(solutions) == 1 and (of_filter := first.estimator_eigenvalues) is not None:
        axes.plot(of_filter.real, of_filter.imag, "o", fillstyle="none", label="of A - LC")
        legend(axes)
    when = " at t = 0" if first.stages else ""
    label(axes, f"Eigenvalues of A - BK{when}", "real part", "imaginary part")
