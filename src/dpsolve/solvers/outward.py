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
from dpsolve.solvers.graph import Graph


def outward_policy(graph: Graph, gamma: float, values: Floats, pairs: Ints) -> tuple[Floats, Ints]:
    """Improve on a policy with about these values, which are -inf where it has nothing to offer."""
    mdp = graph.mdp
    values, pairs = values.copy(), pairs.copy()
    seeds = np.flatnonzero(values > -inf)
    seeds = seeds[np.argsort(-values[seeds])].astype(np.int32)
    _settle(
        mdp.n_pairs + mdp.expanded_entries + 10 * mdp.n_states, *graph.entering, *graph.users, mdp.state_of_pair,
        mdp.reward, float(gamma), seeds, values, pairs, np.zeros(mdp.n_states, bool), np.zeros(2 * mdp.n_rows),
    )  # fmt: skip
    return values, pairs


@Kernel
def _settle(
    entering_start: Ints, entering: Ints, probability: Floats, user_start: Ints, users: Ints, state_of_pair: Ints,
    reward: Floats, gamma: float, seeds: Ints, values: Floats, pairs: Ints, settled: Bools, known: Floats,
) -> None:  # fmt: skip
    """`known` holds, for each row, the probability of its settled successors and their share of its value."""
    heap = [(inf, 0)]
    seed = 0
    while seed < len(seeds) or len(heap) > 1:
        if seed < len(seeds) and -values[seeds[seed]] <= heap[0][0]:
            state = seeds[seed] + 0
            seed += 1
        else:
            state = heappop(heap)[1]
        if settled[state]:
            continue
        settled[state] = True
        for position in range(entering_start[state], entering_start[state + 1]):
            row = entering[position]
            known[2 * row] += gamma * probability[position]
            known[2 * row + 1] += gamma * probability[position] * values[state]
            for user in range(user_start[row], user_start[row + 1]):
                pair = users[user]
                source = state_of_pair[pair]
                if not settled[source]:
                    guess = (reward[pair] + known[2 * row + 1]) / (1 - gamma + known[2 * row])
                    if guess > values[source]:
                        values[source], pairs[source] = guess, pair
                        heappush(heap, (-guess, source + 0))
