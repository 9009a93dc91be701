"""The time-expanded form of a problem: one state for each time and state, with all stages laid end to end.

Without a horizon there is one stage. A policy is then one array either way, holding a pair for each expanded state.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dpsolve.analysis.matching import row_ids
from dpsolve.errors import NoAnswerError
from dpsolve.model.arrays import Ints, offsets, owners
from dpsolve.model.mdp import NO_ACTION
from dpsolve.model.options import KEEP_ALL, Keep, Options
from dpsolve.model.problem import Problem
from dpsolve.model.spaces import Column
from dpsolve.solvers import solve


class ExpandedModel:
    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        horizon = problem.criterion.horizon
        self.stages = [problem.stage(t) for t in range(1 if horizon is None else horizon)]
        self.first_pair_at = offsets(np.array([mdp.n_pairs for mdp in self.stages]))  # by time
        self.first_state_at = offsets(np.array([mdp.n_states for mdp in self.stages]))

    @cached_property
    def first_pair(self) -> Ints:
        return offsets(np.concatenate([np.diff(mdp.first_pair) for mdp in self.stages]))

    @cached_property
    def state_of_pair(self) -> Ints:
        return owners(self.first_pair)

    @cached_property
    def action(self) -> Ints:
        return np.concatenate([mdp.action for mdp in self.stages])

    @property
    def undiscounted(self) -> bool:
        """Whether there is neither a discount nor a horizon."""
        return self.problem.criterion.name in ("total", "average")

    def time_and_state(self, expanded_states: Ints) -> tuple[Ints, Ints]:
        t = self.first_state_at.searchsorted(expanded_states, "right") - 1
        return t, expanded_states - self.first_state_at[t]

    def has_same_pairs(self, other: ExpandedModel) -> bool:
        """Whether states and pairs are numbered alike, so that a policy of one model is a policy of the other."""
        if self.problem.states.shape != other.problem.states.shape or len(self.stages) != len(other.stages):
            return False
        cells = [-1 if each.problem.states.cells is None else each.problem.states.cells for each in (self, other)]
        return np.array_equal(cells[0], cells[1]) and self._has_same(other, "first_pair", "action")

    def has_same_transitions(self, other: ExpandedModel) -> bool:
        same_discount = self.problem.criterion == other.problem.criterion
        return same_discount and self._has_same(other, "every_row", "row_start", "next_state", "probability")

    def _has_same(self, other: ExpandedModel, *arrays: str) -> bool:
        stages = set(zip(self.stages, other.stages, strict=True))
        return all(a is b or np.array_equal(getattr(a, name), getattr(b, name)) for a, b in stages for name in arrays)

    def solver_policy(self) -> Ints:
        """The policy that the default method finds, even if it is not certified. It starts policy iteration."""
        problem = self.problem
        try:
            solution = solve(problem, Options(keep=Keep() if problem.criterion.horizon is None else KEEP_ALL))
        except NoAnswerError as failure:
            if failure.solution is None:
                raise
            solution = failure.solution
        policy = self.first_pair[:-1].copy()
        for t, decisions in enumerate([s.decisions for s in solution.stages if s.decisions] or [solution.decisions]):
            pairs = self.stages[t].find_pairs(decisions.action)
            policy[self.first_state_at[t] :][: len(pairs)] = self.first_pair_at[t] + pairs
        return policy


def counterparts(new: ExpandedModel, old: ExpandedModel) -> tuple[Ints, Ints]:
    """For each state and each pair of the new model, the old one of the same name, or -1 if there is none."""
    if new.has_same_pairs(old):
        return np.arange(len(new.first_pair) - 1), np.arange(len(new.action))
    states, pairs = np.full(len(new.first_pair) - 1, -1), np.full(len(new.action), -1)
    new_stages, old_stages = list(_named_pairs(new)), list(_named_pairs(old))
    if new_stages and old_stages:
        new_pairs = np.concatenate([stage.pairs for stage in new_stages])
        old_pairs = np.concatenate([stage.pairs for stage in old_stages])
        same_state = _matches([stage.state for stage in new_stages + old_stages], len(new_pairs))
        same_pair = _matches([stage.state + stage.action for stage in new_stages + old_stages], len(new_pairs))
        states[new.state_of_pair[new_pairs]] = np.append(old.state_of_pair[old_pairs], -1)[same_state]
        pairs[new_pairs] = np.append(old_pairs, -1)[same_pair]
    return states, pairs


class _NamedPairs(NamedTuple):
    pairs: Ints
    state: list[Column]  # the time, then the state variables
    action: list[Column]


def _named_pairs(model: ExpandedModel) -> Iterator[_NamedPairs]:
    """For each time, the pairs of the states that are not terminal."""
    problem = model.problem
    for t, mdp in enumerate(model.stages):
        pairs = np.flatnonzero(mdp.action != NO_ACTION)
        if len(pairs):
            state, time = mdp.state_of_pair[pairs], Column("t", np.array([t]), np.zeros(len(pairs), int))
            action = problem.actions(t, state, mdp.action[pairs])
            yield _NamedPairs(model.first_pair_at[t] + pairs, [time, *problem.states.columns(state)], action)


def _matches(tables: list[list[Column]], count: int) -> Ints:
    """For each of the first `count` rows, the index among the remaining rows of an equal one, or -1."""
    first, remaining = np.split(np.concatenate(row_ids(tables)), [count])
    order = np.argsort(remaining)
    nearest = order.take(remaining.searchsorted(first, sorter=order), mode="clip")
    return np.where(remaining[nearest] == first, nearest, -1)
