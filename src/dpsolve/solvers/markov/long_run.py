"""The long-run share of time in each state: the limit of the mean of the first n distributions.

It is the sum, over the recurrent classes, of the probability of ending in the class times the class's stationary
distribution. That holds for periodic chains too. A stationary distribution is in proportion to the expected visits
between two returns to a reference state (Norris, "Markov Chains", theorem 1.7.5). So if x is out of balance by r, its
error is at most 2 sum |r_i| m_i, where m_i is the expected number of steps from i to the reference.
"""

from math import inf

import numpy as np

from dpsolve.model.arrays import Bools, Floats, Ints, sums_by
from dpsolve.model.mdp import MDP
from dpsolve.model.submodels import stopped
from dpsolve.model.tolerance import UNDERFLOW
from dpsolve.operators.sparse import expect
from dpsolve.solvers import tuning
from dpsolve.solvers.linalg.policy_evaluator import PolicyEvaluator
from dpsolve.solvers.markov.absorbing import AbsorbingChain, part_of
from dpsolve.solvers.markov.classes import Classes
from dpsolve.solvers.markov.flow import Estimate, imbalance, pushed

_NEARLY_ONE = 1 - 1e-10


def long_run(classes: Classes, start: Floats, tolerance: float) -> Estimate:
    """From this start distribution. Work stops once the error is within `tolerance`, or is only rounding."""
    chain, reachable = classes.chain, classes.reachable(start > 0)
    ending_in, error = _absorption(classes, start, reachable, tolerance / 2)
    kept = reachable & classes.recurrent
    states = np.flatnonzero(kept[classes.of_state]).astype(np.int32)
    shares, residual = np.zeros(chain.n_states, start.dtype), 0.0
    if len(states) == kept.sum():  # every one absorbs
        shares[states] = ending_in[classes.of_state[states]]
    else:
        group = (np.cumsum(kept) - 1)[classes.of_state[states]]
        own = stationary(part_of(chain, states), group, ending_in[kept], tolerance - min(error, tolerance / 2))
        shares[states], error, residual = own.probabilities, error + own.error, own.residual
    return Estimate(shares, error, residual)


def _absorption(classes: Classes, start: Floats, reachable: Bools, tolerance: float) -> tuple[Floats, float]:
    """The probability of ending in each class, and the error of that distribution."""
    chain, ends = classes.chain, reachable & classes.recurrent
    if ends.sum() == 1:
        return np.where(ends, chain.probability[0] ** 0, 0), 0.0
    arrivals, error = start, 0.0
    if len(transient := np.flatnonzero((reachable & ~ends)[classes.of_state]).astype(np.int32)):
        system = AbsorbingChain(part_of(chain, transient), classes.along_the_flow(transient), tolerance / 2)
        visits, error = system.visits(np.append(start[transient], 0), weighted=False)
        mass = np.zeros_like(start)
        mass[transient] = visits[:-1]
        arrivals = start + pushed(chain, mass)
    ending_in = sums_by(classes.of_state, arrivals, classes.count) * ends
    return ending_in / ending_in.sum(), 2 * error + chain.epsilon * (chain.n_entries + chain.n_states)


def stationary(chain: MDP, group: Ints, weights: Floats, tolerance: float) -> Estimate:
    """For a chain of recurrent classes alone: their stationary distributions, each scaled to sum to its weight."""
    if not chain.epsilon:
        return _by_visits(chain, group, weights, np.unique(group, return_index=True)[1], tolerance)
    if chain.n_states > tuning.CHAIN_ELIMINATED_STATES and (found := _by_iteration(chain, group, weights, tolerance)):
        return found
    # With a rare state for a reference, the returns would take too long for double precision.
    references = _likeliest(PolicyEvaluator(chain, _NEARLY_ONE).occupancy(), group)
    found = _by_visits(chain, group, weights, references, tolerance)
    better = _likeliest(found.probabilities, group)
    if found.error > max(tolerance, tuning.CHAIN_USEFUL_ERROR) and (better != references).any():
        return min(found, _by_visits(chain, group, weights, better, tolerance), key=lambda each: each.error)
    return found


def _likeliest(mass: Floats, group: Ints) -> Ints:
    """The state of each class with the most mass."""
    if not group.any():
        return np.array([np.argmax(mass)])
    order = np.lexsort((mass, group))
    return order[np.flatnonzero(np.diff(group[order], append=-1))]


def _by_visits(chain: MDP, group: Ints, weights: Floats, references: Ints, tolerance: float) -> Estimate:
    at_references = np.zeros(chain.n_states, chain.probability.dtype)
    at_references[references] = 1
    system = AbsorbingChain(stopped(chain, references), np.arange(chain.n_states), tolerance / 2)
    visits, error = system.visits(pushed(chain, at_references), weighted=True)
    cycles = sums_by(group, visits)
    shares = visits * (weights / cycles)[group]
    if not chain.epsilon:
        return Estimate(shares, 0.0)
    shares[shares < UNDERFLOW] = 0
    residual, _ = imbalance(chain, np.zeros(len(shares)), shares)
    # The error is relative to all the visits, and may all lie in the class whose visits are scaled up most.
    error *= float((weights / cycles).max() * cycles.sum())
    return Estimate(shares, 2 * error + chain.epsilon * (chain.n_states + 2), float(abs(residual).sum()))


def _by_iteration(chain: MDP, group: Ints, weights: Floats, tolerance: float) -> Estimate | None:
    """The power method, which is quickest for a chain that mixes in a few steps. None as soon as it proves slow."""
    shares, changes = (weights / np.bincount(group))[group], [inf] * 3
    goal = tolerance * float(weights.max()) / (8 * chain.n_states)
    while changes[-1] > max(goal, 4 * chain.epsilon):
        earlier, shares = shares, pushed(chain, shares)
        changes.append(float(abs(shares - earlier).sum()))
        if changes[-1] > changes[-4] * tuning.CHAIN_FAST_MIXING**3:
            if changes[-1] > tuning.CHAIN_ROUNDING_LEVEL:
                return None
            break
    waits = _longest_wait(chain, _likeliest(shares, group), 2 * len(changes))
    shares *= (weights / np.bincount(group, shares))[group]
    residual, noise = imbalance(chain, np.zeros(len(shares)), shares)
    error = 2 * float((abs(residual) + noise).sum() + UNDERFLOW) * waits + chain.epsilon * (chain.n_states + 2)
    if error > max(tolerance, tuning.CHAIN_USEFUL_ERROR):
        return None
    return Estimate(shares, error, float(abs(residual).sum()))


def _longest_wait(chain: MDP, references: Ints, most_steps: int) -> float:
    """At least the expected steps to a reference from any state: k / q, if k steps get there with probability q."""
    within, wait = np.zeros(chain.n_states), inf
    for steps in range(1, most_steps + 1):
        within[references] = 1
        within = expect(chain, within)
        least = float(within.min()) * (1 - steps * (chain.longest_row + 4) * chain.epsilon)
        previous, wait = wait, min(wait, steps / least if least > 0 else inf)
        if wait > 0.8 * previous and wait < inf:
            break
    return wait
