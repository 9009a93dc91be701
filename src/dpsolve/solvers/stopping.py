"""The total criterion in a model where no loop pays anything, which is the usual case.

The graph alone then tells which states are worth -inf. Merging each set of states that can be toured for free, and
letting a run stop there, leaves a stopping problem: its Bellman equation has one solution, the optimal values.
"""

from math import inf
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from dpsolve.model.arrays import EPS, Bools, Floats
from dpsolve.model.mdp import MDP
from dpsolve.solvers.auto import newton
from dpsolve.solvers.bellman import Bellman, best_per_state, expect, first_per_state, possibly_optimal, q_values
from dpsolve.solvers.bounds import stopping_bound
from dpsolve.solvers.graph import Graph
from dpsolve.solvers.outward import outward_policy
from dpsolve.solvers.policy_iteration import policy_iteration
from dpsolve.solvers.steps import Answer, Step, Steps
from dpsolve.solvers.submodels import STOP, Merged, merge, stopping_pairs
from dpsolve.solvers.ties import first_that_attain

_LEVEL = 1000 * EPS  # relative: values this close may form one plateau


class Reduction(NamedTuple):
    graph: Graph
    merged: Merged
    finite: Bools  # per state; the others are worth -inf
    free: Bools  # the pairs that tour a merged set

    def lift(self, values: Floats) -> Floats:
        return np.where(self.finite, values[self.merged.group], -inf)


class _Certified(NamedTuple):
    values: Floats
    bound: float
    tied: Bools  # the pairs of which any policy earns the values


def reduce(mdp: MDP) -> Reduction | None:
    """The equivalent stopping problem, or None if some loop has a positive reward on it."""
    graph = Graph(mdp)
    if graph.may_repeat(mdp.reward > 0):
        return None
    group, free = graph.end_components(mdp.reward == 0)
    may_rest = graph.having(free)
    finite, safe = graph.surely_reach(may_rest)
    return Reduction(Graph(mdp), merge(mdp, group, safe & ~free, may_rest | ~finite), finite, free)


def solve_reduced(reduction: Reduction, tol: float) -> Steps:
    graph, merged, finite, free = reduction
    for step in _iterate(merged.mdp):
        yield Step("pi", reduction.lift(step.values))
    values, bound, tied = _certified(merged.mdp, step, tol)
    values, exits = reduction.lift(values), merged.old_pairs(tied, graph.mdp)
    resting = Graph(merged.mdp).having(tied & (merged.origin == STOP))[merged.group]
    attaining = first_per_state(
        graph.mdp, exits | _tours(graph, free, exits, resting) | ~finite[graph.mdp.state_of_pair]
    )
    pairs = first_that_attain(graph.mdp, np.where(resting, 0.0, 1.0), exits | free, attaining, 0.5)

    def look_ahead(bound: float) -> tuple[Floats, Bools]:
        q = q_values(graph.mdp, 1.0, values)
        return q, possibly_optimal(graph.mdp, q, values, bound)

    yield Step("pi", values, pairs, answer=Answer(values, pairs, bound, look_ahead))


def _iterate(mdp: MDP) -> Steps:
    stops = stopping_pairs(mdp)
    owners = mdp.state_of_pair[stops]
    values, pairs = np.full(mdp.n_states, -inf), mdp.first_pair[:-1].copy()
    values[owners], pairs[owners] = 0.0, np.flatnonzero(stops)
    values, pairs = outward_policy(mdp, 1.0, values, pairs)
    # Where steps are free, rough values would suggest detours that cost nothing and take all but for ever.
    if (mdp.reward[~stops] == 0).any():
        return policy_iteration(Bellman(mdp, 1.0), pairs)
    return newton(Bellman(mdp, 1.0), values, pairs, 0.0)


def _certified(mdp: MDP, last: Step, tol: float) -> _Certified:
    best = _bounded(mdp, last)
    if best.bound > tol and last.pairs is not None:  # where runs are long, the last digits of each step count
        *_, exact = policy_iteration(Bellman(mdp, 1.0), last.pairs)
        best = min(best, _bounded(mdp, exact), key=attrgetter("bound"))
    if best.bound > tol and (flat := _without_plateaus(mdp, best.values)):
        best = min(best, flat, key=attrgetter("bound"))
    return best


def _bounded(mdp: MDP, step: Step) -> _Certified:
    assert step.pairs is not None
    return _Certified(step.values, *stopping_bound(mdp, step.values, step.pairs))


def _without_plateaus(mdp: MDP, values: Floats) -> _Certified | None:
    """Free steps between states of one value can go on for very long, which spoils the bound.

    They change nothing, so the same test holds on a model in which each such plateau is one state.
    """
    order = np.argsort(values)
    ranked, group, graph = values[order], np.zeros(mdp.n_states, np.int32), Graph(mdp)
    group[order[1:]] = np.cumsum(np.diff(ranked) > _LEVEL * np.abs(ranked[1:]))
    level = (mdp.reward == 0) & ~stopping_pairs(mdp) & ~graph.leaving(group, mdp.reward == 0)
    if not level.any():
        return None
    flat = merge(mdp, group, ~level, np.zeros(mdp.n_states, bool))
    if Graph(flat.mdp).may_repeat(flat.mdp.reward >= 0):
        return None
    *_, last = _iterate(flat.mdp)
    values, bound, tied = _bounded(flat.mdp, last)
    tied = level | flat.old_pairs(tied, mdp)
    return _Certified(values[flat.group], bound, tied) if graph.having(tied).all() else None


def _tours(graph: Graph, free: Bools, exits: Bools, resting: Bools) -> Bools:
    """Free pairs that stay for ever in a merged set worth resting in, and elsewhere lead to a state with a way out."""
    mdp, state = graph.mdp, graph.mdp.state_of_pair
    if resting[state[free]].all():
        return free
    distance = graph.distance(graph.having(exits) | resting, free).astype(float)
    nearest = np.minimum.reduceat(distance[mdp.next_state], mdp.row_start[:-1])[mdp.every_row]
    onward = free & (nearest < distance[state])
    progress = np.where(onward, -expect(mdp, distance), -inf)
    return (free & resting[state]) | (onward & (progress == best_per_state(mdp, progress)[state]))
