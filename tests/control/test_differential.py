"""The Riccati differential equation, against closed forms and an ODE integrator."""

import numpy as np
import pytest
from hypothesis import settings
from plants import assert_close, seeds, system
from scipy.integrate import solve_ivp
from scipy.linalg import solve_continuous_are

import dpsolve


def solve(A, B, Q, R, horizon, **more):
    return dpsolve.solve(dpsolve.lqr(A, B, Q, R, continuous=True, horizon=horizon, **more))


def integrated(parts_at, P0, gamma, horizon, method="DOP853"):
    """P, p and the constant at time 0, from the Hamilton-Jacobi-Bellman equation."""
    n, rate = len(P0), -np.log(gamma)

    def derivative(to_go, y):
        A, B, Q, R, N, q, r, c, W, target = parts_at(horizon - to_go).values()
        P, p = y[: n * n].reshape(n, n), y[n * n : -1]
        K, k = np.linalg.solve(R, B.T @ P + N.T), np.linalg.solve(R, B.T @ p + r)
        dP = Q + A.T @ P + P @ A - K.T @ R @ K
        dp = q - Q @ target + A.T @ p + P @ c - K.T @ R @ k
        return np.hstack([*dP, dp, target @ Q @ target + 2 * p @ c + np.vdot(P, W) - k @ R @ k]) - rate * y

    end = parts_at(horizon)["target"]
    final = np.hstack([*P0, -P0 @ end, end @ P0 @ end])
    return solve_ivp(derivative, (0, horizon), final, method, rtol=1e-11, atol=1e-13).y[:, -1]


def parts_of(random, n, m):
    (q, c, target), W = random.normal(size=(3, n)), random.normal(size=(n, n))
    parts = dict(zip("ABQRN", system(random, n, m), strict=True))
    return parts | {"q": q, "r": random.normal(size=m), "c": c, "W": W @ W.T, "target": target}


def flat(solution):
    return np.hstack([*solution.P, solution.p, solution.constant])


@settings(max_examples=15)
@seeds
def test_agrees_with_an_integrator(random):
    n, gamma, horizon = random.integers(1, 5), random.choice([1, 0.7]), 10 ** random.uniform(-2, 1)
    parts, P0 = parts_of(random, n, random.integers(1, 3)), random.choice([0, 1, 100]) * np.eye(n)
    solution = solve(**parts, horizon=horizon, P0=P0, gamma=gamma)
    assert_close(flat(solution), integrated(lambda t: parts, P0, gamma, horizon), 1e-8)
    assert_close(solution.K, np.linalg.solve(parts["R"], parts["B"].T @ solution.P + parts["N"].T))
    middle = solution.stages[10]
    assert (middle.t, middle.to_go) == pytest.approx((horizon / 2, horizon / 2))
    assert_close(middle.value.P, solve(**parts, horizon=horizon / 2, P0=P0, gamma=gamma).P)


@settings(max_examples=3)
@seeds
def test_agrees_with_a_stiff_integrator(random):
    parts, pace = parts_of(random, 3, 1), np.array([[1], [1e3], [1e6]])
    parts |= {"A": pace * (parts["A"] - 2 * np.eye(3)), "B": pace * parts["B"]}
    solution = solve(**parts, horizon=3, P0=1)
    assert_close(flat(solution), integrated(lambda t: parts, np.eye(3), 1, 3, "LSODA"), 1e-7)


@pytest.mark.parametrize("horizon", [1e-9, 1.5, 1e3, 1e12])
def test_tanh_and_its_integral(horizon):
    solution = solve(0, 1, 1, 1, horizon, W=1)
    log_cosh = horizon**2 / 2 if horizon < 1e-6 else horizon + np.log((1 + np.exp(-2 * horizon)) / 2)
    np.testing.assert_allclose([solution.P[0, 0], solution.constant], [np.tanh(horizon), log_cosh], rtol=1e-10)


@pytest.mark.parametrize("final", [1e6, 1e12, 1e30])
def test_a_huge_final_cost_gives_the_least_energy_transfer(final):
    scalar = solve(0, 1, 0, 1, 2, P0=final, W=1)
    np.testing.assert_allclose([scalar.P[0, 0], scalar.constant], [1 / (2 + 1 / final), np.log1p(2 * final)], rtol=1e-9)
    gramian = np.array([[8 / 3, -2], [-2, 2]]) + np.array([[5, -2], [-2, 1]]) / final
    assert_close(solve([[0, 1], [0, 0]], [0, 1], 0, 1, 2, P0=final).P, np.linalg.inv(gramian), 1e-11)


def test_a_fast_unstable_mode_that_only_the_final_cost_sees():
    turn = np.array([[0.6, -0.8], [0.8, 0.6]])
    solution = solve(turn.T @ np.diag([1e4, 0]) @ turn, turn.T, 0, 1, 1000, P0=1)
    np.testing.assert_allclose((turn @ solution.P @ turn.T).diagonal(), [2e4, 1 / 1001], rtol=1e-6)


@settings(max_examples=10)
@seeds
def test_a_long_horizon_reaches_the_algebraic_root(random):
    A, B, Q, R, N = system(random, random.integers(2, 9), 2)
    assert_close(solve(A, B, Q, R, 1e7, N=N, P0=1e4).P, solve_continuous_are(A, B, Q, R, s=N), 1e-8)


def test_an_indefinite_cost_escapes_at_the_conjugate_point():
    assert_close(solve(0, 1, -1, 1, 1.5).P, -np.tan(1.5))
    for horizon in (1.6, 3.2, 1000):  # the formula for P is finite again past the pole
        with pytest.raises(dpsolve.NoAnswerError, match=r"more than 1\.5708 units of time"):
            solve(0, 1, -1, 1, horizon)
    # Without its final cost this one would escape.
    assert_close(solve(2, 1, -1, 1, 100, P0=5).P, 2 + 3**0.5)


def test_a_linear_term_may_see_a_growing_mode_that_the_quadratic_cost_does_not():
    turn = np.array([[0.6, -0.8], [0.8, 0.6]])
    solution = solve(turn.T @ np.diag([0, 1]) @ turn, turn[0], np.outer(turn[0], turn[0]), 1, 25, q=1e-9 * turn[1])
    assert_close(solution.P, np.outer(turn[0], turn[0]))
    assert_close(turn[1] @ solution.p, 1e-9 * np.expm1(25), 1e-6)


def test_formulas_of_time_agree_with_an_integrator(tmp_path):
    def parts_at(t):
        parts = {"A": np.array([[0, 1], [-1 - t, 0]]), "B": np.array([[0], [1]]), "Q": np.eye(2)}
        parts |= {"R": np.array([[np.exp(-t)]]), "N": np.zeros((2, 1)), "q": np.zeros(2), "r": np.zeros(1)}
        return parts | {"c": np.zeros(2), "W": np.eye(2) / 10, "target": np.array([np.sin(t) + (t > 1), 0])}

    keys = "A: [[0, 1], [-1 - t, 0]], B: [0, 1], Q: 1, R: exp(-t), W: 0.1, target: [sin(t) + (t > 1), 0], P0: t"
    (tmp_path / "p.yaml").write_text(f"{{kind: lqr, continuous: true, horizon: 2.5, gamma: 0.9, {keys}}}")
    solution = dpsolve.solve(dpsolve.load(tmp_path / "p.yaml"))
    assert_close(flat(solution), integrated(parts_at, 2.5 * np.eye(2), 0.9, 2.5), 1e-8)
