"""On small random models full of ties and zero rewards, every bound is true and every policy earns its values."""

import os
import random
from fractions import Fraction

import exact
import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import dpsolve
from dpsolve.model.tolerance import Tolerance
from dpsolve.solvers import tuning
from dpsolve.solvers.graph import Graph
from dpsolve.solvers.linalg import policy_evaluator
from dpsolve.solvers.undiscounted import total

EXAMPLES = int(os.environ.get("DPSOLVE_EXAMPLES", 100))
METHODS = ["auto", "vi", "gs", "pi", "mpi", "lp"]
SIGNS = {"reward": 1, "cost": -1}
objectives = st.sampled_from(list(SIGNS))


@pytest.fixture(scope="module", autouse=True, params=["as small", "as large"])
def route(request):
    """Also send these models the way of large ones: no sweeps to show, iterative solves, an outward pass."""
    with pytest.MonkeyPatch.context() as patch:
        if request.param == "as large":
            patch.setattr(tuning, "SMALL_MODEL_ENTRIES", 0)
            patch.setattr(policy_evaluator, "DENSE_STATES", 0)
            patch.setattr(tuning, "SWEEP_BUDGET", 15)
        yield request.param


@st.composite
def models(draw):
    n = draw(st.integers(1, 4))
    payoffs = draw(
        st.sampled_from([[0, 0, 0, 1, -1], [0, 0, -1, -2], [0, 1, -1, 2, -2, Fraction(1, 10), Fraction(-3, 10)]])
    )

    def action():
        targets = draw(st.lists(st.integers(0, n - 1), min_size=1, max_size=draw(st.sampled_from([1, 1, 2, 3]))))
        return draw(st.sampled_from(payoffs)), {s: Fraction(targets.count(s), len(targets)) for s in targets}

    model = [[action() for _ in range(draw(st.integers(1, 3)))] for _ in range(n)]
    if draw(st.booleans()):
        model[-1] = [(0, {n - 1: 1})]
    return model


def solutions(problem, methods, may_settle_elsewhere=()):
    for method in methods:
        try:
            solution = dpsolve.solve(problem, method, max_iter=3000)
        except dpsolve.NoAnswerError as refusal:
            assert method in may_settle_elsewhere, f"{method}: {refusal}"
            assert not refusal.solution.converged
        else:
            assert solution.converged
            assert solution.error_bound <= 1e-6
            yield solution


def optimal_actions(solution):
    ahead = solution.decisions.lookahead
    return set(zip(ahead.state[ahead.optimal].tolist(), ahead.action[ahead.optimal].tolist(), strict=True))


def assert_no_earlier_action_attains(policy, attains, states):
    for s in states:
        assert not any(attains((*policy[:s], a, *policy[s + 1 :])) for a in range(policy[s]))


@settings(max_examples=EXAMPLES)
@given(models(), objectives, st.sampled_from([0, Fraction(1, 2), Fraction(9, 10)]))
def test_discounted(route, model, objective, gamma):
    worth = {policy: exact.discounted(model, policy, gamma) for policy in exact.policies(model)}
    best = exact.best(worth.values())
    optimal = [policy for policy, values in worth.items() if values == best]
    for solution in solutions(exact.as_problem(model, objective, gamma=float(gamma)), METHODS):
        assert exact.within_own_bounds(SIGNS[objective] * solution.values, best, solution.error_bounds)
        assert exact.within_own_bounds(
            SIGNS[objective] * solution.values, worth[tuple(solution.policy)], solution.error_bounds
        )
        assert tuple(solution.policy) == min(optimal) or route == "as large"
        assert {pair for policy in optimal for pair in enumerate(policy)} <= optimal_actions(solution)


@settings(max_examples=EXAMPLES)
@given(models(), objectives)
def test_total(model, objective):
    worth = {policy: exact.total(exact.gain_and_bias(model, policy)) for policy in exact.policies(model)}
    best = exact.best(worth.values())
    for solution in solutions(exact.as_problem(model, objective, gamma=1), METHODS, ["vi", "gs", "mpi"]):
        policy = tuple(solution.policy)
        assert exact.within_own_bounds(SIGNS[objective] * solution.values, best, solution.error_bounds)
        assert worth[policy] == best
        finite = [s for s, value in enumerate(best) if abs(value) < float("inf")]
        steps = {other: exact.steps_to_stop(model, other) for other, values in worth.items() if values == best}
        fewest = [min(each) for each in zip(*steps.values(), strict=True)]
        assert all(steps[policy][s] <= 5 * fewest[s] for s in finite)

        def is_as_good(other, steps=steps, fewest=fewest, finite=finite):
            return other in steps and all(steps[other][s] <= 5 * fewest[s] for s in finite)

        if any(steps[policy][s] > fewest[s] for s in finite):  # it is not the quickest, so it is the earliest
            assert_no_earlier_action_attains(policy, is_as_good, finite)
        attaining = {(s, other[s]) for other, values in worth.items() if values == best for s in finite}
        assert attaining <= optimal_actions(solution)


@settings(max_examples=EXAMPLES)
@given(models())
def test_the_graph_alone_settles_models_in_which_no_loop_loses(model):
    answer = total._with_nonnegative_end_components(Graph(exact.as_problem(model, gamma=1).mdp), Tolerance(1e-6))
    assume(answer is not None)
    worth = {policy: exact.total(exact.gain_and_bias(model, policy)) for policy in exact.policies(model)}
    best = exact.best(worth.values())
    assert exact.error(answer.values, best) <= answer.bound <= 1e-6
    assert worth[tuple(exact.as_problem(model, gamma=1).mdp.action[answer.policy])] == best


@settings(max_examples=EXAMPLES)
@given(models(), objectives)
def test_average(model, objective):
    worth = {policy: exact.gain_and_bias(model, policy) for policy in exact.policies(model)}
    best = exact.best(worth.values())
    gain, bias = zip(*best, strict=True)
    problem = exact.as_problem(model, objective, average=True)
    for solution in solutions(problem, ["auto", "vi", "pi", "mpi", "lp"], ["vi", "mpi"]):
        policy = tuple(solution.policy)
        assert exact.error(SIGNS[objective] * solution.gain, gain) <= solution.gain_bound <= solution.error_bound
        assert exact.within_own_bounds(SIGNS[objective] * solution.values, bias, solution.error_bounds)
        assert worth[policy] == best
        assert_no_earlier_action_attains(policy, lambda other: worth[other] == best, range(len(model)))
        assert {pair for other in worth if worth[other] == best for pair in enumerate(other)} <= optimal_actions(
            solution
        )


@settings(max_examples=EXAMPLES)
@given(models(), objectives, st.sampled_from([0, Fraction(9, 10), 1]), st.integers(1, 12))
def test_finite(model, objective, gamma, horizon):
    best = exact.finite(model, gamma, horizon)
    for solution in solutions(exact.as_problem(model, objective, gamma=float(gamma), horizon=horizon), ["auto", "vi"]):
        assert exact.within_own_bounds(SIGNS[objective] * solution.values, best, solution.error_bounds)
        assert exact.finite(model, gamma, horizon, lambda t, s=solution: s.stages[t].decisions.action) == best


@settings(max_examples=EXAMPLES // 2)
@given(models(), st.sampled_from([Fraction(9, 10), 1]), st.sampled_from(["vi", "gs", "pi", "mpi"]), st.integers(0, 4))
def test_every_iteration_carries_a_true_bound(model, gamma, method, iterations):
    if gamma < 1:
        best = exact.best(exact.discounted(model, policy, gamma) for policy in exact.policies(model))
    else:
        best = exact.total(exact.best(exact.gain_and_bias(model, policy) for policy in exact.policies(model)))
    solution = dpsolve.solve(exact.as_problem(model, gamma=float(gamma)), method, iterations=iterations, trace=True)
    assert exact.error(solution.values, best) <= solution.error_bound
    assert all(exact.error(step.values, best) <= step.bound for step in solution.trace)
    if method == "vi":
        assert exact.error(solution.values, exact.finite(model, gamma, iterations)) < 1e-12


def extreme_model(seed):
    """Rare moves at any scale of rewards, some of them huge penalties, and perhaps a costly trap."""
    draw = random.Random(seed)
    n, scale, rare = 8, Fraction(10) ** draw.choice([-12, 0, 0, 12]), Fraction(1, 10 ** draw.choice([3, 6, 9, 12]))
    payoffs = draw.choice([[1, 0, -1, -2, -3], [0, -1, -2, -3, -(10**15)], [1, 0, -1, -2, -3, -(10**20)], [0, 0, 1]])

    def action():
        row = {}
        for p in draw.choice([[1], [Fraction(1, 3), Fraction(2, 3)], [rare, 1 - rare]]):
            target = draw.randrange(n)
            row[target] = row.get(target, 0) + p
        return scale * draw.choice(payoffs), row

    model = [*([action(), action()] for _ in range(n - 1)), [(0, {n - 1: 1})]]
    if draw.random() < 0.3:
        model[0] = [(-scale * 10**9, {0: 1})]
    return model


def answered(model, **criterion):
    """The solution, converged; or else the best reached, where rewards of both signs may cancel."""
    try:
        solution = dpsolve.solve(exact.as_problem(model, **criterion))
    except dpsolve.NoAnswerError as refusal:
        rewards = [reward for actions in model for reward, _ in actions]
        assert min(rewards) < 0 < max(rewards)
        assert not refusal.solution.converged
        return refusal.solution
    assert (solution.error_bounds <= np.maximum(1e-6, 1e-8 * abs(solution.values))).all()
    return solution


extreme_seeds = pytest.mark.parametrize("seed", range(EXAMPLES // 8))


@extreme_seeds
def test_extreme_discounted(seed):
    model, gamma = extreme_model(seed), 1 - Fraction(1, 10 ** [1, 3, 9, 12][seed % 4])
    solution = answered(model, gamma=float(gamma))
    for policy in exact.optimal_policy(model, gamma), tuple(solution.policy):
        assert exact.within_own_bounds(solution.values, exact.discounted(model, policy, gamma), solution.error_bounds)


@extreme_seeds
def test_extreme_finite(seed):
    model = extreme_model(seed)
    solution = answered(model, horizon=20)
    assert exact.within_own_bounds(solution.values, exact.finite(model, 1, 20), solution.error_bounds)


@extreme_seeds
def test_extreme_total(seed):
    model = extreme_model(seed)
    solution = answered(model, gamma=1)
    for policy in exact.optimal_policy(model, 1), tuple(solution.policy):
        truth = exact.total(exact.gain_and_bias(model, policy))
        assert exact.within_own_bounds(solution.values, truth, solution.error_bounds)


@extreme_seeds
def test_extreme_average(seed):
    model = extreme_model(seed)
    solution = dpsolve.solve(exact.as_problem(model, average=True))
    for policy in exact.optimal_policy(model, 1), tuple(solution.policy):
        gain, bias = zip(*exact.gain_and_bias(model, policy), strict=True)
        assert exact.error(solution.gain, gain) <= solution.gain_bound
    assert exact.within_own_bounds(solution.values, bias, solution.error_bounds)  # that of the reported policy


def test_few_extreme_models_are_refused():
    assert sum(not answered(extreme_model(seed), gamma=1).converged for seed in range(40)) <= 1
