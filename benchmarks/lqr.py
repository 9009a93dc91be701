"""The algebraic Riccati equation beside its peers, from arrays to a checked answer; then whole small runs."""

import control
import numpy as np
import quantecon
from scipy.linalg import solve_discrete_are

import dpsolve
from benchmarks.measure import DPSOLVE, best_time, heading, process, row

PEERS = {
    "QuantEcon": lambda A, B, Q, R: quantecon.solve_discrete_riccati(A, B, Q, R),
    "scipy": solve_discrete_are,
    "SLICOT": lambda A, B, Q, R: control.dare(A, B, Q, R, method="slycot")[0],
}
# Inputs and outputs per state, and the spectral radius of A.
FAMILIES = {
    "Q = I, n/4 inputs": (0.25, None, 1.2),
    "n inputs": (1, 2, 1.5),
    "n/10 inputs and outputs": (0.1, 0.1, 1.05),
    "2 inputs, slow modes": (0, 1, 0.999),
}


def system(n, inputs, outputs, radius):
    random = np.random.default_rng(n)
    A, m = random.normal(size=(n, n)), max(2, int(inputs * n))
    C = np.eye(n) if outputs is None else random.normal(size=(int(outputs * n), n)) / n**0.5
    return A * radius / abs(np.linalg.eigvals(A)).max(), random.normal(size=(n, m)), C.T @ C, np.eye(m)


def residual(P, A, B, Q, R):
    K = np.linalg.solve(R + B.T @ P @ B, B.T @ P @ A)
    return float(np.linalg.norm(Q + A.T @ P @ (A - B @ K) - P) / np.linalg.norm(P))


def timed(solver, matrices):
    answers = []
    return best_time(lambda: answers.append(solver(*matrices)), repeats=7, budget=2), answers[-1]


def riccati():
    heading("The Riccati equation (seconds)", "system", "n", "dpsolve", *PEERS, "ratio", "residual")
    for name, family in FAMILIES.items():
        for n in (50, 200, 500):
            matrices = system(n, *family)
            seconds, P = timed(lambda *given: dpsolve.solve(dpsolve.lqr(*given)).P, matrices)
            times, answers = zip(*(timed(peer, matrices) for peer in PEERS.values()), strict=True)
            assert all(np.linalg.norm(P - answer) < 1e-7 * np.linalg.norm(P) for answer in answers)
            row([name, n, seconds, *times, min(times) / seconds, residual(P, *matrices)])


def small_runs():
    heading("A small LQR run, whole process", "problem", "seconds", "against grid4x4")
    grid = process(DPSOLVE, "run", "grid4x4", repeats=9).seconds
    for name in ("double-integrator", "cart-pole", "tracking"):
        seconds = process(DPSOLVE, "run", name, repeats=9).seconds
        row([name, seconds, seconds / grid])


if __name__ == "__main__":
    riccati()
    small_runs()
