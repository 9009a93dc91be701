"""One Bellman backup in one state: the step that makes V_K from V_(K-1), or the Bellman equation at convergence."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from dpsolve.analysis.policies import completed, converged_solution, induced_problem, look_ahead, lookahead_errors
from dpsolve.errors import InputError
from dpsolve.model.arrays import Bools, Floats, Ints
from dpsolve.model.display import Displayed
from dpsolve.model.options import Keep, Options
from dpsolve.model.policy import Policy, numbering
from dpsolve.model.problem import Outcomes, Problem
from dpsolve.operators.sparse import expect
from dpsolve.solvers import solve
from dpsolve.solvers.translation import to_solver


@dataclass(frozen=True, eq=False, repr=False)
class Explanation(Displayed):
    problem: Problem
    state: int
    t: int
    k: int | None  # the backup makes V_k from V_(k-1); None for the Bellman equation of the converged values
    later: Floats  # per state: the values that the backup reads
    error_bound: float  # of those, if they are the converged values
    action: Ints  # the codes of the offered actions; none in a terminal state
    q: Floats
    optimal: Bools
    backup: float  # the best Q, or the mean under a given policy
    value: float  # as `run` reports it: under the average criterion, the backup less an offset
    probability: Floats | None = None  # of each action, under a given policy
    gain: float | None = None
    next_gain: Floats | None = None  # per action, where the gain is not the same in all states
    fractions: Self | None = None  # with `exact`: the same record, with fractions in place of the floats

    def outcomes(self, indices: Ints) -> Outcomes:
        """What may follow some of the actions, which are given by their indices in `action`."""
        if not len(indices):
            nothing = np.empty(0, np.int32)
            return Outcomes(nothing, np.empty(0), nothing, np.empty(0))
        return self.problem.outcomes(self.t, np.full(len(indices), self.state, np.int32), self.action[indices])

    def __repr__(self) -> str:
        return f"<explanation of one backup: {len(self.q):,} actions, value {float(self.value):.6g}>"


def explain(problem: Problem, state: int, policy: Policy | None, options: Options) -> Explanation:
    """The backup in this state: that of the optimal values, or of the policy's if one is given.

    It is the one that makes V_K if `options.iterations` is K, and with a horizon by default the one at time 0.
    """
    k, t = explained_step(problem, options)
    policy = policy and completed(problem, policy)
    solved = induced_problem(problem, policy) if policy else problem
    if k is None:
        solution = converged_solution(solved, options, method=options.method)
        later, gain, error = solution.values, solution.gain, solution.error_bound
    else:
        solution = solve(solved, sweep_options(options, k))
        later, gain, error = next(step.values for step in solution.trace if step.k == k - 1), None, 0.0
    is_optimum, errors = not (policy or k), 0.0 if k else lookahead_errors(solution)
    alone = np.array([state], np.int32)
    if is_optimum:
        ahead = solution.decisions.lookahead_in(alone)
    else:
        ahead = look_ahead(problem, t, later, gain, errors, states=alone)
    _, action, q, optimal = (part[ahead.state == state] for part in ahead)
    probability = next_gain = None
    backup = _best(problem, q[optimal]) if len(action) else solution.values.item(state)
    if policy and len(action):
        rule, probability = policy.rule(t), np.zeros(len(action), q.dtype)
        pairs = numbering(problem, t)
        own = pairs.state_of_pair[rule.pairs] == state
        probability[np.isin(action, pairs.action[rule.pairs[own]])] = rule.probability[own]
        backup = sum((probability[probability > 0] * q[probability > 0]).tolist())
    if gain is not None and np.ptp(gain) > 2 * (solution.gain_bound or 0.0):
        mdp = problem.factored.part(t, alone) if problem.factored else problem.stage(t)
        first = 0 if problem.factored else mdp.first_pair[state]
        later_gain = to_solver(problem, None if problem.factored else mdp, gain)
        next_gain = problem.sign * expect(mdp, later_gain)[first : first + len(action)] + 0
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
        backup=backup,
        value=solution.values.item(state),
        probability=probability,
        gain=None if gain is None else gain.item(state),
        next_gain=next_gain,
    )


def _best(problem: Problem, q: Floats) -> float:
    """Leaving out those that are NaN, where inf meets -inf."""
    return problem.sign * max((problem.sign * q[q == q]).tolist(), default=-np.inf)


def explained_step(problem: Any, options: Options) -> tuple[int | None, int]:
    """The iteration that the backup makes, and the time at which it acts."""
    horizon = problem.criterion.horizon
    k = horizon if options.iterations is None else options.iterations
    if k == 0 and horizon == 0:
        raise InputError("with a horizon of 0 there is no backup")
    if k == 0:
        raise InputError("no backup makes V_0, which is given", "--iterations 1 shows the first backup.")
    if k is not None and options.method not in (None, "auto", "vi"):
        raise InputError(f"only a sweep of vi can be explained, not one of {options.method}", "Leave out --method.")
    if horizon is not None and k > horizon:
        raise InputError(f"there is no iteration {k:,}: the horizon is {horizon:,}", "Iteration K has K steps to go.")
    return k, 0 if horizon is None else horizon - k


def sweep_options(options: Options, k: int) -> Options:
    """Options for k sweeps of value iteration that keep V_(k-1)."""
    return options._replace(
        method="vi", iterations=k, stop_change=None, init_policy=None, keep=Keep((range(k - 1, k),))
    )
