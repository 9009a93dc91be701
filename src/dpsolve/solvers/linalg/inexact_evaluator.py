"""The evaluation step of inexact policy iteration: rough solutions of one policy's equations after another's.

They need few digits, so BiCGStab runs in single precision, with the cheapest preconditioner that has worked so far:
modified incomplete LU, relaxed incomplete LU, and then two levels. `PolicyEvaluator` takes over from the last.
"""

from math import log10

import numpy as np

from dpsolve.model.arrays import Floats, Ints
from dpsolve.model.mdp import MDP
from dpsolve.model.submodels import induced_chain
from dpsolve.solvers import tuning
from dpsolve.solvers.linalg import policy_evaluator
from dpsolve.solvers.linalg.krylov import Krylov
from dpsolve.solvers.linalg.ordering import flow_order
from dpsolve.solvers.linalg.policy_evaluator import PolicyEvaluator
from dpsolve.solvers.linalg.two_level import TwoLevel, aggregates


class InexactEvaluator:
    """For the policies of one model. It keeps what it has built for a policy until `release` is called."""

    def __init__(self, mdp: MDP, gamma: float) -> None:
        self.mdp, self.gamma = mdp, gamma
        suits_single = 1 - gamma >= tuning.SINGLE_PRECISION_RATE and mdp.n_states > policy_evaluator.DENSE_STATES
        self._failures = dict.fromkeys(tuning.PRECONDITIONERS if suits_single else (), 0)
        self._built: dict[tuning.Preconditioner, Krylov | TwoLevel] = {}
        self._fallback: PolicyEvaluator | None = None
        self._fallback_failures: list[float] = []
        self._aggregates: Ints | None = None

    def correction(self, policy: Ints, b: Floats, reduction: float) -> Floats:
        """An x for which x = b + gamma P x, but for about this share of b."""
        within_reach = max(reduction, tuning.LEAST_FORCING)
        for kind in [kind for kind, count in self._failures.items() if count < tuning.MOST_FAILURES]:
            if self._fallback or (self._built and kind not in self._built):
                continue  # it has failed on this policy
            with np.errstate(all="ignore"):
                if kind not in self._built:
                    self._built[kind] = self._build(kind, policy)
                x, reached = self._built[kind].solve(b, within_reach, int(kind.products * (1 - log10(within_reach))))
            if reached <= within_reach and np.isfinite(x).all():
                return x
            self._failures[kind] += 1
            self._built.clear()
        if self._fallback is None:
            self._fallback = PolicyEvaluator(induced_chain(self.mdp, policy), self.gamma, self._fallback_failures)
        return self._fallback.approximate(b, reduction)

    def release(self) -> None:
        """To be called before the policy changes."""
        self._built.clear()
        self._fallback = None

    def _build(self, kind: tuning.Preconditioner, policy: Ints) -> Krylov | TwoLevel:
        chain = induced_chain(self.mdp, policy)
        krylov = Krylov(chain, self.gamma, flow_order(chain), kind.lumping, np.float32)
        if not kind.aggregate_states:
            return krylov
        if self._aggregates is None:
            self._aggregates = aggregates(chain, kind.aggregate_states)
        return TwoLevel(krylov, self._aggregates)
