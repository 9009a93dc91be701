"""--exact on models of growing size: processor time to state and solve them, and the length of the fractions."""

import tempfile
import time
from pathlib import Path

import dpsolve
from benchmarks.measure import heading, row

GRID = "{{kind: grid, size: [{0}, {0}], slip: 0.2, {1}, cost: (7 * row + 3 * col) % 11, cells: [{2}]}}"
GOAL = "{at: [0, 0], terminal: true}"
QUEUE = "{kind: line, states: 1000, average: true, actions: [0, -1], noise: {0: 0.7, 1: 0.3}, cost: {step: x, move: 5}}"
INVENTORY = """
kind: system
gamma: 0.9
states: {s: 0..100}
actions: {a: 0..100 - s}
noise: {d: {binomial: [20, 0.3]}}
next: {s: "max(s + a - d, 0)"}
reward: 5 * min(s + a, d) - 2 * a - 3 * (a > 0) - s / 10
"""
MODELS = [
    *(("slippery grid, gamma = 0.95", GRID.format(side, "gamma: 0.95", GOAL)) for side in (10, 20, 40, 100)),
    ("slippery grid, gamma = 1", GRID.format(20, "gamma: 1", GOAL)),
    ("slippery grid, horizon 300", GRID.format(10, "horizon: 300", GOAL)),
    ("queue, average", QUEUE),
    ("inventory, binomial demand", INVENTORY),
]


def measure(path: Path) -> list[object]:
    problem, started = dpsolve.load(path), time.process_time()
    try:
        values = dpsolve.solve(problem, exact=True).fractions.values
    except dpsolve.InputError:
        return [f"{len(problem.states):,}", time.process_time() - started, "refused"]
    seconds = time.process_time() - started
    return [f"{len(values):,}", seconds, f"{max(value.denominator.num_digits() for value in values):,}"]


if __name__ == "__main__":
    heading("Exact fractions", "model", "states", "seconds", "digits of the longest denominator")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.yaml"
        for name, text in MODELS:
            path.write_text(text)
            dpsolve.solve(dpsolve.load(path))  # loads the libraries
            row([name, *measure(path)])
