"""Strongly connected components, by Tarjan's algorithm without recursion and with one number a state (Pearce, 2016)."""

from typing import NamedTuple

import numpy as np

from dpsolve.jit import Kernel, subroutine
from dpsolve.model.arrays import Bools, Ints
from dpsolve.model.mdp import MDP
from dpsolve.operators.advantage import Transitions, transitions

FINISHED = 2**31 - 1


class Components(NamedTuple):
    """Strongly connected components in reverse topological order: no edge leads to a later one."""

    order: Ints  # the states, component by component, each in the order in which a depth-first search finished them
    start: Ints  # component c is order[start[c]:start[c + 1]]
    of_state: Ints

    @property
    def size(self) -> int:
        return len(self.start) - 1

    @property
    def largest(self) -> int:
        return 1 if self.size == len(self.order) else int(np.diff(self.start).max())


class SearchSpace(NamedTuple):
    rank: Ints  # of each state: 0 until it is visited, then its index or low link, and in the end FINISHED
    stack: Ints
    frames: Ints  # what recursion would keep, six numbers a level
    order: Ints  # the result, as in `Components`
    start: Ints


def search_space(rank: Ints, size: int) -> SearchSpace:
    """For searches that visit up to `size` states."""
    stack, order = np.empty(size, np.int32), np.empty(size, np.int32)
    return SearchSpace(rank, stack, np.empty(6 * size, np.int32), order, np.zeros(size + 1, np.int32))


def find_components(mdp: MDP, allowed: Bools) -> Components:
    n = mdp.n_states
    space = search_space(np.zeros(n, np.int32), n)
    roots = np.arange(n - 1, -1, -1, dtype=np.int32) if _edges_rise(mdp) else np.arange(n, dtype=np.int32)
    count = _number_components(mdp.n_pairs + mdp.expanded_entries + 10 * n, transitions(mdp), allowed, roots, space)
    return Components(space.order, space.start[: count + 1], space.rank)


def _edges_rise(mdp: MDP) -> bool:
    """Whether most edges lead to higher numbers. Searching from the last state then reads the model in order."""
    sample = np.linspace(0, mdp.n_states - 1, 64).astype(np.int32)
    starts, entries = mdp.entries(mdp.first_pair[sample])
    return bool(np.sign(mdp.next_state[entries] - np.repeat(sample, np.diff(starts))).sum() > 0)


@Kernel
def _number_components(model: Transitions, allowed: Bools, roots: Ints, space: SearchSpace) -> int:
    """Leaves each state's component in `rank`."""
    count = search(model, allowed, roots, space)
    for component in range(count):
        for place in range(space.start[component], space.start[component + 1]):
            space.rank[space.order[place]] = component
    return count


@subroutine
def search(model: Transitions, allowed: Bools, roots: Ints, space: SearchSpace) -> int:
    """Finds the components that the roots reach, passing over states that are FINISHED. Returns their number."""
    first_pair, rows, row_start, next_state, _ = model
    rank, stack, frames, order, start = space
    visited = count = placed = height = depth = 0
    for root in roots:
        state = 0 + root
        if rank[state]:
            continue
        rank[state] = index = low = visited = visited + 1
        pair, entry, end = 0 + first_pair[state], 0, 0
        while True:
            if entry < end:
                successor = 0 + next_state[entry]
                if rank[successor]:
                    low, entry = min(low, 0 + rank[successor]), entry + 1
                    continue
                frames[depth], frames[depth + 1], frames[depth + 2] = state, pair, entry
                frames[depth + 3], frames[depth + 4], frames[depth + 5] = end, index, low
                state, depth = successor, depth + 6
                rank[state] = index = low = visited = visited + 1
                pair, entry, end = 0 + first_pair[state], 0, 0
            elif pair < first_pair[state + 1]:
                if allowed[pair]:
                    entry, end = 0 + row_start[rows[pair]], 0 + row_start[rows[pair] + 1]
                pair += 1
            else:
                rank[state], stack[height], height = low, state, height + 1
                if low == index:
                    bottom = height - 1
                    while bottom and rank[stack[bottom - 1]] >= index:
                        bottom -= 1
                    for place in range(bottom, height):
                        member = stack[place]
                        rank[member], order[placed], placed = FINISHED, member, placed + 1
                    height, count = bottom, count + 1
                    start[count] = placed
                if not depth:
                    break
                depth -= 6
                state, pair, entry = 0 + frames[depth], 0 + frames[depth + 1], 0 + frames[depth + 2]
                end, index, low = 0 + frames[depth + 3], 0 + frames[depth + 4], 0 + frames[depth + 5]
    return count
