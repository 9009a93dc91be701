import json

import numpy as np
import pytest

import dpsolve
from dpsolve.kinds.dependence import is_polynomial
from dpsolve.loading import open_problem


@pytest.fixture
def find(tmp_path):
    def found(text, *arguments, **keywords):
        (tmp_path / "p.yaml").write_text(text)
        return dpsolve.thresholds(tmp_path / "p.yaml", *arguments, **keywords)

    return found


def tour(a, b):
    """Q(tour) - Q(safe) = (gamma - a)(gamma - b)."""
    return f"""
kind: mdp
gamma: 0.9
terminal: [end]
transitions:
  s: {{safe: {{reward: 0, to: end}}, tour: {{reward: {a} * {b}, to: a}}}}
  a: {{go: {{reward: -({a} + {b}), to: b}}}}
  b: {{go: {{reward: 1, to: end}}}}
"""


def choice(reward, criterion="gamma: 0.9", to="end"):
    return f"""
kind: mdp
params: {{p: 0.5, q: 2 * p}}
{criterion}
terminal: [end]
transitions:
  s: {{safe: {{reward: 0, to: {to}}}, risk: {{reward: "{reward}", to: end}}}}
"""


@pytest.mark.parametrize("width", [1e-3, 1e-6])
@pytest.mark.parametrize("span", [(0.1, 0.9), (0, 1)])
def test_narrow_window_of_gamma(find, width, span):
    found = find(tour(0.503, 0.503 + width), "gamma", *span)
    assert found.complete
    assert found.at == pytest.approx([0.503, 0.503 + width], abs=1e-8)
    assert [threshold.changes for threshold in found.thresholds] == [
        ((None, 0, "tour", "safe"),),
        ((None, 0, "safe", "tour"),),
    ]


@pytest.mark.parametrize("text", [tour(0.5, 0.5), tour(0.7, 0.7), tour(0, 1)])
def test_touching_and_the_ends_are_no_change(find, text):
    found = find(text)
    assert (found.at, found.complete) == ([], True)


def test_living_rewards_of_the_4x3_world(cli):
    found = cli("thresholds grid4x3 --vary living --from -2 --to -0.001 --format json").json
    at = [threshold["at"] for threshold in found["thresholds"]]
    assert len(at) == 8
    assert found["complete"]
    # Russell and Norvig, 4th edition, print these five.
    assert [at[i] for i in (0, 2, 3, 4, 6)] == pytest.approx([-1.6497, -0.7311, -0.4526, -0.085, -0.0273], abs=1e-4)
    assert found["thresholds"][0]["changes"] == [{"state": [1, 2], "below": "right", "above": "up"}]


def test_values_that_turn_infinite():
    found = dpsolve.thresholds("grid4x3", "living", -0.03, 1e6)
    assert found.at == pytest.approx([-0.0273573045, -0.0221453287, 0])
    assert [regime.infinite for regime in found.regimes] == [False, False, False, True]


def test_lecture_grid_in_closed_form():
    found = dpsolve.thresholds(dpsolve.load("grid4x4"), "gamma", 0, 0.52)
    assert found.at == pytest.approx([1 / 9, 1 / 4, 4 / 9, 1 / 2], abs=1e-12)


def test_threshold_very_near_one(find):
    text = "kind: mdp\ngamma: 0.9\nterminal: [end]\ntransitions:\n  s: {take: {reward: 1e6, to: end}, keep: {to: t}}\n"
    found = find(text + "  t: {earn: {reward: 1, to: t}}")
    assert found.at == pytest.approx([1e6 / (1e6 + 1)], abs=1e-12)


@pytest.mark.parametrize(
    ("reward", "at", "complete"),
    [
        ("(p - 0.3) * (q - 0.6002)", [0.3, 0.3001], True),
        ("-(p - 0.3)^2", [], True),
        ("0 * p", [], True),
        ("(p - 0.3)^3", [0.3], True),
        ("1e-8 - log(p / 0.4)^2", [0.4 * np.exp(-1e-4), 0.4 * np.exp(1e-4)], False),
        ("1 if p > 0.37 else -1", [0.37], False),
        ("0.0005 - abs(p - 0.503)", [0.5025, 0.5035], False),
        ("max(p - 0.5, 0)", [], False),
    ],
)
def test_any_use_of_a_param(find, reward, at, complete):
    found = find(choice(reward), "p", 0.1, 0.9)
    assert found.at == pytest.approx(at, abs=2e-5 if "^3" in reward else 1e-8)
    assert (found.complete, found.resolution is None) == (complete, complete)


def test_a_spike_that_no_sample_meets_is_not_called_complete(find):
    found = find(choice("2 * exp(-((p - 0.4321) / 1e-9)^2) - 1"), "p", 0, 1)
    assert not found.complete
    assert 0 < found.resolution < 0.01


@pytest.mark.parametrize("criterion", ["gamma: 1", "average: true"])
def test_a_free_loop_ties_on_both_sides(find, criterion):
    for reward, change in (("p", ("safe", "risk")), ("-p", ("risk", "safe"))):
        found = find(choice(reward, criterion, to="s"), "p", -1, 2)
        assert found.at == [0]
        assert found.thresholds[0].changes[0][2:] == change


def test_a_probability_that_reaches_zero(find):
    text = """
kind: mdp
params: {p: 0.5}
gamma: 1
terminal: [end]
transitions:
  s: {try: {cost: 1, to: {end: p, s: 1 - p}}, pay: {cost: 4000, to: end}}
"""
    found = find(text, "p", 0, 1)
    assert (found.at, found.complete) == ([pytest.approx(1 / 4000)], True)


def test_many_switches_at_one_point_are_one_threshold(cli):
    """Bold play is optimal below a fair coin, and timid play above."""
    found = cli("thresholds gambler --set goal=12 --vary p --from 0.1 --to 0.9 --format json").json
    assert ([threshold["at"] for threshold in found["thresholds"]], found["complete"]) == ([0.5], True)


def test_every_stage_of_a_horizon_counts():
    found = dpsolve.thresholds("line4")
    assert found.at[:2] == pytest.approx([0.1, 0.1**0.5])
    assert [[change.t for change in threshold.changes] for threshold in found.thresholds] == [[2, 2], [1], [0]]


def test_an_end_constraint(find):
    text = "kind: line\nparams: {c: 1}\nstates: 2\nactions: [0, 1]\nhorizon: 2\n"
    found = find(text + "cost: {step: [c, 0], final: [inf, 0], move: {0: 0.5, 1: 1}}", "c", -1, 1)
    assert (found.at, found.complete) == ([0], True)


def test_a_param_that_sizes_the_model(find):
    text = """
kind: system
params: {n: 3}
gamma: 0.5
states: {x: 0..n}
actions: {go: [0, 1]}
reward: go * (n - 4.5)
"""
    found = find(text, "n", 4.4, 5.2)
    assert (found.at, found.complete) == ([4.5], False)
    assert {change[2:] for change in found.thresholds[0].changes} == {(0, 1)}


def test_a_param_that_must_be_whole(find):
    text = "kind: line\nparams: {n: 2}\nstates: n\nactions: [0, 1]\ngamma: 0\nreward: {move: {0: 0, 1: n - 4.5}}"
    found = find(text, "n", 2, 8)
    assert (found.at, found.thresholds[0].between, found.complete) == ([5], (4, 5), True)


def random_text(rng, criterion):
    """Few distinct rewards make many ties."""
    count, transitions = rng.integers(2, 5), {}
    for state in range(count):
        transitions[f"s{state}"] = actions = {}
        for action in range(rng.integers(1, 4)):
            a, b = (f"s{s}" if s < count else "end" for s in rng.choice(count + 1, 2, replace=False))
            to = [a, {a: 0.5, b: 0.5}, {a: "p", b: "1 - p"}][rng.integers(3)]
            reward = rng.choice(["0", "0", "-1", "1", "-2", "3 * p - 2", "-p", "4 * p * (1 - p) - 0.8"])
            actions[f"a{action}"] = {"reward": str(reward), "to": to}
    problem = {"kind": "mdp", "params": {"p": 0.5}, "terminal": ["end"], "transitions": transitions}
    return json.dumps(problem | criterion)


CRITERIA = [{"gamma": 0.9}, {"gamma": 1}, {"average": True}, {"horizon": 3}]


@pytest.mark.parametrize("seed", [0, 3, 4, 5, 7, 8, 9, 11, 31])
def test_against_a_scan(find, tmp_path, seed, points=12):
    """Each regime's policy is optimal wherever it is tried, and the one before is no longer."""
    criterion, name = CRITERIA[seed % 5 % 4], "gamma" if seed % 5 == 4 else "p"
    found = find(random_text(np.random.default_rng(seed), criterion), name, 0, 1)
    assert found.complete

    def loss(regime, x):
        problem = dpsolve.load(tmp_path / "p.yaml", **({"gamma": x} if name == "gamma" else {"params": {"p": x}}))
        best = dpsolve.solve(problem, tol=1e-9)
        state, action, _, optimal = best.decisions.lookahead
        if problem.criterion.horizon:
            return float((~optimal & (action == regime.decisions.action[state])).sum())
        own = dpsolve.solve(only(problem, regime.decisions.action), tol=1e-9)
        pairs = [(best.values, own.values)] + [(best.gain, own.gain)] * (best.gain is not None)
        return max(np.abs(a[a != b] - b[a != b]).max(initial=0) for a, b in pairs)

    for regime in found.regimes:
        for x in np.linspace(regime.low, regime.high, points // len(found.regimes) + 4)[1:-1]:
            assert loss(regime, x) < 1e-6
    for before, after in zip(found.regimes, found.regimes[1:], strict=False):
        if "horizon" not in criterion and not (before.infinite and after.infinite):
            assert loss(before, (after.low + after.high) / 2) > 1e-8
            assert loss(after, (before.low + before.high) / 2) > 1e-8


def test_very_long_runs_near_an_end_give_no_false_threshold(find):
    found = find(random_text(np.random.default_rng(2), {"gamma": 1}), "p", 0, 0.01)
    assert (found.at, found.complete) == ([], True)


def only(problem, actions):
    from dataclasses import replace

    from dpsolve.model.submodels import induced_chain
    from dpsolve.solvers.translation import pairs_of

    chain = induced_chain(problem.mdp, pairs_of(problem, actions))
    return replace(problem, stage=lambda t: chain)


@pytest.mark.parametrize(
    ("lines", "polynomial"),
    [
        ("noise: {w: {bernoulli: p}}\nreward: q^2 * x / 3 + min(x, 1) * y", True),
        ("noise: {w: {values: [0, 1], p: [p, 1 - p]}}\nreward: p if x > 0 else 0", True),
        ("noise: {w: {poisson: q}}\nreward: w", False),
        ("noise: {w: {p: 0.5, 0: 0.5}}\nreward: w", False),
        ("require: y > 0\nreward: 1", False),
        ("reward: 1 / q", False),
        ("reward: y^1000", False),
        ("reward: x if p > 0 else 0", False),
    ],
)
def test_dependence_is_read_from_the_formulas(tmp_path, lines, polynomial):
    head = "kind: system\ngamma: 0.9\nparams: {p: 0.5, q: 2 * p}\nstates: {x: 0..1}\nlet: {y: z + 1, z: q * x}\n"
    (tmp_path / "p.yaml").write_text(head + lines)
    assert is_polynomial(open_problem(tmp_path / "p.yaml").spec, "p", {}) == polynomial


@pytest.mark.parametrize(
    ("line", "says"),
    [
        ("grid4x3 --vary livng --from 0 --to 1", "Did you mean 'living'"),
        ("grid4x3 --vary living", "--from"),
        ("grid4x4 --from 0.5 --to 0.5", "two different"),
        ("grid4x4 --to 2", "0 to 1"),
        ("grid4x4 --gamma 0.5", "cannot also be fixed"),
        ("double-integrator", "compare"),
    ],
)
def test_mistakes(cli, line, says):
    done = cli(f"thresholds {line}")
    assert done.status == 2
    assert says in done.err


def test_page_and_rows(cli):
    files = {"p.yaml": tour(0.503, 0.5030005)}
    page = cli("thresholds p.yaml --from 0.1 --to 0.9", files).out
    assert "0.503 to 0.5030005" in page or "0.503 to 0.503001" in page
    assert "Complete" in page
    assert cli("thresholds grid4x4 --to 0.2 --format csv").out.splitlines()[0] == "at,row,col,below,above"
    assert cli("thresholds grid4x4 --to 0.1 --format csv").status == 0
