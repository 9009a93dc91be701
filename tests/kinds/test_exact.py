"""However a problem is stated, its numbers mean what they say. With a horizon of 1, the values are the payoffs."""

import warnings
from fractions import Fraction

import gymnasium
import numpy as np
import pytest
from scipy import sparse

import dpsolve
from dpsolve.errors import InputWarning


def values(problem, **options):
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "exact", InputWarning)
        return " ".join(map(str, dpsolve.solve(problem, exact=True, **options).fractions.values))


def one_step(formula, params="{}"):
    return f"kind: line\nstates: 3\nhorizon: 1\nparams: {params}\nreward: {formula}"


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("0.1 + 0.2 * x", "1/10 3/10 1/2"),
        ("1 / (x + 3)", "1/3 1/4 1/5"),
        ("'0.1 * 3 <= 0.3 * x'", "0 1 1"),
        ("(1 + x * 1e-20 - 1) * 1e20", "0 1 2"),
        ("1/3 == 0.3333333333333333", "0 0 0"),
        ("0.10000000000000000001 - 0.1", " ".join(["1/100000000000000000000"] * 3)),
        ("(2/3)^(x - 1)", "3/2 1 2/3"),
        ("3^40 + x - 3^40", "0 1 2"),
        ("sqrt(x^2 / 9) + (8/27)^(2/3)", "4/9 7/9 10/9"),
        ("floor(0.7 / 0.1) + 0.7 % 0.2 * x", "7 71/10 36/5"),
        ("round(0.25 + x / 10, 1)", "1/5 2/5 2/5"),
        ("log(8, 4) * exp(0) + min(1 / x, 2/3)", "13/6 13/6 2"),
        ("sqrt(x) if x < 2 else 1/7", "0 1 1/7"),
        ("sum([1/3, 1/6] * x) + max([1/3, 0.3])", "1/3 5/6 4/3"),
        ("1/3 if x else -inf", "-inf 1/3 1/3"),
        ("[1/3, 0.25, 1e-3]", "1/3 1/4 1/1000"),
    ],
)
def test_formulas(build, formula, expected):
    assert values(build(one_step(formula))) == expected


@pytest.mark.parametrize(
    ("formula", "name"),
    [("sqrt(x)", r"'sqrt\(x\)'.* where x = 2"), ("exp(-x)", "exp"), ("pi * x", "'pi'"), ("2^(x/2)", "'2\\^")],
)
def test_what_is_not_rational_is_refused_by_name(build, formula, name):
    with pytest.raises(dpsolve.InputError, match=name):
        values(build(one_step(formula)))


@pytest.mark.parametrize("formula", ["min(10^10^10, 1)", "1e-400", "(1 + 1e-200)^1000"])
def test_a_number_too_long_is_refused(build, formula):
    with pytest.raises(dpsolve.InputError, match=r"too (many digits|long)"):
        values(build(one_step(formula)))


def test_params_and_settings(build):
    text = one_step("q * t[x]", "{p: 1/3, q: 1 - p, t: [1, p, gamma]}")
    assert values(build(text)) == "2/3 2/9 2/3"
    assert values(build(text, params={"p": "1/7"}, gamma=Fraction(2, 3))) == "6/7 6/49 4/7"
    assert values(build(text, params={"p": 0.9, "t": [Fraction(1, 3), 0.5, 2]})) == "1/30 1/20 1/5"


def test_a_long_float_is_taken_as_it_prints_and_noted(build):
    with pytest.warns(InputWarning, match="0.3333333333333333"):
        solution = dpsolve.solve(build(one_step("p", "{p: 0}"), params={"p": 1 / 3}), exact=True)
    assert solution.fractions.values[0] == Fraction("0.3333333333333333")


def test_a_table_in_a_file(build):
    assert values(build(one_step("{file: r.csv}"), {"r.csv": "1/3;0,1;33,3%\n"})) == "1/3 1/10 333/1000"


def test_a_grid_with_slips_moves_exits_and_several_starts(build):
    text = """
    kind: grid
    horizon: 1
    params: {ways: {forward: 2/3, stay: 1/3}}
    map: S S 1/7
    actions: [right]
    slip: ways
    reward: {step: 0.1, move: 0.2, enter: "0.7 if col == 2 else 0"}
    """
    solution = dpsolve.solve(build(text), exact=True).fractions
    assert list(solution.values) == [Fraction(1, 5), Fraction(1, 5) + Fraction(2, 3) * Fraction(7, 10), Fraction(1, 7)]
    assert solution.problem.at_start(solution.values) == Fraction(13, 30)


def test_inline_transitions_and_a_table_of_them(build):
    inline = """
    kind: mdp
    gamma: 0.9
    reward: 0.1
    terminal: b
    transitions: {a: {go: {reward: 0.2, to: [{state: a, p: 1/3, reward: 1/7}, {state: b, p: 2/3}]}}}
    """
    table = "state,action,next,probability,reward\na,go,a,1/3,31/70\na,go,b,2/3,0.3\nb,,,,\n"
    assert values(build(inline)) == "73/147 0"  # (3/10 + 1/21) / (1 - 3/10)
    assert values(build("{kind: mdp, gamma: 0.9, source: {file: t.csv}}", {"t.csv": table})) == "73/147 0"


def test_arrays_in_every_form(tmp_path):
    P, reward = np.array([[[0.1, 0.9], [0, 1]]]), np.array([[[0.7, 0.3], [0, 0]]])
    twice = sparse.coo_array(([0.1, 0.2, 0.7, 1], ([0, 0, 0, 1], [0, 1, 1, 1])))
    np.savez(tmp_path / "m.npz", P=P, reward=reward, gamma=0.9, layout="ASS")
    problems = [
        dpsolve.from_arrays(P, reward=reward, gamma=0.9, layout="ASS"),
        dpsolve.from_arrays([sparse.csr_array(P[0])], reward=[0.34, 0], gamma=0.9),
        dpsolve.from_pairs([0, 1], [0, 0], twice, reward=np.array([0.34, 0], np.float32), gamma=0.9),
        dpsolve.load(tmp_path / "m.npz"),
    ]
    reward[:] = 5  # too late to change anything
    assert [values(problem) for problem in problems] == ["34/91 0"] * 4


@pytest.mark.parametrize(
    ("options", "value"), [("{}", "1/3"), ("{success_rate: 0.8}", "4/5"), ("{success_rate: 1/7}", "3/7")]
)
def test_gymnasium_slips_in_thirds(build, options, value):
    problem = build(f"{{kind: mdp, horizon: 1, source: {{gymnasium: FrozenLake-v1, options: {options}}}}}")
    assert values(problem).split()[14] == value


def test_gymnasium_environments():
    assert values(dpsolve.from_gymnasium(gymnasium.make("FrozenLake-v1"), gamma=1)).split()[0] == "14/17"
    cliff = gymnasium.make("CliffWalking-v1", is_slippery=True)
    assert values(dpsolve.from_gymnasium(cliff, horizon=2)).split()[35] == "-5/3"


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ("noise: {w: {binomial: [3, 1/3]}}, reward: w * w + s", "5/3 8/3"),
        ("noise: {w: {uniform: 1..3}, v: {bernoulli: 0.1}}, reward: 'max(w * v, s)'", "1/5 11/10"),
        ("noise: {w: {1/3: 0.1, 0.5: 0.9}}, reward: w * (s + 1)", "29/60 29/30"),
        ("noise: {w: {bernoulli: 1/3}}, end: w, reward: {final: 1/7 + s}", "2/21 16/21"),
        ("actions: {u: {from: 0, to: 1, points: 4}}, require: u < 1, reward: u * (t + 1)", "2/3 2/3"),
    ],
)
def test_systems(build, keys, expected):
    assert values(build(f"{{kind: system, horizon: 1, states: {{s: 0..1}}, {keys}}}")) == expected


def test_a_continuous_state_is_interpolated_exactly(build):
    text = """
    kind: system
    horizon: 1
    states: {x: {from: 0, to: 1, points: 4}}
    next: {x: x / 2 + 0.1}
    reward: {final: x^2}
    """
    assert values(build(text)) == "1/30 4/45 19/90 17/45"


def test_a_system_that_changes_with_time(build):
    text = "{kind: system, horizon: 3, gamma: 0.5, states: {s: [a]}, reward: 1 / (t + 3)}"
    assert values(build(text)) == "61/120"  # 1/3 + 1/8 + 1/20


@pytest.mark.parametrize("noise", ["poisson: 2", "normal: [0, 1]"])
def test_an_irrational_distribution_is_refused_by_name(build, noise):
    with pytest.raises(dpsolve.InputError, match=noise.split(":")[0]):
        values(build(f"{{kind: system, horizon: 1, states: {{s: 0..1}}, noise: {{w: {{{noise}}}}}, reward: w}}"))


def test_policies_and_first_values(build):
    problem = build("{kind: line, states: 2, actions: [0, 1], gamma: 0.5, reward: {move: 1}}")
    policy = {0: {0: "2/3", 1: Fraction(1, 3)}, 1: {0: "2/3", 1: "1/3"}}
    assert list(dpsolve.evaluate(problem, policy, exact=True).fractions.values) == [Fraction(2, 3)] * 2
    assert values(problem, init="x / 3", iterations=1) == "7/6 7/6"
    assert values(problem, init=[Fraction(1, 7), 0.1], iterations=0) == "1/7 1/10"
