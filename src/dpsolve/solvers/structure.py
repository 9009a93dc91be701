"""What a sample of a model's graph says about the whole. It guides `auto`'s choice of method, and certifies nothing."""

import numpy as np

from dpsolve.jit import Kernel
from dpsolve.model.arrays import Bools, Ints, gather
from dpsolve.model.mdp import MDP
from dpsolve.model.submodels import packed
from dpsolve.solvers import tuning
from dpsolve.solvers.components import find_components

_ROOTS = (0.31, 0.57, 0.83)  # where searches start, as shares of the state numbers: away from any edge or centre
_NO_KEY = 2**32
_NO_INTS = np.empty(0, np.int32)


def has_long_paths(mdp: MDP) -> bool:
    """Whether a breadth-first search spreads slowly, as in a grid or a queue, and not as in a random graph."""
    size = min(tuning.SAMPLE_STATES, mdp.n_states // 8)
    return any(_explore(mdp, root, size, depth_first=False)[1] >= tuning.LONG_PATH for root in _ROOTS)


def seems_decomposable(mdp: MDP) -> bool:
    """Whether depth-first searches pass through many strongly connected components, and mostly not through one."""
    size = min(tuning.SAMPLE_STATES, mdp.n_states // tuning.SAMPLE_DIVISOR)
    if size < tuning.LEAST_SAMPLE_STATES:
        return False
    for root in _ROOTS:
        states = _explore(mdp, root, size, depth_first=True)[0]
        if len(states) == size:  # a search that ends early may have begun in a trap
            return _largest_component(mdp, states) < size * 2 / 3
    return True


def _largest_component(mdp: MDP, states: Ints) -> int:
    """Of the graph among these states alone."""
    first_pair, pairs = gather(mdp.first_pair, states)
    part, outside = packed(mdp, pairs), len(states)
    number = np.full(mdp.n_states, outside, np.int32)
    number[states] = np.arange(outside)
    # All other states become one, whose only pair has an empty row.
    first_pair, row_start = np.append(first_pair, first_pair[-1] + 1), np.append(part.row_start, part.row_start[-1])
    unused = np.zeros(len(pairs) + 1, np.int32)
    graph = MDP(first_pair, unused, np.zeros(len(unused)), None, row_start, number[part.next_state], part.probability)
    return find_components(graph, unused == 0).largest


def _explore(mdp: MDP, root: float, size: int, depth_first: bool) -> tuple[Ints, int]:
    """The first `size` states that a search reaches, and its depth by then."""
    found, rows = np.empty(size + 1, np.int32), _NO_INTS if mdp.row_of_pair is None else mdp.row_of_pair
    graph = mdp.first_pair, rows, mdp.row_start, mdp.next_state
    work, seen = 4 * size * mdp.expanded_entries // mdp.n_states, np.zeros(mdp.n_states, bool)
    count, depth = _search(work, *graph, int(root * mdp.n_states), depth_first, seen, found, np.empty_like(found))
    return found[:count], depth


@Kernel
def _search(
    first_pair: Ints, rows: Ints, row_start: Ints, next_state: Ints, root: int, depth_first: bool, seen: Bools,
    found: Ints, link: Ints,
) -> tuple[int, int]:  # fmt: skip
    """`link` holds the place in `found` of each state's parent.

    Depth first, it takes the successor with the least hash. Always taking the first would follow one kind of move,
    such as a machine's wear, and miss the cycles.
    """
    found[0], link[0], seen[root], count, at = root, 0, True, 1, 0
    while count < len(found) - 1 and at < count:
        state = found[at]
        least = _NO_KEY
        for pair in range(first_pair[state], first_pair[state + 1]):
            row = rows[pair] if len(rows) else pair
            for entry in range(row_start[row], row_start[row + 1]):
                successor = 0 + next_state[entry]
                if seen[successor] or count == len(found) - 1:
                    continue
                if not depth_first:
                    found[count], link[count], seen[successor] = successor, at, True
                    count += 1
                    continue
                key = (successor ^ at) * 2_654_435_761 % _NO_KEY
                if key < least:
                    found[count], least = successor, key
        if not depth_first:
            at += 1
        elif least < _NO_KEY:
            link[count], seen[found[count]] = at, True
            at, count = count, count + 1
        else:
            at = 0 + link[at] if at else count
    depth, at = 0, count - 1
    while at:
        depth, at = depth + 1, 0 + link[at]
    return count, depth
