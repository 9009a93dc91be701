"""In fractions, every method gives just what enumerating all policies gives, under every criterion."""

import os
import pickle
from fractions import Fraction
from math import inf

import exact
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dpsolve
from dpsolve import limits

EXAMPLES = int(os.environ.get("DPSOLVE_EXAMPLES", 25))
TINY = Fraction(1, 10**30)  # a difference that doubles cannot see
SIGNS = {"reward": 1, "cost": -1}
objectives = st.sampled_from(list(SIGNS))


@st.composite
def models(draw):
    n = draw(st.integers(1, 4))
    payoffs = draw(st.sampled_from([[0, 0, 1, -1], [0, 0, -1, -1 - TINY], [0, 1, 1 + TINY, -2, Fraction(-1, 3)]]))

    def action():
        targets = draw(st.lists(st.integers(0, n - 1), min_size=1, max_size=3))
        return draw(st.sampled_from(payoffs)), {s: Fraction(targets.count(s), len(targets)) for s in targets}

    model = [[action() for _ in range(draw(st.integers(1, 3)))] for _ in range(n)]
    if draw(st.booleans()):
        model[-1] = [(0, {n - 1: 1})]
    return model


def as_problem(model, objective, **criterion):
    pairs = [(s, a, *pair) for s, actions in enumerate(model) for a, pair in enumerate(actions)]
    states, actions, rewards, rows = zip(*pairs, strict=True)
    matrix = [[row.get(s, 0) for s in range(len(model))] for row in rows]
    payoffs = {objective: [SIGNS[objective] * reward for reward in rewards]}
    return dpsolve.from_pairs(states, actions, matrix, **payoffs, **criterion)


def answers(problem, methods):
    """Without a discount, sweeps may cycle or settle elsewhere, and must then say so."""
    for method in methods:
        try:
            solution = dpsolve.solve(problem, method, exact=True, max_iter=70, tol=1e-3)
        except dpsolve.NoAnswerError as refusal:
            assert method in ("vi", "gs", "mpi") and problem.criterion.gamma == 1
            assert not refusal.solution.converged
        else:
            assert solution.converged and solution.error_bound == 0
            yield solution.fractions


@settings(max_examples=EXAMPLES)
@given(models(), objectives, st.sampled_from([Fraction(0), Fraction(1, 3), Fraction(7, 10)]))
def test_discounted(model, objective, gamma):
    best = exact.best(exact.discounted(model, policy, gamma) for policy in exact.policies(model))
    q = [[r + gamma * sum(p * best[s] for s, p in row.items()) for r, row in actions] for actions in model]
    for answer in answers(as_problem(model, objective, gamma=gamma), ["auto", "vi", "gs", "pi", "mpi", "lp"]):
        assert list(SIGNS[objective] * answer.values) == best
        assert list(answer.policy) == [each.index(max(each)) for each in q]
        assert list(SIGNS[objective] * answer.decisions.lookahead.q) == [value for each in q for value in each]
        assert list(answer.decisions.lookahead.optimal) == [value == max(each) for each in q for value in each]


@settings(max_examples=EXAMPLES)
@given(models(), objectives)
def test_average(model, objective):
    best = exact.best(exact.gain_and_bias(model, policy) for policy in exact.policies(model))
    for answer in answers(as_problem(model, objective, average=True), ["auto", "vi", "pi", "lp"]):
        assert list(zip(SIGNS[objective] * answer.gain, SIGNS[objective] * answer.values, strict=True)) == best
        assert exact.gain_and_bias(model, answer.policy) == best


@settings(max_examples=EXAMPLES)
@given(models(), objectives)
def test_total(model, objective):
    best = exact.total(exact.best(exact.gain_and_bias(model, policy) for policy in exact.policies(model)))
    for answer in answers(as_problem(model, objective, gamma=1), ["auto", "vi", "gs", "pi", "lp"]):
        assert list(SIGNS[objective] * answer.values) == best
        assert exact.total(exact.gain_and_bias(model, answer.policy)) == best


@settings(max_examples=EXAMPLES)
@given(models(), objectives, st.sampled_from([Fraction(2, 3), Fraction(1)]), st.integers(0, 6))
def test_horizon_and_iterates(model, objective, gamma, steps):
    expected = exact.finite(model, gamma, steps)
    staged = dpsolve.solve(as_problem(model, objective, gamma=gamma, horizon=steps), exact=True)
    swept = dpsolve.solve(as_problem(model, objective, gamma=gamma), exact=True, iterations=steps)
    for solution in (staged, swept):
        assert list(SIGNS[objective] * solution.fractions.values) == expected
        assert list(SIGNS[objective] * solution.values) == list(map(float, expected))
    assert staged.converged and swept.converged == (swept.error_bound == 0)


@settings(max_examples=EXAMPLES)
@given(models(), st.sampled_from([{"gamma": Fraction(2, 3)}, {"gamma": 1}, {"average": True}]))
def test_the_uniform_policy_and_its_loss(model, criterion):
    def mean(actions):
        row = {s: Fraction(sum(row.get(s, 0) for _, row in actions), len(actions)) for s in range(len(model))}
        return Fraction(sum(reward for reward, _ in actions), len(actions)), row

    chain, policy = [[mean(actions)] for actions in model], (0,) * len(model)
    result = dpsolve.evaluate(as_problem(model, "reward", **criterion), "uniform", exact=True).fractions
    if "average" in criterion:
        assert list(zip(result.gain, result.values, strict=True)) == exact.gain_and_bias(chain, policy)
        assert list(result.loss) == list(result.best.gain - result.gain)
    elif criterion["gamma"] == 1:
        assert list(result.values) == exact.total(exact.gain_and_bias(chain, policy))
    else:
        assert list(result.values) == exact.discounted(chain, policy, criterion["gamma"])
        assert list(result.loss) == list(result.best.values - result.values)


def test_an_iterate_within_the_tolerance_is_not_called_optimal():
    problem = as_problem([[(1, {0: 1})]], "reward", gamma=0.1)
    solution = dpsolve.solve(problem, iterations=12, exact=True)
    assert solution.fractions.values[0] == Fraction(111111111111, 10**11)
    assert not solution.converged
    assert Fraction(10, 9) - solution.fractions.values[0] <= solution.error_bound < 2e-12


@pytest.mark.parametrize("criterion", [{"gamma": 0}, {"gamma": 0.5}, {"gamma": 1}, {"average": True}, {"horizon": 3}])
def test_an_infinite_cost_is_avoided_where_it_can_be(criterion):
    model = [[(0, {1: 1}), (Fraction(-1, 3), {2: 1})], [(-inf, {1: 1})], [(0, {2: 1})]]
    solution = dpsolve.solve(as_problem(model, "cost", **criterion), exact=True)
    assert list(solution.fractions.values) == [Fraction(1, 3), inf, 0]
    assert solution.policy[0] == 1


def test_the_lake_is_crossed_without_dawdling():
    problem = dpsolve.load("frozenlake", gamma=1)
    solution = dpsolve.solve(problem, exact=True)
    assert solution.fractions.values[0] == Fraction(14, 17)
    assert list(solution.policy) == list(dpsolve.solve(problem).policy)


def test_a_result_pickles_and_its_problem_can_be_solved_again():
    solution = pickle.loads(pickle.dumps(dpsolve.solve(dpsolve.load("racing"), exact=True)))
    assert solution.values.dtype == float
    assert np.allclose(dpsolve.solve(solution.problem).values, solution.values)
    assert list(dpsolve.solve(solution.problem, exact=True).fractions.values) == list(solution.fractions.values)


@pytest.mark.parametrize(
    ("settings", "options"), [({}, {}), ({"horizon": 10**4}, {}), ({}, {"iterations": 10**4}), ({}, {"method": "vi"})]
)
def test_what_would_take_too_long_is_refused(build, monkeypatch, settings, options):
    monkeypatch.setattr(limits, "EXACT_OPERATIONS", 100_000)
    side = 3 if settings or options else 12
    problem = build(f"{{kind: grid, size: [{side}, {side}], slip: 0.2, gamma: 0.999, cost: row + col}}", **settings)
    with pytest.raises(dpsolve.InputError, match="too large for exact"):
        dpsolve.solve(problem, exact=True, **options)
