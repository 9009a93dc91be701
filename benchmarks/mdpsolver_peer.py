"""mdpsolver as a peer. It has no build for Python 3.15, so it runs in the Python that MDPSOLVER_PYTHON names.

That one needs `pip install mdpsolver scipy`, and must be able to import this module and the two that it imports.
"""

import os
import pickle
import subprocess
import sys
import tempfile
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np

from benchmarks.contest import TOL, Result, fastest
from benchmarks.workloads import Workload, garnet

PYTHON = os.environ.get("MDPSOLVER_PYTHON")
METHODS = {"mpi": ("mpi", "standard"), "mpi, gs": ("mpi", "gs"), "pi": ("pi", "standard"), "vi": ("vi", "standard")}


def or_mdpsolver(best: Result | None, model: Workload, truth: np.ndarray) -> Result | None:
    """The faster of the best peer so far and mdpsolver's fastest method."""
    if not PYTHON:
        return best
    with tempfile.TemporaryDirectory() as folder:
        letter = Path(folder, "contest.pickle")
        letter.write_bytes(pickle.dumps((model, truth, best)))
        subprocess.run([PYTHON, "-m", __name__, letter], check=True, cwd=Path(__file__).parent.parent)
        return pickle.loads(letter.read_bytes())


def _nested_lists(model):
    def runs(items, starts):
        return [items[first:last] for first, last in pairwise(starts.tolist())]

    firsts = np.searchsorted(model.states, range(model.P.shape[1] + 1))
    rows = {"tranMatProbs": model.P.data, "tranMatColumns": model.P.indices}
    lists = {name: runs(runs(array.tolist(), model.P.indptr), firsts) for name, array in rows.items()}
    return lists | {"rewards": runs(model.reward.tolist(), firsts)}


def _contest(model, truth, best):
    """Making mdpsolver's nested lists, and loading them into it, is left out of its time."""
    import mdpsolver

    def loaded(model):
        solver = mdpsolver.model()
        solver.mdp(discount=model.gamma, **_nested_lists(model))
        return solver

    def prepare(algorithm, update, given):
        # Without these it would start each repeat from the last one's answer.
        cold = {"initPolicy": [0] * given.P.shape[1], "initValueVector": [0.0] * given.P.shape[1]}
        own = solver if given is model else loaded(given)

        def solve():
            own.solve(algorithm=algorithm, update=update, tolerance=TOL, **cold)
            return own.getValueVector()

        return solve

    solver = loaded(model)  # once, since each attempt forks
    entrants = {f"mdpsolver {name}": partial(prepare, *how) for name, how in METHODS.items()}
    return fastest(entrants, model, garnet(200), truth, best)


if __name__ == "__main__":
    letter = Path(sys.argv[1])
    letter.write_bytes(pickle.dumps(_contest(*pickle.loads(letter.read_bytes()))))
