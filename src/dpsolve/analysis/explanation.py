"""One Bellman backup in one state: the step that makes V_K from V_(K-1), or the equation of the limit."""

from typing import Any

import numpy as np

from dpsolve.analysis.reference import completed, limit, look_ahead, under
from dpsolve.errors import InputError
from dpsolve.model.arrays import Floats, Ints
from dpsolve.model.lqr import LQRProblem
from dpsolve.model.options import Keep, Options
from dpsolve.model.policy import Policy
from dpsolve.model.problem import Outcomes, Problem
from dpsolve.model.results.explanation import Explanation, LQRExplanation
from dpsolve.solvers import solve
from dpsolve.solvers.bellman import expect
from dpsolve.solvers.reporting import inward


def explain(problem: Problem, state: int, policy: Policy | None, options: Options) -> Explanation:
    policy = policy and completed(problem, policy)
    solved, (k, t) = under(problem, policy) if policy else problem, _which_step(problem, options)
    if k is None:
        solution = limit(solved, options, method=options.method)
        later, gain, error = solution.values, solution.gain, solution.error_bound
    else:
        solution = solve(solved, _sweeps(options, k))
        later, gain, error = next(step.values for step in solution.trace if step.k == k - 1), None, 0.0
    ahead = look_ahead(problem, t, later, gain, error) if policy or k else solution.decisions.lookahead
    _, action, q, optimal = (part[ahead.state == state] for part in ahead)
    mdp = problem.stage(t)
    pairs, chance, next_gain = mdp.first_pair[state] + np.arange(len(action)), None, None
    backup = problem.sign * float(np.nanmax(problem.sign * q[optimal], initial=-np.inf)) if len(action) else 0.0
    if policy and len(action):
        rule, chance = policy.rule(t), np.zeros(len(action))
        own = mdp.state_of_pair[rule.pairs] == state
        chance[rule.pairs[own] - pairs[0]] = rule.chance[own]
        backup = sum((chance[chance > 0] * q[chance > 0]).tolist())
    if gain is not None and np.ptp(gain) > 2 * error:
        next_gain = problem.sign * expect(mdp, inward(problem, mdp, gain))[pairs] + 0.0

    def outcomes(places: Ints) -> Outcomes:
        return problem.outcomes(t, np.full(len(places), state, np.int32), action[places])

    return Explanation(
        problem=problem,
        state=state,
        t=t,
        k=k,
        later=later,
        error_bound=error,
        action=action,
        q=q,
        optimal=optimal,
        outcomes=outcomes,
        backup=backup,
        value=float(solution.values[state]),
        chance=chance,
        gain=None if gain is None else float(gain[state]),
        next_gain=next_gain,
    )


def explain_riccati(problem: LQRProblem, x: Floats, options: Options) -> LQRExplanation:
    from dpsolve.solvers.lqr.recursion import backup

    (k, t), gamma = _which_step(problem, options), problem.criterion.gamma
    before = limit(problem, options, method=options.method) if k is None else solve(problem, _sweeps(options, k - 1))
    step, later = problem.stage(t), before.value
    now, law = backup(step, gamma, later)
    if k is None:  # among tied inputs, the limit's own law may be the only one that attains it
        now, law = later, before.law
    u, noise = law(x), float(np.vdot(later.P, step.W))
    cost, reached, ahead = float(step.cost(x, u)), step.move(x, u), gamma * step.B.T @ later.P
    return LQRExplanation(
        problem=problem,
        state=x,
        t=t,
        k=k,
        later=later,
        now=now,
        law=law,
        curvature=step.R + ahead @ step.B,
        coupling=step.N.T + ahead @ step.A,
        u=u,
        cost=cost,
        next_state=reached,
        noise_cost=noise,
        backup=cost + gamma * (float(later(reached)) + noise),
        average_cost=(k is None and before.average_cost) or 0.0,
    )


def _which_step(problem: Any, options: Options) -> tuple[int | None, int]:
    """The iteration that the backup makes, and the time at which it acts."""
    horizon = problem.criterion.horizon
    k = horizon if options.iterations is None else options.iterations
    if k == 0:
        cause = "with a horizon of 0 there is no backup" if horizon == 0 else "no backup makes V_0, which is given"
        raise InputError(cause, "--iterations 1 shows the first backup." * (horizon != 0))
    if k is not None and options.method not in (None, "auto", "vi"):
        raise InputError(f"only a sweep of vi can be explained, not one of {options.method}", "Leave out --method.")
    if horizon is not None and k > horizon:
        raise InputError(f"there is no iteration {k:,}: the horizon is {horizon:,}", "Iteration K has K steps to go.")
    return k, 0 if horizon is None else horizon - k


def _sweeps(options: Options, k: int) -> Options:
    return options._replace(
        method="vi", iterations=k, stop_change=None, init_policy=None, keep=Keep((range(k - 1, k),))
    )
