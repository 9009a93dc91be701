"""Methods and certificates need nothing of a model but its Bellman operator."""

import numpy as np
import pytest

import dpsolve
from dpsolve.model.criterion import CriterionName
from dpsolve.model.options import Options
from dpsolve.operators.base import Backup, QValues, Rounding
from dpsolve.solvers.dispatch import Task
from dpsolve.solvers.infinite_horizon import solve_task


class Ring:
    """Walking either way round a ring costs 1 a step, and state 0 is free to stay in. No matrix is stored."""

    rounding = Rounding(1e-15)

    def __init__(self, n_states, gamma, policy=None):
        self.n_states, self.gamma, self.policy = n_states, gamma, policy

    def _q(self, values):
        q = -1 + self.gamma * np.column_stack([np.roll(values, 1), np.roll(values, -1)])
        q[0] = self.gamma * values[0]
        return q

    def backup(self, values, slack=0.0):
        q = self._q(values)
        policy = q.argmax(axis=1) if self.policy is None else self.policy
        new = q[np.arange(self.n_states), policy]
        return Backup(new, policy, (new - values).min(), (new - values).max(), 1e-15 * (1 + abs(values).max()))

    def apply(self, values):
        return self.backup(values).values

    def for_policy(self, policy):
        return Ring(self.n_states, self.gamma, policy)

    def q_values(self, values, states=None):
        states = np.arange(self.n_states) if states is None else states
        return QValues(states.repeat(2), np.tile([0, 1], len(states)), self._q(values)[states].ravel())

    def actions(self, policy):
        return policy


@pytest.mark.parametrize("method", ["vi", "mpi", "auto"])
@pytest.mark.parametrize("tol", [1e-2, 1e-9])
def test_an_operator_that_stores_no_matrix_gets_a_true_bound(method, tol):
    n, gamma = 301, 0.9
    steps = np.minimum(np.arange(n), n - np.arange(n))
    task = Task(Ring(n, gamma), CriterionName.DISCOUNTED, Options(method, tol), np.zeros(n))
    answer = solve_task(task).answer
    assert abs(answer.values + (1 - gamma**steps) / (1 - gamma)).max() <= answer.bound <= tol


def test_a_method_that_needs_the_matrix_says_so():
    with pytest.raises(dpsolve.InputError, match="needs the stored model"):
        solve_task(Task(Ring(5, 0.9), CriterionName.DISCOUNTED, Options("lp"), np.zeros(5)))


@pytest.mark.parametrize("criterion", [{"gamma": 0.9}, {"gamma": 1, "horizon": 30}, {"average": True}])
def test_what_is_kept_does_not_change_the_answer(criterion, monkeypatch):
    for name in "WORTH_IMPORTING", "WORTH_LOADING":  # or the second solve would compile what the first interpreted
        monkeypatch.setattr(f"dpsolve.jit.{name}", 0)
    problem = dpsolve.load("car-rental", **criterion)
    plain, traced = dpsolve.solve(problem), dpsolve.solve(problem, trace=True)
    assert (plain.iterations, plain.error_bound) == (traced.iterations, traced.error_bound)
    assert np.array_equal(plain.values, traced.values)
    sweeps = dpsolve.solve(problem, "vi", iterations=20, trace=True).trace
    assert [step.k for step in traced.trace] == list(range(traced.iterations + 1))
    assert all(np.array_equal(own.values, other.values) for own, other in zip(traced.trace, sweeps, strict=False))
