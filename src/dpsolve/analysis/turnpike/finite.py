"""The long-time behaviour of backward induction on a finite model.

With the optimal gain g and bias h, the excess d_T = V_T - gT - h obeys d_(T+1) = max over a of b + Tc + P d_T, where
c = Pg - g and b = r + Ph - h - g. That step never moves two vectors further apart. So if some vector is left
unchanged by it, d stays for ever as near to that vector as it is now. A small change alone proves nothing.
"""

from collections import deque
from dataclasses import replace
from math import inf

import numpy as np

from dpsolve.analysis.turnpike.leaps import leap
from dpsolve.analysis.turnpike.result import Remainder, Turnpike
from dpsolve.errors import NoAnswerError
from dpsolve.model.arrays import EPS, Bools, Floats, Ints, distance, offsets
from dpsolve.model.mdp import MDP
from dpsolve.model.options import Options
from dpsolve.model.problem import Problem
from dpsolve.model.spaces import DRAWABLE_STATES
from dpsolve.operators.sparse import advantage, backup
from dpsolve.solvers import translation
from dpsolve.solvers.chain import Chain
from dpsolve.solvers.graph import Graph
from dpsolve.solvers.undiscounted.average import bias_optimal

FIRST_STEPS = 64  # taken one by one in any case, to be shown
KEPT_VALUES = 10_000_000  # states x period
PATIENCE = 10_000  # steps, beyond one per state, for an end constraint to come within reach


class _Excess:
    """d_T as T grows."""

    def __init__(self, problem: Problem, tol: float) -> None:
        mdp = problem.mdp
        best = deque(bias_optimal(mdp, tol), maxlen=1)[0]
        self.gain, self.bias = best.long_run.gain, best.long_run.bias
        self.error = 2 * best.long_run.bias_error
        tight = best.keeps_gain & best.keeps_bias
        b = advantage(mdp, 1.0, mdp.reward - self.gain[mdp.state_of_pair], self.bias)[0]
        self.slope = np.where(best.keeps_gain, 0.0, advantage(mdp, 1.0, np.zeros(mdp.n_pairs), self.gain)[0])
        self.base = replace(mdp, reward=np.where(tight, 0.0, b))
        self.period = _period(mdp, tight)
        self.horizon, self.values = 0, translation.to_solver(problem, mdp, problem.final) - self.bias
        self._loses_gain = bool(self.slope.any())
        self._greedy: Ints = np.empty(0, np.int32)  # when the limit was last looked for

    @property
    def mdp(self) -> MDP:
        if not self._loses_gain:
            return self.base
        return replace(self.base, reward=self.base.reward + self.horizon * self.slope).with_rows_of(self.base)

    def step(self) -> Floats:
        step = backup(self.mdp, 1.0, self.values)
        self.horizon, self.values, self.error = self.horizon + 1, step.values, self.error + step.rounding
        return self.values

    def leap(self) -> int:
        steps, self.values = leap(self.mdp, self.slope, self.values, self.period)
        self.horizon += steps
        self.error += steps.bit_length() * (len(self.values) + 3) * EPS * float(np.abs(self.values).max())
        return steps

    def limit(self, tol: float) -> tuple[Floats, float] | None:
        """Where the greedy policy leads, with a bound on how far the true limit is from there; None if not near."""
        mdp, state = self.mdp, self.base.state_of_pair
        step = backup(mdp, 1.0, self.values)
        policy, before, self._greedy = step.pairs, self._greedy, step.pairs
        if self.slope[policy].any() or not np.isfinite(self.values).all():
            return None
        is_moving = step.residual > 2 * _near_enough(self.values, tol) and not np.array_equal(policy, before)
        if is_moving and mdp.n_states > DRAWABLE_STATES:  # solving for its limit costs many steps, and would fail
            return None
        chain = Chain(mdp, policy)
        try:
            limit = chain.limit(self.values) + chain.gain_and_bias(mdp.reward[policy])[1]
        except NoAnswerError:  # while the horizon is short, a greedy policy may wander for too long to evaluate
            return None
        lead, noise = advantage(mdp, 1.0, mdp.reward, limit)
        noise += 16 * EPS * np.abs(limit).max()
        if (lead > noise).any() or (lead[policy] < -noise[policy]).any():
            return None
        apart = distance(self.values, limit)
        others = np.arange(mdp.n_pairs) != policy[state]
        if (lead[others] < -2 * apart).all() and chain.period() == 1:
            return limit, 0.0  # no other action can ever catch up
        return (limit, apart) if apart <= _near_enough(limit, tol) else None


def _near_enough(values: Floats, tol: float) -> float:
    return max(tol / 2, 1e-10 * float(np.abs(values).max()))


def finite_turnpike(problem: Problem, options: Options) -> Turnpike:
    excess = _Excess(problem, options.tol)
    history = [Remainder(0, translation.to_user(problem, excess.values + excess.bias))]
    cycle, apart = _long_run(problem, excess, options, history)
    limits = tuple(translation.to_user(problem, values + excess.bias) for values in cycle)
    gain, bias = (translation.to_user(problem, values) for values in (excess.gain, excess.bias))
    bound, offset = apart + excess.error, None
    if len(cycle) == 1 and np.isfinite(limits[0]).all() and np.ptp(limits[0] - bias) <= 2 * min(bound, options.tol):
        offset = float(np.mean(limits[0] - bias))
        offset = offset if abs(offset) > min(excess.error, options.tol) else 0.0
    found = Turnpike(problem, gain, bias, limits, offset, bound, tuple(history))
    if not cycle:
        reason = f"V(x, T) - V_s T has not been shown to settle or to cycle by T = {excess.horizon:,}. "
        unreachable = "Where `final` is infinite and out of reach, V_s may not be the rate at which V grows."
        raise NoAnswerError(reason + ("Raise --max-iter." if np.isfinite(excess.values).all() else unreachable), found)
    if apart < inf and not (bound <= options.tol or translation.within_rounding(bound, limits[0], bias)):
        raise NoAnswerError(translation.rounding_failure(bound, options.tol), found)
    return found


def _long_run(
    problem: Problem, excess: _Excess, options: Options, history: list[Remainder]
) -> tuple[list[Floats], float]:
    """The limit or the cycle of d, and how far from it d may stay, which for a cycle is not known."""
    period, states = excess.period, len(excess.values)
    recent = deque[Floats](maxlen=period + 1 if period * states <= KEPT_VALUES else 1)
    taken, burst = 0, FIRST_STEPS
    while taken < options.max_iter:
        recent.append(excess.values)
        for count in range(min(-(-burst // period) * period, options.max_iter - taken), 0, -1):
            recent.append(excess.step())
            taken += 1
            if count == 1 or (excess.horizon <= FIRST_STEPS and (problem.drawable or taken & (taken - 1) == 0)):
                history.append(Remainder(excess.horizon, translation.to_user(problem, excess.values + excess.bias)))
            if options.progress:
                options.progress(taken, inf)
        if found := excess.limit(options.tol):
            return [found[0]], found[1]
        if len(recent) > period and (cycle := _cycle(list(recent), excess, options.tol)):
            return cycle, inf
        if not np.isfinite(excess.values).all():
            if taken > PATIENCE + states:
                break
        elif excess.leap():
            burst = 1
            continue
        burst *= 2
    return [], inf


def _cycle(recent: list[Floats], excess: _Excess, tol: float) -> list[Floats]:
    """One shortest period, from a horizon that it divides, if d has come back to within rounding."""
    finite = np.isfinite(recent[-1])
    if excess.period == 1 and finite.all():
        return []
    if distance(recent[0], recent[-1]) > 4 * EPS * np.abs(recent[-1][finite]).max(initial=0):
        return []
    for period in (divisor for divisor in range(1, len(recent)) if excess.period % divisor == 0):
        if all(distance(a, b) <= tol for a, b in zip(recent, recent[period:], strict=False)):
            break
    start = -excess.horizon % period
    return recent[start : start + period]


def _period(mdp: MDP, tight: Bools) -> int:
    """A multiple of every period that can last: that of the loops which lose nothing, taken together."""
    lasting = Graph(mdp).end_components(tight)[1]
    lasting[mdp.first_pair[:-1]] |= ~np.logical_or.reduceat(lasting, mdp.first_pair[:-1])
    pairs = np.flatnonzero(lasting)
    runs, entries = mdp.entries(pairs)
    row_start = runs[offsets(np.bincount(mdp.state_of_pair[pairs]))]
    states = np.arange(mdp.n_states + 1, dtype=np.int32)
    merged = MDP(
        states, states[1:], np.zeros(mdp.n_states), None, row_start, mdp.next_state[entries], mdp.probability[entries]
    )
    return Chain(merged, states[:-1]).period()
