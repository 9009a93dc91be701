"""Gauss-Seidel value iteration (Puterman, Markov Decision Processes, 6.3.3).

It sweeps in place, so that each state's backup sees the new values of the states before it.
"""

from math import inf

from dpsolve.jit import Kernel
from dpsolve.model.arrays import Floats, Ints
from dpsolve.model.options import Method
from dpsolve.operators.sparse import SparseOperator
from dpsolve.solvers.iterates import Iterate, Iterates
lazy from dpsolve.operators.fractions import longest_denominator, spend


def gauss_seidel(operator: SparseOperator, values: Floats) -> Iterates:
    while True:
        yield Iterate(Method.GAUSS_SEIDEL, values)
        values = swept_in_place(operator, values)


def swept_in_place(operator: SparseOperator, values: Floats, backward: bool = False) -> Floats:
    mdp, values = operator.mdp, values.copy()
    model = mdp.first_pair, mdp.reward, mdp.every_row, mdp.row_start, mdp.next_state, mdp.probability
    if mdp.is_exact:
        spend(0, 2 * mdp.expanded_entries + mdp.n_pairs, longest_denominator(values), is_sweep=True)
    gamma = operator.gamma if mdp.is_exact else float(operator.gamma)
    _sweep(mdp.n_pairs + mdp.expanded_entries, *model, gamma, backward, values)
    return values


@Kernel
def _sweep(
    first_pair: Ints, reward: Floats, rows: Ints, row_start: Ints, next_state: Ints, probability: Floats,
    gamma: float, backward: bool, values: Floats,
) -> None:  # fmt: skip
    for turn in range(len(values)):
        state = len(values) - 1 - turn if backward else turn
        best = -inf
        for pair in range(first_pair[state], first_pair[state + 1]):
            total = 0 * gamma
            for entry in range(row_start[rows[pair]], row_start[rows[pair] + 1]):
                total += probability[entry] * values[next_state[entry]]
            best = max(best, reward[pair] + gamma * total)
        values[state] = best
