"""What a given policy is worth, beside the best."""

from dataclasses import dataclass

from dpsolve.model.arrays import Floats
from dpsolve.model.lqr import LQRSolution
from dpsolve.model.policy import Policy
from dpsolve.model.solution import Solution


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Evaluation(Solution):
    """The values, gain, trace and stages are the policy's, and `policy` holds its likeliest action in each state.

    `decisions.lookahead` has one step of every action on these values, and marks the greedy ones.
    """

    given: Policy  # with a pair in every state
    best: Solution
    loss: Floats  # of the policy's exact value, or of its gain under the average criterion; never negative
    bias_loss: Floats | None = None  # under the average criterion; NaN where some gain is lost

    def __repr__(self) -> str:
        return f"<evaluation of {len(self.values):,} states: largest loss {self.loss.max():.6g}>"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LQREvaluation(LQRSolution):
    best: LQRSolution
    excess_P: Floats  # the law's P less the best
    loss: float | None  # in average cost where there is one, else from the start; None if there is no start

    def __repr__(self) -> str:
        return f"<evaluation of a law: loss {self.loss}>"
