"""Solves a stopping problem, and certifies its values even where runs are very long.

The plain bound is a residual times the longest run of tied actions. Where that is too much, the optimal values are
enclosed instead: from below by what a policy earns, and from above by the values of an easier problem.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from math import inf
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from dpsolve.errors import NoAnswerError
from dpsolve.model.arrays import EPS, Bools, Floats, Ints
from dpsolve.model.mdp import MDP
from dpsolve.model.options import Method
from dpsolve.model.submodels import STOP, Quotient, quotient, restricted, stopping_pairs
from dpsolve.model.tolerance import ROUNDING_ALLOWANCE
from dpsolve.operators.sparse import SparseOperator
from dpsolve.solvers.certificates.ssp import stopping_bound, upper_values
from dpsolve.solvers.graph import Graph
from dpsolve.solvers.iterates import Iterate, Iterates
from dpsolve.solvers.methods.auto import newton
from dpsolve.solvers.methods.dijkstra import dijkstra_policy
from dpsolve.solvers.methods.policy_iteration import policy_iteration

_QUICK = 30_000  # states up to which a bound that rounding excuses is still worth tightening
_LEVELS = (1000 * EPS, 1e-11, 1e-9, 1e-8)  # of the largest value: values this close may form one plateau


class Certified(NamedTuple):
    values: Floats
    bound: float
    tied: Bools  # the pairs of which any policy earns the values


def iterate(mdp: MDP) -> Iterates:
    stops = stopping_pairs(mdp)
    owners = mdp.state_of_pair[stops]
    values, pairs = np.full(mdp.n_states, -inf), mdp.first_pair[:-1].copy()
    values[owners], pairs[owners] = mdp.reward[stops], np.flatnonzero(stops)
    values, pairs = dijkstra_policy(mdp, 1.0, values, pairs)
    if (mdp.reward[~stops] != 0).all():
        yield from newton(SparseOperator(mdp, 1.0), values, pairs, 0.0)
        return
    # Where steps are free, rough values or mere rounding suggest detours that cost nothing and take all but for ever.
    values = np.full(mdp.n_states, -inf)
    for step in policy_iteration(SparseOperator(mdp, 1.0), pairs):
        yield step
        if (step.values - values).max() <= _LEVELS[0] * np.abs(step.values).max():
            return
        values = step.values


def certify(mdp: MDP, last: Iterate, tol: float) -> Certified:
    """Tries ever more costly certificates, until one is within tol or as near as the values' own digits allow."""
    best = _plain(mdp, last)
    enough = max(tol, (100 * EPS if mdp.n_states < _QUICK else ROUNDING_ALLOWANCE) * float(np.abs(last.values).max()))
    attempts = _attempts(mdp, last, best.tied if best.bound < inf else None)
    while best.bound > enough and (attempt := next(attempts, None)):
        best = min(best, attempt, key=attrgetter("bound"))
    return best


def _attempts(mdp: MDP, last: Iterate, tied: Bools | None) -> Iterator[Certified]:
    values, (ceiling, better) = last.values, upper_values(mdp, last)
    if tied is not None:
        yield _between(values, _floor(mdp, values, tied), ceiling, tied)
    elif (flat := _flattened(mdp, values, _LEVELS[0])) and (shared := _on_plateaus(mdp, *flat)):
        yield shared
    floors = [(_floor(mdp, values, chosen), chosen) for chosen in (_taken(mdp, last), _taken(mdp, better))]
    floor, chosen = max(floors, key=lambda each: each[0].sum())
    values = np.maximum(values, floor)
    if tied is not None:
        yield _plain(mdp, Iterate(Method.POLICY_ITERATION, values, np.flatnonzero(chosen).astype(np.int32)))
    yield _between(values, floor, ceiling, chosen)
    for level in _LEVELS:
        if flat := _flattened(mdp, values, level):
            merged, solved = flat
            ceiling = np.minimum(ceiling, upper_values(merged.mdp, solved)[0][merged.group])
            yield _between(values, floor, ceiling, chosen)


def _plain(mdp: MDP, step: Iterate) -> Certified:
    assert step.policy is not None
    return Certified(step.values, *stopping_bound(mdp, step.values, step.policy))


def _between(values: Floats, floor: Floats, ceiling: Floats, tied: Bools) -> Certified:
    values = np.clip(values, floor, ceiling)
    gap = np.maximum(ceiling - values, values - floor) + 2 * EPS * np.abs(values)
    return Certified(values, float(gap.max()), tied)


def _floor(mdp: MDP, values: Floats, chosen: Bools) -> Floats:
    """Values that every policy of the chosen pairs earns."""
    own = restricted(mdp, chosen).mdp
    return -upper_values(
        replace(own, reward=-own.reward), Iterate(Method.POLICY_ITERATION, -values, own.first_pair[:-1])
    )[0]


def _taken(mdp: MDP, step: Iterate) -> Bools:
    assert step.policy is not None
    return np.bincount(step.policy, minlength=mdp.n_pairs) > 0


def _flattened(mdp: MDP, values: Floats, level: float) -> tuple[Quotient, Iterate] | None:
    """The easier problem in which each plateau of values is one state, solved.

    Free steps within a plateau change next to nothing, yet can go on for so long that they spoil any bound.
    """
    order = np.argsort(values)
    ranked = values[order]
    group: Ints = np.zeros(mdp.n_states, np.int32)
    group[order[1:]] = np.cumsum(np.diff(ranked) > level * np.abs(values).max())
    free, graph, never = (mdp.reward == 0) & ~stopping_pairs(mdp), Graph(mdp), np.zeros(mdp.n_states, bool)
    linked = quotient(mdp, group, free, ~never)  # plateaus between which free steps go round become one
    group = Graph(linked.mdp).end_components(linked.origin != STOP)[0][linked.group]
    inside = free & ~graph.leaving(group, free)
    flat = quotient(mdp, group, ~inside, never)
    if inside.any() and not Graph(flat.mdp).may_repeat(flat.mdp.reward > 0):
        with suppress(NoAnswerError):
            *_, last = iterate(flat.mdp)
            return flat, last
    return None


def _on_plateaus(mdp: MDP, flat: Quotient, solved: Iterate) -> Certified | None:
    """If every state can stay on its plateau or leave it in the best way, the easier problem is no easier."""
    values, bound, tied = _plain(flat.mdp, solved)
    tied = ~flat.old_pairs(~tied, mdp)
    return Certified(values[flat.group], bound, tied) if Graph(mdp).having(tied).all() else None
