"""Tie-breaking without a discount.

A policy of greedy actions need not be optimal, since it may cycle for ever and earn nothing (Puterman, Markov Decision
Processes, 7.2). One that is optimal may still take very long to stop.
"""

from contextlib import suppress

import numpy as np

from dpsolve.errors import NoAnswerError
from dpsolve.model.arrays import Bools, Floats, Ints
from dpsolve.model.mdp import MDP
from dpsolve.model.submodels import induced_chain, stopped
from dpsolve.operators.sparse import expect, first_per_state
from dpsolve.solvers.graph import Graph
from dpsolve.solvers.methods.topological import TopologicalSolver
lazy from dpsolve.solvers.chain import Chain

ONE_BY_ONE = 300_000  # entries x trials up to which states are tried singly; each trial searches the chain
ROUGHLY = 1e-4  # the relative error that will do for expected steps
DAWDLING = 5  # times the expected steps of the quickest optimal policy


def first_that_attain(mdp: MDP, values: Floats, tied: Bools, attaining: Ints, slack: float) -> Ints:
    """The policy of tied pairs that attains the values with the earliest actions, given one that attains them."""
    tied = tied.copy()
    tied[attaining] = True
    first = first_per_state(mdp, tied)
    if np.array_equal(first, attaining):
        return first
    pairs = np.where(_falls_short(mdp, values, first, slack), attaining, first)
    trials = ONE_BY_ONE // (mdp.n_states + mdp.expanded_entries * mdp.n_states // mdp.n_pairs)
    changed = True
    while changed:
        earlier = np.flatnonzero(tied & (np.arange(mdp.n_pairs) < pairs[mdp.state_of_pair]))
        changed, trials = False, trials - len(earlier)
        for pair in earlier if trials >= 0 else ():
            trial = pairs.copy()
            trial[mdp.state_of_pair[pair]] = min(pair, pairs[mdp.state_of_pair[pair]])
            if not np.array_equal(trial, pairs) and not _falls_short(mdp, values, trial, slack).any():
                pairs, changed = trial, True
    return pairs


def _falls_short(mdp: MDP, values: Floats, pairs: Ints, slack: float) -> Bools:
    """The states from which a policy of tied pairs earns less than V.

    It earns V less the long-run mean of V, so those are the states that can reach a class whose mean is positive.
    """
    chain = Chain(mdp, pairs)
    failing = chain.per_class(np.minimum, values) > slack
    if (~failing & (chain.per_class(np.maximum, values) > slack)).any():
        failing = chain.per_class(np.maximum, chain.limit(values)) > slack
    return chain.may_reach((chain.recurrent_class >= 0) & failing[chain.recurrent_class])


def without_dawdling(graph: Graph, optimal: Bools, policy: Ints, solver: TopologicalSolver | None) -> Ints:
    """The policy; or, if from some state it takes far longer to stop than an optimal one could, the quickest.

    A solver is given if its model has the same pairs, and no policy of optimal ones goes round a cycle for ever.
    """
    mdp = graph.mdp
    if np.count_nonzero(optimal) <= mdp.n_states and optimal[policy].all():
        return policy
    terminal = ~graph.having(graph.moving | (mdp.reward != 0))
    if solver and (terminal | graph.having(optimal & graph.moving)).all():
        ends, usable, may_stop = terminal, optimal & graph.moving, (terminal | graph.moving[policy]).all()
    else:
        sure, usable = graph.surely_reach(terminal, optimal)
        ends = terminal | ~sure
        solver = TopologicalSolver(stopped(mdp, policy[ends]), 1.0, graph.sorted_components)
        may_stop = Graph(induced_chain(mdp, policy)).surely_reach(terminal)[0][sure].all()
    step = np.where(usable, -1.0, -np.inf)
    own = np.full(mdp.n_pairs, -np.inf)
    own[policy] = -1
    step[policy[ends]] = own[policy[ends]] = 0
    steps = np.full(mdp.n_states, np.inf)
    with suppress(NoAnswerError):  # if there are too many to count
        steps = -solver.solve(own, policy, ROUGHLY)[0] if may_stop else steps
    # If no optimal action saves more than DAWDLING steps, then steps / DAWDLING is a lower bound on the fewest.
    if steps.max() < np.inf and not (usable & (steps[mdp.state_of_pair] > DAWDLING + expect(mdp, steps))).any():
        return policy
    with suppress(NoAnswerError):
        fewest, quickest = solver.solve(step, policy if steps.max() < 1e6 else None, ROUGHLY)
        if (steps > -DAWDLING * (1 + 1e-9) * fewest).any():
            return quickest
    return policy
