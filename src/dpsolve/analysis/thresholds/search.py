"""Turns the stretches on which policies are optimal into thresholds.

A threshold is where some state runs out of actions that have been optimal ever since its last change. So a tie,
whether it lasts or only touches, is no threshold.
"""

import math
from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from dpsolve.analysis.thresholds.following import Follower, Segment
from dpsolve.analysis.thresholds.margins import Choices, counterparts
from dpsolve.analysis.thresholds.result import Change, Regime, Threshold, Thresholds
from dpsolve.errors import InputError, NoAnswerError
from dpsolve.model.arrays import EPS, Bools, Floats, Ints
from dpsolve.model.mdp import NO_ACTION
from dpsolve.model.problem import Problem
from dpsolve.model.spaces import labels
from dpsolve.solvers import translation
from dpsolve.solvers.chain import Chain

MOST_THRESHOLDS = 1000
MOST_PAIRS = 1_000_000  # state-action pairs, times the horizon
MOST_WHOLE_VALUES = 10_000
NEAREST_TO_ONE = 1e-12  # of gamma
INSET = 1e-10  # of a panel: at the very ends of the range a probability may be 0, which changes the model
SCANNED_PANELS = 16
_CLEARLY, _ROUNDING = 1e-9, 64 * EPS  # of the values


class Family(NamedTuple):
    name: str
    build: Callable[[float], Problem]
    polynomial: bool  # payoffs and probabilities are polynomials in it, and nothing else depends on it


class _Run(NamedTuple):
    """A regime so far."""

    switch: tuple[float, float]  # where it began
    changed: Ints  # the points at which it differs from the one before
    anchor: Segment  # a stretch of it, the widest if there is a choice
    alive: Bools  # per pair: optimal ever since its point last changed
    throughout: Bools  # and optimal ever since the regime began


def find_thresholds(family: Family, low: float, high: float) -> Thresholds:
    _check(family.build(high))
    whole = _takes_whole_numbers(family, low, high)
    follower = Follower(family.build, high - low, family.polynomial)
    segments = follower.through(whole) if whole else follower.over(_cuts(family, low, high))
    runs = _runs(segments, follower.at)
    caveat, resolution = "", None
    if follower.widest_scan and family.polynomial:
        caveat, resolution = "rounding allowed only a scan of part of the range", follower.widest_scan
    elif not (family.polynomial or whole):
        caveat = f"the model is no polynomial in {family.name}, so it could only be sampled"
        resolution = max(follower.widest_step, follower.widest_scan)
    points = [run.switch[1] if whole else _roundest(*run.switch) for run in runs[1:]]
    if len(points) > MOST_THRESHOLDS:
        end, _ = points.pop(), runs.pop()
        caveat = f"the search stopped after {MOST_THRESHOLDS:,} thresholds; go on with --from {points[-1]!r}"
        resolution, high = max(high - end, resolution or 0), end
    found = [
        Threshold(x, (min(x, b.switch[0]), max(x, b.switch[1])), _changes(a, b))
        for x, (a, b) in zip(points, pairwise(runs), strict=True)
    ]
    spans = pairwise([low, *points, high])
    regimes = [_regime(run, *span, follower.at) for run, span in zip(runs, spans, strict=True)]
    return Thresholds(family.name, tuple(found), tuple(regimes), resolution, caveat)


def _check(problem: Problem) -> None:
    if problem.criterion.horizon == 0:
        raise InputError("a horizon of 0 leaves nothing to decide")
    if (pairs := problem.mdp.n_pairs * (problem.criterion.horizon or 1)) > MOST_PAIRS:
        cause = f"thresholds follows every action at every time, and {pairs:,} are above its limit of {MOST_PAIRS:,}"
        raise InputError(cause, "Use a smaller model, or 'dpsolve compare' at chosen values.")


def _takes_whole_numbers(family: Family, low: float, high: float) -> range | None:
    """The values to try, if the model refuses those between them."""
    try:
        family.build(low + min(high - low, 1) / 1009)
    except InputError:
        if not (low.is_integer() and high.is_integer() and high - low <= MOST_WHOLE_VALUES):
            raise
        return range(int(low), int(high) + 1)
    return None


def _cuts(family: Family, low: float, high: float) -> list[float]:
    """The first panels. Rounding is relative to a panel's largest values, so none spans many orders of magnitude."""
    inner = [sign * 30.0**power for power in range(1, 200) for sign in (-1, 1)]
    if family.name == "gamma":
        horizon = family.build(low).criterion.horizon
        nearest = 1 / horizon if horizon else NEAREST_TO_ONE
        inner = [1 - 0.5**power for power in range(1, math.ceil(-math.log2(nearest)))]
    if not family.polynomial:
        inner += np.linspace(low, high, SCANNED_PANELS + 1).tolist()
    apart = 1e-6 * min(high - low, 1) * (family.name != "gamma")
    cuts = [low, *sorted({x for x in inner if low + apart < x < high - apart}), high]
    first, last = (min(max(INSET * (b - a), 4 * EPS * abs(a)), (b - a) / 4) for a, b in (cuts[:2], cuts[-2:]))
    if family.name == "gamma" and high == 1:
        last = max(last, min(NEAREST_TO_ONE, (1 - cuts[-2]) / 2))
    return [low + first, *cuts[1:-1], high - last]


def _runs(segments: Iterable[Segment], at: Callable[[float], Choices]) -> list[_Run]:
    """Switches that rounding cannot tell apart count as one: each starts again from the runs before them all."""
    runs, before = list[_Run](), list[_Run]()
    latest = switch = (-math.inf, -math.inf)
    for segment in segments:
        if segment.switch != latest:
            if segment.switch[0] < latest[1]:
                runs, switch = list(before), (min(max(switch[0], segment.switch[0]), switch[1]), switch[1])
            else:
                before, switch = list(runs), segment.switch
            latest = segment.switch
        optimal = _optimal(segment, at)
        run = _continued(runs[-1], segment, optimal, at) if runs else _Break(np.empty(0, int), optimal)
        if isinstance(run, _Break) and len(runs) > len(before) > 0:
            runs = list(before)
            run = _continued(runs[-1], segment, optimal, at)
        if isinstance(run, _Break):
            runs.append(_Run(switch, run.changed, segment, run.alive, optimal))
        else:
            runs[-1] = run
        if len(runs) > MOST_THRESHOLDS + 1:
            break
    return runs


class _Break(NamedTuple):
    changed: Ints
    alive: Bools


def _continued(run: _Run, segment: Segment, optimal: Bools, at: Callable[[float], Choices]) -> _Run | _Break:
    choices, anchor = segment.choices, run.anchor
    points, pairs = counterparts(choices, anchor.choices)
    is_new = (points < 0)[choices.point_of_pair]
    alive, throughout = (optimal & (is_new | np.append(was, False)[pairs]) for was in (run.alive, run.throughout))
    lost = ~np.logical_or.reduceat(alive, choices.first_pair[:-1])
    is_like, outdone = choices.is_like(anchor.choices), False
    if is_like and choices.undiscounted and (differs := segment.policy != anchor.policy).any():
        # A free loop ties on both sides of a threshold, so here the values must tell.
        behind = _falls_behind(anchor.policy, segment, at)
        if outdone := bool(behind.any()):
            lost |= differs & behind & _falls_behind(segment.policy, anchor, at)
    if lost.any():
        return _Break(np.flatnonzero(lost), np.where(lost[choices.point_of_pair], optimal, alive))
    if outdone or not is_like or segment.high - segment.low >= anchor.high - anchor.low:
        if not is_like:
            kept = np.isin(points, run.changed)
            run = run._replace(changed=np.flatnonzero(kept))
        anchor = segment
    return run._replace(anchor=anchor, alive=alive, throughout=throughout)


def _optimal(segment: Segment, at: Callable[[float], Choices]) -> Bools:
    """Where a total is infinite, only the gain ranks the actions."""
    if not segment.choices.undiscounted:
        return segment.tied[0]
    return np.where(_infinite(segment, at)[segment.choices.point_of_pair], segment.tied[0], segment.tied[1])


def _long_run(policy: Ints, segment: Segment, at: Callable[[float], Choices]) -> tuple[Floats, Floats, float]:
    """A policy's gain and bias in the middle of a segment, and the size of its rewards."""
    mdp = at((segment.low + segment.high) / 2).stages[0]
    return *Chain(mdp, policy).gain_and_bias(mdp.reward[policy]), float(np.abs(mdp.reward[policy]).max())


def _infinite(segment: Segment, at: Callable[[float], Choices]) -> Bools:
    if segment.choices.problem.criterion.name != "total":
        return np.zeros(len(segment.policy), bool)
    gain, _, size = _long_run(segment.policy, segment, at)
    return np.abs(gain) > _ROUNDING * size


def _falls_behind(policy: Ints, segment: Segment, at: Callable[[float], Choices]) -> Bools:
    """The states from which a policy is clearly worse than the segment's own."""
    try:
        gain, bias, _ = _long_run(policy, segment, at)
    except NoAnswerError:  # its runs last too long to evaluate
        return np.ones(len(policy), bool)
    best_gain, best_bias, size = _long_run(segment.policy, segment, at)
    by_bias = (bias < best_bias - _CLEARLY * (size + np.abs(best_bias).max())) & ~_infinite(segment, at)
    return (gain < best_gain - _CLEARLY * size) | (by_bias & (gain <= best_gain + _ROUNDING * size))


def _policy(run: _Run) -> Ints:
    """The first action that is optimal throughout; but without discount, one that is known to attain the values."""
    choices, held = run.anchor.choices, run.anchor.policy
    alive = np.flatnonzero(run.alive)
    first = alive[alive.searchsorted(choices.first_pair[:-1])]
    return np.where(run.alive[held], held, first) if choices.undiscounted else first


def _changes(before: _Run, after: _Run) -> tuple[Change, ...]:
    old, new = before.anchor.choices, after.anchor.choices
    earlier = counterparts(new, old)[0][after.changed]
    were, are = _actions(old, _policy(before)[earlier]), _actions(new, _policy(after)[after.changed])
    times, states = new.place(after.changed)
    timed = new.problem.criterion.horizon is not None
    return tuple(map(Change, times.tolist() if timed else [None] * len(are), states.tolist(), were, are))


def _actions(choices: Choices, pairs: Ints) -> list[Any]:
    times, states = choices.place(choices.point_of_pair[pairs])
    named: list[Any] = []
    for t in dict.fromkeys(times.tolist()):
        now = np.flatnonzero(times == t)
        acting = now[choices.action[pairs[now]] != NO_ACTION]
        names = labels(choices.problem.actions(t, states[acting], choices.action[pairs[acting]])) if len(acting) else []
        named += map(dict(zip(acting.tolist(), names, strict=True)).get, now.tolist())
    return named


def _regime(run: _Run, low: float, high: float, at: Callable[[float], Choices]) -> Regime:
    problem, mdp = run.anchor.choices.problem, run.anchor.choices.stages[0]
    optimal = run.throughout[: mdp.n_pairs]
    action = translation.actions_of(problem, mdp, _policy(run))
    decisions = translation.decisions(problem, 0, action, lambda: (np.full(mdp.n_pairs, np.nan), optimal))
    return Regime(low, high, problem, decisions, bool(_infinite(run.anchor, at).any()))


def _roundest(low: float, high: float) -> float:
    """The number of fewest digits near the middle."""
    middle, reach = (low + high) / 2, max((high - low) / 4, 1e-13 * abs(high))
    return next((x + 0.0 for digits in range(18) if abs((x := round(middle, digits)) - middle) <= reach), middle)
