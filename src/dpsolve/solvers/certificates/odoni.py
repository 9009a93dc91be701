"""Odoni's bounds for the average criterion (Puterman, Markov Decision Processes, 8.5.5).

For any h, the optimal gain and the greedy policy's gain lie, in every state, between the least and the greatest of
Th - h. They need no graph, but close only where the optimal gain is the same in all states, and do not cover the bias.
"""

from math import inf

import numpy as np

from dpsolve.errors import NoAnswerError
from dpsolve.model.tolerance import Tolerance
from dpsolve.operators.base import BellmanOperator
from dpsolve.solvers.certificates.base import Certificate
from dpsolve.solvers.driver import Assessment
from dpsolve.solvers.iterates import Answer, Iterate
from dpsolve.solvers.translation import OVERFLOW


class OdoniCertificate(Certificate):
    def __init__(self, operator: BellmanOperator, tolerance: Tolerance) -> None:
        super().__init__(tolerance)
        self.operator = operator

    def measure(self, iterate: Iterate) -> Assessment:
        greedy = self.operator.backup(iterate.values)
        gain, bound = (greedy.low + greedy.high) / 2, greedy.span / 2 + greedy.rounding
        if not bound < inf:
            raise NoAnswerError(OVERFLOW)
        converged = self.tolerance.is_met(bound, np.array(gain)) or greedy.span <= greedy.rounding
        return Assessment(inf, converged, attainable=bound)

    def answer(self, iterate: Iterate) -> Answer:
        greedy = self.operator.backup(iterate.values)
        gain = np.broadcast_to((greedy.low + greedy.high) / 2, len(iterate.values))
        return Answer(iterate.values, greedy.policy, inf, gain, greedy.span / 2 + greedy.rounding)
