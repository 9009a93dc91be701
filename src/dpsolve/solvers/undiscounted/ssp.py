"""The total criterion in a model where no end component pays anything, which is the usual case.

The graph alone then tells which states are worth -inf. Merging each end component of zero rewards into one state, at
which a run may also stop, leaves a stochastic shortest path problem (de Alfaro, 1999). Its Bellman equation has one
solution, the optimal values (Bertsekas and Tsitsiklis, 1991).
"""

from math import inf
from typing import NamedTuple

import numpy as np

from dpsolve.model.arrays import Bools, Floats, Ints
from dpsolve.model.options import Method
from dpsolve.model.submodels import STOP, Quotient, quotient, stopped
from dpsolve.model.tolerance import Tolerance
from dpsolve.operators.sparse import first_per_state
from dpsolve.solvers.accurate import certified_optimum
from dpsolve.solvers.certificates.supersolution import Certified
from dpsolve.solvers.components import Components
from dpsolve.solvers.graph import Graph
from dpsolve.solvers.iterates import Answer, Iterate, Iterates, certified
from dpsolve.solvers.methods.topological import TopologicalSolver
from dpsolve.solvers.undiscounted.ties import first_that_attain, without_dawdling


class Reduction(NamedTuple):
    graph: Graph  # of the original model
    quotient: Quotient  # the stochastic shortest path problem
    finite: Bools  # per state; the others are worth -inf
    free: Bools  # the pairs that stay inside a merged end component
    components: Components | None = None  # the original's, if the quotient has the same states and pairs

    def lift(self, values: Floats, elsewhere: float = -inf) -> Floats:
        return values if self.components else np.where(self.finite, values[self.quotient.group], elsewhere)


def reduce_to_ssp(graph: Graph, set_aside: Bools | None = None, loops_lose: bool = False) -> Reduction | None:
    """None if an end component has a positive reward in it, unless `loops_lose` says that it is outweighed.

    States that are set aside count as infinite, so the pairs that may lead to them are dropped.
    """
    mdp = graph.mdp
    counted = np.ones(mdp.n_pairs, bool) if set_aside is None else ~set_aside[mdp.state_of_pair]
    if not loops_lose and graph.may_repeat(counted & (mdp.reward > 0)):
        return None
    group, free = graph.end_components(counted & (mdp.reward == 0))
    may_rest = graph.having(free)
    if set_aside is None and graph.all_reach(may_rest):
        finite, safe = np.ones(mdp.n_states, bool), graph.moving
        if not (free & graph.moving).any():  # nothing merges, and a free loop of one step becomes a stop
            same = Quotient(stopped(mdp, free), np.arange(mdp.n_states), np.arange(mdp.n_pairs, dtype=np.int32))
            return Reduction(graph.without_reversed(), same, finite, free, graph.sorted_components)
    else:
        finite, safe = graph.surely_reach(may_rest, counted)
    merged = quotient(mdp, group, safe & ~free, may_rest | ~finite)
    return Reduction(graph.without_reversed(), merged, finite, free)


def solve_ssp(reduction: Reduction, tolerance: Tolerance, prefer_quick: bool = True) -> Iterates:
    """The last iterate has the answer. With `prefer_quick`, its policy does not dawdle where actions tie."""
    solver = TopologicalSolver(reduction.quotient.mdp, 1.0, reduction.components)
    solving = certified_optimum(solver, tolerance)
    try:
        while True:
            yield Iterate(Method.POLICY_ITERATION, reduction.lift(next(solving).values))
    except StopIteration as end:
        found: Certified = end.value
    optimal, policy = _lift_policy(reduction, found)
    if prefer_quick and found.bounds.max() < inf:
        policy = without_dawdling(reduction.graph, optimal, policy, solver if reduction.components else None)
    values, bounds = reduction.lift(found.values), reduction.lift(found.bounds, 0.0)
    yield certified(Answer(values, policy, bounds, optimal=optimal if found.ties_are_sharp else None))


def _lift_policy(reduction: Reduction, found: Certified) -> tuple[Bools, Ints]:
    """The original model's optimal pairs, and the policy of the earliest ones that earns the values."""
    graph, merged, finite, free, is_same = reduction
    mdp = graph.mdp
    if is_same:
        return found.tied, first_per_state(mdp, found.tied)
    state = mdp.state_of_pair
    exits = merged.old_pairs(found.tied, mdp)
    resting = Graph(merged.mdp).having(found.tied & (merged.origin == STOP))[merged.group]
    # Free pairs stay for ever in an end component that is worth resting in, and elsewhere lead to its way out.
    touring = free & resting[state]
    if not np.array_equal(touring, free):
        touring |= graph.toward(graph.having(exits) | resting, free)
    attaining = first_per_state(mdp, exits | touring | ~finite[state])
    return exits | free, first_that_attain(mdp, np.where(resting, 0.0, 1.0), exits | free, attaining, 0.5)
