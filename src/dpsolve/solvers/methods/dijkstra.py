"""A first policy for models in which value travels along long paths, found as Dijkstra would: best states first.

Sweeps and policy iteration spread the news of a goal by a few states an iteration. Here a state is settled once,
and its worth is guessed by supposing that successors not yet settled are worth what it is. That is exact for
deterministic shortest paths and only a guess otherwise; the guess is evaluated and improved like any policy. Each
chosen action may lead to a state settled earlier, so with gamma = 1 the policy reaches the seeds for sure.
"""

from math import inf

import numpy as np

from dpsolve.jit import Kernel, prefetch
from dpsolve.model.arrays import Floats, Ints
from dpsolve.model.mdp import MDP
from dpsolve.operators.sparse import backup, expect
from dpsolve.solvers.graph import Graph


def dijkstra_policy(mdp: MDP, gamma: float, values: Floats, pairs: Ints) -> tuple[Floats, Ints]:
    """Improve on a policy with about these values, which are -inf where it has nothing to offer."""
    graph, n = Graph(mdp), mdp.n_states
    # Absorbing states, and those that lead only to them, come first, or pits would pass for ordinary ground.
    known = ~graph.having(graph.moving)
    if known.any():
        ends = backup(mdp, gamma, np.where(known, values, 0.0))
        known = ~graph.having(expect(mdp, np.where(known, 0.0, 1.0)) > 0)
        values, pairs = np.where(known, ends.values, values), np.where(known, ends.policy, pairs)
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
        np.zeros(2 * mdp.n_rows), np.empty(n + 2, np.int32), np.empty(n + 2), np.zeros(n, np.int64),
    )  # fmt: skip
    return values, pairs


@Kernel
def _settle(
    entering_start: Ints, entering: Ints, probability: Floats, user_start: Ints, users: Ints, state_of_pair: Ints,
    reward: Floats, gamma: float, usual: float, toll: float, seeds: Ints, n_known: int, values: Floats, pairs: Ints,
    sums: Floats, heap: Ints, keys: Floats, slot: Ints,
) -> None:  # fmt: skip
    """`sums` holds, for each row, the probability of its settled successors and their share of its value.

    States that have been improved wait in a binary heap, counted from 1. A state's `slot` is its place there, 0 if it
    has none, or -1 once it is settled. Raising a key in place makes this twice as fast as `heapq`.
    """
    size = seed = 0
    while seed < len(seeds) or size:
        if seed < n_known or not size or (seed < len(seeds) and values[seeds[seed]] > keys[1]):
            state, seed = 0 + seeds[seed], seed + 1
            if slot[state]:
                continue
        else:
            state, item, key, at = 0 + heap[1], heap[size], keys[size], 1
            size -= 1
            while 2 * at <= size:
                child = 2 * at + int(keys[2 * at + 1] > keys[2 * at])  # one past the end is `key`, which stops the loop
                if keys[child] <= key:
                    break
                heap[at], keys[at], slot[heap[child]], at = heap[child], keys[child], at, child
            heap[at], keys[at], slot[item] = item, key, at
        slot[state] = -1
        for position in range(entering_start[state], entering_start[state + 1]):
            row = entering[position]
            sums[2 * row] += gamma * probability[position]
            sums[2 * row + 1] += gamma * probability[position] * values[state]
            for user in range(user_start[row], user_start[row + 1]):
                pair = users[user]
                source = state_of_pair[pair]
                at = slot[source]
                if at < 0:
                    continue
                # Waiting for a settled successor repeats the step, but must not collect a prize each time.
                prize = max(reward[pair] - usual, 0.0)
                guess = prize + (reward[pair] - prize - toll + sums[2 * row + 1]) / (1 - gamma + sums[2 * row])
                if guess > values[source]:
                    if not at:
                        size = at = size + 1
                        prefetch(entering, entering_start[source])
                        prefetch(probability, entering_start[source])
                        prefetch(probability, entering_start[source] + 8)
                    while at > 1 and keys[at // 2] < guess:
                        heap[at], keys[at], slot[heap[at // 2]], at = heap[at // 2], keys[at // 2], at, at // 2
                    heap[at], keys[at], slot[source], values[source], pairs[source] = source, guess, at, guess, pair
