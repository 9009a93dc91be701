"""Asynchronous modified policy iteration (Bertsekas and Tsitsiklis, Neuro-Dynamic Programming, 2.2).

Gauss-Seidel sweeps, forward and backward in turn, visit a block of consecutive states only if one of its successors has
changed since its last visit. Blocks are grouped into chunks, which are coloured so that no two of one colour are
linked. Those are swept in parallel, and the result does not depend on the number of threads.

A sweep carries a value far only if it visits successors before their predecessors. So each block notes which way its
policy moves. It takes its own states in the order that suits that, and skips policy sweeps that run the wrong way.
"""

from itertools import count
from math import inf
from typing import NamedTuple

import numpy as np

from dpsolve.jit import Kernel, subroutine
from dpsolve.model.arrays import Floats, Ints
from dpsolve.model.mdp import MDP
from dpsolve.solvers import tuning
from dpsolve.solvers.methods.action_elimination import steps_to

_BLOCK = 32  # states
_LEAST_CHUNK = 128  # blocks
_CHUNKS = 16
_FLOW_STRIDE = 5  # states
_POLICY_SWEEP_COST = 0.4  # in backups
_ROUND_COST = 0.05  # of looking for the blocks to visit


class Round(NamedTuple):
    work: float  # in backups
    largest_change: float


class _Model(NamedTuple):
    first_pair: Ints
    rows: Ints  # of each pair, or empty if pair i has row i
    row_start: Ints
    next_state: Ints
    probability: Floats
    reward: Floats


class _Blocks(NamedTuple):
    """For each block. Times count sweeps."""

    first_link: Ints
    successors: Ints
    changed_at: Ints
    improved_at: Ints
    swept_at: Ints
    drift: Floats  # how far its values may have moved since `changed_at`
    inner_flow: Floats  # of the policy's moves within the block: from -1 if all go to earlier states, to 1 if to later
    outer_flow: Floats  # likewise, of its moves to other blocks


def are_cheap(mdp: MDP) -> bool:
    """Whether sweeps over all actions cost little beside the evaluation of a policy."""
    return mdp.expanded_entries <= tuning.FEW_ENTRIES * mdp.n_states


def sweep_while_fast(sweeps: AsynchronousSweeps, values: Floats, goal: float) -> Floats:
    """Sweeps `values` in place, for as long as a Bellman residual of `goal` seems within the budget."""
    spent, changes, budget = 0.0, [], tuning.ASYNCHRONOUS_BUDGET
    for k in count(1):
        work, change = sweeps.round(values, goal / 2, tuning.SWEEPS_PER_ROUND)
        spent += work
        changes.append(change)
        if work < tuning.FRONT_WORK and k <= tuning.LEAST_ROUNDS:
            budget = tuning.FRONT_FACTOR * tuning.ASYNCHRONOUS_BUDGET
        if not work > _ROUND_COST or spent > tuning.ASYNCHRONOUS_BUDGET + budget:
            break
        if k >= tuning.LEAST_ROUNDS:
            observed = (change / max(changes[k // 2 - 1], 1e-300)) ** (1 / (k - k // 2))
            rate = min(observed, sweeps.gamma**tuning.SWEEPS_PER_ROUND)
            if work * steps_to(goal, change, rate) > budget:
                break
    return values


class AsynchronousSweeps:
    """For a discounted model. Between rounds it remembers which blocks are at rest."""

    def __init__(self, mdp: MDP, gamma: float) -> None:
        self.gamma, self.entries, n_blocks = float(gamma), mdp.expanded_entries, -(-mdp.n_states // _BLOCK)
        rows = np.empty(0, np.int32) if mdp.row_of_pair is None else mdp.row_of_pair
        self.model = _Model(mdp.first_pair, rows, mdp.row_start, mdp.next_state, mdp.probability, mdp.reward)
        entries = mdp.n_entries if mdp.row_of_pair is None else int(np.diff(mdp.row_start)[rows].sum())
        first_link, successors = np.zeros(n_blocks + 1, np.int32), np.empty(entries, np.int32)
        _link_blocks(entries, self.model, first_link, successors, np.zeros(n_blocks, np.int32))
        changed_at, improved_at, swept_at = np.zeros((3, n_blocks), np.int32)
        successors = successors[: first_link[-1]].copy()
        self.blocks = _Blocks(first_link, successors, changed_at, improved_at, swept_at, *np.zeros((3, n_blocks)))
        self.chunk_size = max(_LEAST_CHUNK, -(-n_blocks // _CHUNKS))
        self.colours = _coloured_chunks(self.blocks, self.chunk_size)
        self.policy, self.stay = np.empty(mdp.n_states, np.int32), np.empty(mdp.n_states, np.float32)
        self.clock, self.backward, self.work = 0, False, 1.0

    def wake_all(self) -> None:
        """To be called when the values have been changed from outside."""
        self.blocks.improved_at[:], self.work = 0, 1.0

    def round(self, values: Floats, threshold: float, sweeps: int) -> Round:
        """In place, one sweep that improves the policy and then others that follow it.

        A block wakes its predecessors once its values have moved by `threshold`.
        """
        results = []
        for chunks in self.colours[:: -1 if self.backward else 1]:
            share = len(chunks) * self.chunk_size / len(self.blocks.drift)
            results += _sweep_chunks.over(
                len(chunks), int(min(self.work * share, len(chunks)) * self.entries), chunks, self.chunk_size,
                self.model, self.gamma, self.blocks, self.clock, sweeps, self.backward, threshold, tuning.ONE_WAY,
                values, self.policy, self.stay,
            )  # fmt: skip
            self.clock += sweeps
        improved, swept, changes = zip(*results, strict=True)
        self.work = _ROUND_COST + (sum(improved) + _POLICY_SWEEP_COST * sum(swept)) / len(self.blocks.drift)
        self.backward = not self.backward
        return Round(self.work, max(changes))


def _coloured_chunks(blocks: _Blocks, chunk_size: int) -> list[Ints]:
    """The chunks of each colour, by greedy colouring. They are interleaved, so that threads share a front's work."""
    starts = np.append(blocks.first_link[:-1:chunk_size], blocks.first_link[-1])
    n = len(starts) - 1
    linked, colour = np.zeros((n, n), bool), np.zeros(n, int)
    for chunk in range(n):
        linked[chunk, blocks.successors[starts[chunk] : starts[chunk + 1]] // chunk_size] = True
    linked |= linked.T
    for chunk in range(n):
        colour[chunk] = min(set(range(n)) - set(colour[:chunk][linked[chunk, :chunk]].tolist()))
    members = (np.flatnonzero(colour == each) for each in range(colour.max() + 1))
    return [np.concatenate([each[::2], each[1::2]], dtype=np.int32) for each in members]


@Kernel
def _link_blocks(model: _Model, first_link: Ints, successors: Ints, listed_by: Ints) -> None:
    first_pair, rows, row_start, next_state, _, _ = model
    n, links = len(first_pair) - 1, 0
    for block in range(len(listed_by)):
        for pair in range(first_pair[block * _BLOCK], first_pair[min((block + 1) * _BLOCK, n)]):
            row = rows[pair] if len(rows) else pair
            for entry in range(row_start[row], row_start[row + 1]):
                other = next_state[entry] // _BLOCK
                if listed_by[other] <= block:
                    successors[links], listed_by[other] = other, block + 1
                    links += 1
        first_link[block + 1] = links


@Kernel
def _sweep_chunks(
    start: int, stop: int, chunks: Ints, chunk_size: int, model: _Model, gamma: float, blocks: _Blocks, clock: int,
    sweeps: int, backward: bool, threshold: float, one_way: float, values: Floats, policy: Ints, stay: Floats,
) -> tuple[int, int, float]:  # fmt: skip
    """Returns how many blocks were improved, how many were only swept, and the largest change in an improvement."""
    improved, swept, largest = 0, 0, 0.0
    for chunk in chunks[start:stop]:
        low, high = chunk * chunk_size, min((chunk + 1) * chunk_size, len(blocks.drift))
        for sweep in range(sweeps):
            now, reverse, improve = clock + sweep + 1, backward != (sweep % 2 == 1), sweep == 0
            for turn in range(high - low):
                block, latest = high - 1 - turn if reverse else low + turn, 0
                if not improve and blocks.outer_flow[block] * (-1 if reverse else 1) > one_way:
                    continue
                for link in range(blocks.first_link[block], blocks.first_link[block + 1]):
                    latest = max(latest, blocks.changed_at[blocks.successors[link]])
                if latest < (blocks.improved_at[block] if improve else blocks.swept_at[block]):
                    continue
                first, last, change = block * _BLOCK, min((block + 1) * _BLOCK, len(values)), 0.0
                descend = blocks.inner_flow[block] > 0 if abs(blocks.inner_flow[block]) > one_way else reverse
                for step in range(last - first):
                    state = max(last - 1 - step if descend else first + step, 0)  # known not to be negative
                    if improve:
                        q = _improve(model, gamma, state, values, policy, stay)
                    else:
                        q = _q_value(model, gamma, 0 + policy[state], values)
                    rise = (q - values[state]) * stay[state]
                    values[state] += rise
                    change = max(change, abs(rise))
                blocks.swept_at[block] = now
                blocks.drift[block] += change
                if blocks.drift[block] > threshold:
                    blocks.changed_at[block], blocks.drift[block] = now, 0.0
                if improve:
                    blocks.improved_at[block], largest = now, max(largest, change)
                    blocks.inner_flow[block], blocks.outer_flow[block] = _flows(model, policy, first, last)
                improved, swept = improved + improve, swept + (not improve)
    return improved, swept, largest


@subroutine
def _improve(model: _Model, gamma: float, state: int, values: Floats, policy: Ints, stay: Floats) -> float:
    """Returns the best Q-value. Notes its pair, and the discounted number of steps until that leaves the state."""
    best, choice = -inf, 0 + model.first_pair[state]
    for pair in range(model.first_pair[state], model.first_pair[state + 1]):
        q = _q_value(model, gamma, 0 + pair, values)
        choice = 0 + pair if q > best else choice
        best = max(best, q)
    row, loop = 0 + model.rows[choice] if len(model.rows) else choice, 0.0
    for entry in range(model.row_start[max(row, 0)], model.row_start[max(row, 0) + 1]):
        loop += model.probability[entry] * (model.next_state[entry] == state)
    policy[state], stay[state] = choice, 1 / (1 - gamma * min(loop, 1.0))
    return best


@subroutine
def _flows(model: _Model, policy: Ints, first: int, last: int) -> tuple[float, float]:
    """The inner and outer flow of the block of these states, from a sample of them."""
    inner = outer = 0.0
    inside = outside = 1e-9
    for state in range(first, last, _FLOW_STRIDE):
        row = max(0 + model.rows[policy[state]] if len(model.rows) else 0 + policy[state], 0)
        for entry in range(model.row_start[row], model.row_start[row + 1]):
            successor = 0 + model.next_state[entry]
            p, is_inside = model.probability[entry] * (successor != state), (first <= successor) & (successor < last)
            signed = p if successor > state else -p
            inner, inside = inner + signed * is_inside, inside + p * is_inside
            outer, outside = outer + signed * (not is_inside), outside + p * (not is_inside)
    return inner / inside, outer / outside


@subroutine
def _q_value(model: _Model, gamma: float, pair: int, values: Floats) -> float:
    row, total = max(0 + model.rows[pair] if len(model.rows) else pair, 0), 0.0
    for entry in range(model.row_start[row], model.row_start[row + 1]):
        total += model.probability[entry] * values[model.next_state[entry]]
    return model.reward[pair] + gamma * total
