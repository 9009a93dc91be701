"""A bound for each state of a discounted or stochastic shortest path problem.

Let A be the advantages over given values V. Then V* - V is the optimal value of the problem whose rewards are A. So if
some w satisfies w(s) >= A(s, a) + gamma E[w(s')] for every pair, V + w is a supersolution of the Bellman equation and
V* <= V + w (Bertsekas, Dynamic Programming and Optimal Control II, 3.2). If |A| may stand in place of A for the tied
pairs, every policy of those is worth at least V - w as well.

Such a w is found by solving that problem with a small margin on each reward, and is then checked by one backup. The
check is the proof: a fault in the solver can cost time but not truth. A state's bound depends only on the states that
its tied actions can reach.
"""

from math import inf
from typing import NamedTuple, Protocol

import numpy as np

from dpsolve.errors import NoAnswerError
from dpsolve.jit import Kernel
from dpsolve.model.arrays import Bools, Floats, Ints
from dpsolve.model.mdp import MDP
from dpsolve.model.tolerance import UNDERFLOW, Tolerance
from dpsolve.operators.advantage import (
    Discount,
    Transitions,
    discount_for,
    pair_advantage,
    probability_of_moving,
    transitions,
)

TIE = 64  # in last digits of a state's value: how far rounding may part actions that are equally good


class Solver(Protocol):
    """Optimal values and a policy for other rewards on one model's transitions."""

    @property
    def is_normwise(self) -> bool: ...

    def solve(self, reward: Floats, policy: Ints, goal: float, /) -> tuple[Floats, Ints]: ...


class Certified(NamedTuple):
    values: Floats
    policy: Ints
    bounds: Floats
    tied: Bools  # the pairs of which every policy is within the bounds of the values; the policy's are among them
    ties_are_sharp: bool = False  # they were judged on more digits than the values hold

    def excess(self, tolerance: Tolerance) -> float:
        """The largest ratio of a bound to what the tolerance allows."""
        ratios = self.bounds / np.maximum(tolerance.absolute, tolerance.relative * np.abs(self.values))
        return float(np.nan_to_num(ratios, nan=inf, posinf=inf).max())


class Candidate(NamedTuple):
    """Values and a proper policy that are nearly optimal. `reward_error` is how far each pair's reward may be off."""

    values: Floats
    policy: Ints
    reward_error: Floats | None = None


def residual_rewards(mdp: MDP, gamma: float, candidate: Candidate) -> tuple[Floats, Floats, Bools]:
    """For each pair: what w has to cover, that with a margin added, and whether it ties."""
    needed, padded = np.empty((2, mdp.n_pairs), mdp.probability.dtype)
    tied = np.empty(mdp.n_pairs, bool)
    errors = np.empty(0) if candidate.reward_error is None else candidate.reward_error
    if mdp.reward_error:
        errors = mdp.reward_errors + errors if len(errors) else mdp.reward_errors
    _residual_rewards.over(
        mdp.n_states, mdp.n_pairs + mdp.expanded_entries, transitions(mdp), mdp.reward, errors,
        discount_for(mdp, gamma), mdp.data_epsilon, mdp.epsilon, *candidate[:2], needed, padded, tied,
    )  # fmt: skip
    return needed, padded, tied


def constant_bound(mdp: MDP, gamma: float, candidate: Candidate) -> float:
    """With gamma < 1, a constant w will do. This is MacQueen's bound, less the rounding that large values bring."""
    needed = float(residual_rewards(mdp, gamma, candidate)[0].max())
    return max(needed / (1 - gamma - mdp.data_epsilon / 4) * (1 + 4 * mdp.epsilon), UNDERFLOW)


def certify(mdp: MDP, gamma: float, candidate: Candidate, solver: Solver) -> Certified:
    """The bounds are infinite if no w is found."""
    values, policy, _ = candidate
    needed, padded, tied = residual_rewards(mdp, gamma, candidate)
    # The same margin for all states gives wider bounds, but lets an iterative solver find w roughly.
    least_margin = float(padded[policy].max()) if solver.is_normwise else 0.0
    if ((values != 0) & (abs(values) < UNDERFLOW**0.5)).any():  # products of such values may have underflowed
        least_margin = max(least_margin, UNDERFLOW * 1e-20)
    if least_margin:
        padded += least_margin
    model, work, discount = transitions(mdp), mdp.n_pairs + mdp.expanded_entries, discount_for(mdp, gamma)
    for _ in range(2):
        try:
            w, _ = solver.solve(padded, policy, least_margin / 2)
        except NoAnswerError:
            break
        if all(_is_supersolution.over(mdp.n_states, work, model, needed, discount, mdp.data_epsilon, w)):
            return Certified(values, policy, w, tied)
        # Where V is 0 the margin may have been too, and left no room for the rounding of w itself.
        padded += (TIE * mdp.epsilon * abs(w))[mdp.state_of_pair]
    return Certified(values, policy, np.full(mdp.n_states, inf), tied)


@Kernel
def _residual_rewards(
    start: int, stop: int, model: Transitions, reward: Floats, errors: Floats, discount: Discount,
    data_epsilon: float, epsilon: float, values: Floats, policy: Ints, needed: Floats, padded: Floats, tied: Bools,
) -> None:  # fmt: skip
    for state in range(start, stop):
        # What rounding leaves in the state's value. A pair's advantage feels that as far as it leaves the state.
        own, noise = pair_advantage(model, policy[state], state, reward[policy[state]], discount, data_epsilon, values)
        moving = probability_of_moving(model, policy[state], state, discount)
        own, digit = (abs(own) + noise) / moving if moving else abs(own) + noise, epsilon * abs(values[state])
        for pair in range(model.first_pair[state], model.first_pair[state + 1]):
            lead, noise = pair_advantage(model, pair, state, reward[pair], discount, data_epsilon, values)
            noise += errors[pair] if len(errors) else 0
            moving = probability_of_moving(model, pair, state, discount)
            tied[pair] = pair == policy[state] or lead + noise >= -moving * max(4 * own, TIE * digit)
            needed[pair] = (abs(lead) if tied[pair] else lead) + noise
            padded[pair] = needed[pair] + noise / 4 + moving * (own + digit) / 4


@Kernel
def _is_supersolution(
    start: int, stop: int, model: Transitions, needed: Floats, discount: Discount, epsilon: float, w: Floats
) -> bool:
    holds = True
    for state in range(start, stop):
        holds &= 0 <= w[state] < inf
        for pair in range(model.first_pair[state], model.first_pair[state + 1]):
            excess, noise = pair_advantage(model, pair, state, needed[pair], discount, epsilon, w)
            holds &= excess + noise <= 0
    return holds
