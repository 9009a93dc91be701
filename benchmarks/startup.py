"""The whole process on the lecture's 4x4 grid, beside its imports and a QuantEcon script for the same grid."""

import json
import subprocess
import sys

from benchmarks.measure import DPSOLVE, heading, process, row

ROUNDS = 20

BARE_IMPORTS = "import numpy, yaml, typer, pydantic, rich"
# pydantic and rich import almost nothing until a class of theirs is asked for.
USABLE_IMPORTS = "import numpy, yaml, typer, rich.console; from pydantic import BaseModel, TypeAdapter"
# dpsolve stops idle BLAS threads from spinning. On a busy machine that alone flatters its ratio.
QUIET_BLAS = "import os; os.environ['OPENBLAS_THREAD_TIMEOUT'] = '20'; "

QUANTECON = """
import numpy as np
from quantecon.markov import DiscreteDP

cost = np.array([[1, 1, 0, 0], [1, 1, 0, 0], [0, 0, 3, 3], [0, 0, 3, -5]])
reward, P = np.full((16, 5), -np.inf), np.zeros((16, 5, 16))
for row, col in np.ndindex(4, 4):
    for action, (down, right) in enumerate([(0, 0), (-1, 0), (1, 0), (0, -1), (0, 1)]):
        if 0 <= row + down < 4 and 0 <= col + right < 4:
            reward[4 * row + col, action] = -cost[row, col] - (action > 0)
            P[4 * row + col, action, 4 * (row + down) + col + right] = 1
print((-DiscreteDP(reward, P, 0.9).solve("policy_iteration").v).tolist())
"""

COMMANDS = {
    f"`{BARE_IMPORTS}`": [sys.executable, "-c", BARE_IMPORTS],
    "the same, with dpsolve's BLAS setting": [sys.executable, "-c", QUIET_BLAS + BARE_IMPORTS],
    "the same, with pydantic's `BaseModel` and rich's console": [sys.executable, "-c", USABLE_IMPORTS],
    "`dpsolve run grid4x4`": [DPSOLVE, "run", "grid4x4"],
    "`dpsolve run grid4x4 --format json`": [DPSOLVE, "run", "grid4x4", "--format", "json"],
    "a QuantEcon script for the same grid": [sys.executable, "-c", QUANTECON],
}


def main() -> None:
    *_, ours, theirs = COMMANDS.values()
    pairs = zip(
        json.loads(subprocess.check_output(ours))["values"], json.loads(subprocess.check_output(theirs)), strict=True
    )
    assert all(abs(a - b) <= 1e-6 for a, b in pairs), "the answers differ"

    # Taking turns spreads the machine's noise over all the commands.
    rounds = [[process(*command, repeats=1) for command in COMMANDS.values()] for _ in range(ROUNDS)]
    best = [min(runs) for runs in zip(*rounds, strict=True)]
    heading("Start-up", "whole process", "seconds", "times the bare imports", "MiB")
    for name, usage in zip(COMMANDS, best, strict=True):
        row([name, usage.seconds, usage.seconds / best[0].seconds, round(usage.mebibytes)])


if __name__ == "__main__":
    main()
