"""From large files to a model: maps, tables, inline transitions, arrays and CSV."""

import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from benchmarks.measure import DPSOLVE, heading, process, row

BRANCHING, ACTIONS = 5, 4
GRID = "kind: grid\ngamma: 0.9\nslip: 0.2\n"


def write_map(folder: Path, cells: int, separator: str = "") -> str:
    side = round(cells**0.5)
    symbols = np.random.default_rng(1).choice([".", "#", "G"], (side, side), p=[0.899, 0.1, 0.001])
    (folder / "map.txt").write_text("\n".join(map(separator.join, symbols.tolist())))
    return GRID + "cost: 1\nmap: {file: map.txt}\nlegend: {G: {terminal: true}}\n"


def write_spaced_map(folder: Path, cells: int) -> str:
    return write_map(folder, cells, " ")


def write_table(folder: Path, cells: int) -> str:
    side = round(cells**0.5)
    np.savetxt(folder / "cost.csv", np.random.default_rng(2).random((side, side)), "%.4f", ",")
    return GRID + "cost: {file: cost.csv}\n"


def random_model(transitions: int) -> tuple[np.ndarray, ...]:
    """For each pair: its state, action, next states, their probabilities, and its reward."""
    random, pairs = np.random.default_rng(3), transitions // BRANCHING
    state, action = np.divmod(np.arange(pairs), ACTIONS)
    targets = random.integers(0, pairs // ACTIONS, (pairs, BRANCHING))
    return state, action, targets, random.dirichlet(np.ones(BRANCHING), pairs), random.random(pairs)


def write_inline(folder: Path, transitions: int) -> str:
    lines = ["kind: mdp", "gamma: 0.9", "transitions:"]
    for state, action, targets, chances, reward in zip(*(x.tolist() for x in random_model(transitions)), strict=True):
        to = dict.fromkeys(targets, 0.0)
        for target, chance in zip(targets, chances, strict=True):
            to[target] += chance
        lines += [f"  {state}:"] * (action == 0) + [f"    a{action}: {{reward: {reward:.3f}, to: {to}}}"]
    return "\n".join(lines)


def write_csv(folder: Path, transitions: int, prefix: str = "", figures: int = 17) -> str:
    state, action, targets, chances, reward = random_model(transitions)
    if figures < 17:  # short rows leave loadtxt the least to do
        chances = np.full_like(chances, 1 / BRANCHING)
    columns = state.repeat(BRANCHING), action.repeat(BRANCHING), targets, chances, reward.repeat(BRANCHING)
    form = f"{prefix}%d,{prefix}%d,{prefix}%d,%.{figures}g,%.3f"
    table = np.column_stack([column.ravel() for column in columns])
    np.savetxt(folder / "model.csv", table, form, header="state,action,next,probability,reward", comments="")
    return "kind: mdp\ngamma: 0.9\nsource: {file: model.csv}\n"


def write_short_csv(folder: Path, transitions: int) -> str:
    return write_csv(folder, transitions, figures=1)


def write_named_csv(folder: Path, transitions: int) -> str:
    return write_csv(folder, transitions, prefix="room_")


def write_npz(folder: Path, transitions: int) -> str:
    state, action, targets, chances, reward = random_model(transitions)
    matrix = {"indptr": np.arange(len(state) + 1) * BRANCHING, "indices": targets.ravel(), "data": chances.ravel()}
    np.savez(folder / "model.npz", states=state, actions=action, reward=reward, **matrix)
    return "kind: mdp\ngamma: 0.9\nsource: {file: model.npz}\n"


Writer = Callable[[Path, int], str]

INPUTS: dict[str, tuple[Writer, int]] = {
    "map, cells": (write_map, 10**6),
    "map with spaces, cells": (write_spaced_map, 10**6),
    "table of costs, cells": (write_table, 10**6),
    "inline YAML, transitions": (write_inline, 10**5),
    ".npz, transitions": (write_npz, 10**6),
}
CSV_TRANSITIONS = 10**7
TABLES: dict[str, tuple[Writer, str]] = {  # with the type that loadtxt reads them as
    "numbered, 17-figure probabilities": (write_csv, "f8"),
    "numbered, short probabilities": (write_short_csv, "f8"),
    "named, 17-figure probabilities": (write_named_csv, "S16,S16,S16,f8,f8"),
}


def save(write: Writer, folder: Path, size: int) -> None:
    (folder / "problem.yaml").write_text(write(folder, size))


@contextmanager
def saved(write: Writer, size: int) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as temporary:
        with ProcessPoolExecutor(1) as elsewhere:  # so that this process stays small
            elsewhere.submit(save, write, Path(temporary), size).result()
        yield Path(temporary)


def csv_beside_loadtxt() -> None:
    title = f"A CSV of {CSV_TRANSITIONS:,} transitions: `dpsolve check`, and parsing alone by numpy.loadtxt"
    heading(title, "states", "dpsolve, CPU s", "MiB", "loadtxt, CPU s", "its MiB", "times as long")
    parse = "import sys, numpy; numpy.loadtxt(sys.argv[1], sys.argv[2], delimiter=',', skiprows=1)"
    for name, (write, dtype) in TABLES.items():
        with saved(write, CSV_TRANSITIONS) as folder:
            ours = process(DPSOLVE, "check", folder / "problem.yaml", repeats=2)
            peer = process(sys.executable, "-c", parse, folder / "model.csv", dtype, repeats=2)
        figures = (figure for usage in (ours, peer) for figure in (usage.cpu_seconds, round(usage.mebibytes)))
        row([name, *figures, ours.cpu_seconds / peer.cpu_seconds])


def main() -> None:
    heading("Reading and building: the whole process of `dpsolve check`", "input", "size", "seconds", "MiB")
    for name, (write, smaller) in INPUTS.items():
        for size in (smaller, 10 * smaller):
            with saved(write, size) as folder:
                usage = process(DPSOLVE, "check", folder / "problem.yaml", repeats=2)
            row([name, f"{size:,}", usage.seconds, round(usage.mebibytes)])
    csv_beside_loadtxt()


if __name__ == "__main__":
    main()
