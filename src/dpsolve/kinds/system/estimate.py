"""Sizes a large model from a sample of its pairs, so that one that cannot fit is refused before it is built."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from dpsolve import limits
from dpsolve.kinds.system.factors import Factor
from dpsolve.kinds.system.grouping import group, sample, scattered
from dpsolve.kinds.system.pairs import Pairs
from dpsolve.kinds.system.rows import tabulate
from dpsolve.model.arrays import Bools, Floats

_DRAWS = 20_000
_WORTH_ESTIMATING = 5_000_000  # pairs: with fewer, their rows are counted exactly about as soon


def check_estimate(states: Pairs, factors: Sequence[Factor], allowed: Callable[[Pairs], Bools]) -> None:
    count = _sample_pairs(states)[1]
    states.system.check_size(len(states.states), count, count)
    if count > _WORTH_ESTIMATING:
        entries = stored_size(states, factors, allowed)[1]
        states.system.check_size(len(states.states), count, entries / 2)  # a margin for the draw of the sample


def count_pairs(states: Pairs) -> float:
    """Roughly how many actions lie within their bounds, in a fraction of a millisecond."""
    return float(_random_paths(states, 64)[1].sum())


def stored_size(
    states: Pairs, factors: Sequence[Factor], allowed: Callable[[Pairs], Bools]
) -> tuple[float, float, float]:
    """About how many pairs the stored model has, at least about how many entries, and how many each pair has."""
    if not len(states):
        return 0.0, 0.0, 1.0
    some, count = _sample_pairs(states)
    if len(some) <= min(1000, count / 2) or not len(some):
        return count, count, 1.0
    few = some[sample(len(some), 100)]
    lengths = allowed(few) * 1.0
    for factor in factors:
        table = tabulate(factor, few, None)
        lengths *= np.diff(table.start) * ~table.beyond
    return count, _fewest_rows(some, count, factors) * float(lengths.mean()), float(lengths.mean())


def _random_paths(states: Pairs, draws: int) -> tuple[Pairs, Floats]:
    """Knuth's estimate of the size of a tree: random pairs, each with the number that it stands for."""
    pairs = states[(scattered(draws) * len(states)).astype(np.intp)]
    weight = np.full(draws, len(states) / draws)
    for depth in range(len(states.system.actions)):
        counts = pairs.choices()
        digit = (scattered(len(pairs), depth + 1) * counts).astype(np.int32)
        pairs, weight = replace(pairs, digits=(*pairs.digits, digit))[counts > 0], (weight * counts)[counts > 0]
    return pairs, weight


def _sample_pairs(states: Pairs) -> tuple[Pairs, float]:
    """Some different pairs, and about how many there are."""
    system, (pairs, weight) = states.system, _random_paths(states, _DRAWS)
    if system.require:
        system.check_work(weight.sum(), limits.CANDIDATE_PAIRS, "state-action pairs would have to be tested")
        offered = pairs.checked(system.require)
        pairs, weight = pairs[offered], weight[offered]
    return pairs[group([pairs.state, *pairs.digits], len(pairs)).member], weight.sum()


def _fewest_rows(some: Pairs, count: float, factors: Sequence[Factor]) -> float:
    """If two pairs share a row with probability q, there are at least 1 / q rows."""
    row = group([factor.expansion.alike(some).of_case for factor in factors], len(some)).of_case
    sizes = np.bincount(row)
    meetings = (sizes * (sizes - 1) / 2).sum()
    return 1 / (1 / count + (meetings + 3) / max(math.comb(len(some), 2), 1))
