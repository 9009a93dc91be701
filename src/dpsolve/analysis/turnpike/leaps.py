"""Takes many steps of backward induction at once, for small models that mix too slowly to be stepped through."""

import numpy as np

from dpsolve.model.arrays import Floats, owners
from dpsolve.model.mdp import MDP
from dpsolve.operators.sparse import advantage, backup

MOST_STATES, MOST_ENTRIES = 300, 2_000_000  # of the dense matrices
SHORTEST, LONGEST = 6, 50  # powers of two


def leap(mdp: MDP, slope: Floats, values: Floats, period: int) -> tuple[int, Floats]:
    """As many periods as the greedy policy provably stays greedy, while each reward grows by `slope` a step."""
    if mdp.n_states > MOST_STATES or mdp.n_states * mdp.n_pairs > MOST_ENTRIES:
        return 0, values
    n, policy = mdp.n_states, backup(mdp, 1.0, values).pairs
    runs, entries = mdp.entries(np.arange(mdp.n_pairs))
    cells = owners(runs) * n + mdp.next_state[entries]
    P = np.bincount(cells, mdp.probability[entries], mdp.n_pairs * n).reshape(-1, n)
    own = policy[mdp.state_of_pair]
    lead = advantage(mdp, 1.0, mdp.reward, values)[0]

    # An action gains on the policy only through the probability in which their rows differ, times the spread of the
    # change in the values; and under one policy that spread grows only by the spread of its slopes.
    m = period * 2.0 ** np.arange(SHORTEST, LONGEST)[:, None]
    spread = m * np.ptp(lead[policy]) + m * m / 2 * np.ptp(slope[policy])
    gained = m * np.maximum(slope - slope[own], 0) + np.abs(P - P[own]).sum(axis=1) / 2 * spread
    safe = int((gained <= np.maximum(lead[own] - lead, 0)).all(axis=1).sum())
    if not safe:
        return 0, values

    # The step on (values, steps taken, 1), squared again and again.
    step = np.eye(n + 2)
    step[:n], step[n, n + 1] = np.column_stack([P[policy], slope[policy], mdp.reward[policy]]), 1
    step, squarings = np.linalg.matrix_power(step, period), SHORTEST + safe - 1
    for _ in range(squarings):
        step = step @ step
        step[:n, :n] /= step[:n, :n].sum(axis=1, keepdims=True)  # or rounding compounds
    return period << squarings, step[:n] @ np.append(values, [0, 1])
