"""The transition graph of a stored model: strongly connected components, end components and reachability.

See Baier and Katoen, Principles of Model Checking, 10.6, for end components and almost-sure reachability.
"""

from functools import cached_property

import numpy as np

from dpsolve.jit import Kernel
from dpsolve.model.arrays import Bools, Floats, Ints
from dpsolve.model.mdp import MDP
from dpsolve.model.submodels import stopping_pairs
from dpsolve.operators.advantage import Transitions, transitions
from dpsolve.operators.sparse import best_per_state, expect
from dpsolve.solvers.components import Components, find_components

_TRIMMING_SWEEPS = 50  # at most; searching backwards costs about as much as ten sweeps of everything


class Graph:
    """The transition graph of a model. Methods take a mask of the pairs that may be used."""

    def __init__(self, mdp: MDP) -> None:
        self.mdp = mdp
        self._work = mdp.n_pairs + mdp.expanded_entries
        self._model = transitions(mdp)

    @cached_property
    def entering(self) -> tuple[Ints, Ints, Floats]:
        """For each state, the rows that lead to it and with what probability: offsets, rows, probabilities."""
        mdp = self.mdp
        return transpose(mdp.row_start, mdp.next_state, mdp.n_states, mdp.probability)

    @cached_property
    def users(self) -> tuple[Ints, Ints]:
        """For each row, the pairs that have it: offsets, pairs."""
        mdp = self.mdp
        each = np.arange(mdp.n_pairs + 1, dtype=np.int32)
        return (each, each) if mdp.row_of_pair is None else transpose(each, mdp.row_of_pair, mdp.n_rows)[:2]

    @cached_property
    def moving(self) -> Bools:
        """The pairs that may lead to another state."""
        return self.leaving(np.arange(self.mdp.n_states, dtype=np.int32), np.ones(self.mdp.n_pairs, bool))

    def having(self, pairs: Bools) -> Bools:
        """The states that own one of these pairs."""
        states = np.zeros(self.mdp.n_states, bool)
        _mark_having.over(len(states), len(pairs) // 4, self.mdp.first_pair, pairs, states)
        return states

    def leaving(self, group: Ints, allowed: Bools) -> Bools:
        """The allowed pairs that may lead out of their state's group."""
        leaves = np.zeros(self.mdp.n_pairs, bool)
        _mark_leaving.over(self.mdp.n_states, self._work, self._model, allowed, group, leaves)
        return leaves

    @cached_property
    def sorted_components(self) -> Components:
        return find_components(self.mdp, np.ones(self.mdp.n_pairs, bool))

    def components(self, allowed: Bools) -> Ints:
        """The strongly connected component of each state, numbered so that edges never lead to a higher one."""
        return (self.sorted_components if allowed.all() else find_components(self.mdp, allowed)).of_state

    @cached_property
    def leaves_component(self) -> Bools:
        """The pairs that may lead out of their state's strongly connected component."""
        components = self.sorted_components
        if components.size == self.mdp.n_states:
            return self.moving
        return self.leaving(components.of_state, self.moving)

    def end_components(self, allowed: Bools) -> tuple[Ints, Bools]:
        """The maximal end components, in which a run can stay for ever and visit every state, and their pairs.

        A state in no such set is a group of its own with none of these pairs.
        """
        loops, inside = allowed & ~self.moving, allowed & self.moving
        group: Ints = np.arange(self.mdp.n_states, dtype=np.int32)
        if inside.any():
            inside &= ~self.leaves_component
        while inside.any():
            self._trim(inside)
            if not inside.any():
                return np.arange(self.mdp.n_states, dtype=np.int32), loops
            group = self.components(inside)
            leaves = self.leaving(group, inside)
            if not leaves.any():
                break
            inside &= ~leaves
        return group, inside | loops

    @cached_property
    def maximal_end_components(self) -> tuple[Ints, Bools]:
        """Those of the whole model. A pair that stops the run is in none."""
        return self.end_components(~stopping_pairs(self.mdp))

    def may_repeat(self, pairs: Bools) -> bool:
        """Whether some run can take one of these pairs again and again."""
        if not pairs.any() or not (pairs & ~stopping_pairs(self.mdp) & ~self.leaves_component).any():
            return False
        return bool((self.maximal_end_components[1] & pairs).any())

    def all_reach(self, targets: Bools) -> bool:
        """Whether every state can reach a target, and so with probability 1: each bottom component has one."""
        component = self.sorted_components.of_state
        is_fine = np.zeros(self.sorted_components.size, bool)
        is_fine[component[targets | self.having(self.leaves_component)]] = True
        return bool(is_fine.all())

    def may_reach(self, targets: Bools, allowed: Bools) -> Bools:
        return self.distance(targets, allowed) >= 0

    def distance(self, targets: Bools, allowed: Bools) -> Ints:
        """The fewest steps in which each state may reach a target; -1 where it cannot."""
        # Searching back is pruning in which a state falls with the first of its pairs.
        return self._attract(allowed.copy(), targets, np.ones(self.mdp.n_states, np.int64))

    def surely_reach(self, targets: Bools, allowed: Bools | bool = True) -> tuple[Bools, Bools]:
        """The states from which some policy reaches a target with probability 1, and the pairs that keep that so."""
        safe = self.moving & allowed
        hopeful = np.ones(self.mdp.n_states, bool)
        while (hopeful & (lost := ~self.may_reach(targets, safe))).any():
            hopeful = ~self._prune(safe, lost, targets)
        return hopeful, safe & hopeful[self.mdp.state_of_pair]

    def toward(self, targets: Bools, allowed: Bools) -> Bools:
        """Of the allowed pairs that may bring a target nearer, those that do so most on average."""
        mdp, state = self.mdp, self.mdp.state_of_pair
        distance = self.distance(targets, allowed).astype(float)
        distance[distance < 0] = mdp.n_states
        nearest = np.minimum.reduceat(distance[mdp.next_state], mdp.row_start[:-1])[mdp.every_row]
        onward = allowed & (nearest < distance[state])
        progress = np.where(onward, -expect(mdp, distance), -np.inf)
        return onward & (progress == best_per_state(mdp, progress)[state])

    def without_reversed(self) -> Graph:
        """Frees the reversed graph, which is as large as the model."""
        for name in ("entering", "users"):
            self.__dict__.pop(name, None)
        return self

    def cannot_avoid(self, targets: Bools, allowed: Bools) -> Bools:
        """The states from which every policy may reach a target. The pairs that may enter them are disallowed."""
        return self._prune(allowed, targets, np.zeros(self.mdp.n_states, bool))

    def _trim(self, allowed: Bools) -> None:
        """Disallow the pairs that may enter a state with no allowed pair, until there are no more.

        Sweeps with successors first usually do it in a few passes, which spares building the reversed graph.
        """
        alive, order = self.having(allowed), self.sorted_components.order
        states = order[alive[order]]
        for _ in range(_TRIMMING_SWEEPS):
            left = _trim(self._work * len(states) // len(order), self._model, states, allowed, alive)
            if left in (0, len(states)):
                return
            if left > 0.8 * len(states):
                break
            states = states[:left]
        self._prune(allowed, ~alive, np.zeros(self.mdp.n_states, bool))

    def _prune(self, allowed: Bools, lost: Bools, spared: Bools) -> Bools:
        """Disallow the pairs that may enter a lost state; a state left without pairs is lost too, unless spared."""
        if not lost.any():
            return lost
        needed = np.bincount(self.mdp.state_of_pair[allowed], minlength=self.mdp.n_states) + spared
        return self._attract(allowed, lost, needed) >= 0

    def _attract(self, allowed: Bools, targets: Bools, needed: Ints) -> Ints:
        """The attractor of the targets: the round in which each state joins it, or -1.

        A state joins once `needed` of its allowed pairs may enter the attractor. Those pairs are disallowed.
        """
        rounds, seeds = targets.astype(np.int64) - 1, np.flatnonzero(targets)
        queue = np.empty(self.mdp.n_states, np.int32)
        queue[: len(seeds)] = seeds
        backward = *self.entering[:2], *self.users, self.mdp.state_of_pair
        _attractor(self._work, *backward, allowed, needed, rounds, np.zeros(self.mdp.n_rows, bool), queue, len(seeds))
        return rounds


def transpose(starts: Ints, items: Ints, count: int, weights: Floats | None = None) -> tuple[Ints, Ints, Floats]:
    """The transpose of a compressed sparse row matrix with `count` columns: offsets, row indices and weights."""
    weights = np.empty(0) if weights is None else weights
    new_starts = np.zeros(count + 2, np.int32)
    runs, new_weights = np.empty(len(items), np.int32), np.empty(len(weights))
    _transpose(2 * len(items), starts, items, weights, new_starts, runs, new_weights)
    return new_starts[:-1], runs, new_weights


@Kernel
def _transpose(starts: Ints, items: Ints, weights: Floats, cursor: Ints, runs: Ints, new_weights: Floats) -> None:
    for item in items:
        cursor[item + 2] += 1
    for item in range(2, len(cursor)):
        cursor[item] += cursor[item - 1]
    for run in range(len(starts) - 1):
        for position in range(starts[run], starts[run + 1]):
            slot = cursor[items[position] + 1]
            cursor[items[position] + 1] = slot + 1
            runs[slot] = run
            if len(weights):
                new_weights[slot] = weights[position]


@Kernel
def _mark_leaving(start: int, stop: int, model: Transitions, allowed: Bools, group: Ints, leaves: Bools) -> None:
    first_pair, rows, row_start, next_state, _ = model
    for state in range(start, stop):
        for pair in range(first_pair[state], first_pair[state + 1]):
            if allowed[pair]:
                for entry in range(row_start[rows[pair]], row_start[rows[pair] + 1]):
                    if group[next_state[entry]] != group[state]:
                        leaves[pair] = True
                        break


@Kernel
def _attractor(
    entering_start: Ints, entering: Ints, user_start: Ints, users: Ints, state_of_pair: Ints, allowed: Bools,
    needed: Ints, rounds: Ints, seen: Bools, queue: Ints, tail: int,
) -> None:  # fmt: skip
    """A breadth-first search of the reversed graph, from the states in the queue."""
    head = 0
    while head < tail:
        for position in range(entering_start[queue[head]], entering_start[queue[head] + 1]):
            row = entering[position]
            if seen[row]:
                continue
            seen[row] = True
            for user in range(user_start[row], user_start[row + 1]):
                pair = users[user]
                if allowed[pair]:
                    allowed[pair] = False
                    state = state_of_pair[pair]
                    needed[state] -= 1
                    if needed[state] == 0 and rounds[state] < 0:
                        rounds[state], queue[tail] = rounds[queue[head]] + 1, state
                        tail += 1
        head += 1


@Kernel
def _mark_having(start: int, stop: int, first_pair: Ints, pairs: Bools, states: Bools) -> None:
    for state in range(start, stop):
        found = False
        for pair in range(first_pair[state], first_pair[state + 1]):
            found |= pairs[pair]
        states[state] = found


@Kernel
def _trim(model: Transitions, states: Ints, allowed: Bools, alive: Bools) -> int:
    """One sweep. The states that stay alive move to the front, and their number is returned."""
    first_pair, rows, row_start, next_state, _ = model
    left = 0
    for state in states:
        has_pair = False
        for pair in range(first_pair[state], first_pair[state + 1]):
            if allowed[pair]:
                for entry in range(row_start[rows[pair]], row_start[rows[pair] + 1]):
                    allowed[pair] &= alive[next_state[entry]]
                has_pair |= allowed[pair]
        alive[state] = has_pair
        if has_pair:
            states[left], left = state, left + 1
    return left
