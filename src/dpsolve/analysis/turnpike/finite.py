"""The asymptotic behaviour of undiscounted value iteration on a finite model.

With the optimal gain g, V_T - gT stays bounded as T grows, and either converges or approaches a cycle (Schweitzer and
Federgruen, "The asymptotic behavior of undiscounted value iteration in Markov decision problems", 1977; Puterman,
"Markov Decision Processes", section 9.4).

To avoid subtracting large numbers, the iteration is done on the deviation d_T = V_T - gT - h, where h is the optimal
bias. It obeys

    d_(T+1) = max over a of (b + Tc + P d_T),   with c = Pg - g and b = r + Ph - h - g.

That map is nonexpansive. So once d is near a fixed point it stays as near for ever, which is the test of convergence
here. A small change from one step to the next would prove nothing.
"""

import math
from collections import deque
from contextlib import suppress
from dataclasses import replace
from math import inf

import numpy as np

from dpsolve.analysis.turnpike.result import Remainder, Turnpike
from dpsolve.analysis.turnpike.squaring import skip_ahead
from dpsolve.errors import NoAnswerError
from dpsolve.model.arrays import EPS, Bools, Floats, Ints, distance, offsets
from dpsolve.model.mdp import MDP
from dpsolve.model.options import Options
from dpsolve.model.problem import Problem
from dpsolve.model.spaces import DRAWABLE_STATES
from dpsolve.operators.advantage import advantage
from dpsolve.operators.sparse import backup
from dpsolve.solvers import translation
from dpsolve.solvers.chain import Chain
from dpsolve.solvers.graph import Graph
from dpsolve.solvers.undiscounted.average import bias_optimal
from dpsolve.solvers.undiscounted.multichain import Evaluated

FIRST_STEPS = 64  # always taken one by one, so that they can be shown
KEPT_VALUES = 10_000_000  # states x period, up to which a cycle is looked for
INFINITE_STEPS = 10_000  # beyond one per state: how long an infinite final payoff may keep some value infinite


def finite_turnpike(problem: Problem, options: Options) -> Turnpike:
    """Iterate from the problem's final payoff until V_T - gT is shown to converge, to within `options.tol`, or cycles.

    Raises `NoAnswerError`, with what was found, if neither happens in `options.max_iter` steps.
    """
    iteration = _Iteration(problem, options.tol)
    deviations, error = _limit_or_cycle(iteration, options)
    cycle = tuple(iteration.remainder(deviation) for deviation in deviations)
    gain, bias = translation.to_user(problem, iteration.gain), translation.to_user(problem, iteration.bias)
    bound, offset = error + iteration.rounding, None
    if len(cycle) == 1 and np.isfinite(cycle[0]).all() and np.ptp(cycle[0] - bias) <= 2 * min(bound, options.tol):
        offset = float(np.mean(cycle[0] - bias))
        offset = offset if abs(offset) > min(iteration.rounding, options.tol) else 0.0
    found = Turnpike(problem, gain, bias, cycle, offset, bound, tuple(iteration.history))
    if not cycle:
        reason = f"V(x, T) - V_s T has not been shown to settle or to cycle by T = {iteration.horizon:,}."
        hint = "Raise --max-iter."
        if not np.isfinite(iteration.deviation).all():
            hint = "Where `final` is infinite and out of reach, V_s may not be the rate at which V grows."
        raise NoAnswerError(f"{reason} {hint}", found)
    if error < inf and not (bound <= options.tol or translation.within_rounding(bound, cycle[0], bias)):
        raise NoAnswerError(translation.rounding_failure(bound, options), found)
    return found


def _with_certified_bias(mdp: MDP, tol: float) -> Evaluated:
    """A bias-optimal policy."""
    with suppress(NoAnswerError):
        best = deque(bias_optimal(mdp, tol), maxlen=1)[0]
        error = best.long_run.bias_error
        if error <= tol or translation.within_rounding(error, best.long_run.bias):
            return best
    hint = "'dpsolve run FILE --average' gives the gain V_s."
    raise NoAnswerError(f"the bias cannot be certified, and the limit of V(x, T) - V_s T rests on it. {hint}")


class _Iteration:
    """Value iteration on the deviation d_T, where T is `horizon`."""

    def __init__(self, problem: Problem, tol: float) -> None:
        self.problem, mdp = problem, problem.mdp
        best = _with_certified_bias(mdp, tol)
        self.gain, self.bias = best.long_run.gain, best.long_run.bias
        self.rounding = 2 * best.long_run.bias_error  # a bound on the rounding error of d so far

        # For the pairs that attain the optimality equations, b and c are set to exactly 0.
        conserving = best.keeps_gain & best.keeps_bias
        b = advantage(mdp, 1.0, mdp.reward - self.gain[mdp.state_of_pair], self.bias)[0]
        c = advantage(mdp, 1.0, np.zeros(mdp.n_pairs), self.gain)[0]
        self._first_mdp = replace(mdp, reward=np.where(conserving, 0.0, b))
        self._slope = np.where(best.keeps_gain, 0.0, c)
        self._has_slope = bool(self._slope.any())
        self.period = _period(mdp, conserving)

        self.horizon, self.deviation = 0, translation.to_solver(problem, mdp, problem.final) - self.bias
        self.history = [Remainder(0, self.remainder(self.deviation))]
        self._last_policy: Ints = np.empty(0, np.int32)  # greedy when the limit was last looked for

    @property
    def mdp(self) -> MDP:
        """The model of the next step, whose rewards are b + Tc."""
        first = self._first_mdp
        if not self._has_slope:
            return first
        return replace(first, reward=first.reward + self.horizon * self._slope).with_rows_of(first)

    def remainder(self, deviation: Floats) -> Floats:
        """V_T - gT, in the user's sign."""
        return translation.to_user(self.problem, deviation + self.bias)

    def step(self) -> None:
        step = backup(self.mdp, 1.0, self.deviation)
        self.deviation = step.values
        self.horizon += 1
        self.rounding += step.rounding

    def skip(self) -> int:
        """Take many steps at once if that is safe, and return how many."""
        steps, self.deviation = skip_ahead(self.mdp, self._slope, self.deviation, self.period)
        self.horizon += steps
        self.rounding += steps.bit_length() * (len(self.deviation) + 3) * EPS * float(np.abs(self.deviation).max())
        return steps

    def fixed_point(self, tol: float) -> tuple[Floats, float] | None:
        """A fixed point near which d provably ends, and a bound on how near; None if there is none yet.

        The candidate is the limit of d under the policy that is greedy now.
        """
        mdp, deviation = self.mdp, self.deviation
        step = backup(mdp, 1.0, deviation)
        policy, has_changed = step.policy, not np.array_equal(step.policy, self._last_policy)
        self._last_policy = policy
        if self._slope[policy].any() or not np.isfinite(deviation).all():
            return None
        if has_changed and step.residual > 2 * _near_enough(deviation, tol) and mdp.n_states > DRAWABLE_STATES:
            return None  # evaluating this policy would cost as much as many steps, and the test would fail
        chain = Chain(mdp, policy)
        try:
            candidate = chain.limit(deviation) + chain.gain_and_bias(mdp.reward[policy])[1]
        except NoAnswerError:  # while the horizon is short, a greedy policy may have runs too long to evaluate
            return None
        change, noise = advantage(mdp, 1.0, mdp.reward, candidate)
        noise += 16 * EPS * np.abs(candidate).max()
        if (change > noise).any() or (change[policy] < -noise[policy]).any():
            return None
        apart = distance(deviation, candidate)
        others = np.arange(mdp.n_pairs) != policy[mdp.state_of_pair]
        if (change[others] < -2 * apart).all() and chain.period() == 1:
            return candidate, 0.0  # no other action can ever become greedy, so this is the limit itself
        return (candidate, apart) if apart <= _near_enough(candidate, tol) else None


def _near_enough(values: Floats, tol: float) -> float:
    return max(tol / 2, 1e-10 * float(np.abs(values).max()))


def _limit_or_cycle(iteration: _Iteration, options: Options) -> tuple[list[Floats], float]:
    """The limit of d as a list of one, or its cycle, or an empty list; and an error bound, which a cycle lacks.

    Steps are taken in batches of whole periods, which double in length. The tests follow each batch.
    """
    period, n_states = iteration.period, len(iteration.deviation)
    recent = deque[Floats](maxlen=period + 1 if period * n_states <= KEPT_VALUES else 1)
    taken, batch = 0, FIRST_STEPS
    while taken < options.max_iter:
        recent.append(iteration.deviation)
        end = min(taken + period * math.ceil(batch / period), options.max_iter)
        while taken < end:
            iteration.step()
            taken += 1
            recent.append(iteration.deviation)
            is_shown = iteration.problem.drawable or taken.bit_count() == 1
            if taken == end or (is_shown and iteration.horizon <= FIRST_STEPS):
                iteration.history.append(Remainder(iteration.horizon, iteration.remainder(iteration.deviation)))
            if options.progress:
                options.progress(taken, inf)

        if found := iteration.fixed_point(options.tol):
            return [found[0]], found[1]
        if len(recent) > period and (cycle := _cycle(list(recent), iteration, options.tol)):
            return cycle, inf
        is_finite = np.isfinite(iteration.deviation).all()
        if not is_finite and taken > INFINITE_STEPS + n_states:
            break
        batch = 1 if is_finite and iteration.skip() else 2 * batch
    return [], inf


def _cycle(recent: list[Floats], iteration: _Iteration, tol: float) -> list[Floats]:
    """If d has come back to within rounding error: its shortest cycle, from a horizon that the length divides."""
    finite = np.isfinite(recent[-1])
    if iteration.period == 1 and finite.all():
        return []
    if distance(recent[0], recent[-1]) > 4 * EPS * np.abs(recent[-1][finite]).max(initial=0):
        return []
    for period in (divisor for divisor in range(1, len(recent)) if iteration.period % divisor == 0):
        if all(distance(a, b) <= tol for a, b in zip(recent, recent[period:], strict=False)):
            break
    start = -iteration.horizon % period
    return recent[start : start + period]


def _period(mdp: MDP, conserving: Bools) -> int:
    """A multiple of the length of any cycle of d: the period of the end components of the conserving pairs."""
    kept = Graph(mdp).end_components(conserving)[1]
    kept[mdp.first_pair[:-1]] |= ~np.logical_or.reduceat(kept, mdp.first_pair[:-1])  # every state needs a pair
    pairs = np.flatnonzero(kept)
    # One chain in which each state has the edges of all its kept pairs. Only its graph matters.
    starts, entries = mdp.entries(pairs)
    row_start = starts[offsets(np.bincount(mdp.state_of_pair[pairs]))]
    states = np.arange(mdp.n_states + 1, dtype=np.int32)
    merged = MDP(
        states, states[1:], np.zeros(mdp.n_states), None, row_start, mdp.next_state[entries], mdp.probability[entries]
    )
    return Chain(merged, states[:-1]).period()
