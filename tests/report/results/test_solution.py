"""What `run` shows, on the screen and in JSON and CSV."""

import csv
import io
import re

import numpy as np
import pytest

import dpsolve
from dpsolve.loading import bundled

TWO_VARIABLES = """
kind: system
gamma: 0.5
states: {stock: 0..2, mode: [idle, busy]}
actions: {buy: 0..2 - stock, rest: [no, yes]}
exclude: stock == 0 and mode == busy
terminal: stock == 2 and mode == busy
next: {stock: stock + buy}
reward: stock
"""
NAMED = """
kind: mdp
gamma: 0.5
terminal: [end]
transitions:
  "=cmd()": {"\\e[31mgo": {reward: 1, to: end}, "[b]a,b": {reward: 1, to: end}}
"""


def rows_of(done):
    return list(csv.DictReader(io.StringIO(done.out)))


def answer(done):
    """The words of each line from the heading of the final tables on."""
    return [line.split() for line in re.split(r"(?m)^(?:Optimal values|After \d).*\n\n", done.out)[1].splitlines()]


def test_the_lectures_eighteen_tables_stand_three_abreast(cli):
    out = cli("run grid4x4 --stop-change 1").out
    assert re.findall(r"k = (\d+)", out) == list(map(str, range(18)))
    assert re.search(r"k = 15, change 1.14 +k = 16, change 1.03 +k = 17, change 0.927\n", out)
    assert "Optimal" not in out and "Converged" not in out
    assert out.endswith("Not converged: value iteration, 17 iterations, error ≤ 8.4\n")  # 50 * 0.9^17 = 8.34


def test_values_stand_beside_arrows_with_walls_exits_and_the_start(cli):
    done = cli("run grid4x3 --show none")
    assert [" ".join(words) for words in answer(done)[2:5]] == [
        "0 0.812 0.868 0.918 1.000 0 → → → E",
        "1 0.762 # 0.660 -1.000 1 ↑ # ↑ E",
        "2 0.705 0.655 0.611 0.388 2 ↑ ← ← ←",
    ]
    assert "# wall, E exit" in done.out and "Start [2,0]: value 0.70531, action up" in done.out


def test_ties_and_terminals_in_ascii(cli):
    rows = [words[6:] for words in answer(cli("run corners --ascii"))[2:6]]
    assert rows == [["T", "<", "<", "v<"], ["^", "^<", "^v<>", "v"], ["^", "^v<>", "v>", "v"], ["^>", ">", ">", "T"]]


@pytest.mark.parametrize(("show", "shown"), [("0..2,5,last", "0 1 2 5 30"), ("28..", "28 29 30"), ("none", "")])
def test_show_chooses_iterations_and_stages(cli, show, shown):
    for options in ("--iterations 30", "--horizon 30"):
        assert re.findall(r"k = (\d+)", cli(f"run grid4x4 {options} --show {show}").out) == shown.split()


def test_each_stage_and_each_policy_has_its_arrows(cli):
    assert cli("run grid4x4 --horizon 3").out.count("  policy") == 3 + 1
    policies = cli("run grid4x4 --method pi --trace --format json").json["trace"]
    assert cli("run grid4x4 --method pi").out.count("  policy") == len(policies) + 1
    assert policies[-1]["policy"][-1] == "stay"


def test_gains_that_differ_get_a_column(cli):
    apart = "{kind: mdp, average: true, transitions: {a: {stay: {reward: 1, to: a}}, b: {stay: {reward: 2, to: b}}}}"
    done = cli("run p.yaml --show none", {"p.yaml": apart})
    assert answer(done)[:3] == [["state", "gain", "bias", "policy"], ["a", "1", "0", "stay"], ["b", "2", "0", "stay"]]
    assert [row["gain"] for row in rows_of(cli("run p.yaml --format csv"))] == ["1.0", "2.0"]
    assert "an average cost of -5 per step" in cli("run grid4x4 --average").out


def test_q_values_in_every_format(cli):
    assert re.search(r"warm +2.50\* +-10.00\n", cli("run racing --q").out)
    expected = [{"slow": 2.75, "fast": 3.5}, {"slow": 2.5, "fast": -10}, {}]
    assert cli("run racing --q --format json").json["q"] == list(map(pytest.approx, expected))
    assert [row["q[fast]"] for row in rows_of(cli("run racing --q --format csv"))] == ["3.5", "-10.0", ""]


def test_several_variables(cli):
    result = cli("run p.yaml --q --format json", {"p.yaml": TWO_VARIABLES}).json
    assert result["states"][:2] == [{"stock": 0, "mode": "idle"}, {"stock": 1, "mode": "idle"}]
    assert result["policy"][0] == {"buy": 2, "rest": "no"} and result["policy"][-1] is None
    assert result["optimal_actions"][0] == [{"buy": 2, "rest": "no"}, {"buy": 2, "rest": "yes"}]
    assert result["q"][0]["buy=2,rest=yes"] == pytest.approx(2)
    first = rows_of(cli("run p.yaml --format csv"))[0]
    assert (first["stock"], first["mode"], first["action"]) == ("0", "idle", "buy=2,rest=no")
    assert answer(cli("run p.yaml"))[1][:3] == ["stock\\mode", "idle", "busy"]


def test_a_continuous_state_qualifies_the_bound(cli):
    problem = "{kind: system, gamma: 0.5, states: {x: {from: 0, to: 1, points: 3}}, actions: {u: [0]}, cost: x}"
    assert "discretised model" in cli("run p.yaml", {"p.yaml": problem}).out


def test_csv_has_a_row_per_stage_and_state(cli):
    rows = [list(row.values()) for row in rows_of(cli("run line4 --format csv"))]
    assert len(rows) == 16 and rows[0] == ["0", "1", "-7.0", "1"] and rows[-1] == ["3", "4", "-10.0", ""]


@pytest.mark.parametrize("format", ["text", "json", "csv", "markdown", "latex", "html"])
def test_names_stay_text(cli, format):
    done = cli(f"run p.yaml --q --format {format}", {"p.yaml": NAMED})
    assert (
        done.status == 0 and "\x1b" not in done.out and "31mgo" in done.out and not re.search("(?m)^=.*,1.0", done.out)
    )


def test_chunks_join_up_wherever_the_terminal_states_fall(cli, monkeypatch):
    line = "{kind: line, states: 12, actions: [-1, 1], terminal: [0, 1, 2, 5, 7, 8, 11], gamma: 0.5, cost: 1}"
    whole = cli("run p.yaml --q --format json", {"p.yaml": line})
    assert whole.json["optimal_actions"] == [[], [], [], [-1], [1], [], [-1, 1], [], [], [-1], [1], []]
    for size in (1, 2, 5):
        monkeypatch.setattr("dpsolve.report.results.solution_data.CHUNK", size)
        assert cli("run p.yaml --q --format json").out == whole.out


def test_a_large_grid_is_sampled_and_summed_up(cli):
    grid = "{kind: grid, size: [41, 61], horizon: 1, cost: 100 * row + col, cells: [{at: [5, 10], wall: true}]}"
    done = cli("run p.yaml", {"p.yaml": grid})
    assert ["5", "500", "#", "520", "530", "540", "550", "560"] in [words[:8] for words in answer(done)]
    assert re.search(r"highest value +4060 in state \[40,60\]", done.out) and len(done.out.splitlines()) < 45
    assert " 3917 " in cli("run p.yaml --full").out


@pytest.mark.parametrize("name", ["cliff", "windy", "forest", "machine", "grid4x3 --horizon 3", "cart-pole"])
def test_pages_fit_eighty_columns(cli, name):
    done = cli(f"run {name} --q --digits 6")
    assert done.status == 0 and max(map(len, done.out.splitlines())) <= 80


def test_examples_lists_every_bundled_problem(cli):
    assert {row["name"] for row in cli("examples --format json").json} == set(bundled())


def test_python_gives_what_the_command_prints(cli):
    problem = dpsolve.load("grid4x4", gamma=0.5)
    solution = dpsolve.solve(problem)
    assert dpsolve.render(solution, "json") == cli("run grid4x4 --gamma 1/2 --format json").out
    assert np.allclose(solution.values[-2:], [-1, -10])
    assert "<table" in problem._repr_html_() and "background:#" in solution._repr_html_()


@pytest.mark.parametrize(
    "call",
    [
        lambda: dpsolve.solve("grid4x4"),
        lambda: dpsolve.render(dpsolve.load("grid4x4"), "json"),
        lambda: dpsolve.load("grid4x4", gamma="0.9"),
        lambda: dpsolve.solve(dpsolve.load("grid4x4"), tol=float("nan")),
        lambda: dpsolve.from_arrays(np.ones((1, 1, 1)), reward=[[1]]),
    ],
)
def test_python_refuses_bad_arguments(call):
    with pytest.raises(dpsolve.InputError):
        call()


def test_an_action_has_one_column_however_its_pairs_are_coded():
    problem = dpsolve.from_pairs([0, 0, 1, 1], [0, 1, 1, 0], np.eye(2)[[0, 1, 0, 1]], reward=[1, 0, 2, 3], gamma=0)
    table = dpsolve.render(dpsolve.solve(problem), "csv", q=True).splitlines()
    assert table == ["state,value,action,q[0],q[1]", "0,1.0,0,1.0,0.0", "1,3.0,0,3.0,2.0"]


def test_a_table_that_has_not_converged_says_so(cli):
    assert cli("run grid4x4 --iterations 17 --format csv").err.endswith("17 iterations, error ≤ 8.4\n")
    assert cli("run grid4x4 --format csv").err == ""


def test_row_numbers_stand_apart_from_whole_values(cli):
    assert "\n0  -14 -13 -12 " in cli("run cliff --show none").out


def test_no_method_is_said_to_finish_steps_that_are_not_shown(cli):
    wide = "{kind: grid, size: [2, 30], gamma: 0.99, reward: col}"
    assert "Finished by" in cli("run grid4x4").out and "Finished by" not in cli("run p.yaml", {"p.yaml": wide}).out


@pytest.mark.parametrize("ask", ["evaluate", "explain", "simulate", "grade"])
def test_python_mistakes_are_input_errors(ask):
    with pytest.raises(dpsolve.InputError, match="a problem was expected"):
        getattr(dpsolve, ask)("racing", "slow")
    with pytest.raises(dpsolve.InputError, match="Did you mean 'iterations'"):
        getattr(dpsolve, ask)(dpsolve.load("racing"), "slow", iteration=2)
