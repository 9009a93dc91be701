"""The average criterion in a model whose runs pass through transient states and then settle for good.

That is so if every end component is one state, or cannot be left. Those are solved first. The gain of the other states
is then the value of a stochastic shortest path problem that pays the gain at which a run settles. Their bias is that of
a second one, over the actions that keep the gain, in which each step pays its reward less the gain (Puterman, Markov
Decision Processes, 9.1). Both are solved component by component, with a bound for each state.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from dpsolve.model.arrays import Floats
from dpsolve.model.mdp import MDP
from dpsolve.model.submodels import closed_part, restricted, stopped
from dpsolve.model.tolerance import Tolerance
from dpsolve.operators.sparse import first_per_state
from dpsolve.solvers.accurate import certified_optimum, result_of
from dpsolve.solvers.graph import Graph
from dpsolve.solvers.iterates import Answer
from dpsolve.solvers.methods.topological import TopologicalSolver


def solve_absorbing(graph: Graph, tolerance: Tolerance, solve_closed: Callable[[MDP], Answer]) -> Answer | None:
    """None if the model is not of this kind. `solve_closed` is for the end components of several states."""
    mdp, state = graph.mdp, graph.mdp.state_of_pair
    if graph.sorted_components.size == 1 or graph.sorted_components.start[1] > mdp.n_states / 2:
        return None  # most of the model is closed, so little would be gained
    inside = graph.maximal_end_components[1]
    closed = graph.having(inside & graph.moving)
    if closed.all() or (closed[state] & ~inside).any():
        return None
    # What a run gets once it has settled, with the errors of that: staying in one state earns its reward.
    final_gain, final_bias = np.where(inside, mdp.reward, 0.0), np.zeros(mdp.n_pairs)
    gain_error = mdp.reward_error * (final_gain != 0) + mdp.data_epsilon * abs(final_gain)
    bias_error = np.zeros(mdp.n_pairs)
    if closed.any():
        pairs, part = np.flatnonzero(closed[state]), closed_part(mdp, closed)
        settled, owner = solve_closed(part), part.state_of_pair
        assert settled.gain is not None
        gain_bound = settled.gain_bound
        final_gain[pairs], apart = _levelled(settled.gain[owner], 2 * gain_bound)
        gain_error[pairs], final_bias[pairs], bias_error[pairs] = (
            gain_bound + apart,
            settled.values[owner],
            settled.bound,
        )

    stopping = stopped(mdp, inside)
    if np.ptp(final_gain[inside]):
        solver = TopologicalSolver(stopping.with_rewards(final_gain), 1.0, graph.sorted_components, by_state=True)
        gain, _, gain_bounds, keeps_gain, _ = result_of(certified_optimum(solver, tolerance, reward_error=gain_error))
    else:
        gain, gain_bounds = np.full(mdp.n_states, final_gain[inside][0]), np.full(mdp.n_states, gain_error.max())
        keeps_gain = np.ones(mdp.n_pairs, bool)

    excess = replace(stopping, reward=np.where(inside, final_bias, mdp.reward - gain[state])).with_rows_of(mdp)
    conserving, _, origin = restricted(excess, keeps_gain)
    errors = np.where(inside, bias_error, gain_bounds[state] + mdp.epsilon * abs(gain[state]))[origin]
    bias = result_of(
        certified_optimum(TopologicalSolver(conserving, 1.0, graph.sorted_components), tolerance, reward_error=errors)
    )
    policy, bounds = origin[first_per_state(conserving, bias.tied)], np.maximum(bias.bounds, gain_bounds)
    if closed.any():
        policy[closed] = pairs[settled.policy]
    return Answer(bias.values, policy, bounds, gain, gain_bounds, keeps_gain=keeps_gain)


def _levelled(gains: Floats, width: float) -> tuple[Floats, float]:
    """With one number for gains that differ by no more than their errors, so that they tie; and the largest change."""
    levels = np.unique(gains)
    lowest = levels[np.diff(levels, prepend=-np.inf) > width]
    levelled = lowest[np.searchsorted(lowest, gains, "right") - 1]
    return levelled, float((gains - levelled).max())
