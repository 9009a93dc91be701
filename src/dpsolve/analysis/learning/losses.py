"""How far what was learned is from the exact answer."""

import hashlib
from functools import partial

import numpy as np

from dpsolve.analysis.learning.environment import start_distribution
from dpsolve.analysis.learning.layout import Layout
from dpsolve.analysis.policies import converged_solution
from dpsolve.analysis.stages import ByTime
from dpsolve.errors import NoAnswerError
from dpsolve.kinds.finite import StoredOutcomes
from dpsolve.model.arrays import Floats, Ints, differences, owners
from dpsolve.model.mdp import MDP
from dpsolve.model.problem import Problem
from dpsolve.model.solution import Solution
from dpsolve.model.spaces import Axis, ListedActions, States

BATCH_ENTRIES = 500_000  # transitions, in all the chains that are solved together


class PolicyLosses:
    """The exact losses of many deterministic policies.

    One small chain takes milliseconds to solve, nearly all of it overhead. So equal policies are evaluated once, and
    the chains of different ones are laid side by side as one larger chain.
    """

    def __init__(self, layout: Layout, best: Solution) -> None:
        self.layout, self.best = layout, best
        weights = start_distribution(layout.problem)
        self.weights = np.full(layout.n_states, 1 / layout.n_states) if weights is None else weights
        mdp = layout.problem.mdp
        self._batch = max(1, BATCH_ENTRIES // (layout.n_stages * mdp.n_states * -(-mdp.n_entries // mdp.n_rows)))
        self._numbers: dict[bytes, int] = {}
        self._waiting: list[Ints] = []
        self._losses: list[float] = []

    def add(self, policy: Ints) -> int:
        """Take a pair for each node that has any. Returns the policy's place in `losses()`."""
        key = hashlib.blake2b(policy.tobytes(), digest_size=16).digest()
        if key not in self._numbers:
            self._numbers[key] = len(self._numbers)
            self._waiting.append(policy)
            if len(self._waiting) >= self._batch:
                self.losses()
        return self._numbers[key]

    def losses(self) -> Floats:
        """Of the value at the start, or of the gain. NaN for a policy that has no value."""
        if self._waiting:
            self._losses += self._evaluate(np.array(self._waiting))
            self._waiting.clear()
        return np.array(self._losses)

    def _evaluate(self, policies: Ints) -> list[float]:
        layout, best, problem = self.layout, self.best, self.layout.problem
        try:
            own = converged_solution(self._chains(policies), problem.options._replace(init=None))
        except NoAnswerError:
            halves = np.array_split(policies, 2) if len(policies) > 1 else []
            return [loss for half in halves for loss in self._evaluate(half)] or [np.nan]
        counted = np.flatnonzero(self.weights)
        values, error = (
            part.reshape(len(policies), -1)[:, : layout.n_states][:, counted]
            for part in (own.values if own.gain is None else own.gain, own.error_bounds)
        )
        if own.gain is not None:
            values, error = values * layout.rate, error * layout.rate
        optimum = (best.values if best.gain is None else best.gain)[counted]
        lost = differences(values, np.broadcast_to(problem.sign * optimum, values.shape))
        return (np.where(lost > error + best.error_bounds[counted], lost, 0.0) @ self.weights[counted]).tolist()

    def _chains(self, policies: Ints) -> Problem:
        """The Markov reward processes of these policies, side by side."""
        layout, problem = self.layout, self.layout.problem
        stage = ByTime(partial(self._stage, policies), varies=layout.stride > 0)
        n_states, final = stage(0).n_states, None
        if layout.stride:
            final = layout.end_value[layout.nodes(layout.n_stages)]
            final = np.tile(np.pad(final, (0, problem.mdp.n_states - layout.n_states)), len(policies))
        states, outcomes = States((Axis("state", np.arange(n_states)),)), StoredOutcomes(stage(0), 1.0, n_states)
        model = states, ListedActions(None), stage, outcomes
        return Problem("mdp", "reward", problem.criterion, *model, final=final, time_varying=layout.stride > 0)

    def _stage(self, policies: Ints, t: int) -> MDP:
        layout, mdp = self.layout, self.layout.problem.stage(t)
        acting = np.flatnonzero(layout.acting[layout.nodes(t)])
        first = int(np.searchsorted(policies[0], layout.pairs(t).start))
        chosen = np.tile(mdp.first_pair[:-1], (len(policies), 1))
        chosen[:, acting] = layout.model_pair[policies[:, first : first + len(acting)]]
        pairs = chosen.ravel()
        starts, entries = mdp.entries(pairs)
        next_state = mdp.next_state[entries] + owners(starts) // mdp.n_states * mdp.n_states
        first_pair = np.arange(len(pairs) + 1, dtype=np.int32)
        rows = starts, next_state, mdp.probability[entries]
        return MDP(first_pair, mdp.action[pairs], mdp.reward[pairs], None, *rows, mdp.reward_error)


def rms_error(layout: Layout, values: Floats, exact: Solution) -> float:
    """The root-mean-square error of the estimated values by node, over the states that a run can act in at time 0.

    Differential values are only determined up to a constant, so that is taken out.
    """
    problem = layout.problem
    counted = layout.acting[: layout.n_states] & ~np.isnan(values[: layout.n_states])
    counted[problem.marks.get("jump", [])] = False
    estimated, true = values[: layout.n_states][counted], problem.sign * exact.values[counted]
    if problem.criterion.average and np.isfinite(estimated).all() and np.isfinite(true).all() and counted.any():
        estimated = estimated - (estimated - true).mean()
    return float(np.sqrt(np.mean(differences(estimated, true) ** 2))) if counted.any() else np.nan
