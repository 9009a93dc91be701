"""Every output records its params, and a trace shows each method's working."""

import pytest

# Hillier and Lieberman's machine. Policy iteration starts from replacing it only when it is broken.
MACHINE = """
kind: mdp
average: true
transitions:
  0: {nothing: {cost: 0, to: {1: 7/8, 2: 1/16, 3: 1/16}}}
  1: {nothing: {cost: 1000, to: {1: 3/4, 2: 1/8, 3: 1/8}}, replace: {cost: 6000, to: 0}}
  2: {nothing: {cost: 3000, to: {2: 1/2, 3: 1/2}}, overhaul: {cost: 4000, to: 1}, replace: {cost: 6000, to: 0}}
  3: {replace: {cost: 6000, to: 0}}
"""
PARAMS = "{kind: line, states: 2, gamma: 0.5, params: {c: 1, twice: 2 * c, row: [1, 2.5], d: 7}, cost: twice}"


@pytest.mark.parametrize("command", ["run", "explain", "simulate", "evaluate --policy uniform", "turnpike"])
def test_params_are_recorded(cli, command):
    name, _, rest = command.partition(" ")
    line = f"{name} grid4x3 --set living=-0.5 {rest}"
    assert cli(f"{line} --format json").json["params"] == {"living": -0.5}
    assert "params: living = -0.5" in cli(line).out


def test_a_comparison_records_the_params_of_each_setting(cli):
    first, second = cli("compare p.yaml --set c=1,2 --format json", {"p.yaml": PARAMS}).json
    assert (first["params"]["twice"], second["params"]) == (2, {"c": 2, "twice": 4, "row": [1, 2.5], "d": 7})
    assert "params: row = [1, 2.5], d = 7\n" in cli("compare p.yaml --set c=1,2").out


def test_each_sweep_has_its_greedy_policy(cli):
    trace = cli("run grid4x4 --iterations 4 --trace --format json").json["trace"]
    for step in trace:
        assert step["policy"] == cli(f"run grid4x4 --iterations {step['k']} --format json").json["policy"]
    assert trace[0]["policy"] != trace[4]["policy"]
    assert "1,cool,2.0,fast" in cli("run racing --iterations 2 --trace --format csv").out


def test_each_policy_of_policy_iteration_has_its_gain(cli):
    trace = cli("run p.yaml --method pi --trace --format json", {"p.yaml": MACHINE}).json["trace"]
    assert [step["gain"][0] for step in trace[:2]] == pytest.approx([25000 / 13, 5000 / 3])
    assert "gain 1923.08 1666.67" in " ".join(cli("run p.yaml --method pi").out.split())
