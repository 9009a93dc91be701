"""Stationary distributions, by whichever method suits the chain, with one error bound for all.

A stationary distribution is in proportion to the expected visits between two returns to a reference state (Norris,
"Markov Chains", theorem 1.7.5). So if x is out of balance by r, its error is at most 2 sum |r_i| m_i, where m_i is the
expected number of steps from i to the reference. The likeliest state makes the best reference.

    a chain that mixes in a few steps      the power method
    a small or a banded one                subtraction-free elimination
    a large one                            preconditioned BiCGStab on the balance equations
    one on which that stalls               the solvers of `absorbing`, which end in a sparse factorisation
"""

from dataclasses import replace
from functools import partial
from math import inf
from typing import NamedTuple

import numpy as np
lazy import gmpy2

from dpsolve.errors import NoAnswerError
from dpsolve.model.arrays import Floats, Ints, sums_by
from dpsolve.model.mdp import MDP
from dpsolve.model.submodels import stopped
from dpsolve.model.tolerance import UNDERFLOW
from dpsolve.operators.sparse import expect
from dpsolve.solvers import tuning
from dpsolve.solvers.linalg.elimination import Elimination
from dpsolve.solvers.linalg.krylov import Krylov
from dpsolve.solvers.linalg.ordering import flow_order
from dpsolve.solvers.linalg.policy_evaluator import DENSE_STATES
from dpsolve.solvers.markov.absorbing import ROUNDINGS, AbsorbingChain
from dpsolve.solvers.markov.flow import Estimate, imbalance, longest_wait, pushed

_NEARLY_ONE = 1 - 1e-10


class Recurrent(NamedTuple):
    """A chain of recurrent classes alone, the class of each state, and the weight that each class is to have."""

    chain: MDP
    group: Ints
    weights: Floats

    def scaled(self, mass: Floats) -> Floats:
        return mass * (self.weights / sums_by(self.group, mass))[self.group]

    def likeliest(self, mass: Floats) -> Ints:
        """The state of each class with the most mass."""
        if len(self.weights) == 1:
            return np.array([np.argmax(mass)])
        order = np.lexsort((mass, self.group))
        return order[np.flatnonzero(np.diff(self.group[order], append=-1))]

    def returning_to(self, references: Ints) -> tuple[MDP, Floats]:
        """The chain that stops at these states, and where a step from them leads."""
        at_references = np.zeros(self.chain.n_states, self.chain.probability.dtype)
        at_references[references] = 1
        return stopped(self.chain, references), pushed(self.chain, at_references)

    def estimate(self, shares: Floats, error: float) -> Estimate:
        """With the residual, and with the rounding of scaling added to the error."""
        shares[shares < UNDERFLOW] = 0
        residual = float(abs(imbalance(self.chain, np.zeros(len(shares)), shares)[0]).sum())
        return Estimate(shares, error + self.chain.epsilon * (len(shares) + 2), residual)


def stationary(classes: Recurrent, tolerance: float) -> Estimate:
    """The stationary distribution of each class, scaled to sum to the class's weight."""
    chain = classes.chain
    if not chain.epsilon:
        returning, source = classes.returning_to(np.unique(classes.group, return_index=True)[1])
        return Estimate(classes.scaled(AbsorbingChain(returning, np.arange(chain.n_states), 0).visits(source)[0]), 0.0)
    useful = max(tolerance, tuning.CHAIN_USEFUL_ERROR)
    found = _by_power_method(classes, tolerance)
    if found.error <= useful:
        return found
    mass = found.probabilities
    if chain.n_states > DENSE_STATES:
        mass = Krylov(chain, _NEARLY_ONE, flow_order(chain), 1.0).occupancy()
    references, failure = classes.likeliest(mass), None
    try:
        found = _by_visits(classes, references, tolerance)
        better = classes.likeliest(found.probabilities)
        if found.error > useful and chain.n_states <= DENSE_STATES and (better != references).any():
            found = min(found, _by_visits(classes, better, tolerance), key=lambda each: each.error)
    except NoAnswerError as error:
        failure = error
    if (failure or found.error > useful) and (wide := _with_wide_exponents(classes, references)):
        return wide if failure or wide.error < found.error else found
    if failure:
        raise failure
    return found


def _by_visits(classes: Recurrent, references: Ints, tolerance: float) -> Estimate:
    chain, group, weights = classes
    order = np.arange(chain.n_states)
    returning, source = classes.returning_to(references)
    system = AbsorbingChain(returning, order, tolerance / 2)
    if chain.n_states > DENSE_STATES and system.cheap_elimination is None:
        shares, products = _balanced(classes, tolerance)
        for _ in range(0 if products else tuning.CHAIN_MOST_PRODUCTS):  # stalled, it may not even show a likely state
            shares = (shares + pushed(chain, shares)) / 2
        returning, source = classes.returning_to(classes.likeliest(shares))
        system = AbsorbingChain(returning, order, tolerance / 2, try_elimination=False)
        if products and (found := _certified(classes, system, shares, products)).error <= tolerance:
            return found
        if products and chain.n_states > tuning.CHAIN_FACTORED_STATES:
            return found
    visits, error = system.visits(source, weighted=True)
    # The error is relative to all the visits, and may all lie in the class whose visits are scaled up most.
    cycles = sums_by(group, visits)
    return classes.estimate(classes.scaled(visits), 2 * error * float((weights / cycles).max() * cycles.sum()))


def _balanced(classes: Recurrent, tolerance: float) -> tuple[Floats, int]:
    """Solves x = x P as it stands, singular but consistent, which needs no reference.

    Returns x, and about how many products it took; 0 if the method stalled.
    """
    chain, products = classes.chain, 0
    krylov, nothing = Krylov(chain, 1.0, flow_order(chain), tuning.CHAIN_LUMPING), np.zeros(chain.n_states)
    shares = classes.scaled(np.ones(chain.n_states))
    residual, noise = imbalance(chain, nothing, shares)
    size, most = float(abs(residual).sum()), tuning.CHAIN_FIRST_PRODUCTS
    while size > max(_small_residual(shares, tolerance) / tuning.CHAIN_SLOW_RETURN, noise.sum() / 4):
        with np.errstate(all="ignore"):
            change, reached = krylov.solve_transposed(residual, tuning.CHAIN_BALANCE_REDUCTION, most)
            better = classes.scaled(abs(shares + change))
        residual, noise = imbalance(chain, nothing, better)
        if not abs(residual).sum() < size / 2:
            return shares, (products or most) * (size < tuning.CHAIN_ROUNDING_LEVEL)
        shares, size, products = better, float(abs(residual).sum()), products + most
        if reached > tuning.CHAIN_BALANCE_REDUCTION:
            most = min(2 * most, tuning.CHAIN_MOST_PRODUCTS)
    return shares, products or most


def _certified(classes: Recurrent, system: AbsorbingChain, shares: Floats, products: int) -> Estimate:
    """With the bound that rough expected steps give, if they take about as many products as the shares did."""
    krylov = Krylov(system.chain, 1.0, flow_order(system.chain), tuning.CHAIN_LUMPING)
    with np.errstate(all="ignore"):
        steps = system.bounded_steps(lambda short: krylov.solve(short, tuning.CHAIN_ROUGH, products)[0])
    residual, noise = imbalance(classes.chain, np.zeros(len(shares)), shares)
    return classes.estimate(shares, 2 * float((abs(residual) + noise + UNDERFLOW) @ steps))


def _small_residual(shares: Floats, tolerance: float) -> float:
    """One that meets the tolerance if the likeliest state is reached about as often as it is returned to."""
    return tolerance * float(shares.max()) / 8


def _by_power_method(classes: Recurrent, tolerance: float) -> Estimate:
    """It stops, with no bound, as soon as it proves slow. A small chain takes only the first few steps."""
    chain = classes.chain
    shares, changes = classes.scaled(np.ones(chain.n_states)), [inf] * 3
    while changes[-1] > max(_small_residual(shares, tolerance), 4 * chain.epsilon):
        earlier, shares = shares, pushed(chain, shares)
        changes.append(float(abs(shares - earlier).sum()))
        if chain.n_states <= tuning.CHAIN_ELIMINATED_STATES:
            return Estimate(shares, inf)
        if changes[-1] > changes[-4] * tuning.CHAIN_FAST_MIXING**3:
            if changes[-1] > tuning.CHAIN_ROUNDING_LEVEL:
                return Estimate(shares, inf)
            break
    shares, at_references = classes.scaled(shares), np.zeros(chain.n_states, bool)
    at_references[classes.likeliest(shares)] = True
    wait = longest_wait(
        partial(expect, chain), at_references, 2 * len(changes), (chain.longest_row + 4) * chain.epsilon
    )
    residual, noise = imbalance(chain, np.zeros(len(shares)), shares)
    error = 2 * float((abs(residual) + noise).sum() + UNDERFLOW) * wait + chain.epsilon * (chain.n_states + 2)
    return Estimate(shares, error, float(abs(residual).sum()))


def _with_wide_exponents(classes: Recurrent, references: Ints) -> Estimate | None:
    """Elimination in numbers that cannot underflow, for likely states that lie more than 1e-300 apart.

    It is interpreted, so None if the chain is too large.
    """
    chain, most = classes.chain, tuning.CHAIN_INTERPRETED_OPERATIONS
    if 3 * chain.n_entries > most:
        return None
    with gmpy2.context(precision=64):
        wide = classes._replace(chain=replace(chain, probability=np.frompyfunc(gmpy2.mpfr, 1, 1)(chain.probability)))
        returning, source = wide.returning_to(references)
        elimination = Elimination(returning, 1, np.arange(chain.n_states), most)
        if elimination.operations < 0:
            return None
        shares = classes.scaled(elimination.solve(source, transposed=True)).astype(float)
    return classes.estimate(shares, 2 * ROUNDINGS * chain.epsilon * (elimination.operations + chain.n_states))
