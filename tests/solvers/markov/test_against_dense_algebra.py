from math import gcd, inf

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import linalg, sparse

from dpsolve.solvers.markov.absorbing import as_chain
from dpsolve.solvers.markov.classes import Classes
from dpsolve.solvers.markov.long_run import long_run
from dpsolve.solvers.markov.passage import first_passage
from dpsolve.solvers.markov.transient import after_steps, after_time


def classes_of(matrix):
    P = sparse.csr_array(matrix)
    return Classes(as_chain(P.indptr.astype(np.int32), P.indices.astype(np.int32), P.data, 2.0**-52))


def limit(P):
    """The lazy chain has the same long run, and no period."""
    power = (P + np.eye(len(P))) / 2
    for _ in range(45):
        power = power @ power
        power /= power.sum(axis=1, keepdims=True)
    return power


def random_chain(random, n, successors):
    P = np.zeros((n, n))
    for row in P:
        row[random.integers(0, n, random.integers(1, successors + 1))] = 1
    P *= random.random((n, n)) + 0.1
    return P / P.sum(axis=1, keepdims=True)


def walk(up, down):
    return sparse.diags_array(
        [down[1:], 1 - np.append(up[:-1], 0) - np.append(0, down[1:]), up[:-1]], offsets=[-1, 0, 1]
    )


def is_within(found, expected, bound, most=1e-9):
    """The reference has rounding errors of its own."""
    return abs(found - expected).sum() <= bound + 1e-13 and bound < most


@settings(max_examples=120)
@given(st.integers(0, 2**32), st.integers(1, 14), st.integers(1, 3))
def test_small_chains(seed, n, successors):
    random = np.random.default_rng(seed)
    P, start = random_chain(random, n, successors), random.dirichlet(np.ones(n)) * (random.random(n) < 0.6)
    start[0] += 1 - start.sum()
    classes = classes_of(P)
    found = long_run(classes, start, 0.0)
    assert is_within(found.probabilities, start @ limit(P), found.error)
    for steps in (0, 3, 1001):
        later = after_steps(classes.chain, start, steps, found)
        assert is_within(later.probabilities, start @ np.linalg.matrix_power(P, steps), later.error)
    later = after_time(classes.chain, start, time := 200 * random.random() ** 4, found)
    assert is_within(later.probabilities, start @ linalg.expm(time * (P - np.eye(n))), later.error)

    returns = [np.diag(np.linalg.matrix_power(P, k)) > 0 for k in range(3 * n + 1)]
    periods = [gcd(*(k for k, back in enumerate(returns) if back[state])) for state in range(n)]
    assert classes.periods[classes.of_state].tolist() == periods
    assert (classes.recurrent[classes.of_state] == (np.diag(limit(P)) > 1e-12)).all()

    targets = (random.random(n) < 0.2) | (np.arange(n) == n - 1)
    passage, stopping = first_passage(classes, targets, 0.0), np.where(targets[:, None], np.eye(n), P)
    probability = limit(stopping) @ targets
    assert abs(passage.probability - probability).max() <= passage.probability_error + 1e-13 < 1e-9
    sure, steps = (probability > 1 - 1e-11) & ~targets, np.where(targets, 0, inf)
    steps[sure] = np.linalg.solve(np.eye(sure.sum()) - P[np.ix_(sure, sure)], np.ones(sure.sum()))
    assert passage.steps == pytest.approx(steps, rel=1e-9)


def plane(side, drift):
    line = walk(np.full(side, 0.4 - drift), np.full(side, 0.4 + drift))
    return ((sparse.kron(line, sparse.eye_array(side)) + sparse.kron(sparse.eye_array(side), line)) / 2).toarray()


def several_classes(random):
    P = linalg.block_diag(plane(15, 0.1), np.roll(plane(15, 0.0), 1, axis=1), random_chain(random, 60, 3))
    P[-60:] = 0.9 * P[-60:] + 0.1 * random.dirichlet(np.ones(len(P)), 60)
    return P


@pytest.mark.parametrize(
    "make",
    [
        lambda random: random_chain(random, 420, 12),
        lambda random: plane(9, 0.1),
        lambda random: plane(21, 0.02),
        several_classes,
    ],
)
def test_each_method_for_larger_chains(make):
    P = make(np.random.default_rng(1))
    start, classes = np.full(len(P), 1 / len(P)), classes_of(P)
    expected = start @ limit(P)
    for tolerance in (0.0, 1e-5):
        found = long_run(classes, start, tolerance)
        assert is_within(found.probabilities, expected, found.error, max(tolerance, 1e-8))


def test_tiny_probabilities_keep_their_digits():
    found = long_run(classes_of(walk(np.full(200, 0.05), np.full(200, 0.5))), np.eye(200)[0], 0.0)
    assert found.probabilities == pytest.approx(0.9 * 0.1 ** np.arange(200), rel=1e-12, abs=0)


def test_two_wells_beyond_the_range_of_doubles():
    """By symmetry each holds a half, though the states between them have a probability of 1e-450."""
    up = np.where(np.arange(302) < 151, 0.0005, 0.5)
    up[150] = 0.5
    found = long_run(classes_of(walk(up, up[::-1])), np.eye(302)[0], 0.0)
    assert found.probabilities[:151].sum() == pytest.approx(0.5)
    assert found.error < 1e-9


def test_a_periodic_chain_after_very_many_steps():
    classes = classes_of(np.roll(np.eye(3), 1, axis=1))
    start = np.eye(3)[0]
    assert after_steps(classes.chain, start, 10**9, long_run(classes, start, 0.0)).probabilities.tolist() == [0, 1, 0]
