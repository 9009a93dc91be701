"""Runs a method as the options ask: when it stops, what is kept of the way, and whether it arrived."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice

import numpy as np

from dpsolve.control import newton, steady
from dpsolve.control.closed import under_law
from dpsolve.control.dare import reduce
from dpsolve.control.recursion import backup, backward
from dpsolve.control.regulator import Regulator, residual
from dpsolve.errors import InputError, NoAnswerError
from dpsolve.model.lqr import Law, LQRIteration, LQRProblem, LQRSolution, LQRStage, Quadratic, largest
from dpsolve.model.options import SHOWN_SWEEPS, Options
from dpsolve.model.solution import KEPT_STAGE_VALUES
from dpsolve.model.spaces import DRAWABLE_STATES

PATIENCE = 1000  # steps of the recursion before its pace is judged
USE_AUTO = "Use --method auto."

Iterates = Iterator[tuple[Quadratic, Law | None]]


def over_horizon(problem: LQRProblem, options: Options) -> LQRSolution:
    gamma, horizon = problem.criterion.gamma, problem.criterion.horizon or 0
    if options.init is not None:
        if problem.P0.any():
            raise InputError("with a horizon, V_0 is the file's P0", "Drop --init, or drop `P0`.")
        problem = replace(problem, P0=options.init)
    keeps_all = problem.P0.size * (horizon + 1) <= KEPT_STAGE_VALUES
    stages, trace = [], []
    later = final = problem.final
    for k, (value, law) in enumerate(chain([(final, None)], backward(problem, final))):
        wanted = options.keep.wants(k)
        change = largest(value.P - later.P) if k and (wanted or options.stop_is_asked or k == horizon) else None
        is_last = k == horizon or _stops(options, k, change)
        if keeps_all or wanted or is_last:
            stages.append(LQRStage(horizon - k, k, value, law))
        if wanted or (is_last and options.keep.last):
            trace.append(LQRIteration(k, value.P, law and law.K, change))
        if is_last:
            break
        if options.progress and k % 16 == 0:
            options.progress(k, np.inf)
        later = value
    step = problem.stage(horizon - k if k else 0)
    error = residual(Regulator.of(step, gamma), value.P, law.K, later.P) if law else 0.0
    if k < horizon:  # after a stop that was asked for, the law is greedy for V_k
        law = backup(problem.stage(horizon - k - 1), gamma, value)[1]
    solution = LQRSolution(
        problem, options.chosen_method, k == horizon, k, *value, *law or Law(0 * step.B.T, 0 * step.r), error
    )
    return replace(solution, trace=tuple(trace), stages=tuple(reversed(stages)))


def for_ever(problem: LQRProblem, options: Options) -> LQRSolution:
    """`vi` and `pi` are measured against the limit itself, since a small change proves nothing."""
    method = options.chosen_method
    try:
        limit = steady.solve(problem, method)
    except NoAnswerError as failure:
        if not options.stop_is_asked:
            raise
        solution, why = _iterate(problem, options, None)
        if why:
            raise NoAnswerError(str(failure), solution) from None
        return solution
    if method == "auto" and not options.stop_is_asked:
        return replace(limit, trace=_first_steps(problem, options))
    name = "Policy iteration" if method == "pi" else "The Riccati recursion"
    try:
        solution, why = _iterate(problem, options, limit)
    except NoAnswerError:
        raise NoAnswerError(f"{name} meets a step that has no minimum, though the limit has. {USE_AUTO}") from None
    if why:
        raise NoAnswerError(f"{name} {why}. {USE_AUTO}", solution)
    if options.stop_is_asked:
        own, true = solution.value, limit.value
        gap = max(largest(own.P - true.P), largest(own.p - true.p), abs(own.constant - true.constant))
        return replace(solution, converged=gap <= _tolerance(options.tol, largest(limit.P)))
    return solution


def _iterate(problem: LQRProblem, options: Options, limit: LQRSolution | None) -> tuple[LQRSolution, str]:
    """The limit if the method arrived there, or else the last iterate; and why it gave up, if it did."""
    iterates = _policies(problem, options) if options.chosen_method == "pi" else _recursion(problem, options)
    near = _tolerance(options.tol, largest(limit.P)) if limit else 0.0
    trace, last = [], LQRIteration(0, problem.P0, None, None)
    for k, (value, law) in enumerate(iterates):
        pace, last = last.change, LQRIteration(k, value.P, law and law.K, largest(value.P - last.P) if k else None)
        distance = largest(value.P - limit.P) if limit else np.inf
        done = _stops(options, k, last.change) if options.stop_is_asked else distance <= near
        why = "" if done else _why_give_up(options, last, distance, pace)
        if options.keep.wants(k) or (options.keep.last and (done or why)):
            trace.append(last)
        if done or why:
            break
        if options.progress:
            options.progress(k, distance)
    else:
        why = "was lost to rounding"
    if limit and not (why or options.stop_is_asked):
        return replace(limit, iterations=k, trace=tuple(trace), strategy=""), why
    return replace(_as_it_stands(problem, options.chosen_method, last, value), trace=tuple(trace)), why


def _first_steps(problem: LQRProblem, options: Options) -> tuple[LQRIteration, ...]:
    """`auto` needs no recursion, but on a small problem its first steps are there to be shown."""
    if options.keep.ranges and problem.P0.size <= DRAWABLE_STATES:
        with suppress(NoAnswerError):
            shown = options._replace(method="vi", iterations=SHOWN_SWEEPS, keep=options.keep._replace(last=False))
            return _iterate(problem, shown, None)[0].trace
    return ()


def _tolerance(tol: float, size: float) -> float:
    """Absolute, but tighter for a small P, and no tighter than rounding allows for a large one."""
    return max(tol * min(1, size or 1), 1e-12 * size)


def _stops(options: Options, k: int, change: float | None) -> bool:
    return k == options.iterations or (change is not None and change < (options.stop_change or 0))


def _why_give_up(options: Options, last: LQRIteration, distance: float, pace: float | None) -> str:
    k, _, _, change = last
    if options.iterations is not None:
        return ""
    if k >= options.max_iter:
        return f"has not converged in {k:,} iterations"
    if change is None or pace is None or (options.stop_is_asked and distance < np.inf):
        return ""
    if change == 0 or (k >= PATIENCE and change <= 1e-12 * distance):
        return f"settles {distance:.3g} away from the least cost, at another root of the Riccati equation"
    if k >= PATIENCE and change <= pace * (1 + 1e-9) and change * (options.max_iter - k) < distance:
        return f"is still {distance:.3g} away after {k:,} iterations, too slow to arrive within {options.max_iter:,}"
    return ""


def _as_it_stands(problem: LQRProblem, method: str, last: LQRIteration, value: Quadratic) -> LQRSolution:
    """An iterate with the law that is greedy for it. One of policy iteration is the cost of u = -Kx."""
    step, gamma, average = problem.stage(0), problem.criterion.gamma, None
    if method == "pi" and last.K is not None:
        exact = steady.solve(under_law(problem, Law(last.K, 0 * step.r)), method)
        value, average = exact.value, exact.average_cost
    law = backup(step, gamma, value)[1]
    error = residual(Regulator.of(step, gamma), value.P, law.K, value.P)
    return LQRSolution(problem, method, False, last.k, *value, *law, error, average)


def _recursion(problem: LQRProblem, options: Options) -> Iterates:
    P = np.zeros_like(problem.P0) if options.init is None else options.init
    first = Quadratic(P, np.zeros(len(P)), 0.0).centred_on(problem.stage(0).target)
    return chain([(first, None)], backward(problem, first))


def _policies(problem: LQRProblem, options: Options) -> Iterates:
    step, gamma = problem.stage(0), problem.criterion.gamma
    reduction = reduce(Regulator.of(step, gamma), gamma, problem.stabilize)
    small = reduction.regulator
    if options.init_policy is None:
        K = newton.stabilising_gain(small.A, small.B)
    else:
        K = reduction.reduced_gain(np.asarray(options.init_policy, float))
    policies = newton.policy_iteration(small, K)
    first = list(islice(policies, 1))
    if not first:
        raise InputError("the first gain does not stabilise the system", "Give one that does, or none.")
    for P, K in chain(first, policies):
        yield Quadratic(reduction.whole_cost(P), 0 * step.q, 0.0), Law(reduction.whole_gain(K), 0 * step.r)
