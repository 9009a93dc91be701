"""The algebraic Riccati equation beside its peers, from arrays to a checked answer; then whole small runs."""

import control
import numpy as np
import quantecon
from scipy.linalg import solve_continuous_are, solve_discrete_are

import dpsolve
from benchmarks.measure import DPSOLVE, best_time, heading, process, row

PEERS = {
    "QuantEcon": lambda A, B, Q, R: quantecon.solve_discrete_riccati(A, B, Q, R),
    "scipy": solve_discrete_are,
    "SLICOT": lambda A, B, Q, R: control.dare(A, B, Q, R, method="slycot")[0],
}
CONTINUOUS_PEERS = {
    "scipy": solve_continuous_are,
    "SLICOT": lambda A, B, Q, R: control.care(A, B, Q, R, method="slycot")[0],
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


def random_plant(n, *family):
    """In continuous time: the rightmost mode has the real part that the family's radius has beyond 1."""
    A, B, Q, R = system(n, *family)
    return A + (family[-1] - 1 - np.linalg.eigvals(A).real.max()) * np.eye(n), B, Q, R


def second_difference(n):
    return np.eye(n, k=1) - 2 * np.eye(n) + np.eye(n, k=-1)


def masses(n):
    """A lightly damped chain of masses and springs, with a force on every fourth."""
    zero, one = np.zeros((n // 2, n // 2)), np.eye(n // 2)
    A = np.block([[zero, one], [second_difference(n // 2), -0.02 * one]])
    B = np.vstack([zero, one])[:, ::4]
    return A, B, np.eye(n), np.eye(B.shape[1])


def rod(n):
    """The heat equation, which is stiff, with a heater on each third of the rod."""
    return second_difference(n) * (n + 1) ** 2, np.repeat(np.eye(3), n // 3, axis=0), np.eye(n) / n, 1e-3 * np.eye(3)


def beside_peers(matrices, peers, continuous, repeats=7):
    """The seconds of dpsolve and of each peer, whose answers must agree, and dpsolve's answer."""
    seconds, P = timed(lambda *given: dpsolve.solve(dpsolve.lqr(*given, continuous=continuous)).P, matrices, repeats)
    times, answers = zip(*(timed(peer, matrices, repeats) for peer in peers.values()), strict=True)
    assert all(np.linalg.norm(P - answer) < 1e-7 * np.linalg.norm(P) for answer in answers)
    return seconds, times, P


def residual(P, A, B, Q, R):
    K = np.linalg.solve(R + B.T @ P @ B, B.T @ P @ A)
    return float(np.linalg.norm(Q + A.T @ P @ (A - B @ K) - P) / np.linalg.norm(P))


def timed(solver, matrices, repeats=7):
    answers = []
    return best_time(lambda: answers.append(solver(*matrices)), repeats, budget=2), answers[-1]


def riccati():
    heading("The Riccati equation (seconds)", "system", "n", "dpsolve", *PEERS, "ratio", "residual")
    for name, family in FAMILIES.items():
        for n in (50, 200, 500):
            matrices = system(n, *family)
            seconds, times, P = beside_peers(matrices, PEERS, continuous=False)
            row([name, n, seconds, *times, min(times) / seconds, residual(P, *matrices)])


def small_plants():
    heading("Small plants (microseconds)", "time", "n", "dpsolve", "scipy", "SLICOT", "ratio to scipy", "to SLICOT")
    discrete_peers = {name: PEERS[name] for name in CONTINUOUS_PEERS}
    for continuous, plant, peers in ((False, system, discrete_peers), (True, random_plant, CONTINUOUS_PEERS)):
        for n in (2, 4, 10):
            seconds, times, _ = beside_peers(plant(n, *FAMILIES["Q = I, n/4 inputs"]), peers, continuous, repeats=300)
            micro = (round(1e6 * time) for time in (seconds, *times))
            row(["continuous" if continuous else "discrete", n, *micro, *(time / seconds for time in times)])


def continuous_plants():
    heading(
        "Continuous time, 240 states (seconds)", "plant", "dpsolve", *CONTINUOUS_PEERS, "ratio to scipy", "to SLICOT"
    )
    plants = {name: random_plant(240, *family) for name, family in FAMILIES.items()}
    for name, matrices in (plants | {"masses and springs": masses(240), "heat in a rod": rod(240)}).items():
        seconds, times, _ = beside_peers(matrices, CONTINUOUS_PEERS, continuous=True)
        row([name, seconds, *times, *(time / seconds for time in times)])


def small_runs():
    heading("A small LQR run, whole process", "problem", "seconds", "against grid4x4")
    grid = process(DPSOLVE, "run", "grid4x4", repeats=9).seconds
    for name in ("double-integrator", "cart-pole", "tracking"):
        seconds = process(DPSOLVE, "run", name, repeats=9).seconds
        row([name, seconds, seconds / grid])


if __name__ == "__main__":
    riccati()
    small_plants()
    continuous_plants()
    small_runs()
