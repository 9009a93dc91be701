"""The communicating classes of a chain: which are recurrent, which can be reached, and their periods."""

from functools import cached_property

import numpy as np

from dpsolve.jit import Kernel
from dpsolve.model.arrays import Bools, Ints
from dpsolve.model.mdp import MDP
from dpsolve.solvers.graph import Graph


class Classes:
    """Classes are numbered so that no step leads to a higher one."""

    def __init__(self, chain: MDP) -> None:
        self.chain, self.graph = chain, Graph(chain)
        self._components = self.graph.sorted_components
        self.of_state, self.count = self._components.of_state, self._components.size
        self.recurrent = np.ones(self.count, bool)
        if self.count > 1:
            self.recurrent[self.of_state[self.graph.leaving(self.of_state, np.ones(chain.n_states, bool))]] = False

    def reachable(self, origins: Bools) -> Bools:
        """The classes that a run from these states may visit."""
        chain, reached = self.chain, np.zeros(self.count, bool)
        reached[self.of_state[origins]] = True
        if not reached.all():
            rows = chain.row_start, chain.next_state
            _mark_reachable(chain.n_entries, *rows, self._components.order, self.of_state, reached)
        return reached

    def along_the_flow(self, states: Ints) -> Ints:
        """An order of these states in which no step leads back to an earlier class."""
        return np.argsort(-self.of_state[states], kind="stable")

    @cached_property
    def periods(self) -> Ints:
        """The greatest common divisor of the lengths of each class's cycles; 0 for a state that is on none."""
        chain, periods = self.chain, np.zeros(self.count, np.int64)
        roots = self._components.order[self._components.start[:-1]]
        scratch = np.zeros((2, chain.n_states), np.int32)
        _find_periods(chain.n_entries, chain.row_start, chain.next_state, self.of_state, roots, *scratch, periods)
        return periods


@Kernel
def _mark_reachable(row_start: Ints, next_state: Ints, order: Ints, of_state: Ints, reached: Bools) -> None:
    for place in range(len(order) - 1, -1, -1):
        state = order[place]
        if reached[of_state[state]]:
            for entry in range(row_start[state], row_start[state + 1]):
                reached[of_state[next_state[entry]]] = True


@Kernel
def _find_periods(
    row_start: Ints, next_state: Ints, of_state: Ints, roots: Ints, level: Ints, queue: Ints, periods: Ints
) -> None:
    """Breadth-first search of each class. The period divides level[i] + 1 - level[j] for every step (Denardo, 1977)."""
    for own in range(len(roots)):
        queue[0], level[roots[own]] = roots[own], 1
        head, tail, period = 0, 1, 0
        while head < tail and period != 1:
            state, head = queue[head], head + 1
            for entry in range(row_start[state], row_start[state + 1]):
                successor = next_state[entry]
                if of_state[successor] == own and not level[successor]:
                    level[successor], queue[tail], tail = level[state] + 1, successor, tail + 1
                elif of_state[successor] == own:
                    shift = 1 + level[state] - (0 + level[successor])
                    while shift:
                        period, shift = shift, period % shift
        periods[own] = period
