"""The settings of a comparison side by side."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dpsolve.analysis.comparison import Comparison, Trial
from dpsolve.model.solution import Solution
from dpsolve.report.plots import lqr
from dpsolve.report.plots.canvas import (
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
from dpsolve.report.plots.layers import Layer, draw
from dpsolve.report.plots.solution import errors, value_name
from dpsolve.report.results import comparison as page

MOST_MAPS = 12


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
        drawn, rest = lqr.side_by_side(
            title, [(page.answer_label(t, comparison), t.solution) for t in spread(trials, LEGEND_ENTRIES)], spare
        )
    if spare:
        _methods(rest[0], rest[1], [trial for trial in comparison.trials if trial.solution is not None])
    return drawn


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
