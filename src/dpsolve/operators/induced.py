"""The operator of a model that is not stored, under a policy that the user gave."""

import numpy as np

from dpsolve.model.arrays import EPS, Floats, Ints
from dpsolve.model.factored import Implicit, Mixture
from dpsolve.operators.base import QValues, Rounding
from dpsolve.operators.implicit import OnTheFlyOperator, PolicyOperator


class InducedOperator(OnTheFlyOperator):
    """A randomised policy's operator is the weighted mean of those of the deterministic policies that it mixes."""

    def __init__(self, model: Implicit, t: int, whole: OnTheFlyOperator, mixture: Mixture) -> None:
        super().__init__(model, t, whole.gamma)
        self.whole, self.likeliest = whole, mixture[0][0]
        self.mixed = [(whole.for_policy(actions), weight) for actions, weight in mixture]
        self._largest = 0.0  # of the values that have been averaged

    @property
    def rounding(self) -> Rounding:
        relative, absolute = self.whole.rounding
        return Rounding(relative, absolute + (relative + 2 * len(self.mixed) * EPS) * self._largest)

    def mean(self, values: Floats) -> Floats:
        if len(self.mixed) == 1:
            return self.mixed[0][0].apply(values)
        total = np.zeros(self.n_states)
        for operator, weight in self.mixed:
            new = operator.apply(values)
            self._largest = max(self._largest, float(np.abs(new).max(initial=0, where=np.isfinite(new))))
            total += weight * np.where(weight > 0, new, 0.0)
        return total

    def _maximise(self, values: Floats, slack: float) -> tuple[Floats, Ints]:
        return self.mean(values), self.likeliest.copy()

    def for_policy(self, policy: Ints) -> PolicyOperator:
        return _Same(self, policy)

    def q_values(self, values: Floats, states: Ints | None = None) -> QValues:
        return _Same(self, self.likeliest).q_values(values, states)

    def near_best(self, values: Floats, margin: float) -> QValues:
        return self.q_values(values)


class _Same(PolicyOperator):
    whole: InducedOperator

    def sweep(self, values: Floats) -> Floats:
        return self.whole.mean(values)
