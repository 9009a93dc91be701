"""What the questions about a policy share: the optimal solution, the problem that a policy induces, and lookahead."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
lazy from scipy.sparse import csr_array

from dpsolve.analysis.stages import ByTime, solve
from dpsolve.arithmetic import as_fractions
from dpsolve.errors import NoAnswerError
from dpsolve.model.arrays import EPS, Bools, Floats, Ints, owners
from dpsolve.model.factored import Derived, Mixture
from dpsolve.model.mdp import MDP, MEAN_ROUNDING, NO_ACTION, REWARD_ROUNDING
from dpsolve.model.options import Keep, Options
from dpsolve.model.policy import Policy, Rule, numbering
from dpsolve.model.problem import Problem
from dpsolve.model.solution import Lookahead, Solution
from dpsolve.model.submodels import induced_chain
from dpsolve.operators.sparse import best_per_state, expect
from dpsolve.solvers.iterates import Answer
from dpsolve.solvers.lookahead import look_ahead_in_parts
from dpsolve.solvers.translation import in_users_sign, operator_of, to_solver

SHARP_TOL = 1e-10  # a small problem is solved this well whatever was asked, so that ties and losses are true ones
WORTH_MERGING = 2_000_000  # entries in the rows of a randomised policy


def converged_solution(problem: Problem, options: Options, keep: Keep = Keep(), method: str | None = None) -> Solution:  # noqa: B008
    """Solve to convergence, whatever method or early stop the options ask for."""
    plain = options.to_convergence(problem.criterion)._replace(method=method, keep=keep)
    if not problem.drawable:
        return solve(problem, plain)
    try:
        return solve(problem, plain._replace(tol=min(options.tol, SHARP_TOL)))
    except NoAnswerError:
        return solve(problem, plain)


def lookahead_errors(solution: Solution) -> Floats | float:
    """The error to allow for in ties. What is not certified is taken as it stands."""
    return solution.error_bounds if solution.converged and solution.bias_is_certified else 0.0


def completed(problem: Problem, policy: Policy, actions: Ints | None = None) -> Policy:
    """The policy with a pair in every state.

    A state that it leaves out takes its action from `actions`, which are those of time 0, or else its first action.
    """
    rule = partial(_completed_rule, problem, policy, None if problem.time_varying else actions)
    return policy._replace(rule=ByTime(rule, depends_on_time(problem, policy)))


def depends_on_time(problem: Problem, policy: Policy) -> bool:
    return problem.time_varying or policy.times is not None


def induced_problem(problem: Problem, policy: Policy) -> Problem:
    """The Markov reward process that a completed policy induces, as a problem with one action in each state."""
    varies = depends_on_time(problem, policy)
    if problem.factored:
        following = Derived(problem.factored, policy=ByTime(partial(mixture_of, problem, policy), varies))
        return replace(problem, stage=following, time_varying=varies)
    return replace(problem, stage=ByTime(partial(_induced_stage, problem, policy), varies), time_varying=varies)


def look_ahead(
    problem: Problem, t: int, values: Floats, gain: Floats | None = None, errors: Floats | float = 0.0, **part: Any
) -> Lookahead:
    """One-step lookahead at time t: the Q-value of every action, from next values that are within `errors`.

    It marks the greedy actions. With a gain, those are the best by Q among the actions with the best next gain.
    A factored problem has one gain for all states, and takes the keywords of `Decisions` for a `part`.
    """
    if problem.is_exact:
        return _look_ahead_exactly(problem, t, values, gain)
    if problem.factored:
        basis = Answer(to_solver(problem, None, values), np.empty(0, np.int32), errors)
        return look_ahead_in_parts(problem, t, basis, False, **part)
    mdp, discount = problem.stage(t), max(problem.criterion.gamma, 1e-300)  # above 0, or 0 x inf would be NaN
    later = to_solver(problem, mdp, values)
    errors = np.abs(to_solver(problem, mdp, np.broadcast_to(errors, len(values))))
    q = mdp.reward + discount * expect(mdp, later)
    score = np.where(np.isnan(q), -np.inf, q)
    if gain is not None:
        gain = to_solver(problem, mdp, gain)
        score[~_may_be_best(mdp, expect(mdp, gain), expect(mdp, errors + _rounding(gain)))] = -np.inf
    greedy = _may_be_best(mdp, score, _rounding(mdp.reward) + discount * expect(mdp, errors + _rounding(later)))
    state, offered = mdp.state_of_pair, mdp.action != NO_ACTION
    return Lookahead(state[offered], mdp.action[offered], problem.sign * q[offered] + 0.0, greedy[offered])


def _look_ahead_exactly(problem: Problem, t: int, values: Floats, gain: Floats | None) -> Lookahead:
    mdp = problem.stage(t)
    state, action, q = operator_of(problem, t).q_values(to_solver(problem, mdp, values))
    score = np.where(q == q, q, -np.inf)
    if gain is not None:
        score[~_may_be_best(mdp, expect(mdp, to_solver(problem, mdp, gain)), 0)] = -np.inf
    offered = action != NO_ACTION
    return Lookahead(
        state[offered], action[offered], in_users_sign(problem, q[offered]), _may_be_best(mdp, score, 0)[offered]
    )


def _may_be_best(mdp: MDP, score: Floats, error: Floats | int) -> Bools:
    return score + error >= best_per_state(mdp, score - error)[mdp.state_of_pair]


def _rounding(values: Floats) -> Floats:
    """What rounding in the sweeps that made them may have put between two values that should tie."""
    return 128 * EPS * np.abs(np.nan_to_num(values, posinf=0, neginf=0))


def shortfall(problem: Problem, values: Floats, best: Floats, error: Floats | float) -> Floats:
    """How much worse than the best each value is; 0 where that is within the error, or both are the same infinity."""
    gap = problem.sign * np.subtract(best, values, out=np.zeros_like(best), where=best != values)
    lost = np.where(gap > error, gap, 0)
    return as_fractions(lost) if problem.is_exact else lost


def _completed_rule(problem: Problem, policy: Policy, actions: Ints | None, t: int) -> Rule:
    return policy.rule(t).completed(numbering(problem, t), actions)


def mixture_of(problem: Problem, policy: Policy, t: int) -> Mixture:
    """Each state's likeliest action, then its second likeliest, and so on."""
    pairs, rule = numbering(problem, t), policy.rule(t)
    if len(rule.pairs) == pairs.n_states:
        return [(pairs.action[rule.pairs], rule.probability)]
    starts, order = rule.starts(pairs), np.lexsort((-rule.probability, pairs.state_of_pair[rule.pairs]))
    counts, mixture = np.diff(starts), []
    for place in range(counts.max()):
        chosen = order[starts[:-1] + place * (place < counts)]
        mixture.append((pairs.action[rule.pairs[chosen]], rule.probability[chosen] * (place < counts)))
    return mixture


def _induced_stage(problem: Problem, policy: Policy, t: int) -> MDP:
    """One pair per state, whose reward and transitions are the averages over the policy's pairs."""
    mdp, rule = problem.stage(t), policy.rule(t)
    if len(rule.pairs) == mdp.n_states:
        return induced_chain(mdp, rule.pairs)
    starts, terms = rule.starts(mdp), rule.probability * mdp.reward[rule.pairs]
    reward = np.add.reduceat(terms, starts[:-1])
    error = cancelled = 0.0
    if not mdp.is_exact:
        size = np.add.reduceat(abs(terms), starts[:-1])
        size[size == np.inf] = 0.0
        rounding = (np.diff(starts) + 2) * EPS * size
        reward[abs(reward) <= rounding] = 0.0  # or rounding alone would make an undiscounted total infinite
        error = mdp.reward_error + float(rounding.max())
        excess = rounding + MEAN_ROUNDING * size - REWARD_ROUNDING * abs(reward)
        cancelled = min(mdp.reward_error, mdp.cancellation_error) + float(excess.max(initial=0, where=reward != 0))
    first_pair, action = np.arange(mdp.n_states + 1, dtype=np.int32), mdp.action[rule.likeliest(mdp)]
    rows = _mixed_rows(mdp, rule, starts)
    return MDP(first_pair, action, reward, None, *rows, error, mdp.epsilon, cancelled)


def _mixed_rows(mdp: MDP, rule: Rule, starts: Ints) -> tuple[Ints, Ints, Floats]:
    """The transition matrix of a randomised rule: row starts, next states and probabilities."""
    rows = mdp.rows(rule.pairs)
    if mdp.is_exact or np.diff(mdp.row_start)[rows].sum() < max(WORTH_MERGING, mdp.n_entries + 1):
        packed, entries = mdp.entries(rule.pairs)
        return packed[starts], mdp.next_state[entries], mdp.probability[entries] * rule.probability[owners(packed)]
    # Shared rows, written out for every pair, may not fit in memory.
    weights = csr_array((rule.probability, rows, starts), (mdp.n_states, mdp.n_rows))
    merged = weights @ csr_array((mdp.probability, mdp.next_state, mdp.row_start), (mdp.n_rows, mdp.n_states))
    return merged.indptr.astype(np.int32), merged.indices.astype(np.int32), merged.data
