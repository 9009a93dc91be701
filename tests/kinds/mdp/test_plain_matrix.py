import numpy as np
import pytest

import dpsolve

NAMED = "kind: mdp\nstates: [dry, wet]\n"
FILE = "matrix: {file: P.csv}"
TWO = NAMED + "gamma: 0.5\nmatrix: {stay: [[1, 0], [0, 1]], move: [[0, 1], [0, 1]]}\n"


@pytest.mark.parametrize(
    ("text", "table"),
    [
        (NAMED + "matrix: [[0.9, 0.1], [1/2, 1/2]]", ""),
        (NAMED + "params: {p: 0.1, P: [[1 - p, p], [0.5, 0.5]]}\nmatrix: P", ""),
        ("kind: mdp\nmatrix: {dry: {wet: 0.1, dry: 0.9}, wet: [0.5, 0.5]}", ""),
        (NAMED + FILE, "0.9,0.1\n0.5,0.5\n"),
        (NAMED + FILE, ",wet,dry\nwet,0.5,0.5\ndry,0.1,0.9\n"),
        (NAMED + FILE, "wet,dry\n0.5,0.5\n0.1,0.9\n"),
        (NAMED + FILE, "wet,0.5,0.5\ndry,0.1,0.9\n"),
        (NAMED + FILE, ",0,1\n0,0.9,0.1\n1,0.5,0.5\n"),
        ("kind: mdp\n" + FILE, "Weather\r\n\r\nfrom;wet;dry\r\ndry;0,1;0,9\r\nwet;0,5;0,5\r\n"),
        ("kind: mdp\n" + FILE, "dry,wet\n0.9,0.1\n0.5,0.5\n"),
        ("kind: mdp\nparams: {P: {file: P.csv}}\nmatrix: P", ",wet,dry\ndry,0.1,0.9\nwet,0.5,0.5\n"),
    ],
)
def test_ways_of_writing_one_chain(build, text, table):
    problem = build(text, {"P.csv": table})
    assert problem.states.axes[0].levels.tolist() == ["dry", "wet"]
    assert dpsolve.chain(problem).long_run == pytest.approx([5 / 6, 1 / 6])


@pytest.mark.parametrize(
    ("table", "states"),
    [
        ("0.9,0.1\n0.5,0.5\n", [0, 1]),
        ("state,7,3\n3,0.1,0.9\n7,0.5,0.5\n", [3, 7]),
        ("1,2\n0.9,0.1\n0.5,0.5\n", [1, 2]),
        (",1,2\n1,0.9,0.1\n2,0.5,0.5\n", [1, 2]),
    ],
)
def test_numbered_states(build, table, states):
    problem = build("kind: mdp\n" + FILE, {"P.csv": table})
    assert problem.states.axes[0].levels.tolist() == states
    assert dpsolve.chain(problem).long_run == pytest.approx([5 / 6, 1 / 6])


@pytest.mark.parametrize(
    "payoffs",
    [
        "{action: {stay: [1.5, 4], move: [0.5, 4]}}",
        "{step: {wet: 4}, action: {stay: {dry: 1.5}, move: 0.5 * (state == dry)}}",
        "{action: {file: R.csv}}",
    ],
)
def test_payoffs_by_action_and_state(build, payoffs):
    problem = build(TWO + f"reward: {payoffs}", {"R.csv": "state,move,stay\nwet,4,4\ndry,0.5,1.5\n"})
    assert dpsolve.solve(problem).values == pytest.approx([4.5, 8])
    assert dpsolve.solve(problem, exact=True).values.tolist() == [4.5, 8]


def test_a_blank_row_is_an_action_that_is_not_offered(build):
    text = NAMED + "gamma: 0\nmatrix: {a: [[1, 0], [0, 1]], b: [[-, -], [1, 0]]}\nreward: {action: {b: 1}}"
    assert dpsolve.solve(build(text)).policy.tolist() == ["a", "b"]


def test_a_state_may_still_be_called_action(build):
    text = "kind: mdp\ngamma: 0\ntransitions: {action: {go: {to: b}}, b: {go: {to: b}}}\nreward: "
    assert dpsolve.solve(build(text + "{action: 3}")).values.tolist() == [3, 0]
    assert dpsolve.solve(build(text + "{action: 3, b: 1}")).values.tolist() == [3, 1]


def test_a_report_may_use_the_action(build):
    problem = build(TWO + "reward: 0\nstart: dry\nreport: {stays: action == stay, depth: {wet: 2}}")
    assert dpsolve.chain(problem, "uniform").means == pytest.approx({"stays": 0.5, "depth": 2})
    assert np.isclose(dpsolve.chain(problem, "stay", exact=True).means["stays"], 1)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (NAMED + "matrix: [[0.9, 0.5], [0.1, 0.5]]", "Transpose"),
        (NAMED + "matrix: [[-1, 1], [2, -2]]", "'events'"),
        (NAMED + "matrix: [[1, 0], [0, 0]]", "'terminal'"),
        (NAMED + "matrix: [[0.9, 0.2], [0.5, 0.5]]", "sum to 1.1"),
        (NAMED + "matrix: [[1]]", "2 states need"),
        (NAMED + FILE, "'damp'"),
        (TWO + "reward: {action: [[1, 2], [3, 4]]}", "as many actions as states"),
        (TWO + "reward: {action: {sty: 1}}", "Did you mean 'stay'"),
        (TWO, "neither 'cost' nor 'reward'"),
    ],
)
def test_mistakes(refusal, text, cause):
    assert cause in refusal(text, {"P.csv": ",dry,damp\ndry,1,0\ndamp,0,1\n"})
