"""Solves a problem with a horizon, and keeps the stages that are wanted."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from dpsolve.control.algebraic import ACCEPTED_ERROR
from dpsolve.control.iterates import ChangeMonitor, Iterate, iteration
from dpsolve.control.recursion import backup, backward
from dpsolve.control.regulator import Regulator, residual
from dpsolve.errors import InputError, NoAnswerError
from dpsolve.model.lqr import Feedback, KalmanFilter, LQRProblem, LQRSolution, LQRStage, is_semidefinite
from dpsolve.model.options import KEEP_ALL, Options
from dpsolve.model.solution import KEPT_STAGE_VALUES
from dpsolve.solvers.driver import drive
lazy from dpsolve.control.differential import RiccatiEquation
lazy from dpsolve.control.flow import FiniteEscapeError

INTERVALS = 20  # in continuous time, the stages divide the horizon into this many
ILL_CONDITIONED = "The Riccati differential equation is too ill-conditioned to solve in floating point"


def by_riccati_recursion(problem: LQRProblem, options: Options, kalman: KalmanFilter | None) -> LQRSolution:
    problem, gamma, horizon = (
        _with_final_cost(problem, options),
        problem.criterion.gamma,
        problem.criterion.horizon or 0,
    )
    keeps_all = problem.P0.size * (horizon + 1) <= KEPT_STAGE_VALUES
    keeping = options._replace(keep=KEEP_ALL if keeps_all else options.keep._replace(last=True), max_iter=horizon + 1)
    run = drive(_stages(problem, kalman), ChangeMonitor(), keeping)
    k, (value, feedback, later) = run.last.k, run.last.iterate
    step = problem.stage(horizon - k if k else 0)
    if feedback is None or later is None:  # nothing has been decided yet
        feedback, error = Feedback(np.zeros_like(step.B.T), np.zeros_like(step.r)), 0.0
    else:
        error = residual(Regulator.of(step, gamma), value.P, feedback.K, later)
    if k < horizon:  # after a stop that was asked for, the feedback is greedy for V_k
        feedback = backup(problem.stage(horizon - k - 1), gamma, value)[1]
    return LQRSolution(
        *(problem, options.chosen_method.value, k == horizon, k, *value, *feedback, error),
        trace=tuple(iteration(record) for record in run.trace if options.keep.picks(record.k, k)),
        stages=tuple(LQRStage(horizon - record.k, record.k, *record.iterate[:2]) for record in reversed(run.trace)),
        kalman=kalman,
    )


def by_differential_equation(problem: LQRProblem, options: Options, kalman: KalmanFilter | None) -> LQRSolution:
    """The equation is integrated twice, with different steps, and the difference stands in for a residual."""
    if options.stop_is_asked:
        raise InputError("continuous time has no steps to count", "Leave out --iterations and --stop-change.")
    problem, horizon = _with_final_cost(problem, options), problem.criterion.horizon or 0
    equation = RiccatiEquation(problem, kalman)
    try:
        run = drive(equation.stages(INTERVALS), ChangeMonitor(), Options(keep=KEEP_ALL, progress=options.progress))
    except FiniteEscapeError:
        steps = map(problem.stage, np.linspace(0, horizon, INTERVALS + 1))
        if is_semidefinite(problem.P0) and all(Regulator.of(step).cost_is_semidefinite for step in steps):
            raise NoAnswerError(f"{ILL_CONDITIONED}. Make the final cost smaller, or R larger.") from None
        raise
    value, feedback, _ = run.last.iterate
    assert feedback is not None
    times = np.linspace(0, horizon, INTERVALS + 1).tolist()
    error = equation.discrepancy(value.P)
    solution = LQRSolution(
        *(problem, options.chosen_method.value, error <= ACCEPTED_ERROR, INTERVALS, *value, *feedback, error),
        stages=tuple(LQRStage(times[-1 - k], times[k], *iterate[:2]) for k, iterate, _, _ in reversed(run.trace)),
        strategy="the Riccati differential equation",
        kalman=kalman,
        schedule=equation.feedback_at,
    )
    if not solution.converged:
        raise NoAnswerError(f"{ILL_CONDITIONED}: P is uncertain by about {error:.0e} of its size.", solution)
    return solution


def _with_final_cost(problem: LQRProblem, options: Options) -> LQRProblem:
    if options.init is None:
        return problem
    if problem.P0.any():
        raise InputError("with a horizon, V_0 is the file's P0", "Drop --init, or drop `P0`.")
    return replace(problem, P0=options.init)


def _stages(problem: LQRProblem, kalman: KalmanFilter | None) -> Iterator[Iterate]:
    later = problem.final
    yield Iterate(later, None)
    for value, feedback in backward(problem, later, kalman):
        yield Iterate(value, feedback, later.P)
        later = value
