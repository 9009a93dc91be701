"""A payoff that could never be paid is refused, and a state whose every action is forbidden is worth an infinity."""

from math import inf

import pytest

import dpsolve

GRID = "kind: grid\ngamma: 0.5\nmap: [..G]\nlegend: {G: {terminal: true%s}}\n"
LINE = "kind: line\ngamma: 0.5\nstates: 3\nterminal: [2]\n"
MDP = "kind: mdp\ngamma: 0.5\nterminal: [win]\ntransitions: {a: {x: {to: b}}, b: {x: {to: win}}}\n"
SYSTEM = "kind: system\ngamma: 0.5\nstates: {x: 0..2}\nterminal: x == 2\nnext: {x: x + 1}\n"


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        (GRID % ", step: 10" + "reward: -1", "'exit'"),
        (GRID % "" + "reward: -1\ncells: [{at: [0, 2], step: 3}]", "'enter'"),
        (GRID % "" + "reward: [[-1, -1, 10]]", "'enter'"),
        (GRID % "" + "reward: {[0, 2]: 1}", "'enter'"),
        (GRID % "" + "reward: {final: [[0, 0, 1]]}", "'enter'"),
        (LINE + "cost: [1, 3, 0.5]", "'enter'"),
        (LINE + "cost: {0: 1, 1: 5, 2: 3}", "'enter'"),
        (LINE + "params: {c: [1, 1, 9]}\ncost: c[x]", "'enter'"),
        (LINE + "reward: 10 * (x == 2) - 1", "'enter'"),
        (LINE + "cost: {final: x}", "'enter'"),
        (LINE + "horizon: 2\ncost: {final: [5, 5, 4]}", "'enter'"),
        (MDP + "reward: {win: 10}", "transition"),
        (MDP + "params: {r: {a: 1, b: 9, win: 5}}\nreward: r", "transition"),
        (MDP + "reward: {step: 1, final: {win: 1}}", "transition"),
        (SYSTEM + "reward: {2: 1}", "next.NAME"),
        (SYSTEM + "reward: x == 2", "'end'"),
        (SYSTEM + "reward: {step: 0, final: x}", "next.NAME"),
    ],
)
def test_a_prize_on_a_terminal_state_is_refused(refusal, text, hint):
    message = refusal(text)
    assert "which is terminal" in message and hint in message


@pytest.mark.parametrize(
    "text",
    [
        GRID % ", step: -1" + "reward: -1",
        GRID % ", step: 0" + "reward: [[-1, -1, 10]]",
        GRID % "" + "reward: [[-1, -1, '']]",
        GRID.replace("terminal: true", "exit: 1") % "" + "reward: [[-1, -1, 10]]",
        LINE + "cost: [1, 3, 2]",
        LINE + "cost: [1, 3, 0]",
        LINE + "cost: x^2 + (x > 0)",
        LINE + "cost: {final: 5}",
        LINE + "horizon: 2\ncost: {final: [5, 5, 5]}",
        LINE + "cost: {final: T - x}",
        MDP + "reward: {a: -1, b: -1, win: -1}",
        SYSTEM + "cost: 1 + x",
    ],
)
def test_a_payoff_that_only_extends_to_it_is_not(build, text):
    problem = build(text)
    assert dpsolve.solve(problem).values[2] == (1 if "exit" in text else 0)


@pytest.mark.parametrize("criterion", [{"gamma": 0.5}, {"gamma": 1}, {"horizon": 3}])
@pytest.mark.parametrize(
    "text",
    [
        "kind: line\nstates: 3\nactions: [0, 1]\nterminal: [2]\ncost: [inf, 1, 0]",
        "kind: grid\nmap: [..G]\nactions: [right]\nlegend: {G: {terminal: true}}\ncost: [[inf, 1, 0]]",
        "kind: mdp\nterminal: c\ncost: {a: inf, b: 1}\ntransitions: {a: {x: {to: b}, y: {to: c}}, b: {x: {to: c}}}",
        "kind: system\nstates: {x: 0..2}\nactions: {u: [-1, 1]}\nterminal: x == 2\nnext: {x: x + u}\ncost: 1 / x",
    ],
)
def test_a_state_whose_actions_all_cost_inf_is_worth_inf(build, cli, text, criterion):
    assert dpsolve.solve(build(text, **criterion)).values == pytest.approx([inf, 1, 0])
    for suffix in ("csv", "npz"):
        assert cli(f"export p.yaml --gamma 0.5 -o m.{suffix}").status == 0
        assert dpsolve.solve(dpsolve.load(f"m.{suffix}", **criterion)).values == pytest.approx([inf, 1, 0])


def test_so_is_one_given_as_arrays_whatever_its_rows_hold():
    problem = dpsolve.from_pairs([0, 0, 1], [3, 4, 0], [[0, 0], [0, 0], [0, 1]], reward=[-inf, -inf, 1], gamma=0.5)
    solution = dpsolve.solve(problem)
    assert (solution.values.tolist(), solution.policy.tolist()) == (pytest.approx([-inf, 2]), [3, 0])


@pytest.mark.parametrize("criterion", ["gamma: 0.9", "gamma: 1", "horizon: 5", "average: true"])
def test_payoffs_that_overflow_end_without_a_traceback(cli, criterion):
    done = cli("run p.yaml", {"p.yaml": f"{{kind: grid, {criterion}, slip: 0.2, reward: [[1e308, -1e308]]}}"})
    assert done.status == 3 or "Converged" in done.out
