"""The Kalman filter, and the cost of plant and estimator together."""

import numpy as np
import pytest
from hypothesis import settings
from plants import assert_close, seeds, system
from scipy import linalg

import dpsolve


def measured(random, continuous, **more):
    n = random.integers(1, 6)
    (A, B, Q, R, N), (_, C, W, V, _) = system(random, n, 2), system(random, n, random.integers(1, 3))
    return dpsolve.lqr(A, B, Q, R, N=N, C=C.T, W=W, V=V, continuous=continuous, **more)


@settings(max_examples=30)
@seeds
def test_the_gain_is_scipys_and_the_cost_that_of_plant_and_estimator(random):
    continuous = bool(random.integers(2))
    solution = dpsolve.solve(problem := measured(random, continuous))
    (A, B, Q, R, N, *_), W, (C, V) = problem.stage(0), problem.stage(0).W, problem.sensor
    Sigma = (linalg.solve_continuous_are if continuous else linalg.solve_discrete_are)(A.T, C.T, W, V)
    L = Sigma @ C.T @ np.linalg.inv(V) if continuous else A @ Sigma @ C.T @ np.linalg.inv(C @ Sigma @ C.T + V)
    assert_close(solution.Sigma, Sigma, 1e-8)
    assert_close(solution.L, L, 1e-8)
    K, n = solution.K, len(A)
    loop, noise = np.block([[A, -B @ K], [L @ C, A - B @ K - L @ C]]), linalg.block_diag(W, L @ V @ L.T)
    X = linalg.solve_continuous_lyapunov(loop, -noise) if continuous else linalg.solve_discrete_lyapunov(loop, noise)
    assert_close(solution.average_cost, np.vdot(np.block([[Q, -N @ K], [-K.T @ N.T, K.T @ R @ K]]), X), 1e-6)
    assert_close(solution.constant, -np.vdot(solution.P, X[:n, :n]), 1e-6)


@settings(max_examples=15)
@seeds
def test_the_separation_principle_gives_the_cost_of_the_gain_under_every_criterion(random):
    continuous, gamma = bool(random.integers(2)), random.choice([0.7, 1])
    state = random.bit_generator.state
    problem = measured(random, continuous, gamma=gamma, target=1)
    best = dpsolve.solve(problem)
    given = dpsolve.evaluate(problem, best)
    assert_close([given.constant, given.average_cost or 0], [best.constant, best.average_cost or 0], 1e-6)
    random.bit_generator.state = state
    long = dpsolve.solve(measured(random, continuous, gamma=gamma, target=1, horizon=400))
    if gamma < 1:
        assert_close(long.constant, best.constant, 1e-6)
    else:
        first, second = long.stages[:2]
        assert_close((first.value.constant - second.value.constant) / second.t, best.average_cost, 1e-6)


def test_a_perfect_measurement_leaves_only_the_last_noise():
    solution = dpsolve.solve(dpsolve.lqr(2, 1, 1, 1, C=1, V=0, W=3))
    assert_close([solution.Sigma, solution.L], [[[3]], [[2]]])


@pytest.mark.parametrize(
    ("keys", "says"),
    [
        ({"A": np.diag([0.5, 1.5]), "C": [1, 0]}, r"eigenvalue 1.5 \(in x2\) .* cannot be detected"),
        ({"A": [[0, 1], [0, 0]], "C": [0, 1], "continuous": True}, r"eigenvalue 0 \(in x1\) .* cannot be detected"),
        ({"A": np.eye(2), "C": 1, "W": np.diag([1, 0])}, "W does not reach the mode with eigenvalue 1"),
        ({"A": -np.eye(2), "C": 1, "V": 0, "continuous": True}, "V is singular"),
    ],
)
def test_a_filter_that_does_not_exist_is_explained(keys, says):
    with pytest.raises(dpsolve.NoAnswerError, match=says):
        dpsolve.solve(dpsolve.lqr(**{"B": 1, "Q": 1, "R": 1, "W": 1, "V": 1} | keys))
