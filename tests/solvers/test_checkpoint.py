"""A run that is stopped and resumed gives the same answer, and only its own model may resume it."""

import shutil
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import dpsolve
from dpsolve.solvers import finite_horizon

STOCK = """
kind: system
gamma: 0.9
params: {price: 3}
states: {x: 0..5}
actions: {u: 0..5 - x}
noise: {d: {poisson: 2}}
next: {x: "max(x + u - d, 0)"}
reward: price * min(x + u, d) - u
"""
FILES = {"p.yaml": STOCK}


@pytest.fixture(autouse=True)
def hearing_ctrl_c():
    """A shell starts a background job with SIGINT ignored."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


def stopped_at(problem, k):
    def stop(iteration, bound):
        if iteration == k:
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        dpsolve.solve(replace(problem, options=problem.options._replace(progress=stop)), checkpoint="c.npz")


def iterations_of(problem, **options):
    seen = []
    watched = replace(problem, options=problem.options._replace(progress=lambda k, bound: seen.append(k)))
    return dpsolve.solve(watched, checkpoint="c.npz", **options), seen


@pytest.mark.parametrize(("operator", "settings"), [("sparse", {}), ("factored", {"average": True})])
def test_a_resumed_run_goes_on_from_the_saved_iterate(build, operator, settings):
    problem = build(STOCK + "solver: {method: vi, tol: 1e-10}", **settings)
    problem = replace(problem, options=problem.options._replace(operator=operator))
    stopped_at(problem, 3)
    (resumed, seen), whole = iterations_of(problem), dpsolve.solve(problem)
    assert (seen[0], resumed.iterations) == (3, whole.iterations)
    np.testing.assert_allclose(resumed.values, whole.values, atol=1e-9)


def test_a_horizon_resumes_at_a_stage_with_its_bounds(build, monkeypatch):
    monkeypatch.setattr(finite_horizon, "all_stages_fit", lambda *sizes: False)
    problem = build(STOCK.replace("- u\n", "- u * (1 + t / 9)\n"), horizon=9)
    stopped_at(problem, 5)
    (resumed, seen), whole = iterations_of(problem), dpsolve.solve(problem)
    assert seen[0] == 4
    np.testing.assert_equal(*((s.values, s.error_bounds, s.policy) for s in (resumed, whole)))
    with pytest.warns(dpsolve.InputWarning, match="starts again"):
        assert len(iterations_of(problem, trace=True)[0].stages) == 10


@pytest.mark.parametrize("stop", ["--iterations 12", "--stop-change 0.01", "--method gs --iterations 7", ""])
def test_a_rerun_gives_the_same_iterate(cli, stop):
    plain = cli(f"run p.yaml {stop} --format json", FILES).json
    for _ in range(2):
        rerun = cli(f"run p.yaml {stop} --format json --checkpoint c").json
        assert (rerun["values"], rerun["policy"]) == (pytest.approx(plain["values"], abs=2e-6), plain["policy"])
    assert cli(f"run p.yaml {stop} --checkpoint c").status == 0


@pytest.mark.parametrize(
    ("options", "text"),
    [
        ("--gamma 0.8", STOCK),
        ("--set price=4", STOCK),
        ("", STOCK.replace("poisson: 2", "poisson: 2.1")),
        ("--iterations 50", STOCK),
    ],
)
def test_a_checkpoint_of_another_model_is_refused_and_kept(cli, options, text):
    assert cli("run p.yaml --checkpoint c --method vi --max-iter 3", FILES).status == 3
    saved = Path("c").read_bytes()
    done = cli(f"run p.yaml --checkpoint c {options}", {"p.yaml": text})
    assert (done.status, Path("c").read_bytes()) == (2, saved)
    assert "another model" in done.err
    assert cli("run p.yaml --checkpoint c", {"p.yaml": f"# a remark\nname: stock\n{STOCK}"}).status == 0


def test_a_changed_table_makes_another_model(cli):
    files = {"p.yaml": "{kind: line, states: 3, gamma: 0.9, cost: {file: c.csv}}", "c.csv": "1,2,3"}
    assert cli("run p.yaml --checkpoint c", files).status == 0
    assert "another model" in cli("run p.yaml --checkpoint c", {"c.csv": "1,2,4"}).err


def test_another_file_is_never_overwritten(cli):
    done = cli("run p.yaml --checkpoint p.yaml", FILES)
    assert (done.status, Path("p.yaml").read_text()) == (2, STOCK)
    np.savez("later.npz", dpsolve_checkpoint=99)
    assert "Upgrade dpsolve" in cli("run p.yaml --checkpoint later.npz").err


def test_a_checkpoint_of_format_1_opens(cli):
    shutil.copy(Path(__file__).parent / "checkpoint-1.npz", "c.npz")
    resumed = cli("run p.yaml --checkpoint c.npz --method vi --trace --format json", FILES).json
    assert (resumed["trace"][0]["k"], resumed["converged"]) == (3, True)


def test_sigterm_saves_before_it_ends_the_process(build):
    problem = build(STOCK)
    script = (
        "import dataclasses, dpsolve, signal\n"
        "problem = dpsolve.load('p.yaml')\n"
        "options = problem.options._replace(progress=lambda k, _: k == 6 and signal.raise_signal(signal.SIGTERM))\n"
        "dpsolve.solve(dataclasses.replace(problem, options=options), checkpoint='c.npz')"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGTERM
    assert iterations_of(problem)[1][0] == 6
