"""The settings of a comparison side by side."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dpsolve.model.comparison import Comparison, Trial
from dpsolve.model.lqr import LQRSolution
from dpsolve.model.solution import Solution
from dpsolve.views import comparison as page
from dpsolve.views.plots import lqr
from dpsolve.views.plots.canvas import (
    LEGEND_ENTRIES,
    heading,
    label,
    legend,
    logarithmic,
    named_ticks,
    panels,
    spread,
    whole_ticks,
)
from dpsolve.views.plots.layers import Layer, draw
from dpsolve.views.plots.solution import errors, value_name

MOST_MAPS = 12
STATES_AND_INPUTS = 5


def figure(comparison: Comparison) -> Figure:
    trials = comparison.distinct
    if not trials:
        return panels(1, "No setting has an answer")[0]
    first, varied = trials[0].solution, ", ".join(trials[0].setting)
    title = heading(first.problem, f"compared by {varied}")
    spare = 2 * comparison.by_method
    if isinstance(first, Solution):
        many = len(trials) > page.DRAWN and len(first.problem.states.axes) > 1
        trials = spread([trial for trial in trials if trial.moved is not None], MOST_MAPS) if many else trials
        layers = [
            Layer(page.answer_label(t, comparison), s.problem, s.values, s.decisions, t.moved if many else t.differs)
            for t in trials
            for s in [t.solution]
        ]
        marks = "differs from the policy before" if many else "no action is optimal in every setting"
        drawn, rest = draw(title, layers, value_name(first), spare, marks)
    else:
        drawn, rest = _laws(
            title, [(page.answer_label(t, comparison), t.solution) for t in spread(trials, LEGEND_ENTRIES)], spare
        )
    if spare:
        _methods(rest[0], rest[1], [trial for trial in comparison.trials if trial.solution is not None])
    return drawn


def _laws(title: str, named: list[tuple[str, LQRSolution]], spare: int) -> tuple[Figure, list[Axes]]:
    """A panel for each of the first states and inputs, with a line for each setting."""
    steps = max(lqr.settling(solution) for _, solution in named)
    runs = [dict(zip("xu", lqr.trajectory(solution, steps), strict=True)) for _, solution in named]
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
    lqr.eigenvalues(axes[len(parts)], [solution for _, solution in named])
    return drawn, axes[len(parts) + 1 :]


def _methods(convergence: Axes, times: Axes, trials: list[Trial]) -> None:
    for trial in trials[:LEGEND_ENTRIES]:
        solution = trial.solution
        error = errors(solution) if isinstance(solution, Solution) else lqr.errors(solution)
        k = [step.k for step in solution.trace]
        convergence.plot(k, error, marker="o" * (len(k) <= 40), markersize=3, label=page.label(trial))
    label(convergence, "Convergence", "iteration k", "error")
    whole_ticks(convergence.xaxis)
    logarithmic(convergence)
    legend(convergence)
    times.barh(range(len(trials)), [1000 * trial.seconds for trial in trials])
    named_ticks(times.yaxis, [page.label(trial) for trial in trials], 24)
    times.invert_yaxis()
    label(times, "Time to solve", "milliseconds", "")
