"""The keys that every kind shares, and inline transitions."""

import io
import sys
from math import inf

import numpy as np
import pytest

import dpsolve
from dpsolve.model.criterion import Criterion

LINE = "kind: line\nstates: 2\ncost: 1\n"


@pytest.mark.parametrize(
    ("keys", "settings", "criterion"),
    [
        ("discount: 5e-1", {}, Criterion(0.5)),
        ("horizon: 010", {}, Criterion(1, 10)),
        ("average: true", {}, Criterion(average=True)),
        ("average: true", {"gamma": 0}, Criterion(0)),
        ("average: true", {"horizon": 4}, Criterion(1, 4)),
        ("gamma: 0.5\nhorizon: 3", {"average": True}, Criterion(average=True)),
        ("gamma: 0.5\nhorizon: 3", {"horizon": inf}, Criterion(0.5)),
        ("gamma: 0.5\nhorizon: null\naverage: false", {}, Criterion(0.5)),
        ("", {"gamma": 0.25}, Criterion(0.25)),
        ("gamma: 1 - 1/T\nhorizon: 4", {}, Criterion(0.75, 4)),
        ("gamma: 0.75\nhorizon: 1 / (1 - gamma)", {}, Criterion(0.75, 4)),
        ("params: {g: gamma, r: 1}\ngamma: 1 / (1 + r)", {"params": {"r": "2 + 1"}}, Criterion(0.25)),
        ("params: {T: 3}\nhorizon: T", {"params": {"T": 5}}, Criterion(1, 5)),
    ],
)
def test_criterion(build, keys, settings, criterion):
    assert build(LINE + keys, **settings).criterion == criterion


def test_params_follow_what_is_set(build):
    text = LINE + "params: {a: 1, b: [a, 2 * a], c: {x: sum(b)}, d: gamma * T, v: {file: v.csv}}\nhorizon: 9"
    problem = build(text, {"v.csv": "1\n2\n"}, params={"a": "1/2"}, gamma=0.5, horizon=4)
    np.testing.assert_equal(problem.params, {"a": 0.5, "b": [0.5, 1], "c": {"x": 1.5}, "d": 2, "v": [1, 2]})
    assert problem.reads_criterion
    assert not build(LINE + "gamma: 1/2").reads_criterion


def test_a_param_that_is_the_horizon_follows_the_option(build):
    assert build(LINE + "params: {T: 3, half: T / 2}\nhorizon: T", horizon=8).params == {"T": 8, "half": 4}


def test_solver_block(build):
    keys = "{method: PI, tol: 1e-3, iterations: 2, stop_change: 1/2, max_iter: 1e3, init: 2 * x, init_policy: 1}"
    options = build(LINE + f"gamma: 0.5\nsolver: {keys}").options
    assert options[:5] == ("pi", 1e-3, 2, 0.5, 1000)
    assert (options.init.tolist(), options.init_policy.tolist()) == ([0, 2], [2, 2])


def test_words_stay_words_and_numbers_numbers(cli):
    text = """
        kind: mdp
        gamma: 5e-1
        terminal: [010, 1:30]
        transitions:
          on: {no: {reward: 1e1, to: off}}
          off: {yes: {reward: -.5, to: {off: 1, 010: 0}}}
          7: {1: {to: '7'}}
    """
    result = cli("run p.yaml --format json", {"p.yaml": text}).json
    assert result["states"] == ["on", "off", 7, "010", "1:30"]
    assert result["policy"] == ["no", "yes", 1, None, None]
    assert result["values"] == pytest.approx([9.5, -1, 0, 0, 0])


def one_action(to, more=""):
    return f"{{kind: mdp, gamma: 1, terminal: [b, c], {more} transitions: {{a: {{go: {to}}}}}}}"


def test_payoffs_on_state_action_and_outcome_add_up(build):
    go = "{cost: 10, to: [{state: b, p: 1/4, cost: 400}, {state: c, p: 3/4}]}"
    problem = build(one_action(go, "cost: {a: 1},"))
    assert problem.mdp.reward.tolist() == [-111, 0, 0]
    assert problem.outcomes(0, np.array([0]), np.array([0])).payoff.tolist() == [411, 11]


@pytest.mark.parametrize(
    ("go", "more"),
    [
        ("{to: [{state: a, p: 0.4, reward: 3}, {state: a, p: 0.6, reward: -2}]}", ""),
        ("{reward: 0.1, to: [{state: a, p: 1, reward: 0.2}]}", "reward: -0.3,"),
        ("{reward: -0.7, to: [{state: a, p: 0.7, reward: 1}, {state: a, p: 0.3}]}", ""),
    ],
)
def test_payoffs_that_cancel_are_exactly_zero(build, go, more):
    assert dpsolve.solve(build(one_action(go, more))).values.tolist() == [0, 0, 0]


def test_a_tiny_payoff_is_not_taken_for_rounding(build):
    assert build(one_action("{to: [{state: b, p: 1/2, reward: 1e-30}, {state: c, p: 1/2}]}")).mdp.reward[0] == 5e-31


def test_probabilities_are_rescaled_and_zeros_dropped(build):
    mdp = build(one_action("{reward: 0.1, to: {a: 0.4999999, b: 0.4999999, c: -1e-13}}")).mdp
    assert (mdp.next_state.tolist(), mdp.probability.tolist()) == ([0, 1, 1, 2], [0.5, 0.5, 1, 1])
    assert mdp.reward[0] == 0.1


def test_each_state_keeps_its_own_order_of_actions(build):
    text = (
        "kind: mdp\ngamma: 0.5\ntransitions:\n a: {x: &go {cost: 1, to: a}, y: *go}\n b: {y: {<<: *go, to: b}, x: *go}"
    )
    assert dpsolve.solve(build(text)).policy.tolist() == ["x", "y"]


CLEAN = "kind: mdp\ngamma: 0.5\ntransitions:\n  café:\n    go: {reward: -1, to: café}\n"


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("utf-16-be"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("é:", "e\u0301:"),
        CLEAN.replace("-1", "−1"),
        CLEAN.replace(" ", "\xa0"),
        CLEAN.replace("mdp", "MDP"),
        f"```yaml\n{CLEAN}```\n",
        f"---\n{CLEAN}---\n",
        "# Müller\n".encode("cp1252") + CLEAN.encode(),
    ],
)
def test_files_as_editors_save_them(build, saved):
    problem = build(saved)
    assert (problem.states.axes[0].levels.tolist(), problem.mdp.reward.tolist()) == (["café"], [-1])


def test_standard_input(cli, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    assert cli("run - --format json").json["values"] == pytest.approx([-2])


def test_paths_are_relative_to_the_problem_file(cli, tmp_path):
    (tmp_path / "sub").mkdir()
    files = {"sub/p.yaml": "{kind: line, states: 2, gamma: 0, cost: {file: c.csv}}", "sub/c.csv": "3\n4", "c.csv": "0"}
    assert cli("run sub/p.yaml --format json", files).json["values"] == [3, 4]


def test_a_file_goes_before_a_bundled_problem_of_its_name(cli):
    assert cli("run forest.yaml --format json", {"forest.yaml": CLEAN}).json["states"] == ["café"]


def test_states_of_an_mdp_may_be_named_as_a_grids_payoffs(build, refusal):
    text = "kind: mdp\ngamma: 0.9\nparams: {even: {move: 0.5, bump: 0.5}}\nreward: {move: 1, bump: 2}\ntransitions:\n"
    mdp = build(text + "  move: {go: {to: even}}\n  bump: {go: {to: move}}").mdp
    assert (mdp.reward.tolist(), mdp.probability.tolist()) == ([1, 2], [0.5, 0.5, 1])
    assert "only grids and lines have 'move'" in refusal(text + "  a: {go: {to: a}}")


def test_a_state_may_share_its_name_with_a_param(build):
    text = "kind: mdp\ngamma: 0.9\nparams: {worn: 4, fee: {worn: 1}}\nreward: worn * (state == worn) + fee[worn]\n"
    assert build(text + "transitions: {new: {go: {to: worn}}, worn: {go: {to: new}}}").mdp.reward.tolist() == [1, 5]
