"""Models in .npz and .mat files, and arrays as the toolboxes hold them."""

import numpy as np
import pytest
import scipy.io
from scipy import sparse

import dpsolve

FOREST = np.array([[[0.1, 0.9, 0], [0.1, 0, 0.9], [0.1, 0, 0.9]], [[1, 0, 0]] * 3])
FOREST_REWARD = np.array([[0, 0], [0, 1], [4, 2]])
PAIRS = {"states": [0, 0, 1], "actions": [0, 1, 0], "indptr": [0, 1, 2, 3], "indices": [0, 1, 1], "data": [1, 1, 1]}


@pytest.mark.parametrize("P", [FOREST, FOREST.transpose(1, 0, 2)])
def test_dense_arrays_given_directly(cli, tmp_path, P):
    np.savez_compressed(tmp_path / "m.npz", P=P, reward=FOREST_REWARD, notes=np.array([{}], object))
    assert cli("run m.npz --gamma 0.96 --format json").json["values"] == pytest.approx([74.6496, 78.1056, 82.1056])


@pytest.mark.parametrize(("layout", "values"), [("ASS", [2, 1]), ("SAS", [2, 0])])
def test_an_ambiguous_shape_needs_its_layout(build, refusal, tmp_path, layout, values):
    np.savez(tmp_path / "m.npz", P=[[[1, 0], [1, 0]], [[0, 1], [0, 1]]], reward=[1, 0])
    assert "either layout" in refusal("{kind: mdp, gamma: 0.5, source: {file: m.npz}}")
    problem = build(f"{{kind: mdp, gamma: 0.5, source: {{file: m.npz, layout: {layout}}}}}")
    assert dpsolve.solve(problem).values == pytest.approx(values, abs=1e-6)


@pytest.mark.parametrize(
    ("arrays", "words"),
    [
        ({"P": np.array([FOREST, None], object), "reward": 1}, "never read"),
        ({"T": FOREST, "reward": 1}, "no array 'P'"),
        (PAIRS, "no array 'reward' or 'cost'"),
        (PAIRS | {"cost": [1, 2, 3], "indices": [0, 1, 2**30]}, "only 3 state-action pairs"),
        (PAIRS | {"cost": [1, 2, 3], "indptr": [0, 2, 1, 3]}, "no CSR matrix"),
        (PAIRS | {"cost": [1, 2, 3], "data": [1, 1, 0.5]}, "state 1, action 0 sum to 0.5"),
        (PAIRS | {"cost": [1, 2, 3], "terminal": [2]}, "from 0 to 1"),
    ],
)
def test_mistakes_in_an_archive(refusal, tmp_path, arrays, words):
    np.savez(tmp_path / "m.npz", **arrays)
    message = refusal("{kind: mdp, gamma: 0.5, source: {file: m.npz}}")
    assert message.startswith("p.yaml:1:40") and words in message


FOREST_VALUES = pytest.approx([74.6496, 78.1056, 82.1056])
BY_OUTCOME = np.broadcast_to(FOREST_REWARD.T[:, :, None], FOREST.shape)


def cells(matrices):
    array = np.empty(len(matrices), object)
    for index, matrix in enumerate(matrices):
        array[index] = matrix
    return array


@pytest.mark.parametrize(
    ("P", "reward"),
    [
        (FOREST.transpose(1, 2, 0), FOREST_REWARD),
        (FOREST.transpose(1, 2, 0), BY_OUTCOME.transpose(1, 2, 0)),
        (cells(list(map(sparse.csc_array, FOREST))), FOREST_REWARD),
        (cells(list(map(sparse.csc_array, FOREST))), cells(list(map(sparse.csc_array, BY_OUTCOME * 1.0)))),
        (cells(FOREST), sparse.csc_array(FOREST_REWARD * 1.0)),
    ],
)
def test_the_forms_of_the_toolboxes(cli, P, reward):
    scipy.io.savemat("m.mat", {"P": P, "R": reward, "discount": 0.96, "V": 0})
    done = cli("run m.mat --format json")
    assert done.json["values"] == FOREST_VALUES and "not used: 'V'" in done.err
    saved = scipy.io.loadmat("m.mat", spmatrix=False)
    for arrays in ((P, reward), (saved["P"], saved["R"])):
        assert dpsolve.solve(dpsolve.from_arrays(arrays[0], reward=arrays[1], gamma=0.96)).values == FOREST_VALUES


@pytest.mark.parametrize("P", [list(FOREST), (FOREST[0], sparse.csr_matrix(FOREST[1])), FOREST.astype(object)])
def test_lists_of_matrices(P):
    for reward in (FOREST_REWARD, list(BY_OUTCOME), cells(BY_OUTCOME)):
        assert dpsolve.solve(dpsolve.from_arrays(P, reward=reward, gamma=0.96)).values == FOREST_VALUES


@pytest.mark.parametrize("order", "<>")
def test_either_byte_order(cli, order):
    def marked(array):
        return np.asarray(array).astype(np.asarray(array).dtype.newbyteorder(order))

    rows, (states, actions) = FOREST.transpose(1, 0, 2).reshape(6, 3), np.divmod(np.arange(6), 2)
    problem = dpsolve.from_pairs(
        *map(marked, (states, actions, rows)), reward=marked(FOREST_REWARD.ravel() * 1.0), gamma=0.96
    )
    assert dpsolve.solve(problem).values == FOREST_VALUES
    assert cli("export forest --gamma 0.96 -o m.npz").status == 0
    np.savez("other.npz", **{name: marked(array) for name, array in np.load("m.npz").items()})
    assert cli("run other.npz --format json").json["values"] == FOREST_VALUES


def test_a_cube_is_matlabs_only_if_it_sums_to_one_in_no_other_way():
    P = np.array([[[1.0, 0], [0, 1]], [[0, 1], [0, 1]]]).transpose(1, 2, 0)
    assert dpsolve.solve(dpsolve.from_arrays(P, reward=[[1.5, 0.5], [4, 4]], gamma=0.5)).values == pytest.approx(
        [4.5, 8]
    )


def test_the_rows_of_a_terminal_state_are_not_checked(build, tmp_path):
    np.savez(tmp_path / "m.npz", P=[[[0, 1], [0, 0]]], cost=[2, np.nan], state_names=["in", "out"])
    problem = build("{kind: mdp, gamma: 1, source: {file: m.npz}, terminal: out}")
    assert dpsolve.solve(problem).values == pytest.approx([2, 0])


def test_what_a_mat_file_cannot_say(cli):
    scipy.io.savemat("m.mat", {"P": np.eye(2), "R": [1, 2], "terminal": 2})
    assert "'terminal' cannot be read" in cli("run m.mat --gamma 0.5").err
    assert "save -v7" in cli("run m.mat --gamma 0.5", {"m.mat": "# Created by Octave"}).err
