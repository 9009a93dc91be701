"""The linear program's variables, the program as a file, and a bias from a reference state."""

import re

import numpy as np
import pytest
from scipy.optimize import linprog

import dpsolve
from dpsolve import load, solve

# Hillier and Lieberman, "Introduction to Operations Research": the machine of the chapter on Markov decision processes.
MACHINE = """
kind: mdp
average: true
transitions:
  0: {nothing: {cost: 0, to: {1: 7/8, 2: 1/16, 3: 1/16}}}
  1: {nothing: {cost: 1000, to: {1: 3/4, 2: 1/8, 3: 1/8}}, replace: {cost: 6000, to: 0}}
  2: {nothing: {cost: 3000, to: {2: 1/2, 3: 1/2}}, overhaul: {cost: 4000, to: 1}, replace: {cost: 6000, to: 0}}
  3: {replace: {cost: 6000, to: 0}}
"""
TWO_CLASSES = """
kind: mdp
average: true
start: a
transitions: {a: {go: {to: {b: 0.25, c: 0.75}}}, b: {stay: {to: b, reward: 8}}, c: {stay: {to: c, reward: 4}}}
"""
FREE_LOOP = "{kind: mdp, gamma: 1, terminal: [z], transitions: {a: {stay: {to: a}, go: {to: z, cost: 1}}}}"
ODD_NAMES = """
kind: mdp
gamma: 0.5
transitions: {"a b": {"é": {to: "a+b", reward: 1}, "ü": {to: "a b"}}, "a+b": {"End\\nx": {to: "a b", reward: 2}}}
"""
TEXTS = {"hillier": MACHINE, "two classes": TWO_CLASSES, "free loop": FREE_LOOP, "odd names": ODD_NAMES}
NAMES = ["forest", "grid4x3", "inventory", "machine", "corners", "frozenlake"]


def headline(solution):
    problem, values = solution.problem, solution.values if solution.gain is None else solution.gain
    return problem.at_start(values) if problem.has_start else values.mean()


def test_the_textbooks_shares(cli):
    shown = cli("run p.yaml --method lp --exact --format json", {"p.yaml": MACHINE}).json
    assert shown["occupancy"][1] == {"nothing": pytest.approx(5 / 7), "replace": 0}
    assert shown["fractions"]["occupancy"][2] == {"nothing": "0", "overhaul": "2/21", "replace": "0"}
    assert re.search(r"long-run share(.*\n)+1 +0.714", cli("run p.yaml --method lp").out)
    assert cli("run p.yaml --method lp --format csv").out.startswith("state,value,action,gain,occupancy\n")


@pytest.mark.parametrize("name", [*NAMES, "two classes"])
def test_the_occupancy_earns_the_optimum(build, name):
    problem = build(TEXTS[name]) if name in TEXTS else load(name)
    solution, mdp = solve(problem, "lp"), problem.mdp
    assert problem.sign * mdp.reward[mdp.action >= 0] @ solution.occupancy == pytest.approx(headline(solution))


def test_a_free_loop_is_used_for_ever(build):
    assert solve(build(FREE_LOOP), "lp").occupancy.tolist() == [np.inf, 0]


def optimum_of(text):
    """Read the file with no help from the writer, and solve it."""
    sense, *rows = re.split(r"\n [\w.]+: ", re.sub(r"(?m)^\\.*\n|\nSubject To|\nEnd\n", "", text).replace("\n   ", " "))
    variables = list(dict.fromkeys(re.findall(r"\b[xy]_[\w.]+", " ".join(rows))))
    matrix = np.zeros((len(rows), len(variables)))
    for index, row in enumerate(rows):
        for sign, size, variable in re.findall(r"(-)? ?(\d\S*)? ?\b([xy]_[\w.]+)", row):
            matrix[index, variables.index(variable)] += float(sign + (size or "1"))
    sides, is_bound = np.array([float(row.split()[-1]) for row in rows[1:]]), np.array(["<=" in r for r in rows[1:]])
    sign, a = {"Maximize": -1, "Minimize": 1}[sense], matrix[1:]
    return sign * linprog(sign * matrix[0], a[is_bound], sides[is_bound], a[~is_bound], sides[~is_bound]).fun


@pytest.mark.parametrize("name", [*NAMES, *TEXTS])
def test_the_exported_program_has_the_same_optimum(cli, build, tmp_path, name):
    problem = build(TEXTS[name]) if name in TEXTS else load(name)
    assert cli(f"export {'p.yaml' if name in TEXTS else name} -o p.lp").status == 0
    assert optimum_of((tmp_path / "p.lp").read_text()) == pytest.approx(headline(solve(problem)), rel=1e-5, abs=1e-9)


def test_the_textbooks_relative_values(cli):
    shown = cli("run p.yaml --reference 3 --method pi --trace --q --format json", {"p.yaml": MACHINE}).json
    errors = abs(np.array(shown["values"]) - [-13000 / 3, -3000, -2000 / 3, 0])
    assert (errors <= shown["error_bounds"]).all() and shown["error_bound"] < 1e-6
    assert shown["trace"][0]["values"] == pytest.approx([-4077, -2615, 2154, 0], abs=0.5)
    assert shown["q"][3]["replace"] == pytest.approx(5000 / 3)
    exact = cli("run p.yaml --reference 3 --exact --format json").json
    assert exact["fractions"]["values"] == ["-13000/3", "-3000", "-2000/3", "0"] and exact["error_bound"] < 1e-12


def test_a_policys_relative_values():
    plain, relative = (dpsolve.evaluate(load("machine"), "uniform", reference=s) for s in (None, "worn"))
    assert relative.values == pytest.approx(plain.values - plain.values[1]) and relative.values[1] == 0


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run racing --reference cool", "only the average criterion"),
        ("run cart-pole --reference 0", "only the average criterion"),
        ("run machine --reference wron", "Did you mean 'worn'?"),
        ("export line4 -o p.lp", "no horizon"),
    ],
)
def test_refusals(cli, line, message):
    done = cli(line)
    assert done.status == 2 and message in done.err
