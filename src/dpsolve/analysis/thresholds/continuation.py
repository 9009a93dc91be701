"""Parametric policy iteration: the optimal policy as a parameter x rises.

While a policy is held fixed, each action's advantage over it is a smooth function of x, and the policy stays optimal
until one of them turns positive. There the policy is improved, and the search goes on (Smallwood, "Optimum policy
regions for Markov processes with discounting", 1966).

The advantages are interpolated on an interval of x by Chebyshev series, to rounding error, so the first that turns
positive is found however briefly it stays so. An interval on which they cannot be interpolated is halved. When halving
does not help, the interval is scanned: the model is solved at evenly spaced points, and changes are bisected.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from dpsolve.analysis.thresholds import chebyshev
from dpsolve.analysis.thresholds.advantages import AFTER_BIAS, BIAS, Advantages, advantages
from dpsolve.analysis.thresholds.expanded import ExpandedModel
from dpsolve.errors import NoAnswerError
from dpsolve.model.arrays import EPS, Bools, Floats, Ints
from dpsolve.model.problem import Problem
from dpsolve.solvers.graph import Graph

NODES = 24  # enough for gamma, to rounding error, on an interval as wide as its distance from 1
AFFINE_NODES = 6  # tried first, which is enough if x enters only the payoffs, and linearly
TAIL = 4  # the last coefficients of a series, which measure its error
RESOLVED = 1e-13  # a tail this small, relative to the size of the terms, is accepted
NOISY = 1e-9  # and one this small, if the coefficients have stopped falling: an ill-conditioned model rounds more
ROUNDING = 16 * EPS
FINEST_SCAN = 1e-10  # of the whole range
MOST_VISITS = 3  # to one policy at one point
_OFF_CENTRE = 0.4927  # where an interval is halved, since models are often singular at round numbers


class Bracket(NamedTuple):
    """An interval that holds a change of policy. Its width is what rounding, or a scan, leaves uncertain."""

    low: float
    high: float


class Segment(NamedTuple):
    """An interval of x on which one policy is optimal."""

    low: float
    high: float
    switch: Bracket  # the last change of policy before it
    model: ExpandedModel  # one in which the policy's pairs are numbered
    policy: Ints
    tied: Bools  # by term and pair: up to that term, the pair is nowhere on the segment clearly worse than the policy


class _Interpolant(NamedTuple):
    """For each pair, the deciding term of its advantage on an interval, which is mapped to [-1, 1]."""

    series: Floats  # a column of coefficients per pair
    noise: Floats  # an advantage below this is taken for 0
    term: Ints  # the first that is not 0 throughout the interval
    n_terms: int

    def tied(self, start: float, stop: float) -> Bools:
        count = len(self.series)
        points = np.linspace(start, stop, count)
        worse = (chebyshev.basis(points, count) @ self.series).min(axis=0) < -self.noise
        return ~(worse & (self.term <= np.arange(self.n_terms)[:, None]))


class Continuation:
    """Yields the segments of a range of x from left to right. `build` gives the problem at any x."""

    def __init__(self, build: Callable[[float], Problem], width: float, polynomial: bool) -> None:
        self.model_at = lru_cache(2 * NODES)(lambda x: ExpandedModel(build(x)))
        self.widest_node_gap = 0.0  # between the nodes of an interpolation
        self.widest_scan_step = 0.0  # 0 if nothing had to be scanned
        # Halving always ends for a model that is polynomial in x. Any other may have kinks everywhere.
        self._halvings_left, self._narrowest = (250, 1e-12 * width) if polynomial else (40, 1e-4 * width)
        self._finest = FINEST_SCAN * width
        self._may_be_affine = polynomial
        self._last: Segment | None = None
        self._switch = Bracket(-np.inf, -np.inf)

    def over(self, cuts: list[float]) -> Iterator[Segment]:
        """The segments from the first cut to the last. No interpolation spans a cut."""
        self._last = self._solve_at(cuts[0])
        pending = list(pairwise(cuts))[::-1]
        while pending:
            low, high = pending.pop()
            yield from self._interpolated(low, high)
            reached = max(self._last.high, low)
            if reached >= high:
                continue
            if self._is_worth_halving(high - reached, to_end=min(reached - cuts[0], cuts[-1] - high)):
                self._halvings_left -= 1
                middle = reached + _OFF_CENTRE * (high - reached)
                pending += [(middle, high), (reached, middle)]
            else:
                self.widest_scan_step = max(self.widest_scan_step, (high - reached) / NODES)
                for x in np.linspace(reached, high, NODES + 1)[1:].tolist():
                    yield from self._scanned(x)

    def at_each(self, points: range) -> Iterator[Segment]:
        """A segment of no width at each point, for a parameter that takes only whole numbers."""
        for x in points:
            self._last = self._solve_at(float(x))
            yield self._last

    def _is_worth_halving(self, width: float, to_end: float) -> bool:
        """Halving overcomes a pole at an end of the range, but not the rounding error very near to it."""
        to_end += self._finest
        narrowest = max(self._narrowest, to_end / 2) if to_end < 1e4 * self._finest else self._narrowest
        return self._halvings_left > 0 and width > narrowest

    def _interpolated(self, low: float, high: float) -> Iterator[Segment]:
        """The segments from `low` on, as far towards `high` as the advantages can be interpolated."""
        assert self._last is not None
        model, policy = self._last.model, self._last.policy
        here, tried_here = -1.0, list[bytes]()

        def x(u: float) -> float:
            return high if u == 1 else low + (high - low) * (1 + u) / 2

        while tried_here.count(policy.tobytes()) < MOST_VISITS:
            fit = self._interpolant(low, high, model, policy)
            if fit is None:
                return
            # Only rounding error brings a policy back, so there is more of it than was allowed for.
            fit = fit._replace(noise=fit.noise * 16 ** tried_here.count(policy.tobytes()))
            tried_here.append(policy.tobytes())
            there, better = chebyshev.first_above(fit.series, fit.noise, here, 1.0)
            if there > here or not len(better):
                self._last = Segment(x(here), x(there), self._switch, model, policy, fit.tied(here, there))
                yield self._last
                tried_here = [policy.tobytes()]
            if not len(better):
                return

            # Improve the policy. In a symmetric model many pairs turn positive together, to within rounding.
            strength = chebyshev.values(fit.series, there) / fit.noise
            strength[better] = strength[better].clip(min=1)
            entering = strength > 0.5
            # The change lies between `there` and the last point at which an entering pair was clearly worse.
            behind, worse = chebyshev.first_above(-fit.series[:, entering], fit.noise[entering], there, -1.0)
            previous = self._switch
            since = x(behind) if len(worse) or previous.high < low else min(low, previous.low)
            self._switch = Bracket(max(since, previous.low) if x(there) == previous.high else since, x(there))
            here, policy = there, _improved(model, policy, np.where(entering, strength, 0))

    def _interpolant(self, low: float, high: float, model: ExpandedModel, policy: Ints) -> _Interpolant | None:
        """The advantages over the policy on an interval; None if they cannot be interpolated to rounding error."""
        node_error = EPS * max(abs(low), abs(high)) / (high - low)
        for count in (AFFINE_NODES, NODES) if self._may_be_affine else (NODES,):
            nodes = (low + (high - low) * (1 + chebyshev.nodes(count)) / 2).clip(low, high)
            models = [self.model_at(x) for x in nodes.tolist()]
            if not all(each.has_same_pairs(model) for each in models):
                return None
            same_transitions = all(each.has_same_transitions(models[0]) for each in models)
            if same_transitions or count == NODES:
                try:
                    fit = _fit(advantages(models, policy, same_transitions), models[count // 2], node_error)
                except NoAnswerError:  # somewhere on the interval, this policy's runs are too long to evaluate
                    return None
                if fit:
                    self.widest_node_gap = max(self.widest_node_gap, float(np.diff(nodes).max()))
                    return fit
            self._may_be_affine = False
        return None

    def _scanned(self, x: float) -> Iterator[Segment]:
        """Solve at x. If that policy and the last one each rule out an action of the other, bisect between them."""
        last = self._last
        assert last is not None
        found = self._solve_at(x)
        comparable = found.model.has_same_pairs(last.model)
        agree = comparable and (found.tied[-1, last.policy] | last.tied[-1, found.policy]).all()
        if agree or x - last.high <= max(self._finest, 4 * EPS * abs(x)):
            self._last, self._switch = found, found.switch
            yield found
        else:
            yield from self._scanned((last.high + x) / 2)
            yield from self._scanned(x)

    def _solve_at(self, x: float) -> Segment:
        """Policy iteration at one point, starting from the last policy where that can be evaluated."""
        model, last = self.model_at(x), self._last
        found = None
        if last and model.has_same_pairs(last.model):
            with suppress(NoAnswerError):
                found = advantages([model], last.policy)
        policy = last.policy if last and found else model.solver_policy()
        tried = set()
        while True:
            fit = _fit(found or advantages([model], policy), model, 0.0)
            assert fit is not None  # one node is always interpolated exactly
            tried.add(policy.tobytes())
            strength = fit.series[0] / fit.noise
            improved = _improved(model, policy, np.where(strength > 1, strength, 0))
            if improved.tobytes() in tried:
                break
            policy, found = improved, None
        switch = Bracket(x, x)
        if last:
            switch = last.switch if policy is last.policy else Bracket(last.high, x)
        return Segment(x, x, switch, model, policy, fit.tied(0, 0))


def _fit(at_nodes: Advantages, model: ExpandedModel, node_error: float) -> _Interpolant | None:
    """Interpolate advantages that are given at Chebyshev nodes; None if the error is more than rounding.

    `node_error` is the rounding error of the nodes themselves, relative to the width of the interval.
    """
    count, n_terms, n_pairs = at_nodes.value.shape
    series = np.tensordot(chebyshev.fitting(count), at_nodes.value, 1)
    size, largest = at_nodes.size.max(axis=0), np.abs(series).sum(axis=0)
    # With one node there is no tail by which to measure the rounding.
    tail = np.abs(series[-TAIL:]).max(axis=0) if count > 1 else RESOLVED / 4 * size
    least_error, most_error = at_nodes.error.min(axis=0), at_nodes.error.max(axis=0)
    noise = ROUNDING * size + 8 * tail + 4 * most_error + node_error * largest + np.finfo(float).tiny

    is_nonzero = np.abs(at_nodes.value).max(axis=0) > noise
    is_nonzero[-1] = True
    term, pairs = is_nonzero.argmax(axis=0), np.arange(n_pairs)
    if n_terms > 1:  # the term after the bias only matters in a loop, so elsewhere a tie in the bias is a tie
        in_loop = Graph(model.stages[0]).end_components(term == AFTER_BIAS)[1]
        tied = (term == AFTER_BIAS) & ~in_loop
        term[tied], series[:, BIAS, tied] = BIAS, 0

    has_plateau = (count == NODES) & (np.abs(series[count // 2 :]).max(axis=0) <= 10 * tail)
    allowed = np.where(has_plateau, NOISY, RESOLVED) * size + 4 * (node_error * largest + least_error)
    matters = np.arange(n_terms)[:, None] <= term
    if not (tail + most_error / 100 <= allowed)[matters].all():
        return None
    return _Interpolant(series[:, term, pairs], noise[term, pairs], term, n_terms)


def _improved(model: ExpandedModel, policy: Ints, strength: Floats) -> Ints:
    """Policy improvement: in each state where some pair has a positive strength, take the strongest."""
    better = np.flatnonzero(strength)
    better = better[np.argsort(strength[better], kind="stable")]
    policy = policy.copy()
    policy[model.state_of_pair[better]] = better  # of repeated indices, the last is the one that stays
    return policy
