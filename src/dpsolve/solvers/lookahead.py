"""The value of each action in each state, and which actions the error bounds leave possibly optimal."""

from functools import partial
from math import inf

import numpy as np

from dpsolve.model.arrays import Bools, Floats, Ints
from dpsolve.model.mdp import MDP, NO_ACTION
from dpsolve.model.problem import Problem
from dpsolve.model.solution import Decisions, Lookahead
from dpsolve.operators.base import BellmanOperator, QValues
from dpsolve.operators.sparse import SparseOperator
from dpsolve.solvers import translation
from dpsolve.solvers.iterates import Answer
lazy from dpsolve.operators.implicit import OnTheFlyOperator, is_within


def decisions(
    problem: Problem, t: int, action: Ints, answer: Answer, is_final: bool = True, own_only: bool = False
) -> Decisions:
    """For a lookahead on the answer's values, which is done when it is first asked for.

    Unless the answer is final, its values are taken as they stand and the greedy actions are marked. With `own_only`
    no action is marked but the policy's.
    """
    action = action[: len(problem.states)]
    basis = answer._replace(policy=action, bounds=answer.bounds if is_final else 0.0)
    if problem.factored:
        return Decisions(t, action, partial(look_ahead_in_parts, problem, t, basis, own_only), in_parts=True)
    return Decisions(t, action, partial(_look_ahead, problem, t, basis, own_only))


def _look_ahead(problem: Problem, t: int, basis: Answer, own_only: bool) -> Lookahead:
    operator = translation.operator_of(problem, t)
    state, action, q = ahead = operator.q_values(basis.values)
    q = q if basis.q is None else basis.q
    optimal = np.zeros(len(q), bool) if own_only else _optimal(operator, ahead._replace(q=q), basis)
    offered = action != NO_ACTION
    state, action = state[offered], action[offered]
    return Lookahead(
        state,
        action,
        translation.in_users_sign(problem, q[offered]),
        optimal[offered] | (action == basis.policy[state]),
    )


def look_ahead_in_parts(
    problem: Problem, t: int, basis: Answer, own_only: bool, states: Ints | None = None, optimal_only: bool = False
) -> Lookahead:
    """Without the stored model, and so with the largest bound for every state. The basis may have no policy."""
    if optimal_only and own_only:
        acting = np.flatnonzero(basis.policy != NO_ACTION).astype(np.int32)
        return Lookahead(acting, basis.policy[acting], np.broadcast_to(np.nan, len(acting)), np.ones(len(acting), bool))
    operator = translation.operator_of(problem, t)
    assert isinstance(operator, OnTheFlyOperator)
    relative, absolute = operator.rounding
    size = float(np.abs(basis.values).max(initial=0, where=np.isfinite(basis.values)))
    margin = 2 * (operator.gamma * basis.bound + 4 * relative * size + absolute)
    with np.errstate(invalid="ignore"):
        if optimal_only:
            state, action, q = operator.near_best(basis.values, margin)
            optimal = np.ones(len(q), bool)
        else:
            state, action, q = operator.q_values(basis.values, states)
            optimal = is_within(state, q, margin) & (not own_only)
    state, action, q, optimal = (part[action != NO_ACTION] for part in (state, action, q, optimal))
    if len(basis.policy):
        optimal |= action == basis.policy[state]
    return Lookahead(state, action, translation.in_users_sign(problem, q), optimal)


def optimal_pairs(mdp: MDP, answer: Answer) -> Bools:
    """The pairs of an undiscounted model that an answer leaves possibly optimal."""
    operator = SparseOperator(mdp, 1.0)
    return _optimal(operator, operator.q_values(answer.values), answer)


def _optimal(operator: BellmanOperator, ahead: QValues, answer: Answer) -> Bools:
    if answer.optimal is not None:
        return answer.optimal
    if answer.keeps_gain is None:
        return possibly_optimal(operator, ahead, answer.values, answer.bounds)
    ahead = ahead._replace(q=np.where(answer.keeps_gain, ahead.q, -inf))
    return answer.keeps_gain & possibly_optimal(operator, ahead, answer.values, answer.bounds)


def possibly_optimal(operator: BellmanOperator, ahead: QValues, values: Floats, bounds: Floats | float) -> Bools:
    """The actions whose Q-value, given the bounds on the values that it reads, may be the greatest in its state."""
    if np.max(bounds) == inf:
        return np.ones(len(ahead.q), bool)
    firsts = np.flatnonzero(np.diff(ahead.state, prepend=-1))
    counts = np.diff(firsts, append=len(ahead.q))
    relative, absolute = operator.rounding
    if not relative:  # fractions tie only if they are equal
        return ahead.q == np.repeat(np.maximum.reduceat(np.where(ahead.q == ahead.q, ahead.q, -inf), firsts), counts)
    uncertain = bounds + 2 * relative * np.where(np.isfinite(values), np.abs(values), 0.0)
    # T is affine for each action, so this is the discounted mean of the uncertainty of its next states.
    with np.errstate(invalid="ignore"):
        spread = operator.q_values(values + uncertain).q - ahead.q
    error = np.where(np.isfinite(spread), spread + 2 * relative * np.abs(ahead.q) + absolute, 0.0)
    assured = np.fmax.reduceat(ahead.q - error, firsts)
    return ahead.q + error >= np.repeat(assured, counts)
