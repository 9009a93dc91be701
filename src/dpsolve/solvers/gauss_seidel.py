"""Value iteration in place: each state's backup sees the new values of the states before it."""

from math import inf

from dpsolve.jit import Kernel
from dpsolve.model.arrays import Floats, Ints
from dpsolve.solvers.bellman import Bellman
from dpsolve.solvers.steps import Step, Steps


def gauss_seidel(bellman: Bellman, values: Floats) -> Steps:
    mdp = bellman.mdp
    model = mdp.first_pair, mdp.reward, mdp.every_row, mdp.row_start, mdp.next_state, mdp.probability
    while True:
        yield Step("gs", values)
        values = values.copy()
        _sweep(mdp.n_pairs + mdp.expanded_entries, *model, float(bellman.gamma), values)


@Kernel
def _sweep(
    first_pair: Ints, reward: Floats, rows: Ints, row_start: Ints, next_state: Ints, probability: Floats,
    gamma: float, values: Floats,
) -> None:  # fmt: skip
    for state in range(len(values)):
        best = -inf
        for pair in range(first_pair[state], first_pair[state + 1]):
            total = 0.0
            for entry in range(row_start[rows[pair]], row_start[rows[pair] + 1]):
                total += probability[entry] * values[next_state[entry]]
            best = max(best, reward[pair] + gamma * total)
        values[state] = best
