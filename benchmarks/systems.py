"""Systems written as formulas: the whole process, from the file to the answer."""

import json
import subprocess
import sys
from pathlib import Path

from benchmarks.measure import DPSOLVE, PROBLEMS, heading, process, row

MODELS = Path(__file__).with_name("models")
SHAPES = [
    ("pendulum, a million states", PROBLEMS / "pendulum.yaml", "points=1001"),
    ("pendulum with noise", MODELS / "windy-pendulum.yaml", "points=400"),
    ("growth", MODELS / "growth.yaml", "points=2000"),
    ("savings", MODELS / "savings.yaml", "points=2000"),
    ("car rental, 80 spaces", PROBLEMS / "car-rental.yaml", "cap=80"),
    ("inventory, ten times as large", MODELS / "inventory.yaml", "capacity=10000"),
    ("seasonal inventory, 200 stages", MODELS / "seasons.yaml", "capacity=300"),
]


def against_scripts() -> None:
    columns = "dpsolve (s)", "script (s)", "times faster", "dpsolve (MiB)", "script (MiB)"
    heading("Formulas against a numpy and QuantEcon script", "model", *columns)
    for file in (MODELS / "inventory.yaml", PROBLEMS / "car-rental.yaml"):
        command, script = [DPSOLVE, "run", file], [sys.executable, "-m", "benchmarks.system_scripts", file.stem]
        value = json.loads(subprocess.check_output([*command, "--format", "json"]))["values"][0]
        if abs(value - float(subprocess.check_output(script))) > 1e-5:
            raise SystemExit(f"{file.stem}: the two answers differ")
        ours, theirs = process(*command), process(*script)
        memory = round(ours.mebibytes), round(theirs.mebibytes)
        row([file.stem, ours.seconds, theirs.seconds, theirs.seconds / ours.seconds, *memory])


def other_shapes() -> None:
    heading("Systems of other shapes", "model", "check (s)", "run (s)", "run (MiB)")
    for name, file, size in SHAPES:
        built, solved = (process(DPSOLVE, command, file, "--set", size, repeats=1) for command in ("check", "run"))
        row([name, built.seconds, solved.seconds, round(solved.mebibytes)])


if __name__ == "__main__":
    against_scripts()
    other_shapes()
