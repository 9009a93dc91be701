"""Runs a method as the options ask: when it stops, what is kept of the way, and whether it arrived."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice

import numpy as np

from dpsolve.errors import InputError, NoAnswerError
from dpsolve.model.layout import DRAWABLE_STATES
from dpsolve.model.lqr import Law, LQRIteration, LQRProblem, LQRSolution, LQRStage, Quadratic, largest
from dpsolve.model.options import SHOWN_SWEEPS, Options
from dpsolve.model.solution import KEPT_STAGE_VALUES
from dpsolve.solvers.lqr import newton, steady
from dpsolve.solvers.lqr.limit import reduce
from dpsolve.solvers.lqr.recursion import backup, backward
from dpsolve.solvers.lqr.regulator import Regulator, residual

PATIENCE = 1000  # steps of the recursion before its pace is judged
NAMES = {"vi": "The Riccati recursion", "pi": "Policy iteration"}

Iterates = Iterator[tuple[Quadratic, Law | None]]


def over_horizon(problem: LQRProblem, options: Options) -> LQRSolution:
    gamma, horizon = problem.criterion.gamma, problem.criterion.horizon or 0
    if options.init is not None:
        problem = replace(problem, P0=options.init)
    keeps_all = problem.P0.size * (horizon + 1) <= KEPT_STAGE_VALUES
    stages, trace = [], []
    later = final = problem.final
    for k, (value, law) in enumerate(chain([(final, None)], backward(problem, final))):
        wanted = options.keep.wants(k)
        watched = wanted or options.stop_is_asked or k == horizon
        change = largest(value.P - later.P) if k and watched else None
        is_last = k == horizon or (options.stop_is_asked and _stops(options, k, value, later))
        if keeps_all or wanted or is_last:
            stages.append(LQRStage(horizon - k, k, value, law))
        if wanted or (is_last and options.keep.last):
            trace.append(LQRIteration(k, value.P, law.K if law else None, change))
        if is_last:
            break
        if options.progress and k % 256 == 0:
            options.progress(k, np.inf)
        later = value
    step = problem.stage(max(0, horizon - max(k, 1)))
    error = residual(Regulator.of(step, gamma), value.P, law.K, later.P) if law else 0.0
    law = law or (backup(step, gamma, value)[1] if horizon else Law(0 * step.B.T, 0 * step.r))
    return LQRSolution(
        problem, options.chosen_method, k == horizon, k, *value, *law, error,
        trace=tuple(trace), stages=tuple(reversed(stages)), strategy="the Riccati recursion",
    )  # fmt: skip


def for_ever(problem: LQRProblem, options: Options) -> LQRSolution:
    """`vi` and `pi` are measured against the limit itself, since a small change proves nothing."""
    method = options.chosen_method
    if method == "auto" and not options.stop_is_asked:
        return replace(steady.solve(problem, method), trace=_first_steps(problem, options))
    try:
        limit = steady.solve(problem, method)
    except NoAnswerError:
        if not options.stop_is_asked:
            raise
        limit = None
    trace, verdict = [], ""
    before, pace = None, np.inf
    for k, (value, law) in enumerate(_policies(problem, options) if method == "pi" else _recursion(problem, options)):
        change = largest(value.P - before.P) if before else None
        distance = largest(value.P - limit.P) if limit else np.inf
        arrived = limit is not None and distance <= _tolerance(options.tol, largest(limit.P))
        is_last = _stops(options, k, value, before or value) if options.stop_is_asked else arrived
        if not is_last and options.iterations is None:
            verdict = _why_give_up(options, k, distance, change, pace)
        last = LQRIteration(k, value.P, law.K if law else None, change)
        if options.keep.wants(k):
            trace.append(last)
        if is_last or verdict:
            break
        if options.progress:
            options.progress(k, distance)
        before, pace = value, np.inf if change is None else change
    else:
        verdict = "was lost to rounding"
    if options.keep.last and not options.keep.wants(k):
        trace.append(last)
    if limit and arrived and not options.stop_is_asked:
        return replace(limit, iterations=k, trace=tuple(trace), strategy="")
    solution = replace(_as_it_stands(problem, method, k, value), converged=arrived, trace=tuple(trace))
    if verdict:
        raise NoAnswerError(f"{NAMES.get(method, NAMES['vi'])} {verdict}. Use --method auto.", solution)
    return solution


def _first_steps(problem: LQRProblem, options: Options) -> tuple[LQRIteration, ...]:
    """`auto` needs no recursion, but on a small problem its first steps are there to be shown."""
    if options.keep.ranges and problem.P0.size <= DRAWABLE_STATES:
        with suppress(NoAnswerError):
            shown = options._replace(method="vi", iterations=SHOWN_SWEEPS, keep=options.keep._replace(last=False))
            return for_ever(problem, shown).trace
    return ()


def _tolerance(tol: float, size: float) -> float:
    """Absolute, but tighter for a small P, and no tighter than rounding allows for a large one."""
    return max(tol * min(1, size or 1), 1e-12 * size)


def _stops(options: Options, k: int, value: Quadratic, before: Quadratic) -> bool:
    if k == options.iterations or k == 0 or options.stop_change is None:
        return k == options.iterations
    return max(largest(value.P - before.P), largest(value.p - before.p)) < options.stop_change


def _why_give_up(options: Options, k: int, distance: float, change: float | None, pace: float) -> str:
    if k >= options.max_iter:
        return f"has not converged in {k:,} iterations"
    if change is None or not 0 < distance < np.inf or options.stop_is_asked:
        return ""
    if change == 0 or (k >= PATIENCE and change <= 1e-12 * distance):
        return f"settles {distance:.3g} away from the least cost, at another root of the Riccati equation"
    if k >= PATIENCE and change <= pace and change * (options.max_iter - k) < distance:
        return f"is still {distance:.3g} away after {k:,} iterations, too slow to arrive within {options.max_iter:,}"
    return ""


def _as_it_stands(problem: LQRProblem, method: str, k: int, value: Quadratic) -> LQRSolution:
    """An iterate with the law that is greedy for it."""
    step, gamma = problem.stage(0), problem.criterion.gamma
    law = backup(step, gamma, value)[1]
    error = residual(Regulator.of(step, gamma), value.P, law.K, value.P)
    return LQRSolution(problem, method, False, k, *value, *law, error)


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
        raise InputError("The first gain does not stabilise the system, so its cost is infinite.", "Leave it out.")
    for P, K in chain(first, policies):
        yield Quadratic(reduction.whole_cost(P), 0 * step.q, 0.0), Law(reduction.whole_gain(K), 0 * step.r)
