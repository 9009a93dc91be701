"""First passage to a set of states (Baier and Katoen, "Principles of Model Checking", sections 10.1.1 and 10.5.1).

The graph alone decides where arrival is sure and where it is impossible. The rest are two linear systems.
"""

from math import inf
from typing import NamedTuple

import numpy as np

from dpsolve.model.arrays import Bools, Floats
from dpsolve.operators.sparse import expect
from dpsolve.solvers.markov.absorbing import AbsorbingChain, part_of
from dpsolve.solvers.markov.classes import Classes


class Passage(NamedTuple):
    """From each state: the probability of reaching the targets, and the expected steps, which are 0 in a target."""

    probability: Floats
    steps: Floats  # inf where arrival is not sure
    probability_error: float  # the largest of any state
    steps_error: float


def first_passage(classes: Classes, targets: Bools, tolerance: float) -> Passage:
    chain, graph = classes.chain, classes.graph
    possible = graph.may_reach(targets, ~targets)
    sure = possible if possible.all() else ~graph.may_reach(~possible, ~targets)
    one = chain.probability[0] ** 0  # of the chain's own kind of number
    probability, steps = sure * one, np.where(sure, 0 * one, inf).astype(chain.probability.dtype)

    def fill(totals: Floats, unknown: Bools, payoff: Floats) -> float:
        if not len(states := np.flatnonzero(unknown).astype(np.int32)):
            return 0.0
        system = AbsorbingChain(part_of(chain, states), classes.along_the_flow(states), tolerance)
        found, error = system.totals(np.append(payoff[states], 0))
        totals[states] = found[:-1]
        return error

    probability_error = fill(probability, possible & ~sure, expect(chain, probability))
    if probability_error:
        probability_error += (chain.longest_row + 4) * chain.epsilon  # the rounding of the payoff
        probability = np.clip(probability, 0, 1)
    return Passage(probability, steps, probability_error, fill(steps, sure & ~targets, sure * one))
