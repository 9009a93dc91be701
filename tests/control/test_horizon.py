"""The finite horizon, against rolling the feedback out and against exact fractions."""

from fractions import Fraction

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

import dpsolve
from dpsolve.control.closed_loop import closed_loop
from dpsolve.model.lqr import Feedback

seeds = given(st.integers(0, 2**32).map(np.random.default_rng))


def expected_cost(parts, P0, gamma, feedbacks, mean):
    """Carries the state's mean and covariance forward."""
    total, spread = 0, np.zeros_like(P0)
    for t, (K, k) in enumerate(feedbacks):
        A, B, Q, R, N, q, r, c, W, target = (part[t] for part in parts.values())
        u, miss = -K @ mean - k, mean - target
        cost = miss @ Q @ miss + u @ R @ u + 2 * (mean @ N @ u + q @ mean + r @ u)
        total += gamma**t * (cost + np.vdot(Q + K.T @ R @ K - 2 * N @ K, spread))
        mean, spread = A @ mean + B @ u + c, (A - B @ K) @ spread @ (A - B @ K).T + W
    miss = mean - parts["target"][-1]
    return total + gamma ** len(feedbacks) * (miss @ P0 @ miss + np.vdot(P0, spread))


@settings(max_examples=40)
@seeds
def test_the_feedback_earns_the_value_and_no_other_does_better(random):
    (n, m, T), gamma = random.integers(2, 5, 3), random.choice([0, 0.9, 1])

    def draw(*shape, times=T):
        values = random.normal(size=(times, *shape))
        return values if random.random() < 0.5 else values[[0] * times]

    M, W, P0 = (factor.mT @ factor for factor in (draw(n + m, n + m), draw(n, n), draw(n, n)[0]))
    parts = {"A": draw(n, n), "B": draw(n, m), "Q": M[:, :n, :n], "R": M[:, n:, n:], "N": M[:, :n, n:]}
    parts |= {"q": draw(n), "r": draw(m), "c": draw(n), "W": W, "target": draw(n, times=T + 1)}
    problem, start = dpsolve.lqr(**parts, P0=P0, gamma=gamma, horizon=T), random.normal(size=n)
    solution = dpsolve.solve(problem)
    feedbacks = [solution.feedback_at(t) for t in range(T)]
    best = expected_cost(parts, P0, gamma, feedbacks, start)
    np.testing.assert_allclose(solution.value(start), best, rtol=1e-8)
    others = [Feedback(K + 0.01 * random.normal(size=K.shape), k + 0.01 * random.normal(size=m)) for K, k in feedbacks]
    assert expected_cost(parts, P0, gamma, others, start) > best
    fixed = expected_cost(parts, P0, gamma, others[:1] * T, start)
    np.testing.assert_allclose(dpsolve.solve(closed_loop(problem, others[0])).value(start), fixed, rtol=1e-8)


def exact_step(dynamics, weights, P):
    """Eliminates the inputs one at a time, passing over those that cost exactly nothing."""
    form = weights + dynamics.T @ P @ dynamics
    for j in range(len(P), len(form)):
        if form[j, j]:
            form = form - np.outer(form[j], form[j]) / form[j, j]
    return form[: len(P), : len(P)]


@settings(max_examples=150)
@seeds
def test_singular_costs_match_exact_fractions_and_ties_take_the_smallest_input(random):
    (n, m, outputs), T = random.integers(1, 4, 3), random.integers(1, 7)
    dynamics, factor = (random.choice([0, 0, 0, 1, -1, 2], (rows, n + m)) for rows in (n, outputs))
    factor[:, n:] *= random.integers(2)
    M, P0 = factor.T @ factor, int(random.integers(2)) * np.eye(n, dtype=int)
    A, B, R, N = dynamics[:, :n], dynamics[:, n:], M[n:, n:], M[:n, n:]
    P = P0.astype(object) * Fraction(1)
    for _ in range(T):
        later, P = P.astype(float), exact_step(dynamics.astype(object), M.astype(object), P)
    solution = dpsolve.solve(dpsolve.lqr(A, B, M[:n, :n], R, N=N, P0=P0, horizon=T))
    np.testing.assert_allclose(solution.P, P.astype(float), rtol=1e-9, atol=1e-9)
    smallest = np.linalg.pinv(R + B.T @ later @ B + 0.0, 1e-11) @ (B.T @ later @ A + N.T)
    np.testing.assert_allclose(solution.K, smallest, rtol=1e-7, atol=1e-7)


def test_rounding_does_not_feed_a_hidden_mode_over_a_long_horizon():
    seen = np.array([0.1, -0.3])
    targets = np.outer(np.sin(np.arange(301)), [1, 0])
    whole = dpsolve.solve(
        dpsolve.lqr([[1.7, 0.9], [0.3, 1.1]], [1, 0], np.outer(seen, seen), 1, horizon=300, target=targets)
    )
    part = dpsolve.solve(dpsolve.lqr(0.8, 0.1, 1, 1, horizon=300, target=targets @ seen[:, None]))
    np.testing.assert_allclose(whole.P, part.P * np.outer(seen, seen))
    np.testing.assert_allclose([*whole.p, *whole.k, whole.constant], [*part.p * seen, *part.k, part.constant])
