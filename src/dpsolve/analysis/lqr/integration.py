"""Integrates one differential equation from many initial states at once, of which some may diverge."""

import math
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.integrate import DOP853, LSODA, RK45

from dpsolve.errors import NoAnswerError
from dpsolve.model.arrays import Floats

MOST_STEPS = 20_000  # of the solver, between two of the times asked for
RUNAWAY_STEPS = 500  # but no more than this for a state that is far out, where a nonlinear plant spins ever faster
DIVERGED = 1e100
STIFF = 200  # time constants in an interval

Derivative = Callable[[float, Floats], Floats]


class Accuracy(NamedTuple):
    tolerance: float  # relative to each entry plus a hundredth of its column's size
    sizes: Floats
    far_out: Floats  # for each column, a size that only a state which runs away reaches
    fastest_rate: float  # of the linear part of the equation
    longest_step: float = math.inf


def integrate(derivative: Derivative, rows: Floats, times: Floats, accuracy: Accuracy) -> Floats:
    """Each row at each time, from its value at the first. A row is NaN once it runs away or has no derivative."""
    found = np.full((len(times), *rows.shape), np.nan)
    found[0], pending = rows, [np.flatnonzero((abs(rows) < DIVERGED).all(axis=1))]
    while pending:
        if not len(chosen := pending.pop()):
            continue
        reached = _together(derivative, rows[chosen], times, accuracy)
        if len(reached) == len(times) or len(chosen) == 1:
            found[: len(reached), chosen] = reached
        else:  # one row has stopped the rest
            pending += np.array_split(chosen, 2)
    return found


def _together(derivative: Derivative, rows: Floats, times: Floats, accuracy: Accuracy) -> Floats:
    """The rows at as many of the times as the solver reaches."""
    (tolerance, sizes, far_out, fastest_rate, longest_step), is_short = accuracy, len(times) == 2
    # LSODA copes with stiffness, but is slow to start. Its Jacobian is banded, since the rows are independent.
    method: Any = partial(LSODA, lband=rows.shape[1] - 1, uband=rows.shape[1] - 1) if len(rows) > 1 else LSODA
    if is_short and fastest_rate * (times[1] - times[0]) < STIFF:
        method = partial(DOP853 if tolerance < 1e-7 else RK45, first_step=times[1] - times[0])
    solver = method(
        lambda t, entries: derivative(t, entries.reshape(rows.shape)).ravel(),
        times[0],
        rows.ravel(),
        times[-1],
        max_step=longest_step,
        rtol=tolerance,
        atol=np.tile(tolerance * sizes / 100, len(rows)),
    )
    reached, steps = [rows.ravel()], 0
    with warnings.catch_warnings(action="ignore"):  # LSODA warns of the failure that its status reports
        while solver.status == "running":
            solver.step()
            if solver.status == "failed" or solver.t == solver.t_old or not (abs(solver.y) < DIVERGED).all():
                break
            passed, steps = times[len(reached) : np.searchsorted(times, solver.t, "right")], steps + 1
            if len(passed):
                reached += [solver.y] if is_short else list(solver.dense_output()(passed).T)
                steps = 0
            elif steps > RUNAWAY_STEPS and (abs(solver.y.reshape(rows.shape)) > far_out).any():
                break
            elif steps > MOST_STEPS:
                raise NoAnswerError(
                    f"The motion is too fast to follow at t = {solver.t:.6g}: it chatters or is very stiff. "
                    "Shorten the run, or make dt smaller."
                )
    return np.reshape(reached, (len(reached), *rows.shape))
