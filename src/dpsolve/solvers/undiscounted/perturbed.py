"""The total criterion without the graph, for a stochastic shortest path problem (Bertsekas and Tsitsiklis, 1991).

Let U and L be 0 in the terminal states. If TU < U in every other state, then a policy that may never end loses without
limit, and V* <= U. If also T_pi L >= L, then pi ends, and L <= V_pi <= V*. Such U and L nearly solve the
problem with a little more, and a little less, reward for each step.
"""

from collections.abc import Generator
from math import inf

import numpy as np

from dpsolve.model.arrays import Floats, Ints
from dpsolve.model.options import Method
from dpsolve.model.tolerance import Tolerance
from dpsolve.operators.base import Backup, BellmanOperator, remembering_the_last
from dpsolve.operators.implicit import OnTheFlyOperator
from dpsolve.solvers.certificates.base import ROUNDED_UP, Certificate
from dpsolve.solvers.driver import Assessment
from dpsolve.solvers.iterates import Answer, Iterate, Iterates
from dpsolve.solvers.methods.matrix_free import inexact_policy_iteration

FIRST_GUESS = 100  # steps of the longest run


class OwnBounds(Certificate):
    """Only an iterate that comes with its answer has a bound."""

    def __init__(self, operator: BellmanOperator, tolerance: Tolerance) -> None:
        super().__init__(tolerance)
        self.operator = operator

    def measure(self, iterate: Iterate) -> Assessment:
        return Assessment()

    def answer(self, iterate: Iterate) -> Answer:
        return iterate.answer or Answer(iterate.values, self.operator.backup(iterate.values).policy, inf)


class _Perturbed:
    """An operator with a bonus for each step."""

    def __init__(self, whole: OnTheFlyOperator, inner: BellmanOperator, bonus: float) -> None:
        self.whole, self.inner, self.bonus = whole, inner, bonus
        self.n_states, self.gamma, self.rounding = inner.n_states, inner.gamma, inner.rounding
        self.q_values, self.actions = inner.q_values, inner.actions

    @remembering_the_last
    def backup(self, values: Floats, slack: float = 0.0) -> Backup:
        plain = self.inner.backup(values, slack)
        new = plain.values + self.bonus
        new[self.whole.idle] = values[self.whole.idle]
        return self.whole.measured(values, new, plain.policy)

    def apply(self, values: Floats) -> Floats:
        return self.backup(values).values

    def for_policy(self, policy: Ints) -> _Perturbed:
        return _Perturbed(self.whole, self.inner.for_policy(policy), self.bonus)


def solve_by_perturbation(operator: OnTheFlyOperator, values: Floats, tolerance: Tolerance) -> Iterates:
    """Yields iterates, of which the last has an answer, unless some policy can go on for ever without loss."""
    if not len(operator.idle):
        yield Iterate(Method.MODIFIED_POLICY_ITERATION, values)
        return
    bonus = (tolerance.absolute + tolerance.relative) / FIRST_GUESS
    while True:
        upper = yield from _solved(operator, values, bonus)
        lower = upper and (yield from _solved(operator, upper.values, -bonus))
        if not (upper and lower):
            return
        values = (upper.values + lower.values) / 2
        values[operator.infeasible] = 0.0
        bounds = np.maximum(upper.values - values, values - lower.values) * ROUNDED_UP
        bounds[operator.infeasible] = 0.0
        answer = Answer(values, lower.policy, bounds)
        if not answer.meets(tolerance):
            allowed = np.maximum(tolerance.absolute, tolerance.relative * np.abs(values))
            with np.errstate(divide="ignore"):
                bonus /= 2 * float((bounds[bounds > 0] / allowed[bounds > 0]).max())  # the gap is in proportion to it
        if answer.meets(tolerance) or bonus < 4 * float(lower.bounds):
            yield Iterate(Method.MODIFIED_POLICY_ITERATION, values, answer=answer)
            return


def _solved(operator: OnTheFlyOperator, values: Floats, bonus: float) -> Generator[Iterate, None, Answer | None]:
    """Values whose residual in the perturbed problem is less than the bonus, with the rounding of their backup."""
    perturbed = _Perturbed(operator, operator, bonus)
    for iterate in inexact_policy_iteration(perturbed, values, False, abs(bonus) / 4):
        yield iterate
        greedy = perturbed.backup(iterate.values)
        if not greedy.residual < inf:
            return None
        if greedy.residual < max(abs(bonus) / 2, greedy.rounding):
            values = iterate.values - iterate.values[operator.idle[0]]  # the method works up to a constant
            values[operator.idle] = 0.0
            greedy = perturbed.backup(values)
            if greedy.residual + greedy.rounding < abs(bonus):
                return Answer(values, greedy.policy, greedy.rounding)
            if abs(bonus) < 4 * greedy.rounding:
                return (yield from _solved(operator, values, float(np.copysign(8 * greedy.rounding, bonus))))
    return None
