"""Large versions of bundled systems: the factored operator beside the stored model, and on one rank beside two."""

import shutil
import sys
from pathlib import Path

from benchmarks.measure import DPSOLVE, heading, process, row

# Each with its params, and whether the stored model fits in a few GiB.
MODELS = [
    ("perishable", {"most": 22, "mean": 8}, True),
    ("lost-sales", {"position": 160, "most": 50, "mean": 30}, True),
    ("platelets", {"most": 40, "means": "[18, 21, 21, 18, 18, 9, 9]"}, False),
    ("two-products", {"most": 24, "mean_a": 9, "mean_b": 9}, False),
    ("business-cycle", {"points": 17820}, False),
]


def command(name: str, params: dict[str, object], *options: str) -> list[str]:
    return [DPSOLVE, "run", name, *(f"--set={key}={value}" for key, value in params.items()), *options]


if __name__ == "__main__":
    heading("Large systems: the whole process", "model", "operator", "seconds", "CPU seconds", "MiB")
    for name, params, fits in MODELS:
        for operator in ["factored", "sparse"] if fits else ["factored"]:
            usage = process(*command(name, params, "--operator", operator), repeats=1)
            row([name, operator, usage.seconds, usage.cpu_seconds, round(usage.mebibytes)])
    if mpiexec := shutil.which("mpiexec", path=Path(sys.executable).parent) or shutil.which("mpiexec"):
        heading("Ranks of one thread, on two-products", "ranks", "seconds")
        for ranks in 1, 2:
            line = command(*MODELS[3][:2], "--distributed", "--threads", "1")
            row([ranks, process(mpiexec, "-n", ranks, *line, repeats=1).seconds])
