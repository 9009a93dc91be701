import numpy as np
import pytest
from scipy import sparse

import dpsolve
from benchmarks import workloads

# The forest of the MDP toolbox: wait or cut.
P = np.array([[[0.1, 0.9, 0], [0.1, 0, 0.9], [0.1, 0, 0.9]], [[1.0, 0, 0]] * 3])
R = np.array([[0, 0], [0, 1], [4, 2]])
VALUES = [74.6496, 78.1056, 82.1056]
STATES, ACTIONS = np.divmod(np.arange(6), 2)
ROWS = P.transpose(1, 0, 2).reshape(6, 3)


def pairs(states=STATES, actions=ACTIONS, rows=ROWS, reward=None):
    return dpsolve.from_pairs(states, actions, rows, reward=R.ravel() if reward is None else reward, gamma=0.96)


def read_only(array):
    array = np.array(array)
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    "problem",
    [
        lambda: dpsolve.from_arrays(P, reward=R, gamma=0.96),
        lambda: dpsolve.from_arrays(P.tolist(), reward=R.tolist(), gamma=0.96, layout="ass"),
        lambda: dpsolve.from_arrays(P.transpose(1, 0, 2), reward=R, gamma=0.96),
        lambda: dpsolve.from_arrays([sparse.csr_matrix(part) for part in P], reward=R, gamma=0.96),
        lambda: dpsolve.from_arrays(P, reward=np.repeat(R.T[:, :, None], 3, 2), gamma=0.96),
        lambda: dpsolve.from_arrays(P.astype(np.float32), reward=R, gamma=0.96),
        pairs,
        lambda: pairs(rows=sparse.coo_array(ROWS)),
        lambda: pairs(STATES[::-1], ACTIONS[::-1], ROWS[::-1], R.ravel()[::-1]),
        lambda: pairs(read_only(STATES * 1.0), read_only(ACTIONS), reward=read_only(R.ravel() * 1.0)),
        lambda: pairs(rows=ROWS * (1 + 1e-7)),
    ],
)
def test_every_form_gives_the_same_answer(problem):
    solution = dpsolve.solve(problem())
    assert solution.values == pytest.approx(VALUES, abs=1e-5)
    assert solution.policy.tolist() == [0, 0, 0]


def test_costs_keep_their_sign():
    assert -dpsolve.solve(dpsolve.from_arrays(P, cost=-R, gamma=0.96)).values == pytest.approx(VALUES)


@pytest.mark.parametrize("names", [["wait", "cut"], [-1, 1], [0.5, 0.25], [2**40, 7]])
def test_actions_keep_their_names(names):
    assert dpsolve.solve(pairs(actions=np.array(names)[ACTIONS])).policy.tolist() == [names[0]] * 3


def test_an_infinite_cost_forbids_the_action_whatever_its_row_holds():
    rows, reward = ROWS.copy(), R.ravel() * 1.0
    rows[4], reward[4] = 0, -np.inf
    assert dpsolve.solve(pairs(rows=rows, reward=reward)).policy[2] == 1


def test_clean_arrays_are_used_in_place_and_untidy_ones_are_left_alone():
    model = workloads.garnet(50)
    assert np.shares_memory(pairs(*model[:4]).mdp.probability, model.P.data)
    model.P.data *= 1 + 1e-7
    before = model.P.data.copy()
    dpsolve.solve(pairs(*model[:4]))
    assert np.array_equal(model.P.data, before)


def test_equal_rows_are_shared_and_nearly_equal_ones_are_not():
    model = workloads.inventory(200, 40, 12, 30)
    model.P.data[model.P.indptr[-2] + np.array([3, 4])] += [1e-9, -1e-9]
    mdp = pairs(*model[:4]).mdp
    assert mdp.n_rows == 202
    shared = sparse.csr_matrix((mdp.probability, mdp.next_state, mdp.row_start))
    assert (shared[mdp.row_of_pair] != model.P).nnz == 0


def spoilt(array, index, value):
    array = np.array(array, float)
    array[index] = value
    return array


def with_index(index):
    matrix = sparse.csr_array(ROWS)
    matrix.indices[0] = index
    return matrix


@pytest.mark.parametrize(
    ("problem", "says"),
    [
        (lambda: pairs(rows=spoilt(ROWS, (2, 0), 0.9)), "state 1, action 0 sum to 1.8"),
        (lambda: pairs(rows=spoilt(ROWS, 2, [-0.1, 0, 1.1])), "include -0.1"),
        (lambda: pairs(rows=spoilt(ROWS, (2, 0), np.nan)), "include nan"),
        (lambda: pairs(rows=spoilt(ROWS, 5, 0)), "sum to 0"),
        (lambda: pairs(rows=with_index(3)), "does not exist"),
        (lambda: pairs(rows=with_index(-1)), "does not exist"),
        (lambda: pairs(reward=spoilt(R.ravel(), 3, np.nan)), "state 1, action 1 is NaN"),
        (lambda: pairs(reward=R), "has shape (3, 2)"),
        (lambda: pairs(states=[0, 0, 0, 0, 2, 2], actions=[0, 1, 2, 3, 0, 1]), "state 1 offers no action"),
        (lambda: pairs(states=[0, 0, 1, 1, 2, 3]), "no state 3"),
        (lambda: pairs(states=[-1, 0, 1, 1, 2, 2]), "no state -1"),
        (lambda: pairs(states=STATES + 0.5), "whole numbers"),
        (lambda: pairs(actions=[0, 0, 0, 1, 0, 1]), "given twice"),
        (lambda: pairs(rows="P"), "not an array"),
        (lambda: dpsolve.from_arrays(P, gamma=0.9), "either reward or cost"),
        (lambda: dpsolve.from_arrays(P, reward=R.T, gamma=0.9), "has shape (2, 3)"),
        (lambda: dpsolve.from_arrays(P, reward=R, gamma=0.9, layout="SAS"), "does not fit"),
        (lambda: dpsolve.from_arrays(np.full((2, 2, 2), 0.5), reward=1, gamma=0.9), "either layout"),
    ],
)
def test_mistakes_are_named(problem, says):
    with pytest.raises(dpsolve.InputError) as caught:
        problem()
    assert says in str(caught.value)
