"""What can follow what, whatever the probabilities: components, end components and reachability."""

from functools import cached_property

import numpy as np

from dpsolve.jit import Kernel
from dpsolve.model.arrays import Bools, Floats, Ints
from dpsolve.model.mdp import MDP
from dpsolve.model.submodels import stopping_pairs


class Graph:
    """The transition graph of a model. Methods take a mask of the pairs that may be used."""

    def __init__(self, mdp: MDP) -> None:
        self.mdp = mdp
        self._work = mdp.n_pairs + mdp.expanded_entries
        self._forward = mdp.first_pair, mdp.every_row, mdp.row_start, mdp.next_state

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
        states[self.mdp.state_of_pair[pairs]] = True
        return states

    def leaving(self, group: Ints, allowed: Bools) -> Bools:
        """The allowed pairs that may lead out of their state's group."""
        leaves = np.zeros(self.mdp.n_pairs, bool)
        _mark_leaving.over(self.mdp.n_states, self._work, *self._forward, allowed, group, leaves)
        return leaves

    def components(self, allowed: Bools) -> Ints:
        """The strongly connected component of each state, numbered so that edges never lead to a higher one."""
        component, *scratch = np.zeros((7, self.mdp.n_states), np.int32)
        _tarjan(self._work + 10 * self.mdp.n_states, *self._forward, allowed, component, *scratch)
        return component - 1

    def end_components(self, allowed: Bools) -> tuple[Ints, Bools]:
        """The largest sets in which a run can stay for ever and visit every state, and the pairs that do so.

        A state in no such set is a group of its own with none of these pairs.
        """
        loops, inside = allowed & ~self.moving, allowed & self.moving
        group: Ints = np.arange(self.mdp.n_states, dtype=np.int32)
        while inside.any():
            self._prune(inside, ~self.having(inside), np.zeros(self.mdp.n_states, bool))
            group = self.components(inside)
            leaves = self.leaving(group, inside)
            if not leaves.any():
                break
            inside &= ~leaves
        return group, inside | loops

    def may_repeat(self, pairs: Bools) -> bool:
        """Whether some run can take one of these pairs again and again."""
        return bool(pairs.any() and (self.end_components(~stopping_pairs(self.mdp))[1] & pairs).any())

    def may_reach(self, targets: Bools, allowed: Bools) -> Bools:
        return self.distance(targets, allowed) >= 0

    def distance(self, targets: Bools, allowed: Bools) -> Ints:
        """The fewest steps in which each state may reach a target; -1 where it cannot."""
        # Searching back is pruning in which a state falls with the first of its pairs.
        return self._spread(allowed.copy(), targets, np.ones(self.mdp.n_states, np.int64))

    def surely_reach(self, targets: Bools) -> tuple[Bools, Bools]:
        """The states from which some policy reaches a target with probability 1, and the pairs that keep that so."""
        safe = self.moving.copy()
        hopeful = np.ones(self.mdp.n_states, bool)
        while (hopeful & (lost := ~self.may_reach(targets, safe))).any():
            hopeful = ~self._prune(safe, lost, targets)
        return hopeful, safe & hopeful[self.mdp.state_of_pair]

    def cannot_avoid(self, targets: Bools, allowed: Bools) -> Bools:
        """The states from which every policy may reach a target. The pairs that may enter them are disallowed."""
        return self._prune(allowed, targets, np.zeros(self.mdp.n_states, bool))

    def _prune(self, allowed: Bools, lost: Bools, spared: Bools) -> Bools:
        """Disallow the pairs that may enter a lost state; a state left without pairs is lost too, unless spared."""
        if not lost.any():
            return lost
        lives = np.bincount(self.mdp.state_of_pair[allowed], minlength=self.mdp.n_states) + spared
        return self._spread(allowed, lost, lives) >= 0

    def _spread(self, allowed: Bools, fallen: Bools, lives: Ints) -> Ints:
        """The round in which each state falls, or -1."""
        rounds, seeds = fallen.astype(np.int64) - 1, np.flatnonzero(fallen)
        queue = np.empty(self.mdp.n_states, np.int32)
        queue[: len(seeds)] = seeds
        backward = *self.entering[:2], *self.users, self.mdp.state_of_pair
        _spread_back(self._work, *backward, allowed, lives, rounds, np.zeros(self.mdp.n_rows, bool), queue, len(seeds))
        return rounds


def transpose(starts: Ints, items: Ints, count: int, weights: Floats | None = None) -> tuple[Ints, Ints, Floats]:
    """Runs of items in range(count) turned round: for each item, the runs that hold it, with their weights."""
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
def _mark_leaving(
    start: int, stop: int, first_pair: Ints, rows: Ints, row_start: Ints, next_state: Ints, allowed: Bools,
    group: Ints, leaves: Bools,
) -> None:  # fmt: skip
    for state in range(start, stop):
        for pair in range(first_pair[state], first_pair[state + 1]):
            if allowed[pair]:
                for entry in range(row_start[rows[pair]], row_start[rows[pair] + 1]):
                    if group[next_state[entry]] != group[state]:
                        leaves[pair] = True
                        break


@Kernel
def _spread_back(
    entering_start: Ints, entering: Ints, user_start: Ints, users: Ints, state_of_pair: Ints, allowed: Bools,
    lives: Ints, rounds: Ints, seen: Bools, queue: Ints, tail: int,
) -> None:  # fmt: skip
    """Each allowed pair that may enter a fallen state is struck out and costs its state a life."""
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
                    lives[state] -= 1
                    if lives[state] == 0 and rounds[state] < 0:
                        rounds[state], queue[tail] = rounds[queue[head]] + 1, state
                        tail += 1
        head += 1


@Kernel
def _tarjan(
    first_pair: Ints, rows: Ints, row_start: Ints, next_state: Ints, allowed: Bools, component: Ints,
    index: Ints, low: Ints, next_pair: Ints, next_entry: Ints, path: Ints, stack: Ints,
) -> None:  # fmt: skip
    """Tarjan's algorithm without recursion. `index` and `component` count from 1, so that 0 means not yet."""
    visited = found = height = 0
    for root in range(len(component)):
        depth = 0 if index[root] else 1
        path[0] = root
        while depth:
            state = path[depth - 1]
            if not index[state]:
                visited += 1
                index[state] = low[state] = visited
                next_pair[state], stack[height] = first_pair[state], state
                height += 1
            child = -1
            while child < 0 and next_pair[state] < first_pair[state + 1]:
                row = rows[next_pair[state]]
                entry = row_start[row] + next_entry[state]
                if entry == row_start[row + 1] or not allowed[next_pair[state]]:
                    next_pair[state] += 1
                    next_entry[state] = 0
                elif index[next_state[entry]]:
                    next_entry[state] += 1
                    if not component[next_state[entry]]:
                        low[state] = min(low[state], low[next_state[entry]])
                else:
                    child = 0 + next_state[entry]
            if child >= 0:
                path[depth] = child
                depth += 1
                continue
            depth -= 1
            if low[state] == index[state]:
                found += 1
                while not component[state]:
                    height -= 1
                    component[stack[height]] = found
