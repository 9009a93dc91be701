"""Renumbers a model in the order of its components.

A large component is swept and searched many times, which is several times faster once its states lie in that order.
"""

from collections.abc import Callable

import numpy as np

from dpsolve.jit import Kernel
from dpsolve.model.arrays import Floats, Ints, offsets
from dpsolve.model.mdp import MDP
from dpsolve.operators.advantage import Transitions, transitions
from dpsolve.solvers import tuning
from dpsolve.solvers.components import Components
from dpsolve.solvers.graph import Graph
from dpsolve.solvers.iterates import Iterate, Iterates, certified


def in_component_order(graph: Graph, solve: Callable[[Graph], Iterates]) -> Iterates:
    """What `solve` yields, which works on a renumbered copy where that pays."""
    mdp, components = graph.mdp, graph.sorted_components
    has_own_rows = mdp.row_of_pair is None or mdp.n_rows >= mdp.n_pairs
    is_branching = mdp.n_entries >= tuning.BRANCHING * mdp.n_pairs
    if components.largest < tuning.REORDERED_COMPONENT_STATES or is_branching or not has_own_rows:
        yield from solve(graph)
        return
    place = np.empty(mdp.n_states, np.intp)
    place[components.order] = np.arange(mdp.n_states)
    copy = Graph(_renumbered(mdp, components.order, place))
    of_state = np.repeat(np.arange(components.size, dtype=np.int32), np.diff(components.start))
    copy.sorted_components = Components(np.arange(mdp.n_states, dtype=np.int32), components.start, of_state)
    shift = mdp.first_pair[:-1] - copy.mdp.first_pair[place]

    def by_state(items: Floats | float | None) -> Floats:
        return items[place] if isinstance(items, np.ndarray) else items  # type: ignore[return-value]

    def by_pair(items: Floats | None) -> Floats | None:
        return None if items is None else items[np.arange(mdp.n_pairs) - shift[mdp.state_of_pair]]

    for method, values, policy, gain, answer in solve(copy):
        if answer is None:
            yield Iterate(method, values[place], None if policy is None else policy[place] + shift, by_state(gain))
            continue
        states = {name: by_state(getattr(answer, name)) for name in ("values", "bounds", "gain", "gain_bounds")}
        pairs = {name: by_pair(getattr(answer, name)) for name in ("optimal", "q", "keeps_gain")}
        yield certified(answer._replace(policy=answer.policy[place] + shift, **states, **pairs))  # type: ignore[arg-type]


def _renumbered(mdp: MDP, order: Ints, place: Ints) -> MDP:
    row_start = mdp.row_start if mdp.row_of_pair is None else offsets(np.diff(mdp.row_start)[mdp.row_of_pair])
    first_pair, first_entry = (offsets(np.diff(old).take(order)) for old in (mdp.first_pair, row_start[mdp.first_pair]))
    entries = int(first_entry[-1])
    rows = np.zeros(mdp.n_pairs + 1, np.int32), np.empty(entries, np.int32), np.empty(entries)
    action, reward = np.empty_like(mdp.action), np.empty_like(mdp.reward)
    old, new = (transitions(mdp), mdp.action, mdp.reward), (Transitions(first_pair, order, *rows), action, reward)
    _copy.over(mdp.n_states, 2 * entries, *old, order, place, first_entry, *new)
    errors = mdp.reward_error, mdp.epsilon, mdp.cancellation_error
    return MDP(first_pair, action, reward, None, *rows, *errors).with_rows_of(mdp)


@Kernel
def _copy(
    start: int, stop: int, old: Transitions, old_action: Ints, old_reward: Floats, order: Ints, place: Ints,
    first_entry: Ints, new: Transitions, action: Ints, reward: Floats,
) -> None:  # fmt: skip
    pairs, entries = 0 + new.first_pair[start], 0 + first_entry[start]
    for state in order[start:stop]:
        for pair in range(old.first_pair[state], old.first_pair[state + 1]):
            for entry in range(old.row_start[old.rows[pair]], old.row_start[old.rows[pair] + 1]):
                new.next_state[entries], new.probability[entries] = place[old.next_state[entry]], old.probability[entry]
                entries += 1
            action[pairs], reward[pairs], new.row_start[pairs + 1] = old_action[pair], old_reward[pair], entries
            pairs += 1
