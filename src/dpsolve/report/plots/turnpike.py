"""V(x, T) - V_s T against T, and its limit."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dpsolve.analysis.turnpike.result import Remainder, Turnpike
from dpsolve.model.arrays import Floats
from dpsolve.report.names import state_names
from dpsolve.report.plots.canvas import heading, label, legend, spread, whole_ticks
from dpsolve.report.plots.layers import Layer, draw
from dpsolve.report.results.turnpike import REMAINDER, phases
from dpsolve.report.style import Style

FOLLOWED_STATES = 6
DRAWN_PHASES = 5


def figure(result: Turnpike, style: Style) -> Figure:
    problem = result.problem
    ends = list(phases(result.cycle).items())[:DRAWN_PHASES]
    if result.period in (None, 1) and result.offset != 0:  # with an offset of 0, the limit is the bias
        ends.append(("bias W", result.bias))
    layers = [Layer(text, problem, values) for text, values in ends]
    drawn, (approach,) = draw(
        heading(problem, f"{REMAINDER} as T grows"), layers, problem.objective, spare=1, style=style
    )
    states = np.array(spread(np.argsort(result.bias).tolist(), FOLLOWED_STATES))
    followed = dict(zip(state_names(problem, states), states.tolist(), strict=True))
    draw_approach(approach, result.history, result.period, followed, result.limit)
    return drawn


def draw_approach(
    axes: Axes, history: Sequence[Remainder], period: int | None, followed: dict[str, int], limit: Floats | None
) -> None:
    """The remainder against the horizon, in the `followed` states, which are given by name and index."""
    horizons, values = map(np.array, zip(*history, strict=True))
    values = np.where(np.isfinite(values), values, np.nan)[:, list(followed.values())]
    # Stop a little after the last visible movement.
    moving = (np.abs(values - values[-1]) > 0.002 * np.ptp(np.nan_to_num(values))).any(axis=1)
    count = max(2 * np.flatnonzero(moving).max(initial=0), 10) if period == 1 else 33
    for (name, state), line in zip(followed.items(), values[:count].T, strict=True):
        (drawn,) = axes.plot(horizons[:count], line, label=name)
        if limit is not None and np.isfinite(limit[state]):
            axes.plot(horizons[:count][-1], limit[state], "<", color=drawn.get_color())
    label(axes, "By horizon" if limit is None else "By horizon (◀ the limit)", "horizon T", REMAINDER)
    whole_ticks(axes.xaxis)
    legend(axes)
