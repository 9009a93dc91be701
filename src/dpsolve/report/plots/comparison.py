"""The settings of a comparison side by side."""

from collections.abc import Callable
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dpsolve.analysis.comparison import Comparison
from dpsolve.model.arrays import Floats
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
from dpsolve.report.plots.layers import Layer, Line, draw
from dpsolve.report.plots.solution import errors, value_name
from dpsolve.report.results import comparison as page
from dpsolve.report.style import Style, significant

MOST_MAPS = 12


def figure(comparison: Comparison, style: Style) -> Figure:
    trials = comparison.distinct
    if not trials:
        return panels(1, "No setting has an answer")[0]
    first = trials[0].solution
    abridged = len(trials) > page.DRAWN and Line.of(first.problem, style) is None
    if abridged:  # only the distinct policies
        trials = spread([trial for trial in trials if trial.moved is not None], MOST_MAPS)
    layers = []
    for trial in trials:
        solution, marked = trial.solution, trial.moved if abridged else trial.differs
        name = page.answer_label(trial, comparison)
        layers.append(Layer(name, solution.problem, solution.values, solution.decisions, marked))
    marks = "differs from the policy before" if abridged else "no action is optimal in every setting"
    # A large problem keeps no iterations, and a horizon has no convergence.
    converges = any(
        trial.solution and len(trial.solution.trace) > 1 and not trial.solution.stages for trial in comparison.trials
    )
    spare = comparison.by_method * (1 + converges)
    drawn, axes = draw(title(comparison), layers, value_name(first), spare, marks, style=style)
    if comparison.by_method:
        draw_methods(axes[0] if converges else None, axes[-1], comparison, errors)
    return drawn


def title(comparison: Comparison) -> str:
    return heading(comparison.problem, f"compared by {', '.join(comparison.trials[0].setting)}")


def draw_methods(
    convergence: Axes | None, times: Axes, comparison: Comparison, errors_of: Callable[[Any], Floats]
) -> None:
    """Each method's error by iteration on one panel, and its time on another."""
    trials = [trial for trial in comparison.trials if trial.solution is not None]
    if convergence:
        for trial in trials[:LEGEND_ENTRIES]:
            k = [step.k for step in trial.solution.trace]
            marker = "o" if len(k) <= 40 else ""
            convergence.plot(k, errors_of(trial.solution), marker=marker, markersize=3, label=page.label(trial))
        label(convergence, "Convergence", "iteration k", "error")
        whole_ticks(convergence.xaxis)
        logarithmic(convergence)
        legend(convergence)
    milliseconds = [1000 * trial.seconds for trial in trials]
    bars = times.barh(range(len(trials)), milliseconds)
    times.bar_label(bars, [significant(each, 2) for each in milliseconds], padding=2, fontsize=8)
    named_ticks(times.yaxis, [page.label(trial) for trial in trials], 24)
    times.margins(x=0.15)
    times.invert_yaxis()
    label(times, "Time to solve", "milliseconds", "")
