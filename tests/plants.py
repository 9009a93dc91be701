"""Random linear systems for the tests of LQR."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

seeds = given(st.integers(0, 2**32).map(np.random.default_rng))


def assert_close(found, expected, within=1e-9):
    np.testing.assert_allclose(found, expected, rtol=0, atol=within * max(np.abs(expected).max(), 1e-6))


def system(random, n, m, radius=1.3):
    A, factor = random.normal(size=(n, n)), random.normal(size=(n + m + 1, n + m))
    M = factor.T @ factor
    return A * radius / abs(np.linalg.eigvals(A)).max(), random.normal(size=(n, m)), M[:n, :n], M[n:, n:], M[:n, n:]


def with_unobservable(random, A, B, modes):
    """A larger system in a random basis, and the rows that give back the first one's state."""
    (n, m), h = B.shape, len(modes)
    T = np.linalg.qr(random.normal(size=(n + h, n + h))).Q
    A = np.block([[A, np.zeros((n, h))], [random.normal(size=(h, n)), modes]])
    return T.T @ A @ T, T.T @ np.vstack([B, random.normal(size=(h, m))]), T[:n]
