"""Interval bounds for problems whose runs are so long that the rounding of each step adds up to too much.

V* is enclosed from below by what a policy earns, and from above by the optimal values of a relaxation. Both come
from a step of iterative refinement, which doubles the digits and charges each step only its own rounding.
"""

from collections.abc import Iterator
from contextlib import suppress
from math import inf

import numpy as np
lazy from scipy.sparse import csgraph, csr_array

from dpsolve.errors import NoAnswerError
from dpsolve.model.arrays import EPS, Bools, Floats, Ints, owners
from dpsolve.model.mdp import MDP
from dpsolve.model.submodels import STOP, Quotient, quotient, restricted, stopping_pairs
from dpsolve.operators.advantage import advantage
from dpsolve.operators.sparse import first_per_state
from dpsolve.solvers.certificates.supersolution import Candidate, Certified, certify
from dpsolve.solvers.graph import Graph
from dpsolve.solvers.methods.topological import TopologicalSolver

PLATEAU_WIDTHS = (1000 * EPS, 1e-11, 1e-9, 1e-8)  # of the largest value: values this close may form one plateau


def interval_bounds(solver: TopologicalSolver, first: Certified, reward_error: Floats | None) -> Iterator[Certified]:
    """Ever more costly certificates for the model of the solver, starting from one whose bounds are too wide."""
    mdp, gamma, values = solver.mdp, solver.gamma, first.values
    candidate, ties_stop = Candidate(values, first.policy, reward_error), bool(first.bounds.max() < inf)
    may_merge = gamma == 1 and reward_error is None
    if may_merge and not ties_stop and (shared := _on_plateaus(mdp, first)):
        yield shared
    upper, better = upper_bound(solver, candidate)
    if ties_stop:
        yield _between(first, lower_bound(solver, candidate, first.tied), upper)
    taken = (np.bincount(policy, minlength=mdp.n_pairs) > 0 for policy in (first.policy, better))
    lower, chosen = max(((lower_bound(solver, candidate, pairs), pairs) for pairs in taken), key=lambda x: x[0].sum())
    first = first._replace(values=np.maximum(values, lower), policy=first_per_state(mdp, chosen), tied=chosen)
    yield _between(first, lower, upper)
    for width in PLATEAU_WIDTHS if may_merge else ():
        if merged := _merged_plateaus(mdp, first, width):
            plateaus, their_solver, solved = merged
            upper = np.minimum(upper, upper_bound(their_solver, solved)[0][plateaus.group])
            yield _between(first, lower, upper)


def upper_bound(solver: TopologicalSolver, candidate: Candidate) -> tuple[Floats, Ints]:
    """Values that the optimal ones do not exceed, and a policy at least as good as the candidate's.

    V* - V is the optimal value of the problem whose rewards are the advantages over V.
    """
    mdp, (values, policy, reward_error) = solver.mdp, candidate
    lead, noise = advantage(mdp, solver.gamma, mdp.reward, values)
    lead += noise + mdp.reward_errors + (0 if reward_error is None else reward_error)
    with suppress(NoAnswerError):
        correction, policy = solver.solve(lead, policy)
        bounds = certify(mdp.with_rewards(lead), solver.gamma, Candidate(correction, policy), solver).bounds
        return values + (correction + bounds), policy
    return np.full(mdp.n_states, inf), policy


def lower_bound(solver: TopologicalSolver, candidate: Candidate, chosen: Bools) -> Floats:
    """Values that every policy of the chosen pairs earns."""
    own = restricted(solver.mdp, chosen).mdp
    negated = own.with_rewards(-own.reward)
    errors = own.reward_errors + (0 if candidate.reward_error is None else candidate.reward_error[chosen])
    worst = TopologicalSolver(negated, solver.gamma, solver.components, solver.by_state)
    return -upper_bound(worst, Candidate(-candidate.values, own.first_pair[:-1], errors))[0]


def _between(first: Certified, lower: Floats, upper: Floats) -> Certified:
    values = np.clip(first.values, lower, upper)
    return first._replace(values=values, bounds=np.maximum(upper - values, values - lower) + 2 * EPS * np.abs(values))


def _merged_plateaus(mdp: MDP, found: Certified, width: float) -> tuple[Quotient, TopologicalSolver, Candidate] | None:
    """Solves the relaxation in which each plateau, a set of states of nearly equal value, is one state.

    Free steps within a plateau hardly change the value, yet can go on for so long that their rounding spoils any bound.
    """
    values = found.values
    order = np.argsort(values)
    group: Ints = np.zeros(mdp.n_states, np.int32)
    group[order[1:]] = np.cumsum(np.diff(values[order]) > width * np.abs(values).max())
    group = _connected_parts(mdp, group)
    free, never = (mdp.reward == 0) & ~stopping_pairs(mdp), np.zeros(mdp.n_states, bool)
    linked = quotient(mdp, group, free, ~never)  # plateaus between which free steps go round become one
    group = Graph(linked.mdp).end_components(linked.origin != STOP)[0][linked.group]
    inside = free & ~Graph(mdp).leaving(group, free)
    plateaus = quotient(mdp, group, ~inside, never)
    graph = Graph(plateaus.mdp)
    if inside.any() and not graph.may_repeat(plateaus.mdp.reward > 0):
        solver = TopologicalSolver(plateaus.mdp, 1.0, graph.sorted_components)
        taken = (np.bincount(found.policy, minlength=mdp.n_pairs) > 0)[plateaus.origin]
        # Without an end component every policy is proper, so the one that was found can be the start.
        has_start = graph.having(taken).all() and not graph.maximal_end_components[1].any()
        for start in (first_per_state(plateaus.mdp, taken), None) if has_start else (None,):
            with suppress(NoAnswerError):
                return plateaus, solver, Candidate(*solver.solve(plateaus.mdp.reward, start))
    return None


def _connected_parts(mdp: MDP, group: Ints) -> Ints:
    """Splits each group into its connected parts, since merging distant states would fill in a factorisation."""
    starts, entries = mdp.entries(np.arange(mdp.n_pairs))
    source, target = mdp.state_of_pair[owners(starts)], mdp.next_state[entries]
    inside = group[source] == group[target]
    edges = csr_array((inside[inside], (source[inside], target[inside])), (mdp.n_states, mdp.n_states))
    return csgraph.connected_components(edges, directed=False)[1]


def _on_plateaus(mdp: MDP, first: Certified) -> Certified | None:
    """The relaxation's solution, if it is feasible: every state has an action that is optimal for its plateau."""
    if not (merged := _merged_plateaus(mdp, first, PLATEAU_WIDTHS[0])):
        return None
    plateaus, solver, solved = merged
    found = certify(plateaus.mdp, 1.0, solved, solver)
    tied = ~plateaus.old_pairs(~found.tied, mdp)
    if not Graph(mdp).having(tied).all():
        return None
    return Certified(found.values[plateaus.group], first_per_state(mdp, tied), found.bounds[plateaus.group], tied)


def greatest_total(ssp: MDP, policy: Ints, tol: float) -> float:
    """At least the largest optimal value of a problem whose rewards are small, given a proper policy."""
    solver, nothing = TopologicalSolver(ssp, 1.0), Candidate(np.zeros(ssp.n_states), policy)
    rough = float(certify(ssp, 1.0, nothing, solver).bounds.max())
    return rough if rough <= tol / 2 else min(rough, float(upper_bound(solver, nothing)[0].max(initial=0)))


def greatest_total_advantage(merged: Quotient, lead: Floats, pairs: Ints, tol: float) -> float:
    """A bound on the sum of `lead`, the advantage over the policy `pairs`, that any policy can collect."""
    chosen = np.zeros(len(lead) + 1, bool)
    chosen[pairs] = chosen[STOP] = True
    leads = merged.mdp.with_rewards(np.where(merged.origin == STOP, 0.0, lead[merged.origin]))
    return greatest_total(leads, first_per_state(leads, chosen[merged.origin]), tol)
