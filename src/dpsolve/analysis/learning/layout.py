"""Where each state and each state-action pair has its entry in a learner's table.

With a horizon T there is a table for each stage. A *node* is a state at a stage, numbered t * n_states + s, or just
a state if there is no horizon. Nodes at which an episode is over have no pairs: terminal states, every state at time
T, and one last node for the outcomes that end the run.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dpsolve import limits
from dpsolve.errors import InputError
from dpsolve.model.arrays import Bools, Floats, Ints, owners
from dpsolve.model.mdp import NO_ACTION
from dpsolve.model.policy import Policy
from dpsolve.model.problem import ENDED, Problem

BYTES_PER_ENTRY = 160  # in the tables of a run, their means and the indices, with room for a second thread


@dataclass(frozen=True, eq=False)
class Layout:
    problem: Problem
    first_pair: Ints  # node n owns the pairs first_pair[n]:first_pair[n + 1]
    action: Ints  # per pair: its code
    model_pair: Ints  # per pair: its number in the model of its stage
    end_value: Floats  # per node, as a reward: the final payoff at the horizon, and 0 elsewhere

    @classmethod
    def of(cls, problem: Problem) -> Layout:
        horizon, n_states = problem.criterion.horizon, len(problem.states)
        n_stages = 1 if horizon is None else horizon
        if (entries := n_stages * problem.mdp.n_pairs) * BYTES_PER_ENTRY > limits.available_memory():
            cause = f"there is not enough memory for a table of {entries:,} Q-values"
            raise InputError(cause, "Make the problem smaller, or its horizon shorter.")
        counts, actions, pairs = [], [], []
        for mdp in map(problem.stage, range(n_stages if problem.time_varying else 1)):
            pairs.append(np.flatnonzero(mdp.action != NO_ACTION))
            actions.append(mdp.action[pairs[-1]])
            counts.append(np.bincount(mdp.state_of_pair[pairs[-1]], minlength=n_states))
        count, action, pair = (np.tile(np.concatenate(p), n_stages // len(p)) for p in (counts, actions, pairs))
        count = np.pad(count, (0, 1 if horizon is None else n_states + 1))
        end_value = np.zeros(len(count))
        if horizon is not None and problem.final is not None:
            end_value[-n_states - 1 : -1] = np.where(counts[-1] > 0, problem.sign * problem.final, 0.0)
        return cls(problem, np.append(0, np.cumsum(count)), action, pair, end_value)

    @cached_property
    def n_states(self) -> int:
        return len(self.problem.states)

    @property
    def n_stages(self) -> int:
        return self.problem.criterion.horizon or 1

    @property
    def n_nodes(self) -> int:
        return len(self.end_value)

    @property
    def n_pairs(self) -> int:
        return len(self.action)

    @property
    def stride(self) -> int:
        """What a step adds to the number of a state's node."""
        return 0 if self.problem.criterion.horizon is None else self.n_states

    @property
    def rate(self) -> float:
        """The steps in a unit of time, over which a gain is stated."""
        return self.problem.clock.rate if self.problem.clock else 1.0

    @cached_property
    def node_of_pair(self) -> Ints:
        return owners(self.first_pair)

    @cached_property
    def acting(self) -> Bools:
        """Which nodes have pairs."""
        return np.diff(self.first_pair) > 0

    def nodes(self, t: int) -> slice:
        return slice(t * self.n_states, (t + 1) * self.n_states)

    def pairs(self, t: int) -> slice:
        return slice(int(self.first_pair[t * self.n_states]), int(self.first_pair[(t + 1) * self.n_states]))

    def node_at(self, t: Ints | int, states: Ints) -> Ints:
        return np.where(states == ENDED, self.n_nodes - 1, states.astype(np.int64) + t * self.stride)

    def state_of(self, nodes: Ints) -> Ints:
        return np.where(nodes == self.n_nodes - 1, ENDED, nodes % self.n_states)

    def pair_at(self, t: Ints | int, model_pairs: Ints) -> Ints:
        """The pairs that these of stage t's model are. None may belong to a terminal state."""
        return np.searchsorted(self._stage_and_model_pair, np.left_shift(t, 32, dtype=np.int64) + model_pairs)

    @cached_property
    def _stage_and_model_pair(self) -> Ints:
        return np.left_shift(self.node_of_pair // self.n_states, 32, dtype=np.int64) + self.model_pair

    def best(self, q: Floats) -> Floats:
        """Per node, the largest Q-value that is not NaN."""
        values = self.end_value.copy()
        values[self.acting] = np.fmax.reduceat(q, self.first_pair[:-1][self.acting])
        return values

    def greedy(self, q: Floats, values: Floats) -> Ints:
        """For each node that has pairs, the first whose Q-value is that node's value; or else its first."""
        first = self.first_pair[:-1][self.acting]
        best = np.where(q == values[self.node_of_pair], np.arange(self.n_pairs), self.n_pairs)
        best = np.minimum.reduceat(best, first)
        return np.where(best < self.n_pairs, best, first)

    def probabilities(self, policy: Policy) -> Floats:
        """Per pair, how likely a completed policy is to take it."""
        probability = np.zeros(self.n_pairs)
        for t in range(self.n_stages):
            rule = policy.rule(t)
            acts = self.problem.stage(t).action[rule.pairs] != NO_ACTION
            probability[self.pair_at(t, rule.pairs[acts])] = rule.probability[acts]
        return probability
