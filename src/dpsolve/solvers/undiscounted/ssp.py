"""The total criterion in a model where no loop pays anything, which is the usual case.

The graph alone then tells which states are worth -inf. Merging each set of states that can be toured for free, and
letting a run stop there, leaves a stopping problem: its Bellman equation has one solution, the optimal values.
"""

from math import inf
from typing import NamedTuple

import numpy as np

from dpsolve.model.arrays import Bools, Floats
from dpsolve.model.mdp import MDP
from dpsolve.model.options import Method
from dpsolve.model.submodels import STOP, Quotient, quotient
from dpsolve.operators.sparse import best_per_state, expect, first_per_state
from dpsolve.solvers.certificates.interval import certify, iterate
from dpsolve.solvers.graph import Graph
from dpsolve.solvers.iterates import Answer, Iterate, Iterates
from dpsolve.solvers.undiscounted.ties import first_that_attain


class Reduction(NamedTuple):
    graph: Graph
    quotient: Quotient
    finite: Bools  # per state; the others are worth -inf
    free: Bools  # the pairs that tour a merged set

    def lift(self, values: Floats) -> Floats:
        return np.where(self.finite, values[self.quotient.group], -inf)


def reduce_to_ssp(mdp: MDP, set_aside: Bools | None = None) -> Reduction | None:
    """The equivalent stopping problem, or None if some loop has a positive reward on it.

    States that are set aside, which no other may reach, count as infinite.
    """
    graph = Graph(mdp)
    set_aside = np.zeros(mdp.n_states, bool) if set_aside is None else set_aside
    counted = ~set_aside[mdp.state_of_pair]
    if graph.may_repeat(counted & (mdp.reward > 0)):
        return None
    group, free = graph.end_components(counted & (mdp.reward == 0))
    may_rest = graph.having(free)
    finite, safe = graph.surely_reach(may_rest)
    finite &= ~set_aside
    return Reduction(Graph(mdp), quotient(mdp, group, counted & safe & ~free, may_rest | ~finite), finite, free)


def solve_reduced(reduction: Reduction, tol: float) -> Iterates:
    graph, merged, finite, free = reduction
    for step in iterate(merged.mdp):
        yield Iterate(Method.POLICY_ITERATION, reduction.lift(step.values))
    values, bound, tied = certify(merged.mdp, step, tol)
    values, exits = reduction.lift(values), merged.old_pairs(tied, graph.mdp)
    resting = Graph(merged.mdp).having(tied & (merged.origin == STOP))[merged.group]
    attaining = first_per_state(
        graph.mdp, exits | _tours(graph, free, exits, resting) | ~finite[graph.mdp.state_of_pair]
    )
    pairs = first_that_attain(graph.mdp, np.where(resting, 0.0, 1.0), exits | free, attaining, 0.5)
    yield Iterate(Method.POLICY_ITERATION, values, pairs, answer=Answer(values, pairs, bound))


def _tours(graph: Graph, free: Bools, exits: Bools, resting: Bools) -> Bools:
    """Free pairs that stay for ever in a merged set worth resting in, and elsewhere lead to a state with a way out."""
    staying = free & resting[graph.mdp.state_of_pair]
    return free if np.array_equal(staying, free) else staying | toward(graph, graph.having(exits) | resting, free)


def toward(graph: Graph, targets: Bools, allowed: Bools) -> Bools:
    """Of the allowed pairs that may bring a target nearer, those that do so most on average."""
    mdp, state = graph.mdp, graph.mdp.state_of_pair
    distance = graph.distance(targets, allowed).astype(float)
    distance[distance < 0] = mdp.n_states
    nearest = np.minimum.reduceat(distance[mdp.next_state], mdp.row_start[:-1])[mdp.every_row]
    onward = allowed & (nearest < distance[state])
    progress = np.where(onward, -expect(mdp, distance), -inf)
    return onward & (progress == best_per_state(mdp, progress)[state])
