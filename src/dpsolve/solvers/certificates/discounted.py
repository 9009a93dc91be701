"""Judges tell how far a method's values are from the truth. No method has a say in its own bound."""

from functools import cached_property
from math import inf
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np

from dpsolve.errors import NoAnswerError
from dpsolve.model.arrays import EPS, Bools, Floats, Ints, distance
from dpsolve.model.mdp import MDP, NO_ACTION
from dpsolve.operators.sparse import SparseOperator, backup, possibly_optimal, q_values
from dpsolve.solvers.methods.policy_iteration import policy_iteration
from dpsolve.solvers.steps import Answer, LookAhead, Step
from dpsolve.solvers.translation import OVERFLOW, within_rounding

if TYPE_CHECKING:
    from dpsolve.solvers.chain import Chain

_SWEEPING = ("vi", "gs", "mpi")
_UNDERFLOW = 1e-280  # below this, rounding is not in proportion
ROUNDED_UP = 1 + 2 * EPS  # a bound that is a distance is tight to its last digit


class Verdict(NamedTuple):
    bound: float  # on the step's values as they stand
    reach: float  # on the answer that can be made of them
    at_floor: bool = False  # rounding is all that is left


class Judge(Protocol):
    def assess(self, step: Step) -> Verdict: ...

    def answer(self, step: Step) -> Answer: ...

    def resting_part(self, step: Step) -> Floats:
        """The part of a step that comes to rest if the method does."""


class DiscountedJudge:
    """V* - V, and the greedy policy's value less V, lie between the extremes of (TV - V) / (1 - gamma) (MacQueen)."""

    def __init__(self, bellman: SparseOperator, tol: float, exact_ties: bool) -> None:
        self.bellman, self.tol, self.exact_ties = bellman, tol, exact_ties
        self.leak = 1 - bellman.gamma - EPS / 4  # the gamma that was meant may be half a last digit nearer to 1

    def assess(self, step: Step) -> Verdict:
        greedy, leak = self.bellman(step.values), self.leak
        bound = (greedy.residual + greedy.rounding) / leak
        if bound < _UNDERFLOW and step.values.any():
            bound = _UNDERFLOW
        if not 0 <= bound < inf:
            raise NoAnswerError(OVERFLOW)
        if step.method != "mpi":
            return Verdict(bound, bound, greedy.residual <= greedy.rounding / 2)
        # The middle of the range is a better answer than V. Gamma's own rounding then counts on the shift too.
        reach = (greedy.span / 2 + greedy.rounding + 2 * EPS * greedy.residual / leak) / leak
        return Verdict(bound, min(bound, reach), greedy.span <= greedy.rounding)

    def answer(self, step: Step) -> Answer:
        mdp, gamma = self.bellman.mdp, self.bellman.gamma
        greedy, verdict = self.bellman(step.values), self.assess(step)
        values, pairs, bound = step.values, greedy.pairs, verdict.reach
        if verdict.reach < verdict.bound:
            values = values + (greedy.low + greedy.high) / 2 / (1 - gamma)
        values = np.where(mdp.action[pairs] == NO_ACTION, 0.0, values)
        if self.exact_ties:
            first, apart = self._first_of_ties(step, values, max(self.tol - bound, 0))
            if apart <= self.tol or bound > self.tol:
                pairs, bound = first, max(bound, apart)
        return Answer(values, pairs, bound, greedy_look_ahead(mdp, gamma, values))

    def resting_part(self, step: Step) -> Floats:
        return step.values

    def _first_of_ties(self, step: Step, values: Floats, room: float) -> tuple[Ints, float]:
        """Values within tol blur true ties, so take the policy from exact ones. Also: how far it is from `values`."""
        mdp, gamma = self.bellman.mdp, self.bellman.gamma
        *_, exact = policy_iteration(self.bellman, self.bellman(step.values).pairs) if step.pairs is None else [step]
        error = self.assess(exact).bound
        pairs = backup(mdp, gamma, exact.values, slack=min(2 * error, room * (1 - gamma) / 2)).pairs
        loss = max(float((exact.values - q_values(mdp, gamma, exact.values)[pairs]).max()), 0) / self.leak
        return pairs, distance(values, exact.values) + error + loss


class ReferenceJudge:
    """Without discount a small change proves nothing, so values are measured against a certified solution."""

    def __init__(self, mdp: MDP, reference: Answer | None, tol: float) -> None:
        self.mdp, self.reference, self.tol = mdp, reference, tol
        self._due = self._assessed = 0

    def assess(self, step: Step) -> Verdict:
        if step.answer:
            return Verdict(step.answer.bound, step.answer.bound, True)
        if self.reference is None or self.reference.bound == inf:
            return Verdict(inf, inf)
        bound = _apart(step.values, step.gain, self.reference)
        self._assessed += 1
        if _is_relative(step):
            # Centring relative values takes a solve, so it waits for the gain and is tried ever less often.
            gain_gap = _apart(self.reference.values, step.gain, self.reference)
            if gain_gap > max(self.tol, 2 * self.reference.bound) or self._assessed < self._due:
                return Verdict(bound, bound)
            self._due = self._assessed * 11 // 10
        reach = self.answer(step).bound
        return Verdict(bound, reach, reach <= 2 * self.reference.bound)

    def answer(self, step: Step) -> Answer:
        if step.answer:
            return step.answer
        assert self.reference is not None
        values, truth = step.values, self.reference.values
        if _is_relative(step):
            values = values - self._chain.limit(values)
        elif step.method in _SWEEPING:
            values = np.where(np.isinf(truth), truth, values)  # sweeps only ever drift towards these
        return self.reference._replace(values=values, gain=step.gain, bound=_apart(values, step.gain, self.reference))

    def resting_part(self, step: Step) -> Floats:
        """Values with a gain grow for ever, and so do relative values where gains differ."""
        if self.reference is None:
            return step.values
        if step.gain is not None and self.reference.gain is not None and np.ptp(self.reference.gain) > self.tol:
            return step.gain
        return np.where(np.isinf(self.reference.values), 0.0, step.values)

    def is_certain(self) -> bool:
        known = self.reference
        return known is not None and (known.bound <= self.tol or within_rounding(known.bound, known.values, known.gain))

    def is_periodic(self) -> bool:
        return self.reference is not None and self._chain.period() > 1

    @cached_property
    def _chain(self) -> "Chain":
        from dpsolve.solvers.chain import Chain

        assert self.reference is not None
        return Chain(self.mdp, self.reference.pairs)


def _is_relative(step: Step) -> bool:
    return step.gain is not None and step.method in _SWEEPING


def _apart(values: Floats, gain: Floats | None, reference: Answer) -> float:
    gain_gap = 0.0 if gain is None or reference.gain is None else distance(gain, reference.gain)
    return (reference.bound + max(distance(values, reference.values), gain_gap)) * ROUNDED_UP


def greedy_look_ahead(mdp: MDP, gamma: float, values: Floats) -> LookAhead:
    def look_ahead(bound: float) -> tuple[Floats, Bools]:
        q = q_values(mdp, gamma, values)
        return q, possibly_optimal(mdp, q, values, gamma * bound if bound < inf else inf)

    return look_ahead
