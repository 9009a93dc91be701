"""What was learned, in the user's sign. All its numbers are estimates, except the losses and errors."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dpsolve.analysis.learning.layout import Layout
from dpsolve.model.arrays import Bools, Floats
from dpsolve.model.display import Displayed
from dpsolve.model.mdp import NO_ACTION
from dpsolve.model.policy import Policy
from dpsolve.model.problem import Problem
from dpsolve.model.solution import Decisions, Lookahead, Solution
from dpsolve.model.spaces import labels

LATE_EPISODES = 100


@dataclass(frozen=True, eq=False)
class Snapshot:
    """A learner's tables after some episodes, as means over the runs. NaN where the method `model` has no data."""

    layout: Layout
    episode: int
    is_listed: bool  # its episode was asked for by number, and is not just a point of the learning curve
    q_by_pair: Floats | None  # None in prediction
    values_by_node: Floats
    visited_by_node: Bools  # whether any run has an estimate from data
    gain: float | None  # under the average criterion
    loss: float | None  # of the runs' greedy policies: the median. None if it is not known, or was not asked for
    rms_error: float | None  # of the runs' values against the exact ones: the mean

    def values(self, t: int = 0) -> Floats:
        return self.values_by_node[self.layout.nodes(t)]

    def visited(self, t: int = 0) -> Bools:
        """Per state: whether its value is known to be 0, or rests on data and not only on the initial value."""
        nodes = self.layout.nodes(t)
        return self.visited_by_node[nodes] | ~self.layout.acting[nodes]

    def decisions(self, t: int = 0) -> Decisions | None:
        """The greedy policy of the mean Q-values, which its `lookahead` holds. None in prediction."""
        if self.q_by_pair is None:
            return None
        layout, pairs = self.layout, self.layout.pairs(t)
        state, q = layout.node_of_pair[pairs] % layout.n_states, self.q_by_pair[pairs]
        best = np.full(layout.n_states, np.nan)
        np.fmax.at(best, state, layout.problem.sign * q)
        greedy = (layout.problem.sign * q == best[state]) | np.isnan(best[state])
        action = np.full(layout.n_states, NO_ACTION, np.int32)
        action[state[greedy][::-1]] = layout.action[pairs][greedy][::-1]
        return Decisions(t, action, partial(Lookahead, state, layout.action[pairs], q, greedy))


@dataclass(frozen=True, eq=False, repr=False)
class Learner:
    """One method under one setting. With a horizon, `values`, `q` and `policy` are those of time 0."""

    problem: Problem  # without a problem file, the model that the recorded steps suggest
    method: str
    setting: Mapping[str, Any]  # what tells it from the other learners, apart from its method
    alpha: str | None  # as given; None if it has no use for one
    epsilon: str | None
    followed: Policy | None  # the given policy
    exact: Solution | None  # the optimal solution, or in prediction the policy's; None without a problem file
    episodes: int  # in each run
    cap: int | None  # on the steps of a sampled episode
    steps: int  # in all runs
    snapshots: tuple[Snapshot, ...]  # by rising episode, ending with the last
    losses: Floats | None  # of each run's last greedy policy
    returns: Floats  # per episode: the undiscounted return, as the mean over the runs
    binned_returns: Floats  # by run and bin: the mean return of the episodes bins[i]:bins[i + 1]
    bins: NDArray[np.int64]
    updates: NDArray[Any] | None  # the first ones of the first run, if asked for: see `agent.UPDATE`. As rewards
    all_updates_are_kept: bool
    model: Problem | None  # as the first run of the method `model` estimated it, unless it depends on the time

    @property
    def last(self) -> Snapshot:
        return self.snapshots[-1]

    @property
    def predicts(self) -> bool:
        return self.last.q_by_pair is None

    @property
    def values(self) -> Floats:
        return self.last.values()

    @property
    def gain(self) -> float | None:
        return self.last.gain

    @property
    def loss(self) -> float | None:
        return self.last.loss

    @property
    def rms_error(self) -> float | None:
        return self.last.rms_error

    @property
    def late_return(self) -> float:
        return float(self.returns[-LATE_EPISODES:].mean())

    @cached_property
    def decisions(self) -> Decisions | None:
        return self.last.decisions()

    @cached_property
    def policy(self) -> NDArray[Any] | None:
        """The greedy action in each state by its name or number; None in terminal states."""
        return self.decisions.named(self.problem) if self.decisions else None

    @cached_property
    def q(self) -> list[dict[Any, float]] | None:
        """For each state, the Q-value of each action. An action of several variables is a tuple."""
        if self.decisions is None:
            return None
        state, action, q, _ = self.decisions.lookahead
        tables: list[dict[Any, float]] = [{} for _ in self.decisions.action]
        names = labels(self.problem.actions(0, state, action))
        for s, name, value in zip(state.tolist(), names, q.tolist(), strict=True):
            tables[s][tuple(name.values()) if isinstance(name, dict) else name] = value
        return tables

    def __repr__(self) -> str:
        loss = "" if self.loss is None else f", loss {self.loss:.6g}"
        return f"<{self.method} after {self.episodes:,} episodes{loss}>"


@dataclass(frozen=True, eq=False, repr=False)
class Learning(Displayed):
    learners: tuple[Learner, ...]
    runs: int
    seed: int | None  # None for recorded steps
    source: str | None  # the file of recorded steps

    @property
    def problem(self) -> Problem:
        return self.learners[0].problem

    def __repr__(self) -> str:
        return f"<learning: {', '.join(repr(learner)[1:-1] for learner in self.learners)}>"
