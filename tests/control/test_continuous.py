"""The continuous-time algebraic Riccati equation. CAREX is the collection of Benner, Laub and Mehrmann (1995)."""

import numpy as np
import pytest
from hypothesis import settings
from plants import assert_close, seeds, system, with_unobservable
from scipy.linalg import solve_continuous_are, solve_continuous_lyapunov

import dpsolve

MARGINAL = [np.eye(3, k=1), np.array([[0, 1], [-1.0, 0]]), np.zeros((1, 1))]
PERSISTENT = [np.diag([2.0, 0.5]), *MARGINAL]


def solve(A, B, Q, R, method="auto", **more):
    return dpsolve.solve(dpsolve.lqr(A, B, Q, R, continuous=True, **more), method)


@settings(max_examples=40)
@seeds
def test_agrees_with_scipy_in_any_units_of_time_and_state(random):
    n, m = random.integers(1, 9), random.integers(1, 4)
    A, B, Q, R, N = system(random, n, m)
    gamma, method = random.choice([1, 0.8]), str(random.choice(["auto", "pi"]))
    P = solve_continuous_are(A + np.log(gamma) / 2 * np.eye(n), B, Q, R, s=N)
    unit, pace = 10 ** random.uniform(-4, 4, (n, 1)), 10 ** random.uniform(-6, 6 if gamma == 1 else 2)
    scaled = (pace * part for part in (A * unit.T / unit, B / unit, Q * unit * unit.T, R))
    solution = solve(*scaled, method, N=pace * N * unit, gamma=gamma**pace)
    assert_close(solution.P / unit / unit.T, P, 1e-7)
    assert_close(solution.K / unit.T, np.linalg.solve(R, B.T @ P + N.T), 1e-7)


@settings(max_examples=20)
@seeds
def test_stiff_modes_each_keep_their_digits(random):
    rates, basis = random.choice([-1, 1], 5) * 10.0 ** np.arange(-4, 6, 2), np.eye(5)[random.permutation(5)]
    exact = np.where(rates < 0, 1 / (np.hypot(rates, 1) + abs(rates)), rates + np.hypot(rates, 1))
    solution = solve(basis.T @ np.diag(rates) @ basis, basis.T, 1, 1)
    np.testing.assert_allclose((basis @ solution.P @ basis.T).diagonal(), exact, rtol=1e-10)
    assert solution.stable


@pytest.mark.parametrize("inputs", [12, 120])
def test_a_large_system_has_a_small_residual(inputs):
    A, B, Q, R, _ = system(np.random.default_rng(0), 120, inputs, 1)
    solution = solve(A, B, Q, R)
    assert_close(solution.K.T @ R @ solution.K - solution.P @ A - A.T @ solution.P, Q, 1e-8)
    assert solution.stable


@settings(max_examples=40)
@seeds
def test_unobservable_modes_cost_nothing_in_any_basis_and_units(random):
    A, B, Q, R, _ = system(random, random.integers(1, 6), 2)
    big_A, big_B, seen = with_unobservable(random, A, B, PERSISTENT[random.integers(4)])
    unit, pace = 10 ** random.uniform(-5, 5, (len(big_A), 1)), 10 ** random.uniform(-6, 6)
    scaled = big_A * unit.T / unit, big_B / unit, unit * (seen.T @ Q @ seen) * unit.T, R
    solution = solve(*(pace * part for part in scaled))
    assert_close(solution.P / unit / unit.T, seen.T @ solve_continuous_are(A, B, Q, R) @ seen, 1e-8)
    assert not solution.stable


@settings(max_examples=15)
@seeds
def test_modes_on_the_axis_are_recognised_in_any_basis(random):
    A, B, Q, R, _ = system(random, 3, 3)
    big_A, big_B, seen = with_unobservable(random, A, B, MARGINAL[random.integers(3)])
    with pytest.raises(dpsolve.NoAnswerError, match="not attained"):
        solve(big_A, big_B, seen.T @ Q @ seen, R, stabilize=True)
    with pytest.raises(dpsolve.NoAnswerError, match="cannot be controlled"):
        solve(big_A.T, seen.T, 1, 1)


@settings(max_examples=15)
@seeds
def test_an_indefinite_cost_that_telescopes(random):
    A, B, Q, R, _ = system(random, 3, 2)
    X = random.normal(size=(3, 3))
    X = 5 * (X + X.T)
    solution = solve(A, B, Q + A.T @ X + X @ A, R, N=X @ B, stabilize=True)
    assert_close(solution.P, solve_continuous_are(A, B, Q, R) - X)


@settings(max_examples=15)
@seeds
def test_offsets_and_noise_are_the_limit_of_long_horizons_and_the_cost_of_the_gain(random):
    A, B, Q, R, N = system(random, 2, 2)
    big_A, big_B, seen = with_unobservable(random, A, B, PERSISTENT[random.integers(4)])
    (c, target), (q, r) = random.normal(size=(2, len(big_A))), random.normal(size=(2, 2))
    gamma = random.choice([0.6, 1])
    more = {"N": seen.T @ N, "q": q @ seen, "r": r, "c": c, "target": target, "W": 1, "gamma": gamma}
    limit, long, longer = (solve(big_A, big_B, seen.T @ Q @ seen, R, horizon=T, **more) for T in (None, 300, 300.5))
    for name in "PpKk":
        assert_close(getattr(long, name), getattr(limit, name), 1e-7)
    exact = dpsolve.evaluate(limit.problem, limit)
    assert_close(np.hstack([*exact.P, exact.p, exact.constant]), np.hstack([*limit.P, limit.p, limit.constant]), 1e-8)
    if gamma < 1:
        assert_close(long.constant, limit.constant, 1e-8)
    else:
        assert_close(2 * (longer.constant - long.constant), limit.average_cost, 1e-7)
        loop = A - B @ limit.K @ seen.T
        mean = np.linalg.solve(-loop, seen @ c - B @ limit.k) @ seen
        spread = np.vdot(seen @ limit.P @ seen.T, solve_continuous_lyapunov(loop, -np.eye(2)))
        assert_close(limit.value(mean), -spread, 1e-7)


def carex():
    """Those with a closed form, at the collection's parameters and beyond."""
    yield [[0, 1], [0, 0]], [0, 1], np.diag([1, 2]), 1, [[2, 1], [1, 2]]
    Q = np.array([[9, 6], [6, 4]])
    yield [[4, 3], [-4.5, -3.5]], [1, -1], Q, 1, (1 + 2**0.5) * Q
    for e in (1, 1e-6, 1e-9):
        root = (1 + e**2) ** 0.5
        cross = 1 / (2 + root)
        yield (
            np.diag([1, -2]),
            [e, 0],
            np.ones((2, 2)),
            1,
            [[(1 + root) / e**2, cross], [cross, (1 - (e * cross) ** 2) / 4]],
        )
    for e in (1, 1e7, 1e14):
        root = (1 + 2 * e) ** 0.5
        yield [[0, e], [0, 0]], [0, 1], 1, 1, [[root / e, 1], [1, root]]
    V = np.eye(3) - 2 / 3
    for e in (1, 1e3, 1e6):
        rates, weights = e * np.array([1, 2, 3]), np.array([1 / e, 1, e])
        roots = e * rates + np.sqrt((e * rates) ** 2 + e * weights)
        yield V @ np.diag(rates) @ V, 1, V @ np.diag(weights) @ V, e, V @ np.diag(roots) @ V


@pytest.mark.parametrize(("A", "B", "Q", "R", "P"), list(carex()))
def test_carex(A, B, Q, R, P):
    solution = solve(A, B, Q, R, stabilize=True)
    assert_close(solution.P, P, 1e-11)
    assert solution.stable


def test_a_long_chain_of_integrators_has_the_butterworth_gain():
    poles = np.exp(1j * np.pi * (np.arange(16) + 8.5) / 16)
    solution = solve(np.eye(16, k=1), np.eye(16)[-1], np.diag(np.eye(16)[0]), 1)
    np.testing.assert_allclose(solution.K[0], np.poly(poles).real[:0:-1], rtol=1e-9)
