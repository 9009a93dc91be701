"""The compiled loop of the topological solver, which solves strongly connected components one after another.

A single state has a closed form. A larger component gets policy iteration with subtraction-free elimination. Where
that fills in too much, the chain usually mixes fast, so Gauss-Seidel value iteration is tried.
"""

from math import inf
from typing import NamedTuple

import numpy as np

from dpsolve.jit import Kernel, subroutine
from dpsolve.model.arrays import EPS, Bools, Floats, Ints
from dpsolve.model.mdp import MDP
from dpsolve.operators.advantage import Discount, Transitions
from dpsolve.solvers.components import FINISHED, Components, SearchSpace, search, search_space
from dpsolve.solvers.linalg.elimination import Factors, empty_factors, factor, substitute

_OUTSIDE = 2**31 - 1  # the position of a state that is not being eliminated


class Workspace(NamedTuple):
    search: SearchSpace
    chosen: Bools  # the policy's pairs, during a search
    position: Ints  # of each state in the order of elimination
    factors: Factors
    x: Floats


class Rewarded(NamedTuple):
    model: Transitions
    reward: Floats
    discount: Discount


class Limits(NamedTuple):
    goal: float  # a Bellman residual that will do
    states: int
    operations: float  # of an elimination, for each state of the component
    evaluations: int
    sweeps: int  # of value iteration
    improvement_sweeps: int  # after each evaluation


def workspace(mdp: MDP, size: int) -> Workspace:
    """For components of up to `size` states. Memory that is never written to costs nothing."""
    n_states, n_pairs = (mdp.n_states, mdp.n_pairs) if size > 1 else (0, 0)
    rank, position = np.full(n_states, FINISHED, np.int32), np.full(n_states, _OUTSIDE, np.int32)
    factors = empty_factors(size, min(4 * mdp.expanded_entries + 100_000, size * size), float)
    return Workspace(search_space(rank, size), np.zeros(n_pairs, bool), position, factors, np.empty(size))


@Kernel
def solve_components(
    first: int, last: int, problem: Rewarded, components: Components, limits: Limits, space: Workspace,
    values: Floats, policy: Ints,
) -> int:  # fmt: skip
    """Returns the first component that is left unsolved, which is `last` if there is none."""
    for component in range(first, last):
        low, high = components.start[component], components.start[component + 1]
        if high == low + 1:
            _back_up(problem, components.order[low], values, policy)
            continue
        states = components.order[low:high]
        if len(states) > limits.states:
            return component
        is_proper = _make_proper(problem, states, space, policy)
        if is_proper and _policy_iteration(problem, states, limits, space, values, policy):
            continue
        if not _value_iteration(problem, states, limits, values, policy):
            return component
    return last


@subroutine
def _value_iteration(problem: Rewarded, states: Ints, limits: Limits, values: Floats, policy: Ints) -> bool:
    """Gauss-Seidel sweeps, for as long as their contraction promises the goal soon. Says whether they reached it."""
    previous = inf
    for sweep in range(limits.sweeps if limits.goal else 0):
        change, _ = _sweep(problem, states, values, policy)
        if change <= limits.goal:
            return True
        rate = min(change / previous, 1.0)
        if sweep > 1 and not change * rate ** (limits.sweeps - sweep) <= limits.goal:
            break
        previous = max(change, limits.goal)
    return False


@subroutine
def _policy_iteration(
    problem: Rewarded, states: Ints, limits: Limits, space: Workspace, values: Floats, policy: Ints
) -> bool:
    """Improves by Gauss-Seidel sweeps, which carry a change along a whole path. Says whether it reached the optimum."""
    for _ in range(limits.evaluations):
        if not _evaluate(problem, states, limits, space, values, policy):
            return False
        for sweep in range(limits.improvement_sweeps):
            change, has_switched = _sweep(problem, states, values, policy)
            if change <= limits.goal or (sweep == 0 and not has_switched):
                return True
            if not has_switched:
                break
    return False


@subroutine
def _sweep(problem: Rewarded, states: Ints, values: Floats, policy: Ints) -> tuple[float, bool]:
    """Returns the largest change of a value, and whether an action was replaced."""
    change, has_switched = 0.0, False
    for state in states:
        value, pair = values[state], policy[state]
        _back_up(problem, state, values, policy)
        change, has_switched = max(change, abs(values[state] - value)), has_switched | (policy[state] != pair)
    return change, has_switched


@subroutine
def _back_up(problem: Rewarded, state: int, values: Floats, policy: Ints) -> None:
    """In place. The action is replaced only by one that is better beyond rounding."""
    model, reward, _ = problem
    own = chosen = policy[state]
    best, best_error = _value_until_leaving(problem, own, state, values)
    for pair in range(model.first_pair[state], model.first_pair[state + 1]):
        if pair != own and reward[pair] > -inf:
            value, error = _value_until_leaving(problem, pair, state, values)
            if value - error > best + best_error:
                chosen, best, best_error = pair, value, error
    values[state], policy[state] = best, chosen


@subroutine
def _value_until_leaving(problem: Rewarded, pair: int, state: int, values: Floats) -> tuple[float, float]:
    """The value of repeating an action until the state is left, and about how far rounding may have moved it."""
    model, reward, discount = problem.model, problem.reward[pair], problem.discount
    first, last = model.row_start[model.rows[pair]], model.row_start[model.rows[pair] + 1]
    total = size = moving = 0.0
    has_loop = False
    for entry in range(first, last):
        if model.next_state[entry] == state:
            has_loop = True
        else:
            term = model.probability[entry] * values[model.next_state[entry]]
            total, size, moving = total + term, size + abs(term), moving + model.probability[entry]
    value, error = reward + discount.gamma * total, (2 + last - first) * EPS * (abs(reward) + size)
    if has_loop:
        leaving = discount.rate + discount.gamma * moving
        if leaving == 0:
            return -inf, 0.0
        value, error = value / leaving, error / leaving
    return value, error if error < inf else 0.0


@subroutine
def _evaluate(problem: Rewarded, states: Ints, limits: Limits, space: Workspace, values: Floats, policy: Ints) -> bool:
    """One policy's chain falls into much smaller components than the model does, and only those are eliminated."""
    model, reward, discount = problem
    for state in states:
        space.search.rank[state], space.chosen[policy[state]] = 0, True
    count = search(model, space.chosen, states, space.search)
    for state in states:
        space.chosen[policy[state]] = False
    operations = limits.operations * len(states) + 5000
    for block in range(count):
        members = space.search.order[space.search.start[block] : space.search.start[block + 1]]
        size, pair = len(members), policy[members[0]]
        if size == 1:
            values[members[0]] = _value_until_leaving(problem, pair, members[0], values)[0]
            continue
        for i in range(size):
            space.position[members[i]], values[members[i]] = i, 0.0
        spent = factor(model, policy, discount, members, size, space.position, space.factors, operations / size)
        for i in range(size):
            pair, on_leaving = policy[members[i]], 0.0
            for entry in range(model.row_start[model.rows[pair]], model.row_start[model.rows[pair] + 1]):
                on_leaving += model.probability[entry] * values[model.next_state[entry]]
            space.x[i], space.position[members[i]] = reward[pair] + discount.gamma * on_leaving, _OUTSIDE
        if spent < 0:
            return False
        substitute(space.factors, size, space.x)
        for i in range(size):
            values[members[i]] = space.x[i]
        operations -= spent
    return True


@subroutine
def _make_proper(problem: Rewarded, states: Ints, space: Workspace, policy: Ints) -> bool:
    """Gives each state that the policy does not lead out of the component an action that does. Says if it could."""
    model, reward, discount = problem
    position, waiting, count = space.position, space.search.stack, len(states)
    for i in range(count):
        position[states[i]], waiting[i] = 0, states[i]
    visits, any_action = 50 * count + 5000, False
    while count and visits > 0:
        visits, before, count = visits - count, count, 0
        for state in waiting[:before]:
            for pair in range(model.first_pair[state], model.first_pair[state + 1]):
                if (any_action or pair == policy[state]) and reward[pair] > -inf:
                    first, last = model.row_start[model.rows[pair]], model.row_start[model.rows[pair] + 1]
                    leads_out = first == last or discount.rate > 0
                    for entry in range(first, last):
                        leads_out |= position[model.next_state[entry]] == _OUTSIDE
                    if leads_out:
                        policy[state], position[state] = pair, _OUTSIDE
                        break
            if position[state] != _OUTSIDE:
                waiting[count], count = state, count + 1
        any_action |= count == before
    for state in waiting[:count]:
        position[state] = _OUTSIDE
    return not count
