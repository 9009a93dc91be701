"""The operators of a model that is not stored agree with the sparse one."""

import os

import numpy as np
import pytest
from random_systems import random_system

import dpsolve
from dpsolve.errors import InputError
from dpsolve.kinds.system import grouping
from dpsolve.kinds.system.elimination import assembly, planning
from dpsolve.kinds.system.implicit import ImplicitSystem
from dpsolve.operators.choice import operator_for
from dpsolve.operators.implicit import OnTheFlyOperator
from dpsolve.operators.searching import SearchingOperator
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
    assert type(operator) is not OnTheFlyOperator and isinstance(operator, SearchingOperator) == searches
    assert_same_backup(stored, problem, operator)
    assert_same_backup(stored, problem, OnTheFlyOperator(problem.stage, 0, 0.9))
