"""The Q-value of each action in one state."""

import numpy as np
from matplotlib.figure import Figure

from dpsolve.analysis.explanation import Explanation
from dpsolve.analysis.lqr.explanation import LQRExplanation
from dpsolve.report.names import action_names, state_names
from dpsolve.report.plots.canvas import COLOURS, heading, label, legend, named_ticks, panels
from dpsolve.report.style import significant

DRAWN_INPUTS = 4


def figure(result: Explanation | LQRExplanation) -> Figure:
    if isinstance(result, LQRExplanation):
        return _parabolas(result)
    problem, state = result.problem, np.array([result.state])
    drawn, (axes,) = panels(
        1, heading(problem, f"one backup in state {state_names(problem, state)[0]}"), size=(5.5, 3.4)
    )
    places, q = np.arange(len(result.q)), np.where(np.isfinite(result.q), result.q, np.nan)
    axes.plot(places[result.optimal], q[result.optimal], "*", markersize=12, color=COLOURS[1], label="best")
    if not result.optimal.all():
        axes.plot(places[~result.optimal], q[~result.optimal], "o", color=COLOURS[0], label="other")
    names = action_names(problem, result.t, state.repeat(len(q)), result.action) if len(q) else []
    named_ticks(axes.xaxis, [name + f" ({x})" * bool(np.isinf(x)) for name, x in zip(names, result.q, strict=True)])
    label(axes, f"value {significant(result.value, 6)}", "action", f"Q: {problem.objective} now and later")
    axes.set_xlim(-0.5, max(len(q), 1) - 0.5)
    axes.grid(alpha=0.25)
    legend(axes)
    return drawn


def _parabolas(result: LQRExplanation) -> Figure:
    """Q along each input, with the others at their best."""
    inputs = result.u[:DRAWN_INPUTS].tolist()
    drawn, axes = panels(len(inputs), heading(result.problem, "one backup: the cost of each input"))
    for place, (panel, best) in enumerate(zip(axes, inputs, strict=True)):
        shift = np.linspace(-1, 1, 101) * (abs(best) or 1)
        panel.plot(best + shift, result.backup + result.curvature[place, place] * shift**2)
        panel.plot(best, result.backup, "*", markersize=12, label=f"best: {significant(best, 4)}")
        label(panel, "", f"u[{place}]", "Q: cost now and later")
        legend(panel)
    return drawn
