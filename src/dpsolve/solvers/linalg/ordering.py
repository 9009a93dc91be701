"""Orders of a chain's states, for its linear system."""

import numpy as np
lazy from scipy.sparse import csgraph, csr_array

from dpsolve.jit import Kernel
from dpsolve.model.arrays import Floats, Ints, owners
from dpsolve.model.mdp import MDP


def flow_order(chain: MDP) -> Ints:
    """An order in which most moves go forward, as a triangular solve needs.

    The farthest states come first, where distance counts likeliest moves until one repeats.
    """
    n = chain.n_states
    ahead, depth, order = np.empty(n, np.int32), np.zeros(n, np.int32), np.empty(n, np.int32)
    work = n + chain.expanded_entries
    _likeliest_move.over(n, work, chain.every_row, chain.row_start, chain.next_state, chain.probability, ahead)
    if _lies_along_a_line(chain):
        states = np.arange(n, dtype=np.int32)
        return states if (ahead > states).sum() >= (ahead < states).sum() else states[::-1].copy()
    _order_by_depth(5 * n, ahead, depth, order, np.zeros(n + 3, np.int32))
    return order


def bandwidth(chain: MDP) -> int:
    """That of the transition matrix in the reverse Cuthill-McKee order, which bounds the size of its separators.

    Moves into absorbing states cause no fill in a factorisation, and are left out.
    """
    n = chain.n_states
    starts, entries = chain.entries(np.arange(n))
    row, column = owners(starts), chain.next_state[entries]
    counted = (np.bincount(row[row != column], minlength=n) > 0)[column]
    row, column = row[counted], column[counted]
    place = np.argsort(csgraph.reverse_cuthill_mckee(csr_array((np.ones(len(row), bool), (row, column)), (n, n))))
    return int(np.abs(place[row] - place[column]).max(initial=0))


def _lies_along_a_line(chain: MDP) -> bool:
    """Whether a step leads to neighbouring numbers, as in a stock or a queue. Their own order is then the best."""
    starts, entries = chain.entries(np.linspace(0, chain.n_states - 1, 64).astype(np.int32))
    lengths = np.diff(starts)
    targets, first = chain.next_state[entries], starts[:-1][lengths > 1]
    if len(first) < len(lengths) // 2:
        return False
    widths = np.maximum.reduceat(targets, first) - np.minimum.reduceat(targets, first)
    return bool(np.mean(widths < 2 * lengths[lengths > 1]) > 0.8)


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
