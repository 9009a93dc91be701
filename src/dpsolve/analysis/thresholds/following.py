"""Follows the optimal policy as a number x rises.

While the policy is held fixed, each action's margin over it is a smooth function of x. On a panel of x these are
interpolated to rounding level, so the first x at which one rises above 0 is found however briefly it stays there.
There the policy is improved, and followed on. A panel that cannot be interpolated is halved, or at last scanned.
"""

from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from dpsolve.analysis.thresholds import chebyshev
from dpsolve.analysis.thresholds.margins import Choices, Margins, margins
from dpsolve.errors import NoAnswerError
from dpsolve.model.arrays import EPS, Bools, Floats, Ints
from dpsolve.model.problem import Problem

NODES = 24  # enough for gamma to rounding level on a panel as wide as its distance from 1
AFFINE_NODES = 6  # tried first where only payoffs may change
TAIL = 4  # the last coefficients, which must be as small as rounding
RESOLVED = 1e-13  # of the size of a margin's terms
NOISY = 1e-9  # or as small as this, if they have stopped falling: an ill-conditioned model rounds more
ROUNDING = 16 * EPS
FINEST_SCAN = 1e-10  # of the whole range
_OFF_CENTRE = 0.4927  # models are often singular at round numbers


class Segment(NamedTuple):
    """A stretch of x on which a policy is optimal."""

    low: float
    high: float
    switch: tuple[float, float]  # where the policy last changed
    choices: Choices
    policy: Ints
    tied: Bools  # by rank and pair: not clearly worse than the policy anywhere on the stretch, up to that rank


class _Curves(NamedTuple):
    """For each pair, the margin of the first rank that is not 0 throughout the panel."""

    series: Floats
    noise: Floats
    rank: Ints
    ranks: int

    def tied(self, start: float, stop: float) -> Bools:
        count = len(self.series)
        points = np.linspace(start, stop, count)
        worse = (chebyshev.basis(points, count) @ self.series).min(axis=0) < -self.noise
        return ~(worse & (self.rank <= np.arange(self.ranks)[:, None]))


class Follower:
    def __init__(self, build: Callable[[float], Problem], span: float, polynomial: bool) -> None:
        self.at = lru_cache(2 * NODES)(lambda x: Choices(build(x)))
        # Halving always ends for a polynomial model. Any other may have kinks all over.
        self.splits, self.narrowest = (250, 1e-12 * span) if polynomial else (40, 1e-4 * span)
        self.finest = FINEST_SCAN * span
        self.widest_step = self.widest_scan = 0.0
        self.last: Segment | None = None
        self.switch = (-np.inf, -np.inf)  # where the policy last had to change
        self._may_be_affine = polynomial

    def over(self, cuts: list[float]) -> Iterator[Segment]:
        """The segments from the first cut to the last."""
        self.last = self._settle(cuts[0])
        pending = list(pairwise(cuts))[::-1]
        while pending:
            low, high = pending.pop()
            yield from self._follow(low, high)
            if (reached := max(self.last.high, low)) >= high:
                continue
            # A margin may have a pole at an end, which halving overcomes; rounding that near to it, it does not.
            to_end = min(reached - cuts[0], cuts[-1] - high) + self.finest
            if self.splits > 0 and high - reached > max(self.narrowest, to_end / 2 * (to_end < 1e4 * self.finest)):
                self.splits -= 1
                middle = reached + _OFF_CENTRE * (high - reached)
                pending += [(middle, high), (reached, middle)]
            else:
                self.widest_scan = max(self.widest_scan, (high - reached) / NODES)
                for x in np.linspace(reached, high, NODES + 1)[1:].tolist():
                    yield from self._scan_to(x)

    def through(self, points: range) -> Iterator[Segment]:
        for x in points:
            self.last = self._settle(float(x))
            yield self.last

    def _follow(self, low: float, high: float) -> Iterator[Segment]:
        """As far across the panel as the margins can be interpolated."""
        assert self.last is not None
        choices, policy = self.last.choices, self.last.policy
        here, tried = -1.0, list[bytes]()

        def x(u: float) -> float:
            return high if u == 1 else low + (high - low) * (1 + u) / 2

        while (returns := tried.count(key := policy.tobytes())) < 3:
            if (curves := self._curves(low, high, choices, policy)) is None:
                return
            # Only rounding brings a policy back, so there is more of it than was allowed for.
            curves = curves._replace(noise=curves.noise * 16**returns)
            tried.append(key)
            there, above = chebyshev.first_above(curves.series, curves.noise, here, 1.0)
            if there > here or not len(above):
                self.last = Segment(x(here), x(there), self.switch, choices, policy, curves.tied(here, there))
                yield self.last
                tried = [key]
            if not len(above):
                return
            lead = chebyshev.values(curves.series, there) / curves.noise
            lead[above] = lead[above].clip(min=1)
            rising = lead > 0.5  # symmetry makes many rise together
            behind, below = chebyshev.first_above(-curves.series[:, rising], curves.noise[rising], there, -1.0)
            first, last = self.switch
            since = x(behind) if len(below) or last < low else min(low, first)
            self.switch = (max(since, first) if x(there) == last else since, x(there))
            here, policy = there, _improved(choices, policy, np.where(rising, lead, 0))

    def _curves(self, low: float, high: float, choices: Choices, policy: Ints) -> _Curves | None:
        for count in (AFFINE_NODES, NODES)[not self._may_be_affine :]:
            points = (low + (high - low) * (1 + chebyshev.nodes(count)) / 2).clip(low, high)
            models = [self.at(x) for x in points.tolist()]
            if not all(model.is_like(choices) for model in models):
                return None
            one_chain = all(model.moves_like(models[0]) for model in models)
            try:
                found = margins(models, policy, one_chain) if one_chain or count == NODES else None
            except NoAnswerError:  # this policy's runs last too long somewhere on the panel
                return None
            if found and (curves := _fit(found, models[count // 2], EPS * max(abs(low), abs(high)) / (high - low))):
                self.widest_step = max(self.widest_step, float(np.diff(points).max()))
                return curves
            self._may_be_affine = False
        return None

    def _scan_to(self, x: float) -> Iterator[Segment]:
        """Bisects back to the last segment wherever each of the two has an action that the other rules out."""
        assert self.last is not None
        probe, reached = self._settle(x), self.last.high
        same = probe.choices.is_like(self.last.choices)
        same = same and bool((probe.tied[-1, self.last.policy] | self.last.tied[-1, probe.policy]).all())
        if same or x - reached <= max(self.finest, 4 * EPS * abs(x)):
            self.last, self.switch = probe, probe.switch
            yield probe
        else:
            yield from self._scan_to((reached + x) / 2)
            yield from self._scan_to(x)

    def _settle(self, x: float) -> Segment:
        """Policy iteration at one point, from the last policy."""
        choices, last, tried = self.at(x), self.last, set()
        held = last.policy if last and choices.is_like(last.choices) else None
        try:
            found = None if held is None else margins([choices], held)
        except NoAnswerError:
            found = None
        policy = held if found and held is not None else choices.optimal_policy()
        while True:
            curves = _fit(found or margins([choices], policy), choices, 0.0)
            assert curves is not None
            tried.add(policy.tobytes())
            lead = curves.series[0] / curves.noise
            better, found = _improved(choices, policy, np.where(lead > 1, lead, 0)), None
            if better.tobytes() in tried:
                switch = (x, x) if last is None else last.switch if policy is held else (last.high, x)
                return Segment(x, x, switch, choices, policy, curves.tied(0, 0))
            policy = better


def _fit(found: Margins, choices: Choices, node_error: float) -> _Curves | None:
    """Interpolates margins given at the nodes; None if that leaves more than rounding."""
    count, ranks, pairs = found.margin.shape
    series = np.tensordot(chebyshev.fitting(count), found.margin, 1)
    size, reach = found.size.max(axis=0), np.abs(series).sum(axis=0)
    # With one node there is no tail by which to measure the rounding.
    tail = np.abs(series[-TAIL:]).max(axis=0) if count > 1 else RESOLVED / 4 * size
    least, most = found.error.min(axis=0), found.error.max(axis=0)
    noise = ROUNDING * size + 8 * tail + 4 * most + node_error * reach + np.finfo(float).tiny
    counts = np.abs(found.margin).max(axis=0) > noise
    counts[-1] = True
    rank, every = counts.argmax(axis=0), np.arange(pairs)
    if ranks > 1:  # the last rank is only there to judge loops
        idle = (rank == 2) & ~choices.looping(rank == 2)
        rank[idle], series[:, 1, idle] = 1, 0
    matters = np.arange(ranks)[:, None] <= rank
    is_flat = (count == NODES) & (np.abs(series[count // 2 :]).max(axis=0) <= 10 * tail)
    allowed = np.where(is_flat, NOISY, RESOLVED) * size + 4 * (node_error * reach + least)
    if not (tail + most / 100 <= allowed)[matters].all():
        return None
    return _Curves(series[:, rank, every], noise[rank, every], rank, ranks)


def _improved(choices: Choices, policy: Ints, lead: Floats) -> Ints:
    """The policy with the pair of the greatest lead put in, wherever one has any."""
    leading = np.flatnonzero(lead)
    leading = leading[np.argsort(lead[leading], kind="stable")]
    policy = policy.copy()
    policy[choices.point_of_pair[leading]] = leading  # of repeated indices, the last is the one that stays
    return policy
