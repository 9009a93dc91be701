"""What a class asks of one process, beside one `run`: 100 discounts, 30 submissions, a million simulated steps."""

import json
import subprocess
import tempfile
from pathlib import Path

from benchmarks.measure import DPSOLVE, heading, process, row

ROUNDS = 10


def submissions(folder: Path, count: int) -> list[Path]:
    """The right table, to more and more decimals."""
    values = json.loads(subprocess.check_output([DPSOLVE, "run", "grid4x4", "--format", "json"]))["values"]
    paths = [folder / f"student{number}.csv" for number in range(count)]
    for number, path in enumerate(paths):
        cells = [f"{value:.{3 + number % 6}f}" for value in values]
        path.write_text("".join(",".join(cells[start : start + 4]) + "\n" for start in range(0, 16, 4)))
    return paths


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        tables = submissions(Path(folder), 30)
        jobs = {
            "`run grid4x4`": (["run", "grid4x4"], ""),
            "`compare` over 100 discounts": (
                ["compare", "grid4x4", "--gamma", *((n + 0.5) / 100 for n in range(100))],
                3,
            ),
            "`grade` of 30 submissions": (["grade", "grid4x4", "--within", 0.01, "--values", *tables], 3),
            "`simulate` of a million steps": (
                ["simulate", "grid4x4", "--runs", 10_000, "--steps", 100, "--start", "0,0"],
                5,
            ),
        }
        # Taking turns spreads the machine's noise over all the commands.
        rounds = [[process(DPSOLVE, *words, repeats=1) for words, _ in jobs.values()] for _ in range(ROUNDS)]
    best = [min(runs).seconds for runs in zip(*rounds, strict=True)]
    heading("Coursework", "whole process", "seconds", "times one `run`", "target")
    for (name, (_, target)), seconds in zip(jobs.items(), best, strict=True):
        row([name, seconds, seconds / best[0], target and f"at most {target}"])


if __name__ == "__main__":
    main()
