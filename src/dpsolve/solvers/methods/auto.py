"""`auto` for a large discounted model: a sequence of methods, each of which goes on only while it is the cheapest.

1. A model of many strongly connected components is solved one component at a time.
2. Modified policy iteration finishes the job where the chain mixes fast.
3. Asynchronous value iteration finishes it where values change only near a front, and the horizon is short.
4. Inexact policy iteration finishes all others. Where paths are long, it gets its policy from Dijkstra's algorithm.

Each starts from the values of the one before. The thresholds are in `tuning`.
"""

import numpy as np

from dpsolve.model.arrays import Floats, Ints
from dpsolve.model.mdp import MDP
from dpsolve.model.options import Method
from dpsolve.operators.sparse import SparseOperator
from dpsolve.solvers import tuning
from dpsolve.solvers.components import find_components
from dpsolve.solvers.iterates import Iterate, Iterates
from dpsolve.solvers.methods.action_elimination import modified_policy_iteration_while_fast
from dpsolve.solvers.methods.asynchronous import AsynchronousSweeps, are_cheap, sweep_while_fast
from dpsolve.solvers.methods.dijkstra import dijkstra_policy
from dpsolve.solvers.methods.inexact_policy_iteration import inexact_policy_iteration
from dpsolve.solvers.methods.topological import TopologicalSolver
from dpsolve.solvers.structure import has_long_paths, seems_decomposable


def discounted(operator: SparseOperator, values: Floats, tol: float) -> Iterates:
    """Iterates from `values` towards an error of `tol`. They end only when nothing but rounding is left."""
    mdp, gamma, goal = operator.mdp, operator.gamma, tol * (1 - operator.gamma)
    if solver := _topological_solver(mdp, gamma):
        yield Iterate(Method.POLICY_ITERATION, values)
        if solved := solver.solve_by_component(mdp.reward, None, goal / 4):
            yield Iterate(Method.POLICY_ITERATION, values := solved[0], solved[1])
        del solver, solved

    long_paths = has_long_paths(mdp)
    values = yield from modified_policy_iteration_while_fast(operator, values, goal, long_paths)
    if operator.backup(values).span <= operator.backup(values).rounding:
        return

    sweeps = AsynchronousSweeps(mdp, gamma) if are_cheap(mdp) else None
    if sweeps and long_paths:
        values = sweep_while_fast(sweeps, _lower_bound(operator, values), goal)
        yield Iterate(Method.MODIFIED_POLICY_ITERATION, values)

    policy = operator.backup(values).policy
    dijkstra_at = tuning.DIJKSTRA_RETRY
    if long_paths and _best_state_is_absorbing(mdp, values, policy):
        values, policy = dijkstra_policy(mdp, gamma, values, policy)
    elif long_paths:
        dijkstra_at = 0 if 1 / (1 - gamma) > tuning.LONG_HORIZON else tuning.DIJKSTRA_RETRY // 2
    iterates = inexact_policy_iteration(operator, values, policy, goal, dijkstra_at, sweeps)
    del values, policy
    yield from iterates


def _topological_solver(mdp: MDP, gamma: float) -> TopologicalSolver | None:
    """None unless the model falls into components of which none has most of the states."""
    if not seems_decomposable(mdp):
        return None
    components = find_components(mdp, np.ones(mdp.n_pairs, bool))
    return TopologicalSolver(mdp, gamma, components) if components.largest <= mdp.n_states / 2 else None


def _lower_bound(operator: SparseOperator, values: Floats) -> Floats:
    """MacQueen's. From below, a state changes only once a better value reaches it, so most states can rest."""
    greedy = operator.backup(values)
    return greedy.values + greedy.low * operator.gamma / (1 - operator.gamma)


def _best_state_is_absorbing(mdp: MDP, values: Floats, policy: Ints) -> bool:
    """Then Dijkstra's algorithm, which starts there, need not wait for an evaluation to get its value right."""
    best = np.argmax(values, keepdims=True)
    return bool((mdp.next_state[mdp.entries(policy[best])[1]] == best).all())
