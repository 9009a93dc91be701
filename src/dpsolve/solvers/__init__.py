"""Finite problems to certified solutions."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace

import numpy as np

from dpsolve import jit, limits
from dpsolve.errors import InputError, NoAnswerError
from dpsolve.model.options import Options
from dpsolve.model.problem import Problem
from dpsolve.model.solution import Solution
lazy from dpsolve.operators.distributed import world
lazy from dpsolve.operators.fractions import budget
lazy from dpsolve.solvers import dispatch, finite_horizon, infinite_horizon, translation
lazy from dpsolve.solvers.checkpoint import Checkpoint


def solve(problem: Problem, options: Options) -> Solution:
    if problem.incomplete:
        raise problem.incomplete
    if not (problem.clock and problem.criterion.average):
        return _solve(problem, options)
    rate = problem.clock.rate
    try:
        return _per_unit_of_time(_solve(problem, options._replace(tol=options.tol / max(float(rate), 1))), rate)
    except NoAnswerError as failure:
        failure.solution = failure.solution and _per_unit_of_time(failure.solution, rate)
        raise


def _per_unit_of_time(solution: Solution, rate: float) -> Solution:
    """A uniformised model has the bias of the continuous one, but its gain is per step."""
    if solution.gain is None or solution.gain_bound is None:
        return solution
    gain, gain_bound = solution.gain * rate, solution.gain_bound * float(rate)
    trace = tuple(
        step if step.gain is None else step._replace(gain=step.gain * rate, bound=step.bound * max(float(rate), 1))
        for step in solution.trace
    )
    error_bounds = np.maximum(solution.error_bounds, gain_bound)
    return replace(solution, gain=gain, gain_bound=gain_bound, error_bounds=error_bounds, trace=trace)


def _solve(problem: Problem, options: Options) -> Solution:
    dispatch.check_method(problem.criterion.name, options.chosen_method)
    problem = translation.with_operator(problem, options)
    # Overflow is found by looking at the results, and reported in words.
    threads = options.threads or (world().threads if options.distributed else None)
    with jit.threads(threads), np.errstate(over="ignore", invalid="ignore"), _budget(problem, options):
        solver = infinite_horizon if problem.criterion.horizon is None else finite_horizon
        if options.checkpoint is None:
            return solver.solve(problem, options)
        if problem.is_exact:
            raise InputError("a checkpoint holds doubles, so --exact cannot use one", "Leave out --checkpoint.")
        checkpoint = Checkpoint(options.checkpoint, problem, options)
        with checkpoint.saving():
            return solver.solve(problem, options, checkpoint)


def _budget(problem: Problem, options: Options) -> AbstractContextManager[None]:
    sweeps = problem.criterion.horizon or options.iterations or 0
    return budget(limits.EXACT_OPERATIONS, sweeps) if problem.is_exact else nullcontext()
