"""The advantage of each pair of a stored model over given values: r + gamma E[V(s')] - V(s).

It is summed in differences V(s') - V(s). Its rounding is then that of what changes in one step, however large V is and
however seldom the state is left. The same loops run on doubles and on numbers with more digits. Fractions,
which have no rounding to keep small, are summed as they stand.
"""

from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from dpsolve.jit import Kernel, subroutine
from dpsolve.model.arrays import EPS, Floats, Ints
from dpsolve.model.mdp import MDP
lazy from dpsolve.operators.fractions import lookahead


class Discount(NamedTuple):
    gamma: float
    rate: float  # 1 - gamma, to full relative precision
    rate_error: float


def discount(gamma: Any) -> Discount:
    """Near 1, a double holds few digits of 1 - gamma. If it prints as a short decimal, that is what is meant."""
    if not isinstance(gamma, float | int):  # it has all its digits
        return Discount(gamma, 1 - gamma, 0.0)
    gamma = float(gamma)
    if (1 - gamma).as_integer_ratio()[0] <= 1:  # a power of two, or 0
        return Discount(gamma, 1 - gamma, 0.0)
    decimal = Decimal(repr(gamma))
    if len(decimal.as_tuple().digits) <= 15:
        return Discount(gamma, float(1 - decimal), 0.0)
    return Discount(gamma, 1 - gamma, EPS / 4)


def discount_for(mdp: MDP, gamma: Any) -> Discount:
    """Whole numbers mix with every kind of number, where floats would spoil a fraction."""
    return Discount(1, 0, 0.0) if gamma == 1 and mdp.probability.dtype.hasobject else discount(gamma)


class Transitions(NamedTuple):
    """A model's arrays, as kernels take them."""

    first_pair: Ints
    rows: Ints
    row_start: Ints
    next_state: Ints
    probability: Floats


def transitions(mdp: MDP) -> Transitions:
    return Transitions(mdp.first_pair, mdp.every_row, mdp.row_start, mdp.next_state, mdp.probability)


def advantage(mdp: MDP, gamma: float, reward: Floats, values: Floats) -> tuple[Floats, Floats]:
    """Each pair's advantage, and the most that rounding, in the sum or in the model's numbers, may have moved it."""
    if mdp.is_exact:
        ahead = lookahead(mdp, gamma, reward, values)
        return ahead.reduced(ahead.numbers - (values * ahead.scale)[mdp.state_of_pair]), np.zeros(mdp.n_pairs, object)
    lead, noise = np.empty(mdp.n_pairs, mdp.probability.dtype), np.empty(mdp.n_pairs, mdp.probability.dtype)
    work, model = mdp.n_pairs + mdp.expanded_entries, transitions(mdp)
    _advantage.over(mdp.n_states, work, model, reward, discount_for(mdp, gamma), mdp.data_epsilon, values, lead, noise)
    return lead, noise


def improved_policy(mdp: MDP, gamma: float, values: Floats, policy: Ints, least_lead: float = 0.0) -> Ints:
    """Howard's improvement step. An action is replaced only by one that is better beyond its state's rounding."""
    if mdp.is_exact:
        q = lookahead(mdp, gamma, mdp.reward, values).numbers
        best = np.flatnonzero(q == np.maximum.reduceat(q, mdp.first_pair[:-1])[mdp.state_of_pair]).astype(np.int32)
        first_best = best[np.searchsorted(best, mdp.first_pair[:-1])]
        return np.where(q[first_best] > q[policy], first_best, policy)
    better, work = policy.astype(np.int32), mdp.n_pairs + mdp.expanded_entries
    epsilons = mdp.data_epsilon, mdp.epsilon, least_lead
    _improve.over(mdp.n_states, work, transitions(mdp), mdp.reward, discount_for(mdp, gamma), *epsilons, values, better)
    return better


@subroutine
def pair_advantage(
    model: Transitions, pair: int, state: int, reward: float, discount: Discount, epsilon: float, values: Floats
) -> tuple[float, float]:
    first, last = model.row_start[model.rows[pair]], model.row_start[model.rows[pair] + 1]
    here = values[state]
    total = size = 0 * discount.rate
    for entry in range(first, last):
        change = model.probability[entry] * (values[model.next_state[entry]] - here)
        total += change
        size += abs(change)
    lost = discount.rate * here if first < last else here
    noise = (3 + last - first) * epsilon * (
        abs(reward) + discount.gamma * size + abs(lost)
    ) + discount.rate_error * abs(here)
    return reward + discount.gamma * total - lost, noise


@subroutine
def probability_of_moving(model: Transitions, pair: int, state: int, discount: Discount) -> float:
    """Of leaving the state, where a discount is a probability of stopping."""
    first, last = model.row_start[model.rows[pair]], model.row_start[model.rows[pair] + 1]
    moving = discount.rate if first < last else discount.rate + discount.gamma
    for entry in range(first, last):
        if model.next_state[entry] != state:
            moving += discount.gamma * model.probability[entry]
    return moving


@Kernel
def _advantage(
    start: int, stop: int, model: Transitions, reward: Floats, discount: Discount, epsilon: float, values: Floats,
    lead: Floats, noise: Floats,
) -> None:  # fmt: skip
    for state in range(start, stop):
        for pair in range(model.first_pair[state], model.first_pair[state + 1]):
            lead[pair], noise[pair] = pair_advantage(model, pair, state, reward[pair], discount, epsilon, values)


@Kernel
def _improve(
    start: int, stop: int, model: Transitions, reward: Floats, discount: Discount, data_epsilon: float, epsilon: float,
    least_lead: float, values: Floats, policy: Ints,
) -> None:  # fmt: skip
    for state in range(start, stop):
        if model.first_pair[state] + 1 == model.first_pair[state + 1]:
            continue
        own = policy[state]
        bar, own_noise = pair_advantage(model, own, state, reward[own], discount, data_epsilon, values)
        for pair in range(model.first_pair[state], model.first_pair[state + 1]):
            lead, noise = pair_advantage(model, pair, state, reward[pair], discount, data_epsilon, values)
            if lead - bar > noise + own_noise + least_lead:
                # The values themselves are rounded, which counts in proportion to the probability of moving.
                moving = probability_of_moving(model, pair, state, discount)
                if lead - bar > noise + own_noise + 8 * epsilon * moving * abs(values[state]):
                    policy[state], bar, own_noise = pair, lead, noise
