"""The whole command on large slippery grids, from the YAML file to the written answer."""

import sys
import tempfile
from pathlib import Path

from benchmarks.measure import DPSOLVE, heading, process, row

GRID = """
kind: grid
size: [{side}, {side}]
gamma: 0.99
slip: 0.2
reward: -1
cells: [{{at: [{middle}, {middle}], terminal: true}}]
"""

QUANTECON = """
import sys
import numpy as np
from quantecon.markov import DiscreteDP
from benchmarks import workloads

model = workloads.maze(int(sys.argv[1]), walls=-1, gamma=0.99)
result = DiscreteDP(model.reward, model.P, 0.99, model.states, model.actions).solve("mpi", epsilon=2e-6, max_iter=10**6)
np.savetxt(sys.argv[2], np.column_stack([result.v, result.sigma]), "%.17g,%d")
"""

if __name__ == "__main__":
    heading("Large grids: the whole process", "job", "states", "seconds", "MiB")
    with tempfile.TemporaryDirectory() as folder:
        problem, output = Path(folder, "grid.yaml"), Path(folder, "answer")
        for side, formats, repeats in (1000, ["text", "csv", "json"], 2), (3163, ["csv"], 1):
            problem.write_text(GRID.format(side=side, middle=side // 2))
            for name in formats:
                usage = process(DPSOLVE, "run", problem, "--format", name, "--output", output, repeats=repeats)
                row([f"`dpsolve run --format {name}`", f"{side**2:,}", usage.seconds, round(usage.mebibytes)])
            if side == 1000:
                usage = process(sys.executable, "-c", QUANTECON, side, output, repeats=1)
                row(["a numpy and QuantEcon script, to CSV", f"{side**2:,}", usage.seconds, round(usage.mebibytes)])
