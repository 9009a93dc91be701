"""Forecasts the work of solving a chain's linear system in fractions, so that a hopeless one is refused at once."""

from itertools import pairwise
from math import lcm, log2

import numpy as np

from dpsolve.model.arrays import Ints
from dpsolve.model.mdp import MDP
from dpsolve.model.rounding import rounded
from dpsolve.operators.fractions import spend
from dpsolve.solvers.components import find_components
from dpsolve.solvers.linalg.elimination import Elimination

_NEGLIGIBLE = 300  # entries
_MOST_OPERATIONS = 1e9
_TYPICAL_SHARE = 0.3  # of the solution's length, in an operand of the elimination


def spend_on_elimination(chain: MDP, gamma: float, order: Ints) -> None:
    if chain.expanded_entries > _NEGLIGIBLE:
        operations = Elimination(rounded(chain), 0.5, order, _MOST_OPERATIONS).operations
        operations = operations if operations >= 0 else int(_MOST_OPERATIONS)
        spend(4 * operations, 2 * operations, _TYPICAL_SHARE * _solution_bits(chain, gamma))


def _solution_bits(chain: MDP, gamma: float) -> float:
    """By Cramer's rule a component's values have a determinant as their denominator, to which each row adds the
    length of its own. These add up along a path through the components."""
    order, start, of_state = find_components(chain, np.ones(chain.n_states, bool))
    starts, entries = chain.entries(order)
    denominators = [int(probability.denominator) for probability in chain.probability[entries]]
    rows = [log2(lcm(*denominators[first:last])) for first, last in pairwise(starts.tolist())]
    own = np.add.reduceat(np.array(rows) + log2(gamma.as_integer_ratio()[1]), start[:-1])
    reached, bits = of_state[chain.next_state[entries]], np.zeros(len(own))
    for component, (first, last) in enumerate(pairwise(starts[start].tolist())):
        bits[component] = own[component] + bits[reached[first:last]].max(initial=0)
    return float(bits[of_state].mean())
