import numpy as np
import pytest

import dpsolve

TWO = "kind: mdp\ngamma: 0.5\ntransitions: {a: {x: {reward: 1, to: a}}, b: {x: {reward: 3, to: b}}}\n"
SYSTEM = "kind: system\ngamma: 0\nstates: {x: 0..3}\nlet: {y: x + 1}\nreward: x\n"


@pytest.mark.parametrize(
    ("text", "value"),
    [
        (TWO + "start: {distribution: {a: 1/4, b: 3/4}}", 5),
        (TWO + "start: {distribution: [0.25, 0.75]}", 5),
        (TWO + "start: {distribution: {file: s.csv}}", 5),
        (TWO + "start: {distribution: uniform}", 4),
        (SYSTEM + "start: {distribution: y}", 2),
        (SYSTEM + "start: {distribution: x > 1}", 2.5),
        (SYSTEM + "terminal: x == 0\nstart: {distribution: uniform}", 2),
        ("kind: grid\ngamma: 1\nmap: [S.S.G]\nlegend: {G: {terminal: true}}\ncost: 1", 3),
    ],
)
def test_the_headline_is_the_mean_value(cli, text, value):
    files = {"p.yaml": text, "s.csv": "state,p\nb,0.75\na,0.25\n"}
    assert cli("run p.yaml --format json", files).json["start"] == {"index": None, "value": pytest.approx(value)}
    assert f"mean value {value}" in cli("run p.yaml").out


def test_one_possible_state_is_a_plain_start(build):
    assert build(TWO + "start: {distribution: {b: 1}}").start == 1
    assert build("kind: grid\ngamma: 0\nmap: [S.S]\ncost: 1\nstart: [0, 1]").start == 1
    assert build("kind: system\ngamma: 0\nstates: {distribution: 0..3}\ncost: 1\nstart: {distribution: 2}").start == 2


def test_a_jump_to_the_start_draws_it_anew(build):
    text = "kind: grid\ngamma: 0.5\nmap: [SJ, S.]\nactions: [right]\nlegend: {J: {jump: start}}\nreward: row"
    # The lower start is worth 2, and the upper one v = (v + 2) / 4.
    assert dpsolve.solve(build(text)).values[[0, 2]] == pytest.approx([2 / 3, 2])


def test_each_run_draws_its_start(build):
    runs = dpsolve.simulate(build(TWO + "start: {distribution: [0.25, 0.75]}"), runs=4000)
    assert runs.exact == pytest.approx(5)
    assert np.mean(runs.totals > 4) == pytest.approx(0.75, abs=0.03)


def test_an_export_keeps_the_distribution(cli):
    cli("export p.yaml --output m.npz", {"p.yaml": TWO + "start: {distribution: [0.25, 0.75]}"})
    assert cli("run m.npz --format json").json["start"]["value"] == pytest.approx(5)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (TWO + "start: {distribution: {a: 0.5, b: 0.25}}", "sum to 0.75"),
        (TWO + "start: {distribution: {a: 0.5, c: 0.5}}", "unknown state 'c'"),
        (SYSTEM + "start: {distribution: x - 1}", "is -1 in state 0"),
        (SYSTEM + "start: {distribution: x > 9}", "0 in every state"),
    ],
)
def test_mistakes(refusal, text, cause):
    assert cause in refusal(text)
