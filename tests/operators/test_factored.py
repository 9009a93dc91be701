"""The operators of a model that is not stored agree with the sparse one."""

import os

import numpy as np
import pytest
from random_systems import random_system

import dpsolve
from dpsolve.errors import InputError, NoAnswerError
from dpsolve.kinds.system import grouping
from dpsolve.kinds.system.elimination import assembly, planning
from dpsolve.kinds.system.elimination.schedule import schedule
from dpsolve.kinds.system.implicit import ImplicitSystem
from dpsolve.operators.branch_and_bound import BranchAndBoundOperator
from dpsolve.operators.choice import operator_for
from dpsolve.operators.implicit import OnTheFlyOperator, within
from dpsolve.operators.sparse import SparseOperator

SEEDS = range(int(os.environ.get("DPSOLVE_EXAMPLES", 60)))


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Loads a file as one that is too large to store, or as it is."""

    def loaded(text, factored=False):
        (tmp_path / "model.yaml").write_text(text)
        with monkeypatch.context() as patch:
            patch.setattr(ImplicitSystem, "is_better_factored", lambda self, criterion: factored)
            return dpsolve.load(tmp_path / "model.yaml")

    return loaded


def assert_same_backup(stored, problem, operator):
    sparse = SparseOperator(stored.mdp, 0.9)
    values = np.random.default_rng(0).normal(size=sparse.n_states)
    expected, found = sparse.backup(values), operator.backup(values)
    np.testing.assert_allclose(found.values, expected.values, rtol=0, atol=found.rounding + expected.rounding)
    assert found.rounding < 1e-9
    assert (found.low, found.high) == pytest.approx((expected.low, expected.high))
    np.testing.assert_allclose(operator.for_policy(found.policy).apply(values), found.values, atol=1e-11)
    ours, theirs = operator.q_values(values), sparse.q_values(values)
    np.testing.assert_array_equal(ours.state, theirs.state)
    np.testing.assert_allclose(ours.q, theirs.q, atol=1e-11)
    near = (operator.near_best(values, 0.123), within(ours, 0.123))
    assert len({tuple(zip(q.state[q.action >= 0], q.action[q.action >= 0], strict=True)) for q in near}) == 1
    acting = ~problem.idle()[ours.state]
    names = (p.actions(0, q.state[acting], q.action[acting]) for p, q in ((problem, ours), (stored, theirs)))
    assert len({tuple(tuple(column.values) for column in columns) for columns in names}) == 1


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_system_has_the_same_backup_or_is_refused_alike(seed, load, monkeypatch):
    text, searches = random_system(seed, actions=(1, 3) if seed % 3 else (8, 70)), seed % 3 == 0
    if seed % 2:  # cuts even a tiny model into slices and blocks
        monkeypatch.setattr(planning, "TILE", 2)
        monkeypatch.setattr(assembly, "TILE", 2 + seed % 5 * 4)
        monkeypatch.setattr(grouping, "CHUNK", 64)
    if seed % 5 < 2:  # which would seldom be the cheapest plan for so small a model
        monkeypatch.setattr(planning, "schedule", lambda *given, by_sums: schedule(*given, by_sums=True))
    monkeypatch.setattr(assembly.Factoring, "searches", searches)
    try:
        stored = load(text)
    except InputError:
        with pytest.raises(InputError):
            operator = operator_for(load(text, factored=True).stage, 0, 0.9)
            operator.backup(np.zeros(operator.n_states))
        return
    problem = load(text, factored=True)
    operator = operator_for(problem.stage, 0, 0.9)
    assert type(operator) is not OnTheFlyOperator and isinstance(operator, BranchAndBoundOperator) == searches
    assert_same_backup(stored, problem, operator)
    assert_same_backup(stored, problem, OnTheFlyOperator(problem.stage, 0, 0.9))


CRITERIA = [{"gamma": 0.9}, {"horizon": 4}, {"average": True}]


@pytest.mark.parametrize("seed", SEEDS[: len(SEEDS) // 2])
def test_a_random_system_has_the_same_answer_within_the_bounds(seed, load):
    text = random_system(1000 + seed, CRITERIA[seed % 3])
    try:
        expected = dpsolve.solve(load(text), tol=1e-9)
    except InputError:
        return
    try:
        found = dpsolve.solve(load(text, factored=True), operator="factored")
    except NoAnswerError as error:
        finite = np.append(expected.gain[np.isfinite(expected.gain)], [0] * expected.problem.stage.has_sink)
        assert np.ptp(finite) > 1e-6 and "gain may differ" in str(error)
        return
    assert found.converged and found.problem.operator == "factored"
    if expected.gain is None:
        np.testing.assert_allclose(found.values, expected.values, rtol=0, atol=found.error_bound + expected.error_bound)
    else:
        np.testing.assert_allclose(found.gain, expected.gain, rtol=0, atol=found.gain_bound + expected.gain_bound)


WALK = """
kind: system
gamma: 1
states: {x: 0..12, y: 0..3}
terminal: x == 0
actions: {step: 0..3}
noise: {w: {0: 0.6, 1: 0.4}}
next: {x: x - step + w, y: y + w - 1}
outside: clip
cost: COST
"""


@pytest.mark.parametrize("cost", ["1 + step^2 + y", "step^2 - 3 * (step == 3) * x + 0.1"])
def test_a_shortest_path_problem_is_certified_without_its_graph(cost, load):
    problem = load(
        WALK.replace("COST", cost).replace("x - step + w", "x - step - w" if "-" in cost else "x - step + w")
    )
    expected, found = dpsolve.solve(problem, tol=1e-10), dpsolve.solve(problem, operator="factored")
    assert found.converged and found.error_bound <= 1e-6
    assert (abs(found.values - expected.values) <= found.error_bounds + expected.error_bounds).all()


def test_a_free_loop_is_refused_without_the_graph(load):
    problem = load(WALK.replace("COST", "step").replace("0..12", "0..3"))
    with pytest.raises(NoAnswerError, match="operator sparse"):
        dpsolve.solve(problem, operator="factored")


def test_the_stored_model_is_the_way_out_where_gains_differ(load):
    text = "kind: system\naverage: true\nstates: {x: 0..2}\nreward: x"
    solution = dpsolve.solve(load(text, factored=True))
    assert solution.problem.operator == "sparse" and solution.gain.tolist() == pytest.approx([0, 1, 2])


# The reward has many peaks, so a local search alone would settle on the wrong one.
SAVING = """
kind: system
gamma: 0.8
states: {x: 0..299}
actions: {spend: 0..x}
noise: {y: {0: 0.5, 40: 0.5}}
next: {x: "min(x - spend + y, 299)"}
reward: sqrt(spend) + 3 * (spend % 37 == x % 7) - (spend - x / 3)^2 / 9000
"""


@pytest.mark.parametrize("has_structure", [True, False])
def test_a_search_among_many_actions_is_certified_against_all(has_structure, load, monkeypatch):
    monkeypatch.setattr(assembly, "WORTH_SEARCHING", 0)
    monkeypatch.setattr(assembly.Factoring, "is_practical", has_structure)
    expected, problem = dpsolve.solve(load(SAVING), tol=1e-10), load(SAVING, factored=True)
    operator = operator_for(problem.stage, 0, 0.8)
    assert operator.can_search and isinstance(operator, BranchAndBoundOperator) == has_structure
    found = dpsolve.solve(problem, operator="factored")
    np.testing.assert_allclose(found.values, expected.values, rtol=0, atol=found.error_bound + expected.error_bound)


def test_branch_and_bound_passes_over_most_actions(load, monkeypatch):
    text = SAVING.replace("299", "2999").replace(" + 3 * (spend % 37 == x % 7)", "")
    operator, evaluated = operator_for(load(text, factored=True).stage, 0, 0.8), []
    exactly = operator.formula.exactly
    monkeypatch.setattr(operator.formula, "exactly", lambda s, a: evaluated.append(a.size) or exactly(s, a))
    operator.backup(np.sqrt(np.arange(3000.0)))
    assert sum(evaluated) < 3000**2 / 2 / 5


def test_a_refusal_names_the_variables_that_drive_the_size(load):
    states = ", ".join(f"s{age}: 0..10" for age in range(9))
    with pytest.raises(InputError, match=r"Shrink 's0', .*'s8', which take 11 values each \('big' 100\)"):
        load(f"kind: system\ngamma: 0.9\nstates: {{big: 1..100, {states}}}")
