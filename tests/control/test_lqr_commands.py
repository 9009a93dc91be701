import csv
import io
from functools import reduce
from pathlib import Path

import numpy as np
import pytest
import yaml
from scipy.linalg import expm

import dpsolve

CASES = yaml.safe_load(Path(__file__).with_name("cases.yaml").read_text())
SCALAR = "A: 1, B: 1, Q: 1, R: 1"
PAIR = "A: [[1, 1], [0, 1]], B: [0, 1]"


@pytest.fixture
def run(cli):
    return lambda keys, options="--format json": cli(f"run p.yaml {options}", {"p.yaml": f"{{kind: lqr, {keys}}}"})


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_worked_cases(cli, case):
    done = cli("run p.yaml --format json", {"p.yaml": yaml.safe_dump({"kind": "lqr"} | case["problem"])})
    assert done.status == (3 if "says" in case else 0)
    assert case.get("says", "") in " ".join(done.err.split())
    for path, expected in case.get("expect", {}).items():
        found = reduce(lambda part, key: part[int(key) if key.isdigit() else key], path.split("."), done.json)
        np.testing.assert_allclose(found, expected, rtol=1e-8, atol=1e-12)


@pytest.mark.parametrize(
    ("keys", "says"),
    [
        ("A: 1, B: 1, Q: -5, R: 1, stabilize: true", "negative eigenvalue"),
        ("A: 1, B: 1, Q: -5, R: 1, horizon: 2", "negative eigenvalue (-4)"),
        ("A: 0.9, B: 1, Q: -0.02, R: 1, stabilize: true", "no minimum"),
        ("A: 1, B: 1, Q: 1, R: 0, r: 1, horizon: 1", "unbounded below"),
        ("A: 1, B: [[1, 0]], Q: 1, R: 0, r: [0, 1e-9]", "unbounded below"),
        ("A: 1, B: 1, Q: 0, R: 1, q: 1", "linear term"),
        ("A: 2, B: 0, Q: 0, R: 1, stabilize: true", "No gain stabilises"),
        ("A: 2, B: 0, Q: 1, R: 1, gamma: 0.25", "too fast for the discount"),
        ("A: [[0, 1], [-1, 0]], B: 0, Q: 1, R: 1", "0 ± 1i (in x1, x2) cannot be controlled"),
        ("A: 1.2, B: 0, Q: 1, R: 1, gamma: 0.5, stabilize: true", "leaves the mode with eigenvalue 1.2 undamped"),
        ("A: 2, B: 0, Q: 1, R: 1, horizon: 600", "1e308"),
        ("A: 2, B: 1, Q: 0, R: 1, stabilize: true, solver: {method: vi}", "another root"),
        ("A: 0.5, B: 1, Q: 1, R: 0, r: 1, solver: {method: vi}", "though the limit has"),
        ("A: 1, B: 1e-9, Q: 1, R: 1, solver: {method: vi}", "too slow"),
        ("A: 1, B: 0, Q: 1, R: 1, solver: {stop_change: 0.5}", "cannot be controlled"),
        (f"{SCALAR}, solver: {{method: vi, max_iter: 2}}", "in 2 iterations"),
    ],
)
def test_no_answer_is_explained(run, keys, says):
    done = run(keys)
    assert done.status == 3
    assert says in " ".join(done.err.split())


@pytest.mark.parametrize(
    ("keys", "says"),
    [
        ("A: [[1, 1], [0, 1]], B: [[0], [1], [2]], Q: 1, R: 1", "B must be 2 x 1, but it is 3 x 1"),
        ("A: [[1, 1]], B: 1, Q: 1, R: 1", "A must be square"),
        (f"{PAIR}, Q: [1, 2], R: 1", "{diag: [..]}"),
        (f"{PAIR}, Q: [[1, 2], [0, 1]], R: 1", "row 1, column 2 is 2"),
        (f"{PAIR}, Q: 1, R: 1, N: 1", "N must be 2 x 1, but it is one number"),
        (f"{PAIR}, Q: 1, R: 1, start: [1, 2, 3]", "start must be a list of 2"),
        (f"{SCALAR}, W: -1", "covariance"),
        (f"{SCALAR}, c: inf", "finite"),
        (f"{SCALAR}, c: []", "empty"),
        (f"{SCALAR}, c: t", "horizon"),
        (f"{SCALAR}, c: {{stages: [1, 2]}}", "no horizon"),
        (f"{SCALAR}, horizon: 2, target: {{stages: [1, 2]}}", "must have 3 stages, but it has 2"),
        (f"{SCALAR}, horizon: 3, c: sqrt(1 - t)", "t = 2"),
        (f"{SCALAR}, P0: 1, Qf: 1", "another name"),
        (f"{SCALAR}, continuous: {{dt: 0}}", "above 0"),
    ],
)
def test_mistakes_are_located(run, keys, says):
    done = run(keys)
    assert done.status == 2
    assert "p.yaml:1:" in done.err
    assert says in " ".join(done.err.split())


def test_a_method_that_does_not_apply_names_those_that_do(run):
    done = run(SCALAR, "--method lp")
    assert (done.status, "vi" in done.err) == (2, True)


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ("A: 3, B: 1, Q: 2, R: 1, N: 1, gamma: 0", {"P": [[1]], "K": [[1]]}),
        ("A: 2, B: [[1, 2]], Q: 1, R: 0", {"P": [[1]], "K": [[0.4], [0.8]]}),
        ("A: 2, B: 1, Q: 0, R: 0", {"P": [[0]], "K": [[0]], "stable": False}),
        ("A: 2, B: 1, Q: 0, R: 0, stabilize: true", {"P": [[0]], "stable": True}),
        ("A: 1.2, B: 1, Q: 0, R: 1, q: 1, gamma: 0.8", {"p": [25], "k": [20], "constant": -2000}),
        (f"{PAIR}, Q: 1, R: 1, target: [1e9, 0]", {"average_cost": 0}),
        (f"{SCALAR}, W: 1, horizon: 1, P0: 2, gamma: 0.5", {"P": [[1.5]], "constant": 1}),
        (f"{SCALAR}, horizon: 0, P0: 2", {"P": [[2]]}),
        (f"{SCALAR}, solver: {{iterations: 2}}", {"P": [[1.5]], "K": [[0.6]], "converged": False}),
        (f"{SCALAR}, horizon: 5, solver: {{iterations: 2}}", {"P": [[1.5]], "K": [[0.6]], "converged": False}),
        (f"{SCALAR}, solver: {{stop_change: 0.2}}", {"P": [[1.6]], "iterations": 3}),
        ("A: 1, B: 0, Q: 1, R: 1, solver: {iterations: 7}", {"P": [[7]], "converged": False}),
    ],
)
def test_closed_forms(run, keys, expected):
    done = run(keys)
    assert done.status == 0
    for name, value in expected.items():
        np.testing.assert_allclose(done.json[name], value, rtol=1e-12)


def test_every_way_of_writing_time_agrees(run):
    formulas = "Q: {diag: [1 + t, 2]}, R: (1 + t) * one, target: [t, 0], P0: t, params: {one: [[1]]}"
    listed = "Q: {stages: [{diag: [1, 2]}, 2]}, R: {stages: [1, 2]}, target: {stages: [0, [1, 0], [2, 0]]}, Qf: 2"
    first, second = (run(f"{PAIR}, horizon: 2, {keys}").json for keys in (formulas, listed))
    assert first | {"params": {}} == second
    Q, targets = [np.diag([1, 2]), 2 * np.eye(2)], [[0, 0], [1, 0], [2, 0]]
    problem = dpsolve.lqr([[1, 1], [0, 1]], [0, 1], Q, [[[1]], [[2]]], target=targets, P0=2, horizon=2)
    assert dpsolve.solve(problem).p.tolist() == first["p"]


@pytest.mark.parametrize("dt", [1e-9, 0.1, 30])
def test_sampling_is_the_matrix_exponential(dt):
    rates = np.array([[0, 1, 0], [-4, -0.1, 1e3], [0, 0, 0]])
    step = dpsolve.lqr(rates[:2, :2], rates[:2, 2], 1, 1, dt=dt).stage(0)
    np.testing.assert_allclose(np.hstack([step.A, step.B]), expm(rates * dt)[:2], rtol=1e-10)


@pytest.mark.parametrize("wrong", [{"A": 1j}, {"A": [[1, 2], [3]]}, {"A": None}, {"S": 1}, {"gamma": 2}, {"dt": "x"}])
def test_python_input_is_checked(wrong):
    with pytest.raises(dpsolve.InputError):
        dpsolve.lqr(**{"A": 1, "B": 1, "Q": 1, "R": 1} | wrong)


def test_the_page_states_the_feedback_and_the_loop(run):
    page = " ".join(run("A: 2, B: 1, Q: 0, R: 1, r: 1, start: 3", "").out.split())
    for words in (
        "u = -Kx - k",
        "Average cost per step: -1.",
        "start [3]",
        "Not stable",
        "stabilize: true",
        "residual",
    ):
        assert words in page


def test_the_recursion_is_shown_and_traced(run):
    assert "k = 3" in run(SCALAR, "--method vi").out
    trace = run(SCALAR, "--method vi --trace --format json").json["trace"]
    np.testing.assert_allclose([step["P"][0][0] for step in trace[:4]], [0, 1, 1.5, 1.6])


def test_large_matrices_are_summarised_on_screen_and_whole_in_csv(run):
    keys = f"A: {{diag: {[0.5] * 30}}}, B: 1, Q: 1, R: 1, horizon: 2"
    page = run(keys, "").out
    assert "30 × 30" in page
    assert max(map(len, page.splitlines())) <= 80
    rows = list(csv.DictReader(io.StringIO(run(keys, "--format csv").out)))
    P = {(row["row"], row["col"]): float(row["value"]) for row in rows if (row["t"], row["name"]) == ("0", "P")}
    assert (len(P), P["29", "29"], P["0", "1"]) == (900, 1.125, 0)
