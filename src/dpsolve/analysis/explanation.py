"""One Bellman backup in one state: the step that makes V_K from V_(K-1), or the equation of the limit."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from dpsolve.analysis.reference import completed, limit, look_ahead, under
from dpsolve.errors import InputError
from dpsolve.model.arrays import Bools, Floats, Ints
from dpsolve.model.display import Displayed
from dpsolve.model.options import Keep, Options
from dpsolve.model.policy import Policy
from dpsolve.model.problem import Outcomes, Problem
from dpsolve.operators.sparse import expect
from dpsolve.solvers import solve
from dpsolve.solvers.translation import to_solver


@dataclass(frozen=True, eq=False, repr=False)
class Explanation(Displayed):
    problem: Problem
    state: int
    t: int
    k: int | None  # the backup makes V_k from V_(k-1); None for the equation that the limit satisfies
    later: Floats  # per state: the values that it reads
    error_bound: float  # of those, where they stand for a limit
    action: Ints  # the codes on offer; none in a terminal state
    q: Floats
    optimal: Bools
    outcomes: Callable[[Ints], Outcomes]  # of some of the actions, by their place in `action`
    backup: float  # the best Q, or the mean under a given policy
    value: float  # as `run` reports it: under the average criterion, the backup less an offset
    probability: Floats | None = None  # of each action, under a given policy
    gain: float | None = None
    next_gain: Floats | None = None  # per action, where the gain is not the same in all states

    def __repr__(self) -> str:
        return f"<explanation of one backup: {len(self.q):,} actions, value {self.value:.6g}>"


def explain(problem: Problem, state: int, policy: Policy | None, options: Options) -> Explanation:
    policy = policy and completed(problem, policy)
    solved, (k, t) = under(problem, policy) if policy else problem, explained_step(problem, options)
    if k is None:
        solution = limit(solved, options, method=options.method)
        later, gain, error = solution.values, solution.gain, solution.error_bound
    else:
        solution = solve(solved, sweep_options(options, k))
        later, gain, error = next(step.values for step in solution.trace if step.k == k - 1), None, 0.0
    ahead = look_ahead(problem, t, later, gain, error) if policy or k else solution.decisions.lookahead
    _, action, q, optimal = (part[ahead.state == state] for part in ahead)
    mdp = problem.stage(t)
    pairs, probability, next_gain = mdp.first_pair[state] + np.arange(len(action)), None, None
    backup = problem.sign * float(np.nanmax(problem.sign * q[optimal], initial=-np.inf)) if len(action) else 0.0
    if policy and len(action):
        rule, probability = policy.rule(t), np.zeros(len(action))
        own = mdp.state_of_pair[rule.pairs] == state
        probability[rule.pairs[own] - pairs[0]] = rule.probability[own]
        backup = sum((probability[probability > 0] * q[probability > 0]).tolist())
    if gain is not None and np.ptp(gain) > 2 * error:
        next_gain = problem.sign * expect(mdp, to_solver(problem, mdp, gain))[pairs] + 0.0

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
        probability=probability,
        gain=None if gain is None else float(gain[state]),
        next_gain=next_gain,
    )


def explained_step(problem: Any, options: Options) -> tuple[int | None, int]:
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


def sweep_options(options: Options, k: int) -> Options:
    return options._replace(
        method="vi", iterations=k, stop_change=None, init_policy=None, keep=Keep((range(k - 1, k),))
    )
