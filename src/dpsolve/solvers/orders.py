"""An order of a chain's states in which most moves go forward, which is what a triangular solve needs."""

import numpy as np

from dpsolve.jit import Kernel
from dpsolve.model.arrays import Floats, Ints
from dpsolve.model.mdp import MDP


def flow_order(chain: MDP) -> Ints:
    """The states with the farthest first, where distance counts likeliest moves until one repeats."""
    n = chain.n_states
    ahead, depth, order = np.empty(n, np.int32), np.zeros(n, np.int32), np.empty(n, np.int32)
    work = n + chain.expanded_entries
    _likeliest_move.over(n, work, chain.every_row, chain.row_start, chain.next_state, chain.probability, ahead)
    _order_by_depth(5 * n, ahead, depth, order, np.zeros(n + 3, np.int32))
    return order


@Kernel
def _likeliest_move(
    start: int, stop: int, rows: Ints, row_start: Ints, next_state: Ints, probability: Floats, ahead: Ints
) -> None:
    for state in range(start, stop):
        ahead[state], most = state, 0.0
        for entry in range(row_start[rows[state]], row_start[rows[state] + 1]):
            if probability[entry] > most and next_state[entry] != state:
                ahead[state], most = next_state[entry], probability[entry]


@Kernel
def _order_by_depth(ahead: Ints, depth: Ints, order: Ints, count: Ints) -> None:
    n = len(ahead)
    for origin in range(n):
        length, state = 0, origin
        while not depth[state]:
            depth[state], order[length] = 1, state
            length, state = length + 1, 0 + ahead[state]
        below = depth[state]
        for step in range(length):
            depth[order[step]] = below + length - step
    for state in range(n):
        count[depth[state] + 1] += 1
    for level in range(1, len(count)):
        count[level] += count[level - 1]
    for state in range(n):
        count[depth[state]] += 1
        order[n - count[depth[state]]] = state
