"""MacQueen's bounds for the discounted criterion (Puterman, Markov Decision Processes, 6.6.2).

For any V, both V* - V and the greedy policy's value less V lie between the least and the greatest of
(TV - V) / (1 - gamma). One backup therefore certifies an iterate, on any operator.
"""

from math import inf

import numpy as np

from dpsolve.errors import NoAnswerError
from dpsolve.model.arrays import EPS
from dpsolve.model.mdp import NO_ACTION
from dpsolve.model.options import Method
from dpsolve.model.tolerance import UNDERFLOW, Tolerance
from dpsolve.operators.base import BellmanOperator
from dpsolve.solvers.certificates.base import Certificate
from dpsolve.solvers.driver import Assessment
from dpsolve.solvers.iterates import Answer, Iterate
from dpsolve.solvers.translation import OVERFLOW


class MacQueenCertificate(Certificate):
    def __init__(self, operator: BellmanOperator, tolerance: Tolerance) -> None:
        super().__init__(tolerance)
        self.operator = operator
        # The gamma that was meant may be half a last digit nearer to 1.
        self.rate = float(1 - operator.gamma) - EPS / 4

    def measure(self, iterate: Iterate) -> Assessment:
        greedy, rate = self.operator.backup(iterate.values), self.rate
        bound = float(greedy.residual + greedy.rounding) / rate
        if bound < UNDERFLOW and iterate.values.any():
            bound = UNDERFLOW
        if not 0 <= bound < inf:
            raise NoAnswerError(OVERFLOW)
        attainable, only_rounding_is_left = bound, greedy.residual <= greedy.rounding / 2
        if iterate.method == Method.MODIFIED_POLICY_ITERATION:
            # The middle of the range is a better answer than V. Gamma's own rounding then counts on the shift too.
            attainable = min(bound, float(greedy.span / 2 + greedy.rounding + 2 * EPS * greedy.residual / rate) / rate)
            only_rounding_is_left = greedy.span <= greedy.rounding
        out_of_reach = only_rounding_is_left and attainable > 2 * self.tolerance.absolute
        converged = self.tolerance.is_met(attainable, iterate.values) or out_of_reach
        return Assessment(bound, converged, attainable=attainable)

    def answer(self, iterate: Iterate) -> Answer:
        greedy, assessment = self.operator.backup(iterate.values), self.measure(iterate)
        values, bound = iterate.values, assessment.attainable or assessment.bound
        if bound < assessment.bound:
            values = values + (greedy.low + greedy.high) / 2 / (1 - self.operator.gamma)
        terminal = self.operator.actions(greedy.policy) == NO_ACTION
        if not terminal.any():
            return Answer(values, greedy.policy, bound)
        return Answer(np.where(terminal, 0, values), greedy.policy, np.where(terminal, 0.0, bound))
