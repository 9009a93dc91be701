"""Many steps of backward induction at once, by repeated squaring, for small models that mix slowly.

While one policy stays greedy, a step is a linear map, and 2^j steps take j products of matrices.
"""

import numpy as np

from dpsolve.model.arrays import Floats, owners
from dpsolve.model.mdp import MDP
from dpsolve.operators.advantage import advantage
from dpsolve.operators.sparse import backup

MOST_STATES, MOST_ENTRIES = 300, 2_000_000  # of the dense matrices
FEWEST_SQUARINGS, MOST_SQUARINGS = 6, 50


def skip_ahead(mdp: MDP, slope: Floats, values: Floats, period: int) -> tuple[int, Floats]:
    """Take as many whole periods as the policy that is greedy for `values` provably stays greedy.

    The reward of each pair grows by its `slope` with every step. Returns the number of steps, which may be 0, and the
    values after them.
    """
    if mdp.n_states > MOST_STATES or mdp.n_states * mdp.n_pairs > MOST_ENTRIES:
        return 0, values
    n, policy = mdp.n_states, backup(mdp, 1.0, values).policy
    starts, entries = mdp.entries(np.arange(mdp.n_pairs))
    cells = owners(starts) * n + mdp.next_state[entries]
    P = np.bincount(cells, mdp.probability[entries], mdp.n_pairs * n).reshape(-1, n)
    greedy = policy[mdp.state_of_pair]  # for each pair, the policy's pair in the same state
    change = advantage(mdp, 1.0, mdp.reward, values)[0]

    # In m steps an action can gain on the policy by its slope, and by the total variation distance between their
    # rows times the span of the change in the values. Under one policy, that span grows only with the slopes.
    m = period * 2.0 ** np.arange(FEWEST_SQUARINGS, MOST_SQUARINGS)[:, None]
    span = m * np.ptp(change[policy]) + m * m / 2 * np.ptp(slope[policy])
    most_gained = m * np.maximum(slope - slope[greedy], 0) + np.abs(P - P[greedy]).sum(axis=1) / 2 * span
    is_safe = (most_gained <= np.maximum(change[greedy] - change, 0)).all(axis=1)
    if not is_safe.any():
        return 0, values

    # One step, as a linear map of the vector (values, steps taken, 1).
    step = np.eye(n + 2)
    step[:n] = np.column_stack([P[policy], slope[policy], mdp.reward[policy]])
    step[n, n + 1] = 1
    step, squarings = np.linalg.matrix_power(step, period), FEWEST_SQUARINGS + int(is_safe.sum()) - 1
    for _ in range(squarings):
        step = step @ step
        step[:n, :n] /= step[:n, :n].sum(axis=1, keepdims=True)  # or the rounding error of the row sums compounds
    return period * 2**squarings, step[:n] @ np.append(values, [0, 1])
