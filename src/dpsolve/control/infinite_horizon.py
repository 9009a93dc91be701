"""Solves a problem without a horizon. A small change proves nothing, so iterates are measured against the limit."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import starmap
from math import inf

import numpy as np

from dpsolve.control import newton, stationary
from dpsolve.control.algebraic import reduce
from dpsolve.control.closed_loop import averaged_over_error, closed_loop
from dpsolve.control.iterates import ChangeMonitor, Iterate, iteration
from dpsolve.control.recursion import backup, backward
from dpsolve.control.regulator import Regulator, best_gain, residual
from dpsolve.errors import InputError, NoAnswerError
from dpsolve.model.lqr import Feedback, KalmanFilter, LQRProblem, LQRSolution, Quadratic, largest
from dpsolve.model.options import SHOWN_SWEEPS, Keep, Method, Options
from dpsolve.model.spaces import DRAWABLE_STATES
from dpsolve.solvers.driver import Assessment, Ending, Run, drive

PATIENCE = 1000  # steps of the recursion before its pace is judged
USE_AUTO = "Use --method auto."

Iterates = Callable[[LQRProblem, Options, KalmanFilter | None], Iterator[Iterate]]


class _DistanceMonitor(ChangeMonitor):
    """Measures each P against the limit, and sees when the iterates will not get there."""

    def __init__(self, limit: LQRSolution | None, options: Options) -> None:
        self.limit, self.options = limit, options
        self.previous: Iterate | None = None
        self.pace = inf  # the change that led to the previous iterate
        self.why_stalled = ""
        size = largest(limit.P) if limit else 0.0
        # Absolute, but tighter for a small P, and no tighter than rounding allows for a large one.
        self.tolerance = max(options.tol * min(1, size or 1), 1e-12 * size)
        self.size = size

    def assess(self, k: int, iterate: Iterate) -> Assessment:
        distance = largest(iterate.value.P - self.limit.P) if self.limit else inf
        change = inf if self.previous is None else self.change(iterate, self.previous)
        # An iterate at rest may be nearer to the root than the limit is, whose own error is then all that is left.
        has_arrived = distance <= self.tolerance or (change <= 1e-14 * self.size and distance <= 1e-8 * self.size)
        if self.pace < inf and not (self.options.stop_is_asked and self.limit):
            self.why_stalled = self._why_stalled(k, distance, change)
        self.previous, self.pace = iterate, change
        return Assessment(distance, converged=has_arrived, stalled=bool(self.why_stalled))

    def _why_stalled(self, k: int, distance: float, change: float) -> str:
        most = self.options.max_iter
        if change == 0 or (k >= PATIENCE and change <= 1e-12 * distance):
            return f"settles {distance:.3g} away from the least cost, at another root of the Riccati equation"
        if k >= PATIENCE and change <= self.pace * (1 + 1e-9) and change * (most - k) < distance:
            return f"is still {distance:.3g} away after {k:,} iterations, too slow to arrive within {most:,}"
        return ""

    def failure(self, run: Run[Iterate]) -> str:
        """Why the run ended short of what was asked, if it did."""
        return {
            Ending.MAX_ITER: f"has not converged in {run.last.k:,} iterations",
            Ending.STALLED: self.why_stalled,
            Ending.EXHAUSTED: "was lost to rounding",
        }.get(run.ending, "")


def by_doubling(problem: LQRProblem, options: Options, kalman: KalmanFilter | None) -> LQRSolution:
    """Straight to the limit. The recursion plays no part, but on a small problem its first steps can be shown."""
    if options.stop_is_asked and problem.continuous:
        return by_policy_iteration(problem, options, kalman)
    if options.stop_is_asked:
        return by_riccati_recursion(problem, options, kalman)
    limit = stationary.solve(problem, Method.AUTO.value, kalman)
    if options.keep.ranges and problem.P0.size <= DRAWABLE_STATES and not problem.continuous:
        with suppress(NoAnswerError):
            shown = Options(iterations=SHOWN_SWEEPS, keep=Keep(options.keep.ranges))
            run = drive(_recursion(problem, options, kalman), ChangeMonitor(), shown)
            return replace(limit, trace=tuple(map(iteration, run.trace)))
    return limit


def by_riccati_recursion(problem: LQRProblem, options: Options, kalman: KalmanFilter | None) -> LQRSolution:
    return _iterate(problem, options, kalman, _recursion, "The Riccati recursion")


def by_policy_iteration(problem: LQRProblem, options: Options, kalman: KalmanFilter | None) -> LQRSolution:
    return _iterate(problem, options, kalman, _policies, "Policy iteration")


def _iterate(
    problem: LQRProblem, options: Options, kalman: KalmanFilter | None, method: Iterates, name: str
) -> LQRSolution:
    """The limit if the method arrives there; or the iterate at a stop that was asked for, which needs no limit."""
    limit, no_limit = None, ""
    try:
        limit = stationary.solve(problem, options.chosen_method.value, kalman)
    except NoAnswerError as failure:
        if not options.stop_is_asked:
            raise
        no_limit = str(failure)
    monitor = _DistanceMonitor(limit, options)
    try:
        run = drive(method(problem, options, kalman), monitor, options)
        if limit and run.ending is Ending.CONVERGED:
            return replace(limit, iterations=run.last.k, trace=tuple(map(iteration, run.trace)), strategy="")
        solution = _as_it_stands(problem, options, kalman, run, is_policy=method is _policies)
    except NoAnswerError:
        if limit is None:
            raise
        raise NoAnswerError(f"{name} meets a step that has no minimum, though the limit has. {USE_AUTO}") from None
    if why := monitor.failure(run):
        raise NoAnswerError(no_limit or f"{name} {why}. {USE_AUTO}", solution)
    if limit is None:
        return solution
    own, true = solution.value, limit.value
    gap = max(largest(own.P - true.P), largest(own.p - true.p), abs(own.constant - true.constant))
    return replace(solution, converged=gap <= monitor.tolerance)


def _as_it_stands(
    problem: LQRProblem, options: Options, kalman: KalmanFilter | None, run: Run[Iterate], is_policy: bool
) -> LQRSolution:
    """The last iterate with the feedback that is greedy for it. One of policy iteration is the cost of its gain."""
    step, gamma, method = problem.stage(0), problem.criterion.gamma, options.chosen_method.value
    (value, feedback, _), average, regulator = run.last.iterate, None, Regulator.of(step, gamma)
    if is_policy and feedback:
        exact = stationary.solve(closed_loop(problem, feedback, kalman), method, None)
        value, average = averaged_over_error(exact.value, kalman), exact.average_cost
    if problem.continuous:
        K, hessian = best_gain(regulator, value.P)
        greedy = Feedback(K, hessian.solve(step.r + value.p @ step.B))
    else:
        greedy = backup(step, gamma, value)[1]
    error = residual(regulator, value.P, greedy.K, value.P)
    trace = tuple(map(iteration, run.trace))
    return LQRSolution(problem, method, False, run.last.k, *value, *greedy, error, average, trace, kalman=kalman)


def _recursion(problem: LQRProblem, options: Options, kalman: KalmanFilter | None) -> Iterator[Iterate]:
    P = np.zeros_like(problem.P0) if options.init is None else options.init
    first = Quadratic(P, np.zeros(len(P)), 0.0).centred_on(problem.stage(0).target)
    yield Iterate(first, None)
    yield from starmap(Iterate, backward(problem, first, kalman))


def _policies(problem: LQRProblem, options: Options, kalman: KalmanFilter | None) -> Iterator[Iterate]:
    """Each gain is that of u = u0 - K(x - x0), about the operating point."""
    step = problem.stage(0)
    with stationary.modes_named(problem):
        reduction = reduce(Regulator.of(step, problem.criterion.gamma), problem.stabilize)
    small, P = reduction.regulator, None
    if options.init_policy is None:
        first = newton.stabilising_gain(small.A, small.B, small.continuous)
    else:
        first = reduction.reduced_gain(np.asarray(options.init_policy, float))
    for P, reduced in newton.policy_iteration(small, first):
        K = reduction.whole_gain(reduced)
        yield Iterate(Quadratic(reduction.whole_cost(P), np.zeros_like(step.c), 0.0), problem.with_gain(K))
    if P is None:
        raise InputError("the first gain does not stabilise the system", "Give one that does, or none.")
