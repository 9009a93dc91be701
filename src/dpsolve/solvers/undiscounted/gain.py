"""The optimal gain with a bound, for models whose bias is beyond double precision.

Inside a maximal end component the optimal gain is one number. For any h it lies between the least and the greatest of
Th - h there (Odoni), and the discounted value tends to such an h as the discount vanishes (Puterman, Markov Decision
Processes, 8.2). What remains is to choose an end component, which is a stochastic shortest path problem in which each
pays its gain once (Ashok, Chatterjee, Daca, Křetínský and Meggendorfer, 2017).
"""

from collections.abc import Iterator
from contextlib import suppress
from math import inf
from typing import NamedTuple

import numpy as np

from dpsolve.errors import NoAnswerError
from dpsolve.model.arrays import EPS, Bools, Floats, Ints
from dpsolve.model.mdp import MDP
from dpsolve.model.submodels import STOP, induced_chain, quotient, restricted, stopped
from dpsolve.model.tolerance import Tolerance
from dpsolve.operators.advantage import advantage
from dpsolve.operators.sparse import first_per_state
from dpsolve.solvers.accurate import certified_optimum, result_of
from dpsolve.solvers.extended_precision import PRECISIONS, ExtendedSolver, affordable_evaluations, with_more_digits
from dpsolve.solvers.graph import Graph
from dpsolve.solvers.iterates import Answer
from dpsolve.solvers.linalg.policy_evaluator import PolicyEvaluator
from dpsolve.solvers.methods.topological import TopologicalSolver

DISCOUNTS = (0.999, 0.999999, 0.999999999, 0.999999999999)
RATES_WITH_MORE_DIGITS = (1e-30, 1e-100, 1e-250)  # 1 - gamma


class OptimalGain(NamedTuple):
    gain: Floats
    bounds: Floats  # they cover what the policy loses too
    policy: Ints


class _GainBounds(NamedTuple):
    """For each state, of its end component."""

    low: Floats  # the policy's gain is at least this
    high: Floats
    policy: Ints


def gain_only(graph: Graph, tolerance: Tolerance) -> Answer:
    """An answer whose values only estimate the policy's bias, by its discounted value beyond the gain."""
    gain, bounds, policy = optimal_gain(graph, tolerance)
    chain = induced_chain(graph.mdp, policy)
    return Answer(PolicyEvaluator(chain, DISCOUNTS[1]).solve(chain.reward - gain), policy, inf, gain, bounds)


def optimal_gain(graph: Graph, tolerance: Tolerance) -> OptimalGain:
    mdp, state = graph.mdp, graph.mdp.state_of_pair
    group, inside = graph.maximal_end_components
    recurrent = graph.having(inside)
    low, high, staying = _within_end_components(mdp, group, inside, recurrent, tolerance)

    choice = quotient(mdp, group, ~inside, recurrent)
    middle, radius = np.zeros((2, choice.mdp.n_states))
    middle[choice.group], radius[choice.group] = (low + high) / 2, (high - low) / 2 + EPS * abs(high)
    stops, owner = choice.origin == STOP, choice.mdp.state_of_pair
    solver = TopologicalSolver(choice.mdp.with_rewards(np.where(stops, middle[owner], 0.0)), 1.0)
    found = result_of(certified_optimum(solver, tolerance, reward_error=np.where(stops, radius[owner], 0.0)))

    exits = choice.old_pairs(found.tied, mdp)
    settles = Graph(choice.mdp).having(found.tied & stops)[choice.group]
    leaving = first_per_state(mdp, exits | graph.toward(graph.having(exits), inside) | settles[state])
    return OptimalGain(found.values[choice.group], found.bounds[choice.group], np.where(settles, staying, leaving))


def _within_end_components(mdp: MDP, group: Ints, inside: Bools, recurrent: Bools, tolerance: Tolerance) -> _GainBounds:
    elsewhere = np.zeros(mdp.n_pairs, bool)
    elsewhere[mdp.first_pair[:-1][~recurrent]] = True
    confined, _, origin = restricted(
        stopped(mdp.with_rewards(np.where(inside, mdp.reward, 0.0)), elsewhere), inside | elsewhere
    )
    best = _GainBounds(np.full(mdp.n_states, -inf), np.full(mdp.n_states, inf), confined.first_pair[:-1])
    for low, high, policy in _gain_bounds(confined, group, mdp.reward_error):
        best = _GainBounds(
            np.maximum(low, best.low), np.minimum(high, best.high), np.where(low > best.low, policy, best.policy)
        )
        if (
            tolerance.is_met(4 * (best.high - best.low), best.low)
            or (best.high - best.low <= 1e-12 * abs(best.low)).all()
        ):
            break
    return best._replace(policy=origin[best.policy])


def _gain_bounds(mdp: MDP, group: Ints, reward_error: float) -> Iterator[_GainBounds]:
    """Ever tighter intervals around the gain, for a model that has only the pairs inside its end components."""

    def odoni(model: MDP, values: Floats, policy: Ints) -> _GainBounds:
        lead, noise = advantage(model, 1, model.reward, values)
        noise += reward_error * (mdp.reward != 0)
        low, high = np.full(group.max() + 1, inf), np.full(group.max() + 1, -inf)
        np.minimum.at(low, group, (lead - noise)[policy].astype(float))
        np.maximum.at(high, group[mdp.state_of_pair], (lead + noise).astype(float))
        return _GainBounds(low[group], high[group], policy)

    policy, estimate = mdp.first_pair[:-1], np.zeros(mdp.n_states)
    with suppress(NoAnswerError):
        for gamma in DISCOUNTS:  # taking the gain off the rewards keeps the values from growing as 1 / (1 - gamma)
            if not np.isfinite(reward := mdp.reward - estimate[mdp.state_of_pair]).all():
                break  # they have overflowed
            values, policy = TopologicalSolver(mdp, gamma).solve(reward, policy)
            yield (interval := odoni(mdp, values, policy))
            estimate = (interval.low + interval.high) / 2
    evaluations = affordable_evaluations(mdp, policy)
    for rate in RATES_WITH_MORE_DIGITS if evaluations else ():
        interval = _GainBounds(np.full(mdp.n_states, -inf), np.full(mdp.n_states, inf), policy)
        with suppress(NoAnswerError), with_more_digits(mdp, PRECISIONS[-1]) as extended:
            solver = ExtendedSolver(extended, rate, evaluations)
            values, policy = solver.solve(extended.reward, policy)
            # On a barrier that is seldom climbed, the rounding of the probabilities is large but counts for little.
            noise = 2 * advantage(extended, 1, extended.reward, values)[1]
            (upper, _), (lower, policy) = (solver.solve(extended.reward + side, policy) for side in (noise, -noise))
            interval = odoni(extended, lower, policy)._replace(high=odoni(extended, upper, policy).high)
            evaluations = solver.evaluations
        yield interval
