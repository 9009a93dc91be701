"""Every question about a factored problem has the stored model's answer, and is answered without storing it."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from random_systems import random_system

from dpsolve.kinds.system.implicit import ImplicitSystem

SHOP = """
kind: system
gamma: 0.9
states: {stock: 0..6, due: 0..3}
terminal: stock == 6 and due == 3
actions: {order: "0..min(3, 6 - stock)"}
noise: {d: {0: 0.2, 1: 0.5, 3: 0.3}}
next: {stock: "min(max(stock - d, 0) + due, 6)", due: order}
cost: 1.1 * order + 0.3 * stock + 4 * max(d - stock, 0)
start: [2, 1]
"""
RULE = "--policy 'min(max(4 - stock - due, 0), 3)'"


@pytest.fixture
def unstored(monkeypatch):
    def switch():
        def refuse(self, t):
            raise AssertionError("the model was stored")

        monkeypatch.setattr(ImplicitSystem, "is_better_factored", lambda self, criterion: True)
        monkeypatch.setattr(ImplicitSystem, "__call__", refuse)

    return switch


def assert_alike(found, expected):
    if isinstance(expected, dict):
        for key in expected.keys() - {"operator", "iterations", "error_bound", "error_bounds", "seconds", "runs"}:
            assert_alike(found[key], expected[key])
    elif isinstance(expected, list):
        for ours, theirs in zip(found, expected, strict=True):
            assert_alike(ours, theirs)
    else:
        assert found == (pytest.approx(expected, abs=1e-5) if isinstance(expected, float) else expected)


@pytest.mark.parametrize(
    "line",
    [
        "run p.yaml --q",
        "run p.yaml --horizon 3 --q",
        "run p.yaml --iterations 3 --trace",
        f"evaluate p.yaml {RULE} --q",
        f"evaluate p.yaml {RULE} --horizon 3",
        "evaluate p.yaml --policy uniform",
        "explain p.yaml --state 3,1",
        "explain p.yaml --state 3,1 --iterations 2",
        "explain p.yaml --state 3,1 --policy uniform",
        "simulate p.yaml --seed 1 --steps 5",
        f"simulate p.yaml {RULE} --seed 1 --steps 5",
    ],
)
def test_the_json_is_that_of_the_stored_model(line, cli, unstored):
    expected = cli(f"{line} --format json", {"p.yaml": SHOP}).json
    unstored()
    assert_alike(cli(f"{line} --format json").json, expected)


@pytest.mark.parametrize(
    "line",
    [
        *(f"run p.yaml --q --format {name}" for name in ("text", "csv", "markdown", "latex", "html")),
        "run p.yaml --plot p.png",
        "run p.yaml --checkpoint saved.npz",
        "compare p.yaml --gamma 0.5 0.9",
        f"evaluate p.yaml {RULE}",
        "evaluate p.yaml --policy uniform --format csv",
        "explain p.yaml",
        "chain p.yaml --steps 3",
    ],
)
def test_every_output_is_made_without_the_stored_model(line, cli, unstored):
    unstored()
    finished = cli(line, {"p.yaml": SHOP})
    assert finished.status == 0 and finished.out, finished.err


def test_the_operator_is_recorded_and_can_be_forced(cli):
    assert cli("run p.yaml --format json", {"p.yaml": SHOP}).json["operator"] == "sparse"
    assert cli("run p.yaml --operator factored --format json").json["operator"] == "factored"
    assert "kind: system" in cli("run grid4x4 --operator factored").err
    assert "needs the stored model" in cli("run p.yaml --operator factored --method lp").err


@pytest.mark.parametrize(
    "line", ["run p.yaml --method lp", f"grade p.yaml {RULE}", "thresholds p.yaml", "export p.yaml"]
)
def test_what_needs_the_stored_model_gets_it(line, cli, monkeypatch):
    expected = cli(line, {"p.yaml": SHOP})
    monkeypatch.setattr(ImplicitSystem, "is_better_factored", lambda self, criterion: True)
    assert cli(line) == expected


def test_an_action_that_is_not_offered_is_named(cli, unstored):
    unstored()
    assert "'3' is not offered in state" in cli("evaluate p.yaml --policy 3", {"p.yaml": SHOP}).err


def test_check_sizes_a_large_model_from_a_sample(cli):
    text = SHOP.replace("0..6, due: 0..3", "0..999, due: 0..999").replace('"0..min(3, 6 - stock)"', "0..999")
    finished = cli("check p.yaml --format json", {"p.yaml": text})
    [row] = finished.json
    assert (row["operator"], row["states"], row["pairs"]) == ("factored", 10**6, 10**9) and row["MiB"] < 500
    assert "checked in 24 states" in finished.err


MPIEXEC = shutil.which("mpiexec", path=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
ON_RANKS = """
import sys
from dpsolve.cli.app import run
from dpsolve.kinds.system.elimination import assembly, planning
assembly.TILE = planning.TILE = 4  # so that a tiny model has slices to share
print("statuses", [run(["run", file, "--distributed", "-o", f"{file}.json"]) for file in sys.argv[1:]])
"""


@pytest.mark.skipif(MPIEXEC is None, reason="needs mpiexec")
@pytest.mark.parametrize("ranks", [1, 2, 3])
def test_any_number_of_ranks_gives_the_same_answer_or_one_message(ranks, cli, tmp_path):
    files = {f"{seed}.yaml": random_system(seed) for seed in (4, 7)} | {"shop.yaml": SHOP}
    files["finite.yaml"] = SHOP + "horizon: 3\n"
    expected = {name: cli(f"run {name} --format json", files).json for name in files}
    # Only the last rank has the states in which this formula fails, so the file is not stored first.
    (tmp_path / "wrong.yaml").write_text(SHOP.replace("cost: ", "cost: sqrt(8 - stock - due - (order == 1) * 2) + "))
    script = "from dpsolve.kinds.system.implicit import ImplicitSystem as S\nS.is_better_factored = lambda *_: True"
    line = [MPIEXEC, "-n", str(ranks), sys.executable, "-c", script + ON_RANKS, *files, "wrong.yaml"]
    finished = subprocess.run(line, capture_output=True, text=True, timeout=100, check=True)
    assert finished.stdout.count("[0, 0, 0, 0, 2]") == ranks and finished.stderr.count("is not a number") == 1
    for name, stored in expected.items():
        found = json.loads((tmp_path / f"{name}.json").read_text())
        assert found["operator"] == "factored" and found["policy"] == stored["policy"]
        np.testing.assert_allclose(*(np.array(each["values"], float) for each in (found, stored)), rtol=0, atol=2e-6)


@pytest.mark.parametrize(
    "rule",
    [
        "outside: forbid\ncost: u",
        "outside: clip\ncost: u if x + u <= 2 else inf",
        "outside: clip\ncost: u - log(x + u <= 2)",
    ],
)
def test_a_policy_cannot_take_a_forbidden_action(cli, unstored, rule):
    text = "kind: system\ngamma: 0.5\nstates: {x: 0..2}\nactions: {u: 0..1}\nnext: {x: x + u}\n" + rule
    unstored()
    values = cli("evaluate p.yaml --policy uniform --format json", {"p.yaml": text}).json["values"]
    assert values == pytest.approx([8 / 9, 2 / 3, 0], abs=1e-6)
    assert cli("chain p.yaml --policy uniform --format json").json["long_run"] == pytest.approx([0, 0, 1])


@pytest.mark.skipif(MPIEXEC is None, reason="needs mpiexec")
def test_the_other_ranks_wait_until_the_first_has_written(tmp_path):
    line = [MPIEXEC, "-n", "2", sys.executable, "-m", "dpsolve", "run", "perishable", "--distributed"]
    finished = subprocess.run([*line, "--plot", tmp_path / "p.png"], capture_output=True, text=True, timeout=100)
    assert finished.returncode == 0 and finished.stdout.count("Converged") == 1 and (tmp_path / "p.png").exists()
