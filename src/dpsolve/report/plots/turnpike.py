"""V(x, T) - V_s T against T, and where it goes."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dpsolve.analysis.lqr.turnpike import LQRTurnpike
from dpsolve.analysis.turnpike.result import Turnpike
from dpsolve.model.arrays import Floats
from dpsolve.report.names import state_names
from dpsolve.report.plots import lqr
from dpsolve.report.plots.canvas import heading, label, legend, panels, spread, whole_ticks
from dpsolve.report.plots.layers import Layer, draw
from dpsolve.report.results.turnpike import REMAINDER, phases
from dpsolve.report.style import significant

FOLLOWED_STATES = 6
DRAWN_PHASES = 5


def figure(result: Turnpike | LQRTurnpike) -> Figure:
    if isinstance(result, LQRTurnpike):
        title = heading(result.steady.problem, f"steady cost V_s = {significant(result.steady_cost, 5)} per step")
        drawn, (approach, path) = panels(2, title)
        lqr.over_time(path, lqr.trajectory(result.steady)[0], "x", "The way to the turnpike, without noise")
        limit = None if result.limit is None else np.array([result.limit(result.point)])
        _approach(approach, result, {"at the start" if result.steady.problem.start is not None else "x = 0": 0}, limit)
        return drawn
    problem = result.problem
    ends = list(phases(result.cycle).items())[:DRAWN_PHASES]
    ends += [("bias W", result.bias)] * (result.period in (None, 1) and (result.offset != 0))
    layers = [Layer(text, problem, values) for text, values in ends]
    drawn, (approach,) = draw(heading(problem, f"{REMAINDER} as T grows"), layers, problem.objective, spare=1)
    states = np.array(spread(np.argsort(result.bias).tolist(), FOLLOWED_STATES))
    _approach(approach, result, dict(zip(state_names(problem, states), states.tolist(), strict=True)), result.limit)
    return drawn


def _approach(axes: Axes, result: Turnpike | LQRTurnpike, followed: dict[str, int], limit: Floats | None) -> None:
    horizons, values = map(np.array, zip(*result.history, strict=True))
    values = np.where(np.isfinite(values), values, np.nan)[:, list(followed.values())]
    # Stop a little after the last visible movement.
    moving = (np.abs(values - values[-1]) > 0.002 * np.ptp(np.nan_to_num(values))).any(axis=1)
    count = max(2 * np.flatnonzero(moving).max(initial=0), 10) if result.period == 1 else 33
    for (name, state), line in zip(followed.items(), values[:count].T, strict=True):
        (drawn,) = axes.plot(horizons[:count], line, label=name)
        if limit is not None and np.isfinite(limit[state]):
            axes.plot(horizons[:count][-1], limit[state], "<", color=drawn.get_color())
    label(axes, "By horizon" + " (◀ the limit)" * (limit is not None), "horizon T", REMAINDER)
    whole_ticks(axes.xaxis)
    legend(axes)
