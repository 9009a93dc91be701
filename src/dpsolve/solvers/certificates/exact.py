"""Bounds from the distance to the optimal solution in fractions."""

from math import inf, nextafter

import numpy as np

from dpsolve.model.arrays import Floats, differences, is_finite
from dpsolve.model.rounding import rounded
from dpsolve.solvers.certificates.reference import SWEEPING, ReferenceCertificate
from dpsolve.solvers.driver import Assessment
from dpsolve.solvers.iterates import Answer, Iterate


class ExactCertificate(ReferenceCertificate):
    """Sweeps only tend to the optimum. Once they are within the tolerance, the answer is the optimum itself."""

    def measure(self, iterate: Iterate) -> Assessment:
        if self.reference is None:
            return Assessment()
        bound = float(self._errors(self.reference, iterate).max())
        return Assessment(bound, self._is_near(self.reference, iterate))

    def answer(self, iterate: Iterate) -> Answer:
        reference = self.reference
        if reference is None:
            return super().answer(iterate)
        if self._is_near(reference, iterate):
            return reference
        errors = self._errors(reference, iterate)
        gain_errors = None if iterate.gain is None else errors
        return reference._replace(values=iterate.values, bounds=errors, gain=iterate.gain, gain_bounds=gain_errors)

    def convergent_part(self, iterate: Iterate) -> Floats:
        reference = self.reference
        if reference is None:
            return rounded(iterate.values)
        return rounded(
            np.where(is_finite(reference.values), iterate.values, 0) if iterate.gain is None else iterate.gain
        )

    def _errors(self, reference: Answer, iterate: Iterate) -> Floats:
        errors = distances(iterate.values, reference.values)
        if iterate.gain is None or reference.gain is None:
            return errors
        return np.maximum(errors, distances(iterate.gain, reference.gain))

    def _is_near(self, reference: Answer, iterate: Iterate) -> bool:
        """Sweeps come near only to the gain, if there is one, and only drift towards an infinite value."""
        if iterate.method not in SWEEPING:
            return not self._errors(reference, iterate).any()
        own, optimal = iterate.values, reference.values
        if iterate.gain is not None and reference.gain is not None:
            own, optimal = iterate.gain, reference.gain
        errors = np.where(is_finite(optimal), distances(own, optimal), 0.0)
        return self.tolerance.allowing_rounding().is_met(errors, rounded(optimal))


def distances(these: Floats, those: Floats) -> Floats:
    """Between fractions, as doubles that are rounded up."""
    gaps = differences(these, those)
    return np.array([nextafter(float(gap), inf) if float(gap) < gap else float(gap) for gap in gaps])
