"""The Bellman operator of a stored model whose rewards and probabilities are fractions. Nothing is rounded."""

from math import inf

import numpy as np

from dpsolve.model.arrays import Floats, Ints
from dpsolve.model.submodels import packed
from dpsolve.operators.base import Backup, QValues, Rounding, remembering_the_last
from dpsolve.operators.fractions import lookahead
from dpsolve.operators.sparse import SparseOperator, best_per_state, first_per_state


class ExactOperator(SparseOperator):
    """Values are arrays of fractions, among which may be infinities."""

    @property
    def rounding(self) -> Rounding:
        return Rounding(0.0)

    @remembering_the_last
    def backup(self, values: Floats, slack: float = 0.0) -> Backup:
        ahead = lookahead(self.mdp, self.gamma, self.mdp.reward, values)
        q = np.where(ahead.numbers == ahead.numbers, ahead.numbers, -inf)  # NaN is where inf meets -inf
        best = best_per_state(self.mdp, q)
        policy = first_per_state(self.mdp, q == best[self.mdp.state_of_pair])
        earlier = values * ahead.scale
        change = np.subtract(best, earlier, out=np.zeros_like(best), where=best != earlier)
        return Backup(ahead.reduced(best), policy, change.min() / ahead.scale, change.max() / ahead.scale, 0.0)

    def apply(self, values: Floats) -> Floats:
        return self.backup(values).values

    def for_policy(self, policy: Ints) -> ExactOperator:
        return ExactOperator(packed(self.mdp, policy), self.gamma)

    def q_values(self, values: Floats, states: Ints | None = None) -> QValues:
        mdp, ahead = self.mdp, lookahead(self.mdp, self.gamma, self.mdp.reward, values)
        wanted = slice(None) if states is None else np.isin(mdp.state_of_pair, states)
        return QValues(mdp.state_of_pair[wanted], mdp.action[wanted], ahead.reduced(ahead.numbers[wanted]))
