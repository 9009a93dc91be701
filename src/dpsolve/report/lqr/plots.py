"""The figure of each LQR result: mostly the states and inputs of the closed loop against time."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dpsolve.analysis.lqr.comparison import LQRComparison
from dpsolve.analysis.lqr.evaluation import LQREvaluation
from dpsolve.analysis.lqr.explanation import LQRExplanation
from dpsolve.analysis.lqr.simulation import LQRSimulation
from dpsolve.analysis.lqr.turnpike import LQRTurnpike
from dpsolve.model.arrays import Floats
from dpsolve.model.lqr import LQRSolution, largest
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
MOST_STEPS = 2000
DRAWN_INPUTS = 4
WRITTEN_SIDE = 6  # up to this size, a matrix has its entries written on it


def solution_figure(solution: LQRSolution) -> Figure:
    drawn, (states, inputs, gains, last) = panels(4, heading(solution.problem))
    x, u = trajectory(solution)
    given = solution.problem.start is not None
    over_time(states, x, "x", f"State from {'the start' if given else 'x = (1, ..., 1)'}, without noise")
    over_time(inputs, u, "u", "Input", held=True)
    if by_time := [(stage.t, stage.feedback.K) for stage in solution.stages if stage.feedback]:
        times, K = map(np.array, zip(*by_time, strict=True))
        for i, j in list(np.ndindex(solution.K.shape))[:MOST_LINES]:
            gains.plot(times, K[:, i, j], label=f"K[{i},{j}]", marker="o" if len(times) == 1 else "")
        label(gains, "Gains of u = -Kx - k", "time t", "gain")
        whole_ticks(gains.xaxis)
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
        drawn, (axes,) = panels(1, heading(solution.problem, f"iteration k = {k}"))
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
    """Q along each input, with the others at their best."""
    inputs = result.u[:DRAWN_INPUTS].tolist()
    drawn, axes = panels(len(inputs), heading(result.problem, "one backup: the cost of each input"))
    for index, (panel, best) in enumerate(zip(axes, inputs, strict=True)):
        shift = np.linspace(-1, 1, 101) * (abs(best) or 1)
        panel.plot(best + shift, result.backup + result.curvature[index, index] * shift**2)
        panel.plot(best, result.backup, "*", markersize=12, label=f"best: {significant(best, 4)}")
        label(panel, "", f"u[{index}]", "Q: cost now and later")
        legend(panel)
    return drawn


def simulation_figure(result: LQRSimulation) -> Figure:
    if result.trajectory is None:
        return simulation.histogram(result)
    run = simulation.first_steps(result.trajectory)
    drawn, (states, inputs, cost) = panels(3, simulation.title(result))
    over_time(states, run.states, "x", "State")
    over_time(inputs, run.actions, "u", "Input", held=True)
    simulation.draw_running_total(cost, run, "cost")
    return drawn


def turnpike_figure(result: LQRTurnpike) -> Figure:
    title = heading(result.problem, f"steady cost V_s = {significant(result.steady_cost, 5)} per step")
    drawn, (approach, path) = panels(2, title)
    over_time(path, trajectory(result.steady)[0], "x", "The way to the turnpike, without noise")
    limit = None if result.limit is None else np.array([result.limit(result.point)])
    followed = {"x = 0" if result.problem.start is None else "at the start": 0}
    turnpike.draw_approach(approach, result.history, result.period, followed, limit)
    return drawn


def side_by_side(title: str, named: list[tuple[str, LQRSolution]], spare: int = 0) -> tuple[Figure, list[Axes]]:
    """A panel for each of the first states and inputs, with a line for each setting."""
    steps = max(settling_time(solution) for _, solution in named)
    runs = [dict(zip("xu", trajectory(solution, steps), strict=True)) for _, solution in named]
    states, inputs = (min(run[symbol].shape[1] for run in runs) for symbol in "xu")
    parts = [("x", i) for i in range(min(states, STATES_AND_INPUTS - 1))] + [("u", i) for i in range(inputs)]
    parts = parts[:STATES_AND_INPUTS]
    drawn, axes = panels(len(parts) + 1 + spare, title)
    for panel, (symbol, place) in zip(axes, parts, strict=False):
        for (text, _), run in zip(named, runs, strict=True):
            panel.plot(
                run[symbol][:, place], label=text or "optimal", drawstyle="steps-post" if symbol == "u" else "default"
            )
        label(panel, f"{'State' if symbol == 'x' else 'Input'} {place}, without noise", "time t", f"{symbol}[{place}]")
        whole_ticks(panel.xaxis)
    legend(axes[0])
    eigenvalues(axes[len(parts)], [solution for _, solution in named])
    return drawn, axes[len(parts) + 1 :]


def errors(solution: LQRSolution) -> Floats:
    """Each iterate's distance from the answer."""
    return np.array([largest(step.P - solution.P) for step in solution.trace])


def trajectory(solution: LQRSolution, steps: int | None = None) -> tuple[Floats, Floats]:
    """The mean states and inputs: over the horizon, or else until the slowest mode has faded."""
    problem, horizon = solution.problem, solution.problem.criterion.horizon
    x, u = [np.ones(len(solution.P)) if problem.start is None else problem.start], []
    first = solution.stages[0].t if solution.stages else 0
    last = (steps or settling_time(solution)) if horizon is None else min(first + MOST_STEPS, horizon)
    controllers = {stage.t: stage.feedback for stage in solution.stages}
    for t in range(first, last):
        controller = controllers.get(t) if controllers else solution.feedback
        if controller is None or largest(x[-1]) > 1e100:
            break
        u.append(controller(x[-1]))
        x.append(problem.stage(t).move(x[-1], u[-1]))
    return np.array(x), np.array(u).reshape(len(u), len(solution.K))


def settling_time(solution: LQRSolution) -> int:
    """Five time constants of the slowest mode, in steps."""
    slowest = abs(solution.eigenvalues[0])
    return int(np.clip(-5 / np.log(max(slowest, 0.1)), 12, MOST_STEPS)) if solution.stable else 30


def over_time(axes: Axes, series: Floats, symbol: str, title: str, held: bool = False) -> None:
    for place, line in enumerate(series.T[:MOST_LINES]):
        axes.plot(line, label=f"{symbol}[{place}]", drawstyle="steps-post" if held else "default")
    label(axes, title, "time t", f"{symbol} (the first {MOST_LINES})" if series.shape[1] > MOST_LINES else symbol)
    axes.grid(alpha=0.25)
    whole_ticks(axes.xaxis)
    legend(axes)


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
    circle = np.exp(1j * np.linspace(0, 2 * np.pi, 200))
    axes.plot(circle.real, circle.imag, "-", color="0.6", linewidth=0.8)
    for solution, marker in zip(solutions, "x+osD^v*", strict=False):
        modes = solution.eigenvalues
        axes.plot(modes.real, modes.imag, marker, fillstyle="none")
    when = " at t = 0" if solutions[0].stages else ""
    label(axes, f"Eigenvalues of A - BK{when}", "real part", "imaginary part")
    axes.set_aspect("equal", "datalim")
