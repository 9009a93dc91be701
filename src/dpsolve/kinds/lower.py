"""Builds the sparse `MDP` of a grid, a line or an mdp from its `outcomes` function, a block of states at a time."""

from collections.abc import Callable
from itertools import batched
from typing import NamedTuple

import numpy as np

from dpsolve import arithmetic, jit
from dpsolve.errors import InputError
from dpsolve.model.arrays import EPS, Bools, Floats, Ints, gather, is_finite, offsets, owners, sums_by
from dpsolve.model.mdp import MDP, NO_ACTION
from dpsolve.model.problem import ENDED, Outcomes

_CHUNK = 100_000  # outcomes: few enough for the processor's cache
_BATCH = 32  # blocks that are evaluated in parallel, and then stored in parallel
SUM_TOLERANCE, NEGATIVE_TOLERANCE = 1e-6, 1e-12
INFINITE_PAYOFFS = "An infinite payoff can only forbid an action: a cost of inf, or a reward of -inf."

# Makes the error for a row of probabilities, or for a state, from its number, the cause and the hint.
MakeError = Callable[[int, str, str], InputError]


class _Block(NamedTuple):
    """The rows of consecutive states, before their place in the whole model is known."""

    pairs: slice
    starts: Ints
    next_state: Ints
    probability: Floats
    rounding: float
    ends: bool  # whether any outcome ends the run


def normalised(probability: Floats, row: Ints, n_rows: int, error: MakeError) -> Floats:
    """Probabilities that sum to 1 in each row. Those that are 0 remain, for the caller to drop.

    They are given encoded, and returned decoded.
    """
    if not probability.min(initial=0.0) >= 0:
        if (wrong := ~(probability >= -NEGATIVE_TOLERANCE)).any():
            raise error(int(row[wrong.argmax()]), *describe_bad_distribution(probability[wrong]))
        probability = np.maximum(probability, 0.0)
    total = np.bincount(row, probability, n_rows).astype(float, copy=False)
    if (wrong := is_not_one(total)).any():
        raise error(int(wrong.argmax()), *describe_bad_distribution(probability[row == wrong.argmax()]))
    if arithmetic.is_exact():
        probability = arithmetic.decoded(probability)
        return probability / sums_by(row, probability, n_rows)[row]
    total[abs(total - 1) <= EPS] = 1.0  # as near as doubles come: keep the numbers as they were written
    return probability if (total == 1).all() else probability / total[row]


def is_not_one(total: Floats) -> Bools:
    return ~(abs(total - 1) <= SUM_TOLERANCE + 4 * EPS)


def describe_bad_distribution(probabilities: Floats) -> tuple[str, str]:
    """The cause and the hint of the error for probabilities that are no distribution."""
    if (wrong := ~(probabilities >= -NEGATIVE_TOLERANCE)).any():
        return f"include {probabilities[wrong][0]:.12g}", "A probability is from 0 to 1."
    total = sum(probabilities.tolist())
    hint = "Write fractions such as 1/3, or more digits." if abs(total - 1) < 0.011 else ""
    return f"sum to {total:.12g}, not 1", hint


def expected(probability: Floats, payoff: Floats, starts: Ints) -> tuple[Floats, float]:
    """The expected payoff of each row, and a bound on the error that cancellation causes in any of them.

    If all of a row's outcomes pay the same, that payoff is returned unrounded. A mean that is smaller than its own
    rounding error is returned as 0, so that a fair bet does not look like a gain.
    """
    mean, lengths = payoff[starts[:-1]], np.diff(starts)
    differs = payoff != np.repeat(mean, lengths)
    if not differs.any():
        return mean, 0.0
    mixed = np.flatnonzero(np.logical_or.reduceat(differs, starts[:-1]))
    packed, entries = gather(starts, mixed)
    terms = probability[entries] * payoff[entries]
    if terms.dtype.hasobject:
        mean[mixed] = np.add.reduceat(terms, packed[:-1])
        return mean, 0.0
    with np.errstate(invalid="ignore", over="ignore"):
        total, size = np.add.reduceat(terms, packed[:-1]), np.add.reduceat(abs(terms), packed[:-1])
        rounding = (lengths[mixed] + 2) * EPS * (size - abs(total))
    mean[mixed] = np.where(abs(total) <= rounding, 0.0, total)
    return mean, float(rounding.max(initial=0.0, where=np.isfinite(rounding)))


def offered_pairs(offered: Bools) -> tuple[Ints, Ints]:
    """From a Boolean table of states by actions: each state's number of actions, and all their codes in order."""
    codes = np.broadcast_to(np.arange(offered.shape[1], dtype=np.int32), offered.shape)
    return np.einsum("sa->s", offered, dtype=np.int32), codes[offered]


def lower(
    counts: Ints,
    action: Ints,
    outcomes: Callable[[int, Ints, Ints], Outcomes],
    most_outcomes: int,
    sign: float,
    error: MakeError,
) -> MDP:
    """The stored model, in which state s offers the next counts[s] codes of `action`.

    A state that offers none gets a free loop, and outcomes that end the run lead to a sink after the last state.
    """
    n_states, terminal = len(counts), np.flatnonzero(counts == 0)
    # Each array has room for the sink. Memory that is never written to costs nothing.
    action = np.insert(action, np.append(offsets(counts)[terminal], len(action)), NO_ACTION)
    first_pair, n_pairs = offsets(np.maximum(counts, 1)), len(action) - 1
    room = most_outcomes + len(terminal) + 1
    next_state, probability = np.empty(room, np.int32), np.empty(room, arithmetic.dtype())
    reward, row_start = np.zeros(n_pairs + 1, arithmetic.dtype()), np.zeros(n_pairs + 2, np.int32)
    stride = max(1, _CHUNK * n_states // room)

    def evaluate(low: int) -> _Block:
        first = first_pair[low : low + stride + 1]
        pairs = slice(first[0], first[-1])
        rows = _with_loops(outcomes, owners(first) + low, action[pairs])
        starts = offsets(np.bincount(rows.origin))
        reward[pairs], rounding = expected(rows.probability, rows.payoff, starts)
        ends = bool(rows.next_state.min() == ENDED)
        reached = np.where(rows.next_state == ENDED, n_states, rows.next_state) if ends else rows.next_state
        return _Block(pairs, starts, reached, rows.probability, rounding, ends)

    def store(block: _Block) -> None:
        entries = slice(row_start[block.pairs.start], row_start[block.pairs.stop])
        row_start[block.pairs.start + 1 : block.pairs.stop] = block.starts[1:-1] + entries.start
        next_state[entries], probability[entries] = block.next_state, block.probability

    reward_error, sink = 0.0, False
    for lows in batched(range(0, n_states, stride), _BATCH, strict=False):
        blocks = jit.each(evaluate, lows)
        for block in blocks:
            row_start[block.pairs.stop] = row_start[block.pairs.start] + block.starts[-1]
            reward_error, sink = max(reward_error, block.rounding), sink or block.ends
        jit.each(store, blocks)
    n_entries = int(row_start[n_pairs])
    if sink:
        next_state[n_entries], probability[n_entries], row_start[-1] = n_states, 1, n_entries + 1
        first_pair = np.append(first_pair, np.int32(n_pairs + 1))
    n_pairs, n_entries = n_pairs + sink, n_entries + sink
    action, reward = action[:n_pairs], reward[:n_pairs]
    reward *= sign
    reward += 0  # turns -0.0 into 0.0
    rows_of = row_start[: n_pairs + 1], next_state[:n_entries], probability[:n_entries]
    mdp = MDP(first_pair, action, reward, None, *rows_of, reward_error)
    return mdp if is_finite(reward).all() else _without_forbidden(mdp, error)


def _with_loops(outcomes: Callable[[int, Ints, Ints], Outcomes], states: Ints, actions: Ints) -> Outcomes:
    """The outcomes of these pairs. A terminal state's one pair stays in that state and pays 0."""
    idle = actions == NO_ACTION
    if not idle.any():
        return outcomes(0, states, actions)
    acting, loops = np.flatnonzero(~idle), np.flatnonzero(idle)
    rows = outcomes(0, states[acting], actions[acting])
    origin = acting[rows.origin]
    at = np.searchsorted(origin, loops)
    parts = (origin, loops), (rows.probability, 1), (rows.next_state, states[loops]), (rows.payoff, 0)
    return Outcomes(*(np.insert(old, at, new) for old, new in parts))  # type: ignore[arg-type]


def _without_forbidden(mdp: MDP, error: MakeError) -> MDP:
    """Drops the pairs whose reward is -inf. A state that has no other keeps its first, and is worth -inf."""
    allowed = mdp.reward != -np.inf
    if (wrong := allowed & ~is_finite(mdp.reward)).any():
        raise error(int(mdp.state_of_pair[wrong.argmax()]), "has a step that is infinitely good", INFINITE_PAYOFFS)
    counts = np.add.reduceat(allowed, mdp.first_pair[:-1], dtype=np.int32)
    allowed[mdp.first_pair[:-1][counts == 0]] = True
    kept = np.flatnonzero(allowed)
    row_start, entries = mdp.entries(kept)
    rows = row_start, mdp.next_state[entries], mdp.probability[entries]
    return MDP(offsets(np.maximum(counts, 1)), mdp.action[kept], mdp.reward[kept], None, *rows, mdp.reward_error)
