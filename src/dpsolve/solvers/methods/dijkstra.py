"""Dijkstra initialisation: a first policy for models in which value travels along long paths.

Sweeps and policy iteration spread the value of a distant goal by a few states an iteration. Here each state is settled
once, the best first, as in Dijkstra's algorithm (McMahan and Gordon, Fast Exact Planning in Markov Decision Processes,
2005). Its value is estimated by supposing that the successors not yet settled are worth what it is. That is exact for
deterministic shortest paths and a heuristic otherwise, so the policy is then evaluated and improved like any other.
Each chosen action may lead to a state that was settled earlier, so with gamma = 1 the policy is proper.
"""

from math import inf

import numpy as np

from dpsolve.jit import Kernel
from dpsolve.model.arrays import Bools, Floats, Ints, owners
from dpsolve.model.mdp import MDP
from dpsolve.operators.sparse import backup
from dpsolve.solvers.graph import transpose

_SETTLED = 2**31 - 1
_SHORT_ROW = 8
_NO_INTS = np.empty(0, np.int32)


def dijkstra_policy(mdp: MDP, gamma: float, values: Floats, policy: Ints) -> tuple[Floats, Ints]:
    """From a policy and its rough values (-inf where it has none), a better policy and an estimate of its values."""
    n, rows = mdp.n_states, (mdp.row_start, mdp.next_state)
    values, policy = values.copy(), policy.copy()
    terminal = _settle_terminal_states(mdp, gamma, values, policy)
    others = np.flatnonzero((values > -inf) & ~terminal).astype(np.int32)
    seeds = np.concatenate([np.flatnonzero(terminal), others[np.argsort(-values[others])]], dtype=np.int32)
    del others

    sample = np.sort(mdp.reward[policy[:: n // 1000 + 1]])
    usual_reward = max(float(sample[len(sample) // 2]), 0.0) if gamma < 1 else 0.0
    # Without a discount, only a small toll makes the direct way better than a free detour.
    toll = 0.0 if gamma < 1 else 1e-9 * float(np.abs(sample).max() or np.abs(mdp.reward).max() or 1)

    entering = transpose(*rows, n)[:2]
    users: tuple[Ints, Ints] = _NO_INTS, _NO_INTS
    if mdp.row_of_pair is not None:
        users = transpose(np.arange(mdp.n_pairs + 1, dtype=np.int32), mdp.row_of_pair, mdp.n_rows)[:2]
    _settle(
        mdp.n_pairs + mdp.expanded_entries + 10 * n, *rows, mdp.probability, mdp.reward, *entering, *users,
        owners(mdp.first_pair), float(gamma), usual_reward, toll, seeds, int(terminal.sum()), values, policy,
        np.zeros(mdp.n_rows, np.int32), np.empty(n + 2, np.int32), np.empty(n + 2), np.zeros(n, np.int32),
    )  # fmt: skip
    return values, policy


def _settle_terminal_states(mdp: MDP, gamma: float, values: Floats, policy: Ints) -> Bools:
    """Marks the absorbing states and those that lead only to them, and updates their values and actions.

    They are settled first whatever they are worth, or a pit would pass for ordinary ground.
    """
    shared = _NO_INTS if mdp.row_of_pair is None else mdp.row_of_pair
    model = mdp.first_pair, shared, mdp.row_start, mdp.next_state
    absorbing, terminal = np.empty((2, mdp.n_states), bool)
    _mark_leading_only_to.over(mdp.n_states, 4 * mdp.n_states, *model, absorbing[:0], absorbing)
    if not absorbing.any():
        return absorbing
    _mark_leading_only_to.over(mdp.n_states, 4 * mdp.n_states, *model, absorbing, terminal)
    greedy = backup(mdp, gamma, np.where(absorbing, values, 0.0))
    values[terminal], policy[terminal] = greedy.values[terminal], greedy.policy[terminal]
    return terminal


@Kernel
def _mark_leading_only_to(
    start: int, stop: int, first_pair: Ints, rows: Ints, row_start: Ints, next_state: Ints, targets: Bools, marks: Bools
) -> None:
    """Marks the states all of whose successors are targets or, if no targets are given, the state itself."""
    for state in range(start, stop):
        only = True
        for pair in range(first_pair[state], first_pair[state + 1]):
            row = rows[pair] if len(rows) else pair
            for entry in range(row_start[row], row_start[row + 1]):
                only &= targets[next_state[entry]] if len(targets) else next_state[entry] == state
            if not only:
                break
        marks[state] = only


@Kernel
def _settle(
    row_start: Ints, next_state: Ints, probability: Floats, reward: Floats, entering_start: Ints, entering: Ints,
    user_start: Ints, users: Ints, state_of_pair: Ints, gamma: float, usual_reward: float, toll: float, seeds: Ints,
    n_terminal: int, values: Floats, policy: Ints, n_settled: Ints, heap: Ints, keys: Floats, slot: Ints,
) -> None:  # fmt: skip
    """`seeds` lists the terminal states, and then the others by falling value.

    States that have been improved wait in a binary heap, counted from 1. A state's `slot` is its place there, 0 if it
    has none, or _SETTLED. Raising a key in place makes this twice as fast as `heapq`.
    """
    size = seed = 0
    while seed < len(seeds) or size:
        if seed < n_terminal or not size or (seed < len(seeds) and values[seeds[seed]] > keys[1]):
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
        slot[state] = _SETTLED
        for position in range(entering_start[state], entering_start[state + 1]):
            row = 0 + entering[position]
            if not len(users) and slot[state_of_pair[row]] == _SETTLED:
                continue
            first, last = row_start[row], row_start[row + 1]
            if last - first > _SHORT_ROW:
                # A long row is summed again only when its settled successors have doubled in number, or are all.
                count = n_settled[row] = n_settled[row] + 1
                if count & (count - 1) and count < last - first:
                    continue
            mass = total = 0.0
            for entry in range(first, last):
                p = gamma * probability[entry] * (slot[next_state[entry]] == _SETTLED)
                mass += p
                total += p * max(values[next_state[entry]], -1e308)
            for user in range(user_start[row] if len(users) else row, user_start[row + 1] if len(users) else row + 1):
                pair = 0 + users[user] if len(users) else user
                source = state_of_pair[pair]
                at = 0 + slot[source]
                # Waiting for a settled successor repeats the step, but must not collect a prize each time.
                prize = max(reward[pair] - usual_reward, 0.0)
                guess = prize + (reward[pair] - prize - toll + total) / (1 - gamma + mass)
                if at != _SETTLED and guess > values[source]:
                    if not at:
                        size = at = size + 1
                    while at > 1 and keys[at // 2] < guess:
                        heap[at], keys[at], slot[heap[at // 2]], at = heap[at // 2], keys[at // 2], at, at // 2
                    heap[at], keys[at], slot[source], values[source], policy[source] = source, guess, at, guess, pair
