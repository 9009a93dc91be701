"""Paths of the closed loop without noise, long enough to show how it settles."""

from contextlib import suppress
from dataclasses import replace
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from dpsolve.analysis.lqr.paths import ClosedLoop
from dpsolve.analysis.lqr.timing import RECORDED_TIMES, round_up, time_constant
from dpsolve.control import solve
from dpsolve.errors import NoAnswerError
from dpsolve.model.arrays import Floats
from dpsolve.model.lqr import Controller, LQRProblem, LQRSolution
from dpsolve.model.options import KEEP_ALL, Options

MOST_STEPS = 2000


class Path(NamedTuple):
    times: Floats
    states: Floats
    inputs: Floats  # none for the last time


def noise_free_path(solution: LQRSolution, length: float | None = None) -> Path:
    """Over the horizon, or else for this long. With no start, that of the linear model from x0 + (1, ..., 1)."""
    problem, horizon = solution.problem, solution.problem.criterion.horizon
    if problem.start is None:
        problem = replace(problem, start=problem.operating_point[0] + 1, plant=None)
    if horizon is None or problem.continuous:
        return _path(problem, solution.controller, horizon or length or settling_time(solution))
    first, by_time = solution.stages[0].t, {stage.t: stage.feedback for stage in solution.stages}
    known = list(takewhile(bool, map(by_time.get, range(first, min(first + MOST_STEPS, horizon)))))
    later = replace(problem, stage=lambda t: solution.problem.stage(first + t))
    return _path(later, lambda t: known[int(t)] or solution.feedback, len(known))


def finite_horizon_paths(steady: LQRSolution) -> list[Path]:
    """The optimal paths of the linear model for three horizons. The longer one is, the longer it stays at rest."""
    problem, paths = replace(steady.problem, plant=None), []
    if problem.start is None and steady.k.any():
        problem = replace(problem, start=np.zeros(len(steady.P)))
    for multiple in (1, 2, 3):
        horizon = multiple * min(settling_time(steady), np.inf if problem.continuous else MOST_STEPS // 3)
        finite = replace(problem, criterion=problem.criterion.with_horizon(horizon))
        with suppress(NoAnswerError):
            paths.append(noise_free_path(solve(finite, Options(keep=KEEP_ALL))))
    return paths


def settling_time(solution: LQRSolution) -> float:
    """About five time constants of the slowest mode."""
    if solution.problem.continuous:
        fastest_growth = float(solution.eigenvalues[0].real)
        grows = fastest_growth > 1e-7 * abs(solution.eigenvalues).max()
        return round_up(3 / fastest_growth if grows else 4 * time_constant(solution.eigenvalues))
    slowest = abs(solution.eigenvalues[0])
    return int(np.clip(-5 / np.log(max(slowest, 0.1)), 12, MOST_STEPS)) if solution.stable else 30


def _path(problem: LQRProblem, controller: Controller, length: float) -> Path:
    assert problem.start is not None
    steps, dt = (RECORDED_TIMES, length / RECORDED_TIMES) if problem.continuous else (int(length), 1)
    states, inputs = [problem.start[None]], [np.empty((0, problem.size[1]))]
    with np.errstate(all="ignore"):
        for stretch in ClosedLoop(problem, controller, dt).run(states[0], steps):
            states.append(stretch.states[:, 0])
            inputs.append(stretch.inputs[:, 0])
    x = np.concatenate(states)
    count = int(np.logical_and.accumulate((abs(x) < 1e100).all(axis=1)).sum())
    return Path(np.arange(count, dtype=np.float64) * dt, x[:count], np.concatenate(inputs)[: count - 1])
