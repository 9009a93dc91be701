"""The Q-value of each action in one state."""

import numpy as np
from matplotlib.figure import Figure

from dpsolve.analysis.explanation import Explanation
from dpsolve.report.names import action_names, state_name
from dpsolve.report.plots.canvas import COLOURS, heading, label, legend, named_ticks, panels
from dpsolve.report.style import significant


def figure(result: Explanation) -> Figure:
    problem = result.problem
    title = heading(problem, f"one backup in state {state_name(problem, result.state)}")
    drawn, (axes,) = panels(1, title, size=(5.5, 3.4))
    places, q = np.arange(len(result.q)), np.where(np.isfinite(result.q), result.q, np.nan)
    axes.plot(places[result.optimal], q[result.optimal], "*", markersize=12, color=COLOURS[1], label="best")
    if not result.optimal.all():
        axes.plot(places[~result.optimal], q[~result.optimal], "o", color=COLOURS[0], label="other")
    names = action_names(problem, result.t, np.full(len(q), result.state), result.action) if len(q) else []
    named_ticks(axes.xaxis, [f"{name} ({x})" if np.isinf(x) else name for name, x in zip(names, result.q, strict=True)])
    label(axes, f"value {significant(result.value, 6)}", "action", f"Q: {problem.objective} now and later")
    axes.set_xlim(-0.5, max(len(q), 1) - 0.5)
    axes.grid(alpha=0.25)
    legend(axes)
    return drawn
