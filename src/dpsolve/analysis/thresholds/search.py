"""Finds the thresholds of a parameter: the values at which the optimal policy has to change.

`continuation.py` gives segments on which one policy is optimal, and this module joins them into regimes. Each state
keeps a set of candidates: the actions that have been optimal ever since that state last changed. A threshold is where
some state runs out of candidates. So a tie, whether it lasts or only touches, is no threshold.
"""

import math
from collections.abc import Callable, Iterable
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from dpsolve.analysis.thresholds.advantages import BIAS, GAIN
from dpsolve.analysis.thresholds.continuation import Bracket, Continuation, Segment
from dpsolve.analysis.thresholds.expanded import ExpandedModel, counterparts
from dpsolve.analysis.thresholds.result import Change, Regime, Threshold, Thresholds
from dpsolve.errors import InputError, NoAnswerError
from dpsolve.model.arrays import EPS, Bools, Floats, Ints
from dpsolve.model.mdp import MDP, NO_ACTION
from dpsolve.model.problem import Problem
from dpsolve.model.solution import Decisions, Lookahead
from dpsolve.model.spaces import labels
from dpsolve.solvers import translation
from dpsolve.solvers.chain import Chain

MOST_THRESHOLDS = 1000
MOST_PAIRS = 1_000_000  # state-action pairs, times the horizon
MOST_WHOLE_VALUES = 10_000
NEAREST_TO_ONE = 1e-12  # of gamma
INSET = 1e-10  # of an interval: at the very ends of the range a probability may be 0, which changes the model
SAMPLED_INTERVALS = 16  # at least, if the model is no polynomial in the parameter
_CLEARLY, _ROUNDING = 1e-9, 64 * EPS  # relative to the values

ModelAt = Callable[[float], ExpandedModel]


class Family(NamedTuple):
    """A problem for each value of one parameter."""

    name: str
    build: Callable[[float], Problem]
    polynomial: bool  # payoffs and probabilities are polynomials in the parameter, and nothing else depends on it


class _OpenRegime(NamedTuple):
    """A regime, as far as the search has come."""

    switch: Bracket  # where it began
    changed: Ints  # the states in which it differs from the regime before
    segment: Segment  # one that represents it: the widest, if there is a choice
    candidate: Bools  # per pair: optimal ever since its state last changed
    always_optimal: Bools  # per pair: optimal ever since the regime began


class _Break(NamedTuple):
    """A segment does not continue a regime: these states ran out of candidates, and these are the new candidates."""

    changed: Ints
    candidate: Bools


def find_thresholds(family: Family, low: float, high: float) -> Thresholds:
    """The thresholds between `low` and `high`, and the optimal policy in each regime between them."""
    _check_size(family.build(high))
    whole_values = _whole_values(family, low, high)
    search = Continuation(family.build, high - low, family.polynomial)
    segments = search.at_each(whole_values) if whole_values else search.over(_cuts(family, low, high))
    regimes = _join(segments, search.model_at)

    caveat, resolution = "", None
    if search.widest_scan_step and family.polynomial:
        caveat, resolution = "rounding allowed only a scan of part of the range", search.widest_scan_step
    elif not (family.polynomial or whole_values):
        caveat = f"the model is no polynomial in {family.name}, so it could only be sampled"
        resolution = max(search.widest_node_gap, search.widest_scan_step)
    points = [regime.switch.high if whole_values else _roundest(regime.switch) for regime in regimes[1:]]
    if len(points) > MOST_THRESHOLDS:
        regimes.pop()
        end = points.pop()
        caveat = f"the search stopped after {MOST_THRESHOLDS:,} thresholds; go on with --from {points[-1]!r}"
        resolution, high = max(high - end, resolution or 0), end

    thresholds = [
        Threshold(x, (min(x, above.switch.low), max(x, above.switch.high)), _changes(below, above))
        for x, (below, above) in zip(points, pairwise(regimes), strict=True)
    ]
    spans = pairwise([low, *points, high])
    closed = [_closed(regime, *span, search.model_at) for regime, span in zip(regimes, spans, strict=True)]
    return Thresholds(family.name, tuple(thresholds), tuple(closed), resolution, caveat)


def _check_size(problem: Problem) -> None:
    if problem.criterion.horizon == 0:
        raise InputError("a horizon of 0 leaves nothing to decide")
    pairs = problem.mdp.n_pairs * (problem.criterion.horizon or 1)
    if pairs > MOST_PAIRS:
        cause = f"thresholds follows every action at every time, and {pairs:,} are above its limit of {MOST_PAIRS:,}"
        raise InputError(cause, "Use a smaller model, or 'dpsolve compare' at chosen values.")


def _whole_values(family: Family, low: float, high: float) -> range | None:
    """The whole numbers in the range, if the model refuses a value between them; otherwise None."""
    try:
        family.build(low + min(high - low, 1) / 1009)
    except InputError:
        if not (low.is_integer() and high.is_integer() and high - low <= MOST_WHOLE_VALUES):
            raise
        return range(int(low), int(high) + 1)
    return None


def _cuts(family: Family, low: float, high: float) -> list[float]:
    """The ends of the first intervals of interpolation.

    Rounding error is relative to the largest values on an interval, so none spans many orders of magnitude: they grow
    by a factor of 30 away from 0, or for gamma they halve the distance to 1.
    """
    if family.name == "gamma":
        horizon = family.build(low).criterion.horizon
        nearest = 1 / horizon if horizon else NEAREST_TO_ONE
        inner, margin = [1 - 0.5**power for power in range(1, math.ceil(-math.log2(nearest)))], 0.0
    else:
        inner, margin = [sign * 30.0**power for power in range(1, 200) for sign in (-1, 1)], 1e-6 * min(high - low, 1)
    if not family.polynomial:
        inner += np.linspace(low, high, SAMPLED_INTERVALS + 1).tolist()
    cuts = [low, *sorted({x for x in inner if low + margin < x < high - margin}), high]
    first, last = (min(max(INSET * (b - a), 4 * EPS * abs(a)), (b - a) / 4) for a, b in (cuts[:2], cuts[-2:]))
    if family.name == "gamma" and high == 1:
        last = max(last, min(NEAREST_TO_ONE, (1 - cuts[-2]) / 2))
    return [low + first, *cuts[1:-1], high - last]


def _join(segments: Iterable[Segment], model_at: ModelAt) -> list[_OpenRegime]:
    """Join consecutive segments into regimes.

    Changes of policy whose brackets overlap cannot be told apart, and count as one. So each of them starts again from
    `settled`, the regimes as they were before the first.
    """
    regimes, settled = list[_OpenRegime](), list[_OpenRegime]()
    latest = switch = Bracket(-math.inf, -math.inf)
    for segment in segments:
        if segment.switch != latest:
            if segment.switch.low < latest.high:
                regimes = list(settled)
                switch = Bracket(min(max(switch.low, segment.switch.low), switch.high), switch.high)
            else:
                settled, switch = list(regimes), segment.switch
            latest = segment.switch
        optimal = _optimal_pairs(segment, model_at)
        found = _extended(regimes[-1], segment, optimal, model_at) if regimes else _Break(np.empty(0, int), optimal)
        if isinstance(found, _Break) and len(regimes) > len(settled) > 0:  # this change has opened a regime already
            regimes = list(settled)
            found = _extended(regimes[-1], segment, optimal, model_at)
        if isinstance(found, _Break):
            regimes.append(_OpenRegime(switch, found.changed, segment, found.candidate, optimal))
        else:
            regimes[-1] = found
        if len(regimes) > MOST_THRESHOLDS + 1:
            break
    return regimes


def _extended(regime: _OpenRegime, segment: Segment, optimal: Bools, model_at: ModelAt) -> _OpenRegime | _Break:
    """The regime with the segment added, unless that leaves some state with no candidate."""
    model, earlier = segment.model, regime.segment
    old_state, old_pair = counterparts(model, earlier.model)
    is_new = (old_state < 0)[model.state_of_pair]

    def carried_over(flags: Bools) -> Bools:
        return optimal & (is_new | np.append(flags, False)[old_pair])

    candidate = carried_over(regime.candidate)
    changes = ~np.logical_or.reduceat(candidate, model.first_pair[:-1])
    same_pairs, is_beaten = model.has_same_pairs(earlier.model), False
    if same_pairs and model.undiscounted and (segment.policy != earlier.policy).any():
        # A loop that costs nothing ties on both sides of a threshold, so here the policies' values must decide.
        worse_now = _is_clearly_worse(earlier.policy, segment, model_at)
        is_beaten = bool(worse_now.any())
        if is_beaten:
            worse_before = _is_clearly_worse(segment.policy, earlier, model_at)
            changes |= (segment.policy != earlier.policy) & worse_now & worse_before
    if changes.any():
        return _Break(np.flatnonzero(changes), np.where(changes[model.state_of_pair], optimal, candidate))

    changed = regime.changed if same_pairs else np.flatnonzero(np.isin(old_state, regime.changed))
    is_wider = segment.high - segment.low >= earlier.high - earlier.low
    representative = segment if is_beaten or is_wider or not same_pairs else earlier
    return _OpenRegime(regime.switch, changed, representative, candidate, carried_over(regime.always_optimal))


def _optimal_pairs(segment: Segment, model_at: ModelAt) -> Bools:
    """The pairs that are optimal on the whole segment. Where a total is infinite, only the gain ranks the actions."""
    if not segment.model.undiscounted:
        return segment.tied[0]
    infinite = _has_infinite_total(segment, model_at)[segment.model.state_of_pair]
    return np.where(infinite, segment.tied[GAIN], segment.tied[BIAS])


def _gain_and_bias(policy: Ints, segment: Segment, model_at: ModelAt) -> tuple[Floats, Floats, float]:
    """A policy's gain and bias in the middle of a segment, and the size of its rewards."""
    mdp = model_at((segment.low + segment.high) / 2).stages[0]
    return *Chain(mdp, policy).gain_and_bias(mdp.reward[policy]), float(np.abs(mdp.reward[policy]).max())


def _without_q(mdp: MDP, action: Ints, optimal: Bools) -> Lookahead:
    """A regime has optimal actions, but no single Q-value for each."""
    offered = mdp.action != NO_ACTION
    state, code = mdp.state_of_pair[offered], mdp.action[offered]
    return Lookahead(state, code, np.full(len(state), np.nan), optimal[offered] | (code == action[state]))


def _has_infinite_total(segment: Segment, model_at: ModelAt) -> Bools:
    """Per state: the criterion is the total, and the optimal gain is not 0."""
    if segment.model.problem.criterion.name != "total":
        return np.zeros(len(segment.policy), bool)
    gain, _, size = _gain_and_bias(segment.policy, segment, model_at)
    return np.abs(gain) > _ROUNDING * size


def _is_clearly_worse(policy: Ints, segment: Segment, model_at: ModelAt) -> Bools:
    """Per state: the policy has a lower gain than the segment's own, or the same gain and a lower bias."""
    try:
        gain, bias, _ = _gain_and_bias(policy, segment, model_at)
    except NoAnswerError:  # its runs are too long to evaluate
        return np.ones(len(policy), bool)
    best_gain, best_bias, size = _gain_and_bias(segment.policy, segment, model_at)
    lower_bias = bias < best_bias - _CLEARLY * (size + np.abs(best_bias).max())
    bias_decides = (gain <= best_gain + _ROUNDING * size) & ~_has_infinite_total(segment, model_at)
    return (gain < best_gain - _CLEARLY * size) | (lower_bias & bias_decides)


def _policy(regime: _OpenRegime) -> Ints:
    """The first candidate in each state. Without discount the segment's policy comes first: it attains the values."""
    model, policy = regime.segment.model, regime.segment.policy
    candidates = np.flatnonzero(regime.candidate)
    first = candidates[candidates.searchsorted(model.first_pair[:-1])]
    return np.where(regime.candidate[policy], policy, first) if model.undiscounted else first


def _changes(below: _OpenRegime, above: _OpenRegime) -> tuple[Change, ...]:
    old, new = below.segment.model, above.segment.model
    old_states = counterparts(new, old)[0][above.changed]
    before, after = _action_labels(old, _policy(below)[old_states]), _action_labels(new, _policy(above)[above.changed])
    t, states = new.time_and_state(above.changed)
    times = [None] * len(t) if new.problem.criterion.horizon is None else t.tolist()
    return tuple(map(Change, times, states.tolist(), before, after, strict=True))


def _action_labels(model: ExpandedModel, pairs: Ints) -> list[Any]:
    """The action of each pair, as `Solution.policy` names it."""
    times, states = model.time_and_state(model.state_of_pair[pairs])
    codes, named = model.action[pairs], np.full(len(pairs), None)
    for t in set(times[codes != NO_ACTION].tolist()):
        now = (times == t) & (codes != NO_ACTION)
        named[now] = np.array(labels(model.problem.actions(t, states[now], codes[now])), object)
    return named.tolist()


def _closed(regime: _OpenRegime, low: float, high: float, model_at: ModelAt) -> Regime:
    problem, mdp = regime.segment.model.problem, regime.segment.model.stages[0]
    action = translation.actions_of(problem, mdp, _policy(regime))
    decisions = Decisions(0, action, partial(_without_q, mdp, action, regime.always_optimal[: mdp.n_pairs]))
    return Regime(low, high, problem, decisions, bool(_has_infinite_total(regime.segment, model_at).any()))


def _roundest(bracket: Bracket) -> float:
    """The number with the fewest decimals near the middle of the bracket."""
    low, high = bracket
    middle, radius = (low + high) / 2, max((high - low) / 4, 1e-13 * abs(high))
    rounded = (round(middle, digits) + 0.0 for digits in range(18))
    return next((x for x in rounded if abs(x - middle) <= radius), middle)
