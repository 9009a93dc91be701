"""One-step lookahead in a few states, at a cost that does not grow with the number of the others' actions."""

import numpy as np

from dpsolve.model.arrays import EPS, Floats, Ints
from dpsolve.model.mdp import NO_ACTION
from dpsolve.model.problem import Problem
from dpsolve.model.solution import Decisions, Lookahead
from dpsolve.solvers import translation


def look_ahead_in(problem: Problem, t: int, values: Floats, states: Ints) -> Lookahead:
    """The Q-value of each action of these states (ascending) on the given next values, with the greedy ones marked."""
    later = _as_rewards(problem, t, values)
    with np.errstate(invalid="ignore"):
        state, action, q = translation.operator_of(problem, t).q_values(later, states)
    firsts = np.flatnonzero(np.diff(state, prepend=-1))
    score = np.where(q == q, q, -np.inf)
    best = np.repeat(np.maximum.reduceat(score, firsts), np.diff(firsts, append=len(q))) if len(q) else q
    greedy = q >= (best if problem.is_exact else best - 256 * EPS * np.where(np.isfinite(best), np.abs(best), 0.0))
    offered = action != NO_ACTION
    return Lookahead(state[offered], action[offered], translation.in_users_sign(problem, q[offered]), greedy[offered])


def offered_actions(problem: Problem, t: int, states: Ints) -> tuple[Ints, Ints]:
    """The state and the action code of each pair of these states (ascending)."""
    ahead = look_ahead_in(problem, t, np.zeros(len(problem.states)), states)
    return ahead.state, ahead.action


def restricted(lookahead: Lookahead, states: Ints) -> Lookahead:
    """The part of a lookahead that is about these states (ascending)."""
    kept = np.append(states, -1)[states.searchsorted(lookahead.state)] == lookahead.state
    return Lookahead._make(part[kept] for part in lookahead)


def first_optimal(ahead: Lookahead, n_states: int, t: int = 0) -> Decisions:
    """The decisions that take each state's first marked action."""
    action = np.full(n_states, NO_ACTION, np.int32)
    action[ahead.state[ahead.optimal][::-1]] = ahead.action[ahead.optimal][::-1]
    return Decisions(t, action, lambda: ahead)


def greedy_policy(problem: Problem, values: Floats) -> Ints:
    """The code of an action that is greedy for these values, in every state."""
    operator, later = translation.operator_of(problem, 0), _as_rewards(problem, 0, values)
    return operator.actions(operator.backup(np.nan_to_num(later, posinf=1e300, neginf=-1e300)).policy)[: len(values)]


def _as_rewards(problem: Problem, t: int, values: Floats) -> Floats:
    return translation.to_solver(problem, None if problem.factored else problem.stage(t), values)
