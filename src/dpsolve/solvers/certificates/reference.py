"""Bounds from the distance to a certified solution.

Without a discount a small Bellman residual proves nothing, and with one it gives the same bound to every state. So the
textbook methods are measured against a reference solution, which has a bound for each state.
"""

from contextlib import suppress
from functools import cached_property
from math import inf

import numpy as np

from dpsolve.errors import NoAnswerError
from dpsolve.model.arrays import Floats, differences
from dpsolve.model.mdp import MDP
from dpsolve.model.options import Method
from dpsolve.model.tolerance import Tolerance
from dpsolve.solvers.certificates.base import ROUNDED_UP, Certificate
from dpsolve.solvers.driver import Assessment
from dpsolve.solvers.iterates import Answer, Iterate
lazy from dpsolve.solvers.chain import Chain

SWEEPING = (Method.VALUE_ITERATION, Method.GAUSS_SEIDEL, Method.MODIFIED_POLICY_ITERATION)


class ReferenceCertificate(Certificate):
    """With no reference, only an iterate that comes with its own certified answer has a bound."""

    def __init__(self, mdp: MDP, reference: Answer | None, tolerance: Tolerance) -> None:
        super().__init__(tolerance)
        self.mdp, self.reference = mdp, reference
        self.is_certain = reference is not None and reference.meets_up_to_rounding(tolerance)
        self._measured = self._next_centring = 0

    def measure(self, iterate: Iterate) -> Assessment:
        reference = self.reference
        if reference is None:
            return Assessment()
        measured = measured_against(reference, iterate.values, iterate.gain)
        bound = measured.bound
        if not self.is_certain:  # all that can be shown is the gain
            return Assessment(bound, converged=measured.gain_meets(self.tolerance))
        self._measured += 1
        if _is_relative(iterate):
            # Centring relative values takes a linear solve, so it waits for the gain and is tried ever less often.
            gain_error = measured_against(reference, reference.values, iterate.gain).bound
            if gain_error > max(self.tolerance.absolute, 2 * reference.bound) or self._measured < self._next_centring:
                return Assessment(bound)
            self._next_centring = self._measured * 11 // 10
        answer = self.answer(iterate)
        as_good_as_the_reference = bool(np.all(answer.bounds <= 2 * np.asarray(reference.bounds)))
        out_of_reach = as_good_as_the_reference and answer.bound > 2 * self.tolerance.absolute
        return Assessment(bound, answer.meets(self.tolerance) or out_of_reach, attainable=answer.bound)

    def answer(self, iterate: Iterate) -> Answer:
        if iterate.answer:
            return iterate.answer
        reference, values = self.reference, iterate.values
        if reference is None:
            return Answer(values, self.mdp.first_pair[:-1], inf, iterate.gain)
        if _is_relative(iterate):
            with suppress(NoAnswerError):  # uncentred values still have a true bound
                values = values - self.chain.limit(values) if self.is_certain else values
        elif iterate.method in SWEEPING:  # sweeps only ever drift towards an infinite value
            values = np.where(np.isinf(reference.values), reference.values, values)
        return measured_against(reference, values, iterate.gain)

    def convergent_part(self, iterate: Iterate) -> Floats:
        """Values with a gain grow for ever, and so do relative values where gains differ between states."""
        if self.reference is None:
            return iterate.values
        gain = self.reference.gain
        if iterate.gain is not None and gain is not None and np.ptp(gain) > self.tolerance.absolute:
            return iterate.gain
        return np.where(np.isinf(self.reference.values), 0.0, iterate.values)

    @cached_property
    def chain(self) -> Chain:
        """That of the reference's policy."""
        assert self.reference is not None
        return Chain(self.mdp, self.reference.policy)


def measured_against(reference: Answer, values: Floats, gain: Floats | None = None) -> Answer:
    """These values with the reference's policy and ties, and its bounds widened by their distance from its own."""
    gaps, gain_bounds = differences(values, reference.values), None
    if gain is not None and reference.gain is not None and reference.gain_bounds is not None:
        gaps = np.maximum(gaps, differences(gain, reference.gain))
        gain_bounds = (reference.gain_bounds + differences(gain, reference.gain)) * ROUNDED_UP
    bounds = (reference.bounds + gaps.astype(float, copy=False)) * ROUNDED_UP
    return reference._replace(values=values, bounds=bounds, gain=gain, gain_bounds=gain_bounds)


def _is_relative(iterate: Iterate) -> bool:
    return iterate.gain is not None and iterate.method in SWEEPING
