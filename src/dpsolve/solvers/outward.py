"""A first policy for models in which value travels along long paths, found as Dijkstra would: best states first.

Sweeps and policy iteration spread the news of a goal by a few states an iteration. Here a state is settled once,
and its worth is guessed by supposing that successors not yet settled are worth what it is. That is exact for
deterministic shortest paths and only a guess otherwise; the guess is evaluated and improved like any policy. Each
chosen action may lead to a state settled earlier, so with gamma = 1 the policy reaches the seeds for sure.
"""

from heapq import heappop, heappush
from math import inf

import numpy as np

from dpsolve.jit import Kernel
from dpsolve.model.arrays import Bools, Floats, Ints
from dpsolve.model.mdp import MDP
from dpsolve.solvers.bellman import backup, expect
from dpsolve.solvers.graph import Graph


def outward_policy(mdp: MDP, gamma: float, values: Floats, pairs: Ints) -> tuple[Floats, Ints]:
    """Improve on a policy with about these values, which are -inf where it has nothing to offer."""
    graph = Graph(mdp)
    # Absorbing states, and those that lead only to them, come first, or pits would pass for ordinary ground.
    known = ~graph.having(graph.moving)
    if known.any():
        ends = backup(mdp, gamma, np.where(known, values, 0.0))
        known = ~graph.having(expect(mdp, np.where(known, 0.0, 1.0)) > 0)
        values, pairs = np.where(known, ends.values, values), np.where(known, ends.pairs, pairs)
    others = np.flatnonzero((values > -inf) & ~known)
    seeds = np.concatenate([np.flatnonzero(known), others[np.argsort(-values[others])]]).astype(np.int32)

    sample = np.sort(mdp.reward[pairs[:: len(pairs) // 1000 + 1]])
    usual = max(float(sample[len(sample) // 2]), 0.0) if gamma < 1 else 0.0
    # Without a discount, only a small toll makes the direct way better than a free detour.
    toll = 0.0 if gamma < 1 else 1e-9 * float(np.abs(sample).max() or np.abs(mdp.reward).max() or 1)
    values, pairs = values.copy(), pairs.copy()
    _settle(
        mdp.n_pairs + mdp.expanded_entries + 10 * mdp.n_states, *graph.entering, *graph.users, mdp.state_of_pair,
        mdp.reward, float(gamma), usual, toll, seeds, int(known.sum()), values, pairs,
        np.zeros(mdp.n_states, bool), np.zeros(2 * mdp.n_rows),
    )  # fmt: skip
    return values, pairs


@Kernel
def _settle(
    entering_start: Ints, entering: Ints, probability: Floats, user_start: Ints, users: Ints, state_of_pair: Ints,
    reward: Floats, gamma: float, usual: float, toll: float, seeds: Ints, n_known: int, values: Floats, pairs: Ints,
    settled: Bools, sums: Floats,
) -> None:  # fmt: skip
    """`sums` holds, for each row, the probability of its settled successors and their share of its value."""
    heap, seed = [(inf, 0)], 0
    while seed < len(seeds) or len(heap) > 1:
        if seed < n_known or (seed < len(seeds) and -values[seeds[seed]] <= heap[0][0]):
            state, seed = 0 + seeds[seed], seed + 1
        else:
            state = heappop(heap)[1]
        if settled[state]:
            continue
        settled[state] = True
        for position in range(entering_start[state], entering_start[state + 1]):
            row = entering[position]
            sums[2 * row] += gamma * probability[position]
            sums[2 * row + 1] += gamma * probability[position] * values[state]
            for user in range(user_start[row], user_start[row + 1]):
                pair = users[user]
                source = state_of_pair[pair]
                if not settled[source]:
                    # Waiting for a settled successor repeats the step, but must not collect a prize each time.
                    prize = max(reward[pair] - usual, 0.0)
                    guess = prize + (reward[pair] - prize - toll + sums[2 * row + 1]) / (1 - gamma + sums[2 * row])
                    if guess > values[source]:
                        values[source], pairs[source] = guess, pair
                        heappush(heap, (-guess, 0 + source))
