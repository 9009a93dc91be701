"""Each state has its own error bound, so that one huge or tiny value does not blur the others."""

from fractions import Fraction

import numpy as np
import pytest

import dpsolve

RUIN = """
kind: system
gamma: 1
states: {x: 0..40}
terminal: x == 0 or x == 40
noise: {w: {-1: 0.9, 1: 0.1}}
next: {x: x + w}
reward: next.x == 40
"""
WINS = (9.0 ** np.arange(40) - 1) / (9.0**40 - 1)  # the gambler's ruin formula
TWO_GOALS = """
{kind: grid, average: true, size: [15, 15], slip: 0.1, reward: 0,
 cells: [{at: [0, 0], step: 1}, {at: [14, 14], step: 1}]}
"""
TRAP = """
kind: mdp
terminal: [end]
transitions:
  a: {good: {cost: 1, to: end}, bad: {cost: 1.001, to: end}, fall: {to: dead}}
  dead: {stay: {cost: 1e15, to: {dead: 0.5, end: 0.5}}}
"""


@pytest.mark.parametrize("method", ["auto", "vi", "gs", "mpi", "pi", "lp"])
def test_rtol_certifies_a_tiny_probability(build, method):
    solution = dpsolve.solve(build(RUIN), method, rtol=1e-6)
    assert (abs(solution.values[:40] - WINS) <= solution.error_bounds[:40] + 1e-14 * WINS).all()
    assert (solution.error_bounds[:40] <= 1.001e-6 * WINS).all()


def test_rtol_in_the_solver_block_replaces_the_default_tol(build):
    assert dpsolve.solve(build(RUIN + "solver: {rtol: 1e-6, method: vi}")).values[1] == pytest.approx(WINS[1], 1e-6, 0)


def test_with_tol_and_rtol_either_suffices(build):
    problem = build(RUIN)
    both, relative = (dpsolve.solve(problem, "vi", rtol=1e-6, tol=tol).iterations for tol in (1e-3, None))
    assert both <= dpsolve.solve(problem, "vi", tol=1e-3).iterations < relative


def test_the_screen_shows_a_tiny_value_under_rtol(cli):
    out = cli("run p.yaml --rtol 1e-6 --show none", {"p.yaml": RUIN}).out
    assert "5.412e-38" in out and "relative error ≤" in out


@pytest.mark.parametrize("criterion", ["gamma: 0.999", "gamma: 1", "horizon: 4"])
def test_a_huge_value_blurs_no_tie_and_no_loss(build, criterion):
    problem = build(TRAP + criterion)
    solution = dpsolve.solve(problem)
    assert solution.error_bounds[0] < 1e-9
    assert solution.decisions.lookahead.optimal[:3].tolist() == [True, False, False]
    bad = dpsolve.evaluate(problem, {"a": "bad", "dead": "stay"})
    assert bad.loss[0] == pytest.approx(0.001)
    assert bad.decisions.lookahead.optimal[:3].tolist() == [True, False, False]


def test_a_certified_gain_is_enough_where_the_bias_cannot_be_certified(cli):
    files = {"p.yaml": TWO_GOALS}
    answer = cli("run p.yaml --format json", files).json
    assert abs(answer["gain"][0] - 0.944606012320) <= answer["gain_bound"] + 1e-12 <= 1e-6
    assert (answer["converged"], answer["bias_is_certified"]) == (True, False)
    assert answer["optimal_actions"] == [[action] for action in answer["policy"]]
    verdict = cli("run p.yaml --method pi").out.splitlines()[-1]
    assert verdict.startswith("Converged") and verdict.endswith("bias not certified")
    assert cli("evaluate p.yaml --policy up --format json").json["loss"][0] > 0.1


def test_a_policy_is_evaluated_though_the_optimum_is_not_certified(cli, monkeypatch):
    from dpsolve.analysis import evaluation

    def only_chains(problem, options):
        if problem.mdp.n_pairs > problem.mdp.n_states:
            raise dpsolve.NoAnswerError("not certified")
        return dpsolve.solve(problem)

    monkeypatch.setattr(evaluation, "converged_solution", only_chains)
    answer = cli("evaluate racing --policy slow --gamma 0.5 --format json").json
    assert (answer["values"], answer["loss"], answer["optimal_actions"]) == ([2, 2, 0], [None] * 3, None)
    assert "The loss is not known" in cli("evaluate racing --policy slow --gamma 0.5 --plot p.png").out


@pytest.mark.parametrize("method", ["pi", "lp"])
def test_the_verdict_never_counts_real_work_as_no_iterations(cli, method):
    assert " 0 iterations" not in cli(f"run p.yaml --method {method}", {"p.yaml": RUIN}).out


@pytest.mark.parametrize("criterion", ["gamma: 0.9", "gamma: 1", "horizon: 3"])
def test_the_rounding_of_a_huge_expected_penalty_stays_with_it(build, criterion):
    text = """
        kind: system
        states: {x: 0..3}
        terminal: x == 0
        actions: {u: [0, 1]}
        noise: {w: {0: 0.3, 1: 0.7}}
        next: {x: x - 1}
        cost: (1e20 if x == 3 else 1 + u / 1000) * (1 + w)
        """
    solution = dpsolve.solve(build(text + criterion))
    assert abs(solution.values[1] - 1.7) <= solution.error_bounds[1] < 1e-11
    assert solution.decisions.lookahead.optimal[:2].tolist() == [True, False]


def test_rtol_certifies_tiny_probabilities_and_zeros_over_a_horizon(build):
    solution = dpsolve.solve(build(RUIN, horizon=30), rtol=1e-9)
    assert not solution.values[:10].any() and not solution.error_bounds[:10].any()
    assert solution.values[10] == pytest.approx(1e-30, rel=1e-9, abs=0)


@pytest.mark.parametrize("criterion", [{"gamma": 0.5}, {"gamma": 1}, {"horizon": 3}])
@pytest.mark.parametrize("noise", ["", " + w - 0.5"])
def test_a_randomised_policy_is_evaluated_beside_a_huge_penalty(build, criterion, noise):
    text = "kind: system\nstates: {x: 0..2}\nactions: {u: 0..2}\nnoise: {w: {bernoulli: 0.5}}\nend: true\n"
    problem = build(text + f"cost: (1 + u{noise}) * [1, 1e14, 1e20][x]", **criterion)
    result = dpsolve.evaluate(problem, "uniform")
    assert result.values == pytest.approx([2, 2e14, 2e20], rel=1e-12) and result.error_bounds[0] < 1e-9


def test_rtol_certifies_a_final_payoff_of_0(build):
    problem = build("kind: system\nhorizon: 0\nstates: {x: 0..1}\ncost: {final: x}")
    assert dpsolve.solve(problem, rtol=1e-9).values.tolist() == [0, 1]


@pytest.mark.parametrize("gamma", [0.5, 1])
def test_the_factored_operator_takes_a_problem_whose_states_are_all_terminal(build, gamma):
    problem = build(f"kind: system\ngamma: {gamma}\n" + "states: {x: 0..1}\nterminal: x >= 0\ncost: 1")
    assert dpsolve.solve(problem, operator="factored").values.tolist() == [0, 0]


def test_a_state_with_only_forbidden_actions_is_infinite_under_a_randomised_policy(build):
    text = "kind: system\ngamma: 0.5\nstates: {x: 0..1}\nactions: {u: 0..1}\ncost: inf if x else u"
    assert dpsolve.evaluate(build(text), "uniform").values == pytest.approx([1, np.inf])


def test_rtol_does_not_pass_a_tiny_gain_on_the_size_of_the_bias(cli):
    text = "kind: system\naverage: true\nstates: {n: 0..2}\ncost: n == 2\nevents:\n"
    text += "  fail: {rate: 1e-9 * (n < 2), next: {n: n + 1}}\n  fix: {rate: 1e3 * (n > 0), next: {n: n - 1}}"
    result = cli("run p.yaml --rtol 1e-6 --format json", {"p.yaml": text})
    assert result.json["gain"][0] == pytest.approx(1e-24, rel=1e-6, abs=0)
    assert (result.status == 0) == (result.json["gain_bound"] <= 1e-30)


def test_the_gain_bound_covers_the_rounding_of_an_absorbing_reward(build):
    solution = dpsolve.solve(build("{kind: system, average: true, states: {x: 0..3}, cost: 0.1}"))
    assert abs(Fraction(solution.gain[0]) - Fraction(1, 10)) <= solution.gain_bound < 1e-15
