"""The infinite horizon. DAREX is the collection of Benner, Laub and Mehrmann (1995)."""

import numpy as np
import pytest
from hypothesis import settings
from plants import assert_close, seeds, system, with_unobservable
from scipy.linalg import solve_discrete_are, solve_discrete_lyapunov

import dpsolve
from dpsolve.control.closed_loop import closed_loop
from dpsolve.model.lqr import Feedback

PERSISTENT = [np.diag([2.0, -1.5]), np.eye(3) + np.eye(3, k=1), np.array([[0.6, -0.8], [0.8, 0.6]]), np.eye(1)]


def solve(A, B, Q, R, method="auto", **more):
    return dpsolve.solve(dpsolve.lqr(A, B, Q, R, **more), method)


def evaluate(problem, feedback):
    return dpsolve.solve(closed_loop(problem, feedback))


@settings(max_examples=40)
@seeds
def test_agrees_with_scipy(random):
    A, B, Q, R, N = system(random, random.integers(1, 9), random.integers(1, 4))
    gamma, method = random.choice([1, 0.9]), str(random.choice(["auto", "vi", "pi"]))
    solution = solve(A, B, Q, R, method, N=N, gamma=gamma)
    assert_close(solution.P, solve_discrete_are(gamma**0.5 * A, gamma**0.5 * B, Q, R, s=N), 1e-7)
    assert solution.residual < 1e-12


@pytest.mark.parametrize("inputs", [2, 30, 120])
def test_a_large_system_has_a_small_residual(inputs):
    A, B, Q, R, _ = system(np.random.default_rng(0), 120, inputs, 1.02)
    solution = solve(A, B, Q, R)
    assert_close(Q + A.T @ solution.P @ (A - B @ solution.K), solution.P, 1e-12)
    assert solution.stable


@settings(max_examples=40)
@seeds
def test_hidden_modes_cost_nothing_in_any_basis_and_units(random):
    A, B, Q, R, _ = system(random, random.integers(1, 6), 2)
    big_A, big_B, seen = with_unobservable(random, A, B, PERSISTENT[random.integers(4)])
    unit = 10 ** random.uniform(-6, 6, len(big_A))
    solution = solve(big_A * unit / unit[:, None], big_B / unit[:, None], (seen * unit).T @ Q @ (seen * unit), R)
    assert_close(solution.P / unit / unit[:, None], seen.T @ solve_discrete_are(A, B, Q, R) @ seen, 1e-8)
    assert not solution.stable


@settings(max_examples=5)
@seeds
def test_a_mode_hidden_behind_many_states_and_one_output(random):
    A, B, _, R, _ = system(random, 35, 1, 0.8)
    big_A, big_B, seen = with_unobservable(random, A, B, PERSISTENT[0])
    expected = seen.T @ solve_discrete_are(A, B, np.ones((35, 35)), R) @ seen
    assert_close(solve(big_A, big_B, np.outer(seen.sum(axis=0), seen.sum(axis=0)), R).P, expected)


@settings(max_examples=15)
@seeds
def test_modes_on_the_circle_are_recognised_in_any_basis(random):
    A, B, Q, R, _ = system(random, 3, 3)
    big_A, big_B, seen = with_unobservable(random, A, B, PERSISTENT[random.integers(1, 4)])
    with pytest.raises(dpsolve.NoAnswerError, match="not attained"):
        solve(big_A, big_B, seen.T @ Q @ seen, R, stabilize=True)
    with pytest.raises(dpsolve.NoAnswerError, match="cannot be controlled"):
        solve(big_A.T, seen.T, 1, 1)


@settings(max_examples=20)
@seeds
def test_an_indefinite_cost_that_telescopes(random):
    A, B, Q, R, _ = system(random, 3, 2)
    X = random.normal(size=(3, 3))
    X = 5 * (X + X.T)
    solution = solve(A, B, Q + A.T @ X @ A - X, R + B.T @ X @ B, N=A.T @ X @ B, stabilize=True)
    assert_close(solution.P, solve_discrete_are(A, B, Q, R) - X)


@settings(max_examples=20)
@seeds
def test_offsets_and_noise_are_the_limit_of_long_horizons_and_the_cost_of_the_law(random):
    A, B, Q, R, N = system(random, 2, 2)
    big_A, big_B, seen = with_unobservable(random, A, B, PERSISTENT[random.integers(4)])
    c, target = random.normal(size=(2, len(big_A)))
    q, r = random.normal(size=(2, 2))
    gamma = random.choice([0, 0.8, 1])
    more = {"N": seen.T @ N, "q": q @ seen, "r": r, "c": c, "target": target, "W": 1, "gamma": gamma}
    limit, long = (solve(big_A, big_B, seen.T @ Q @ seen, R, horizon=T, **more) for T in (None, 500))
    exact = evaluate(limit.problem, limit.feedback)
    for name in "PpKk":
        assert_close(getattr(long, name), getattr(limit, name), 1e-7)
    assert_close(np.hstack([*exact.P, exact.p, exact.constant]), np.hstack([*limit.P, limit.p, limit.constant]))
    if gamma < 1:
        assert_close(long.constant, limit.constant)
    else:
        assert_close(long.constant - long.stages[1].value.constant, limit.average_cost, 1e-7)
        loop = A - B @ limit.K @ seen.T
        mean = np.linalg.solve(np.eye(2) - loop, seen @ c - B @ limit.k) @ seen
        spread = np.vdot(seen @ limit.P @ seen.T, solve_discrete_lyapunov(loop, np.eye(2)))
        assert_close(limit.value(mean), -spread, 1e-7)


def test_a_given_feedback_has_its_cost_or_a_reason():
    problem = dpsolve.lqr(1, 1, 1, 1)
    assert_close(evaluate(problem, Feedback(np.array([[0.5]]), np.zeros(1))).P, 5 / 3)
    with pytest.raises(dpsolve.NoAnswerError, match="this gain is infinite"):
        evaluate(problem, Feedback(np.array([[2.0]]), np.zeros(1)))


def darex():
    """Those with a closed form, at the collection's parameters and beyond."""
    C = np.array([[3.0, 2]])
    for R in (1e-10, 1, 1e6, 1e10):
        yield [[4, 3], [-4.5, -3.5]], [1, -1], C.T @ C, R, (1 + (1 + 4 * R) ** 0.5) / 2 * C.T @ C
    yield (
        0.1 * np.eye(3, k=1),
        [[1, 0], [0, 0], [0, 1]],
        np.diag([1e5, 1e3, -10]),
        np.diag([0, 1]),
        np.diag([1e5, 1e3, 0]),
    )
    for e in (1e-8, 1e6, 1e20):
        yield [[0, e], [0, 0]], [0, 1], 1, 1, np.diag([1, 1 + e**2])
    V, roots = np.eye(3) - 2 / 3, np.diag([1, (1 + 5**0.5) / 2, (9 + 85**0.5) / 2])
    for e in (1e-10, 1e6, 1e12):
        yield V @ np.diag([0, 1, 3]) @ V, 1, e, e, e * V @ roots @ V
    for b in (2.0**-10, 2.0**-27, 2.0**-33):
        slope = 0.25 * b * (b - 2) + b**2
        x = (slope + (slope**2 + b**2) ** 0.5) / (2 * b**2)
        A = np.eye(4, k=-1) + np.diag([1 - b, 0, 0, 0])
        yield A, [b, 0, 0, 0], np.diag([0, 0, 0, 1]), 0.25, np.diag([x, 1, 1, 1])
    for R in (0, 1e-12, 1):
        yield np.eye(100, k=1), np.eye(100)[-1], 1, R, np.diag(np.arange(1.0, 101))


@pytest.mark.parametrize(("A", "B", "Q", "R", "P"), list(darex()))
def test_darex(A, B, Q, R, P):
    solution = solve(A, B, Q, R, stabilize=True)
    assert_close(solution.P, P)
    assert solution.stable


def test_a_faintly_seen_unstable_mode_is_still_damped():
    assert solve(np.diag([0.5, 2]), [1, 1], np.diag([1, 1e-20]), 1).stable


def test_small_entries_are_right_beside_huge_ones():
    np.testing.assert_allclose(solve([[0, 1e-9], [0, 0]], [0, 1], np.diag([1e18, 0]), 1).P, np.diag([1e18, 1]))


def test_an_ill_conditioned_system_has_the_mirrored_poles_that_theory_gives():
    modes = np.linspace(1.1, 2, 7)
    gain = [np.prod(a - 1 / modes) / np.prod((a - modes)[modes != a]) for a in modes]
    assert_close(solve(np.diag(modes), np.ones(7), 0, 1, stabilize=True).K, [gain], 1e-8)
